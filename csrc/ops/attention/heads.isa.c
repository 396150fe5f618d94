/* A row is the heads of one token, and each is a piece. The weight is the bias, and the constant
 * scales the sums. A power of two can scale the terms instead, with no wider type. */
#include "engine/runs.h"
#include "plan/rows.h"

#define BIASED_HEADS(name, Real)                                                                   \
    static void name(Batch *batch)                                                                 \
    {                                                                                              \
        const double scale = batch->constants[0];                                                  \
        const bool is_exact = frexp(scale, &(int){0}) == 0.5;                                      \
        const int64_t width = batch->piece;                                                        \
        const int64_t heads = batch->length / width;                                               \
        for (int64_t row = 0; row < batch->count; row++)                                           \
            for (int64_t head = 0; head < heads; head++) {                                         \
                const Real *x =                                                                    \
                    (const Real *)batch->sources[0][row] + head * batch->source_steps[0];          \
                const Real *bias = (const Real *)batch->weights[0] + head * width;                 \
                Real *y = (Real *)batch->targets[row] + head * batch->target_step;                 \
                fetch_ahead((const float *)(y + 2 * width), width * (int64_t)sizeof(Real) / 4);    \
                if (row + 2 < batch->count)                                                        \
                    fetch_ahead((const float *)batch->sources[0][row + 2] +                        \
                                    head * batch->source_steps[0],                                 \
                                width);                                                            \
                if (is_exact) {                                                                    \
                    EACH(i, width) y[i] = x[i] * (Real)scale + bias[i] * (Real)scale;              \
                } else {                                                                           \
                    EACH(i, width) y[i] = (Real)(((double)x[i] + bias[i]) * scale);                \
                }                                                                                  \
            }                                                                                      \
    }

BIASED_HEADS(of_floats, float)
BIASED_HEADS(of_doubles, double)

const RowKernel ISA_SYMBOL(biased_heads_kernel) = {of_floats, of_doubles};
