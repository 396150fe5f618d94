/* Which devices may use each other's memory. */
#include "api_ascendcl.h"
#include "runtime/device.h"

aclError api_aclrtDeviceCanAccessPeer(int32_t *canAccessPeer, int32_t deviceId,
                                      int32_t peerDeviceId)
{
    REQUIRE(canAccessPeer, RULE_RUNTIME_ARGUMENT);
    TRY(device_find(deviceId, &(Device *){NULL}));
    TRY(device_find(peerDeviceId, &(Device *){NULL}));
    *canAccessPeer = deviceId != peerDeviceId;
    return ACL_SUCCESS;
}

/* Repeating either call is no error: clients enable access before every copy. */
static aclError set_peer(int32_t id, bool enabled)
{
    Context *context = NULL;
    TRY(context_current(&context));
    TRY(device_find(id, &(Device *){NULL}));
    Device *device = context->device;
    if (device->id == id)
        return shim_fail(RULE_RUNTIME_ARGUMENT, "peerDeviceId is %d, the current device.", id);
    device->peers = (device->peers & ~(UINT64_C(1) << id)) | (uint64_t)enabled << id;
    return ACL_SUCCESS;
}

aclError api_aclrtDeviceEnablePeerAccess(int32_t peerDeviceId, uint32_t flags)
{
    (void)flags;
    return set_peer(peerDeviceId, true);
}

aclError api_aclrtDeviceDisablePeerAccess(int32_t peerDeviceId)
{
    return set_peer(peerDeviceId, false);
}
