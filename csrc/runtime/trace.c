#include "runtime/trace.h"

#include "api_ascendcl.h"
#include "runtime/queue.h"
#include "runtime/settings.h"

static void begin(const char *kind, const char *name, uint64_t serial, int64_t start)
{
    const int64_t duration = clock_now() - start;
    line_begin();
    shim_line_add(",\"%s\":\"%s\",\"seq\":%" PRIu64 ",\"t\":%" PRId64 ",\"ns\":%" PRId64, kind,
                  name, serial, start, duration);
}

static void end(void)
{
    line_end();
    line_write(LOG_TRACE);
}

void shim_trace_open(const Call *call, int status)
{
    begin("call", call->origin.name, call->serial, call->start);
    shim_line_add(",\"soc\":\"%s\",\"status\":%d", shim_settings_now()->chip, status);
    if (status != 0) {
        shim_line_field("rule", api_aclshimGetRecentRule());
        shim_line_field("message", api_aclGetRecentErrMsg());
    }
    shim_line_add(",\"args\":{");
}

void shim_trace_close(void)
{
    shim_line_add("}");
    end();
}

void trace_task(const Stream *stream, const Task *task, int64_t start, const Fault *fault)
{
    begin("task", task->origin.name, task->serial, start);
    shim_line_add(",\"device\":%d,\"stream\":%d", stream->device->id, stream->id);
    if (fault->rule != RULE_NONE) {
        shim_line_field("rule", rule_id(fault->rule));
        shim_line_field("message", fault->message.chars);
    }
    end();
}
