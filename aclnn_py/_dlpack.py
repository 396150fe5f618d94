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


def _import(source: Any) -> NDArray[Any]:
    disguised: Any = _Disguised(source)
    array = np.from_dlpack(disguised)
    return array.view(dtype_of_code(code_of("bfloat16"))) if disguised.is_bfloat else array


def _has_pending_sign(source: Any) -> bool:
    """PyTorch negates and conjugates lazily, by bits that DLPack does not carry."""
    return hasattr(source, "resolve_neg") and (source.is_neg() or source.is_conj())


def _is_foreign(source: Any) -> bool:
    return not isinstance(source, np.ndarray) and hasattr(source, "__dlpack__")


def shared_array(source: Any) -> NDArray[Any]:
    """The source's own memory, so that what is written to it arrives."""
    if _has_pending_sign(source):
        raise ValueError(
            "The tensor has PyTorch's negative or conjugate bit, so its memory does not hold its "
            "values. Call resolve_neg() and resolve_conj() first."
        )
    if _is_foreign(source):
        return _import(source)
    try:
        return np.asarray(source, copy=False)
    except ValueError:
        kind = type(source).__name__
        raise TypeError(f"This {kind} has no memory to share or write to. Give an array.") from None


def as_array(source: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """The source's values, in its own memory if that can be."""
    if _has_pending_sign(source):
        source = source.resolve_conj().resolve_neg()
    array = np.asarray(_import(source) if _is_foreign(source) else source, dtype)
    if dtype is None and isinstance(source, list | tuple) and array.dtype == np.float64:
        # NumPy makes floats of integers on both sides of 2**63.
        items = np.asarray(source, object).flat if (array >= 2.0**63).any() else [0.0]
        if all(isinstance(item, int) for item in items):
            return np.asarray(source, np.uint64)
    return array
