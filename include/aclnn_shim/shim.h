/* Extensions that exist in aclnn-py alone. A vendor toolkit has none of them. */
#ifndef ACLNN_SHIM_SHIM_H
#define ACLNN_SHIM_SHIM_H

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes a setting, named as its ACLNN_SHIM_ variable without the prefix: "soc", "quirks"...
 * A null or empty value restores the default. A bad value changes nothing. */
ACL_FUNC_VISIBILITY aclError aclshimSetSetting(const char *name, const char *value);
/* The text of a setting, valid until that setting changes. Null for an unknown name. */
ACL_FUNC_VISIBILITY const char *aclshimGetSetting(const char *name);

/* The rule id behind aclGetRecentErrMsg, or "" if this thread has had no error. */
ACL_FUNC_VISIBILITY const char *aclshimGetRecentRule(void);

/* Lets operators use the caller's own memory as device memory. Loans may overlap. Returning one
 * first finishes the queued work that touches it. */
ACL_FUNC_VISIBILITY aclError aclshimBorrowMemory(void *ptr, size_t size);
ACL_FUNC_VISIBILITY aclError aclshimReturnMemory(void *ptr, size_t size);

#ifdef __cplusplus
}
#endif

#endif
