#include "ops/resample/taps.h"

#include <math.h>

/* Keys' cubic has one parameter. PyTorch takes OpenCV's value, and Pillow's when it antialiases. */
static const double CUBIC_PLAIN = -0.75;
static const double CUBIC_ANTIALIASED = -0.5;
/* A step this long is past the end of any axis, and every position still fits 64 bits. */
static const double LONGEST_STEP = 0x1p31;

Resampling resampling_of(Filter filter, int64_t input, int64_t output, bool aligns_corners,
                         double scale)
{
    double step = scale > 0 ? fmin(1 / scale, LONGEST_STEP) : (double)input / (double)output;
    if (aligns_corners)
        step = output > 1 ? (double)(input - 1) / (double)(output - 1) : 0;
    return (Resampling){filter, input, output, aligns_corners, step};
}

/* Where PyTorch ignores the scale of an axis that keeps its extent, so do we. */
bool resampling_is_identity(const Resampling *axis)
{
    const bool heeds_scale = axis->filter == FILTER_NEAREST_EXACT || axis->filter == FILTER_CUBIC;
    return axis->input == axis->output && (!heeds_scale || axis->step == 1);
}

static double antialiased_radius(const Resampling *axis)
{
    return (axis->filter == FILTER_CUBIC_ANTIALIASED ? 2 : 1) * fmax(axis->step, 1);
}

int64_t resampling_taps(const Resampling *axis)
{
    if (axis->filter >= FILTER_LINEAR_ANTIALIASED)
        return min_i64(2 * (int64_t)ceil(antialiased_radius(axis)) + 1, axis->input);
    return axis->filter == FILTER_CUBIC ? 4 : axis->filter == FILTER_LINEAR ? 2 : 1;
}

static double triangle(double distance)
{
    return fmax(1 - fabs(distance), 0);
}

static double cubic(double distance, double a)
{
    const double x = fabs(distance);
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

/* In float32, as in PyTorch: here a rounding picks another element. */
static Span nearest_span(const Resampling *axis, int64_t index, double *weights)
{
    const float step = (float)axis->step;
    int64_t source = index / 2;
    if (axis->filter == FILTER_NEAREST_EXACT)
        source = (int64_t)(float)(((double)index + 0.5) * step);
    else if (axis->output != 2 * axis->input)
        source = (int64_t)((float)index * step);
    weights[0] = 1;
    return (Span){.first = min_i64(source, axis->input - 1), .count = 1};
}

/* A tap past an end falls on that end. */
static Span interpolated_span(const Resampling *axis, int64_t index, double *weights)
{
    const int64_t last = axis->input - 1;
    const int64_t radius = resampling_taps(axis) / 2;
    const double shift = axis->aligns_corners ? 0 : 0.5;
    const double position = fmin(axis->step * ((double)index + shift) - shift, (double)axis->input);
    const int64_t below = min_i64((int64_t)floor(position), last);
    const int64_t first = max_i64(below - radius + 1, 0);
    const int64_t count = min_i64(below + radius, last) - first + 1;
    memset(weights, 0, (size_t)count * sizeof *weights);
    for (int64_t tap = below - radius + 1; tap <= below + radius; tap++) {
        const double distance = position - (double)tap;
        weights[min_i64(max_i64(tap, 0), last) - first] +=
            radius == 2 ? cubic(distance, CUBIC_PLAIN) : triangle(distance);
    }
    return (Span){.first = first, .count = count};
}

/* The filter widens with the step, and what is left of it at an end is scaled up to a sum of 1. */
static Span antialiased_span(const Resampling *axis, int64_t index, double *weights)
{
    const double centre = axis->step * ((double)index + 0.5);
    const double radius = antialiased_radius(axis);
    const int64_t first = (int64_t)fmin(fmax(centre - radius + 0.5, 0), (double)axis->input);
    const int64_t end = (int64_t)fmin(centre + radius + 0.5, (double)axis->input);
    const int64_t count = min_i64(end - first, resampling_taps(axis));
    double total = 0;
    for (int64_t tap = 0; tap < count; tap++) {
        const double distance = ((double)(first + tap) - centre + 0.5) / fmax(axis->step, 1);
        weights[tap] = axis->filter == FILTER_CUBIC_ANTIALIASED ? cubic(distance, CUBIC_ANTIALIASED)
                                                                : triangle(distance);
        total += weights[tap];
    }
    for (int64_t tap = 0; tap < count && total != 0; tap++)
        weights[tap] /= total;
    return (Span){.first = first, .count = count};
}

void tabulate_taps(const Job *job)
{
    const Resampling *axis = job->params;
    Span *spans = (Span *)job->operands[0].data;
    double *weights = (double *)job->operands[1].data;
    int64_t used = 0;
    for (int64_t index = 0; index < axis->output; index++) {
        spans[index] =
            (axis->filter <= FILTER_NEAREST_EXACT ? nearest_span
             : axis->filter <= FILTER_CUBIC       ? interpolated_span
                                                  : antialiased_span)(axis, index, weights + used);
        spans[index].weights_at = used;
        used += spans[index].count;
    }
}

/* Neither end of a span ever moves back, so the outputs that use an input are a range too. */
void transpose_taps(const Job *job)
{
    const Resampling *axis = job->params;
    const Span *rows = (const Span *)job->operands[0].data;
    const double *row_weights = (const double *)job->operands[1].data;
    Span *columns = (Span *)job->operands[2].data;
    double *weights = (double *)job->operands[3].data;
    int64_t first = 0;
    int64_t used = 0;
    for (int64_t index = 0; index < axis->input; index++) {
        while (first < axis->output && rows[first].first + rows[first].count <= index)
            first++;
        columns[index] = (Span){.first = first, .weights_at = used};
        for (const Span *row = rows + first; row < rows + axis->output && row->first <= index;
             row++)
            weights[used++] = row_weights[row->weights_at + index - row->first];
        columns[index].count = used - columns[index].weights_at;
    }
}
