"""A plain description of one call: all that is needed to make it, or to write a probe for it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from aclnn_py._spec.operators import Operator

FORMATS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "NC": 35,
    "NCL": 47,
}


class TensorView(NamedTuple):
    """The arguments of aclCreateTensor."""

    dtype: str  # a catalog name
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    format: int
    storage: tuple[int, ...]
    buffer: int | None  # its place among the call's buffers, or None for a null data pointer
    start: int = 0  # how many bytes into that buffer the data pointer is


class ScalarValue(NamedTuple):
    dtype: str
    data: bytes


class Call(NamedTuple):
    """`arguments` has, for each parameter, None for a null, a TensorView, a ScalarValue, a list
    of either or of numbers, a number, a string, or a dtype's name or code."""

    operator: Operator
    arguments: Mapping[str, Any]
    buffers: Sequence[bytes]  # device memory before the call
    workspace_fill: int = 0
    launches: int = 1  # 0 stops after phase 1; more than 1 makes the executor repeatable
    asks_shapes: bool = False  # a built operator only says which shapes its outputs would have


class Mismatch(NamedTuple):
    """One wrong element or byte, and where it is in the call's buffers."""

    where: str
    buffer: int
    byte: int
    dtype: str
    actual: Any
    expected: Any  # None where a judge only says that `actual` is wrong
    allowed: float = 0.0
    bit: int = 0  # where an INT4 begins in its byte
