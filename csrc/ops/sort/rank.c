#include "ops/sort/rank.h"

#include "common/walk.h"

enum {
    RADIX = 256,
    FEW_PER_DIGIT = 16, /* entries that take as long to insert as one pass over the tallies */
    SLACK = 256,        /* so that cuts stay rare when few are wanted */
};

/* A cut frees at least half, which keeps all cuts together linear in the length. */
static int64_t capacity_for(int64_t length, int64_t wanted)
{
    return min_i64(length, 2 * wanted + SLACK);
}

#define Entry uint64_t
#define WIDTH(name) narrow_##name
#include "ops/sort/rank_entries.h"

#define Entry unsigned __int128
#define WIDTH(name) wide_##name
#include "ops/sort/rank_entries.h"

static bool is_narrow(int element_size, int64_t length)
{
    return element_size <= 4 && length <= UINT32_MAX;
}

int64_t rank_scratch_words(int element_size, int64_t length, int64_t count)
{
    return capacity_for(length, count) * (is_narrow(element_size, length) ? 2 : 4);
}

const int64_t *rank_first(const Line *line, int64_t count, void *scratch)
{
    return is_narrow(line->format.size, line->length) ? narrow_first(line, count, scratch)
                                                      : wide_first(line, count, scratch);
}

int64_t rank_select(const Line *line, int64_t rank, void *scratch)
{
    return is_narrow(line->format.size, line->length) ? narrow_nth(line, rank, scratch)
                                                      : wide_nth(line, rank, scratch);
}
