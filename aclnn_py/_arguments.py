"""The extension reads the usual arguments itself, and calls these functions for any other."""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aclnn_py._dlpack import as_array as as_array
from aclnn_py._dtypes import code_of as code_of
from aclnn_py._dtypes import dtype_of_code as dtype_of_code
from aclnn_py._library import ffi

ScalarLike: TypeAlias = complex | np.generic


def usable_copy(array: NDArray[Any]) -> NDArray[Any]:
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def scalar_array(value: Any) -> NDArray[Any]:
    array = usable_copy(np.asarray(value))
    if array.ndim > 0 or array.dtype.kind in "OSU":
        raise TypeError(f"{value!r} is no number that an aclScalar can hold.")
    return array


def integer(value: Any, ctype: str) -> int:
    return int(ffi.new(f"{ctype} *", operator.index(value))[0])


def item_array(value: Any, ctype: str) -> NDArray[Any]:
    items = ffi.new(f"{ctype}[]", np.atleast_1d(np.asarray(value, object)).tolist())
    return np.frombuffer(ffi.buffer(items), f"V{ffi.sizeof(ctype)}")


def name_argument(error: BaseException, name: str, symbol: str) -> None:
    if isinstance(error, TypeError | ValueError | OverflowError):
        error.add_note(f"In the argument {name} of {symbol}.")
