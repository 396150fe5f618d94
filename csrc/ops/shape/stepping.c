#include "ops/shape/stepping.h"

#include "common/walk.h"
#include "engine/nontemporal.h"
#include "plan/views.h"

enum { TO, FROM };

typedef struct {
    const Stepper *stepper;
    Conversion conversion; /* only a fill has one */
} Stepping;

static void copy_range(const Job *job, int64_t begin, int64_t end)
{
    const Stepping *stepping = job->params;
    const int size = dtype_size(job->operands[TO].dtype);
    Walk from;
    walk_start(&from, &job->operands[FROM], begin);
    SteppedRows rows = {.step = from.steps[0], .pitch = from.rank > 1 ? from.steps[1] : 0};
    _Alignas(16) char value[16];
    if (stepping->conversion.count > 0) {
        conversion_apply(&stepping->conversion, value, from.at, 1);
        from.at = value;
    }
    for (; begin < end; begin += rows.count * rows.length) {
        rows.to = job->operands[TO].data + begin * size;
        rows.from = from.at;
        rows.length = min_i64(walk_left_in_row(&from), end - begin);
        rows.count = 1;
        if (from.rank > 1 && rows.length == from.dims[0]) {
            rows.count = min_i64((end - begin) / rows.length, from.dims[1] - from.index[1]);
            from.at += (rows.count - 1) * rows.pitch;
            from.index[1] += rows.count - 1;
        }
        (void)walk_take(&from, rows.length);
        stepping->stepper->copy(&rows, size);
    }
}

static void copy_stepped(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[TO]), PARALLEL_GRAIN, copy_range);
}

/* Whether the loops for constant steps serve it better than the general engine. */
static bool is_stepped(const Tensor *from, const Tensor *to)
{
    const int64_t count = tensor_count(to);
    if (count < TILE || !tensor_is_dense(to))
        return false;
    int64_t stride = 0;
    bool is_fill = true;
    for (int axis = 0; axis < from->shape.rank; axis++) {
        stride = from->shape.dims[axis] > 1 ? from->strides[axis] : stride;
        is_fill &= stride == 0;
    }
    if (is_fill)
        return count * dtype_size(to->dtype) < NONTEMPORAL_SIZE &&
               (from->dtype == to->dtype || tensor_is_constant(from));
    return from->dtype == to->dtype && (stride == 0 || stride == -1 || stride == 2);
}

static aclnnStatus plan_stepping(Plan *plan, const Tensor *from, const Tensor *to)
{
    const Stepping stepping = {ISA_PICK(stepper), conversion_between(from->dtype, to->dtype)};
    return plan_step(plan,
                     &(StepSpec){copy_stepped, PARAMS(stepping), USES(WRITES(to), READS(from))});
}

aclnnStatus plan_stepped_copy(Plan *plan, const Tensor *from, const Tensor *to)
{
    Tensor spread = *from;
    tensor_broadcast(&spread, &to->shape);
    return is_stepped(&spread, to) ? plan_stepping(plan, &spread, to) : plan_copy(plan, from, to);
}

aclnnStatus plan_stepped_copy_in_order(Plan *plan, const Tensor *from, const Tensor *to)
{
    return is_stepped(from, to) ? plan_stepping(plan, from, to)
                                : plan_copy_in_order(plan, from, to);
}

aclnnStatus plan_zeros(Plan *plan, const Tensor *to)
{
    Tensor zero;
    TRY(plan_real_scalar(plan, "value", 0, &zero));
    return plan_stepped_copy(plan, &zero, to);
}
