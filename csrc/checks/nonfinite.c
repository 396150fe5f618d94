/* Operators that make a NaN or an infinity out of finite inputs. */
#include "runtime/finding.h"
#include "runtime/float_status.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

typedef struct {
    bool inputs_were_finite;
    const Access *culprit;
} Watch;

ATTACH(Stream, Watch, watch_of)

static bool inputs_are_finite(const Task *task)
{
    for (const Access *access = task->accesses; access < task->accesses + task->access_count;
         access++)
        if ((access_is_input(access) || access->is_updated) && !access_is_finite(access))
            return false;
    return true;
}

static void watch_inputs(Stream *stream, const Task *task)
{
    *watch_of(stream) = (Watch){task->must_stay_finite && inputs_are_finite(task), NULL};
}
LISTEN(inputs_ready, watch_inputs)

static void watch_outputs(Stream *stream, const Task *task)
{
    Watch *watch = watch_of(stream);
    watch->culprit = watch->inputs_were_finite ? find_nonfinite_output(task) : NULL;
}
LISTEN(outputs_ready, watch_outputs)

static void report(Stream *stream, const Task *task)
{
    const Access *output = watch_of(stream)->culprit;
    watch_of(stream)->culprit = NULL;
    if (output && shim_settings_now()->nonfinite)
        shim_report(finding_about(RULE_NONFINITE_RESULT, task, output),
                    "%s holds a NaN or an infinity, and all inputs were finite.", output->name);
}
LISTEN(values_watched, report)
