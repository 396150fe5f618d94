/* Transforms a signal in each lane of a register. */
#include "ops/fft/fourier.h"
#include "engine/doubles.h"

typedef Doubles Real;
enum { SIGNALS = LANES };

ALWAYS_INLINE Doubles add_multiple(Doubles sum, Doubles term, double factor)
{
    return doubles_multiply_add(term, doubles_of(factor), sum);
}

ALWAYS_INLINE void store_point(Complex *to, Doubles re, Doubles im)
{
    Doubles *pairs = (Doubles *)to;
#ifdef __AVX512F__
    const __m512i lower = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    pairs[0] = _mm512_permutex2var_pd(re, lower, im);
    pairs[1] = _mm512_permutex2var_pd(re, lower + 4, im);
#elif defined(__AVX2__)
    const __m256d even = _mm256_unpacklo_pd(re, im);
    const __m256d odd = _mm256_unpackhi_pd(re, im);
    pairs[0] = _mm256_permute2f128_pd(even, odd, 0x20);
    pairs[1] = _mm256_permute2f128_pd(even, odd, 0x31);
#else
    UNROLLED(i, LANES) pairs[i] = (Doubles){re[i], im[i]};
#endif
}

ALWAYS_INLINE void store_float_pairs(const Spectra *to, Doubles re, Doubles im)
{
    typedef float Two __attribute__((vector_size(8), aligned(4)));
    typedef float Four __attribute__((vector_size(16)));
    const Narrow reals = __builtin_convertvector(re, Narrow);
    const Narrow imaginaries = __builtin_convertvector(im, Narrow);
    if (to->signal_step == sizeof(Two)) /* for the next signals */
        __builtin_prefetch(to->data + (2 * SIGNALS - 1) * sizeof(Two), 1);
    UNROLLED(i, LANES / 2)
    {
        const union {
            Four whole;
            Two pairs[2];
        } split = {{reals[2 * i], imaginaries[2 * i], reals[2 * i + 1], imaginaries[2 * i + 1]}};
        UNROLLED(j, 2)
        if (2 * i + j < to->signals)
            *(Two *)(to->data + (2 * i + j) * to->signal_step) = split.pairs[j];
    }
}

#include "ops/fft/passes.h"

const FourierLoops ISA_SYMBOL(fourier_loops) = {SIGNALS, transform, list_bins};
