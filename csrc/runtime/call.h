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

/* An API function, and where in the program it was called. */
typedef struct {
    const char *name;
    const void *site;
} Origin;

typedef struct Call {
    Origin origin;
    struct Call *outer;    /* a callback may call the API again */
    struct Call **current; /* the thread's variable, which takes a call to look up */
    uint64_t serial;
    bool is_traced;
    int64_t start; /* if it is traced */
} Call;

SHARED void shim_call_begin(Call *call, const char *name, const void *site);
SHARED void shim_call_end(Call *call);
/* In an exported function, the site of its call. */
#define CALLER __builtin_return_address(0)
SHARED Origin shim_call_origin(void);
const char *call_name(void);
uint64_t call_serial(void);
bool call_is_in_callback(void);

void lock_acquire(void);
/* Gives up after a while, since exit may have been called with the lock held. */
bool lock_acquire_at_exit(void);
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
int fail_with_status(int status, Rule rule, const char *reason);
SHARED Rule shim_recent_rule(void);
SHARED int shim_recent_status(void);
const char *rule_id(Rule rule);
int rule_status(Rule rule);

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
/* For the checks and the trace, which do without: these two keep no reason. */
void *heap_try_zeroed(size_t size);
void *heap_try_realloc_permanent(void *memory, size_t size);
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
/* Whether it was once a live handle of that kind, and is one no longer. */
SHARED bool shim_handle_is_stale(HandleKind kind, const void *handle);
/* Reports a stale handle as a finding, and returns the rule's status. */
SHARED int shim_handle_refuse_stale(Rule rule, const void *handle, const char *name);
/* If it is never released, that is no leak. */
SHARED void shim_handle_excuse(const void *handle);
/* Visits each live handle that is not excused. */
void handles_visit(void (*visit)(const char *kind, Origin origin));
