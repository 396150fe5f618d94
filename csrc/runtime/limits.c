/* Limits on the cores that operators may use. They are kept and reported, and slow nothing down. */
#include "api_ascendcl.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

enum { CORE_KINDS = ACL_RT_DEV_RES_VECTOR_CORE + 1 };

typedef struct {
    bool is_set[CORE_KINDS];
    uint32_t cores[CORE_KINDS];
} Limits;

ATTACH(Stream, Limits, limits_of)
static Limits device_limits[MAX_DEVICES];
static _Thread_local struct {
    bool is_set;
    aclrtStream handle;
} stream_in_use;

static aclError check_type(aclrtDevResLimitType type)
{
    if ((unsigned)type >= CORE_KINDS)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "type is %d, expected 0 or 1.", (int)type);
    return ACL_SUCCESS;
}

static aclError set_limit(Limits *limits, aclrtDevResLimitType type, uint32_t value)
{
    TRY(check_type(type));
    limits->is_set[type] = true;
    limits->cores[type] = value;
    return ACL_SUCCESS;
}

/* The stream's own, or else its device's, or else all the cores. The stream may be null. */
static aclError get_limit(const Device *device, const Stream *stream, aclrtDevResLimitType type,
                          uint32_t *value)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(check_type(type));
    const Limits *limits =
        stream && limits_of(stream)->is_set[type] ? limits_of(stream) : &device_limits[device->id];
    *value = limits->is_set[type] ? limits->cores[type] : (uint32_t)shim_settings_now()->threads;
    return ACL_SUCCESS;
}

aclError api_aclrtGetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t *value)
{
    Device *device = NULL;
    TRY(device_find(deviceId, &device));
    return get_limit(device, NULL, type, value);
}

aclError api_aclrtSetDeviceResLimit(int32_t deviceId, aclrtDevResLimitType type, uint32_t value)
{
    TRY(device_find(deviceId, &(Device *){NULL}));
    return set_limit(&device_limits[deviceId], type, value);
}

aclError api_aclrtResetDeviceResLimit(int32_t deviceId)
{
    TRY(device_find(deviceId, &(Device *){NULL}));
    device_limits[deviceId] = (Limits){0};
    return ACL_SUCCESS;
}

aclError api_aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t *value)
{
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    return get_limit(found->device, found, type, value);
}

aclError api_aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t value)
{
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    return set_limit(limits_of(found), type, value);
}

aclError api_aclrtResetStreamResLimit(aclrtStream stream)
{
    Stream *found = NULL;
    TRY(stream_find(stream, false, &found));
    *limits_of(found) = (Limits){0};
    return ACL_SUCCESS;
}

aclError api_aclrtUseStreamResInCurrentThread(aclrtStream stream)
{
    TRY(stream_find(stream, false, &(Stream *){NULL}));
    stream_in_use.is_set = true;
    stream_in_use.handle = stream;
    return ACL_SUCCESS;
}

aclError api_aclrtUnuseStreamResInCurrentThread(aclrtStream stream)
{
    TRY(stream_find(stream, false, &(Stream *){NULL}));
    stream_in_use.is_set &= stream_in_use.handle != stream;
    return ACL_SUCCESS;
}

aclError api_aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t *value)
{
    aclrtStream handle = stream_in_use.handle;
    if (stream_in_use.is_set && (!handle || shim_handle_find(HANDLE_STREAM, handle)))
        return api_aclrtGetStreamResLimit(handle, type, value);
    Context *context = NULL;
    TRY(context_current(&context));
    return get_limit(context->device, NULL, type, value);
}
