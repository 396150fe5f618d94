/* Softmax, its logarithm, and their gradients. */
#include "engine/compensated.h"
#include "engine/float_math.h"
#include "engine/runs.h"
#include "plan/rows.h"

enum { WAYS = 4 };

/* The powers are this much too large, which keeps those that matter normal floats. */
#define POWER_SCALE 0x1p64

/* Turns each x of several registers, up to 44, into POWER_SCALE * e^x, as exp_scaled would. The
 * steps alternate between the registers, since each one waits for the one before. */
ALWAYS_INLINE void exponentiate(Floats *x, int ways)
{
    const float rounder = ROUNDER + 127 + 64; /* leaves the bits of the exponent */
    const float coefficients[] = {0x1.123a0ap-7F, 0x1.5558f2p-5F, 0x1.555492p-3F, 0x1.fffffcp-2F,
                                  1};
    Floats shifted[WAYS];
    Floats r[WAYS];
    Floats sum[WAYS];
    UNROLLED(i, ways) x[i] = floats_max(floats_of(-132.4F), x[i]); /* where the power is 0 */
    UNROLLED(i, ways) shifted[i] = multiply_add(x[i], floats_of(0x1.715476p0F), floats_of(rounder));
    UNROLLED(i, ways) r[i] = multiply_add(shifted[i] - rounder, floats_of(-LN2_HIGH), x[i]);
    UNROLLED(i, ways) r[i] = multiply_add(shifted[i] - rounder, floats_of(-LN2_LOW), r[i]);
    UNROLLED(i, ways) sum[i] = floats_of(0x1.6a23f0p-10F);
    UNROLLED(term, COUNT_OF(coefficients))
    UNROLLED(i, ways) sum[i] = multiply_add(sum[i], r[i], floats_of(coefficients[term]));
    UNROLLED(i, ways)
    {
        typedef uint32_t Bits __attribute__((vector_size(sizeof(Floats))));
        const Floats power = (Floats)((Bits)shifted[i] << 23);
        x[i] = multiply_add(sum[i], r[i], floats_of(1)) * power;
    }
}

/* The sum of POWER_SCALE * e^(x - peak) over a row. They may also go to its target. */
ALWAYS_INLINE double sum_powers(const Batch *batch, int64_t row, float peak, bool stores)
{
    const int64_t count = batch->length;
    const float *x = batch->sources[0][row];
    const float *upcoming = (const float *)batch->upcoming[0] + row * count;
    float *powers = batch->targets[row];
    Doubles total = {0};
    Floats next[WAYS];
    int64_t at = 0;
    for (; at + WAYS * WIDTH <= count; at += WAYS * WIDTH) {
        fetch_ahead(upcoming + at, WAYS * WIDTH);
        if (!stores)
            fetch_ahead(powers + at, WAYS * WIDTH);
        UNROLLED(i, WAYS) next[i] = ((const Floats *)(x + at))[i] - peak;
        exponentiate(next, WAYS);
        UNROLLED(i, WAYS) if (stores)((Floats *)(powers + at))[i] = next[i];
        total += doubles_folded((next[0] + next[1]) + (next[2] + next[3]));
    }
    for (; at < count; at += WIDTH) {
        const int64_t left = min_i64(count - at, WIDTH);
        next[0] = load_first(x + at, left, -INFINITY) - peak;
        exponentiate(next, 1);
        if (stores)
            store_some(powers + at, left, next[0]);
        total += doubles_folded(next[0]);
    }
    return doubles_total(total);
}

/* A peak may pass over NaN, which still reaches every output through the total. */
static void find_peaks(const Batch *batch, float *peaks)
{
    for (int64_t row = 0; row < batch->count; row++)
        peaks[row] = peak_of(batch->sources[0][row], batch->length, 1, false);
}

static void softmax_float(Batch *batch)
{
    const int64_t length = batch->length;
    float peaks[MAX_BATCH];
    float scales[MAX_BATCH];
    find_peaks(batch, peaks);
    for (int64_t row = 0; row < batch->count; row++)
        scales[row] = (float)(1 / sum_powers(batch, row, peaks[row], true));
    for (int64_t row = 0; row < batch->count; row++) {
        float *y = batch->targets[row];
        EACH(i, length) y[i] *= scales[row];
    }
}

static void log_softmax_float(Batch *batch)
{
    const int64_t length = batch->length;
    float peaks[MAX_BATCH];
    double totals[MAX_BATCH];
    find_peaks(batch, peaks);
    for (int64_t row = 0; row < batch->count; row++)
        totals[row] = sum_powers(batch, row, peaks[row], false);
    for (int64_t row = 0; row < batch->count; row++)
        totals[row] = log(totals[row] / POWER_SCALE);
    for (int64_t row = 0; row < batch->count; row++) {
        const float *x = batch->sources[0][row];
        float *y = batch->targets[row];
        EACH(i, length) y[i] = (x[i] - peaks[row]) - (float)totals[row];
    }
}

static double dot_product(const float *a, const float *b, int64_t count)
{
    Doubles ways[WAYS] = {0};
    int64_t at = 0;
    for (; at + WAYS * LANES <= count; at += WAYS * LANES)
        UNROLLED(i, WAYS)
    ways[i] = doubles_multiply_add(doubles_at(a + at + i * LANES), doubles_at(b + at + i * LANES),
                                   ways[i]);
    for (; at < count; at += WIDTH) {
        const int64_t left = min_i64(count - at, WIDTH);
        ways[0] += doubles_folded(load_first(a + at, left, 0) * load_first(b + at, left, 0));
    }
    return doubles_total((ways[0] + ways[1]) + (ways[2] + ways[3]));
}

/* In the backward loops, source 0 is the gradient and source 1 the forward result. */
static void softmax_backward_float(Batch *batch)
{
    const int64_t length = batch->length;
    float means[MAX_BATCH];
    for (int64_t row = 0; row < batch->count; row++)
        means[row] = (float)dot_product(batch->sources[0][row], batch->sources[1][row], length);
    for (int64_t row = 0; row < batch->count; row++) {
        const float *dy = batch->sources[0][row];
        const float *y = batch->sources[1][row];
        float *dx = batch->targets[row];
        EACH(i, length) dx[i] = (dy[i] - means[row]) * y[i];
    }
}

__attribute__((noinline, cold)) static Floats exp_of_any(Floats x)
{
    for (int i = 0; i < WIDTH; i++)
        x[i] = expf(x[i]);
    return x;
}

/* dy - e^y * total. `exponentiate` takes any y that the forward pass gives. */
ALWAYS_INLINE void subtract_shares(Floats *dy, Floats *y, int ways, float total)
{
    Mask is_large = {0};
    UNROLLED(i, ways) is_large |= y[i] > 1;
    if (__builtin_expect(mask_bits(is_large) != 0, false)) {
        UNROLLED(i, ways) dy[i] -= exp_of_any(y[i]) * total;
        return;
    }
    exponentiate(y, ways);
    UNROLLED(i, ways)
    dy[i] = multiply_add(y[i] * (float)(1 / POWER_SCALE), floats_of(-total), dy[i]);
}

static void log_softmax_backward_float(Batch *batch)
{
    const int64_t length = batch->length;
    float totals[MAX_BATCH];
    for (int64_t row = 0; row < batch->count; row++)
        totals[row] = (float)sum_of(batch->sources[0][row], length);
    for (int64_t row = 0; row < batch->count; row++) {
        const float *dy = batch->sources[0][row];
        const float *y = batch->sources[1][row];
        const float *upcoming = (const float *)batch->upcoming[0] + row * length;
        float *dx = batch->targets[row];
        Floats gradients[WAYS];
        Floats logarithms[WAYS];
        int64_t at = 0;
        for (; at + WAYS * WIDTH <= length; at += WAYS * WIDTH) {
            fetch_ahead(upcoming + at, WAYS * WIDTH);
            UNROLLED(i, WAYS) gradients[i] = ((const Floats *)(dy + at))[i];
            UNROLLED(i, WAYS) logarithms[i] = ((const Floats *)(y + at))[i];
            subtract_shares(gradients, logarithms, WAYS, totals[row]);
            UNROLLED(i, WAYS)((Floats *)(dx + at))[i] = gradients[i];
        }
        for (; at < length; at += WIDTH) {
            const int64_t left = min_i64(length - at, WIDTH);
            gradients[0] = load_first(dy + at, left, 0);
            logarithms[0] = load_first(y + at, left, 0);
            subtract_shares(gradients, logarithms, 1, totals[row]);
            store_some(dx + at, left, gradients[0]);
        }
    }
}

static void subtract_peak(double *to, const double *x, int64_t length)
{
    double peak = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        peak = x[i] > peak ? x[i] : peak;
    EACH(i, length) to[i] = x[i] - peak;
}

static void softmax_double(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++) {
        double *y = batch->targets[row];
        subtract_peak(y, batch->sources[0][row], batch->length);
        Compensated total = {0};
        for (int64_t i = 0; i < batch->length; i++) {
            y[i] = exp(y[i]);
            total = compensated_add(total, y[i]);
        }
        for (int64_t i = 0; i < batch->length; i++)
            y[i] /= compensated_value(total);
    }
}

static void log_softmax_double(Batch *batch)
{
    for (int64_t row = 0; row < batch->count; row++) {
        double *y = batch->targets[row];
        subtract_peak(y, batch->sources[0][row], batch->length);
        Compensated total = {0};
        for (int64_t i = 0; i < batch->length; i++)
            total = compensated_add(total, exp(y[i]));
        const double logarithm = log(compensated_value(total));
        for (int64_t i = 0; i < batch->length; i++)
            y[i] -= logarithm;
    }
}

ALWAYS_INLINE void backward_double(Batch *batch, bool is_log)
{
    const int64_t length = batch->length;
    for (int64_t row = 0; row < batch->count; row++) {
        const double *dy = batch->sources[0][row];
        const double *y = batch->sources[1][row];
        double *dx = batch->targets[row];
        Compensated sum = {0};
        for (int64_t i = 0; i < length; i++)
            sum = compensated_add(sum, is_log ? dy[i] : dy[i] * y[i]);
        const double total = compensated_value(sum);
        EACH(i, length) dx[i] = is_log ? dy[i] - exp(y[i]) * total : (dy[i] - total) * y[i];
    }
}

static void softmax_backward_double(Batch *batch)
{
    backward_double(batch, false);
}

static void log_softmax_backward_double(Batch *batch)
{
    backward_double(batch, true);
}

#define ROW_KERNEL(name) const RowKernel ISA_SYMBOL(name##_kernel) = {name##_float, name##_double}
ROW_KERNEL(softmax);
ROW_KERNEL(log_softmax);
ROW_KERNEL(softmax_backward);
ROW_KERNEL(log_softmax_backward);
