/* What surrounds every API call: the lock, errors, the heap and handles.
 *
 * One lock guards all bookkeeping. The generated entry points take it and call api_NAME. It is
 * let go only to wait, to run a task and to call the user back, so unless a comment says
 * otherwise, every function in runtime/, base/, checks/ and plan/ runs under it. */
#pragma once

#include <time.h>

#include "acl/acl_base.h"
#include "aclnn/opdev/op_errno.h"
#include "catalog.h"
#include "common/text.h"

typedef struct Call {
    const char *name;
    struct Call *outer; /* a callback may call the API again */
} Call;

SHARED void shim_call_begin(Call *call, const char *name);
SHARED void shim_call_end(Call *call);
const char *call_name(void);
bool call_is_in_callback(void);

void lock_acquire(void);
void lock_release(void);
void lock_wake_waiters(void);
/* How often that was called: a waiter that let go of the lock sees from it what it missed. */
uint64_t lock_change_count(void);
/* Lets go of the lock until woken, or until clock_now() reaches the deadline. */
void lock_wait(int64_t deadline);
int64_t clock_now(void); /* nanoseconds */
#define NEVER INT64_MAX

/* Brackets work outside the lock that a fork must not cut in two. */
void work_begin(void);
void work_end(void);

/* Keeps the reason for aclGetRecentErrMsg, and returns the rule's status. */
SHARED PRINTF_LIKE(2) int shim_fail(Rule rule, const char *format, ...);
SHARED Rule shim_recent_rule(void);

#define REQUIRE(pointer, rule)                                                                     \
    do {                                                                                           \
        if ((pointer) == NULL)                                                                     \
            return shim_fail(rule, #pointer " is null.");                                          \
    } while (0)

/* The one allocator. On failure it keeps a reason and returns null: return OUT_OF_MEMORY. */
SHARED void *shim_alloc(size_t size);
SHARED void shim_free(void *memory);
/* For tables and caches that live as long as the process, and so are no leak. */
SHARED void *shim_realloc_permanent(void *memory, size_t size);
#define OUT_OF_MEMORY ACL_ERROR_RT_MEMORY_ALLOCATION

/* For tests: fails the nth allocation from now, and with `persistent` all later ones. */
SHARED void shim_heap_fail_at(int64_t nth, bool persistent);
SHARED int64_t shim_heap_live_count(void);

typedef enum {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_PHYSICAL,
    HANDLE_GRAPH,
    HANDLE_TENSOR,
    HANDLE_SCALAR,
    HANDLE_INT_ARRAY,
    HANDLE_FLOAT_ARRAY,
    HANDLE_BOOL_ARRAY,
    HANDLE_TENSOR_LIST,
    HANDLE_SCALAR_LIST,
    HANDLE_EXECUTOR,
    HANDLE_KIND_COUNT,
} HandleKind;

/* Null when out of memory. */
SHARED void *shim_handle_open(HandleKind kind, void *object);
/* Null unless the handle is live and of that kind. */
SHARED void *shim_handle_find(HandleKind kind, const void *handle);
SHARED void shim_handle_close(const void *handle);
/* Fails with `rule`, saying why shim_handle_find did not know the argument `name`. */
SHARED int shim_handle_fail(Rule rule, HandleKind kind, const void *handle, const char *name);
