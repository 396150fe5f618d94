/* The loops of FourierLoops. The file that includes it first defines Real, which holds a number for
 * each of its SIGNALS, add_multiple, and the two functions that store a bin. */
#pragma once

#include "ops/fft/fourier.h"

typedef struct {
    Real re;
    Real im;
} Point;

/* A Point as its callers see it. */
typedef union {
    Point parts;
    double each[2][SIGNALS];
} Split;

enum { CACHED_POINTS = 16384 / sizeof(Point) };

#define UNROLL_RADIX UNROLL_FULLY(5)

ALWAYS_INLINE Point add(Point a, Point b)
{
    return (Point){a.re + b.re, a.im + b.im};
}

ALWAYS_INLINE Point subtract(Point a, Point b)
{
    return (Point){a.re - b.re, a.im - b.im};
}

ALWAYS_INLINE Point scaled(Point a, double factor)
{
    return (Point){a.re * factor, a.im * factor};
}

ALWAYS_INLINE Point add_scaled(Point sum, Point a, double factor)
{
    return (Point){add_multiple(sum.re, a.re, factor), add_multiple(sum.im, a.im, factor)};
}

ALWAYS_INLINE Point turned(Point a, Complex by)
{
    return (Point){add_multiple(-(a.im * by.im), a.re, by.re),
                   add_multiple(a.im * by.re, a.re, by.im)};
}

ALWAYS_INLINE Point times_i(Point a)
{
    return (Point){-a.im, a.re};
}

ALWAYS_INLINE Point conjugate(Point a)
{
    return (Point){a.re, -a.im};
}

/* A transform of `radix` points, which lie `gap` apart. */
ALWAYS_INLINE void butterfly(Point *to, const Point *from, int64_t gap, const Complex *roots,
                             int radix)
{
    if (radix == 2) {
        to[0] = add(from[0], from[gap]);
        to[1] = subtract(from[0], from[gap]);
        return;
    }
    if (radix == 4) {
        const Point sums[] = {add(from[0], from[2 * gap]), add(from[gap], from[3 * gap])};
        const Point even = subtract(from[0], from[2 * gap]);
        const Point odd = times_i(subtract(from[gap], from[3 * gap]));
        to[0] = add(sums[0], sums[1]);
        to[1] = subtract(even, odd);
        to[2] = subtract(sums[0], sums[1]);
        to[3] = add(even, odd);
        return;
    }
    /* Points j and radix - j meet conjugate roots, and so do two such bins. */
    Point sums[MAX_RADIX / 2];
    Point differences[MAX_RADIX / 2];
    to[0] = from[0];
    UNROLL_RADIX for (int j = 1; j <= radix / 2; j++)
    {
        sums[j - 1] = add(from[j * gap], from[(radix - j) * gap]);
        differences[j - 1] = subtract(from[j * gap], from[(radix - j) * gap]);
        to[0] = add(to[0], sums[j - 1]);
    }
    UNROLL_RADIX for (int k = 1; k <= radix / 2; k++)
    {
        Point even = add_scaled(from[0], sums[0], roots[k].re);
        Point odd = scaled(differences[0], roots[k].im);
        for (int j = 2, power = k; j <= radix / 2; j++) {
            power += power + k < radix ? k : k - radix;
            even = add_scaled(even, sums[j - 1], roots[power].re);
            odd = add_scaled(odd, differences[j - 1], roots[power].im);
        }
        to[k] = add(even, times_i(odd));
        to[radix - k] = subtract(even, times_i(odd));
    }
}

/* Splits each transform of `size` among `count` points into `radix` shorter ones, in place. */
ALWAYS_INLINE void run_pass(const FourierTable *table, Point *points, int64_t count, int64_t size,
                            int radix)
{
    const Complex *roots = table->roots;
    const int64_t gap = size / radix;
    const int64_t stride = table->fourier.padded / size;
    Complex own_roots[MAX_RADIX];
    for (int k = 0; k < radix; k++)
        own_roots[k] = roots[k * gap * stride];
    for (Point *block = points; block < points + count; block += size)
        for (int64_t i = 0; i < gap; i++) {
            Point values[MAX_RADIX];
            butterfly(values, block + i, gap, own_roots, radix);
            block[i] = values[0];
            if (i == 0) {
                UNROLL_RADIX for (int k = 1; k < radix; k++) block[k * gap] = values[k];
                continue;
            }
            UNROLL_RADIX for (int k = 1; k < radix; k++) block[i + k * gap] =
                turned(values[k], roots[i * k * stride]);
        }
}

/* Long transforms are finished part by part, while each is in the cache. */
static void run_passes(const FourierTable *table, Point *points, /* NOLINT(misc-no-recursion) */
                       int64_t count)
{
    for (int64_t size = count; size > 1;) {
        const int radix = fourier_radix(size);
        if (radix == 4)
            run_pass(table, points, count, size, 4);
        else if (radix == 2)
            run_pass(table, points, count, size, 2);
        else if (radix == 3)
            run_pass(table, points, count, size, 3);
        else if (radix == 5)
            run_pass(table, points, count, size, 5);
        else if (radix > 5)
            run_pass(table, points, count, size, radix);
        size /= max_i64(radix, 2);
        if (count > CACHED_POINTS) {
            for (int64_t first = 0; first < count; first += size)
                run_passes(table, points + first, size);
            return;
        }
    }
}

static void convolve(const FourierTable *table, Point *points)
{
    const int64_t length = table->fourier.length;
    const int64_t padded = table->fourier.padded;
    const int64_t *places = table->places;
    Point *spare = points + padded;
    for (int64_t k = 0; k < length; k++)
        points[k] = turned(points[k], table->chirp[k]);
    memset(points + length, 0, (size_t)(padded - length) * sizeof *points);
    run_passes(table, points, padded);
    /* The inverse transform is the forward one, between two conjugations. */
    for (int64_t k = 0; k < padded; k++)
        spare[k] = conjugate(turned(points[places[k]], table->filter[k]));
    run_passes(table, spare, padded);
    for (int64_t k = 0; k < length; k++)
        points[places[k]] = turned(conjugate(spare[places[k]]), table->chirp[k]);
}

static void transform(const FourierTable *table, const Complex *window, void *work)
{
    const Fourier fourier = table->fourier;
    Point *points = work;
    for (int64_t k = 0; !fourier.is_packed && k < fourier.length; k++) {
        const Complex *given = (const Complex *)&points[k];
        Split split;
        for (int i = 0; i < SIGNALS; i++) {
            split.each[0][i] = given[i].re;
            split.each[1][i] = given[i].im;
        }
        points[k] = window ? turned(split.parts, window[k]) : split.parts;
    }
    for (int64_t k = 0; fourier.is_packed && window && k < 2 * fourier.length; k++)
        ((Real *)points)[k] *= window[k].re;
    if (fourier.padded == fourier.length)
        run_passes(table, points, fourier.length);
    else
        convolve(table, points);
}

/* Twice bin k of the real signal, for k up to the packed length. */
ALWAYS_INLINE Point untangled(const FourierTable *table, const Point *points, int64_t k)
{
    const int64_t length = table->fourier.length;
    const Point own = points[table->places[k < length ? k : 0]];
    const Point mirrored = conjugate(points[table->places[k > 0 ? length - k : 0]]);
    return subtract(add(own, mirrored),
                    times_i(turned(subtract(own, mirrored), table->untangling[k])));
}

ALWAYS_INLINE void store_bin(Spectra *to, Point bin)
{
    if (to->signals > 0)
        store_float_pairs(to, bin.re, bin.im);
    else
        store_point((Complex *)to->data, bin.re, bin.im);
    to->data += to->bin_step;
}

static void list_bins(const FourierTable *given, const void *work, int64_t first, int64_t count,
                      double factor, Spectra to)
{
    const FourierTable table = *given;
    const Point *points = work;
    const int64_t length = table.fourier.length;
    const int64_t samples = length << table.fourier.is_packed;
    const int64_t end = first + count;
    factor /= table.fourier.is_packed ? 2 : 1;
    for (int64_t k = first; k < end; k++) {
        /* The usual bins need none of the choices below. */
        const bool is_usual = table.fourier.is_packed && to.signals == SIGNALS && k > 0;
        for (; is_usual && k < min_i64(length, end - 1); k++)
            store_bin(&to, scaled(untangled(&table, points, k), factor));
        Point bin = scaled(!table.fourier.is_packed ? points[table.places[k]]
                           : k <= length ? untangled(&table, points, k)
                                         : conjugate(untangled(&table, points, samples - k)),
                           factor);
        /* These bins of a real signal are real, and noise would give them a phase. */
        if (table.fourier.is_real && (k == 0 || 2 * k == samples))
            bin.im = (Real){0};
        store_bin(&to, bin);
    }
}
