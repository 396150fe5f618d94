/* The reason for each thread's last failure. */
#include "api_ascendcl.h"
#include "runtime/call.h"

static const struct {
    const char *id;
    int status;
    bool is_advisory;
} RULES[RULE_COUNT] = {RULE_ROWS};

static _Thread_local struct {
    Text message;
    Rule rule;
    aclError unread_status;
    uint64_t count;
} recent;

/* The codes that device reports show beside these statuses. Callers search logs for them. */
static const char *device_prefix(int status)
{
    switch (status) {
    case ACLNN_ERR_PARAM_NULLPTR:
    case ACLNN_ERR_PARAM_INVALID: return "AclNN_Parameter_Error(EZ1001): ";
    case ACL_ERROR_RT_CONTEXT_NULL: return "EE1001: ";
    case ACL_ERROR_RT_MEMORY_ALLOCATION: return "EL0004: ";
    case ACL_ERROR_RT_NO_STREAM_RESOURCE: return "EL0009: ";
    case ACL_ERROR_RT_VECTOR_CORE_EXCEPTION: return "EZ9999: ";
    default: return "";
    }
}

int shim_fail(Rule rule, const char *format, ...)
{
    Text reason = {""};
    va_list values;
    va_start(values, format);
    text_vadd(&reason, format, values);
    va_end(values);
    return fail_with_status(RULES[rule].status, rule, reason.chars);
}

int fail_with_status(int status, Rule rule, const char *reason)
{
    recent.message.chars[0] = '\0';
    text_add(&recent.message, "%s%.860s (%s, rule %s)", device_prefix(status), reason, call_name(),
             RULES[rule].id);
    recent.rule = rule;
    recent.count++;
    recent.unread_status = status;
    return status;
}

int shim_observed(int status, const char *report)
{
    if (status == ACL_SUCCESS)
        return status;
    const Text before = recent.message;
    const char *call = strrchr(before.chars, '(');
    recent.message.chars[0] = '\0';
    text_add(&recent.message, "%.*sThis is observed: it rests on %s. %s",
             (int)(call - before.chars), before.chars, report, call);
    return status;
}

const char *rule_id(Rule rule)
{
    return RULES[rule].id;
}

int rule_status(Rule rule)
{
    return RULES[rule].status;
}

bool rule_is_advisory(Rule rule)
{
    return RULES[rule].is_advisory;
}

Rule shim_recent_rule(void)
{
    return recent.rule;
}

int shim_recent_status(void)
{
    return recent.unread_status;
}

uint64_t shim_failure_count(void)
{
    return recent.count;
}

const char *api_aclGetRecentErrMsg(void)
{
    return recent.message.chars;
}

const char *api_aclshimGetRecentRule(void)
{
    return RULES[recent.rule].id;
}

aclError api_aclrtPeekAtLastError(aclrtLastErrLevel level)
{
    if (level != ACL_RT_THREAD_LEVEL)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "level is %d, expected 0.", (int)level);
    return recent.unread_status;
}

aclError api_aclrtGetLastError(aclrtLastErrLevel level)
{
    const aclError status = api_aclrtPeekAtLastError(level);
    recent.unread_status = ACL_SUCCESS;
    return status;
}
