#include "plan/indices.h"

ALWAYS_INLINE bool settle(int64_t *restrict to, const void *from, int64_t count, IndexRange range,
                          bool is_narrow)
{
    const int64_t wrap = range.wraps ? range.extent : 0;
    int64_t signs = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t given = is_narrow ? ((const int32_t *)from)[i] : ((const int64_t *)from)[i];
        const uint64_t index = (uint64_t)given + (uint64_t)(given < 0 ? wrap : 0);
        const int64_t ignored = range.has_ignored && given == range.ignored ? -1 : 0;
        signs |= (int64_t)(index | ((uint64_t)range.extent - 1 - index)) & ~ignored;
        to[i] = (int64_t)index | ignored;
    }
    return signs >= 0;
}

static bool settle_int32(int64_t *to, const void *from, int64_t count, IndexRange range)
{
    return settle(to, from, count, range, true);
}

static bool settle_int64(int64_t *to, const void *from, int64_t count, IndexRange range)
{
    return settle(to, from, count, range, false);
}

const IndexLoops ISA_SYMBOL(index_loops) = {settle_int32, settle_int64};
