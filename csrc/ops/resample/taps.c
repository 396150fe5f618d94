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
    return fabs(distance) < 1 ? 1 - fabs(distance) : 0;
}

static double cubic(double distance, double a)
{
    const double x = fabs(distance);
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

/* In float32, as in PyTorch: here a rounding picks another element. */
static int64_t nearest_input(const Resampling *axis, int64_t index)
{
    const float step = (float)axis->step;
    int64_t source = index / 2;
    if (axis->filter == FILTER_NEAREST_EXACT)
        source = (int64_t)(float)(((double)index + 0.5) * step);
    else if (axis->output != 2 * axis->input)
        source = (int64_t)((float)index * step);
    return min_i64(source, axis->input - 1);
}

static double interpolated_position(const Resampling *axis, int64_t index)
{
    const double shift = axis->aligns_corners ? 0 : 0.5;
    const double position = axis->step * ((double)index + shift) - shift;
    return position < (double)axis->input ? position : (double)axis->input;
}

/* The taps of an interpolation, with those past the ends. A position is -0.5 at least. */
static Range interpolated_taps(const Resampling *axis, double position)
{
    const int64_t radius = axis->filter == FILTER_CUBIC ? 2 : 1;
    const int64_t below = position < 0 ? -1 : min_i64((int64_t)position, axis->input - 1);
    return (Range){below - radius + 1, below + radius + 1};
}

static Range span_of(const Resampling *axis, int64_t index)
{
    if (axis->filter <= FILTER_NEAREST_EXACT) {
        const int64_t nearest = nearest_input(axis, index);
        return (Range){nearest, nearest + 1};
    }
    if (axis->filter <= FILTER_CUBIC) {
        const Range taps = interpolated_taps(axis, interpolated_position(axis, index));
        return (Range){max_i64(taps.begin, 0), min_i64(taps.end, axis->input)};
    }
    const double centre = axis->step * ((double)index + 0.5);
    const double radius = antialiased_radius(axis);
    const int64_t first = (int64_t)fmin(fmax(centre - radius + 0.5, 0), (double)axis->input);
    const int64_t end = (int64_t)fmin(centre + radius + 0.5, (double)axis->input);
    return (Range){first, min_i64(end, first + resampling_taps(axis))};
}

/* Neither end of a span ever moves back. */
Range inputs_used(const Resampling *axis, Range outputs)
{
    return (Range){span_of(axis, outputs.begin).begin, span_of(axis, outputs.end - 1).end};
}

/* How many spans end, or else begin, below a bound. */
static int64_t spans_below(const Resampling *axis, int64_t bound, bool counts_ends)
{
    Range open = {0, axis->output};
    while (open.begin < open.end) {
        const int64_t middle = (open.begin + open.end) / 2;
        const Range span = span_of(axis, middle);
        const bool is_below = (counts_ends ? span.end : span.begin) < bound;
        open = is_below ? (Range){middle + 1, open.end} : (Range){open.begin, middle};
    }
    return open.begin;
}

Range outputs_using(const Resampling *axis, Range inputs)
{
    return (Range){spans_below(axis, inputs.begin + 1, true), spans_below(axis, inputs.end, false)};
}

/* A tap past an end falls on that end. */
static void weigh_interpolated(const Resampling *axis, int64_t index, Range span, double *weights)
{
    const double position = interpolated_position(axis, index);
    const Range taps = interpolated_taps(axis, position);
    double sum = 0;
    for (int64_t tap = taps.begin; tap < taps.end; tap++) {
        const double distance = position - (double)tap;
        sum = tap > span.begin && tap < span.end ? 0 : sum;
        sum += axis->filter == FILTER_CUBIC ? cubic(distance, CUBIC_PLAIN) : triangle(distance);
        weights[min_i64(max_i64(tap, span.begin), span.end - 1) - span.begin] = sum;
    }
}

/* The filter widens with the step, and what is left of it at an end is scaled up to a sum of 1. */
static void weigh_antialiased(const Resampling *axis, int64_t index, Range span, double *weights)
{
    const double centre = axis->step * ((double)index + 0.5);
    const int64_t count = span.end - span.begin;
    double total = 0;
    for (int64_t tap = 0; tap < count; tap++) {
        const double distance = ((double)(span.begin + tap) - centre + 0.5) / fmax(axis->step, 1);
        weights[tap] = axis->filter == FILTER_CUBIC_ANTIALIASED ? cubic(distance, CUBIC_ANTIALIASED)
                                                                : triangle(distance);
        total += weights[tap];
    }
    for (int64_t tap = 0; tap < count && total != 0; tap++)
        weights[tap] /= total;
}

void tabulate_taps(const Resampling *axis, Taps taps)
{
    int64_t used = 0;
    for (int64_t index = 0; index < axis->output; index++) {
        const Range span = span_of(axis, index);
        if (axis->filter <= FILTER_NEAREST_EXACT)
            taps.weights[used] = 1;
        else if (axis->filter <= FILTER_CUBIC)
            weigh_interpolated(axis, index, span, taps.weights + used);
        else
            weigh_antialiased(axis, index, span, taps.weights + used);
        taps.spans[index] = (Span){span.begin, span.end - span.begin, used};
        used += span.end - span.begin;
    }
}

void transpose_taps(const Resampling *axis, Taps rows, Taps columns)
{
    const Span *first = rows.spans;
    const Span *end = rows.spans + axis->output;
    int64_t used = 0;
    for (int64_t index = 0; index < axis->input; index++) {
        while (first < end && first->first + first->count <= index)
            first++;
        const int64_t weights_at = used;
        for (const Span *row = first; row < end && row->first <= index; row++)
            columns.weights[used++] = rows.weights[row->weights_at + index - row->first];
        columns.spans[index] = (Span){first - rows.spans, used - weights_at, weights_at};
    }
}
