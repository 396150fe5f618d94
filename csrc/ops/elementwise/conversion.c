/* Plans that change the dtype. */
#include "plan/elementwise.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, angle_kernel);
ISA_DECLARE(MapKernel, cartesian_kernel);
ISA_DECLARE(MapKernel, polar_kernel);

aclnnStatus plan_cast(Plan *plan, const CastArgs *args)
{
    TRY(plan_output(plan, args->out, &args->self->shape, args->dtype));
    return plan_copy(plan, args->self, args->out);
}

static Tensor real_part(const Tensor *tensor)
{
    Tensor view = *tensor;
    view.dtype = tensor->dtype == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
    for (int axis = 0; axis < view.shape.rank; axis++)
        view.strides[axis] *= 2;
    return view;
}

aclnnStatus plan_real(Plan *plan, const RealArgs *args)
{
    const bool is_complex = dtype_kind(args->self->dtype) == KIND_COMPLEX;
    const Tensor real = is_complex ? real_part(args->self) : *args->self;
    TRY(plan_output(plan, args->out, &real.shape, real.dtype));
    return plan_copy(plan, &real, args->out);
}

aclnnStatus plan_angle(Plan *plan, const AngleArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    const aclDataType result = dtype_kind(dtype) == KIND_FLOAT ? dtype : ACL_FLOAT;
    TRY(plan_output(plan, args->out, &args->self->shape, result));
    return plan_map(plan, &(Map){ISA_PICK(angle_kernel), 1, {args->self}},
                    dtype_kind(dtype) == KIND_COMPLEX ? ACL_COMPLEX128 : result, args->out);
}

/* A complex output of two real inputs. */
static aclnnStatus plan_from_parts(Plan *plan, const Map *map, Tensor *out)
{
    const aclDataType dtype = map->inputs[0]->dtype;
    TRY(check_same_dtype(map->inputs[1], map->inputs[0]));
    Shape shape;
    TRY(check_broadcast(map->inputs, 2, &shape));
    TRY(plan_output(plan, out, &shape, dtype == ACL_DOUBLE ? ACL_COMPLEX128 : ACL_COMPLEX64));
    return plan_map(plan, map, dtype, out);
}

aclnnStatus plan_complex(Plan *plan, const ComplexArgs *args)
{
    return plan_from_parts(plan, &(Map){ISA_PICK(cartesian_kernel), 2, {args->real, args->imag}},
                           args->out);
}

aclnnStatus plan_polar(Plan *plan, const PolarArgs *args)
{
    return plan_from_parts(plan, &(Map){ISA_PICK(polar_kernel), 2, {args->input, args->angle}},
                           args->out);
}
