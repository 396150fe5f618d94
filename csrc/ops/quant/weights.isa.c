#include "ops/quant/weights.h"

#include "engine/isa.h"

enum { AHEAD = 2048 }; /* bytes; the hardware's own prefetching stops at each page */

ALWAYS_INLINE void unpack(int32_t *restrict codes, const int8_t *restrict bytes, int64_t step,
                          bool is_int4, int count)
{
    for (int i = 0; !is_int4 && i < count; i++)
        codes[i] = (int32_t)bytes[i * step];
    for (int i = 0; is_int4 && i < count / 2; i++) {
        codes[2 * i] = ((bytes[i * step] & 15) ^ 8) - 8;
        codes[2 * i + 1] = bytes[i * step] >> 4;
    }
}

ALWAYS_INLINE void restore_run(float *restrict to, const CodeLine *line, int64_t first, int count)
{
    const int8_t *bytes = line->bytes + (line->is_int4 ? first / 2 : first) * line->step;
    const int64_t at = line->is_by_run ? first / CODE_RUN : first;
    int32_t codes[CODE_RUN];
    __builtin_prefetch((const void *)((intptr_t)bytes + AHEAD));
    unpack(codes, bytes, line->step, line->is_int4, count);
#pragma GCC unroll 2
    for (int i = 0; i < count; i++) {
        const int64_t factor = line->is_by_run ? at : at + i;
        to[first + i] = ((float)codes[i] + line->offsets[factor]) * line->scales[factor];
    }
}

ALWAYS_INLINE int64_t restore_runs(float *restrict to, const CodeLine *line, int64_t count,
                                   bool is_int4, bool is_by_run)
{
    const CodeLine fixed = {line->bytes, 1, is_int4, is_by_run, line->scales, line->offsets};
    int64_t first = 0;
    for (; first + CODE_RUN <= count; first += CODE_RUN)
        restore_run(to, &fixed, first, CODE_RUN);
    return first;
}

static void restore(float *restrict to, const CodeLine *line, int64_t count)
{
    int64_t first = 0;
    if (line->step == 1 && line->is_int4)
        first = line->is_by_run ? restore_runs(to, line, count, true, true)
                                : restore_runs(to, line, count, true, false);
    else if (line->step == 1)
        first = line->is_by_run ? restore_runs(to, line, count, false, true)
                                : restore_runs(to, line, count, false, false);
    for (; first < count; first += CODE_RUN)
        restore_run(to, line, first, (int)min_i64(count - first, CODE_RUN));
}

const WeightKernel ISA_SYMBOL(weight_kernel) = {restore};
