/* The tables, and the transform of one signal alone. */
#include "ops/fft/fourier.h"

#include <math.h>

typedef double Real;
enum { SIGNALS = 1 };

ALWAYS_INLINE double add_multiple(double sum, double term, double factor)
{
    return sum + term * factor;
}

ALWAYS_INLINE void store_point(Complex *to, double re, double im)
{
    *to = (Complex){re, im};
}

ALWAYS_INLINE void store_float_pairs(const Spectra *to, double re, double im)
{
    memcpy(to->data, (float[]){(float)re, (float)im}, sizeof(float[2]));
}

#include "ops/fft/passes.h"

const FourierLoops single_fourier_loops = {SIGNALS, transform, list_bins};

int fourier_radix(int64_t length)
{
    if (length % 2 == 0)
        return length % 4 == 0 ? 4 : 2;
    for (int radix = 3; radix <= MAX_RADIX; radix += 2)
        if (length % radix == 0)
            return radix;
    return 0;
}

Fourier fourier_of(int64_t samples, bool is_real)
{
    const bool is_packed = is_real && samples % 2 == 0;
    const int64_t length = is_packed ? samples / 2 : samples;
    int64_t rest = length;
    for (int radix = fourier_radix(rest); radix != 0; radix = fourier_radix(rest))
        rest /= radix;
    int64_t padded = 1;
    while (padded < 2 * length - 1)
        padded *= 2;
    return (Fourier){length, rest == 1 ? length : padded, is_real, is_packed};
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

/* The first `count` of them. Most are mirror images of earlier ones. */
static void list_roots(Complex *roots, int64_t count, int64_t n)
{
    for (int64_t k = 0; k < count; k++)
        if (n % 4 == 0 && 4 * k >= n)
            roots[k] = (Complex){roots[k - n / 4].im, -roots[k - n / 4].re};
        else if (n % 4 == 0 && 8 * k > n)
            roots[k] = (Complex){-roots[n / 4 - k].im, -roots[n / 4 - k].re};
        else if (2 * k > n)
            roots[k] = (Complex){roots[n - k].re, -roots[n - k].im};
        else
            roots[k] = root_of_unity(k, n);
}

/* A bin's place has the digits of its number in reverse, with the passes' radices as bases. */
static void list_places(int64_t *places, int64_t length)
{
    places[0] = 0;
    for (int64_t size = length, listed = 1; size > 1;) {
        const int64_t radix = max_i64(fourier_radix(size), 2);
        size /= radix;
        for (int64_t k = listed; k < listed * radix; k++)
            places[k] = places[k - listed] + size;
        listed *= radix;
    }
}

int64_t fourier_table_size(Fourier fourier)
{
    return fourier.padded + ceil_div(fourier.padded, 2) +
           (fourier.is_packed ? fourier.length + 1 : 0) +
           (fourier.padded == fourier.length ? 0 : fourier.padded + fourier.length);
}

FourierTable fourier_tabulate(Fourier fourier, Complex *memory, Complex *work)
{
    const int64_t padded = fourier.padded;
    Complex *places = memory + padded;
    Complex *untangling = places + ceil_div(padded, 2);
    FourierTable table = {fourier, memory, (int64_t *)places, .untangling = untangling};
    list_roots(memory, padded, padded);
    list_places((int64_t *)places, padded);
    if (fourier.is_packed)
        list_roots(untangling, fourier.length + 1, 2 * fourier.length);
    if (padded == fourier.length)
        return table;
    Complex *filter = untangling + (fourier.is_packed ? fourier.length + 1 : 0);
    Complex *chirp = filter + padded;
    memset(work, 0, (size_t)padded * sizeof *work);
    for (int64_t k = 0; k < fourier.length; k++) {
        chirp[k] = root_of_unity(k * k % (2 * fourier.length), 2 * fourier.length);
        work[k] = work[(padded - k) % padded] =
            (Complex){chirp[k].re / (double)padded, -chirp[k].im / (double)padded};
    }
    run_passes(&table, (Point *)work, padded);
    for (int64_t k = 0; k < padded; k++)
        filter[k] = work[table.places[k]];
    table.filter = filter;
    table.chirp = chirp;
    return table;
}
