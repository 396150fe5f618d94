/* Hyper-connections: a residual connection of several streams, which a small matrix mixes. */
#include "plan/formula.h"
#include "plan/product.h"
#include "plan/reduce.h"
#include "plans/linalg.h"

FORMULA(add_product, 3, a + (b * c));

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
    return PLAN_FORMULA(plan, args->out, add_product, &mixed, &weights, &layer);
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
