/* RMS norms whose results are quantised. Nothing is rounded to 16 bits on the way. */
#include "ops/quantize/codes.h"
#include "plan/attributes.h"
#include "plans/norm.h"
#include "plans/quantize.h"

ISA_DECLARE(MapKernel, shifted_kernel);

typedef struct {
    const Tensor *x;
    const Tensor *residual;
    const Tensor *gamma;
    const Tensor *beta;
    double epsilon;
    Tensor *sum; /* these two are outputs, and may be null */
    Tensor *rstd;
} Norm;

static aclnnStatus plan_plus(Plan *plan, const Tensor *x, const Tensor *term, Tensor *sum)
{
    if (!term)
        return plan_dense(plan, x, ACL_FLOAT, sum);
    TRY(plan_scratch(plan, &x->shape, ACL_FLOAT, sum));
    return plan_map(plan, &(Map){ISA_PICK(shifted_kernel), 2, {x, term}}, ACL_FLOAT, sum);
}

/* Into new FLOAT scratch. */
static aclnnStatus plan_normalized(Plan *plan, const Norm *norm, Tensor *values)
{
    Tensor sum;
    Tensor gamma;
    Tensor scaled = OPEN_SCRATCH;
    TRY(check_same_dtype(norm->residual, norm->x));
    TRY(check_same_dtype(norm->gamma, norm->x));
    TRY(check_same_dtype(norm->beta, norm->x));
    if (norm->residual)
        TRY(check_same_shape(norm->residual, &norm->x->shape));
    if (norm->beta)
        TRY(check_same_shape(norm->beta, &norm->gamma->shape));
    TRY(plan_output(plan, norm->sum, &norm->x->shape, norm->x->dtype));
    TRY(plan_plus(plan, norm->x, norm->residual, &sum));
    TRY(plan_dense(plan, norm->gamma, ACL_FLOAT, &gamma));
    sum.name = norm->x->name;
    TRY(plan_rms_norm(plan, &(RmsNormArgs){&sum, &gamma, norm->epsilon, &scaled, norm->rstd, 0}));
    TRY(plan_plus(plan, &scaled, norm->beta, values));
    return plan_copy(plan, &sum, norm->sum);
}

/* It has one element, or the shape of gamma. */
static aclnnStatus check_like_gamma(const Tensor *tensor, const Tensor *gamma)
{
    if (!tensor || (tensor_count(tensor) == 1 && tensor->shape.rank <= 1))
        return ACLNN_SUCCESS;
    return check_same_shape(tensor, &gamma->shape);
}

aclnnStatus plan_add_rms_norm_quant(Plan *plan, const AddRmsNormQuantArgs *args)
{
    const Norm norm = {args->x1,      args->x2,   args->gamma, args->betaOptional,
                       args->epsilon, args->xOut, NULL};
    const Tensor *const scales[] = {args->scales1, args->scales2Optional};
    const Tensor *const zero_points[] = {args->zeroPoints1Optional, args->zeroPoints2Optional};
    Tensor *const outputs[] = {args->y1Out, args->y2Out};
    const bool has_second =
        scales[1] || (outputs[1] && shapes_equal(&outputs[1]->shape, &args->x1->shape));
    Tensor scale;
    Tensor values;
    TRY(check_range("axis", args->axis, -1, -1));
    TRY(plan_normalized(plan, &norm, &values));
    for (int i = 0; i < 1 + has_second; i++) {
        if (!outputs[i])
            return shim_fail(RULE_NULL_ARGUMENT, "y2Out is null, and scales2Optional is not.");
        TRY(check_like_gamma(scales[i], args->gamma));
        TRY(check_like_gamma(zero_points[i], args->gamma));
        TRY(plan_or_number(plan, scales[i], 1, &scale));
        TRY(plan_static_codes(plan, &values, &scale, zero_points[i], args->divMode, ACL_INT8,
                              outputs[i]));
    }
    return ACLNN_SUCCESS;
}

/* A matrix of one row stands for a vector. */
static const Tensor *as_vector(const Tensor *tensor, Tensor *view)
{
    if (!tensor || tensor->shape.rank != 2 || tensor->shape.dims[0] != 1)
        return tensor;
    *view = *tensor;
    tensor_keep_axes(view, 1, 2);
    return view;
}

aclnnStatus plan_rms_norm_quant(Plan *plan, const RmsNormQuantArgs *args)
{
    Tensor views[2];
    Tensor values;
    Norm norm = {args->x, .gamma = as_vector(args->gamma, &views[0]),
                 .beta = as_vector(args->beta, &views[1]), .epsilon = args->epsilon};
    if (args->outputRstd && !args->rstd)
        return shim_fail(RULE_NULL_ARGUMENT, "rstd is null, and outputRstd asks for it.");
    norm.rstd = args->outputRstd ? args->rstd : NULL;
    TRY(check_rank(norm.gamma, 1, 1));
    TRY(check_like_gamma(args->scale, norm.gamma));
    TRY(check_like_gamma(args->offset, norm.gamma));
    TRY(plan_normalized(plan, &norm, &values));
    return plan_static_codes(plan, &values, args->scale, args->offset, args->divMode,
                             dtype_or(args->y, ACL_INT8), args->y);
}

aclnnStatus plan_add_rms_norm_dynamic_quant(Plan *plan, const AddRmsNormDynamicQuantArgs *args)
{
    const Norm norm = {args->x1,      args->x2,   args->gamma, args->betaOptional,
                       args->epsilon, args->xOut, NULL};
    const Tensor *const factors[] = {args->smoothScale1Optional, args->smoothScale2Optional};
    Tensor *const codes[] = {args->y1Out, args->y2Out};
    Tensor *const scales[] = {args->scale1Out, args->scale2Out};
    const bool unmasked[] = {true, factors[0] && factors[1]};
    const bool *is_wanted = args->outputMask.length ? args->outputMask.values : unmasked;
    Tensor values;
    Tensor smoothed;
    if (args->outputMask.length)
        TRY(check_array_length("outputMask", args->outputMask.length, 2, 2));
    if (!is_wanted[0] && !is_wanted[1])
        return shim_fail(RULE_ATTRIBUTE_RANGE, "outputMask asks for neither output.");
    TRY(check_rank(args->x1, 2, MAX_RANK));
    TRY(check_rank(args->gamma, 1, 1));
    TRY(plan_normalized(plan, &norm, &values));
    for (int i = 0; i < 2; i++) {
        if (factors[i] && !is_wanted[i])
            return shim_fail(RULE_ATTRIBUTE_RANGE, "%s is given, and its output is not asked for.",
                             factors[i]->name);
        if (!is_wanted[i])
            continue;
        if (!codes[i] || !scales[i])
            return shim_fail(RULE_NULL_ARGUMENT, "y%dOut or scale%dOut is null, and is asked for.",
                             i + 1, i + 1);
        TRY(check_same_dtype(factors[i], args->x1));
        TRY(plan_smoothed(plan, &values, factors[i], NULL, &smoothed));
        TRY(plan_dynamic_codes(plan, &smoothed, dtype_or(codes[i], ACL_INT8), codes[i], scales[i]));
    }
    return ACLNN_SUCCESS;
}
