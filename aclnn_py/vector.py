"""Masked vector instructions. A mask selects lanes in every 256-byte repeat, and the other lanes
of `dst` keep their bytes."""

import operator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from aclnn_py import ops
from aclnn_py._dlpack import as_array
from aclnn_py._dtypes import code_of, dtype_of_code
from aclnn_py._library import lib
from aclnn_py._runtime import Stream
from aclnn_py._tensor import Tensor, TensorLike

__all__ = ["Comparison", "Mask", "RoundMode", "abs", "cast", "exp", "reciprocal"]

_REPEAT_BYTES = 256


class RoundMode(IntEnum):
    NONE = lib.ACLSHIM_CAST_NONE
    RINT = lib.ACLSHIM_CAST_RINT
    FLOOR = lib.ACLSHIM_CAST_FLOOR
    CEIL = lib.ACLSHIM_CAST_CEIL
    ROUND = lib.ACLSHIM_CAST_ROUND
    TRUNC = lib.ACLSHIM_CAST_TRUNC


@dataclass(frozen=True)
class Comparison:
    """True if no selected element differs. `mismatches` are positions in row-major order."""

    compared: int
    mismatches: tuple[int, ...]

    def __bool__(self) -> bool:
        return not self.mismatches

    def __str__(self) -> str:
        return f"{len(self.mismatches)} of {self.compared} selected lanes differ"


@dataclass(frozen=True)
class Mask:
    """Make one with `Mask.bits` or `Mask.count`. For a cast, give the wider of the two dtypes."""

    _value: int
    _is_count: bool
    width: int  # the lanes of a repeat

    @classmethod
    def bits(cls, bits: int, dtype: DTypeLike = np.float32) -> Self:
        """Bit i selects lane i."""
        width = _width(dtype)
        if not 0 <= bits < 1 << width:
            raise ValueError(f"The mask {bits:#x} does not fit the {width} lanes of a repeat.")
        return cls(operator.index(bits), False, width)

    @classmethod
    def count(cls, count: int, dtype: DTypeLike = np.float32) -> Self:
        """The first `count` lanes."""
        width = _width(dtype)
        if not 0 <= count <= width:
            raise ValueError(f"The count is {count}, and a repeat has {width} lanes.")
        return cls(operator.index(count), True, width)

    @property
    def lanes(self) -> list[int]:
        if self._is_count:
            return list(range(self._value))
        return [lane for lane in range(self.width) if self._value >> lane & 1]

    @property
    def coverage(self) -> float:
        """The share of lanes that it selects."""
        return len(self.lanes) / self.width

    def selected(self, shape: int | tuple[int, ...]) -> NDArray[np.bool]:
        """Which elements of a tensor of that shape it selects."""
        return np.resize(np.isin(np.arange(self.width), self.lanes), shape)

    def compare(
        self, actual: TensorLike, expected: TensorLike, rtol: float = 0, atol: float = 0
    ) -> Comparison:
        """Compares the selected lanes alone. NaN equals NaN, and the two zeros differ."""
        got = as_array(actual).astype(np.longdouble)  # which holds every int64
        wanted = np.broadcast_to(as_array(expected).astype(np.longdouble), got.shape)
        agree = np.isclose(got, wanted, rtol, atol, equal_nan=True)
        agree &= ~((got == 0) & (wanted == 0) & (np.signbit(got) != np.signbit(wanted)))
        selected = self.selected(got.shape)
        return Comparison(int(selected.sum()), tuple(np.flatnonzero(selected & ~agree).tolist()))

    def __repr__(self) -> str:
        picture = "".join(np.where(self.selected(self.width), "#", "."))
        return f"{picture} {len(self.lanes)} of {self.width} lanes ({self.coverage:.0%})"

    def _arguments(self, *operands: TensorLike) -> tuple[int, int, int]:
        dtypes = [x.dtype if isinstance(x, Tensor) else as_array(x).dtype for x in operands]
        widest = max(dtypes, key=lambda dtype: dtype.itemsize)
        if _width(widest) != self.width:
            raise ValueError(
                f"The mask was made for {self.width} lanes, and {widest} has {_width(widest)}."
            )
        mode = lib.ACLSHIM_MASK_COUNT if self._is_count else lib.ACLSHIM_MASK_BITS
        return mode, self._value % 2**64, self._value >> 64


def _width(dtype: DTypeLike) -> int:
    return _REPEAT_BYTES // dtype_of_code(code_of(dtype)).itemsize


def abs(src: TensorLike, dst: Any, mask: Mask, *, stream: Stream | None = None) -> Any:
    """Writes the absolute value into the selected lanes of dst, and returns dst."""
    return ops.vector_abs(src, *mask._arguments(src, dst), dst, stream=stream)


def exp(src: TensorLike, dst: Any, mask: Mask, *, stream: Stream | None = None) -> Any:
    """Writes e to the power of src into the selected lanes of dst, and returns dst."""
    return ops.vector_exp(src, *mask._arguments(src, dst), dst, stream=stream)


def reciprocal(src: TensorLike, dst: Any, mask: Mask, *, stream: Stream | None = None) -> Any:
    """Writes 1 / src into the selected lanes of dst, and returns dst."""
    return ops.vector_reciprocal(src, *mask._arguments(src, dst), dst, stream=stream)


def cast(
    src: TensorLike, dst: Any, mask: Mask, round_mode: RoundMode, *, stream: Stream | None = None
) -> Any:
    """Converts into the selected lanes of dst, and returns dst."""
    return ops.vector_cast(src, round_mode, *mask._arguments(src, dst), dst, stream=stream)
