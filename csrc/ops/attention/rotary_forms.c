/* Rotary position embeddings that first arrange their input or their angles. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/picks.h"
#include "plan/product.h"
#include "plans/attention.h"

ISA_DECLARE(MapKernel, sum_of_products_kernel);

enum { MODE_HALF, MODE_INTERLEAVE, MODE_LAST = 3 };
enum { TURNS = 3, MOST_SECTIONS = 4, ALIGNMENT = 64 /* bytes */ };

aclnnStatus plan_rotary_by_matrix(Plan *plan, const RotaryByMatrixArgs *args)
{
    const Tensor *x = args->x;
    if (!args->rotate)
        return plan_rotary(plan, &(RotaryArgs){x, args->cos, args->sin, args->mode, args->out});
    TRY(check_range("mode", args->mode, 0, MODE_LAST));
    TRY(check_same_dtype(args->cos, x));
    TRY(check_same_dtype(args->sin, x));
    TRY(check_rank(x, 3, 4));
    TRY(check_rank(args->cos, x->shape.rank, x->shape.rank));
    TRY(check_same_shape(args->sin, &args->cos->shape));
    TRY(check_broadcast_to(args->cos, x));
    const int64_t width = x->shape.dims[x->shape.rank - 1];
    TRY(DOCUMENTED_SIZE(plan, "npu_rotary_mul", "x", "The number of channels", width, 2, 894, 2));
    TRY(check_same_shape(args->rotate, &(Shape){2, {width, width}}));
    TRY(plan_output(plan, args->out, &x->shape, x->dtype));
    Tensor turned;
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, &turned));
    TRY(plan_product(plan, &(Product){.a = x, .b = args->rotate, .alpha = 1}, &turned));
    const Map sum = {ISA_PICK(sum_of_products_kernel), 4, {x, args->cos, &turned, args->sin}};
    return plan_map(plan, &sum, ACL_FLOAT, args->out);
}

/* The last axis as [pair, member] if the members are neighbours, and else as [member, pair] with
 * those two swapped. So in both, the last axis is the member. */
static Tensor in_pairs(const Tensor *tensor, bool are_neighbours)
{
    Tensor view = *tensor;
    Shape shape = view.shape;
    const int last = shape.rank++ - 1;
    shape.dims[last + !are_neighbours] = view.shape.dims[last] / 2;
    shape.dims[last + are_neighbours] = 2;
    (void)tensor_reshape(&view, &shape);
    tensor_move_axis(&view, last + are_neighbours, last + 1);
    return view;
}

static aclnnStatus check_even_width(const Tensor *tensor)
{
    if (tensor->shape.dims[tensor->shape.rank - 1] % 2 != 0)
        return shim_fail(RULE_SHAPE_MISMATCH, "%s has shape %s, expected an even last extent.",
                         tensor->name, shape_text(&tensor->shape).chars);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_interleave_rope(Plan *plan, const InterleaveRopeArgs *args)
{
    Tensor halves;
    TRY(check_rank(args->x, 4, 4));
    TRY(check_even_width(args->x));
    TRY(plan_scratch(plan, &args->x->shape, args->x->dtype, &halves));
    const Tensor from = in_pairs(args->x, true);
    const Tensor to = in_pairs(&halves, false);
    TRY(plan_copy(plan, &from, &to));
    if (args->has_limits && args->cos->shape.rank == 4) {
        TRY(DOCUMENTED_SIZE(plan, "npu_interleave_rope", "x", "The number of channels",
                            args->x->shape.dims[3], 64, 64, 1));
        TRY(DOCUMENTED_SIZE(plan, "npu_interleave_rope", "cos", "The number of heads of cos",
                            args->cos->shape.dims[1], 1, 1, 1));
    }
    halves.name = args->x->name;
    return plan_rotary(plan, &(RotaryArgs){&halves, args->cos, args->sin, MODE_HALF, args->out});
}

static aclnnStatus check_sections(const CachedRopeArgs *args, int64_t angles)
{
    const IntArray sections = args->mropeSection;
    const bool has_sections = args->positions->shape.rank == 2;
    int64_t total = 0;
    TRY(check_range("cacheMode", args->cacheMode, 0, !has_sections || sections.length == TURNS));
    TRY(check_array_length("mropeSection", sections.length, has_sections ? TURNS : 0,
                           MOST_SECTIONS));
    for (int64_t i = 0; i < sections.length; i++) {
        TRY(check_range("A value of mropeSection", sections.values[i], 0,
                        has_sections ? angles : 0));
        total += sections.values[i];
    }
    if (!has_sections)
        return ACLNN_SUCCESS;
    TRY(check_range("The sum of mropeSection", total, angles, angles));
    return check_same_shape(args->positions,
                            &(Shape){2, {sections.length, args->positions->shape.dims[1]}});
}

/* Gives [token, angle, cosine or sine], each angle from the row of positions that owns it. */
static aclnnStatus plan_angles(Plan *plan, const CachedRopeArgs *args, Tensor *angles)
{
    Picks picks;
    Tensor rows;
    TRY(pick_by_index(plan, args->cosSinCache, AXIS(0), args->positions, false, &picks));
    TRY(plan_scratch(plan, &picks.shape, args->cosSinCache->dtype, &rows));
    TRY(plan_picked(plan, args->cosSinCache, &picks, &rows));
    *angles = rows = in_pairs(&rows, false);
    if (args->positions->shape.rank == 1)
        return ACLNN_SUCCESS;
    *angles = at_position(&rows, 0, 0);
    const int64_t *sections = args->mropeSection.values;
    const int64_t turns_end = min_i64(TURNS * sections[1], angles->shape.dims[1]);
    int64_t start = sections[0];
    for (int64_t part = 1; part < args->mropeSection.length; start += sections[part++]) {
        Tensor ends[] = {at_position(&rows, 0, part), *angles};
        for (int i = 0; i < COUNT_OF(ends); i++)
            if (args->cacheMode)
                tensor_slice(&ends[i], 1, part, (turns_end - part + TURNS - 1) / TURNS, TURNS);
            else
                tensor_slice(&ends[i], 1, start, sections[part], 1);
        TRY(plan_copy(plan, &ends[0], &ends[1]));
    }
    return ACLNN_SUCCESS;
}

/* Gives each channel of a pair the cosine, or the sine, of the pair's angle. */
static aclnnStatus plan_channel_factors(Plan *plan, const Tensor *angles, int which,
                                        bool are_neighbours, Tensor *factors)
{
    const int64_t *dims = angles->shape.dims;
    Tensor from = with_axis(angles, 1);
    tensor_slice(&from, 3, which, 1, 1);
    TRY(plan_scratch(plan, &(Shape){3, {dims[0], 1, 2 * dims[1]}}, angles->dtype, factors));
    const Tensor to = in_pairs(factors, are_neighbours);
    return plan_copy(plan, &from, &to);
}

static aclnnStatus plan_heads(Plan *plan, const CachedRopeArgs *args, const Tensor *factors,
                              const Tensor *in, Tensor *out)
{
    const int64_t tokens = factors->shape.dims[0];
    const int64_t turned = factors->shape.dims[2];
    TRY(check_same_dtype(in, args->cosSinCache));
    TRY(check_rank(in, 2, 2));
    const Shape heads = {3, {tokens, in->shape.dims[1] / args->headSize, args->headSize}};
    TRY(check_same_shape(in, &(Shape){2, {tokens, heads.dims[1] * args->headSize}}));
    TRY(plan_output(plan, out, &in->shape, in->dtype));
    if (tensor_count(in) == 0)
        return ACLNN_SUCCESS;
    Tensor fronts[] = {*in, *out};
    Tensor rests[2];
    for (int i = 0; i < COUNT_OF(fronts); i++) {
        (void)tensor_reshape(&fronts[i], &heads);
        rests[i] = fronts[i];
        tensor_slice(&fronts[i], 2, 0, turned, 1);
        tensor_slice(&rests[i], 2, turned, args->headSize - turned, 1);
    }
    Tensor result = OPEN_SCRATCH;
    TRY(plan_rotary(plan, &(RotaryArgs){&fronts[0], &factors[0], &factors[1],
                                        args->isNeoxStyle ? MODE_HALF : MODE_INTERLEAVE, &result}));
    TRY(plan_copy(plan, &rests[0], &rests[1]));
    return plan_copy(plan, &result, &fronts[1]);
}

aclnnStatus plan_cached_rope(Plan *plan, const CachedRopeArgs *args)
{
    const Tensor *cache = args->cosSinCache;
    Tensor angles;
    Tensor factors[2];
    TRY(check_rank(args->positions, 1, 2));
    TRY(check_rank(cache, 2, 2));
    TRY(check_even_width(cache));
    TRY(check_range("headSize", args->headSize, max_i64(cache->shape.dims[1], 1), MAX_EXTENT));
    TRY(check_sections(args, cache->shape.dims[1] / 2));
    const int64_t step = ALIGNMENT / dtype_size(cache->dtype);
    TRY(DOCUMENTED_SIZE(plan, "npu_mrope", "headSize", "headSize", args->headSize, step, MAX_EXTENT,
                        step));
    TRY(DOCUMENTED_SIZE(plan, "npu_mrope", "cosSinCache", "The number of turned channels",
                        cache->shape.dims[1], step, args->headSize, step));
    TRY(plan_angles(plan, args, &angles));
    for (int which = 0; which < COUNT_OF(factors); which++)
        TRY(plan_channel_factors(plan, &angles, which, !args->isNeoxStyle, &factors[which]));
    TRY(plan_heads(plan, args, factors, args->queryIn, args->queryOut));
    return plan_heads(plan, args, factors, args->keyIn, args->keyOut);
}
