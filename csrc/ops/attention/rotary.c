/* Rotary position embedding: the channels form pairs, and each pair is turned by an angle. */
#include "plan/attributes.h"
#include "plan/documented.h"
#include "plan/elementwise.h"
#include "plan/reduce.h"
#include "plans/attention.h"

ISA_DECLARE(MapKernel, sum_of_products_kernel);
ISA_DECLARE(MapKernel, difference_of_products_kernel);

typedef enum { MODE_HALF, MODE_INTERLEAVE, MODE_QUARTER, MODE_INTERLEAVE_HALF } Mode;

typedef struct {
    Tensor first;
    Tensor second;
} Pairs;

static Pairs pairs_of(const Tensor *tensor, Mode mode)
{
    const int last = tensor->shape.rank - 1;
    const int64_t count = tensor->shape.dims[last] / 2;
    const int64_t step = mode == MODE_HALF ? 1 : 2;
    Pairs pairs = {*tensor, *tensor};
    tensor_slice(&pairs.first, last, 0, count, step);
    tensor_slice(&pairs.second, last, mode == MODE_HALF ? count : 1, count, step);
    return pairs;
}

static aclnnStatus check_rotation(const Tensor *x, const Tensor *cos, const Tensor *sin,
                                  int64_t mode)
{
    TRY(check_range("mode", mode, 0, MODE_INTERLEAVE_HALF));
    if (mode > MODE_INTERLEAVE)
        return NOT_BUILT("the %s mode.", mode == MODE_QUARTER ? "quarter" : "interleave-half");
    TRY(check_same_dtype(cos, x));
    TRY(check_same_dtype(sin, x));
    TRY(check_rank(x, 3, 4));
    TRY(check_rank(cos, x->shape.rank, x->shape.rank));
    TRY(check_same_shape(sin, &cos->shape));
    const int last = x->shape.rank - 1;
    if (x->shape.dims[last] % 2 != 0 || cos->shape.dims[last] != x->shape.dims[last])
        return shim_fail(RULE_SHAPE_MISMATCH,
                         "%s has shape %s and cos %s, expected one even extent on their last axes.",
                         x->name, shape_text(&x->shape).chars, shape_text(&cos->shape).chars);
    return shim_observed(check_broadcast_to(cos, x), "a public report on ApplyRotaryPosEmb");
}

/* out = a b + sign c d */
static aclnnStatus plan_products(Plan *plan, const Tensor *a, const Tensor *b, int sign,
                                 const Tensor *c, const Tensor *d, const Tensor *out)
{
    const MapKernel *kernel =
        sign > 0 ? ISA_PICK(sum_of_products_kernel) : ISA_PICK(difference_of_products_kernel);
    return plan_map(plan, &(Map){kernel, 4, {a, b, c, d}}, ACL_FLOAT, out);
}

static aclnnStatus plan_rotation(Plan *plan, const Tensor *in, const Tensor *cos, const Tensor *sin,
                                 Mode mode, const Tensor *out)
{
    const Pairs x = pairs_of(in, mode);
    const Pairs c = pairs_of(cos, mode);
    const Pairs s = pairs_of(sin, mode);
    const Pairs y = pairs_of(out, mode);
    TRY(plan_products(plan, &x.first, &c.first, -1, &x.second, &s.first, &y.first));
    return plan_products(plan, &x.second, &c.second, 1, &x.first, &s.second, &y.second);
}

aclnnStatus plan_rotary(Plan *plan, const RotaryArgs *args)
{
    TRY(check_rotation(args->x, args->cos, args->sin, args->mode));
    TRY(plan_output(plan, args->yOut, &args->x->shape, args->x->dtype));
    return plan_rotation(plan, args->x, args->cos, args->sin, (Mode)args->mode, args->yOut);
}

aclnnStatus plan_apply_rotary(Plan *plan, const ApplyRotaryArgs *args)
{
    static const char *const modes[] = {"half", "interleave", "quarter", NULL};
    enum { LAYOUT_BSND = 1, LAYOUT_TND = 4 };
    int mode = 0;
    TRY(check_choice("rotaryMode", args->rotaryMode, modes, &mode));
    TRY(check_range("layout", args->layout, LAYOUT_BSND, LAYOUT_TND));
    const int rank = args->layout == LAYOUT_TND ? 3 : 4;
    const Tensor *const inputs[] = {args->queryRef, args->keyRef};
    for (int i = 0; i < COUNT_OF(inputs); i++) {
        const Tensor out = tensor_as_output(inputs[i]);
        TRY(check_rank(inputs[i], rank, rank));
        TRY(check_rotation(inputs[i], args->cos, args->sin, mode));
        TRY(plan_rotation(plan, inputs[i], args->cos, args->sin, (Mode)mode, &out));
    }
    return ACLNN_SUCCESS;
}

static aclnnStatus plan_angle_grads(Plan *plan, const RotaryGradArgs *args, Pairs dy)
{
    const Mode mode = (Mode)args->mode;
    Tensor terms;
    Tensor zero;
    TRY(check_same_dtype(args->x, args->dy));
    TRY(check_same_shape(args->x, &args->dy->shape));
    TRY(plan_output(plan, args->dcosOut, &args->cos->shape, args->cos->dtype));
    TRY(plan_output(plan, args->dsinOut, &args->sin->shape, args->sin->dtype));
    TRY(plan_scratch(plan, &args->dy->shape, ACL_FLOAT, &terms));
    TRY(plan_real_scalar(plan, "zero", 0, &zero));
    const Pairs x = pairs_of(args->x, mode);
    const Pairs term = pairs_of(&terms, mode);
    TRY(plan_products(plan, &zero, &zero, 1, args->dy, args->x, &terms));
    TRY(plan_sum_to(plan, &terms, args->dcosOut));
    TRY(plan_products(plan, &zero, &zero, -1, &dy.first, &x.second, &term.first));
    TRY(plan_products(plan, &zero, &zero, 1, &dy.second, &x.first, &term.second));
    return plan_sum_to(plan, &terms, args->dsinOut);
}

aclnnStatus plan_rotary_grad(Plan *plan, const RotaryGradArgs *args)
{
    const Mode mode = (Mode)args->mode;
    TRY(check_rotation(args->dy, args->cos, args->sin, args->mode));
    TRY(plan_output(plan, args->dxOut, &args->dy->shape, args->dy->dtype));
    const Pairs dy = pairs_of(args->dy, mode);
    const Pairs c = pairs_of(args->cos, mode);
    const Pairs s = pairs_of(args->sin, mode);
    const Pairs dx = pairs_of(args->dxOut, mode);
    TRY(plan_products(plan, &dy.first, &c.first, 1, &dy.second, &s.second, &dx.first));
    TRY(plan_products(plan, &dy.second, &c.second, -1, &dy.first, &s.first, &dx.second));
    if (!args->x)
        return ACLNN_SUCCESS;
    if (!args->dcosOut || !args->dsinOut)
        return shim_fail(RULE_NULL_ARGUMENT, "dcosOut or dsinOut is null, and x asks for both.");
    return plan_angle_grads(plan, args, dy);
}
