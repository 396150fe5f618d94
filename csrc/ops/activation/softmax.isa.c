/* Softmax, its logarithm, and their gradients. */
#include "engine/compensated.h"
#include "engine/float_math.h"
#include "engine/loop.h"
#include "plan/rows.h"

/* The peak passes over NaN, which still reaches every output through the total. */
static float peak_of(const float *row, int64_t padded)
{
    float peaks[BLOCK];
    memcpy(peaks, row, sizeof peaks);
    for (int64_t at = BLOCK; at < padded; at += BLOCK)
#pragma GCC unroll 1 /* once unrolled, a short loop is no longer vectorised */
        for (int i = 0; i < BLOCK; i++)
            peaks[i] = row[at + i] > peaks[i] ? row[at + i] : peaks[i];
    for (int half = BLOCK / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            peaks[i] = peaks[half + i] > peaks[i] ? peaks[half + i] : peaks[i];
    return peaks[0];
}

static double sum_of(const float *row, int64_t padded)
{
    enum { WAYS = 8 };
    _Static_assert(BLOCK == 32, "the sum below takes four vectors of 8 at a time");
    double totals[WAYS] = {0};
    for (int64_t at = 0; at < padded; at += BLOCK)
#pragma GCC unroll 1
        for (int i = 0; i < WAYS; i++)
            totals[i] += (row[at + i] + row[at + i + 8]) + (row[at + i + 16] + row[at + i + 24]);
    double total = 0;
    for (int i = 0; i < WAYS; i++)
        total += totals[i];
    return total;
}

/* Pads the row with elements that change neither its peak nor the sum of its powers. */
static float padded_peak(float *row, int64_t length)
{
    for (int64_t i = length; i < VECTOR(length); i++)
        row[i] = -INFINITY;
    return peak_of(row, VECTOR(length));
}

static void softmax_float(Row *given)
{
    float *row = given->rows[0];
    const int64_t padded = VECTOR(given->length);
    const float peak = padded_peak(row, given->length);
    for (int64_t i = 0; i < padded; i++)
        row[i] = exp_nonpositive_f32(row[i] - peak);
    const float scale = (float)(1 / sum_of(row, padded));
    for (int64_t i = 0; i < padded; i++)
        row[i] *= scale;
}

static void log_softmax_float(Row *given)
{
    float *row = given->rows[0];
    const int64_t padded = VECTOR(given->length);
    const float peak = padded_peak(row, given->length);
    double total = 0;
    for (int64_t at = 0; at < padded; at += TILE) {
        float powers[TILE];
        const int64_t count = VECTOR(min_i64(TILE, padded - at));
        for (int64_t i = 0; i < count; i++)
            powers[i] = exp_nonpositive_f32(row[at + i] - peak);
        total += sum_of(powers, count);
    }
    const float logarithm = (float)log(total);
    for (int64_t i = 0; i < padded; i++)
        row[i] = (row[i] - peak) - logarithm;
}

/* In the backward loops, row 0 is the gradient and row 1 the forward result. */
static void softmax_backward_float(Row *given)
{
    float *gradient = given->rows[0];
    const float *output = given->rows[1];
    const int64_t padded = VECTOR(given->length);
    double total = 0;
    for (int64_t at = 0; at < padded; at += TILE) {
        float products[TILE];
        const int64_t count = VECTOR(min_i64(TILE, padded - at));
        for (int64_t i = 0; i < count; i++)
            products[i] = gradient[at + i] * output[at + i];
        total += sum_of(products, count);
    }
    const float mean = (float)total;
    INDEPENDENT for (int64_t i = 0; i < padded; i++) gradient[i] = (gradient[i] - mean) * output[i];
}

static void log_softmax_backward_float(Row *given)
{
    float *gradient = given->rows[0];
    const float *output = given->rows[1];
    const int64_t padded = VECTOR(given->length);
    const float total = (float)sum_of(gradient, padded);
    INDEPENDENT for (int64_t i = 0; i < padded; i++) gradient[i] -= exp_f32(output[i]) * total;
}

static void subtract_peak(double *row, int64_t length)
{
    double peak = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        peak = row[i] > peak ? row[i] : peak;
    for (int64_t i = 0; i < length; i++)
        row[i] -= peak;
}

static void softmax_double(Row *given)
{
    double *row = given->rows[0];
    subtract_peak(row, given->length);
    Compensated total = {0};
    for (int64_t i = 0; i < given->length; i++) {
        row[i] = exp(row[i]);
        total = compensated_add(total, row[i]);
    }
    for (int64_t i = 0; i < given->length; i++)
        row[i] /= compensated_value(total);
}

static void log_softmax_double(Row *given)
{
    double *row = given->rows[0];
    subtract_peak(row, given->length);
    Compensated total = {0};
    for (int64_t i = 0; i < given->length; i++)
        total = compensated_add(total, exp(row[i]));
    const double logarithm = log(compensated_value(total));
    for (int64_t i = 0; i < given->length; i++)
        row[i] -= logarithm;
}

static void softmax_backward_double(Row *given)
{
    double *gradient = given->rows[0];
    const double *output = given->rows[1];
    Compensated mean = {0};
    for (int64_t i = 0; i < given->length; i++)
        mean = compensated_add(mean, gradient[i] * output[i]);
    for (int64_t i = 0; i < given->length; i++)
        gradient[i] = (gradient[i] - compensated_value(mean)) * output[i];
}

static void log_softmax_backward_double(Row *given)
{
    double *gradient = given->rows[0];
    const double *output = given->rows[1];
    Compensated total = {0};
    for (int64_t i = 0; i < given->length; i++)
        total = compensated_add(total, gradient[i]);
    for (int64_t i = 0; i < given->length; i++)
        gradient[i] -= exp(output[i]) * compensated_value(total);
}

#define ROW_KERNEL(name)                                                                           \
    const RowKernel ISA_SYMBOL(name##_kernel) = {name##_float, .in_double = name##_double}
ROW_KERNEL(softmax);
ROW_KERNEL(log_softmax);
ROW_KERNEL(softmax_backward);
ROW_KERNEL(log_softmax_backward);
