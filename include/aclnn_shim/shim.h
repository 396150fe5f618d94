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

/* A policy for aclrtMalloc: device memory that the host may read and write too. */
#define ACLSHIM_MEM_MALLOC_OPEN_TO_HOST ((aclrtMemMallocPolicy)0x1fff)

/* What one rule found in one argument, at one place of the program. No text is null. A later
 * release may add members at the end. */
typedef struct aclshimFinding {
    const char *rule;
    const char *call; /* the function, such as "aclnnAdd" */
    const char *site; /* where it was called, as "module+0xOFFSET" or "script.py:LINE" */
    const char *argument;
    const char *origin; /* the call that the memory or the leaked object came from */
    const char *message;
    uint64_t address; /* where the allocation starts, or else the caller's pointer */
    uint64_t size;    /* of the allocation; 0 if there is none */
    int64_t begin;    /* the bytes concerned, counted from address */
    int64_t end;
    uint64_t count;    /* how often it was found; the rest describes the first time */
    const char *stack; /* of the call, innermost first: a line such as "main.c:12" for each frame */
    const char *origin_stack;
} aclshimFinding;

/* All findings of the process since they were last cleared, repeats included. */
ACL_FUNC_VISIBILITY uint64_t aclshimGetFindingCount(void);
/* Oldest first, and null after the last. Valid until the findings are cleared. */
ACL_FUNC_VISIBILITY const aclshimFinding *aclshimGetFinding(size_t index);
ACL_FUNC_VISIBILITY aclError aclshimClearFindings(void);

/* Leaks of one part of a program, such as a test. The second reports, as findings, what was made
 * since the first and is still live. */
ACL_FUNC_VISIBILITY aclError aclshimMarkLeaks(void);
ACL_FUNC_VISIBILITY aclError aclshimReportLeaks(void);
/* The same for a language binding, whose objects release themselves: it leaves out what the calling
 * library made. */
ACL_FUNC_VISIBILITY aclError aclshimReportOthersLeaks(void);

/* How often a device's fault was returned by no call. One that a reset cleared stays counted. */
ACL_FUNC_VISIBILITY uint64_t aclshimGetUnreadFaultCount(void);

#ifdef __cplusplus
}
#endif

#endif
