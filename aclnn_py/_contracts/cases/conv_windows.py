"""Sliding windows in NumPy, for the references of convolution and pooling."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aclnn_py._contracts.api import Array, Shape

TAGS = {3: "NCL", 4: "NCHW", 5: "NCDHW"}


class Window(NamedTuple):
    """Each array has one value, or one for each axis. An empty stride is the size."""

    size: Sequence[int]
    stride: Sequence[int] = (1,)
    padding: Sequence[int] = (0,)
    dilation: Sequence[int] = (1,)
    rounds_up: bool = False

    def axes(self, rank: int) -> list[list[int]]:
        arrays = self.size, self.stride or self.size, self.padding, self.dilation
        return [[int(array[axis % len(array)]) for array in arrays] for axis in range(rank)]

    def coordinates(self, extents: Shape) -> list[Array]:
        """For each axis, where every tap of every position lies: [positions, taps]."""
        found = []
        for extent, (size, stride, padding, dilation) in zip(
            extents, self.axes(len(extents)), strict=True
        ):
            last = extent + padding - dilation * (size - 1) - 1
            limit = min(last + stride, extent) if self.rounds_up else last + 1
            found.append(np.arange(-padding, limit, stride)[:, None] + np.arange(size) * dilation)
        return found

    def positions(self, extents: Shape) -> Shape:
        return tuple(len(axis) for axis in self.coordinates(extents))

    def indices(self, extents: Shape) -> Array:
        return flat_indices(self.coordinates(extents), extents)


def flat_indices(coordinates: list[Array], extents: Shape) -> Array:
    """Indices into a flat plane, as [*positions, taps]. One that is outside is -1."""
    rank = len(extents)
    flat, inside = np.zeros((), int), np.ones((), bool)
    for axis, (along, extent) in enumerate(zip(coordinates, extents, strict=True)):
        spread = np.expand_dims(along, [i for i in range(2 * rank) if i % rank != axis])
        flat, inside = flat * extent + spread, inside & (spread >= 0) & (spread < extent)
    return np.where(inside, flat, -1).reshape(*flat.shape[:rank], math.prod(flat.shape[rank:]))


def flattened(x: Array, rank: int) -> Array:
    return x.reshape(*x.shape[:-rank], math.prod(x.shape[-rank:]))


def gathered(x: Array, indices: Array, outside: float = 0) -> Array:
    """What each tap covers of x's planes."""
    planes = flattened(x, indices.ndim - 1)
    return np.append(planes, np.full((*planes.shape[:-1], 1), outside), -1)[..., indices]


def added_back(taps: Array, indices: Array, shape: Shape) -> Array:
    """The transpose of `gathered`."""
    rank = indices.ndim - 1
    planes = np.zeros((*shape[:-rank], math.prod(shape[-rank:]) + 1))
    everywhere: Any = (..., indices)
    np.add.at(planes, everywhere, taps)
    return planes[..., :-1].reshape(shape)
