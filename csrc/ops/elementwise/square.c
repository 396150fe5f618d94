#include "plan/elementwise.h"
#include "plans/elementwise.h"

ISA_DECLARE(MapKernel, mul_kernel);

aclnnStatus plan_square(Plan *plan, const SquareArgs *args)
{
    return plan_elementwise(plan, &(Map){ISA_PICK(mul_kernel), 2, {args->self, args->self}},
                            RESULT_PROMOTED, args->out);
}
