/* Plans that change the dtype. */
#include "plan/elementwise.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, polar_real_kernel);
ISA_DECLARE(MapKernel, polar_imaginary_kernel);

aclnnStatus plan_cast(Plan *plan, const CastArgs *args)
{
    TRY(plan_output(plan, args->out, &args->self->shape, args->dtype));
    return plan_copy(plan, args->self, args->out);
}

typedef enum { REAL_PART, IMAGINARY_PART } Part;

static Tensor part_of(const Tensor *tensor, Part part)
{
    Tensor view = *tensor;
    view.dtype = tensor->dtype == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
    view.offset += part == IMAGINARY_PART ? dtype_size(view.dtype) : 0;
    for (int axis = 0; axis < view.shape.rank; axis++)
        view.strides[axis] *= 2;
    return view;
}

aclnnStatus plan_real(Plan *plan, const RealArgs *args)
{
    const bool is_complex = dtype_kind(args->self->dtype) == KIND_COMPLEX;
    const Tensor real = is_complex ? part_of(args->self, REAL_PART) : *args->self;
    TRY(plan_output(plan, args->out, &real.shape, real.dtype));
    return plan_copy(plan, &real, args->out);
}

/* States a complex output of two real inputs, and returns its two parts. */
static aclnnStatus plan_parts(Plan *plan, const Tensor *const *inputs, Tensor *out, Tensor *parts)
{
    TRY(check_same_dtype(inputs[1], inputs[0]));
    Shape shape;
    TRY(check_broadcast(inputs, 2, &shape));
    TRY(plan_output(plan, out, &shape,
                    inputs[0]->dtype == ACL_DOUBLE ? ACL_COMPLEX128 : ACL_COMPLEX64));
    parts[REAL_PART] = part_of(out, REAL_PART);
    parts[IMAGINARY_PART] = part_of(out, IMAGINARY_PART);
    return ACLNN_SUCCESS;
}

aclnnStatus plan_complex(Plan *plan, const ComplexArgs *args)
{
    Tensor parts[2];
    TRY(plan_parts(plan, (const Tensor *[]){args->real, args->imag}, args->out, parts));
    TRY(plan_copy(plan, args->real, &parts[REAL_PART]));
    return plan_copy(plan, args->imag, &parts[IMAGINARY_PART]);
}

aclnnStatus plan_polar(Plan *plan, const PolarArgs *args)
{
    Tensor parts[2];
    Map map = {ISA_PICK(polar_real_kernel), 2, {args->input, args->angle}};
    TRY(plan_parts(plan, map.inputs, args->out, parts));
    TRY(plan_map(plan, &map, args->input->dtype, &parts[REAL_PART]));
    map.kernel = ISA_PICK(polar_imaginary_kernel);
    return plan_map(plan, &map, args->input->dtype, &parts[IMAGINARY_PART]);
}
