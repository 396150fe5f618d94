#include "ops/quant/weights.h"

#include <math.h>

#include "engine/float_product.h"
#include "engine/floats.h"

enum { AHEAD = 4096 }; /* bytes; the hardware's own prefetching stops at each page */
enum { STREAMS = 4 };

typedef int32_t Integers __attribute__((vector_size(sizeof(Floats))));
typedef uint32_t Words __attribute__((vector_size(sizeof(Floats))));

ALWAYS_INLINE Integers int4_codes(const int8_t *bytes)
{
    static const uint32_t to_top[] = {28, 24, 20, 16, 12, 8, 4, 0, 28, 24, 20, 16, 12, 8, 4, 0};
    Words shifts;
    memcpy(&shifts, to_top, sizeof shifts);
    uint32_t word = 0;
    memcpy(&word, bytes, WIDTH == 4 ? 2 : sizeof word);
    Words words = word + (Words){0};
#ifdef __AVX512F__
    memcpy(&word, bytes + sizeof word, sizeof word);
    words = (Words)_mm512_mask_set1_epi32((__m512i)words, 0xff00, (int)word);
#endif
    return (Integers)(words << shifts) >> 28; /* it comes down with its sign */
}

/* Compilers widen bytes in several steps, through memory. */
ALWAYS_INLINE Integers int8_codes(const int8_t *bytes)
{
#ifdef INTRINSIC
    __m128i narrow = _mm_setzero_si128();
    memcpy(&narrow, bytes, WIDTH);
    return (Integers)INTRINSIC(cvtepi8_epi32)(narrow);
#else
    uint32_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return (Integers)((Words){word, word, word, word} << (Words){24, 16, 8, 0}) >> 24;
#endif
}

/* Of a dense line, from a whole number of vectors into it. */
ALWAYS_INLINE Floats codes_at(const int8_t *bytes, int64_t first, bool is_int4)
{
    return __builtin_convertvector(
        is_int4 ? int4_codes(bytes + (first >> 1)) : int8_codes(bytes + first), Floats);
}

/* The address may lie past the weights. */
ALWAYS_INLINE void fetch_ahead(const int8_t *bytes, int64_t ahead)
{
    __builtin_prefetch(
        (const void *)((intptr_t)bytes + ahead)); // NOLINT(performance-no-int-to-ptr)
}

static float weight_at(const CodeLines *lines, int64_t line, int64_t at)
{
    const int8_t byte =
        lines->bytes[line * lines->line_step + (lines->is_int4 ? at / 2 : at) * lines->step];
    const int code = !lines->is_int4 ? byte : at % 2 ? byte >> 4 : ((byte & 15) ^ 8) - 8;
    const int64_t factor = lines->are_columns
                               ? line * lines->factor_step + lines->groups[at / CODE_RUN]
                               : lines->groups[line / CODE_RUN] * lines->factor_step + at;
    return ((float)code + (lines->offsets ? lines->offsets[factor] : 0)) * lines->scales[factor];
}

ALWAYS_INLINE Floats factors_at(const float *factors, int64_t at, int lane, bool are_columns)
{
    return are_columns ? floats_of(factors[at]) : floats_at(factors, at + lane, ACL_FLOAT);
}

/* The whole runs of a dense line. */
ALWAYS_INLINE void restore_runs(float *restrict to, CodeLines lines, int64_t line, bool is_int4,
                                bool are_columns)
{
    const int8_t *bytes = lines.bytes + line * lines.line_step;
    const int64_t own = (are_columns ? line : lines.groups[line / CODE_RUN]) * lines.factor_step;
    for (int64_t run = 0; run < lines.length / CODE_RUN; run++) {
        const int64_t first = run * CODE_RUN;
        const int64_t factor = own + (are_columns ? lines.groups[run] : first);
        fetch_ahead(bytes, (first >> is_int4) + 2 * max_i64(lines.line_step, AHEAD));
        for (int lane = 0; lane < CODE_RUN; lane += WIDTH) {
            Floats codes = codes_at(bytes, first + lane, is_int4);
            if (lines.offsets)
                codes += factors_at(lines.offsets, factor, lane, are_columns);
            *(Floats *)(to + first + lane) =
                codes * factors_at(lines.scales, factor, lane, are_columns);
        }
    }
}

static void restore(float *to, const CodeLines *lines)
{
    const int64_t whole = lines->step == 1 ? lines->length / CODE_RUN * CODE_RUN : 0;
    for (int64_t line = 0; line < lines->count; line++, to += lines->length) {
        if (whole > 0 && lines->are_columns)
            lines->is_int4 ? restore_runs(to, *lines, line, true, true)
                           : restore_runs(to, *lines, line, false, true);
        else if (whole > 0)
            lines->is_int4 ? restore_runs(to, *lines, line, true, false)
                           : restore_runs(to, *lines, line, false, false);
        for (int64_t at = whole; at < lines->length; at++)
            to[at] = weight_at(lines, line, at);
    }
}

/* STREAMS lines at once, `gap` apart, which share the loads of x. A run is summed first, and then
 * scaled. */
ALWAYS_INLINE void dot_lines(float *totals, const float *x, const CodeLines *lines, int64_t first,
                             int64_t gap, bool is_int4, bool has_offsets)
{
    const int64_t ahead = stream_lead(lines->length >> is_int4, lines->line_step);
    const int8_t *bytes[STREAMS];
    int64_t own[STREAMS];
    Floats sums[STREAMS];
    for (int s = 0; s < STREAMS; s++) {
        const int64_t line = min_i64(first + s * gap, lines->count - 1);
        bytes[s] = lines->bytes + line * lines->line_step;
        own[s] = line * lines->factor_step;
        sums[s] = floats_of(0);
    }
    for (int64_t run = 0; run < lines->length / CODE_RUN; run++) {
        const int64_t k = run * CODE_RUN;
#pragma GCC unroll 4
        for (int s = 0; s < STREAMS; s++) {
            const int64_t factor = own[s] + lines->groups[run];
            Floats sum = {0};
            fetch_ahead(bytes[s], (k >> is_int4) + ahead);
#pragma GCC unroll 8
            for (int lane = 0; lane < CODE_RUN; lane += WIDTH) {
                const Floats inputs = floats_at(x, k + lane, ACL_FLOAT);
                Floats codes = codes_at(bytes[s] + (k >> is_int4), lane, is_int4);
                if (has_offsets)
                    codes += lines->offsets[factor];
                sum = lane == 0 ? codes * inputs : multiply_add(codes, inputs, sum);
            }
            sums[s] = multiply_add(sum, floats_of(lines->scales[factor]), sums[s]);
        }
    }
    for (int s = 0; s < STREAMS; s++)
        totals[s] = floats_total(sums[s]);
}

/* Scaling afterwards can overflow where scaling each weight does not, and hides 0 times inf. */
static float dot_by_weights(const float *x, const CodeLines *lines, int64_t line)
{
    double sum = 0;
    for (int64_t k = 0; k < lines->length; k++)
        sum += x[k] * weight_at(lines, line, k);
    return (float)sum;
}

static void add_dots(float *sums, const float *x, const CodeLines *lines)
{
    const int64_t gap = ceil_div(lines->count, STREAMS);
    for (int64_t first = 0; first < gap; first++) {
        float totals[STREAMS];
        if (lines->offsets)
            lines->is_int4 ? dot_lines(totals, x, lines, first, gap, true, true)
                           : dot_lines(totals, x, lines, first, gap, false, true);
        else
            lines->is_int4 ? dot_lines(totals, x, lines, first, gap, true, false)
                           : dot_lines(totals, x, lines, first, gap, false, false);
        for (int64_t s = 0, line = first; line < lines->count; s++, line += gap)
            sums[line] += isfinite(totals[s]) ? totals[s] : dot_by_weights(x, lines, line);
    }
}

const WeightKernel ISA_SYMBOL(weight_kernel) = {restore, add_dots};
