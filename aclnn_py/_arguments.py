"""The extension reads the usual arguments itself, and calls these functions for any other."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aclnn_py._dlpack import as_array as as_array
from aclnn_py._dlpack import shared_array as shared_array
from aclnn_py._dtypes import code_of as code_of
from aclnn_py._dtypes import dtype_of_code as dtype_of_code
from aclnn_py._library import ffi

ScalarLike: TypeAlias = complex | np.generic


def usable_copy(array: NDArray[Any]) -> NDArray[Any]:
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def scalar_array(value: Any) -> NDArray[Any]:
    array = usable_copy(as_array(value))
    if array.ndim > 0 or array.dtype.kind in "OSU":
        raise TypeError(f"{value!r} is no number that an aclScalar can hold.")
    return array


def integer(value: Any, ctype: str) -> int:
    return int(ffi.new(f"{ctype} *", operator.index(value))[0])


def boolean(value: Any) -> bool:
    """Not anything's truth: "False" and [0] would be true."""
    if value is not None and (np.ndim(value) or as_array(value).dtype.kind not in "biu"):
        raise TypeError(f"{value!r} is no bool.")
    return bool(value)


def real(value: Any, ctype: str) -> float:
    if isinstance(value, str | bytes) or np.iscomplexobj(value):
        raise TypeError(f"{value!r} is no real number.")
    number = float(as_array(value)) if hasattr(value, "__dlpack__") else float(value)
    if math.isinf(float(ffi.cast(ctype, number))) and not math.isinf(number):
        raise OverflowError(f"{value!r} does not fit a {ctype}.")
    return number


def string_bytes(value: Any) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is no str.")
    if "\0" in value:
        raise ValueError(f"{value!r} holds a NUL character, where C would end it.")
    return value.encode()


def item_array(value: Any, ctype: str) -> NDArray[Any]:
    given = np.atleast_1d(as_array(value, np.dtype(object))).tolist()
    if ctype == "float":
        numbers = [real(item, ctype) for item in given]
    else:
        numbers = list(map(boolean if ctype == "bool" else operator.index, given))
    items = ffi.new(f"{ctype}[]", numbers)
    return np.frombuffer(ffi.buffer(items), f"V{ffi.sizeof(ctype)}")


def name_argument(error: BaseException, name: str, symbol: str) -> None:
    if isinstance(error, TypeError | ValueError | OverflowError):
        error.add_note(f"In the argument {name} of {symbol}.")
