#include "plan/elementwise.h"
#include "plans/shape.h"

aclnnStatus plan_inplace_copy(Plan *plan, const InplaceCopyArgs *args)
{
    TRY(check_broadcast_to(args->src, args->selfRef));
    return plan_copy(plan, args->src, args->selfRef);
}
