/* The attention of Deformable DETR: each query and head sums a few bilinear samples from each level
 * of a feature pyramid. A sample is that of grid_sample, with zeros outside and unaligned corners.
 */
#include <math.h>

#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plans/vision.h"

/* OUTPUT holds DOUBLE sums, or their gradient. */
enum { OUTPUT, VALUE, SIZES, STARTS, LOCATIONS, WEIGHTS, OF_VALUE, OF_LOCATIONS, OF_WEIGHTS };

typedef struct {
    int64_t index; /* in WEIGHTS */
    int64_t level;
    int64_t plane; /* where the channels of this image and head start, at the first key */
    double *output;
} Sample;

static void take_sample(const Job *job, const Sample *sample)
{
    const bool is_gradient = *(const bool *)job->params;
    const Tensor *operands = job->operands;
    const int64_t channels = operands[VALUE].shape.dims[3];
    const int64_t key_step = operands[VALUE].shape.dims[2] * channels;
    const int64_t height = ((const int64_t *)operands[SIZES].data)[2 * sample->level];
    const int64_t width = ((const int64_t *)operands[SIZES].data)[2 * sample->level + 1];
    const int64_t start = ((const int64_t *)operands[STARTS].data)[sample->level];
    const float *location = (const float *)operands[LOCATIONS].data + 2 * sample->index;
    const double weight = ((const float *)operands[WEIGHTS].data)[sample->index];
    const double x = location[0] * (double)width - 0.5;
    const double y = location[1] * (double)height - 0.5;
    if (!(x >= -1 && x < (double)width && y >= -1 && y < (double)height))
        return;
    for (int corner = 0; corner < 4; corner++) {
        const bool is_right = corner % 2;
        const bool is_lower = corner / 2;
        const int64_t column = (int64_t)floor(x) + is_right;
        const int64_t row = (int64_t)floor(y) + is_lower;
        if (column < 0 || column >= width || row < 0 || row >= height)
            continue;
        const double across = 1 - fabs(x - (double)column);
        const double down = 1 - fabs(y - (double)row);
        const int64_t first = sample->plane + (start + row * width + column) * key_step;
        const float *value = (const float *)operands[VALUE].data + first;
        if (!is_gradient) {
            for (int64_t i = 0; i < channels; i++)
                sample->output[i] += weight * across * down * value[i];
            continue;
        }
        double *of_value = (double *)operands[OF_VALUE].data + first;
        double *of_location = (double *)operands[OF_LOCATIONS].data + 2 * sample->index;
        double overlap = 0;
        for (int64_t i = 0; i < channels; i++) {
            overlap += sample->output[i] * value[i];
            of_value[i] += weight * across * down * sample->output[i];
        }
        ((double *)operands[OF_WEIGHTS].data)[sample->index] += across * down * overlap;
        of_location[0] += (double)(is_right ? width : -width) * weight * down * overlap;
        of_location[1] += (double)(is_lower ? height : -height) * weight * across * overlap;
    }
}

/* The range counts the heads of all images, so that each sum of the gradient has one order. */
static void attend_heads(const Job *job, int64_t begin, int64_t end)
{
    const int64_t *value = job->operands[VALUE].shape.dims;
    const int64_t *weights = job->operands[WEIGHTS].shape.dims;
    const int64_t heads = value[2];
    const int64_t samples = weights[3] * weights[4];
    for (int64_t unit = begin; unit < end; unit++)
        for (int64_t query = 0; query < weights[1]; query++) {
            const int64_t image = unit / heads;
            const int64_t row = (image * weights[1] + query) * heads + unit % heads;
            const int64_t plane = (image * value[1] * heads + unit % heads) * value[3];
            double *output = (double *)job->operands[OUTPUT].data + row * value[3];
            for (int64_t i = 0; i < samples; i++)
                take_sample(job, &(Sample){row * samples + i, i / weights[4], plane, output});
        }
}

static void attend(const Job *job)
{
    const int64_t *value = job->operands[VALUE].shape.dims;
    const int64_t *sizes = (const int64_t *)job->operands[SIZES].data;
    const int64_t *starts = (const int64_t *)job->operands[STARTS].data;
    for (int64_t level = 0; level < tensor_count(&job->operands[STARTS]); level++) {
        const int64_t height = sizes[2 * level];
        const int64_t width = sizes[2 * level + 1];
        if (height > 0 && width > 0 && starts[level] >= 0 &&
            height <= (value[1] - starts[level]) / width)
            continue;
        job->fault->rule = RULE_INDEX_RANGE;
        text_add(&job->fault->message,
                 "Level %" PRId64 " has %" PRId64 " by %" PRId64 " keys from key %" PRId64
                 " on, and value has %" PRId64 ".",
                 level, height, width, starts[level], value[1]);
        return;
    }
    const int64_t samples = tensor_count(&job->operands[WEIGHTS]);
    const int64_t units = value[0] * value[2];
    if (samples > 0 && value[3] > 0)
        parallel_for(job, units, ceil_div(rows_per_piece(4 * value[3]), samples / units),
                     attend_heads);
}

/* Gives the dense operands up to WEIGHTS, and the output's shape in that of the first. */
static aclnnStatus plan_inputs(Plan *plan, const DeformableAttentionArgs *args, Tensor *dense)
{
    TRY(check_rank(args->value, 4, 4));
    TRY(check_rank(args->attnWeight, 5, 5));
    const int64_t *value = args->value->shape.dims;
    Shape shape = args->attnWeight->shape;
    shape.dims[0] = value[0];
    shape.dims[2] = value[2];
    TRY(check_same_shape(args->attnWeight, &shape));
    shape.dims[shape.rank++] = 2;
    TRY(check_same_shape(args->location, &shape));
    TRY(check_same_shape(args->spatialShape, &(Shape){2, {shape.dims[3], 2}}));
    TRY(check_same_shape(args->levelStartIndex, &(Shape){1, {shape.dims[3]}}));
    TRY(check_same_dtype(args->location, args->value));
    TRY(check_same_dtype(args->attnWeight, args->value));
    TRY(plan_dense(plan, args->value, ACL_FLOAT, &dense[VALUE]));
    TRY(plan_dense(plan, args->spatialShape, ACL_INT64, &dense[SIZES]));
    TRY(plan_dense(plan, args->levelStartIndex, ACL_INT64, &dense[STARTS]));
    TRY(plan_dense(plan, args->location, ACL_FLOAT, &dense[LOCATIONS]));
    TRY(plan_dense(plan, args->attnWeight, ACL_FLOAT, &dense[WEIGHTS]));
    return plan_scratch(plan, &(Shape){3, {value[0], shape.dims[1], value[2] * value[3]}},
                        ACL_DOUBLE, &dense[OUTPUT]);
}

static aclnnStatus plan_attend(Plan *plan, const Tensor *dense, bool is_gradient)
{
    Use uses[OF_WEIGHTS + 1];
    for (int i = 0; i < COUNT_OF(uses); i++) {
        const bool is_sum = is_gradient ? i > WEIGHTS : i == OUTPUT;
        uses[i] = (Use){&dense[i], is_sum ? ACCESS_UPDATE : ACCESS_READ};
        if (is_sum)
            TRY(plan_fill(plan, 0, &dense[i]));
    }
    return plan_step(plan, &(StepSpec){attend, PARAMS(is_gradient), .uses = uses,
                                       .use_count = 1 + (is_gradient ? OF_WEIGHTS : WEIGHTS)});
}

aclnnStatus plan_deformable_attention(Plan *plan, const DeformableAttentionArgs *args)
{
    Tensor dense[OF_WEIGHTS + 1];
    TRY(plan_inputs(plan, args, dense));
    TRY(plan_output(plan, args->output, &dense[OUTPUT].shape, args->value->dtype));
    TRY(plan_attend(plan, dense, false));
    return plan_copy(plan, &dense[OUTPUT], args->output);
}

aclnnStatus plan_deformable_attention_grad(Plan *plan, const DeformableAttentionGradArgs *args)
{
    Tensor location = *args->location;
    TRY(check_rank(&location, 6, 6));
    const bool has_points_last = location.shape.dims[4] == 2;
    if (has_points_last && location.shape.dims[5] == 2)
        return NOT_BUILT("2 points, with which "
                         "either of the last axes of location could hold x and y.");
    tensor_move_axis(&location, 5, 5 - has_points_last);
    const DeformableAttentionArgs forward = {args->value, args->spatialShape, args->levelStartIndex,
                                             &location, .attnWeight = args->attnWeight};
    Tensor dense[OF_WEIGHTS + 1];
    TRY(plan_inputs(plan, &forward, dense));
    TRY(check_same_shape(args->gradOutput, &dense[OUTPUT].shape));
    TRY(check_same_dtype(args->gradOutput, args->value));
    TRY(plan_copy(plan, args->gradOutput, &dense[OUTPUT]));

    const Tensor *const inputs[] = {args->value, &location, args->attnWeight};
    Tensor *const outs[] = {args->gradValue, args->gradLocation, args->gradAttnWeight};
    for (int i = 0; i < COUNT_OF(outs); i++)
        TRY(plan_scratch(plan, &inputs[i]->shape, ACL_DOUBLE, &dense[OF_VALUE + i]));
    TRY(plan_attend(plan, dense, true));
    tensor_move_axis(&dense[OF_LOCATIONS], 5, 5 - has_points_last);
    for (int i = 0; i < COUNT_OF(outs); i++) {
        TRY(plan_output(plan, outs[i], &dense[OF_VALUE + i].shape, args->value->dtype));
        TRY(plan_copy(plan, &dense[OF_VALUE + i], outs[i]));
    }
    return ACLNN_SUCCESS;
}
