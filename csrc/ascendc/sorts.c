/* Equal scores keep their order. */
#include <math.h>

#include "ascendc/repeats.h"

enum { RECORD_BYTES = 8, INDEX_OFFSET = 4 };

/* NaN counts as the highest score. */
static bool goes_before(aclDataType dtype, const uint8_t *later, const uint8_t *earlier)
{
    const double a = number_at(dtype, later, 0);
    const double b = number_at(dtype, earlier, 0);
    return a > b || (isnan(a) && !isnan(b));
}

/* Moves records until the lists are empty, or one is. Returns how many. */
static int64_t merge(aclDataType dtype, Span to, const Span *lists, const int64_t *lengths,
                     int64_t *taken, int count, bool stops_early)
{
    for (int64_t moved = 0;; moved++) {
        int best = -1;
        for (int list = 0; list < count; list++) {
            if (taken[list] == lengths[list] && stops_early && lengths[list] > 0)
                return moved;
            if (taken[list] < lengths[list] &&
                (best < 0 || goes_before(dtype, lists[list].bytes + taken[list] * RECORD_BYTES,
                                         lists[best].bytes + taken[best] * RECORD_BYTES)))
                best = list;
        }
        if (best < 0)
            return moved;
        span_copy(span_after(to, moved * RECORD_BYTES),
                  span_after(lists[best], taken[best]++ * RECORD_BYTES), RECORD_BYTES);
    }
}

static void sort_records(aclDataType dtype, Span records, Span room, int64_t count)
{
    if (count < 2)
        return;
    const int64_t lengths[] = {count / 2, count - count / 2};
    const Span halves[] = {records, span_after(records, lengths[0] * RECORD_BYTES)};
    for (int half = 0; half < 2; half++)
        sort_records(dtype, halves[half], room, lengths[half]);
    merge(dtype, room, halves, lengths, (int64_t[2]){0}, 2, false);
    span_copy(records, room, count * RECORD_BYTES);
}

static Span staging(Core *core)
{
    return (Span){core->buffers.staged_bytes, core->buffers.staged_marks};
}

void aclshimCoreSort(const aclshimSite *site, aclshimLocal to, aclshimLocal scores,
                     aclshimLocal indices, int64_t groups, int64_t length)
{
    Core *core = core_at(site);
    if (!core)
        return;
    require_dtype(core, scores.dtype, VECTOR_REALS);
    local_require_aligned(core, &to, BLOCK_BYTES);
    local_require_aligned(core, &scores, BLOCK_BYTES);
    local_require_aligned(core, &indices, BLOCK_BYTES);
    core_require_range(core, "its number of scores", groups * length, 0, MAX_ELEMENTS);
    const int size = dtype_size(scores.dtype);
    const int64_t bytes = length * RECORD_BYTES;
    for (int64_t group = 0; group < groups; group++) {
        const Span keys =
            local_use(core, &scores, group * length * size, length * size, VECTOR_READ);
        const Span labels = local_use(core, &indices, group * length * 4, length * 4, VECTOR_READ);
        const Span target = local_use(core, &to, group * bytes, bytes, VECTOR_WRITE);
        const Span room = staging(core);
        memset(room.bytes, 0, (size_t)bytes);
        memset(room.marks, WRITTEN, (size_t)bytes);
        for (int64_t i = 0; i < length; i++) {
            span_copy(span_after(room, i * RECORD_BYTES), span_after(keys, i * size), size);
            span_copy(span_after(room, i * RECORD_BYTES + INDEX_OFFSET), span_after(labels, i * 4),
                      4);
        }
        span_copy(target, room, bytes);
        sort_records(scores.dtype, target, room, length);
    }
}

void aclshimCoreMerge(const aclshimSite *site, aclshimLocal to, const aclshimMerge *how)
{
    Core *core = core_at(site);
    if (!core)
        return;
    require_dtype(core, to.dtype, VECTOR_REALS);
    local_require_aligned(core, &to, BLOCK_BYTES);
    core_require_range(core, "its number of lists", how->listCount, 1, 4);
    int64_t total = 0;
    for (int list = 0; list < how->listCount; list++)
        total += how->lengths[list] * RECORD_BYTES;
    core_require_range(core, "the bytes of its lists", total, 0, MAX_UNIFIED_BYTES);
    for (int64_t repeat = 0; repeat < how->repeats; repeat++) {
        Span lists[4];
        int64_t taken[4] = {0};
        for (int list = 0; list < how->listCount; list++)
            lists[list] = local_use(core, &how->lists[list], repeat * total,
                                    how->lengths[list] * RECORD_BYTES, VECTOR_READ);
        const int64_t bytes = RECORD_BYTES * merge(to.dtype, staging(core), lists, how->lengths,
                                                   taken, how->listCount, how->stopsAtEmptyList);
        span_copy(local_use(core, &to, repeat * total, bytes, VECTOR_WRITE), staging(core), bytes);
        for (int list = 0; list < 4; list++)
            core->block.merged[list] = (uint16_t)taken[list];
    }
}
