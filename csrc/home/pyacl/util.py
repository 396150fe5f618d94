"""Host addresses of Python objects, and threads for callbacks. An address is valid only while its
object lives."""

import ctypes
import threading
from typing import Any, Callable, NoReturn, Sequence, Tuple

from acl._library import checked, missing

_INVALID_PARAM = 100000
_threads = {}  # by id


def _memory_at(ptr: int, size: int) -> Any:
    address = checked("ptr", ptr, ctypes.c_void_p).value or 0
    length = checked("size", size, ctypes.c_size_t).value
    if length and not address:
        raise ValueError("ptr is null.")
    return (ctypes.c_char * length).from_address(address) if length else bytearray()


def bytes_to_ptr(data: bytes) -> int:
    if not isinstance(data, bytes):
        raise TypeError(f"data is a {type(data).__name__}, expected bytes.")
    return ctypes.cast(data, ctypes.c_void_p).value


def ptr_to_bytes(ptr: int, size: int) -> bytes:
    """A copy."""
    return bytes(_memory_at(ptr, size))


def numpy_to_ptr(data: Any) -> int:
    import numpy as np

    if not isinstance(data, np.ndarray):
        raise TypeError(f"data is a {type(data).__name__}, expected a NumPy array.")
    if not data.flags.c_contiguous:
        raise ValueError("data is not contiguous. Use numpy_contiguous_to_ptr.")
    return data.ctypes.data


def numpy_contiguous_to_ptr(data: Any) -> Tuple[int, Any]:
    """The address, and the array that owns it: a copy if data is not contiguous."""
    import numpy as np

    dense = np.asarray(data, order="C")
    return dense.ctypes.data, dense


def ptr_to_numpy(ptr: int, shape: Sequence[int], type_num: int) -> Any:
    """A view. type_num is NumPy's dtype.num, not an aclDataType."""
    import numpy as np

    codes = "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]
    dtype = {np.dtype(code).num: np.dtype(code) for code in codes}.get(type_num)
    if dtype is None:
        raise ValueError(f"type_num is {type_num!r}, which is no numeric dtype.num of NumPy.")
    size = dtype.itemsize
    for extent in shape:
        size *= checked("an extent of shape", extent, ctypes.c_size_t).value
    return np.ndarray(shape, dtype, _memory_at(ptr, size))


def start_thread(function: Callable[[Any], Any], args: Any) -> Tuple[int, int]:
    """Runs function(args). Returns an id for acl.rt.subscribe_report, and the status."""
    if not callable(function):
        raise TypeError(f"function is a {type(function).__name__}, expected a function.")
    thread = threading.Thread(target=function, args=(args,), daemon=True)
    thread.start()
    _threads[thread.ident] = thread
    return thread.ident, 0


def stop_thread(thread_id: int) -> int:
    """Waits for the thread's function to return."""
    thread = _threads.pop(thread_id, None)
    if thread is None:
        return _INVALID_PARAM
    thread.join()
    return 0


def __getattr__(name: str) -> NoReturn:
    raise missing(__name__, name)
