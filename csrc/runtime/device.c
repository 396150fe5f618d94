#include "runtime/device.h"

#include "api_ascendcl.h"
#include "runtime/capture.h"
#include "runtime/config.h"
#include "runtime/listener.h"
#include "runtime/settings.h"

static Device devices[MAX_DEVICES];
static uint64_t unread_faults;
static bool initialised;
static Origin finalizer;
static _Thread_local aclrtContext current;
static int default_device = -1;

aclError api_aclInit(const char *configPath)
{
    TRY(shim_settings_check());
    if (initialised)
        return shim_fail(RULE_INIT_REPEATED, "aclInit was already called in this process.");
    TRY(config_read(configPath, &default_device));
    initialised = true;
    finalizer.name = NULL;
    return ACL_SUCCESS;
}

aclError api_aclFinalize(void)
{
    if (!initialised)
        return shim_fail(RULE_FINALIZE_REPEATED, "No aclInit is left to undo.");
    initialised = false;
    finalizer = shim_call_origin();
    ANNOUNCE(finalized, &finalizer);
    queue_await_device(NULL, WAIT_NOT_AT_ALL);
    return ACL_SUCCESS;
}

const Origin *finalizer_if_any(void)
{
    return finalizer.name ? &finalizer : NULL;
}

aclError api_aclrtGetVersion(int32_t *majorVersion, int32_t *minorVersion, int32_t *patchVersion)
{
    REQUIRE(majorVersion, RULE_RUNTIME_ARGUMENT);
    REQUIRE(minorVersion, RULE_RUNTIME_ARGUMENT);
    REQUIRE(patchVersion, RULE_RUNTIME_ARGUMENT);
    *majorVersion = ACL_MAJOR_VERSION;
    *minorVersion = ACL_MINOR_VERSION;
    *patchVersion = ACL_PATCH_VERSION;
    return ACL_SUCCESS;
}

aclError api_aclrtGetRunMode(aclrtRunMode *runMode)
{
    REQUIRE(runMode, RULE_RUNTIME_ARGUMENT);
    *runMode = ACL_HOST;
    return ACL_SUCCESS;
}

aclError device_find(int32_t id, Device **device)
{
    TRY(shim_settings_check());
    const Settings *settings = shim_settings_now();
    if (id < 0 || id >= settings->visible_devices)
        return shim_fail(RULE_DEVICE_ID,
                         "There is no device %d: ACLNN_SHIM_DEVICES gives %d, and "
                         "ASCEND_RT_VISIBLE_DEVICES leaves %d visible.",
                         id, settings->devices, settings->visible_devices);
    *device = &devices[id];
    if ((*device)->id != id) /* only once, since kernels read it without the lock */
        (*device)->id = id;
    return ACL_SUCCESS;
}

aclError device_check_streams(const Device *device)
{
    enum { MOST_STREAMS = 2000 };
    if (device->streams < MOST_STREAMS)
        return ACL_SUCCESS;
    return shim_observed(
        shim_fail(RULE_STREAM_LIMIT,
                  "The stream resources are insufficient. Device %d has %d streams and graphs.",
                  device->id, device->streams),
        "public reports of about 2,000 live graphs");
}

void device_raise(Device *device, const Task *task, const Fault *fault)
{
    unread_faults += !device->is_fault_unread;
    device->is_fault_unread = true;
    if (device->fault.rule != RULE_NONE)
        return;
    device->fault = (Fault){.rule = fault->rule};
    device->fault_status = task->injected_status ? task->injected_status : rule_status(fault->rule);
    text_add(&device->fault.message, "%s faulted on device %d: %s", task->origin.name, device->id,
             fault->message.chars);
}

aclError device_status(const Device *device)
{
    if (device->fault.rule == RULE_NONE)
        return ACL_SUCCESS;
    unread_faults -= device->is_fault_unread;
    devices[device->id].is_fault_unread = false;
    return fail_with_status(device->fault_status, device->fault.rule, device->fault.message.chars);
}

uint64_t api_aclshimGetUnreadFaultCount(void)
{
    return unread_faults;
}

static void context_free(Context *context)
{
    if (context->handle)
        shim_handle_close(context->handle);
    if (context->null_stream)
        stream_release(context->null_stream);
    shim_free(context);
}

static Context *context_new(Device *device)
{
    Context *context = shim_alloc(sizeof *context);
    if (!context)
        return NULL;
    *context = (Context){.device = device, .handle = shim_handle_open(HANDLE_CONTEXT, context)};
    context->null_stream = context->handle ? stream_new(device, context->handle) : NULL;
    if (context->null_stream)
        return context;
    context_free(context);
    return NULL;
}

static bool is_active(const Context *context)
{
    return context != context->device->primary || context->device->users > 0;
}

Context *context_if_any(void)
{
    Context *context = shim_handle_find(HANDLE_CONTEXT, current);
    return context && is_active(context) ? context : NULL;
}

static const char *why_no_context(void)
{
    return current ? "This thread has no context, since its own was reset or destroyed. Call "
                     "aclrtSetDevice on it."
                   : "This thread has no context. Call aclrtSetDevice on it.";
}

const char *context_lack(void)
{
    return !current && default_device >= 0 ? NULL : why_no_context();
}

static aclError context_set_by_caller(Context **context)
{
    *context = context_if_any();
    return *context ? ACL_SUCCESS : shim_fail(RULE_CONTEXT_MISSING, "%s", why_no_context());
}

aclError context_current(Context **context)
{
    if (!current && default_device >= 0)
        TRY(api_aclrtSetDevice(default_device));
    return context_set_by_caller(context);
}

aclError api_aclrtGetDeviceCount(uint32_t *count)
{
    REQUIRE(count, RULE_RUNTIME_ARGUMENT);
    TRY(shim_settings_check());
    *count = (uint32_t)shim_settings_now()->visible_devices;
    return ACL_SUCCESS;
}

aclError api_aclrtSetDevice(int32_t deviceId)
{
    Device *device = NULL;
    TRY(device_find(deviceId, &device));
    if (!device->primary)
        device->primary = context_new(device);
    if (!device->primary)
        return OUT_OF_MEMORY;
    shim_handle_excuse(device->primary->handle);
    device->users++;
    finalizer.name = NULL; /* a program may do without aclInit */
    current = device->primary->handle;
    return ACL_SUCCESS;
}

aclError api_aclrtGetDevice(int32_t *deviceId)
{
    REQUIRE(deviceId, RULE_RUNTIME_ARGUMENT);
    Context *context = NULL;
    TRY(context_set_by_caller(&context));
    *deviceId = context->device->id;
    return ACL_SUCCESS;
}

/* Memory and streams outlive a reset: real clients release them afterwards. */
static aclError reset_device(int32_t id, bool for_all_users)
{
    Device *device = NULL;
    TRY(device_find(id, &device));
    queue_await_device(device, WAIT_NOT_AT_ALL);
    device->fault.rule = RULE_NONE;
    device->is_fault_unread = false;
    device->users = for_all_users ? 0 : max_i64(device->users - 1, 0);
    return ACL_SUCCESS;
}

aclError api_aclrtResetDevice(int32_t deviceId)
{
    return reset_device(deviceId, false);
}

aclError api_aclrtResetDeviceForce(int32_t deviceId)
{
    return reset_device(deviceId, true);
}

aclError api_aclrtSynchronizeDeviceWithTimeout(int32_t timeout)
{
    TRY(timeout_check(timeout));
    Context *context = NULL;
    TRY(context_current(&context));
    const Device *device = context->device;
    TRY(capture_refuse_device(device));
    if (!queue_await_device(device, timeout))
        return queue_fail_timeout(RULE_STREAM_TIMEOUT);
    return device_status(device);
}

aclError api_aclrtSynchronizeDevice(void)
{
    return api_aclrtSynchronizeDeviceWithTimeout(WAIT_DEFAULT);
}

aclError api_aclrtCreateContext(aclrtContext *context, int32_t deviceId)
{
    REQUIRE(context, RULE_RUNTIME_ARGUMENT);
    Device *device = NULL;
    TRY(device_find(deviceId, &device));
    const Context *created = context_new(device);
    if (!created)
        return OUT_OF_MEMORY;
    *context = current = created->handle;
    finalizer.name = NULL;
    return ACL_SUCCESS;
}

static aclError context_find(aclrtContext handle, Context **context)
{
    *context = shim_handle_find(HANDLE_CONTEXT, handle);
    if (!*context)
        return shim_handle_fail(RULE_CONTEXT_MISSING, HANDLE_CONTEXT, handle, "context");
    return ACL_SUCCESS;
}

aclError api_aclrtDestroyContext(aclrtContext context)
{
    Context *found = NULL;
    TRY(context_find(context, &found));
    if (found == found->device->primary)
        return shim_fail(RULE_RUNTIME_ARGUMENT,
                         "context came from aclrtSetDevice, and aclrtResetDevice releases it.");
    const Device *device = found->device;
    context_free(found);
    queue_await_device(device, WAIT_NOT_AT_ALL);
    return ACL_SUCCESS;
}

aclError api_aclrtSetCurrentContext(aclrtContext context)
{
    Context *found = NULL;
    TRY(context_find(context, &found));
    if (!is_active(found))
        return shim_fail(RULE_CONTEXT_MISSING, "context belongs to a device that was reset.");
    current = context;
    return ACL_SUCCESS;
}

aclError api_aclrtGetCurrentContext(aclrtContext *context)
{
    REQUIRE(context, RULE_RUNTIME_ARGUMENT);
    Context *found = NULL;
    TRY(context_set_by_caller(&found));
    *context = found->handle;
    return ACL_SUCCESS;
}
