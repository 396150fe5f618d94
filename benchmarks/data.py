"""The operands of one row, in device memory that we and PyTorch share."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import aclnn_py as aclnn

SIDES = {"64K": 256, "1M": 1024}  # of a square matrix with so many elements
AXES = ("first axis", "last axis")
LAYOUTS = ("", "channels-last")
ALIGNMENT = 512

Shape = tuple[int, ...]
Domain = Literal["signed", "unit", "above one"]
DOMAINS: tuple[Domain, ...] = ("signed", "unit", "above one")


@cache
def _pool() -> Tensor:
    """One allocation that every row carves up, as the clients' allocators do."""
    return from_dlpack(aclnn.empty(2 << 30, np.uint8))


@cache
def _normals() -> Tensor:
    return torch.randn(2**25, generator=torch.Generator().manual_seed(0))


@dataclass
class Data:
    side: int
    dtype: torch.dtype
    form: str = ""
    domain: Domain = "signed"
    growth: int = 1  # multiplies the first extent, to see how costs scale
    name: str = ""  # of the operator
    constants: Any = None  # of its spec
    _used: int = field(default=0, init=False)
    _draws: int = field(default=0, init=False)

    @property
    def axis(self) -> int:
        return 0 if self.form == AXES[0] else 1

    @property
    def matrix(self) -> Shape:
        return self.side * self.growth, self.side

    @property
    def count(self) -> int:
        return math.prod(self.matrix)

    @property
    def extent(self) -> int:
        return self.matrix[self.axis]

    def image_shape(self, rank: int = 2) -> Shape:
        return self.count >> 16, *{1: (64, 1024), 2: (64, 32, 32), 3: (16, 16, 16, 16)}[rank]

    def empty(self, shape: Shape, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or self.dtype
        begin, size = self._used, math.prod(shape) * dtype.itemsize
        self._used += (size // ALIGNMENT + 1) * ALIGNMENT
        return _pool()[begin : begin + size].view(dtype).view(shape).data  # has its own version

    def holding(self, values: Tensor) -> Tensor:
        """A copy in device memory, with the same strides."""
        if values.untyped_storage().data_ptr() == _pool().data_ptr():
            return values
        values = values.detach().clone()
        room = self.empty((values.numel(),), values.dtype)
        return room.as_strided(values.shape, values.stride()).copy_(values)

    def _draw(self, shape: Shape) -> Tensor:
        self._draws += 1
        return _normals()[self._draws * 1009 :][: math.prod(shape)].view(shape)

    def tensor(self, *shape: int, domain: Domain | None = None) -> Tensor:
        """The matrix, unless a shape is given. No integer is 0."""
        values = self._draw(shape or self.matrix)
        domain = domain or self.domain
        if not self.dtype.is_floating_point:
            whole = (values * 10).abs().ceil()
            values = whole.copysign(values) if domain == "signed" else whole % 9 + 1
        elif domain != "signed":
            values = values.sigmoid() * 0.9 + (0.05 if domain == "unit" else 1.05)
        return self.empty(tuple(values.shape)).copy_(values)

    def like(self, other: Tensor) -> Tensor:
        return self.holding(torch.empty_like(other).copy_(self._draw(tuple(other.shape))))

    def images(self, rank: int = 2) -> Tensor:
        images = self.tensor(*self.image_shape(rank))
        if "channels-last" in self.form:
            return images.contiguous(memory_format=torch.channels_last)
        return images

    def mask(self) -> Tensor:
        """Half of it is true."""
        return self._draw(self.matrix) > 0

    def indices(self, limit: int, *shape: int) -> Tensor:
        """The matrix's shape, unless one is given. They may repeat."""
        return torch.randint(limit, shape or self.matrix)
