/* With no stride, the input's gradient is a convolution of the output's by the flipped filters. */
#include <float.h>
#include <math.h>

#include "ops/conv/patches.h"
#include "plan/elementwise.h"

typedef struct {
    Window window;
    int64_t groups;
    Conversion round;
    const FloatKernels *floats;
} Borders;

static bool is_finite_filter(const Borders *borders, Matrix filter)
{
    float values[TILE];
    int is_finite = 1;
    for (int64_t first = 0; first < filter.columns; first += TILE) {
        const Matrix part = matrix_columns(filter, first, TILE);
        borders->floats->widen(values, TILE, &part);
        for (int64_t i = 0; i < part.columns; i++)
            is_finite &= fabsf(values[i]) <= FLT_MAX;
    }
    return is_finite;
}

static double dot(const Borders *borders, Matrix first_row, Matrix second_row)
{
    float values[2][TILE];
    double sum = 0;
    for (int64_t first = 0; first < first_row.columns; first += TILE) {
        const Matrix parts[] = {matrix_columns(first_row, first, TILE),
                                matrix_columns(second_row, first, TILE)};
        for (int i = 0; i < 2; i++)
            borders->floats->widen(values[i], TILE, &parts[i]);
        for (int64_t i = 0; i < parts[0].columns; i++)
            sum += (double)values[0][i] * values[1][i];
    }
    return sum;
}

/* Finds the taps of a position that lie in the image. Returns whether those are all. */
static bool find_inside(const Window *window, const int64_t *position, Range *taps)
{
    bool is_all = true;
    for (int i = 0; i < WINDOW_RANK; i++) {
        const WindowAxis *axis = &window->axes[i];
        taps[i] =
            range_inside(position[i] - axis->padding, axis->dilation, axis->size, axis->input);
        is_all &= length_of(taps[i]) == axis->size;
    }
    return is_all;
}

/* `position` is an image and a point in it. */
static void sum_inside(const Job *job, int64_t channel, const int64_t *position, const Range *taps)
{
    const Borders *borders = job->params;
    const Tensor *in = &job->operands[INPUT];
    const Tensor *out = &job->operands[OUTPUT];
    const Tensor *bias = &job->operands[BIAS];
    const int64_t size = dtype_size(in->dtype);
    const int64_t depth = in->shape.dims[AXES] / borders->groups;
    const int64_t group = channel / (out->shape.dims[AXES] / borders->groups);
    const int64_t tap_count = WINDOW_PRODUCT(&borders->window, size);
    double sum = tensor_count(bias) > 0 ? ((const float *)bias->data)[channel] : 0;
    for (int64_t tap = 0; tap < tap_count && !isnan(sum); tap++) {
        int64_t offset = position[0] * in->strides[0] + group * depth * in->strides[AXES];
        bool is_inside = true;
        for (int64_t i = WINDOW_RANK - 1, rest = tap; i >= 0 && is_inside; i--) {
            const WindowAxis *axis = &borders->window.axes[i];
            const int64_t own = rest % axis->size;
            rest /= axis->size;
            is_inside = own >= taps[i].begin && own < taps[i].end;
            if (is_inside)
                offset +=
                    (position[1 + i] - axis->padding + own * axis->dilation) * in->strides[1 + i];
        }
        char *weights = job->operands[WEIGHT].data + (channel * depth * tap_count + tap) * size;
        if (is_inside)
            sum +=
                dot(borders,
                    (Matrix){in->data + offset * size, in->dtype, 1, depth, 0, in->strides[AXES]},
                    (Matrix){weights, in->dtype, 1, depth, 0, tap_count});
    }
    int64_t offset = channel * out->strides[AXES];
    for (int axis = 0; axis < AXES; axis++)
        offset += position[axis] * out->strides[axis];
    float result[BLOCK] = {(float)sum};
    matrix_write(matrix_dense(out->data + offset * size, out->dtype, 1, 1), &borders->round,
                 matrix_dense(result, ACL_FLOAT, 1, 1));
}

static void redo_channels(const Job *job, int64_t begin, int64_t end)
{
    const Borders *borders = job->params;
    const Tensor *weight = &job->operands[WEIGHT];
    const Shape *shape = &job->operands[OUTPUT].shape;
    const int64_t channels = shape->dims[AXES];
    const Matrix filters =
        matrix_dense(weight->data, weight->dtype, channels, tensor_count(weight) / channels);
    for (int64_t channel = begin; channel < end; channel++) {
        if (is_finite_filter(borders, matrix_rows(filters, channel, 1)))
            continue;
        for (int64_t index = 0; index < shape_count(shape) / channels; index++) {
            int64_t position[AXES];
            Range taps[WINDOW_RANK];
            for (int64_t axis = LAST, rest = index; axis >= 0; rest /= shape->dims[axis--])
                position[axis] = rest % shape->dims[axis];
            if (!find_inside(&borders->window, position + 1, taps))
                sum_inside(job, channel, position, taps);
        }
    }
}

/* The flipped convolution's padding stands for terms that do not exist, yet a weight that is not
 * finite has made NaN of its zeros. Such a filter's borders are summed again, without them. */
static void redo_borders(const Job *job)
{
    const Tensor *weight = &job->operands[WEIGHT];
    const int64_t channels = weight->shape.dims[0];
    parallel_for(job, channels, rows_per_piece(tensor_count(weight) / channels), redo_channels);
}

static aclnnStatus plan_borders(Plan *plan, const Convolution *flipped)
{
    const WindowAxis *axes = flipped->window.axes;
    if (!axes[0].padding && !axes[1].padding && !axes[2].padding)
        return ACLNN_SUCCESS;
    const Tensor in = channels_last(flipped->input);
    const Tensor out = channels_last(flipped->output);
    const Borders borders = {flipped->window, flipped->groups,
                             conversion_between(ACL_FLOAT, out.dtype), ISA_PICK(float_kernels)};
    Tensor bias;
    if (flipped->bias)
        TRY(plan_dense(plan, flipped->bias, ACL_FLOAT, &bias));
    return plan_step(plan, &(StepSpec){redo_borders, PARAMS(borders),
                                       USES(READS(&in), UPDATES(&out), READS(flipped->weight),
                                            READS(flipped->bias ? &bias : NULL))});
}

static bool flip(const Convolution *convolution, Convolution *flipped, Tensor *weight)
{
    *weight = *convolution->weight;
    weight->shape.dims[0] = convolution->input->shape.dims[1];
    weight->shape.dims[1] = convolution->output->shape.dims[1] / convolution->groups;
    *flipped = (Convolution){
        convolution->window, convolution->groups, convolution->output, convolution->input, weight,
        convolution->bias};
    for (WindowAxis *axis = flipped->window.axes; axis < flipped->window.axes + WINDOW_RANK;
         axis++) {
        const WindowAxis given = *axis;
        const int64_t reach = (given.size - 1) * given.dilation;
        if (given.stride != 1 || given.padding > reach ||
            given.output != given.input + 2 * given.padding - reach)
            return false;
        axis->input = given.output;
        axis->output = given.input;
        axis->padding = reach - given.padding;
    }
    return true;
}

/* It multiplies the padding's zeros too, which stops paying at about twice the positions. */
bool suits_flipped(const Convolution *convolution)
{
    const Window *window = &convolution->window;
    if (WINDOW_PRODUCT(window, input) / 2 > WINDOW_PRODUCT(window, output))
        return false;
    Convolution flipped;
    Tensor weight;
    return flip(convolution, &flipped, &weight) && suits_direct(&flipped);
}

aclnnStatus plan_flipped(Plan *plan, const Convolution *convolution)
{
    const Shape *given = &convolution->weight->shape;
    const int64_t taps = WINDOW_PRODUCT(&convolution->window, size);
    Convolution flipped;
    Tensor weight;
    Tensor view;
    (void)flip(convolution, &flipped, &weight);
    const Shape shape = weight.shape;
    TRY(plan_dense(plan, convolution->weight, weight.dtype, &view));
    (void)tensor_reshape(&view,
                         &(Shape){4, {convolution->groups, shape.dims[1], given->dims[1], taps}});
    tensor_move_axis(&view, 1, 2);
    tensor_slice(&view, 3, taps - 1, taps, -1);
    TRY(plan_dense(plan, &view, view.dtype, &weight));
    (void)tensor_reshape(&weight, &shape);
    TRY(plan_direct(plan, &flipped));
    return plan_borders(plan, &flipped);
}
