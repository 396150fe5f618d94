/* GELU's two forms, and the gated linear units: half of a tensor times a function of the other. */
#include "plan/attributes.h"
#include "plan/elementwise.h"
#include "plans/activation.h"

#define DECLARE_GATE(name)                                                                         \
    ISA_DECLARE(MapKernel, name##_kernel);                                                         \
    ISA_DECLARE(MapKernel, name##_gated_kernel);                                                   \
    ISA_DECLARE(MapKernel, name##_gated_backward_kernel)
DECLARE_GATE(sigmoid);
DECLARE_GATE(silu);
DECLARE_GATE(gelu_erf);
DECLARE_GATE(gelu_tanh);
ISA_DECLARE(MapKernel, gelu_erf_backward_kernel);
ISA_DECLARE(MapKernel, gelu_tanh_backward_kernel);
ISA_DECLARE(MapKernel, mul_kernel);

typedef struct {
    const MapKernel *alone;
    const MapKernel *gated;
    const MapKernel *backward;
    bool is_first; /* which half goes through the function */
} Gate;

#define GATE(name, is_first)                                                                       \
    ((Gate){ISA_PICK(name##_kernel), ISA_PICK(name##_gated_kernel),                                \
            ISA_PICK(name##_gated_backward_kernel), is_first})

static const char *const GELU_FORMS[] = {"none", "tanh", NULL};

static aclnnStatus choose_gelu(int64_t approximate, bool is_first, Gate *gate)
{
    *gate = approximate ? GATE(gelu_tanh, is_first) : GATE(gelu_erf, is_first);
    return check_range("approximate", approximate, 0, 1);
}

aclnnStatus plan_gelu_v2(Plan *plan, const GeluV2Args *args)
{
    Gate gelu;
    TRY(choose_gelu(args->approximate, true, &gelu));
    return plan_elementwise(plan, &(Map){gelu.alone, 1, {args->x}}, RESULT_TENSORS, args->y);
}

aclnnStatus plan_gelu_backward_v2(Plan *plan, const GeluBackwardV2Args *args)
{
    int is_tanh = 0;
    TRY(check_choice("approximate", args->approximate, GELU_FORMS, &is_tanh));
    const Map map = {is_tanh ? ISA_PICK(gelu_tanh_backward_kernel)
                             : ISA_PICK(gelu_erf_backward_kernel),
                     2,
                     {args->gradOutput, args->self}};
    return plan_elementwise(plan, &map, RESULT_TENSORS, args->gradInput);
}

typedef struct {
    Tensor gate;
    Tensor factor;
} Halves;

static aclnnStatus split(const Tensor *whole, int64_t dim, bool is_gate_first, Halves *halves)
{
    int axis = 0;
    TRY(check_rank(whole, 1, MAX_RANK));
    TRY(check_dim(whole, dim, &axis));
    const int64_t half = whole->shape.dims[axis] / 2;
    if (whole->shape.dims[axis] % 2 != 0)
        return shim_fail(RULE_AXIS_ODD, "%s has shape %s, whose axis %d cannot be halved.",
                         whole->name, shape_text(&whole->shape).chars, axis);
    *halves = (Halves){*whole, *whole};
    tensor_slice(&halves->gate, axis, is_gate_first ? 0 : half, half, 1);
    tensor_slice(&halves->factor, axis, is_gate_first ? half : 0, half, 1);
    return ACLNN_SUCCESS;
}

/* `activated`, if given, gets the function of the gate by itself. */
static aclnnStatus plan_gated(Plan *plan, Gate gate, const Tensor *self, int64_t dim, Tensor *out,
                              Tensor *activated)
{
    Halves in = {0};
    TRY(split(self, dim, gate.is_first, &in));
    TRY(plan_elementwise_in(plan, &(Map){gate.gated, 2, {&in.gate, &in.factor}}, self->dtype, out));
    if (!activated)
        return ACLNN_SUCCESS;
    return plan_elementwise_in(plan, &(Map){gate.alone, 1, {&in.gate}}, self->dtype, activated);
}

static aclnnStatus plan_gated_backward(Plan *plan, Gate gate, const Tensor *gradient,
                                       const Tensor *self, const Tensor *activated, int64_t dim,
                                       Tensor *out)
{
    Halves in = {0};
    Halves to = {0};
    TRY(split(self, dim, gate.is_first, &in));
    TRY(check_same_dtype(gradient, self));
    TRY(check_same_dtype(activated, self));
    TRY(check_same_shape(gradient, &in.gate.shape));
    if (activated)
        TRY(check_same_shape(activated, &in.gate.shape));
    TRY(plan_output(plan, out, &self->shape, self->dtype));
    TRY(split(out, dim, gate.is_first, &to));
    TRY(plan_map(plan, &(Map){gate.backward, 3, {&in.gate, &in.factor, gradient}}, self->dtype,
                 &to.gate));
    const Map of_factor = activated ? (Map){ISA_PICK(mul_kernel), 2, {activated, gradient}}
                                    : (Map){gate.gated, 2, {&in.gate, gradient}};
    return plan_map(plan, &of_factor, self->dtype, &to.factor);
}

aclnnStatus plan_glu(Plan *plan, const GluArgs *args)
{
    return plan_gated(plan, GATE(sigmoid, false), args->self, args->dim, args->out, NULL);
}

aclnnStatus plan_glu_backward(Plan *plan, const GluBackwardArgs *args)
{
    return plan_gated_backward(plan, GATE(sigmoid, false), args->gradOut, args->self, NULL,
                               args->dim, args->out);
}

aclnnStatus plan_swi_glu(Plan *plan, const SwiGluArgs *args)
{
    return plan_gated(plan, GATE(silu, true), args->x, args->dim, args->out, NULL);
}

aclnnStatus plan_swi_glu_grad(Plan *plan, const SwiGluGradArgs *args)
{
    return plan_gated_backward(plan, GATE(silu, true), args->yGrad, args->x, NULL, args->dim,
                               args->out);
}

aclnnStatus plan_gelu_mul(Plan *plan, const GeluMulArgs *args)
{
    int form = 0;
    Gate gelu;
    TRY(check_choice("approximate", args->approximate, GELU_FORMS, &form));
    TRY(choose_gelu(form, true, &gelu));
    return plan_gated(plan, gelu, args->x, -1, args->out, NULL);
}

aclnnStatus plan_ge_glu_v3(Plan *plan, const GeGluV3Args *args)
{
    Gate gelu;
    TRY(choose_gelu(args->approximate, args->activateLeft, &gelu));
    return plan_gated(plan, gelu, args->self, args->dim, args->out, args->outGelu);
}

aclnnStatus plan_ge_glu_v3_backward(Plan *plan, const GeGluV3BackwardArgs *args)
{
    Gate gelu;
    TRY(choose_gelu(args->approximate, args->activateLeft, &gelu));
    return plan_gated_backward(plan, gelu, args->gradOutput, args->self, args->gelu, args->dim,
                               args->gradInput);
}
