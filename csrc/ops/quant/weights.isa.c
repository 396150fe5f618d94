#include "ops/quant/weights.h"

#include "engine/floats.h"
#include "engine/isa.h"

enum { AHEAD = 8192 }; /* bytes; the hardware's own prefetching stops at each page */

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
    unpack(codes, bytes, line->step, line->is_int4, count);
#pragma GCC unroll 2
    for (int i = 0; i < count; i++) {
        const int64_t factor = line->is_by_run ? at : at + i;
        to[first + i] = ((float)codes[i] + line->offsets[factor]) * line->scales[factor];
    }
}

#ifdef INTRINSIC
/* Compilers widen bytes in several steps, through memory. */
ALWAYS_INLINE Floats restored_vector(const CodeLine *line, int64_t first, int lane)
{
    const int8_t *at = line->bytes + (line->is_int4 ? (first + lane) / 2 : first + lane);
    __m128i bytes = _mm_setzero_si128();
    memcpy(&bytes, at, line->is_int4 ? WIDTH / 2 : WIDTH);
    if (line->is_int4) /* each code goes to the top of a byte, and comes down with its sign */
        bytes = _mm_unpacklo_epi8(_mm_slli_epi16(bytes, 4), bytes);
    const __typeof__(INTRINSIC(cvtepi8_epi32)(bytes)) wide = INTRINSIC(cvtepi8_epi32)(bytes);
    const Floats codes =
        INTRINSIC(cvtepi32_ps)(line->is_int4 ? INTRINSIC(srai_epi32)(wide, 4) : wide);
    const int64_t run = (int64_t)((uint64_t)first / CODE_RUN);
    return line->is_by_run ? (codes + line->offsets[run]) * line->scales[run]
                           : (codes + floats_at(line->offsets, first + lane, ACL_FLOAT)) *
                                 floats_at(line->scales, first + lane, ACL_FLOAT);
}
#endif

ALWAYS_INLINE int64_t restore_runs(float *restrict to, const CodeLine *line, int64_t count,
                                   bool is_int4, bool is_by_run)
{
    const CodeLine fixed = {line->bytes, 1, is_int4, is_by_run, line->scales, line->offsets};
    int64_t first = 0;
    for (; first + CODE_RUN <= count; first += CODE_RUN) {
        __builtin_prefetch(
            (const void *)((intptr_t)fixed.bytes + first / (is_int4 ? 2 : 1) + AHEAD));
#ifdef INTRINSIC
        for (int lane = 0; lane < CODE_RUN; lane += WIDTH)
            *(Floats *)(to + first + lane) = restored_vector(&fixed, first, lane);
#else
        restore_run(to, &fixed, first, CODE_RUN);
#endif
    }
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

#ifdef INTRINSIC
ALWAYS_INLINE float dot_runs(const float *x, const CodeLine *line, int64_t count, bool is_int4)
{
    const CodeLine fixed = {line->bytes, 1, is_int4, true, line->scales, line->offsets};
    Floats sums[CODE_RUN / WIDTH] = {0};
    for (int64_t first = 0; first < count; first += CODE_RUN) {
        __builtin_prefetch(
            (const void *)((intptr_t)fixed.bytes + first / (is_int4 ? 2 : 1) + AHEAD));
        for (int i = 0; i < COUNT_OF(sums); i++)
            sums[i] = multiply_add(restored_vector(&fixed, first, i * WIDTH),
                                   floats_at(x, first + i * WIDTH, ACL_FLOAT), sums[i]);
    }
    for (int i = 1; i < COUNT_OF(sums); i++)
        sums[0] += sums[i];
    return floats_total(sums[0]);
}

static float dot(const float *x, const CodeLine *line, int64_t count)
{
    return line->is_int4 ? dot_runs(x, line, count, true) : dot_runs(x, line, count, false);
}

const WeightKernel ISA_SYMBOL(weight_kernel) = {restore, dot};
#else
const WeightKernel ISA_SYMBOL(weight_kernel) = {restore, NULL};
#endif
