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

/* It skips NaN, which still reaches the result through its weight. */
ALWAYS_INLINE float highest(const float *scores, int64_t count, float peak)
{
    Floats peaks = floats_of(peak);
    for (int64_t at = 0; at < count; at += WIDTH) {
        const Floats next = floats_at(scores, at, ACL_FLOAT);
        const Choices is_higher = next > peaks;
        peaks = (Floats)((is_higher & (Choices)next) | (~is_higher & (Choices)peaks));
    }
    for (int lane = 0; lane < WIDTH; lane++)
        peak = peaks[lane] > peak ? peaks[lane] : peak;
    return peak;
}

static float extend(Softmax *softmax, float *restrict scores, const float *restrict bias,
                    int64_t count)
{
    count &= -SCORE_LANES; /* tells the compiler that no loop has a tail */
    for (int64_t i = 0; i < count; i++)
        scores[i] = biased(scores[i], bias[i]);
    const float peak = highest(scores, count, softmax->peak);
    for (int64_t i = 0; i < count; i++)
        scores[i] = weight_of(scores[i], peak);
    Floats totals = {0};
    for (int64_t at = 0; at < count; at += WIDTH)
        totals += floats_at(scores, at, ACL_FLOAT);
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
