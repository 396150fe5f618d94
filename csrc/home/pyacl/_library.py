"""Calls into the libascendcl of this toolkit."""

import ctypes
import operator
from pathlib import Path
from typing import Any

_library = ctypes.CDLL(str(Path(__file__).resolve().parents[3] / "lib64" / "libascendcl.so"))


def bind(name: str, returns: type) -> Any:
    function = _library[name]
    function.restype = returns
    return function


def checked(name: str, value: Any, ctype: type) -> Any:
    """ctypes alone would wrap an int that does not fit, and take a str for an address."""
    if value is None and ctype is ctypes.c_void_p:
        value = 0
    try:
        number = value if ctype is ctypes.c_float else operator.index(value)
        converted = ctype(number)
    except TypeError:
        raise TypeError(f"{name} is a {type(value).__name__}, expected an int.") from None
    if ctype is not ctypes.c_float and (converted.value or 0) != number:
        raise OverflowError(f"{name} is {number}, which its C type cannot hold.")
    return converted


def missing(module: str, name: str) -> AttributeError:
    return AttributeError(f"aclnn-py has not built {module}.{name} in its pyACL.")
