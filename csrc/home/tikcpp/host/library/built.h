/* Between the entry points that `aclnn build` writes and the code that all operators share. */
#pragma once

#include "aclnn_shim/operator.h"
#include "tiling/platform/platform_ascendc.h"

namespace aclshim::host
{

/* Runs one block, on the addresses of the inputs, the outputs, the workspace and the tiling data.
 */
using Entry = void(const void *addresses);

struct Built {
    aclshimOperator op;
    const char *kernel_name;
    Entry *const *entries;          /* one for each combination of dtypes */
    const fe::PlatFormInfos *chips; /* those that it runs on, and then one with no name */
};

aclnnStatus plan_call(const Built &built, aclshimPlan *plan, const aclshimArgument *arguments);

/* For `aclnn check`. If the operator was written for inputs of these ranks, shapes[0] becomes 1.
 * Then come 1 + ACLSHIM_MAX_RANK numbers for each output: its rank or -1, and its extents. */
aclnnStatus infer_shapes(const Built &built, const aclshimValue *values, int64_t *shapes);

} // namespace aclshim::host
