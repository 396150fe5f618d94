#include "ops/pool/taps.h"

#include "engine/loop.h"

/* The usual strides are constants, with which the loops vectorise. */
#define TAP_LOOP(name, statement)                                                                  \
    ALWAYS_INLINE void name##_by(TapRun run, int64_t stride)                                       \
    {                                                                                              \
        INDEPENDENT for (int64_t i = 0; i < run.count; i++)                                        \
        {                                                                                          \
            const int64_t at = run.first + i * stride;                                             \
            statement;                                                                             \
        }                                                                                          \
    }                                                                                              \
    static void name(const TapRun *run)                                                            \
    {                                                                                              \
        if (run->stride == 1)                                                                      \
            name##_by(*run, 1);                                                                    \
        else if (run->stride == 2)                                                                 \
            name##_by(*run, 2);                                                                    \
        else                                                                                       \
            name##_by(*run, run->stride);                                                          \
    }

TAP_LOOP(sum, run.narrow[i] += run.wide[at])
TAP_LOOP(spread, run.wide[at] += run.narrow[i])
TAP_LOOP(maximum, keep_maximum(&run.narrow[i], &run.indices[i], run.wide[at], at))

const TapKernels ISA_SYMBOL(tap_kernels) = {sum, spread, maximum};
