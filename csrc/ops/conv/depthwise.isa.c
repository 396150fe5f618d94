#include "ops/conv/depthwise.h"

#include "engine/floats.h"

enum { POSITIONS = 8 };

/* One vector of channels. A group that reaches past the last position repeats it. */
ALWAYS_INLINE void sum_group(const DepthwiseSums *d, int64_t first, int64_t count, int64_t channel)
{
    const float *pixels[POSITIONS];
    Floats sums[POSITIONS];
    for (int i = 0; i < POSITIONS; i++) {
        pixels[i] = d->patch + d->row_at[first + min_i64(i, count - 1)] + channel;
        sums[i] = floats_at(d->bias, channel, ACL_FLOAT);
    }
    for (int64_t tap = 0; tap < d->taps; tap++) {
        const Floats weights = floats_at(d->weights, tap * d->channels + channel, ACL_FLOAT);
        for (int i = 0; i < POSITIONS; i++)
            sums[i] =
                multiply_add(floats_at(pixels[i], d->tap_at[tap], ACL_FLOAT), weights, sums[i]);
    }
    for (int i = 0; i < POSITIONS; i++)
        *(Floats *)(d->sums + (first + min_i64(i, count - 1)) * d->channels + channel) = sums[i];
}

static void run(const DepthwiseSums *given)
{
    const DepthwiseSums d = *given;
    /* A partial vector spills into the next position, so it goes first. */
    const int64_t last = (d.channels - 1) / WIDTH * WIDTH;
    int64_t first = 0;
    for (; first + POSITIONS <= d.positions; first += POSITIONS)
        for (int64_t channel = last; channel >= 0; channel -= WIDTH)
            sum_group(&d, first, POSITIONS, channel);
    for (int64_t channel = last; first < d.positions && channel >= 0; channel -= WIDTH)
        sum_group(&d, first, d.positions - first, channel);
}

const DepthwiseKernel ISA_SYMBOL(depthwise_kernel) = {run};
