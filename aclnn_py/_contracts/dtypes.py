"""Arithmetic on dtypes, which go by their catalog names. It shares no code with the kernels."""

from collections.abc import Iterable
from functools import cache, reduce
from importlib import import_module
from typing import Any

import numpy as np

from aclnn_py._dtypes import numpy_dtype
from aclnn_py._spec.catalog import installed_catalog

Array = np.ndarray[Any, np.dtype[Any]]
Shape = tuple[int, ...]

BOOL, INTEGER, FLOAT, COMPLEX = range(4)
_KINDS = {"bool": BOOL, "integer": INTEGER, "float": FLOAT, "complex": COMPLEX}
_KNOWN = installed_catalog().dtypes.values()


class _NumpyDtypes(dict[str, np.dtype[Any]]):
    """Filled on use: ml_dtypes is slow to import, and only the workers need it."""

    def __missing__(self, name: str) -> np.dtype[Any]:
        return self.setdefault(name, numpy_dtype(installed_catalog().dtypes[name]))


CODE = {dtype.name: dtype.code for dtype in _KNOWN}
NUMPY = _NumpyDtypes(INT4=np.dtype(np.int8))  # one value a byte, until it is packed for the call
KIND = {dtype.name: _KINDS.get(dtype.kind, FLOAT) for dtype in _KNOWN if dtype.numpy}
KIND["INT4"] = INTEGER
REAL_PART = {"COMPLEX64": "FLOAT", "COMPLEX128": "DOUBLE"}
# What a Python number of each kind promotes to, and how it is passed.
DEFAULT = ("BOOL", "INT64", "FLOAT", "COMPLEX64")
WIDEST = ("BOOL", "INT64", "DOUBLE", "COMPLEX128")
_WIDE = {name: NUMPY[WIDEST[kind]] for name, kind in KIND.items()} | {"UINT64": NUMPY["UINT64"]}


@cache
def dtype_name(spelling: str) -> str:
    return installed_catalog().dtype(spelling).name


def kind_of(values: Array) -> int:
    return {"b": BOOL, "i": INTEGER, "u": INTEGER, "c": COMPLEX}.get(values.dtype.kind, FLOAT)


def is_half(dtype: str) -> bool:
    return dtype in ("FLOAT16", "BFLOAT16")


def computed_in(dtype: str) -> str:
    return "FLOAT" if is_half(dtype) else dtype


@cache
def float_info(dtype: str) -> tuple[int, int, float]:
    """The significant bits, the exponent of the smallest normal number, and the largest number."""
    info = import_module("ml_dtypes").finfo(NUMPY[REAL_PART.get(dtype, dtype)])
    return info.nmant + 1, info.minexp, float(info.max)


@cache
def integer_range(dtype: str) -> tuple[int, int]:
    if dtype in ("BOOL", "INT4"):
        return (0, 1) if dtype == "BOOL" else (-8, 7)
    info = np.iinfo(NUMPY[dtype])
    return int(info.min), int(info.max)


def spacing(magnitude: Any, dtype: str) -> Array:
    """One unit in the last place, at that magnitude."""
    bits, lowest, _ = float_info(dtype)
    _, exponent = np.frexp(np.maximum(magnitude, 2.0**lowest))
    return np.asarray(np.ldexp(1.0, exponent - bits))


def widen(values: Array, dtype: str) -> Array:
    """A copy in bool, int64, uint64, float64 or complex128."""
    return values.astype(_WIDE[dtype])


def floating(values: Any) -> Array:
    """In float64 or complex128. Arithmetic would spoil a complex infinity."""
    return np.asarray(values, np.complex128 if np.iscomplexobj(values) else np.float64)


def convert(values: Any, dtype: str) -> Array:
    """Floats round to even, once; on the way to an integer they are truncated. Integers wrap."""
    array = np.asarray(values)
    target, kind, source = NUMPY[dtype], KIND[dtype], kind_of(array)
    if dtype == "INT4":
        return np.asarray(convert(array, "INT8") << 4 >> 4)
    if array.dtype == target:
        return array
    if kind == BOOL:
        return np.asarray(array != 0)
    if source == COMPLEX and kind != COMPLEX:
        array = array.real
    if kind == INTEGER and source >= FLOAT and dtype != "UINT64":
        array = array.astype(np.int64)
    elif dtype == "BFLOAT16":  # ml_dtypes would round twice, by way of float32
        array = array.astype(np.float64)
        step = spacing(np.abs(array), dtype)
        array = np.asarray(np.rint(array / step) * step)
    return array.astype(target)


def _complex_for(real: str) -> str:
    return "COMPLEX128" if real == "DOUBLE" else "COMPLEX64"


@cache
def _promote_pair(first: str, second: str) -> str:
    if not first or first == second:
        return second
    low, high = sorted((first, second), key=KIND.__getitem__)
    if KIND[low] != KIND[high]:
        return _complex_for(low) if high == "COMPLEX64" else high
    if is_half(low) and is_half(high):
        return "FLOAT"
    joint = np.promote_types(NUMPY[low], NUMPY[high])
    name = dtype_name(joint.name)
    return name if KIND[name] == KIND[low] else "INT64"


def _overrule(stronger: str, weaker: str) -> str:
    if not stronger or not weaker or KIND[weaker] <= KIND[stronger]:
        return stronger or weaker
    return _complex_for(stronger) if KIND[stronger] == FLOAT else weaker


def promote(with_axes: Iterable[str], rank_zero: Iterable[str], numbers: Iterable[str]) -> str:
    """PyTorch's rule: a later group counts only if it is of a higher kind."""
    groups = (with_axes, rank_zero, [DEFAULT[KIND[dtype]] for dtype in numbers])
    first, second, third = (reduce(_promote_pair, group, "") for group in groups)
    return _overrule(first, _overrule(second, third))


@cache
def special_values(dtype: str, extremes: bool = True) -> Array:
    """Zeros, infinities and NaN, and with `extremes` the ends of the range. They are widened."""
    values: list[Any]
    if KIND[dtype] <= INTEGER:
        low, high = integer_range(dtype)
        edges = (low, low + 1, high - 1, high) if extremes else ()
        values = sorted({value for value in (0, 1, -1, 2, -2, 7, *edges) if low <= value <= high})
    elif KIND[dtype] == COMPLEX:  # libraries disagree on complex infinities
        values = [1, -1, 1j, -1j, 1 + 0.5j, -2 - 3j]
    else:
        bits, lowest, largest = float_info(dtype)
        sizes = (largest, 2.0**lowest, 2.0 ** (lowest - bits + 1)) if extremes else ()
        values = [sign * size for size in (0.0, 1, np.inf, 0.5, 2, *sizes) for sign in (1, -1)]
        values.append(np.nan)
    array = np.array(values, _WIDE[dtype])
    array.flags.writeable = False
    return array
