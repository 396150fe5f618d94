/* Failures on a thread that only works off a framework's queue. Its errors reach the program late
 * or never, and what follows may be dropped. */
#include <sys/prctl.h>
#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/finding.h"
#include "runtime/listener.h"
#include "runtime/stack.h"

static _Thread_local bool has_failed;

/* In Python a failure is an exception or a return value, in the user's own code. */
__attribute__((noinline)) static void judge_failure(void)
{
    if (call_thread()->answers_for_itself || has_failed || kernel_thread_id() == getpid() ||
        thread_runs_python())
        return;
    has_failed = true;
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    shim_report((Finding){.rule = RULE_BACKGROUND_FAILURE},
                "Thread %s failed, and may skip later work: %.900s", thread,
                api_aclGetRecentErrMsg());
}

static void judge_call(const Call *call, int status)
{
    if (call->function->traits & (API_WAITS | API_OWNS))
        call->thread->answers_for_itself = true;
    else if (status != ACL_SUCCESS && (call->function->traits & API_SUBMITS))
        judge_failure();
}
LISTEN(call_ended, judge_call)
