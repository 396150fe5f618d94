#include "ops/attention/scores.h"

#include "engine/float_math.h"
#include "engine/floats.h"
#include "engine/isa.h"

ALWAYS_INLINE float biased(float score, float bias)
{
    return bias == -INFINITY ? bias : score + bias;
}

/* Weights that count for nothing become 0, since subnormals would slow the products down. */
ALWAYS_INLINE float weight_of(float score, float peak)
{
    const float gap = score - (peak == -INFINITY ? 0.0F : peak);
    const bool vanishes = gap < -80.0F;
    const ScaledFloat e = exp_scaled(vanishes ? 0.0F : gap);
    return vanishes ? 0.0F : e.mantissa * power_of_two(e.exponent);
}

typedef int32_t Choices __attribute__((vector_size(sizeof(Floats))));
enum { VECTORS = SCORE_LANES / WIDTH };

ALWAYS_INLINE Floats choose(Choices takes_first, Floats first, Floats second)
{
    return (Floats)((takes_first & (Choices)first) | (~takes_first & (Choices)second));
}

/* Adds the bias, and returns the peak. That skips NaN, which still reaches the result through its
 * weight. */
ALWAYS_INLINE float add_bias(float *scores, const float *bias, int64_t count, float peak)
{
    Floats peaks[VECTORS];
    for (int i = 0; i < VECTORS; i++)
        peaks[i] = floats_of(peak);
    for (int64_t first = 0; first < count; first += SCORE_LANES)
        for (int i = 0; i < VECTORS; i++) {
            Floats *at = (Floats *)(scores + first) + i;
            const Floats added = floats_at(bias + first, i * WIDTH, ACL_FLOAT);
            const Floats next = *at = choose(added == -INFINITY, added, *at + added);
            peaks[i] = choose(next > peaks[i], next, peaks[i]);
        }
    for (int i = 1; i < VECTORS; i++)
        peaks[0] = choose(peaks[i] > peaks[0], peaks[i], peaks[0]);
    for (int lane = 0; lane < WIDTH; lane++)
        peak = peaks[0][lane] > peak ? peaks[0][lane] : peak;
    return peak;
}

static float extend(Softmax *softmax, float *restrict scores, const float *restrict bias,
                    int64_t count)
{
    count &= -SCORE_LANES; /* tells the compiler that no loop has a tail */
    const float peak = add_bias(scores, bias, count, softmax->peak);
    for (int64_t i = 0; i < count; i++)
        scores[i] = weight_of(scores[i], peak);
    Floats totals = {0};
    for (int64_t first = 0; first < count; first += SCORE_LANES) {
        Floats part = floats_at(scores, first, ACL_FLOAT);
        for (int i = 1; i < VECTORS; i++)
            part += floats_at(scores + first, i * WIDTH, ACL_FLOAT);
        totals += part;
    }
    const float factor = weight_of(softmax->peak, peak);
    *softmax = (Softmax){peak, softmax->total * factor + floats_total(totals)};
    return factor;
}

static void share(Softmax softmax, float *restrict scores, const float *restrict bias,
                  int64_t count)
{
    const float factor = softmax.total == 0 ? 0 : 1 / softmax.total;
    for (int64_t i = 0; i < (count & -SCORE_LANES); i++) {
        /* A score that is computed again may round to just above its peak, or far if it is huge. */
        const float score = biased(scores[i], bias[i]);
        scores[i] = weight_of(score > softmax.peak ? softmax.peak : score, softmax.peak) * factor;
    }
}

const ScoreKernels ISA_SYMBOL(score_kernels) = {extend, share};
