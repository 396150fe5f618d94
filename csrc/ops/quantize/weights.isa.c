#include "ops/quantize/weights.h"

#include <math.h>

#include "engine/floats.h"
#include "engine/isa.h"
#include "engine/lookahead.h"

enum { SET_LINES = 4, GROUP = 4, GROUP_SET_LINES = 2 };
/* Bytes. The sums are about as slow as memory, and the hardware alone does not overlap the two. */
enum { LEAD = 768 };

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
    fetch_later_run(bytes, lines.length >> is_int4, lines.line_step);
    const int64_t own = (are_columns ? line : lines.groups[line / CODE_RUN]) * lines.factor_step;
    for (int64_t run = 0; run < lines.length / CODE_RUN; run++) {
        const int64_t first = run * CODE_RUN;
        const int64_t factor = own + (are_columns ? lines.groups[run] : first);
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

/* Some lines, `gap` apart. Those past the last repeat it, and their sums are dropped. */
typedef struct {
    const int8_t *bytes[SET_LINES];
    const float *scales[SET_LINES];
    const float *offsets[SET_LINES];
} LineSet;

ALWAYS_INLINE LineSet line_set_at(const CodeLines *lines, int64_t first, int64_t gap, int count)
{
    LineSet set = {0};
    for (int s = 0; s < count; s++) {
        const int64_t line = min_i64(first + s * gap, lines->count - 1);
        set.bytes[s] = lines->bytes + line * lines->line_step;
        set.scales[s] = lines->scales + line * lines->factor_step;
        set.offsets[s] = lines->offsets ? lines->offsets + line * lines->factor_step : NULL;
    }
    return set;
}

/* One row. A run is summed first and then scaled, which saves a quarter of the work. */
ALWAYS_INLINE void dot_row(float *totals, const float *x, const CodeLines *lines, LineSet set,
                           bool is_int4)
{
    Floats sums[SET_LINES] = {0};
    const uint8_t *group = lines->groups;
    const int64_t size = lines->length >> is_int4;
    for (int64_t at = 0; at < size; at += CODE_RUN >> is_int4, x += CODE_RUN, group++) {
        Floats run_sums[SET_LINES];
        for (int s = 0; s < SET_LINES; s++)
            __builtin_prefetch(set.bytes[s] + at + LEAD);
#pragma GCC unroll 8
        for (int lane = 0; lane < CODE_RUN; lane += WIDTH)
            for (int s = 0; s < SET_LINES; s++) {
                const Floats codes = codes_at(set.bytes[s] + at, lane, is_int4);
                const Floats inputs = floats_at(x, lane, ACL_FLOAT);
                run_sums[s] = lane ? multiply_add(codes, inputs, run_sums[s]) : codes * inputs;
            }
        for (int s = 0; s < SET_LINES; s++)
            sums[s] = multiply_add(run_sums[s], floats_of(set.scales[s][*group]), sums[s]);
    }
    for (int s = 0; s < SET_LINES; s++)
        totals[s] = floats_total(sums[s]);
}

/* GROUP rows, which share each restored vector. */
ALWAYS_INLINE void dot_rows(float (*totals)[GROUP_SET_LINES], const float *const *x,
                            const CodeLines *lines, LineSet set, int rows, bool is_int4)
{
    Floats sums[GROUP][GROUP_SET_LINES] = {0};
    Floats scales[GROUP_SET_LINES] = {0};
    Floats offsets[GROUP_SET_LINES] = {0};
    for (int64_t k = 0; k < lines->length; k += WIDTH) {
        for (int s = 0; k % CODE_RUN == 0 && s < GROUP_SET_LINES; s++) {
            const int group = lines->groups[(uint64_t)k / CODE_RUN];
            scales[s] = floats_of(set.scales[s][group]);
            if (lines->offsets)
                offsets[s] = floats_of(set.offsets[s][group]);
        }
        Floats weights[GROUP_SET_LINES];
        for (int s = 0; s < GROUP_SET_LINES; s++)
            weights[s] = (codes_at(set.bytes[s], k, is_int4) + offsets[s]) * scales[s];
        for (int i = 0; i < rows; i++)
            for (int s = 0; s < GROUP_SET_LINES; s++)
                sums[i][s] = multiply_add(floats_at(x[i], k, ACL_FLOAT), weights[s], sums[i][s]);
    }
    for (int i = 0; i < rows; i++)
        for (int s = 0; s < GROUP_SET_LINES; s++)
            totals[i][s] = floats_total(sums[i][s]);
}

/* Scaling afterwards can overflow where scaling each weight does not, and hides 0 times inf. */
static float dot_by_weights(const float *x, const CodeLines *lines, int64_t line)
{
    double sum = 0;
    for (int64_t k = 0; k < lines->length; k++)
        sum += x[k] * weight_at(lines, line, k);
    return (float)sum;
}

static void add_row(float *sums, const float *x, const CodeLines *lines)
{
    const int64_t gap = ceil_div(lines->count, SET_LINES);
    Lookahead wanted = look_ahead(lines->wanted);
    const int64_t share = ceil_div(wanted.run_size, gap * CACHE_LINE);
    for (int64_t first = 0; first < gap; first++) {
        const LineSet set = line_set_at(lines, first, gap, SET_LINES);
        for (int64_t i = 0; i < share; i++)
            fetch_line(&wanted);
        float totals[SET_LINES];
        if (lines->is_int4)
            dot_row(totals, x, lines, set, true);
        else
            dot_row(totals, x, lines, set, false);
        for (int64_t s = 0, line = first; line < lines->count; s++, line += gap)
            sums[line] += isfinite(totals[s]) ? totals[s] : dot_by_weights(x, lines, line);
    }
}

static void add_rows(Matrix sums, Matrix x, const CodeLines *lines)
{
    const float *rows[GROUP];
    for (int i = 0; i < GROUP; i++)
        rows[i] = (const float *)x.data + min_i64(i, x.rows - 1) * x.row_step;
    const int64_t gap = ceil_div(lines->count, GROUP_SET_LINES);
    for (int64_t first = 0; first < gap; first++) {
        const LineSet set = line_set_at(lines, first, gap, GROUP_SET_LINES);
        float totals[GROUP][GROUP_SET_LINES];
        if (x.rows > 2)
            lines->is_int4 ? dot_rows(totals, rows, lines, set, GROUP, true)
                           : dot_rows(totals, rows, lines, set, GROUP, false);
        else
            lines->is_int4 ? dot_rows(totals, rows, lines, set, 2, true)
                           : dot_rows(totals, rows, lines, set, 2, false);
        for (int64_t i = 0; i < x.rows; i++)
            for (int64_t s = 0, line = first; line < lines->count; s++, line += gap)
                ((float *)sums.data)[i * sums.row_step + line] += totals[i][s];
    }
}

static void add_product(Matrix sums, Matrix x, const CodeLines *lines)
{
    for (int64_t row = 0; row < x.rows; row += GROUP) {
        const Matrix own_sums = matrix_rows(sums, row, GROUP);
        const Matrix own_x = matrix_rows(x, row, GROUP);
        if (own_x.rows == 1 && !lines->offsets)
            add_row((float *)own_sums.data, (const float *)own_x.data, lines);
        else
            add_rows(own_sums, own_x, lines);
    }
}

const WeightKernel ISA_SYMBOL(weight_kernel) = {restore, add_product};
