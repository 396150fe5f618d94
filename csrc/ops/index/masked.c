#include "engine/walk.h"
#include "plan/elementwise.h"
#include "plans/index.h"

ISA_DECLARE(MapKernel, select_kernel);

aclnnStatus plan_masked_fill(Plan *plan, const MaskedFillArgs *args)
{
    const Tensor *self = args->selfRef;
    Tensor value = *args->value;
    if (value.shape.rank > 1 || tensor_count(&value) != 1)
        return shim_fail(RULE_SHAPE_MISMATCH, "value has shape %s, expected [] or [1].",
                         shape_text(&value.shape).chars);
    if (dtype_kind(value.dtype) == KIND_COMPLEX && dtype_kind(self->dtype) != KIND_COMPLEX)
        return shim_fail(RULE_SCALAR_KIND, "value is complex, and selfRef is %s.",
                         dtype_name(self->dtype));
    TRY(check_broadcast_to(args->mask, self));
    value.shape.rank = 0;
    const Map map = {ISA_PICK(select_kernel), 3, {args->mask, &value, self}};
    return plan_map(plan, &map, self->dtype, self);
}

/* Branch-free, since masks are unpredictable: a rejected element is overwritten by the next. */
ALWAYS_INLINE int64_t compress(char *values, const uint8_t *mask, int64_t count, int size)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++) {
        memmove(values + kept * size, values + i * size, (size_t)size);
        kept += mask[i] != 0;
    }
    return kept;
}

static void masked_select(const Job *job)
{
    const int64_t total = tensor_count(&job->operands[1]);
    Shape result = {1, {0}};
    job_trim(job, 0, &result);
    if (total == 0)
        return;
    Walk out;
    Walk self;
    Walk mask;
    walk_start(&out, &job->operands[0], 0);
    walk_start(&self, &job->operands[1], 0);
    walk_start(&mask, &job->operands[2], 0);
    for (int64_t done = 0; done < total; done += TILE) {
        const int64_t count = min_i64(TILE, total - done);
        Tile values;
        uint8_t selected[TILE];
        walk_read(&self, &values, count);
        walk_read(&mask, selected, count);
        const int64_t kept = WITH_CONSTANT_SIZE(self.size, compress, values.bytes, selected, count);
        walk_write(&out, &values, kept);
        result.dims[0] += kept;
    }
    job_trim(job, 0, &result);
}

aclnnStatus plan_masked_select(Plan *plan, const MaskedSelectArgs *args)
{
    Shape shape;
    TRY(check_broadcast((const Tensor *[]){args->self, args->mask}, 2, &shape));
    TRY(plan_output(plan, args->out, &(Shape){1, {shape_count(&shape)}}, args->self->dtype));
    Tensor self = *args->self;
    Tensor mask = *args->mask;
    tensor_broadcast(&self, &shape);
    tensor_broadcast(&mask, &shape);
    return plan_step(
        plan, &(StepSpec){masked_select, USES(WRITES(args->out), READS(&self), READS(&mask))});
}
