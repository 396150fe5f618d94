/* Devices and contexts. */
#pragma once

#include "runtime/task.h"

typedef struct Device Device;

typedef struct {
    aclrtContext handle;
    Device *device;
    Stream *null_stream;
} Context;

struct Device {
    int32_t id;
    int64_t users; /* calls of aclrtSetDevice that no reset has answered */
    Context *primary;
    uint64_t used_bytes;
    int streams;    /* live ones, and one for each live graph */
    uint64_t peers; /* a bit for each device whose memory it may use */
    Fault fault;
    int fault_status;
    bool is_fault_unread; /* no call has returned it since the latest task faulted */
};

/* The calling thread's context, or null. */
Context *context_if_any(void);
aclError context_current(Context **context);
/* For a thread that has none: why not, or null if it gets the default device when it needs one. */
const char *context_lack(void);
/* The latest aclFinalize, unless the runtime was taken up again since. */
const Origin *finalizer_if_any(void);

aclError device_find(int32_t id, Device **device);
/* Fails if the device has no stream left. */
aclError device_check_streams(const Device *device);
void device_raise(Device *device, const Task *task, const Fault *fault);
/* Fails with the device's fault, if it has one. */
aclError device_status(const Device *device);
