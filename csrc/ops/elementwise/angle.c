#include <math.h>

#include "engine/loop.h"
#include "plan/elementwise.h"
#include "plans/elementwise.h"

LOOP1(real_angle, SCALAR, double, double, isnan(a) ? a : a < 0 ? acos(-1) : 0)
FOR_COMPLEX(angle, 1, carg(a))
static const MapKernel ANGLE = {.loops[ACL_DOUBLE] = real_angle, COMPLEX_LOOP(angle)};

aclnnStatus plan_angle(Plan *plan, const AngleArgs *args)
{
    const aclDataType dtype = args->self->dtype;
    const bool is_complex = dtype_kind(dtype) == KIND_COMPLEX;
    TRY(plan_output(plan, args->out, &args->self->shape,
                    dtype_kind(dtype) == KIND_FLOAT ? dtype : ACL_FLOAT));
    return plan_map(plan, &(Map){&ANGLE, 1, {args->self}}, is_complex ? ACL_COMPLEX128 : ACL_DOUBLE,
                    args->out);
}
