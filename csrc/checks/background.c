/* Failures on a thread that hands in work and never waits for it. Such a thread works off a
 * framework's queue: its errors reach the program late or never, and what follows may be dropped.
 */
#include <sys/prctl.h>
#include <unistd.h>

#include "checks/checks.h"
#include "checks/finding.h"

static _Thread_local bool has_waited;
static _Thread_local bool has_failed;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool hands_in_work(const char *name)
{
    return starts_with(name, "aclnn") || starts_with(name, "aclop") || strstr(name, "Async") ||
           starts_with(name, "aclrtRecordEvent") || starts_with(name, "aclrtStreamWaitEvent");
}

void checks_call_began(const char *name)
{
    /* Every call comes by here, and one letter rules out most. */
    if (name[strlen("aclrt")] == 'S' && !has_waited)
        has_waited = starts_with(name, "aclrtSynchronize");
}

void checks_call_failed(const char *message)
{
    if (has_waited || has_failed || !hands_in_work(call_name()) || gettid() == getpid())
        return;
    has_failed = true;
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    shim_report((Finding){.rule = RULE_BACKGROUND_FAILURE},
                "Thread %s failed, and may skip later work: %.900s", thread, message);
}
