/* Operators that choose elements by a mask. */
#include "common/walk.h"
#include "plan/elementwise.h"
#include "plan/promote.h"
#include "plan/views.h"
#include "plans/index.h"

ISA_DECLARE(MapKernel, select_kernel);

aclnnStatus plan_masked_fill(Plan *plan, const MaskedFillArgs *args)
{
    const Tensor *self = args->selfRef;
    Tensor value;
    TRY(scalar_view(args->value, &value));
    TRY(check_not_complex(&value, self->dtype));
    TRY(check_broadcast_to(args->mask, self));
    const Map map = {ISA_PICK(select_kernel), 3, {args->mask, &value, self}};
    return plan_map(plan, &map, self->dtype, self);
}

aclnnStatus plan_s_where(Plan *plan, const SWhereArgs *args)
{
    const Map map = {ISA_PICK(select_kernel), 3, {args->condition, args->self, args->other}};
    return plan_elementwise_in(plan, &map, result_dtype(map.inputs + 1, 2), args->out);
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

/* The mask is dense, with a byte for each element. */
static int64_t count_set(const Tensor *mask)
{
    const int64_t count = tensor_count(mask);
    int64_t set = 0;
    for (int64_t i = 0; i < count; i++)
        set += mask->data[i] != 0;
    return set;
}

static void masked_scatter(const Job *job)
{
    const Tensor *mask = &job->operands[1];
    const int64_t needed = count_set(mask);
    const int64_t given = tensor_count(&job->operands[2]);
    if (needed > given) {
        job->fault->rule = RULE_SOURCE_SHORT;
        text_add(&job->fault->message,
                 "mask selects %" PRId64 " elements, and source has %" PRId64 ".", needed, given);
    }
    if (needed > given || needed == 0)
        return;
    Walk self;
    Walk source;
    walk_start(&self, &job->operands[0], 0);
    walk_start(&source, &job->operands[2], 0);
    const int64_t total = tensor_count(mask);
    for (int64_t at = 0, run = 0; at < total; at += run) {
        const bool is_set = mask->data[at] != 0;
        const int64_t left = walk_left_in_row(&self);
        run = 1;
        while (run < left && (mask->data[at + run] != 0) == is_set)
            run++;
        if (is_set)
            walk_copy(&self, &source, run);
        else
            walk_take(&self, run);
    }
}

aclnnStatus plan_inplace_masked_scatter(Plan *plan, const InplaceMaskedScatterArgs *args)
{
    TRY(check_same_dtype(args->source, args->selfRef));
    TRY(check_broadcast_to(args->mask, args->selfRef));
    Tensor spread = *args->mask;
    Tensor mask;
    tensor_broadcast(&spread, &args->selfRef->shape);
    TRY(plan_dense(plan, &spread, spread.dtype, &mask));
    return plan_step(plan, &(StepSpec){masked_scatter, USES(UPDATES(args->selfRef), READS(&mask),
                                                            READS(args->source))});
}

static Shape coordinates_shape(int64_t count, int rank, bool is_transposed)
{
    return is_transposed ? (Shape){2, {rank, count}} : (Shape){2, {count, rank}};
}

static void nonzero(const Job *job)
{
    const bool is_transposed = *(const bool *)job->params;
    const Tensor *mask = &job->operands[0];
    const int last = mask->shape.rank - 1;
    const int64_t count = count_set(mask);
    const Shape shape = coordinates_shape(count, mask->shape.rank, is_transposed);
    const Tensor out = job_trim(job, 1, &shape);
    const int64_t hit_stride = out.strides[is_transposed];
    const int64_t axis_stride = out.strides[!is_transposed];
    int64_t coordinates[MAX_RANK] = {0};
    for (int64_t at = 0, hit = 0; hit < count && last >= 0; at++) {
        /* Branch-free: the next hit overwrites what a zero has left. */
        for (int axis = 0; axis <= last; axis++)
            ((int64_t *)out.data)[hit * hit_stride + axis * axis_stride] = coordinates[axis];
        hit += mask->data[at] != 0;
        for (int axis = last; axis >= 0 && ++coordinates[axis] == mask->shape.dims[axis]; axis--)
            coordinates[axis] = 0;
    }
}

aclnnStatus plan_nonzero(Plan *plan, const NonzeroArgs *args)
{
    const bool is_transposed = args->transposed;
    const int rank = args->self->shape.rank;
    /* For rank 0 there is nothing to hold, and torch_npu may give an empty tensor. */
    const Shape capacity =
        coordinates_shape(rank > 0 ? tensor_count(args->self) : 0, rank, is_transposed);
    Tensor mask;
    TRY(plan_output(plan, args->out, &capacity, ACL_INT64));
    TRY(plan_dense(plan, args->self, ACL_BOOL, &mask));
    return plan_step(
        plan, &(StepSpec){nonzero, PARAMS(is_transposed), USES(READS(&mask), WRITES(args->out))});
}
