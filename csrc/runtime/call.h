/* What surrounds every API call: the lock, errors, the heap and handles.
 *
 * One lock guards all bookkeeping. The generated entry points take it and call api_NAME. It is
 * let go to wait, to run a plan function or a task, and to call the user back. Unless a comment
 * says otherwise, every function in runtime/, checks/, descriptors/ and executor/ runs under it. */
#pragma once

#include <time.h>

#include "acl/acl_base.h"
#include "aclnn/opdev/op_errno.h"
#include "catalog.h"
#include "common/text.h"
#include "handles.h"
#include "runtime/threads.h"

/* An API function, and where in the program it was called: see origin.h. */
typedef struct {
    const char *name;
    const void *site;
} Origin;

/* A row of catalog/functions.toml, which says what the traits mean; or a phase of an operator. */
enum { API_SUBMITS = 1, API_WAITS = 2, API_OWNS = 4, API_ALLOCATES = 8 };
typedef struct {
    const char *name;
    unsigned traits;
    int strict_status; /* what it returns for a finding that has no status of its own */
} ApiFunction;

typedef struct Call Call;

typedef struct {
    Call *call; /* the innermost */
    StackBounds stack;
    bool is_resuming;
    bool answers_for_itself; /* it has waited or made a stream, so it serves no other's queue */
} Thread;

struct Call {
    Origin origin;
    const ApiFunction *function;
    Call *outer;    /* a callback may call the API again */
    Thread *thread; /* kept, since looking it up takes a call */
    uint64_t serial;
    bool is_traced;
    int64_t start; /* if it is traced */
};

SHARED void shim_call_begin(Call *call, const ApiFunction *function, const void *site);
SHARED void shim_call_end(Call *call, int status);
/* Ends all calls of a thread that is being cancelled. */
void call_abandon(void);
Thread *call_thread(void);
/* In an exported function, the site of its call. */
#define CALLER __builtin_return_address(0)
SHARED Origin shim_call_origin(void);
/* The nanoseconds since a traced call began. */
SHARED int64_t shim_call_age(const Call *call);
const char *call_name(void);
uint64_t call_serial(void);
bool call_is_in_callback(void);

SHARED void shim_lock(void);
SHARED void shim_unlock(void);
bool lock_is_mine(void);
void lock_wake_waiters(void);
/* How often that was called: a waiter that let go of the lock sees from it what it missed. */
uint64_t lock_change_count(void);
/* Lets go of the lock until woken, or until clock_now() reaches the deadline. The thread
 * can be cancelled here, and only here and in the user's own code. */
void lock_wait(int64_t deadline);
int64_t clock_now(void); /* nanoseconds */
#define NEVER INT64_MAX

/* Brackets work outside the lock that neither a fork nor a cancellation may cut in two. It may use
 * device memory. The first returns what the second restores. */
int work_begin(void);
void work_end(int state);

/* Keeps the reason for aclGetRecentErrMsg, and returns the rule's status. It needs no lock. */
SHARED PRINTF_LIKE(2) int shim_fail(Rule rule, const char *format, ...);
int fail_with_status(int status, Rule rule, const char *reason);
/* Passes a check's status on. If that is a failure, its message now says that a device refused the
 * like in `report`. */
SHARED int shim_observed(int status, const char *report);
SHARED Rule shim_recent_rule(void);
SHARED int shim_recent_status(void);
/* How often this thread has failed. */
SHARED uint64_t shim_failure_count(void);
const char *rule_id(Rule rule);
int rule_status(Rule rule);
bool rule_is_advisory(Rule rule);

#define REQUIRE(pointer, rule)                                                                     \
    do {                                                                                           \
        if ((pointer) == NULL)                                                                     \
            return shim_fail(rule, #pointer " is null.");                                          \
    } while (0)

/* The one allocator. On failure it keeps a reason and returns null: return OUT_OF_MEMORY. */
SHARED void *shim_alloc(size_t size);
SHARED void shim_free(void *memory);
/* For tables and caches that live as long as the process, and so are no leak. It needs no lock. */
SHARED void *shim_realloc_permanent(void *memory, size_t size);
/* For the checks and the trace, which do without: these two keep no reason. */
void *heap_try_zeroed(size_t size);
void *heap_try_realloc_permanent(void *memory, size_t size);
#define OUT_OF_MEMORY ACL_ERROR_RT_MEMORY_ALLOCATION

/* For tests: fails the nth allocation from now, and with `persistent` all later ones. */
SHARED void shim_heap_fail_at(int64_t nth, bool persistent);
SHARED int64_t shim_heap_live_count(void);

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

typedef struct {
    const char *name;
    bool is_pooled;
} HandleType;
/* Visits each live handle that is not excused, and was opened by a later call than `serial`. */
void handles_visit(uint64_t serial, void (*visit)(const HandleType *type, Origin origin));
