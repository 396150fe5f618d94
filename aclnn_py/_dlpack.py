"""DLPack through NumPy, which refuses bfloat16. That travels as uint16, with its code changed."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aclnn_py._dtypes import code_of, dtype_of_code

_UNSIGNED, _BFLOAT = 1, 4
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: object) -> ctypes.c_uint8:
    name = _capsule_name(capsule)
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


def export(array: NDArray[Any], **options: Any) -> Any:
    if array.dtype.name != "bfloat16":
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _type_code(capsule).value = _BFLOAT
    return capsule


class _Disguised:
    def __init__(self, source: Any) -> None:
        self.source = source
        self.is_bfloat = False

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.source.__dlpack__(**options)
        code = _type_code(capsule)
        if code.value == _BFLOAT:
            self.is_bfloat, code.value = True, _UNSIGNED
        return capsule


def as_array(source: Any) -> NDArray[Any]:
    """Shares the memory of an array, or of anything that speaks DLPack. Others are converted."""
    if isinstance(source, np.ndarray) or not hasattr(source, "__dlpack__"):
        return np.asarray(source)
    disguised: Any = _Disguised(source)
    array = np.from_dlpack(disguised)
    return array.view(dtype_of_code(code_of("bfloat16"))) if disguised.is_bfloat else array
