/* A matrix product and a collective, as tensor parallelism needs them. */
#include "ops/distributed/reduction.h"
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/product.h"
#include "plans/distributed.h"

ISA_DECLARE(MapKernel, add_kernel);

typedef struct {
    HcclComm communicator;
    Collective collective;
    RankReduction sum;
} CollectiveStep;

static void run_collective(const Job *job)
{
    const CollectiveStep *step = job->params;
    Collective collective = step->collective;
    collective.send = job->operands[1].data;
    collective.recv = job->operands[2].data;
    collective.combiner = kind_reduces(collective.kind) ? &step->sum.combiner : NULL;
    shim_collective_attempt(step->communicator, &collective, job->attempt, job->fault);
}

/* `from` and `to` are dense. */
static aclnnStatus plan_collective(Plan *plan, const CommunicatorFacts *group, CollectiveKind kind,
                                   const Tensor *from, const Tensor *to)
{
    const HcclDataType type = from->dtype == ACL_BF16 ? HCCL_DATA_TYPE_BFP16 : HCCL_DATA_TYPE_FP16;
    const uint64_t count = (uint64_t)min_i64(tensor_count(from), tensor_count(to));
    const CollectiveStep step = {group->handle,
                                 {.kind = kind, .type = type, .count = count},
                                 shim_rank_reduction(type, HCCL_REDUCE_SUM)};
    plan->communicator = group->handle;
    plan->skips_cache = true; /* the name may come to mean another communicator */
    Tensor never_empty;       /* other ranks wait for the step, so it must not be left out */
    TRY(plan_real_scalar(plan, "group", 0, &never_empty));
    return plan_step(plan, &(StepSpec){run_collective, PARAMS(step), .is_safe_in_place = true,
                                       USES(READS(&never_empty), READS(from), WRITES(to)),
                                       .may_wait = true});
}

typedef struct {
    const Tensor *x1;
    const Tensor *x2;
    const Tensor *bias;
    const char *group;
    const char *reduceOp;
    int64_t commTurn;
} Factors;

/* `shape` is that of this rank's own product. */
static aclnnStatus check_factors(Plan *plan, const Factors *factors, int highest_rank,
                                 const char *manual, CommunicatorFacts *group, Shape *shape)
{
    const Tensor *x1 = factors->x1;
    const Tensor *x2 = factors->x2;
    TRY(check_same_dtype(x2, x1));
    TRY(check_same_dtype(factors->bias, x1));
    TRY(check_rank(x1, 2, highest_rank));
    TRY(check_rank(x2, 2, 2));
    *shape = x1->shape;
    const int last = shape->rank - 1;
    TRY(check_same_shape(x2, &(Shape){2, {shape->dims[last], x2->shape.dims[1]}}));
    shape->dims[last] = x2->shape.dims[1];
    TRY(check_size("The product", shape));
    if (factors->bias)
        TRY(check_same_shape(factors->bias, &(Shape){1, {shape->dims[last]}}));
    TRY(check_choice("reduceOp", factors->reduceOp, (const char *[]){"sum", NULL}, &(int){0}));
    TRY(shim_communicator_named(factors->group, group));
    TRY(plan_documented_size(plan, manual,
                             (DocumentedSize){"commTurn", "commTurn", factors->commTurn, 0, 0, 1}));
    if (highest_rank > 2)
        return ACLNN_SUCCESS;
    if (factors->bias)
        TRY(plan_may_fail(plan, "bias", manual, "Only a bias of zeros is documented."));
    return plan_documented_size(plan, manual,
                                (DocumentedSize){"x1", "K", x1->shape.dims[1], 256, 65534, 1});
}

static aclnnStatus plan_biased_product(Plan *plan, const Tensor *a, const Tensor *b,
                                       const Tensor *addend, const Tensor *out)
{
    return plan_product(plan, &(Product){a, b, 1, addend, addend ? 1 : 0}, out);
}

aclnnStatus plan_matmul_all_reduce(Plan *plan, const MatmulAllReduceArgs *args)
{
    const aclDataType dtype = args->x1->dtype;
    const Factors factors = {args->x1,    args->x2,       args->bias,
                             args->group, args->reduceOp, args->commTurn};
    CommunicatorFacts group;
    Shape shape;
    TRY(check_factors(plan, &factors, 3, MANUAL("npu_mm_all_reduce_base"), &group, &shape));
    TRY(check_same_dtype(args->x3, args->x1));
    if (args->x3)
        TRY(check_same_shape(args->x3, &shape));
    TRY(plan_output(plan, args->output, &shape, dtype));

    const Tensor *addend = args->x3 ? args->x3 : args->bias;
    Tensor both;
    if (args->x3 && args->bias) {
        TRY(plan_scratch(plan, &shape, ACL_FLOAT, &both));
        TRY(plan_map(plan, &(Map){ISA_PICK(add_kernel), 2, {args->x3, args->bias}}, ACL_FLOAT,
                     &both));
        addend = &both;
    }
    Tensor sum;
    TRY(plan_scratch(plan, &shape, dtype, &sum));
    TRY(plan_biased_product(plan, args->x1, args->x2, addend, &sum));
    TRY(plan_collective(plan, &group, COLLECTIVE_ALL_REDUCE, &sum, &sum));
    return plan_copy(plan, &sum, args->output);
}

aclnnStatus plan_matmul_reduce_scatter(Plan *plan, const MatmulReduceScatterArgs *args)
{
    const aclDataType dtype = args->x1->dtype;
    const Factors factors = {args->x1,    args->x2,       args->bias,
                             args->group, args->reduceOp, args->commTurn};
    CommunicatorFacts group;
    Shape whole;
    TRY(check_factors(plan, &factors, 2, MANUAL("npu_mm_reduce_scatter_base"), &group, &whole));
    if (whole.dims[0] % group.size != 0)
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "x1 has %" PRId64 " rows, expected a multiple of the %d ranks.",
                         whole.dims[0], group.size);
    const Shape share = {2, {whole.dims[0] / group.size, whole.dims[1]}};
    TRY(plan_output(plan, args->output, &share, dtype));

    Tensor product;
    Tensor sum;
    TRY(plan_scratch(plan, &whole, dtype, &product));
    TRY(plan_scratch(plan, &share, dtype, &sum));
    TRY(plan_biased_product(plan, args->x1, args->x2, args->bias, &product));
    TRY(plan_collective(plan, &group, COLLECTIVE_REDUCE_SCATTER, &product, &sum));
    return plan_copy(plan, &sum, args->output);
}

aclnnStatus plan_all_gather_matmul(Plan *plan, const AllGatherMatmulArgs *args)
{
    const aclDataType dtype = args->x1->dtype;
    const Factors factors = {args->x1, args->x2, args->bias, args->group, NULL, args->commTurn};
    CommunicatorFacts group;
    Shape shape;
    TRY(check_range("gatherIndex", args->gatherIndex, 0, 1));
    if (args->gatherIndex == 1)
        return NOT_BUILT("gatherIndex 1, which gathers x2.");
    TRY(check_factors(plan, &factors, 2, MANUAL("npu_all_gather_base_mm"), &group, &shape));
    if (__builtin_mul_overflow(shape.dims[0], group.size, &shape.dims[0]))
        shape.dims[0] = INT64_MAX;
    const Shape rows = {2, {shape.dims[0], args->x1->shape.dims[1]}};
    TRY(check_size("The gathered x1", &rows));
    TRY(plan_output(plan, args->output, &shape, dtype));
    Tensor *gather_out = args->gatherOut;
    if (gather_out && gather_out->dtype != ACL_DT_UNDEFINED &&
        shapes_equal(&gather_out->shape, &(Shape){1, {0}}))
        gather_out = NULL;
    TRY(plan_output(plan, gather_out, &rows, dtype));

    Tensor own;
    Tensor gathered;
    TRY(plan_scratch(plan, &args->x1->shape, dtype, &own));
    TRY(plan_scratch(plan, &rows, dtype, &gathered));
    TRY(plan_copy(plan, args->x1, &own));
    TRY(plan_collective(plan, &group, COLLECTIVE_ALL_GATHER, &own, &gathered));
    TRY(plan_biased_product(plan, &gathered, args->x2, args->bias, args->output));
    return plan_copy(plan, &gathered, gather_out);
}
