/* What a framework asks and sets at start-up. No switch changes what an operator computes. */
#include "api_ascendcl.h"
#include "runtime/device.h"
#include "runtime/float_status.h"
#include "runtime/queue.h"

enum { COMPILE_OPTION_COUNT = 64 };

static int64_t system_options[ACL_OPT_STRONG_CONSISTENCY + 1];
/* With JIT compilation on, torch_npu sends every operator down the legacy path. */
static Text compile_options[COMPILE_OPTION_COUNT] = {[ACL_OP_JIT_COMPILE] = {"disable"}};

static aclError check_choice(const char *name, int64_t value, int count)
{
    if (value < 0 || value >= count)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "%s is %" PRId64 ", expected 0..%d.", name, value,
                         count - 1);
    return ACL_SUCCESS;
}

aclError api_aclrtGetPrimaryCtxState(int32_t deviceId, uint32_t *flags, int32_t *active)
{
    REQUIRE(active, RULE_RUNTIME_ARGUMENT);
    Device *device = NULL;
    TRY(device_find(deviceId, &device));
    if (flags)
        *flags = 0;
    *active = device->users > 0;
    return ACL_SUCCESS;
}

aclError api_aclrtSetSysParamOpt(aclSysParamOpt opt, int64_t value)
{
    TRY(check_choice("opt", (int)opt, COUNT_OF(system_options)));
    system_options[opt] = value;
    return ACL_SUCCESS;
}

aclError api_aclrtCtxSetSysParamOpt(aclSysParamOpt opt, int64_t value)
{
    (void)value;
    return check_choice("opt", (int)opt, COUNT_OF(system_options));
}

aclError api_aclrtGetSysParamOpt(aclSysParamOpt opt, int64_t *value)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(check_choice("opt", (int)opt, COUNT_OF(system_options)));
    *value = system_options[opt];
    return ACL_SUCCESS;
}

aclError api_aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode)
{
    TRY(check_choice("mode", (int)mode, ACL_RT_OVERFLOW_MODE_UNDEF));
    if (mode == ACL_RT_OVERFLOW_MODE_SATURATION)
        shim_float_status_watch();
    return ACL_SUCCESS;
}

aclError api_aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag)
{
    TRY(check_choice("flag", (int)flag, 2));
    TRY(stream_find(stream, false, &(Stream *){NULL}));
    if (flag)
        shim_float_status_watch();
    return ACL_SUCCESS;
}

aclError api_aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                     aclrtStreamAttrValue *value)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(stream_find(stream, false, &(Stream *){NULL}));
    switch (stmAttrType) {
    case ACL_STREAM_ATTR_FAILURE_MODE:
        return check_choice("failureMode", (int64_t)value->failureMode, 2);
    case ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK:
        return api_aclrtSetStreamOverflowSwitch(stream, value->overflowSwitch);
    case ACL_STREAM_ATTR_USER_CUSTOM_TAG: return ACL_SUCCESS;
    case ACL_STREAM_ATTR_CACHE_OP_INFO:
        return check_choice("cacheOpInfoSwitch", value->cacheOpInfoSwitch, 2);
    }
    return shim_fail(RULE_RUNTIME_ARGUMENT, "stmAttrType is %d, expected 1..4.", (int)stmAttrType);
}

aclError api_aclrtSetOpExecuteTimeOut(uint32_t timeout)
{
    (void)timeout;
    return ACL_SUCCESS;
}

aclError api_aclrtSetOpExecuteTimeOutV2(uint64_t timeout, uint64_t *actualTimeout)
{
    REQUIRE(actualTimeout, RULE_RUNTIME_ARGUMENT);
    (void)timeout;
    *actualTimeout = UINT64_MAX; /* no operator is ever cut short */
    return ACL_SUCCESS;
}

/* A hint about caches, which the host keeps coherent by itself. */
aclError api_aclrtCmoAsync(void *src, size_t size, aclrtCmoType cmoType, aclrtStream stream)
{
    REQUIRE(src, RULE_RUNTIME_ARGUMENT);
    TRY(stream_find(stream, true, &(Stream *){NULL}));
    if (size == 0)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "size is 0.");
    return check_choice("cmoType", cmoType, ACL_RT_CMO_TYPE_FLUSH + 1);
}

/* There is no device log to write to. */
void api_aclAppLog(aclLogLevel logLevel, const char *func, const char *file, uint32_t line,
                   const char *fmt)
{
    (void)logLevel, (void)func, (void)file, (void)line, (void)fmt;
}

aclError api_aclSetCompileopt(aclCompileOpt opt, const char *value)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(check_choice("opt", (int)opt, COMPILE_OPTION_COUNT));
    Text *option = &compile_options[opt];
    if (strlen(value) >= sizeof option->chars)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "value is longer than %zu bytes.",
                         sizeof option->chars - 1);
    memcpy(option->chars, value, strlen(value) + 1);
    return ACL_SUCCESS;
}

/* Counts the terminator, and is 0 for an option that is not set. */
size_t api_aclGetCompileoptSize(aclCompileOpt opt)
{
    if (check_choice("opt", (int)opt, COMPILE_OPTION_COUNT) || !*compile_options[opt].chars)
        return 0;
    return strlen(compile_options[opt].chars) + 1;
}

aclError api_aclGetCompileopt(aclCompileOpt opt, char *value, size_t length)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(check_choice("opt", (int)opt, COMPILE_OPTION_COUNT));
    const size_t size = strlen(compile_options[opt].chars) + 1;
    if (length < size)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "length is %zu, and the value takes %zu bytes.",
                         length, size);
    memcpy(value, compile_options[opt].chars, size);
    return ACL_SUCCESS;
}
