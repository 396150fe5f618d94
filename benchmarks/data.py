"""The operands of one row, in device memory that all candidates share."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import aclnn_py as aclnn

SIZES = ("8", "64K", "16M")
DTYPES = ("float32", "float16", "bfloat16")
LAYOUTS = ("contiguous", "transposed", "broadcast")
ALIGNMENT = 512

Shape = tuple[int, ...]
Choice = TypeVar("Choice")


@cache
def _pool() -> Tensor:
    """One allocation that every row carves up, as the clients' allocators do."""
    return from_dlpack(aclnn.empty(768 << 20, np.uint8))


@cache
def _normals() -> Tensor:
    return torch.randn(2**24 + 2**16, generator=torch.Generator().manual_seed(0))


def array(tensor: Tensor) -> NDArray[Any]:
    """The same memory."""
    if tensor.dtype != torch.bfloat16:
        return np.asarray(tensor)
    halves: NDArray[Any] = np.asarray(tensor.view(torch.int16)).view(ml_dtypes.bfloat16)
    return halves


@dataclass
class Data:
    size: str
    dtype_name: str
    layout: str
    growth: int = 1  # multiplies the first extent, to see how costs scale
    _used: int = field(default=0, init=False)
    _draws: int = field(default=0, init=False)

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = getattr(torch, self.dtype_name)
        return dtype

    def by_size(self, *choices: Choice) -> Choice:
        return choices[SIZES.index(self.size)]

    def shape(self, *choices: Shape) -> Shape:
        first, *rest = self.by_size(*choices)
        return first * self.growth, *rest

    @property
    def matrix(self) -> Shape:
        return self.shape((2, 4), (256, 256), (4096, 4096))

    @property
    def images(self) -> Shape:
        return self.shape((1, 2, 2, 2), (1, 64, 32, 32), (32, 32, 128, 128))

    def empty(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        begin, size = self._used, math.prod(shape) * dtype.itemsize
        self._used += (size // ALIGNMENT + 1) * ALIGNMENT
        return _pool()[begin : begin + size].view(dtype).view(shape)

    def _draw(self, shape: Shape) -> Tensor:
        self._draws += 1
        return _normals()[self._draws * 1009 :][: math.prod(shape)].view(shape)

    def holding(self, values: Tensor) -> Tensor:
        return self.empty(tuple(values.shape), values.dtype).copy_(values)

    def dense(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        """Standard normal values. One in ten of a mask is true."""
        values = self._draw(shape)
        return self.empty(shape, dtype).copy_(values > 1.28 if dtype == torch.bool else values)

    def indices(self, count: int, limit: int) -> Tensor:
        return self.holding(torch.randperm(max(count, limit))[:count] % limit)

    def main(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        """The operand that is transposed in that layout. Images are then channels-last."""
        if self.layout != "transposed":
            return self.dense(shape, dtype)
        if len(shape) == 4:
            return self.dense((shape[0], *shape[2:], shape[1]), dtype).permute(0, 3, 1, 2)
        return self.dense((*shape[:-2], shape[-1], shape[-2]), dtype).mT

    def other(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        """An operand that is one row in the broadcast layout."""
        return self.dense(shape[-1:] if self.layout == "broadcast" else shape, dtype)

    def source(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        """A lone operand, which takes all three layouts."""
        return (self.other if self.layout == "broadcast" else self.main)(shape, dtype).expand(shape)
