"""NumPy's dtypes and aclDataType."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from aclnn_py._spec.catalog import Dtype, installed_catalog


def numpy_dtype(dtype: Dtype) -> np.dtype[Any]:
    if not dtype.numpy:
        raise TypeError(f"NumPy has no dtype for {dtype.name}.")
    # ml_dtypes is slow to import, and most programs never need it.
    module = np if hasattr(np, dtype.numpy) else import_module("ml_dtypes")
    found: np.dtype[Any] = np.dtype(getattr(module, dtype.numpy))
    return found


@cache
def dtype_of_code(code: int) -> np.dtype[Any]:
    return next(numpy_dtype(d) for d in installed_catalog().dtypes.values() if d.code == code)


@cache
def _code_of_numpy(dtype: np.dtype[Any]) -> int:
    for known in installed_catalog().dtypes.values():
        if known.numpy == dtype.name:
            return known.code
    raise TypeError(f"aclnn has no dtype for {dtype.name}.")


@cache
def _code_of_name(name: str) -> int:
    if name != "float":
        with suppress(TypeError, ValueError, SyntaxError):
            return _code_of_numpy(np.dtype(name))
    return installed_catalog().dtype(name).code


def code_of(dtype: DTypeLike) -> int:
    """A name that NumPy has for one of aclnn's dtypes means that one, so "i8" has 8 bytes. Only
    "float" has 32 bits, as in aclnn. Other names may be in any usual spelling."""
    return _code_of_name(dtype) if isinstance(dtype, str) else _code_of_numpy(np.dtype(dtype))
