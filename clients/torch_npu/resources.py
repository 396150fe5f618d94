"""Programs that manage a device's cores and the host's memory. On "cpu" each only computes."""

import importlib

import torch
from torch import Tensor

Results = dict[str, Tensor | str]
HOST_REGISTER_PINNED = 0x10000000


def core_limits(device: str) -> Results:
    """A stream's limit overrides its device's until it is reset, and changes no result."""
    x = torch.linspace(-1, 1, 64).view(8, 8).to(device)
    if device == "cpu":
        return {"product": x @ x, "limits": "[(2, 4), (1, 4), (2, 4)]", "utilization": "0"}
    npu = torch.get_device_module("npu")
    stream = npu.current_stream()
    npu.set_device_limit(0, cube_num=2, vector_num=4)
    npu.set_stream_limit(stream, cube_num=1)
    limits = [npu.get_device_limit(0), npu.get_stream_limit(stream)]
    product = (x @ x).cpu()
    npu.reset_stream_limit(stream)
    limits.append(npu.get_stream_limit(stream))
    return {
        "product": product,
        "limits": str([tuple(each.values()) for each in limits]),
        "utilization": str(npu.utilization()),
    }


def registered_memory(device: str) -> Results:
    """A copy from registered memory, and an operator on memory that is swapped to the host."""
    x = torch.linspace(-1, 1, 4096)
    if device == "cpu":
        return {"copied": x, "swapped": x * 2 + 1, "statuses": "[0, 0]"}
    torch_npu = importlib.import_module("torch_npu")
    runtime = torch_npu.npu.npurt()
    statuses = [runtime.npuHostRegister(x.data_ptr(), x.nbytes, HOST_REGISTER_PINNED)]
    copied = x.to(device, non_blocking=True)
    torch_npu.npu.synchronize()
    statuses.append(runtime.npuHostUnregister(x.data_ptr()))
    swapped = torch_npu.empty_with_swapped_memory(x.shape, dtype=x.dtype, device=device)
    torch.mul(copied, 2, out=swapped)
    return {"copied": copied, "swapped": swapped + 1, "statuses": str(statuses)}
