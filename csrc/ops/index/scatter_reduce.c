/* PyTorch's scatter_reduce. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/picks.h"
#include "plans/index.h"

ISA_DECLARE(MapKernel, floor_divide_kernel);

enum { SCATTER_MAX = COMBINE_MULTIPLY + 1, SCATTER_MIN, SCATTER_MEAN };
enum { TABLE, POSITIONS, SOURCE };

typedef struct {
    int axis;
    bool is_max;
} Extreme;

static void keep_extreme(char *held, const char *update, aclDataType lane, bool is_max)
{
    if (lane == ACL_DOUBLE) {
        const double sign = is_max ? 1 : -1;
        *(double *)held = sign * larger(sign * *(double *)held, sign * *(const double *)update);
    } else {
        *(int64_t *)held = (is_max ? max_i64 : min_i64)(*(int64_t *)held, *(const int64_t *)update);
    }
}

/* The table and the updates have 64-bit elements. */
static void keep_extremes(const Job *job)
{
    const Extreme *extreme = job->params;
    const Tensor *table = &job->operands[TABLE];
    const Tensor *positions = &job->operands[POSITIONS];
    const Tensor *updates = &job->operands[SOURCE];
    for (int64_t element = 0; element < tensor_count(positions); element++) {
        int64_t place = 0;
        int64_t listed = 0;
        int64_t rest = element;
        for (int axis = positions->shape.rank - 1; axis >= 0; axis--) {
            const int64_t at = rest % positions->shape.dims[axis];
            rest /= positions->shape.dims[axis];
            listed += at * positions->strides[axis];
            place += axis == extreme->axis ? 0 : at * table->strides[axis];
        }
        place += ((const int64_t *)positions->data)[listed] * table->strides[extreme->axis];
        keep_extreme(table->data + place * 8, updates->data + element * 8, table->dtype,
                     extreme->is_max);
    }
}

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
    const Extreme extreme = {scattering->axis, is_max};
    const aclDataType lane = dtype_kind(out->dtype) == KIND_FLOAT ? ACL_DOUBLE : ACL_INT64;
    Tensor table;
    Tensor updates;
    TRY(plan_scratch(plan, &out->shape, lane, &table));
    TRY(plan_copy(plan, &scattering->self, &table));
    TRY(plan_dense(plan, &scattering->updates, lane, &updates));
    if (!scattering->includes_self) /* any of an element's updates will do to start from */
        TRY(plan_updates(plan, &table, &scattering->picks, &updates, COMBINE_REPLACE));
    TRY(plan_step(plan, &(StepSpec){keep_extremes, PARAMS(extreme),
                                    USES(UPDATES(&table), READS(&scattering->picks.positions),
                                         READS(&updates))}));
    return plan_copy(plan, &table, out);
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
