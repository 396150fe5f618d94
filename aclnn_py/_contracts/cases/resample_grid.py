"""Families and references of the grid samplers and AffineGrid."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)

ZEROS, BORDER, REFLECTION = range(3)


@family
def grid_sampler_cases(g: Gen) -> Samples:
    rank = int(g.constants["rank"])

    def call(
        shape: Shape,
        grid: Shape,
        *modes: Any,
        mask: Any = (True, True),
        reach: float = 1.5,
        whole: bool = False,
    ) -> Sample:
        inputs = g.tensor(shape), g.tensor(grid, -reach, reach, whole=whole, dtype=g.dtype)
        if g.has("gradOutput"):
            return g.call(g.tensor((*shape[:2], *grid[1:-1])), *inputs, *modes, list(mask))
        return g.call(*inputs, *modes)

    small, points = (1, 2, *[4] * rank), (1, *[3] * rank, rank)
    for modes in itertools.product((0, 1), (ZEROS, BORDER, REFLECTION), (False, True)):
        yield call(small, points, *modes)
        yield call(small, points, *modes, reach=5, whole=g.random.random() < 0.5)
        yield call((2, 3, *g.shape(rank, 1, 5)), (2, *g.shape(rank, 1, 4), rank), *modes)
    plain = 0, ZEROS, False
    yield call((2, 20, *small[2:]), (2, *[1] * (rank - 1), 70, rank), *plain)
    yield call((0, *small[1:]), (0, *points[1:]), *plain)
    yield call((1, 0, *small[2:]), points, *plain)
    yield call(small, (1, 0, *points[2:]), *plain)
    yield call(small, points, 2, ZEROS, False).refused("attribute-range").shim_only()
    yield call(small, points, 0, 3, False).refused("attribute-range")
    yield call(small, (2, *points[1:]), *plain).refused("shape-mismatch")
    yield call(small, (*points[:-1], 4), *plain).refused("shape-mismatch")
    yield call(small[1:], points, *plain).refused("rank-mismatch")
    yield call((*small[:-1], 0), points, *plain).refused("empty-axis")
    if g.has("gradOutput"):
        yield call(small, points, *plain, mask=(True, False))
        yield call(small, points, *plain, mask=(False, True))
        yield call(small, points, *plain, mask=(True,)).refused("array-length")


def _positions(along: Array, extent: int, padding: int, aligns: bool) -> tuple[Array, Array]:
    """In elements, with their derivatives. The first step is in the dtype of `along`."""
    low, length = (0, extent - 1) if aligns else (-0.5, extent)
    position = ((along + 1) * (length / 2) + low).astype(np.float64)
    slope = np.full(position.shape, length / 2)
    if padding == REFLECTION and length > 0:
        flips, rest = np.divmod(np.abs(position - low), length)
        slope *= np.where(position < low, -1, 1) * (-1) ** flips
        position = low + np.where(flips % 2, length - rest, rest)
    if padding != ZEROS:
        slope *= (position > 0) & (position < extent - 1)
        position = np.clip(position, 0, extent - 1)
    return position, slope


def _corners(
    shape: Shape, grid: Array, call: CallFacts, is_nearest: int, padding: int, aligns: bool
) -> Iterator[tuple[Any, Array, Array, Array]]:
    """For each corner: its index, whether it is inside, its weight, and the weight's gradient."""
    grid = grid if call.dtype == "DOUBLE" else grid.astype(np.float32)
    extents = np.array(shape[:1:-1])
    axes = [_positions(grid[..., i], int(n), padding, aligns) for i, n in enumerate(extents)]
    position, slope = (np.stack(part, -1) for part in zip(*axes, strict=True))
    position = np.rint(position) if is_nearest else position
    batch = np.arange(shape[0]).reshape(-1, *[1] * len(extents))
    for corner in itertools.product((0,) if is_nearest else (0, 1), repeat=len(extents)):
        index = np.floor(position).astype(int) + corner
        factors = 1 - np.abs(position - index)
        inside = ((index >= 0) & (index < extents)).all(-1, keepdims=True)
        others = np.stack([np.delete(factors, i, -1).prod(-1) for i in range(len(extents))], -1)
        gradient = others * slope * np.where(corner, 1, -1)
        where = batch, *np.moveaxis(np.clip(index, 0, extents - 1), -1, 0)[::-1]
        yield where, inside, inside * factors.prod(-1, keepdims=True), inside * gradient


@reference
def grid_sampler(x: Array, grid: Array, *modes: Any, call: CallFacts) -> Result:
    pixels = np.moveaxis(x, 1, -1)
    values = scale = np.zeros(())
    for where, inside, weight, _ in _corners(x.shape, grid, call, *modes):
        taps = np.where(inside, pixels[where], 0)
        values, scale = values + weight * taps, scale + np.abs(taps)
    return Result(np.moveaxis(values, -1, 1), scale=np.moveaxis(scale, -1, 1))


@reference
def grid_sampler_backward(
    grad: Array, x: Array, grid: Array, *options: Any, call: CallFacts
) -> tuple[Result | None, Result | None]:
    *modes, mask = options
    grad, pixels = np.moveaxis(grad, 1, -1), np.moveaxis(x, 1, -1)
    of_x, x_scale = np.zeros((2, *pixels.shape))
    of_grid, grid_scale = np.zeros((2, *grid.shape))
    for where, inside, weight, gradient in _corners(x.shape, grid, call, *modes):
        np.add.at(of_x, where, np.where(inside, weight * grad, 0))
        np.add.at(x_scale, where, np.where(inside, np.abs(grad), 0))
        if modes[0]:  # the nearest element does not change with the grid
            continue
        terms = np.where(inside, grad * pixels[where], 0)
        of_grid += terms.sum(-1, keepdims=True) * gradient
        grid_scale += np.abs(terms).sum(-1, keepdims=True) * max(x.shape[2:]) / 2
    return (
        Result(np.moveaxis(of_x, -1, 1), scale=np.moveaxis(x_scale, -1, 1)) if mask[0] else None,
        Result(of_grid, scale=grid_scale) if mask[1] else None,
    )


@family
def affine_grid_cases(g: Gen) -> Samples:
    for batch, rank, aligns in itertools.product((2, 1, 3, 0), (2, 3), (False, True)):
        yield g.call(g.tensor((batch, rank, rank + 1)), [batch, 3, *g.shape(rank, 1, 6)], aligns)
    theta = g.tensor((1, 2, 3))
    yield g.call(theta, [1, 1, 2], False).refused("array-length")
    yield g.call(theta, [1, 1, 2, -2], False).refused("attribute-range")
    yield g.call(theta, [2, 1, 2, 2], False).refused("shape-mismatch")
    yield g.call(theta, [1, 1, 2, 2, 2], False).refused("shape-mismatch")


@reference
def affine_grid(theta: Array, size: Shape, aligns: bool) -> Result:
    ends = [0 if n == 1 else 1 if aligns else 1 - 1 / max(n, 1) for n in size[2:]]
    axes = [np.linspace(-end, end, n) for end, n in zip(ends, size[2:], strict=True)]
    points = np.stack([*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(size[2:])], -1)
    return Result(
        np.einsum("nij,...j->n...i", theta, points),
        scale=np.einsum("nij,...j->n...i", np.abs(theta), np.abs(points)),
    )
