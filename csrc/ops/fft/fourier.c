#include "ops/fft/fourier.h"

#include <math.h>

enum { MAX_RADIX = 31 };

/* 0 if the length has no factor that a pass takes. */
static int radix_of(int64_t length)
{
    if (length % 4 == 0)
        return 4;
    for (int radix = 2; radix <= MAX_RADIX; radix++)
        if (length % radix == 0)
            return radix;
    return 0;
}

Fourier fourier_of(int64_t length)
{
    int64_t rest = length;
    for (int radix = radix_of(rest); radix != 0; radix = radix_of(rest))
        rest /= radix;
    int64_t padded = 1;
    while (padded < 2 * length - 1)
        padded *= 2;
    return (Fourier){length, rest == 1 ? length : padded};
}

/* exp(-2 pi i k / n) for k in [0, n). Whole quarter turns are exact. */
static Complex root_of_unity(int64_t k, int64_t n)
{
    const int64_t quarters = (4 * k + n / 2) / n;
    const double angle = M_PI_2 * (double)(4 * k - quarters * n) / (double)n;
    Complex root = {cos(angle), -sin(angle)};
    for (int64_t turn = 0; turn < quarters; turn++)
        root = (Complex){root.im, -root.re};
    return root;
}

static Complex add(Complex a, Complex b)
{
    return (Complex){a.re + b.re, a.im + b.im};
}

static Complex subtract(Complex a, Complex b)
{
    return (Complex){a.re - b.re, a.im - b.im};
}

static Complex conjugate(Complex a)
{
    return (Complex){a.re, -a.im};
}

/* A transform of `radix` elements, which lie `gap` apart. Its roots are `gap` apart too. */
ALWAYS_INLINE void butterfly(Complex *to, const Complex *from, const Complex *roots, int64_t gap,
                             int radix)
{
    if (radix == 2) {
        to[0] = add(from[0], from[gap]);
        to[1] = subtract(from[0], from[gap]);
    } else if (radix == 4) {
        const Complex sums[] = {add(from[0], from[2 * gap]), add(from[gap], from[3 * gap])};
        const Complex even = subtract(from[0], from[2 * gap]);
        const Complex odd = subtract(from[gap], from[3 * gap]);
        to[0] = add(sums[0], sums[1]);
        to[1] = add(even, (Complex){odd.im, -odd.re});
        to[2] = subtract(sums[0], sums[1]);
        to[3] = add(even, (Complex){-odd.im, odd.re});
    } else {
        to[0] = from[0];
        for (int k = 1; k < radix; k++) {
            to[0] = add(to[0], from[k * gap]);
            to[k] = from[0];
            for (int j = 1; j < radix; j++)
                to[k] = add(to[k], complex_product(from[j * gap], roots[j * k % radix * gap]));
        }
    }
}

/* Stockham's pass, which needs no reordering. `stride` is the product of the radices so far. */
ALWAYS_INLINE void run_pass(Complex *restrict to, const Complex *from, const Complex *roots,
                            int64_t length, int64_t stride, int radix)
{
    const int64_t gap = length / radix;
    for (int64_t first = 0; first < gap; first += stride)
        for (int64_t i = 0; i < stride; i++) {
            Complex values[MAX_RADIX];
            butterfly(values, from + first + i, roots, gap, radix);
            to[first * radix + i] = values[0];
            for (int k = 1; k < radix; k++)
                to[first * radix + k * stride + i] = complex_product(values[k], roots[first * k]);
        }
}

/* Returns the one of the two buffers that has the spectrum. */
static Complex *run_passes(Complex *signal, Complex *spare, const Complex *roots, int64_t length)
{
    for (int64_t stride = 1; stride < length;) {
        const int radix = radix_of(length / stride);
        if (radix == 4)
            run_pass(spare, signal, roots, length, stride, 4);
        else if (radix == 2)
            run_pass(spare, signal, roots, length, stride, 2);
        else if (radix == 3)
            run_pass(spare, signal, roots, length, stride, 3);
        else if (radix == 5)
            run_pass(spare, signal, roots, length, stride, 5);
        else
            run_pass(spare, signal, roots, length, stride, radix);
        Complex *written = spare;
        spare = signal;
        signal = written;
        stride *= radix;
    }
    return signal;
}

/* The table has the roots; and for a convolution, the filter's spectrum and then the chirp. */
void fourier_tabulate(Fourier fourier, Complex *table, Complex *work)
{
    const int64_t padded = fourier.padded;
    for (int64_t k = 0; k < padded; k++)
        table[k] = root_of_unity(k, padded);
    if (padded == fourier.length)
        return;
    Complex *chirp = table + 2 * padded;
    memset(work, 0, (size_t)padded * sizeof *work);
    for (int64_t k = 0; k < fourier.length; k++) {
        chirp[k] = root_of_unity(k * k % (2 * fourier.length), 2 * fourier.length);
        work[k] = work[(padded - k) % padded] =
            (Complex){chirp[k].re / (double)padded, -chirp[k].im / (double)padded};
    }
    memcpy(table + padded, run_passes(work, work + padded, table, padded),
           (size_t)padded * sizeof *work);
}

Complex *fourier_transform(Fourier fourier, const Complex *table, Complex *work)
{
    const int64_t padded = fourier.padded;
    if (padded == fourier.length)
        return run_passes(work, work + padded, table, padded);
    const Complex *filter = table + padded;
    const Complex *chirp = table + 2 * padded;
    for (int64_t k = 0; k < padded; k++)
        work[k] = k < fourier.length ? complex_product(work[k], chirp[k]) : (Complex){0};
    const Complex *spectrum = run_passes(work, work + padded, table, padded);
    /* The inverse transform is the forward one, between two conjugations. */
    for (int64_t k = 0; k < padded; k++)
        work[k] = conjugate(complex_product(spectrum[k], filter[k]));
    Complex *result = run_passes(work, work + padded, table, padded);
    for (int64_t k = 0; k < fourier.length; k++)
        result[k] = complex_product(conjugate(result[k]), chirp[k]);
    return result;
}
