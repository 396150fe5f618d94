/* Hyper-connections: a residual connection of several streams, which a small matrix mixes. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/formula.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plans/activation.h"
#include "plans/linalg.h"

FORMULA(share, 3, a / (b + c));

enum { MOST_ITERATIONS = 100 };

static Tensor transposed(const Tensor *tensor)
{
    Tensor view = *tensor;
    tensor_move_axis(&view, view.shape.rank - 1, view.shape.rank - 2);
    return view;
}

static aclnnStatus check_streams(const MhcPostArgs *args, Shape *mixing)
{
    TRY(check_rank(args->x, 3, 4));
    TRY(check_same_dtype(args->hOut, args->x));
    const int last = args->x->shape.rank - 1;
    const Shape layer = reduced_shape(&args->x->shape, AXIS(last - 1), false);
    const Shape weights = reduced_shape(&args->x->shape, AXIS(last), false);
    *mixing = args->x->shape;
    mixing->dims[last] = mixing->dims[last - 1];
    TRY(check_same_shape(args->hOut, &layer));
    TRY(check_same_shape(args->hPost, &weights));
    return args->hRes ? check_same_shape(args->hRes, mixing) : ACLNN_SUCCESS;
}

static aclnnStatus plan_plain_product(Plan *plan, Tensor a, Tensor b, Tensor out)
{
    return plan_product(plan, &(Product){.a = &a, .b = &b, .alpha = 1}, &out);
}

aclnnStatus plan_mhc_post(Plan *plan, const MhcPostArgs *args)
{
    Shape mixing;
    Tensor mixed = *args->x;
    TRY(check_streams(args, &mixing));
    TRY(plan_output(plan, args->out, &args->x->shape, args->x->dtype));
    if (args->hRes) {
        TRY(plan_scratch(plan, &args->x->shape, ACL_FLOAT, &mixed));
        TRY(plan_plain_product(plan, transposed(args->hRes), *args->x, mixed));
    }
    const Tensor weights = with_axis(args->hPost, mixing.rank - 1);
    const Tensor layer = with_axis(args->hOut, mixing.rank - 2);
    return PLAN_FORMULA(plan, args->out, formula_add_product, &mixed, &weights, &layer);
}

aclnnStatus plan_mhc_post_backward(Plan *plan, const MhcPostBackwardArgs *args)
{
    const Tensor *grad = args->gradOutput;
    Shape mixing;
    TRY(check_streams(&(MhcPostArgs){args->x, args->hRes, args->hOut, args->hPost, NULL}, &mixing));
    TRY(check_same_dtype(grad, args->x));
    TRY(check_same_shape(grad, &args->x->shape));
    TRY(plan_output(plan, args->gradX, &grad->shape, grad->dtype));
    TRY(plan_output(plan, args->gradHRes, &mixing, ACL_FLOAT));
    TRY(plan_output(plan, args->gradHOut, &args->hOut->shape, grad->dtype));
    TRY(plan_output(plan, args->gradHPost, &args->hPost->shape, ACL_FLOAT));
    const int last = mixing.rank - 1;
    TRY(plan_plain_product(plan, with_axis(args->hPost, last - 1), *grad,
                           with_axis(args->gradHOut, last - 1)));
    TRY(plan_plain_product(plan, *grad, with_axis(args->hOut, last),
                           with_axis(args->gradHPost, last)));
    if (!args->hRes) {
        TRY(plan_fill(plan, 0, args->gradHRes));
        return plan_copy(plan, grad, args->gradX);
    }
    TRY(plan_plain_product(plan, *args->x, transposed(grad), *args->gradHRes));
    return plan_plain_product(plan, *args->hRes, *grad, *args->gradX);
}

aclnnStatus plan_mhc_sinkhorn(Plan *plan, const MhcSinkhornArgs *args)
{
    const Tensor *const records[] = {args->normOut, args->sumOut};
    for (int i = 0; i < COUNT_OF(records); i++)
        if (records[i] && records[i]->dtype != ACL_DT_UNDEFINED && tensor_count(records[i]) > 0)
            return NOT_BUILT("%s.", records[i]->name);
    TRY(check_range("numIters", args->numIters, 1, MOST_ITERATIONS));
    TRY(check_rank(args->x, 3, 4));
    const int last = args->x->shape.rank - 1;
    Shape shape = args->x->shape;
    shape.dims[last] = shape.dims[last - 1];
    TRY(check_same_shape(args->x, &shape));
    TRY(DOCUMENTED_SIZE(plan, "npu_mhc_sinkhorn", "x", "The number of streams", shape.dims[last], 4,
                        8, 2));
    TRY(plan_output(plan, args->output, &shape, ACL_FLOAT));

    Tensor margin;
    Tensor shares;
    Tensor totals;
    TRY(plan_real_scalar(plan, "eps", args->eps, &margin));
    TRY(plan_dense(plan, args->x, ACL_DOUBLE, &shares));
    TRY(plan_softmax(plan, &(SoftmaxArgs){&shares, last, &shares, .is_log = false}));
    TRY(PLAN_FORMULA(plan, &shares, formula_sum, &shares, &margin));
    shape.rank--;
    TRY(plan_scratch(plan, &shape, ACL_DOUBLE, &totals));
    for (int64_t step = 1; step < 2 * args->numIters; step++) {
        const int axis = last - (int)(step % 2);
        const Tensor divisors = with_axis(&totals, axis);
        TRY(plan_reduce(plan, REDUCE_SUM, &shares, AXIS(axis), &totals));
        TRY(PLAN_FORMULA(plan, &shares, share, &shares, &divisors, &margin));
    }
    return plan_copy(plan, &shares, args->output);
}
