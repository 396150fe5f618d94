"""Report 2: InplaceCosh took three dtypes that its documentation left out.

This uses ctypes alone, as a script for a real toolkit would:

    aclnn run examples/report2_whitelist_ctypes.py
"""

import struct
from ctypes import CDLL, byref, c_int64, c_size_t, c_uint64, c_void_p, create_string_buffer

acl = CDLL("libopapi.so")
acl.aclCreateTensor.restype = c_void_p
ND, HOST_TO_DEVICE, DEVICE_TO_HOST = 2, 1, 2


def cosh(dtype: int, layout: str, *parts: float) -> str:
    """The result for one element, or the status that refused it."""
    host = create_string_buffer(struct.pack(layout, *parts), struct.calcsize(layout))
    count, memory, workspace = c_size_t(len(host)), c_void_p(), c_void_p()
    acl.aclrtMalloc(byref(memory), count, 0)
    acl.aclrtMemcpy(memory, count, host, count, HOST_TO_DEVICE)
    one, rank = (c_int64 * 1)(1), c_uint64(1)
    x = c_void_p(acl.aclCreateTensor(one, rank, dtype, one, c_int64(0), ND, one, rank, memory))

    size, executor = c_uint64(), c_void_p()
    status = acl.aclnnInplaceCoshGetWorkspaceSize(x, byref(size), byref(executor))
    acl.aclrtMalloc(byref(workspace), c_size_t(size.value + 1), 0)
    status = status or acl.aclnnInplaceCosh(workspace, size, executor, None)
    status = status or acl.aclrtSynchronizeStream(None)
    acl.aclrtMemcpy(host, count, memory, count, DEVICE_TO_HOST)

    acl.aclDestroyTensor(x)
    acl.aclrtFree(workspace)
    acl.aclrtFree(memory)
    if status:
        return str(status)
    result = struct.unpack(layout, host.raw)
    return hex(result[0]) if layout == "H" else " ".join(f"{part:.6f}" for part in result)


acl.aclInit(None)
acl.aclrtSetDevice(0)
rows = [
    ("input", "documented", "device, which is right", "here"),
    ("bfloat16 1.0", "refused", "0x3fc6", cosh(27, "H", 0x3F80)),
    ("complex64 1+0.5i", "refused", "1.354181 0.563421", cosh(16, "2f", 1, 0.5)),
    ("complex128 1+0.5i", "refused", "1.354181 0.563421", cosh(17, "2d", 1, 0.5)),
    ("int32 1", "refused", "161002", cosh(3, "i", 1)),
]
for row in rows:
    print("{:<20}{:<13}{:<25}{}".format(*row))
acl.aclrtResetDevice(0)
acl.aclFinalize()
