/* Extensions of libnnopbase that exist in aclnn-py alone. */
#ifndef ACLNN_SHIM_TENSOR_H
#define ACLNN_SHIM_TENSOR_H

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An output for phase 1 to describe: it gets the result's dtype and shape, densely laid out, and
 * no memory. Give it some with aclSetOutputTensorAddr before phase 2. */
ACL_FUNC_VISIBILITY aclTensor *aclshimCreateOutputTensor(void);

#ifdef __cplusplus
}
#endif

#endif
