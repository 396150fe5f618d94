/* Averages bilinear samples over the bins of each box, as torchvision's roi_align does. The samples
 * of a bin form a lattice, so its weights are the product of one range for each axis. */
#include <math.h>

#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/indices.h"
#include "plan/slots.h"
#include "plan/window.h"
#include "plans/vision.h"

enum { MAX_SAMPLING_RATIO = 1024 };
enum { IMAGES, BINS, BOXES, IMAGE_INDICES, SLOTS };
enum { BOX_FIELDS = 5 }; /* an image's index, then x1, y1, x2 and y2 */

typedef struct {
    float scale;
    int64_t ratio;
    bool is_aligned;
    bool is_gradient; /* BINS is read, and IMAGES holds sums in DOUBLE */
} Alignment;

typedef struct {
    int64_t first;
    int64_t end;
    double *weights; /* by position on the axis */
} Coverage;

/* `axis` is 2 for the height and 3 for the width. The box is measured in float32, where the count
 * of samples must round as it does in torchvision. */
static void cover_bin(const Job *job, int64_t box, int axis, int64_t bin, Coverage *coverage)
{
    const Alignment *alignment = job->params;
    const float *ends = (const float *)job->operands[BOXES].data + box * BOX_FIELDS + 4 - axis;
    const int64_t extent = job->operands[IMAGES].shape.dims[axis];
    const float shift = alignment->is_aligned ? 0.5F : 0;
    const float start = ends[0] * alignment->scale - shift;
    const float length = ends[2] * alignment->scale - shift - start;
    const double size = (alignment->is_aligned || length > 1 ? length : 1) /
                        (float)job->operands[BINS].shape.dims[axis];
    const double samples = alignment->ratio > 0 ? (double)alignment->ratio : ceil(size);
    const double step = size / samples;
    const double origin = start + (double)bin * size + step / 2;
    coverage->first = coverage->end = 0;
    if (!isfinite(origin) || samples < 1)
        return;
    /* A box may be of any size. Its own samples are at least half an element apart. */
    const double skipped = alignment->ratio > 0 ? 0 : fmax(floor((-1 - origin) / step), 0);
    const double visited =
        alignment->ratio > 0 ? samples : fmax(fmin(samples - skipped, 2 * (double)extent + 5), 0);
    const double last = (double)(extent - 1);
    const double one_end = origin + skipped * step;
    const double other_end = origin + (skipped + visited - 1) * step;
    coverage->first = (int64_t)fmin(fmax(fmin(one_end, other_end), 0), last);
    coverage->end = (int64_t)fmin(fmax(fmax(one_end, other_end), 0) + 1, last) + 1;
    for (int64_t i = coverage->first; i < coverage->end; i++)
        coverage->weights[i] = 0;
    for (int64_t i = 0; i < (int64_t)visited; i++) {
        const double position = origin + (skipped + (double)i) * step;
        if (position < -1 || position > (double)extent)
            continue;
        const double inside = fmin(fmax(position, 0), last);
        const int64_t below = (int64_t)inside;
        const double fraction = inside - (double)below;
        coverage->weights[below] += (1 - fraction) / samples;
        coverage->weights[min_i64(below + 1, coverage->end - 1)] += fraction / samples;
    }
}

static float average(const float *plane, int64_t width, const Coverage *rows,
                     const Coverage *columns)
{
    double sum = 0;
    for (int64_t y = rows->first; y < rows->end; y++)
        for (int64_t x = columns->first; x < columns->end; x++) {
            const double weight = rows->weights[y] * columns->weights[x];
            sum += weight == 0 ? 0 : weight * plane[y * width + x];
        }
    return (float)sum;
}

static void spread(double *plane, int64_t width, const Coverage *rows, const Coverage *columns,
                   double value)
{
    for (int64_t y = rows->first; y < rows->end; y++)
        for (int64_t x = columns->first; x < columns->end; x++) {
            const double weight = rows->weights[y] * columns->weights[x];
            plane[y * width + x] += weight == 0 ? 0 : weight * value;
        }
}

/* The range counts channels, so that each sum of the gradient has one order. */
static void align_channels(const Job *job, void *slot, int64_t begin, int64_t end)
{
    const Alignment *alignment = job->params;
    const Tensor *images = &job->operands[IMAGES];
    const int64_t *bins = job->operands[BINS].shape.dims;
    const int64_t *image_of = (const int64_t *)job->operands[IMAGE_INDICES].data;
    const int64_t width = images->shape.dims[3];
    const int64_t area = images->shape.dims[2] * width;
    Coverage columns = {.weights = slot};
    Coverage rows = {.weights = columns.weights + width};
    for (int64_t box = 0; box < bins[0]; box++)
        for (int64_t bin = 0; bin < bins[2] * bins[3]; bin++) {
            cover_bin(job, box, 2, bin / bins[3], &rows);
            cover_bin(job, box, 3, bin % bins[3], &columns);
            for (int64_t channel = begin; channel < end; channel++) {
                const int64_t plane = (image_of[box] * bins[1] + channel) * area;
                float *value = (float *)job->operands[BINS].data +
                               (box * bins[1] + channel) * bins[2] * bins[3] + bin;
                if (alignment->is_gradient)
                    spread((double *)images->data + plane, width, &rows, &columns, *value);
                else
                    *value = average((const float *)images->data + plane, width, &rows, &columns);
            }
        }
}

static void align(const Job *job)
{
    if (tensor_count(&job->operands[BINS]) > 0)
        parallel_slots(job, &job->operands[SLOTS], job->operands[BINS].shape.dims[1],
                       align_channels);
}

/* Gives the pooled shape. */
static aclnnStatus check_alignment(const RoiAlignArgs *args, const Shape *images, Shape *shape)
{
    TRY(check_rank(args->boxes, 2, 2));
    const int64_t count = args->boxes->shape.dims[0];
    TRY(check_same_shape(args->boxes, &(Shape){2, {count, BOX_FIELDS}}));
    TRY(check_range("pooledHeight", args->pooledHeight, 1, MAX_EXTENT));
    TRY(check_range("pooledWidth", args->pooledWidth, 1, MAX_EXTENT));
    TRY(check_range("samplingRatio", args->samplingRatio, -1, MAX_SAMPLING_RATIO));
    if (images->dims[2] == 0 || images->dims[3] == 0)
        return shim_fail(RULE_EMPTY_AXIS, "The input has shape %s, with empty planes.",
                         shape_text(images).chars);
    *shape = (Shape){4, {count, images->dims[1], args->pooledHeight, args->pooledWidth}};
    return check_size("The pooled tensor", shape);
}

static aclnnStatus plan_alignment(Plan *plan, const RoiAlignArgs *args, Use images, Use bins)
{
    const Alignment alignment = {(float)args->spatialScale, args->samplingRatio, args->aligned,
                                 bins.mode == ACCESS_READ};
    const int64_t *dims = images.tensor->shape.dims;
    Tensor first_column = *args->boxes;
    Tensor indices;
    Tensor boxes;
    Tensor slots;
    tensor_slice(&first_column, 1, 0, 1, 1);
    TRY(plan_indices(plan, &first_column, (IndexRange){.extent = dims[0]}, &indices));
    TRY(plan_dense(plan, args->boxes, ACL_FLOAT, &boxes));
    /* Each slot finds every bin again, so it gets many channels. */
    TRY(plan_slots(plan, slot_count(dims[1], PARALLEL_GRAIN / 64), dims[2] + dims[3], ACL_DOUBLE,
                   &slots));
    return plan_step(
        plan, &(StepSpec){align, PARAMS(alignment),
                          USES(images, bins, READS(&boxes), READS(&indices), WRITES(&slots))});
}

aclnnStatus plan_roi_align(Plan *plan, const RoiAlignArgs *args)
{
    Shape shape;
    Tensor images;
    Tensor bins;
    TRY(check_rank(args->self, 4, 4));
    TRY(check_channels_first(args->self, false));
    TRY(check_alignment(args, &args->self->shape, &shape));
    TRY(plan_output(plan, args->out, &shape, args->self->dtype));
    TRY(plan_dense(plan, args->self, ACL_FLOAT, &images));
    TRY(plan_result(plan, args->out, ACL_FLOAT, &bins));
    TRY(plan_alignment(plan, args, (Use)READS(&images), (Use)WRITES(&bins)));
    return plan_copy(plan, &bins, args->out);
}

aclnnStatus plan_roi_align_backward(Plan *plan, const RoiAlignBackwardArgs *args)
{
    const RoiAlignArgs forward = {.boxes = args->boxes,
                                  .pooledHeight = args->pooledHeight,
                                  .pooledWidth = args->pooledWidth,
                                  .spatialScale = args->spatialScale,
                                  .samplingRatio = args->samplingRatio,
                                  .aligned = args->aligned};
    Shape images = {.rank = 4};
    Shape shape;
    Tensor sums;
    Tensor bins;
    if (args->inputShape.length != 4)
        return shim_fail(RULE_ARRAY_LENGTH, "inputShape has %" PRId64 " values, expected 4.",
                         args->inputShape.length);
    TRY(check_int_array("inputShape", args->inputShape, 4, 0, images.dims));
    TRY(check_size("inputShape", &images));
    TRY(check_alignment(&forward, &images, &shape));
    TRY(check_channels_first(args->gradOutput, false));
    TRY(check_same_shape(args->gradOutput, &shape));
    TRY(plan_output(plan, args->gradInput, &images, args->gradOutput->dtype));
    TRY(plan_dense(plan, args->gradOutput, ACL_FLOAT, &bins));
    TRY(plan_scratch(plan, &images, ACL_DOUBLE, &sums));
    TRY(plan_fill(plan, 0, &sums));
    TRY(plan_alignment(plan, &forward, (Use)UPDATES(&sums), (Use)READS(&bins)));
    return plan_copy(plan, &sums, args->gradInput);
}
