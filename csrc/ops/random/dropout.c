/* Making dropout masks, and applying them. */
#include "engine/cursor.h"
#include "ops/random/dropout_mask.h"
#include "ops/random/parameters.h"
#include "ops/random/stored_seed.h"
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/random.h"

enum { TILE_BYTES = TILE / 8 };

typedef struct {
    const RandomKernels *kernels;
    PhiloxState rng;
    uint32_t threshold;
} MaskDraw;

static void draw_bytes(const Job *job, int64_t begin, int64_t end)
{
    const MaskDraw *draw = job->params;
    const PhiloxState rng = rng_from(&job->operands[1], draw->rng);
    Walk out;
    walk_start(&out, &job->operands[0], begin);
    for (int64_t at = begin; at < end; at += TILE_BYTES) {
        uint8_t bytes[TILE_BYTES];
        const int64_t count = min_i64(TILE_BYTES, end - at);
        draw->kernels->mask(rng, 8 * at, 8 * count, draw->threshold, bytes);
        walk_write(&out, bytes, count);
    }
}

static void draw_mask(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN / 8, draw_bytes);
}

static aclnnStatus plan_mask(Plan *plan, PhiloxState rng, double probability, const Tensor *mask,
                             const Tensor *state)
{
    const MaskDraw draw = {ISA_PICK(random_kernels), rng, dropout_threshold(probability)};
    return plan_step(plan, &(StepSpec){draw_mask, PARAMS(draw), USES(WRITES(mask), READS(state))});
}

typedef struct {
    MaskLoop *loop;
    double scale;
    int compute_size;
    Conversion load;
    Conversion store;
} Masking;

static void mask_range(const Job *job, int64_t begin, int64_t end)
{
    const Masking *masking = job->params;
    Cursor out;
    Cursor in;
    Walk mask;
    Tile tile;
    uint8_t bytes[TILE_BYTES] = {0};
    memset(&tile, 0, TILE * (size_t)masking->compute_size);
    cursor_start(&out, &job->operands[0], &masking->store, begin);
    cursor_start(&in, &job->operands[1], &masking->load, begin);
    walk_start(&mask, &job->operands[2], begin / 8);
    for (int64_t at = begin; at < end; at += TILE) {
        const int64_t count = min_i64(TILE, end - at);
        walk_read(&mask, bytes, ceil_div(count, 8));
        if (min_i64(cursor_direct_run(&in), cursor_direct_run(&out)) >= TILE && count == TILE) {
            masking->loop(walk_take(&out.walk, TILE), walk_take(&in.walk, TILE), bytes, TILE,
                          masking->scale);
        } else {
            cursor_read(&in, &tile, masking->compute_size, count);
            masking->loop(&tile, &tile, bytes, count, masking->scale);
            cursor_write(&out, &tile, masking->compute_size, count);
        }
    }
}

static void apply_mask(const Job *job)
{
    parallel_for(job, tensor_count(&job->operands[0]), PARALLEL_GRAIN, mask_range);
}

static aclnnStatus plan_masking(Plan *plan, const Tensor *in, const Tensor *mask, double scale,
                                Tensor *out)
{
    const int64_t needed = ceil_div(tensor_count(in), 8);
    if (tensor_count(mask) < needed)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has %" PRId64 " bytes, and a bit for each element of %s takes %" PRId64
                         ".",
                         mask->name, tensor_count(mask), in->name, needed);
    TRY(plan_output(plan, out, &in->shape, in->dtype));
    const aclDataType compute_dtype = in->dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
    const Masking masking = {ISA_PICK(random_kernels)->apply_mask[compute_dtype == ACL_DOUBLE],
                             scale, dtype_size(compute_dtype),
                             conversion_between(in->dtype, compute_dtype),
                             conversion_between(compute_dtype, out->dtype)};
    /* The mask is of another dtype, and so never the very view that is written. */
    return plan_step(plan, &(StepSpec){apply_mask, PARAMS(masking), .is_safe_in_place = true,
                                       USES(WRITES(out), READS(in), READS(mask))});
}

aclnnStatus plan_mask_from(Plan *plan, const DropoutGenMaskArgs *args, const Tensor *state)
{
    TRY(check_real_range("prob", args->prob, 0, 1));
    if (args->shape.length > MAX_RANK)
        return shim_fail(RULE_RANK_LIMIT, "shape has %" PRId64 " axes, and the limit is %d.",
                         args->shape.length, MAX_RANK);
    Shape shape = {.rank = (int)args->shape.length};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = args->shape.values[axis];
    TRY(check_size("shape", &shape));
    TRY(plan_output(plan, args->out, &(Shape){1, {dropout_mask_bytes(shape_count(&shape))}},
                    ACL_UINT8));
    return plan_mask(plan, RNG_OF(args), args->prob, args->out, state);
}

aclnnStatus plan_dropout_gen_mask(Plan *plan, const DropoutGenMaskArgs *args)
{
    return plan_mask_from(plan, args, NULL);
}

aclnnStatus plan_dropout_do_mask(Plan *plan, const DropoutDoMaskArgs *args)
{
    TRY(check_real_range("prob", args->prob, 0, 1));
    return plan_masking(plan, args->self, args->mask, dropout_scale(args->prob), args->out);
}

aclnnStatus plan_dropout_backward(Plan *plan, const DropoutBackwardArgs *args)
{
    return plan_masking(plan, args->gradOutput, args->mask, args->scale, args->out);
}

aclnnStatus plan_dropout(Plan *plan, const DropoutArgs *args)
{
    const double probability = args->train ? args->p : 0;
    const Shape shape = {1, {dropout_mask_bytes(tensor_count(args->input))}};
    Tensor mask;
    TRY(check_real_range("p", args->p, 0, 1));
    TRY(plan_output(plan, args->maskOut, &shape, ACL_UINT8));
    TRY(plan_scratch(plan, &shape, ACL_UINT8, &mask));
    TRY(plan_mask(plan, RNG_OF(args), probability, &mask, NULL));
    TRY(plan_masking(plan, args->input, &mask, dropout_scale(probability), args->out));
    return plan_copy(plan, &mask, args->maskOut);
}
