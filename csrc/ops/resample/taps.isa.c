/* Applies the matrix of one axis. Sums are in float64, since a span may be of any length. */
#include "ops/resample/taps.h"

#include "engine/isa.h"

enum { STRIP = 256 };

ALWAYS_INLINE double load(const char *data, int64_t index, size_t size)
{
    return size == sizeof(float) ? ((const float *)data)[index] : ((const double *)data)[index];
}

ALWAYS_INLINE void store(char *data, int64_t index, double value, size_t size)
{
    if (size == sizeof(float))
        ((float *)data)[index] = (float)value;
    else
        ((double *)data)[index] = value;
}

ALWAYS_INLINE void mix_elements(char *restrict to, const char *from, const Span *spans,
                                int64_t count, const double *weights, size_t size)
{
    for (int64_t i = 0; i < count; i++) {
        const Span span = spans[i];
        double sum = span.count ? weights[span.weights_at] * load(from, span.first, size) : 0;
        for (int64_t tap = 1; tap < span.count; tap++)
            sum += weights[span.weights_at + tap] * load(from, span.first + tap, size);
        store(to, i, sum, size);
    }
}

ALWAYS_INLINE void mix_rows(char *restrict to, const char *from, int64_t taps, int64_t length,
                            const double *weights, size_t size)
{
    if (taps == 1 && weights[0] == 1) {
        memcpy(to, from, (size_t)length * size);
        return;
    }
    if (taps == 2) {
        for (int64_t i = 0; i < length; i++)
            store(to, i,
                  weights[0] * load(from, i, size) + weights[1] * load(from, length + i, size),
                  size);
        return;
    }
    for (int64_t at = 0; at < length; at += STRIP) {
        const int64_t count = min_i64(length - at, STRIP);
        double sums[STRIP];
        memset(sums, 0, (size_t)count * sizeof *sums);
        for (int64_t tap = 0; tap < taps; tap++)
            for (int64_t i = 0; i < count; i++)
                sums[i] += weights[tap] * load(from, tap * length + at + i, size);
        for (int64_t i = 0; i < count; i++)
            store(to, at + i, sums[i], size);
    }
}

/* The range counts the result's rows of `inner` elements. */
ALWAYS_INLINE void apply_taps(const Job *job, int64_t begin, int64_t end, size_t size)
{
    const Tensor *source = &job->operands[0];
    const Span *spans = (const Span *)job->operands[1].data;
    const double *weights = (const double *)job->operands[2].data;
    const Tensor *result = &job->operands[3];
    const int64_t extent = result->shape.dims[1];
    const int64_t inner = result->shape.dims[2];
    const int64_t row_bytes = inner * (int64_t)size;
    while (begin < end) {
        const int64_t first = begin % extent;
        const int64_t count = min_i64(extent - first, end - begin);
        const char *from = source->data + begin / extent * source->shape.dims[1] * row_bytes;
        char *to = result->data + begin * row_bytes;
        if (inner == 1)
            mix_elements(to, from, spans + first, count, weights, size);
        else
            for (const Span *span = spans + first; span < spans + first + count; span++) {
                mix_rows(to, from + span->first * row_bytes, span->count, inner,
                         weights + span->weights_at, size);
                to += row_bytes;
            }
        begin += count;
    }
}

static void apply_in_float(const Job *job, int64_t begin, int64_t end)
{
    apply_taps(job, begin, end, sizeof(float));
}

static void apply_in_double(const Job *job, int64_t begin, int64_t end)
{
    apply_taps(job, begin, end, sizeof(double));
}

const TapLoops ISA_SYMBOL(tap_loops) = {apply_in_float, apply_in_double};
