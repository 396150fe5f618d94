/* A fault reaches a program only as the status of a synchronise, which many ignore. */
#include "runtime/finding.h"
#include "runtime/listener.h"

static void report_fault(const Task *task, const Fault *fault)
{
    if (task->injected_status || fault->is_reported)
        return;
    if (!task->stray)
        shim_report((Finding){.rule = RULE_STREAM_FAULT, .call = task->origin}, "%.900s (rule %s)",
                    fault->message.chars, rule_id(fault->rule));
    else if (task->strays_late) /* any other was reported when it was submitted */
        shim_report(finding_about(fault->rule, task, task->stray), "%s", fault->message.chars);
}
LISTEN(task_faulted, report_fault)
