/* PyTorch's scatter_reduce. */
#include "ops/index/merge.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/picks.h"
#include "plans/index.h"

ISA_DECLARE(MapKernel, floor_divide_kernel);

enum { SCATTER_MAX = COMBINE_MULTIPLY + 1, SCATTER_MIN, SCATTER_MEAN };

/* Everything has one axis at least, and the updates have the shape of the picks. */
typedef struct {
    Tensor self;
    Tensor updates;
    Picks picks;
    int axis;
    bool includes_self;
} Scattering;

static aclnnStatus plan_replacement(Plan *plan, const Tensor *table, const Picks *picks,
                                    double value)
{
    Tensor scalar;
    TRY(plan_real_scalar(plan, "identity", value, &scalar));
    return plan_updates(plan, table, picks, &scalar, COMBINE_REPLACE);
}

static aclnnStatus plan_extremes(Plan *plan, const Scattering *scattering, bool is_max,
                                 const Tensor *out)
{
    const Picks *picks = &scattering->picks;
    TRY(plan_copy(plan, &scattering->self, out));
    if (!scattering->includes_self) /* any of an element's updates will do to start from */
        TRY(plan_updates(plan, out, picks, &scattering->updates, COMBINE_REPLACE));
    return plan_merge(plan, out, picks, &scattering->updates, is_max ? MERGE_MAX : MERGE_MIN);
}

static aclnnStatus plan_combined(Plan *plan, const Scattering *scattering, Combine combine,
                                 const Tensor *table)
{
    TRY(plan_copy(plan, &scattering->self, table));
    if (!scattering->includes_self)
        TRY(plan_replacement(plan, table, &scattering->picks, combine == COMBINE_MULTIPLY));
    return plan_updates(plan, table, &scattering->picks, &scattering->updates, combine);
}

static aclnnStatus plan_means(Plan *plan, const Scattering *scattering, const Tensor *out)
{
    const bool is_float = dtype_kind(out->dtype) == KIND_FLOAT;
    Scattering counting = *scattering;
    Tensor sums;
    Tensor counts;
    TRY(plan_scratch(plan, &out->shape, is_float ? ACL_DOUBLE : out->dtype, &sums));
    TRY(plan_combined(plan, scattering, COMBINE_ADD, &sums));
    TRY(plan_real_scalar(plan, "one", 1, &counting.self));
    counting.updates = counting.self;
    TRY(plan_scratch(plan, &out->shape, ACL_INT64, &counts));
    TRY(plan_combined(plan, &counting, COMBINE_ADD, &counts));
    return is_float ? PLAN_FORMULA(plan, out, formula_quotient, &sums, &counts)
                    : plan_map(plan, &(Map){ISA_PICK(floor_divide_kernel), 2, {&sums, &counts}},
                               ACL_INT64, out);
}

static aclnnStatus plan_scattering(Plan *plan, const ScatterReduceArgs *args,
                                   Scattering *scattering)
{
    Tensor index = *args->index;
    Tensor *updates = &scattering->updates;
    *scattering = (Scattering){*args->self, *args->src, .includes_self = args->includeSelf};
    TRY(check_same_dtype(updates, args->self));
    TRY(check_dim(args->self, args->dim, &scattering->axis));
    tensor_ensure_axis(&scattering->self);
    tensor_ensure_axis(updates);
    tensor_ensure_axis(&index);
    TRY(pick_elements(plan, &scattering->self, scattering->axis, &index, false,
                      &scattering->picks));
    if (tensor_count(&index) == 0)
        return ACLNN_SUCCESS;
    TRY(check_rank(updates, index.shape.rank, index.shape.rank));
    for (int axis = 0; axis < index.shape.rank; axis++)
        if (updates->shape.dims[axis] < index.shape.dims[axis])
            return shim_fail(RULE_SHAPE_MISMATCH, "src has shape %s, and index of %s passes it.",
                             shape_text(&updates->shape).chars, shape_text(&index.shape).chars);
    updates->shape = index.shape;
    return ACLNN_SUCCESS;
}

aclnnStatus plan_scatter_reduce(Plan *plan, const ScatterReduceArgs *args)
{
    Scattering scattering;
    TRY(check_range("reduce", args->reduce, COMBINE_REPLACE, SCATTER_MEAN));
    if (args->reduce == SCATTER_MEAN && args->self->dtype == ACL_BOOL)
        return NOT_BUILT("the mean of DT_BOOL.");
    TRY(plan_scattering(plan, args, &scattering));
    TRY(plan_output(plan, args->out, &args->self->shape, args->self->dtype));
    if (tensor_count(args->index) == 0)
        return plan_copy(plan, args->self, args->out);
    Tensor out = *args->out;
    tensor_ensure_axis(&out);
    if (args->reduce < SCATTER_MAX)
        return plan_combined(plan, &scattering, (Combine)args->reduce, &out);
    return args->reduce == SCATTER_MEAN
               ? plan_means(plan, &scattering, &out)
               : plan_extremes(plan, &scattering, args->reduce == SCATTER_MAX, &out);
}
