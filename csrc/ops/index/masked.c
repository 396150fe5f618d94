/* Operators that choose elements by a mask. */
#include "common/walk.h"
#include "ops/index/mask_loops.h"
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

/* The next `count` elements: where they lie if that is dense, and else in `spare`. */
static char *take_dense(Walk *walk, void *spare, int64_t count)
{
    if (walk_dense_run(walk) >= count)
        return walk_take(walk, count);
    walk_read(walk, spare, count);
    return spare;
}

static void masked_select(const Job *job)
{
    const MaskLoops *loops = job->params;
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
        const int64_t kept =
            loops->compress(values.bytes, take_dense(&self, &values, count),
                            (const uint8_t *)take_dense(&mask, selected, count), count, self.size);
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
    return plan_step(plan, &(StepSpec){masked_select, PARAMS(*ISA_PICK(mask_loops)),
                                       USES(WRITES(args->out), READS(&self), READS(&mask))});
}

static void masked_scatter(const Job *job)
{
    const MaskLoops *loops = job->params;
    const uint8_t *mask = (const uint8_t *)job->operands[1].data;
    const int64_t total = tensor_count(&job->operands[1]);
    const int64_t needed = loops->count(mask, total);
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
    Walk writer = self;
    Tile packed = {{0}};
    for (int64_t at = 0; at < total; at += TILE) {
        const int64_t count = min_i64(TILE, total - at);
        Tile spare;
        char *values = take_dense(&self, &spare, count);
        walk_read(&source, &packed, loops->count(mask + at, count));
        loops->expand(values, packed.bytes, mask + at, count, self.size);
        if (values == spare.bytes)
            walk_write(&writer, values, count);
        else
            (void)walk_take(&writer, count);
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
    return plan_step(plan,
                     &(StepSpec){masked_scatter, PARAMS(*ISA_PICK(mask_loops)),
                                 USES(UPDATES(args->selfRef), READS(&mask), READS(args->source))});
}

static Shape coordinates_shape(int64_t count, int rank, bool is_transposed)
{
    return is_transposed ? (Shape){2, {rank, count}} : (Shape){2, {count, rank}};
}

typedef struct {
    const MaskLoops *loops;
    bool is_transposed;
} Listing;

/* Moves the coordinates on by so many elements. */
static void advance(int64_t *coordinates, const Shape *shape, int64_t distance)
{
    int axis = shape->rank - 1;
    coordinates[axis] += distance;
    for (; axis > 0 && coordinates[axis] >= shape->dims[axis]; axis--) {
        coordinates[axis - 1] += coordinates[axis] / shape->dims[axis];
        coordinates[axis] %= shape->dims[axis];
    }
}

static void nonzero(const Job *job)
{
    const Listing *listing = job->params;
    const uint8_t *mask = (const uint8_t *)job->operands[0].data;
    const Shape given = job->operands[0].shape;
    const int64_t total = shape_count(&given);
    const int last = given.rank - 1;
    const Shape shape =
        coordinates_shape(listing->loops->count(mask, total), given.rank, listing->is_transposed);
    const Tensor out = job_trim(job, 1, &shape);
    const int64_t hit_stride = out.strides[listing->is_transposed];
    const int64_t axis_stride = out.strides[!listing->is_transposed];
    int32_t offsets[TILE];
    for (int i = 0; i < min_i64(TILE, total); i++)
        offsets[i] = i;
    int64_t coordinates[MAX_RANK] = {0};
    for (int64_t at = 0, reached = 0, listed = 0; last >= 0 && at < total; at += TILE) {
        int32_t hits[TILE];
        const int64_t count = listing->loops->compress((char *)hits, (char *)offsets, mask + at,
                                                       min_i64(TILE, total - at), sizeof *hits);
        for (int64_t first = 0, end = 0; first < count; first = end) { /* those of one row */
            advance(coordinates, &given, at + hits[first] - reached);
            reached = at + hits[first];
            const int64_t shift = coordinates[last] - hits[first];
            int64_t *to = (int64_t *)out.data + listed * hit_stride;
            for (; end < count && hits[end] + shift < given.dims[last]; end++)
                to[end * hit_stride + last * axis_stride] = hits[end] + shift;
            for (int axis = 0; axis < last; axis++) {
                const int64_t coordinate = coordinates[axis];
                for (int64_t i = first; i < end; i++)
                    to[i * hit_stride + axis * axis_stride] = coordinate;
            }
        }
        listed += count;
    }
}

aclnnStatus plan_nonzero(Plan *plan, const NonzeroArgs *args)
{
    const Listing listing = {ISA_PICK(mask_loops), args->transposed};
    const int rank = args->self->shape.rank;
    /* For rank 0 there is nothing to hold, and torch_npu may give an empty tensor. */
    const Shape capacity =
        coordinates_shape(rank > 0 ? tensor_count(args->self) : 0, rank, args->transposed);
    Tensor mask;
    TRY(plan_output(plan, args->out, &capacity, ACL_INT64));
    TRY(plan_dense(plan, args->self, ACL_BOOL, &mask));
    return plan_step(plan,
                     &(StepSpec){nonzero, PARAMS(listing), USES(READS(&mask), WRITES(args->out))});
}
