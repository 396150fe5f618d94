/* The forward discrete Fourier transform in float64, in O(n log n) for every length. */
#pragma once

#include "common/support.h"
#include "engine/isa.h"

/* C's own complex product checks for infinities, which keeps it from vectorising. */
typedef struct {
    double re;
    double im;
} Complex;

enum { MAX_RADIX = 31, MAX_SIGNALS = 8 };

typedef struct {
    int64_t length; /* of what is transformed */
    /* The length itself if its prime factors are small. Otherwise the transform is a convolution
     * (Bluestein's), and this is a power of two that holds it. */
    int64_t padded;
    bool is_real;
    bool is_packed; /* each element is two samples of a real signal */
} Fourier;

Fourier fourier_of(int64_t samples, bool is_real);
/* 0 if the length has no factor that a pass takes. */
int fourier_radix(int64_t length);

typedef struct {
    Fourier fourier;
    const Complex *roots;
    const int64_t *places; /* where the passes leave each bin */
    const Complex *filter; /* these two are for a convolution */
    const Complex *chirp;
    const Complex *untangling; /* for a packed signal: the roots of twice the length */
} FourierTable;

/* Both count elements of Complex. The work is that of one signal. */
int64_t fourier_table_size(Fourier fourier);
static inline int64_t fourier_work_size(Fourier fourier)
{
    return fourier.padded == fourier.length ? fourier.length : 2 * fourier.padded;
}

FourierTable fourier_tabulate(Fourier fourier, Complex *memory, Complex *work);

/* Where bins go. Steps are in bytes. */
typedef struct {
    char *data;
    int64_t bin_step;
    /* With a count, the bins of so many signals are pairs of floats. With none, those of all are
     * Complex, and lie side by side. */
    int64_t signal_step;
    int64_t signals;
} Spectra;

/* Loops that take several signals side by side. No signal affects another. */
typedef struct {
    int signals;
    /* `work` starts with the elements, each of which has all signals' values. Those are complex, or
     * if packed, the earlier samples and then the later ones. The window may be null. */
    void (*transform)(const FourierTable *table, const Complex *window, void *work);
    /* Afterwards, this lists `count` bins, times the factor. */
    void (*list_bins)(const FourierTable *table, const void *work, int64_t first, int64_t count,
                      double factor, Spectra to);
} FourierLoops;

extern const FourierLoops single_fourier_loops;
ISA_DECLARE(FourierLoops, fourier_loops);
