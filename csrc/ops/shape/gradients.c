/* Gradients of views and repeats, which add up the copies of each element. */
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plan/picks.h"
#include "plans/shape.h"

static aclnnStatus plan_sums(Plan *plan, const Tensor *terms, int axis, const Tensor *positions,
                             const Tensor *out)
{
    Picks picks;
    TRY(pick_slices(out, AXIS(axis), positions, &picks));
    TRY(plan_fill(plan, 0, out));
    return plan_updates(plan, out, &picks, terms, COMBINE_ADD);
}

aclnnStatus plan_repeat_interleave_grad(Plan *plan, const RepeatInterleaveGradArgs *args)
{
    int axis = 0;
    Shape shape = args->yGrad->shape;
    Tensor positions = OPEN_SCRATCH;
    TRY(check_rank(args->yGrad, 1, MAX_RANK));
    TRY(check_dim(args->yGrad, args->axis, &axis));
    TRY(plan_repeat_interleave_tensor(
        plan, &(RepeatInterleaveTensorArgs){args->repeats, shape.dims[axis], &positions}));
    shape.dims[axis] = tensor_count(args->repeats);
    TRY(plan_output(plan, args->out, &shape, args->yGrad->dtype));
    return plan_sums(plan, args->yGrad, axis, &positions, args->out);
}

static void list_windows(const Job *job)
{
    const int64_t step = *(const int64_t *)job->params;
    const int64_t *dims = job->operands[0].shape.dims;
    int64_t *positions = (int64_t *)job->operands[0].data;
    for (int64_t window = 0; window < dims[0]; window++)
        for (int64_t i = 0; i < dims[1]; i++)
            *positions++ = window * step + i;
}

aclnnStatus plan_unfold_grad(Plan *plan, const UnfoldGradArgs *args)
{
    int axis = 0;
    TRY(check_array_length("inputSizes", args->inputSizes.length, 0, MAX_RANK - 1));
    Tensor input = {.name = "the input", .shape.rank = (int)args->inputSizes.length};
    for (int at = 0; at < input.shape.rank; at++)
        input.shape.dims[at] = args->inputSizes.values[at];
    TRY(check_size("inputSizes", &input.shape));
    TRY(check_dim(&input, args->dim, &axis));
    const int64_t extent = reduced_count(&input.shape, AXIS(axis));
    TRY(check_range("size", args->size, 0, extent));
    TRY(check_range("step", args->step, 1, INT64_MAX));
    const Shape windows = {2, {(extent - args->size) / args->step + 1, args->size}};
    Shape unfolded = input.shape;
    unfolded.dims[axis] = windows.dims[0];
    unfolded.dims[unfolded.rank++] = args->size;
    TRY(check_same_shape(args->gradOut, &unfolded));
    TRY(plan_output(plan, args->gradIn, &input.shape, args->gradOut->dtype));
    if (tensor_count(args->gradOut) == 0)
        return plan_fill(plan, 0, args->gradIn);

    Tensor terms = *args->gradOut;
    Tensor out = *args->gradIn;
    Tensor positions;
    if (input.shape.rank > 0)
        tensor_move_axis(&terms, terms.shape.rank - 1, axis + 1);
    tensor_ensure_axis(&out);
    TRY(plan_scratch(plan, &windows, ACL_INT64, &positions));
    TRY(plan_step(plan, &(StepSpec){list_windows, PARAMS(args->step), USES(WRITES(&positions))}));
    return plan_sums(plan, &terms, axis, &positions, &out);
}
