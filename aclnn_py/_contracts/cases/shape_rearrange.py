"""Chains of views, and the gradients of views and repeats."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)


def _added(terms: Array, shape: list[int], axis: int, positions: Array) -> Result:
    """`positions` has the axes of `terms` that stand in place of `axis`."""
    key: Any = (*[slice(None)] * axis, positions)
    sums = np.zeros((2, *shape), terms.dtype)
    for total, part in zip(sums, (terms, np.abs(terms)), strict=True):
        np.add.at(total, key, part)
    return Result(sums[0], scale=sums[1].real)


@family
def repeat_interleave_grad_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            count = g.random.randint(2, 5)
            yield g.call(g.tensor(shape), g.rng.multinomial(shape[dim], [1 / count] * count), dim)
    x = g.tensor((2, 3))
    yield g.call(x, [1, 2], 2).refused("dim-range")
    yield g.call(x, [[1, 2]], 1).refused("rank-mismatch")
    for wrong in ([1, 1], [2, 2], [4, -1]):
        yield g.call(x, wrong, 1, out=(2, 2)).faults().shim_only()


@reference
def repeat_interleave_grad(grad: Array, repeats: Array, dim: int) -> Result:
    shape = list(grad.shape)
    shape[dim] = len(repeats)
    return _added(grad, shape, dim % grad.ndim, np.repeat(np.arange(len(repeats)), repeats))


@family
def unfold_grad_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1, max_rank=7):
        for dim in g.dims(shape):
            size, step = min(g.random.randint(1, 4), shape[dim]), g.random.randint(1, 3)
            windows = list(shape)
            windows[dim] = (shape[dim] - size) // step + 1
            yield g.call(g.tensor((*windows, size)), list(shape), dim, size, step)
    yield g.call(g.tensor((1,)), [], 0, 1, 1)
    grad = g.tensor((2, 3))
    yield g.call(grad, [5], 1, 3, 2).refused("dim-range")
    yield g.call(grad, [5], 0, 3, 1).refused("shape-mismatch")
    yield g.call(grad, [5], 0, 3, 0).refused("attribute-range")
    yield g.call(grad, [2], 0, 3, 1).refused("attribute-range")


@reference
def unfold_grad(grad: Array, shape: list[int], dim: int, size: int, step: int) -> Result:
    if not shape:
        return Result(np.asarray(grad.sum()))
    axis = dim % len(shape)
    positions = np.add.outer([at * step for at in range(grad.shape[axis])], np.arange(size))
    return _added(np.moveaxis(grad, -1, axis + 1), shape, axis, positions)


@family
def chunk_cat_cases(g: Gen) -> Samples:
    def call(shapes: list[Shape], dim: int, chunks: int) -> Sample:
        return g.call([g.tensor(shape) for shape in shapes], dim, chunks)

    for chunks in (2, 1, 3, 8):
        yield call([(5, 3), (4,), (1, 2, 2)], 0, chunks)
        yield call([(70, 3)], 0, chunks)
        yield call([(2, 5, 3), (2, 4)], 1, chunks)
        yield call([(2, 5), (2, 3)], -1, chunks)
    yield call([], 0, 2).refused("list-length")
    yield call([(4,)], 0, 0).refused("attribute-range")
    yield call([(4,)], 1, 2).refused("dim-range")
    yield call([(2, 4), (4,)], 1, 2).refused("rank-mismatch")
    yield call([(2, 4), (3, 4)], 1, 2).refused("shape-mismatch")


@reference
def chunk_cat(tensors: list[Array], dim: int, chunks: int) -> Array:
    def chunked(x: Array) -> Array:
        padding = [(0, 0)] * x.ndim
        padding[dim] = 0, -x.shape[dim] % chunks
        return np.pad(x, padding).reshape(*x.shape[:dim], chunks, -1)

    return np.concatenate([chunked(x) for x in tensors], -1)


@family
def confusion_transpose_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for other in ([math.prod(shape[1:]), shape[0]], list(shape[::-1])):
            for is_first in (True, False):
                order = g.rng.permutation(len(shape if is_first else other)).tolist()
                yield g.call(g.tensor(shape), order, other, is_first)
    x = g.tensor((2, 3))
    yield g.call(x, [1, 0], [5], True).refused("shape-mismatch")
    yield g.call(x, [1, 0], [6], False).refused("array-length")
    yield g.call(x, [1, 1], [6], True).refused("dim-repeated")
    yield g.call(x, [0, 2], [6], True).refused("dim-range")


@reference
def confusion_transpose(x: Array, order: list[int], shape: list[int], is_first: bool) -> Array:
    return x.transpose(order).reshape(shape) if is_first else x.reshape(shape).transpose(order)


@family
def strided_slice_cases(g: Gen) -> Samples:
    for shape in [*g.shapes(min_rank=1, max_rank=5, empty=False)] * 6:
        count = g.random.randint(1, len(shape))
        begin, end = (g.rng.integers(-6, 7, count).tolist() for _ in range(2))
        steps = g.rng.choice([1, 1, 2, -1, -3], count).tolist()
        starts, ends, new, shrunk = g.rng.integers(0, 1 << count, 4).tolist()
        ellipsis = g.random.choice([0, 1 << g.random.randrange(count)])
        new, shrunk = new & starts & 7, shrunk & ~ends
        begin = [-(at % 2) if shrunk >> at & 1 else first for at, first in enumerate(begin)]
        steps = [1 if shrunk >> at & 1 else step for at, step in enumerate(steps)]
        yield g.call(g.tensor(shape), begin, end, steps, starts, ends, ellipsis, new, shrunk)
    yield g.call(g.tensor((0, 3)), [0, 2], [5, 0], [1, -1])
    x = g.tensor((2, 3))
    yield g.call(x, [0], [1], [0]).refused("attribute-range")
    yield g.call(x, [2], [3], [1], shrinkAxisMask=1).refused("attribute-range")
    yield g.call(x, [0, 0], [1, 1], [1, 1], ellipsisMask=3).refused("attribute-range")
    yield g.call(x, [0, 0], [1], [1, 1]).refused("array-length")
    yield g.call(x, [0] * 3, [1] * 3, [1] * 3).refused("array-length")
    yield g.call(x, [0] * 7, [1] * 7, [1] * 7, newAxisMask=127).refused("rank-limit")


@reference
def strided_slice(
    x: Array, begin: list[int], end: list[int], steps: list[int], *masks: int
) -> Array:
    def entry(at: int) -> Any:
        no_start, no_end, is_ellipsis, is_new, is_single = (mask >> at & 1 for mask in masks)
        if is_ellipsis or is_new:
            return ... if is_ellipsis else None
        span = slice(None if no_start else begin[at], None if no_end else end[at], steps[at])
        return begin[at] if is_single else span

    return np.asarray(x[tuple(map(entry, range(len(begin))))])


def _slices(rank: int, begin: list[int], end: list[int], steps: list[int], axes: Any) -> Any:
    key = [slice(None)] * rank
    for axis, *bounds in zip(axes or range(len(begin)), begin, end, steps, strict=True):
        key[axis] = slice(*bounds)
    return tuple(key)


@family
def assign_slice_cases(g: Gen) -> Samples:
    for shape in [*g.shapes(min_rank=1)] * 3:
        count = g.random.randint(1, min(len(shape), 3))
        axes = g.random.choice([None, g.random.sample(range(len(shape)), count)])
        bounds = [g.rng.choice(some, count).tolist() for some in ([0, 1, -2], [9, 2, -1], [1, 2])]
        part = np.empty(shape)[_slices(len(shape), bounds[0], bounds[1], bounds[2], axes)]
        yield g.call(g.tensor(shape), g.tensor(part.shape), *bounds, axes)
    x = g.tensor((2, 3))
    yield g.call(x, x, [0], [1], [1], [0]).refused("shape-mismatch")
    yield g.call(x, x, [0], [2], [0], [0]).refused("attribute-range")
    yield g.call(x, x, [0], [2], [1], [2]).refused("dim-range")
    yield g.call(x, x, [0], [2], [1], [0, 1]).refused("array-length")
    yield g.call(x, x, [0, 0], [2, 2], [1, 1], [0, 0]).refused("dim-repeated")


@reference
def assign_slice(x: Array, part: Array, *slices: Any) -> Array:
    key = _slices(x.ndim, *slices)
    if x[key].shape != part.shape:
        raise Refused("shape-mismatch")
    x[key] = part
    return x
