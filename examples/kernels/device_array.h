// The host's side of the examples: a device with a stream, and arrays in its memory.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "acl/acl.h"

inline void check(aclError status)
{
    if (status != ACL_SUCCESS) {
        fprintf(stderr, "Status %d: %s\n", status, aclGetRecentErrMsg());
        exit(2);
    }
}

struct Device {
    aclrtStream stream = nullptr;

    Device()
    {
        check(aclrtSetDevice(0));
        check(aclrtCreateStream(&stream));
    }

    ~Device()
    {
        check(aclrtDestroyStream(stream));
        check(aclrtResetDevice(0));
    }

    void synchronize() const
    {
        check(aclrtSynchronizeStream(stream));
    }
};

template <typename T> struct DeviceArray {
    void *data = nullptr;
    size_t bytes;

    explicit DeviceArray(size_t count) : bytes(count * sizeof(T))
    {
        check(aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
    }

    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size())
    {
        check(aclrtMemcpy(data, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    }

    DeviceArray(const DeviceArray &) = delete;

    ~DeviceArray()
    {
        check(aclrtFree(data));
    }

    std::vector<T> read() const
    {
        std::vector<T> values(bytes / sizeof(T));
        check(aclrtMemcpy(values.data(), bytes, data, bytes, ACL_MEMCPY_DEVICE_TO_HOST));
        return values;
    }
};
