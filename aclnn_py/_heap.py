"""Memory that an aclnn library hands to its caller."""

import ctypes

_process = ctypes.CDLL(None)
# The library uses operator new[] where the process has it, and malloc otherwise.
delete_array = getattr(_process, "_ZdaPv", _process.free)
delete_array.argtypes, delete_array.restype = [ctypes.c_void_p], None
