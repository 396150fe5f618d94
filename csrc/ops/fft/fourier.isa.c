/* Transforms a signal in each lane of a register. */
#include "engine/doubles.h"
#include "ops/fft/fourier.h"

typedef Doubles Real;
enum { SIGNALS = LANES };

ALWAYS_INLINE void store_point(Complex *to, Doubles re, Doubles im)
{
    UNROLLED(half, 2)
    {
        Doubles pairs = {0};
        UNROLLED(i, LANES) pairs[i] = (i % 2 ? im : re)[(half * LANES + i) / 2];
        ((Doubles *)to)[half] = pairs;
    }
}

#include "ops/fft/passes.h"

const FourierLoops ISA_SYMBOL(fourier_loops) = {SIGNALS, transform, list_bins};
