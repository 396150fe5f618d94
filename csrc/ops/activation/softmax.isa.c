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

static void softmax_float(Row *given)
{
    enum { WAYS = 8 };
    _Static_assert(BLOCK == 32, "the sum below takes four vectors of 8 at a time");
    float *row = given->rows[0];
    const int64_t length = given->length;
    const int64_t padded = VECTOR(length);
    for (int64_t i = length; i < padded; i++)
        row[i] = -INFINITY;
    const float peak = peak_of(row, padded);
    for (int64_t i = 0; i < padded; i++)
        row[i] = exp_nonpositive_f32(row[i] - peak);

    double totals[WAYS] = {0};
    for (int64_t at = 0; at < padded; at += BLOCK)
#pragma GCC unroll 1
        for (int i = 0; i < WAYS; i++)
            totals[i] += (row[at + i] + row[at + i + 8]) + (row[at + i + 16] + row[at + i + 24]);
    double total = 0;
    for (int i = 0; i < WAYS; i++)
        total += totals[i];
    const float scale = (float)(1 / total);
    for (int64_t i = 0; i < padded; i++)
        row[i] *= scale;
}

static void softmax_double(Row *given)
{
    double *row = given->rows[0];
    const int64_t length = given->length;
    double peak = -INFINITY;
    for (int64_t i = 0; i < length; i++)
        peak = row[i] > peak ? row[i] : peak;
    double total = 0;
    double lost = 0; /* Kahan's correction, for long rows */
    for (int64_t i = 0; i < length; i++) {
        row[i] = exp(row[i] - peak);
        const double sum = total + (row[i] - lost);
        lost = (sum - total) - (row[i] - lost);
        total = sum;
    }
    for (int64_t i = 0; i < length; i++)
        row[i] /= total;
}

const RowKernel ISA_SYMBOL(softmax_kernel) = {softmax_float, softmax_double};
