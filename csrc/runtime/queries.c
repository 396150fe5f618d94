/* What a device says of itself. Its cores are the host's threads, which do the work. */
#include <unistd.h>

#include "api_ascendcl.h"
#include "runtime/memory.h"
#include "runtime/queue.h"
#include "runtime/settings.h"

aclError api_aclrtGetDeviceInfo(uint32_t deviceId, aclrtDevAttr attr, int64_t *value)
{
    REQUIRE(value, RULE_RUNTIME_ARGUMENT);
    TRY(device_find((int32_t)deviceId, &(Device *){NULL}));
    switch (attr) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
    case ACL_DEV_ATTR_VECTOR_CORE_NUM: *value = shim_settings_now()->threads; return ACL_SUCCESS;
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
        *value = (int64_t)device_capacity();
        return ACL_SUCCESS;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
        *value = max_i64(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
        return ACL_SUCCESS;
    default:
        return shim_fail(RULE_FUNCTION_UNSUPPORTED,
                         "aclnn-py has not built attr %d: it knows only the numbers of cores, and "
                         "the sizes of the memory and the L2 cache.",
                         (int)attr);
    }
}

aclError api_aclGetDeviceCapability(uint32_t deviceId, aclDeviceInfo deviceInfo, int64_t *value)
{
    static const aclrtDevAttr ATTRIBUTES[] = {
        [ACL_DEVICE_INFO_AI_CORE_NUM] = ACL_DEV_ATTR_AICORE_CORE_NUM,
        [ACL_DEVICE_INFO_VECTOR_CORE_NUM] = ACL_DEV_ATTR_VECTOR_CORE_NUM,
        [ACL_DEVICE_INFO_L2_SIZE] = ACL_DEV_ATTR_L2_CACHE_SIZE,
    };
    if ((unsigned)deviceInfo >= COUNT_OF(ATTRIBUTES))
        return shim_fail(RULE_RUNTIME_ARGUMENT, "deviceInfo is %d, expected 0..2.", deviceInfo);
    return api_aclrtGetDeviceInfo(deviceId, ATTRIBUTES[deviceInfo], value);
}

aclError api_aclrtDeviceGetUuid(int32_t deviceId, aclrtUuid *uuid)
{
    REQUIRE(uuid, RULE_RUNTIME_ARGUMENT);
    TRY(device_find(deviceId, &(Device *){NULL}));
    *uuid = (aclrtUuid){"aclnn-py"};
    uuid->bytes[sizeof uuid->bytes - 1] = (char)deviceId;
    return ACL_SUCCESS;
}

static bool is_computing(const Device *device)
{
    for (const Stream *stream = queue_next_busy(NULL); stream; stream = queue_next_busy(stream))
        if (stream->device == device && stream->running && !stream->head->calls_user &&
            !stream->head->is_copy)
            return true;
    return false;
}

/* A sample of this moment, since timing every task would slow the small ones. */
aclError api_aclrtGetDeviceUtilizationRate(int32_t deviceId, aclrtUtilizationInfo *utilizationInfo)
{
    REQUIRE(utilizationInfo, RULE_RUNTIME_ARGUMENT);
    Device *device = NULL;
    TRY(device_find(deviceId, &device));
    utilizationInfo->cubeUtilization = utilizationInfo->vectorUtilization =
        is_computing(device) ? 100 : 0;
    utilizationInfo->aicpuUtilization = -1;
    utilizationInfo->memoryUtilization =
        (int32_t)min_i64((int64_t)(device->used_bytes * 100 / device_capacity()), 100);
    return ACL_SUCCESS;
}

static aclrtMemLocation location_of(const Block *block)
{
    if (!block)
        return (aclrtMemLocation){.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED};
    if (block_is_on_host(block))
        return (aclrtMemLocation){.type = ACL_MEM_LOCATION_TYPE_HOST};
    const Context *context = context_if_any(); /* a loan serves every device */
    const Device *device = block->device || !context ? block->device : context->device;
    return (aclrtMemLocation){device ? (uint32_t)device->id : 0, ACL_MEM_LOCATION_TYPE_DEVICE};
}

aclError api_aclrtPointerGetAttributes(const void *ptr, aclrtPtrAttributes *attributes)
{
    REQUIRE(ptr, RULE_RUNTIME_ARGUMENT);
    REQUIRE(attributes, RULE_RUNTIME_ARGUMENT);
    Access access = {.mode = ACCESS_READ, .base = ptr};
    footprint_of_range(&access.bytes, ptr, 1);
    const bool is_live = memory_locate(&access, &access.block) == PLACE_INSIDE;
    *attributes = (aclrtPtrAttributes){.location = location_of(is_live ? access.block : NULL),
                                       .pageSize = (uint32_t)sysconf(_SC_PAGESIZE)};
    return ACL_SUCCESS;
}
