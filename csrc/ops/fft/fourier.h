/* The forward discrete Fourier transform in float64, in O(n log n) for every length. */
#pragma once

#include "common/support.h"

/* C's own complex product checks for infinities, which keeps it from vectorising. */
typedef struct {
    double re;
    double im;
} Complex;

static inline Complex complex_product(Complex a, Complex b)
{
    return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

typedef struct {
    int64_t length;
    /* The length itself if its prime factors are small. Otherwise the transform is a convolution
     * (Bluestein's), and this is a power of two that holds it. */
    int64_t padded;
} Fourier;

Fourier fourier_of(int64_t length);

/* Both count elements of Complex. */
static inline int64_t fourier_table_size(Fourier fourier)
{
    return fourier.padded == fourier.length ? fourier.length : 2 * fourier.padded + fourier.length;
}

static inline int64_t fourier_work_size(Fourier fourier)
{
    return 2 * fourier.padded;
}

void fourier_tabulate(Fourier fourier, Complex *table, Complex *work);
/* The signal is at the start of `work`. Returns where in `work` its spectrum is. */
Complex *fourier_transform(Fourier fourier, const Complex *table, Complex *work);
