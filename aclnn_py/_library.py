"""The C API, through cffi and through ctypes."""

import ctypes
import os
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from _aclnn_native.ffi import ffi as ffi

from aclnn_py._errors import DeviceFault, error_type
from aclnn_py._home import blas_environment, home, zmq_environment
from aclnn_py._spec.catalog import SEE_OMITTED, installed_catalog

if TYPE_CHECKING:
    from _aclnn_native.library import Library

os.environ.update(blas_environment() | zmq_environment())
# Each by its own path, lowest first, so that none binds to another toolkit's on LD_LIBRARY_PATH.
_paths = [str(home() / "lib64" / f"lib{name}.so") for name in ("ascendcl", "nnopbase", "opapi")]
_loaded = [ffi.dlopen(path) for path in _paths]


class _Symbols:
    """The functions and constants of cffi's library, and a word on those that it lacks."""

    def __getattr__(self, name: str) -> Any:
        try:
            symbol = vars(self)[name] = getattr(_loaded[-1], name)
        except AttributeError:
            reason = installed_catalog().why_absent(name)
            raise AttributeError(reason or f"There is no symbol {name}. {SEE_OMITTED}") from None
        return symbol

    def __dir__(self) -> list[str]:
        return dir(_loaded[-1])


lib = cast("Library", _Symbols())


def text(pointer: Any) -> str:
    return str(ffi.string(pointer), "utf-8", "replace")


def check(status: int, phase: int | None = None) -> None:
    """Raises the AclError for a status that a raw call on this thread has just returned."""
    if status == 0:
        return
    message, rule = text(lib.aclGetRecentErrMsg()), text(lib.aclshimGetRecentRule())
    error = error_type(status)(status, message, rule, phase)
    if isinstance(error, DeviceFault):
        error.add_note("As on a device, the fault stays until aclnn_py.reset_device().")
    raise error


def fetch(function: Any, ctype: str, *arguments: Any) -> Any:
    """Calls a function whose first parameter points at its result."""
    result = ffi.new(f"{ctype} *")
    check(function(result, *arguments))
    return result[0]


def _ctypes_type(ctype: Any) -> Any:
    if ctype.kind == "void":
        return None
    if ctype.kind in ("pointer", "function"):
        return ctypes.c_char_p if ctype.cname == "char *" else ctypes.c_void_p
    name = "int" if ctype.kind == "enum" else ctype.cname.lower().strip("_")
    return getattr(ctypes, "c_size_t" if name == "size_t" else f"c_{name.removesuffix('_t')}")


class _TypedLibrary(ctypes.CDLL):
    def __getitem__(self, name: str) -> Any:
        signature = ffi.typeof(getattr(lib, name))
        function = super().__getitem__(name)
        function.argtypes = [_ctypes_type(argument) for argument in signature.args]
        function.restype = _ctypes_type(signature.result)
        return function


@cache
def ctypes_library() -> ctypes.CDLL:
    """All three libraries as one, with argtypes and restype set. Pointers are c_void_p."""
    return _TypedLibrary(_paths[-1])
