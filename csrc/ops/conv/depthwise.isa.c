#include "ops/conv/depthwise.h"

#include "engine/floats.h"

/* A group is some positions by one cache line of channels. */
enum { VECTORS = CHANNEL_SLACK / WIDTH, POSITIONS = VECTORS == 1 ? 8 : 4 };
enum { LINES_A_GROUP = POSITIONS * 3 / 2 }; /* to fetch, since windows overlap */

/* A group that reaches past the last position repeats it. */
ALWAYS_INLINE void sum_group(const DepthwiseSums *d, int64_t first, int64_t count, int64_t channel)
{
    const float *pixels[POSITIONS];
    Floats sums[POSITIONS][VECTORS];
    for (int i = 0; i < POSITIONS; i++) {
        pixels[i] = d->patch + d->row_at[first + min_i64(i, count - 1)] + channel;
        for (int j = 0; j < VECTORS; j++)
            sums[i][j] = floats_at(d->bias, channel + j * WIDTH, ACL_FLOAT);
    }
    const float *weights = d->weights + channel;
    for (int64_t tap = 0; tap < d->taps; tap++, weights += d->channels)
        for (int i = 0; i < POSITIONS; i++)
            for (int j = 0; j < VECTORS; j++)
                sums[i][j] =
                    multiply_add(floats_at(pixels[i] + d->tap_at[tap], j * WIDTH, ACL_FLOAT),
                                 floats_at(weights, j * WIDTH, ACL_FLOAT), sums[i][j]);
    for (int i = 0; i < POSITIONS; i++) {
        float *results = d->sums + (first + min_i64(i, count - 1)) * d->channels + channel;
        for (int j = 0; j < VECTORS; j++)
            *(Floats *)(results + j * WIDTH) = sums[i][j];
    }
}

static void run(const DepthwiseSums *given)
{
    const DepthwiseSums d = *given;
    /* A partial line spills into the next position, so it goes first. */
    const int64_t last = (d.channels - 1) / CHANNEL_SLACK * CHANNEL_SLACK;
    Lookahead wanted = look_ahead(d.wanted);
    int64_t first = 0;
    for (; first + POSITIONS <= d.positions; first += POSITIONS)
        for (int64_t channel = last; channel >= 0; channel -= CHANNEL_SLACK) {
            for (int line = 0; line < LINES_A_GROUP; line++)
                fetch_line(&wanted);
            sum_group(&d, first, POSITIONS, channel);
        }
    for (int64_t channel = last; first < d.positions && channel >= 0; channel -= CHANNEL_SLACK)
        sum_group(&d, first, d.positions - first, channel);
}

/* A group that reaches past the last piece repeats it. */
static void run_plane(const PlaneSums *given)
{
    const PlaneSums p = *given;
    Lookahead wanted = *p.wanted;
    for (int64_t first = 0; first < p.pieces; first += POSITIONS) {
        int64_t starts[POSITIONS];
        const float *pixels[POSITIONS];
        Floats sums[POSITIONS][VECTORS];
        for (int i = 0; i < POSITIONS; i++) {
            fetch_line(&wanted);
            starts[i] = p.starts[min_i64(first + i, p.pieces - 1)];
            pixels[i] = p.patch + p.row_at[starts[i]];
            for (int j = 0; j < VECTORS; j++)
                sums[i][j] = floats_of(p.bias);
        }
        for (int64_t tap = 0; tap < p.taps; tap++)
            for (int i = 0; i < POSITIONS; i++)
                for (int j = 0; j < VECTORS; j++)
                    sums[i][j] =
                        multiply_add(floats_at(pixels[i] + p.tap_at[tap], j * WIDTH, ACL_FLOAT),
                                     floats_of(p.weights[tap]), sums[i][j]);
        for (int i = 0; i < POSITIONS; i++)
            for (int j = 0; j < VECTORS; j++)
                ((Floats *)(p.sums + starts[i]))[j] = sums[i][j];
    }
    *p.wanted = wanted;
}

const DepthwiseKernel ISA_SYMBOL(depthwise_kernel) = {run, run_plane};
