/* The feed-forward block of a transformer. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plan/reshape.h"
#include "plans/linalg.h"

ISA_DECLARE(MapKernel, relu_kernel);
ISA_DECLARE(MapKernel, gelu_erf_kernel);
ISA_DECLARE(MapKernel, silu_kernel);
ISA_DECLARE(MapKernel, fast_gelu_kernel);

static aclnnStatus check_options(const FeedForwardArgs *args, const MapKernel **activation)
{
    static const char *const names[] = {"relu",  "gelu",   "silu",  "fastgelu",
                                        "geglu", "swiglu", "reglu", NULL};
    const MapKernel *const kernels[] = {ISA_PICK(relu_kernel), ISA_PICK(gelu_erf_kernel),
                                        ISA_PICK(silu_kernel), ISA_PICK(fast_gelu_kernel)};
    const Tensor *const scales[] = {args->scale,
                                    args->offset,
                                    args->deqScale1,
                                    args->deqScale2,
                                    args->antiquantScale1,
                                    args->antiquantScale2,
                                    args->antiquantOffset1,
                                    args->antiquantOffset2};
    int index = 0;
    for (int i = 0; i < COUNT_OF(scales); i++)
        if (scales[i])
            return NOT_BUILT("the quantised form that %s asks for.", scales[i]->name);
    TRY(check_choice("activation", args->activation, names, &index));
    if (index >= COUNT_OF(kernels))
        return NOT_BUILT("the activation %s.", names[index]);
    *activation = kernels[index];
    return check_range("innerPrecise", args->innerPrecise, 0, 1);
}

/* Its weight and bias have a first axis of experts, if there are any. */
static aclnnStatus check_layer(const Tensor *weight, const Tensor *bias, int64_t experts,
                               int64_t inputs, int64_t outputs)
{
    TRY(check_same_shape(weight, experts ? &(Shape){3, {experts, inputs, outputs}}
                                         : &(Shape){2, {inputs, outputs}}));
    const Shape shape = reduced_shape(&weight->shape, AXIS(weight->shape.rank - 2), false);
    return bias ? check_same_shape(bias, &shape) : ACLNN_SUCCESS;
}

static aclnnStatus plan_layer(Plan *plan, const FeedForwardArgs *args, const Tensor *in,
                              const Tensor *weight, const Tensor *bias, const Tensor *out)
{
    const IntArray counts = args->expertTokens;
    const int64_t rows = in->shape.dims[0];
    if (counts.length == 0)
        return plan_product(plan, &(Product){in, weight, 1, bias, bias != NULL}, out);
    int64_t first = 0;
    for (int64_t expert = 0; expert < counts.length; expert++) {
        const int64_t start = args->tokensIndexFlag ? first : 0;
        TRY(check_range("A value of expertTokens", counts.values[expert], start,
                        start + rows - first));
        const int64_t count = counts.values[expert] - start;
        const Tensor own_weight = at_position(weight, 0, expert);
        const Tensor own_bias = bias ? at_position(bias, 0, expert) : own_weight;
        Tensor ends[] = {*in, *out};
        tensor_slice(&ends[0], 0, first, count, 1);
        tensor_slice(&ends[1], 0, first, count, 1);
        TRY(plan_product(
            plan, &(Product){&ends[0], &own_weight, 1, bias ? &own_bias : NULL, bias != NULL},
            &ends[1]));
        first += count;
    }
    return check_range("The total of expertTokens", first, rows, rows);
}

aclnnStatus plan_feed_forward(Plan *plan, const FeedForwardArgs *args)
{
    const MapKernel *activation = NULL;
    const int64_t experts = args->expertTokens.length;
    const int rank = experts ? 3 : 2;
    Tensor x = *args->x;
    TRY(check_options(args, &activation));
    TRY(check_same_dtype(args->weight1, &x));
    TRY(check_same_dtype(args->weight2, &x));
    TRY(check_rank(&x, 2, MAX_RANK));
    TRY(check_rank(args->weight1, rank, rank));
    const int64_t width = x.shape.dims[x.shape.rank - 1];
    const int64_t inner = args->weight1->shape.dims[rank - 1];
    const int64_t rows = reduced_count(&x.shape, AXIS(x.shape.rank - 1) - 1);
    TRY(DOCUMENTED_SIZE(plan, "npu_ffn", "expertTokens", "The number of experts", experts, 0, 256,
                        1));
    TRY(DOCUMENTED_SIZE(plan, "npu_ffn", "x", "The number of channels", width, 0, 65535, 1));
    TRY(DOCUMENTED_SIZE(plan, "npu_ffn", "weight1", "The number of hidden channels", inner, 0,
                        65535, 1));
    TRY(check_layer(args->weight1, args->bias1, experts, width, inner));
    TRY(check_layer(args->weight2, args->bias2, experts, inner, width));

    Tensor hidden;
    Tensor result;
    TRY(plan_reshape(plan, &x, &(Shape){2, {rows, width}}));
    TRY(plan_scratch(plan, &(Shape){2, {rows, inner}}, ACL_FLOAT, &hidden));
    TRY(plan_layer(plan, args, &x, args->weight1, args->bias1, &hidden));
    TRY(plan_map(plan, &(Map){activation, 1, {&hidden}}, ACL_FLOAT, &hidden));
    TRY(plan_output(plan, args->y, &args->x->shape, x.dtype));
    TRY(plan_result(plan, args->y, x.dtype, &result));
    Tensor flat = result;
    (void)tensor_reshape(&flat, &x.shape);
    TRY(plan_layer(plan, args, &hidden, args->weight2, args->bias2, &flat));
    return plan_copy(plan, &result, args->y);
}
