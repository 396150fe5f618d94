"""Run and test Ascend aclnn code with no NPU.

There are three levels: `lib` and `ctypes_library()` are the C API itself, `ops.NAME.plan(...)` is
phase 1 with a `run` for phase 2, and `ops.NAME(...)` does both.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load at first use: the build reads the specs before there is a library, and the checker's
# workers must be able to load another one.
if TYPE_CHECKING:
    from aclnn_py import ops as ops
    from aclnn_py import vector as vector
    from aclnn_py._errors import AclError as AclError
    from aclnn_py._errors import ArgumentError as ArgumentError
    from aclnn_py._errors import DeviceFault as DeviceFault
    from aclnn_py._errors import InternalError as InternalError
    from aclnn_py._errors import OutOfMemoryError as OutOfMemoryError
    from aclnn_py._findings import Finding as Finding
    from aclnn_py._findings import clear_findings as clear_findings
    from aclnn_py._findings import findings as findings
    from aclnn_py._home import home as home
    from aclnn_py._library import check as check
    from aclnn_py._library import ctypes_library as ctypes_library
    from aclnn_py._library import ffi as ffi
    from aclnn_py._library import lib as lib
    from aclnn_py._operator import Plan as Plan
    from aclnn_py._runtime import Device as Device
    from aclnn_py._runtime import Event as Event
    from aclnn_py._runtime import Stream as Stream
    from aclnn_py._runtime import reset_device as reset_device
    from aclnn_py._runtime import synchronize as synchronize
    from aclnn_py._settings import configure as configure
    from aclnn_py._settings import setting as setting
    from aclnn_py._settings import soc_name as soc_name
    from aclnn_py._tensor import Tensor as Tensor
    from aclnn_py._tensor import empty as empty
    from aclnn_py._tensor import from_dlpack as from_dlpack
    from aclnn_py._tensor import tensor as tensor

_MODULES = ["ops", "vector"]
_NAMES = {
    "_errors": "AclError ArgumentError DeviceFault InternalError OutOfMemoryError",
    "_findings": "Finding clear_findings findings",
    "_home": "home",
    "_library": "check ctypes_library ffi lib",
    "_operator": "Plan",
    "_runtime": "Device Event Stream reset_device synchronize",
    "_settings": "configure setting soc_name",
    "_tensor": "Tensor empty from_dlpack tensor",
}
_MODULE_OF = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted([*_MODULES, *_MODULE_OF])

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"aclnn_py.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'aclnn_py' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"aclnn_py.{_MODULE_OF[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return __all__
