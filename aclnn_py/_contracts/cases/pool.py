"""Families and references for csrc/ops/pool."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    Draw,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases.conv_windows import (
    TAGS,
    Window,
    added_back,
    flat_indices,
    flattened,
    gathered,
)
from aclnn_py._contracts.cases.linalg import cube_math_types

_NEED_A_TAG = ("AvgPool2d", "AdaptiveAvgPool2d")


def _rank(g: Gen) -> int:
    return int(g.constants.get("rank", 2))


def _planes(g: Gen, shape: Shape, **traits: Any) -> Draw:
    if g.name in _NEED_A_TAG and len(shape) == 4:
        layout = g.random.choice(("dense", "permuted", "stepped"))
        return g.tensor(shape, format=TAGS[4], layout=layout)
    return g.tensor(shape, **traits)


def _shapes(g: Gen) -> Iterator[Shape]:
    for leading in ((1, 2), (3,), (2, 3), (0, 2)) * 4:
        yield *leading, *g.shape(_rank(g), 5, 7)


def _sliding_cases(g: Gen, call: Callable[[Shape, Window], Sample], dilates: bool) -> Samples:
    rank = _rank(g)
    small = (1, 2, *[4] * rank)
    yield call(small, Window([2], [2]))
    for shape in _shapes(g):
        size = g.shape(rank, 1, 3)
        padding = [g.random.randint(0, each // 2) for each in size]
        dilation = g.shape(rank, 1, 2) if dilates else [1]
        yield call(
            shape, Window(size, g.shape(rank, 1, 3), padding, dilation, g.random.random() < 0.5)
        )
    yield call(small, Window([5], [2], rounds_up=True))
    yield call(small, Window([5], [1])).refused("window-size")
    yield call(small, Window([2], [1], [2])).refused("window-size")
    yield call(small, Window([2], [1], [-1])).refused("attribute-range")
    yield call(small, Window([2] * 5, [1])).refused("array-length")
    yield call(small[2:], Window([2], [1])).refused("rank-mismatch")
    yield call((*small[:-1], 0), Window([2], [1], [1])).refused("empty-axis")


def _pooled(g: Gen, shape: Shape, window: Window) -> Shape:
    return *shape[: -_rank(g)], *window.positions(shape[-_rank(g) :])


@family
def avg_pool_cases(g: Gen) -> Samples:
    def call(shape: Shape, window: Window, mode: int = 1) -> Sample:
        grad = [g.tensor(_pooled(g, shape, window))] if g.has("gradOutput") else []
        options = window.rounds_up, g.random.random() < 0.5, g.random.choice((0, 0, 0, 5)), mode
        return g.call(*grad, _planes(g, shape), *map(list, window[:3]), *options)

    yield from _sliding_cases(g, call, dilates=False)
    shape, window = (2, *[4] * _rank(g)), Window([2], [])
    yield call(shape, window)
    if _rank(g) == 2:
        yield from cube_math_types(g, lambda mode: call(shape, window, mode))
    if g.name in _NEED_A_TAG:
        yield g.call(g.tensor((1, *shape), format="ND"), [2]).refused("format-tag")


def _averaging(extents: Shape, attributes: Any) -> tuple[Array, Array]:
    """The indices of each window, and its divisor."""
    size, stride, padding, rounds_up, counts_padding, divisor, _ = attributes
    window = Window(size, stride, padding, rounds_up=rounds_up)
    pads = [axis[2] * counts_padding for axis in window.axes(len(extents))]
    counted = flat_indices(
        [along + pad for along, pad in zip(window.coordinates(extents), pads, strict=True)],
        tuple(extent + 2 * pad for extent, pad in zip(extents, pads, strict=True)),
    )
    return window.indices(extents), np.asarray(divisor or (counted >= 0).sum(-1))


def _average(x: Array, indices: Array, divisors: Array) -> Result:
    taps = gathered(x, indices)
    return Result(taps.sum(-1) / divisors, scale=np.abs(taps).sum(-1) / np.abs(divisors))


def _spread(grad: Array, shape: Shape, indices: Array, divisors: Array) -> Result:
    taps = (grad / divisors)[..., None]
    return Result(added_back(taps, indices, shape), scale=added_back(np.abs(taps), indices, shape))


@reference
def avg_pool(x: Array, *attributes: Any, rank: int) -> Result:
    return _average(x, *_averaging(x.shape[-rank:], attributes))


@reference
def avg_pool_backward(grad: Array, x: Array, *attributes: Any, rank: int) -> Result:
    return _spread(grad, x.shape, *_averaging(x.shape[-rank:], attributes))


@family
def adaptive_pool_cases(g: Gen) -> Samples:
    rank = _rank(g)
    for shape in _shapes(g):
        yield g.call(_planes(g, shape, special=g.has("indicesOut")), list(g.shape(rank, 1, 8)))
    shape = (2, *[3] * rank)
    yield g.call(g.tensor(shape), [0] * rank)
    yield g.call(g.tensor(shape), [-1] * rank).refused("attribute-range")
    yield g.call(g.tensor(shape), [2]).refused("array-length")
    yield g.call(g.tensor(shape[1:]), [2] * rank).refused("rank-mismatch")
    yield g.call(g.tensor((*shape[:-1], 0)), [2] * rank).refused("empty-axis")
    if g.name in _NEED_A_TAG:
        yield g.call(g.tensor((1, *shape), format="ND"), [2, 2]).refused("format-tag")


def _adaptive(extents: Shape, counts: Any) -> tuple[Array, Array]:
    coordinates = []
    for extent, count in zip(extents, counts, strict=True):
        part = np.arange(count)[:, None]
        along = part * extent // max(count, 1) + np.arange(extent)
        coordinates.append(np.where(along * count < (part + 1) * extent, along, -1))
    indices = flat_indices(coordinates, extents)
    return indices, (indices >= 0).sum(-1)


@reference
def adaptive_avg_pool(x: Array, size: list[int], *, rank: int) -> Result:
    return _average(x, *_adaptive(x.shape[-rank:], size))


def _maxima(x: Array, indices: Array) -> tuple[Array, Array]:
    """The first of equal maxima wins, and the last NaN."""
    taps = gathered(x, indices, -np.inf)
    largest = taps.max(-1)
    first = np.where((taps == largest[..., None]) & (indices >= 0), indices, x.size).min(-1)
    last_nan = np.where(np.isnan(taps), indices, -1).max(-1)
    return largest, np.where(first < x.size, first, last_nan)


@reference
def adaptive_max_pool(x: Array, size: list[int], *, rank: int) -> tuple[Array, Array]:
    return _maxima(x, _adaptive(x.shape[-rank:], size)[0])


@family
def adaptive_pool_backward_cases(g: Gen) -> Samples:
    def call(shape: Shape, pooled: Shape) -> Sample:
        indices = [g.index(pooled, math.prod(shape[-rank:]))] if g.has("indices") else []
        return g.call(g.tensor(pooled), g.tensor(shape), *indices)

    rank = _rank(g)
    for shape in _shapes(g):
        yield call(shape, (*shape[:-rank], *g.shape(rank, 1, 8)))
    ones = (1,) * rank
    yield call((2, *ones), (3, *ones)).refused("shape-mismatch")
    yield call((2, *ones), ones).refused("rank-mismatch")
    if g.has("indices"):
        one = g.tensor((1, *ones))
        yield g.call(one, one, np.ones((1, *ones), int), gradInput=(1, *ones)).faults()


@reference
def adaptive_avg_pool_backward(grad: Array, x: Array, *, rank: int) -> Result:
    return _spread(grad, x.shape, *_adaptive(x.shape[-rank:], grad.shape[-rank:]))


@reference
def adaptive_max_pool_backward(grad: Array, x: Array, indices: Array, *, rank: int) -> Result:
    picked = flattened(indices, rank)[..., None] == np.arange(math.prod(x.shape[-rank:]))
    terms = np.where(picked, flattened(grad, rank)[..., None], 0)
    return Result(terms.sum(-2).reshape(x.shape), scale=np.abs(terms).sum(-2).reshape(x.shape))


def _mask_shape(pooled: Shape, window: Window) -> Shape:
    taps = math.prod(axis[0] for axis in window.axes(2))
    return *pooled[:-2], taps, 32 * (math.ceil(pooled[-2] * pooled[-1] / 16) + 1)


@family
def indexed_max_pool_cases(g: Gen) -> Samples:
    def call(shape: Shape, window: Window) -> Sample:
        tensors, pooled = (
            [g.tensor(shape, special=g.random.random() < 0.3)],
            _pooled(g, shape, window),
        )
        if g.has("gradOutput"):
            indices = g.index(pooled, max(math.prod(shape[-_rank(g) :]), 1))
            mask = g.tensor(_mask_shape(pooled, window)) if g.constants["has_mask"] else None
            tensors = [g.tensor(pooled), *tensors, mask or indices]
        return g.call(*tensors, *map(list, window[:4]), window.rounds_up)

    yield from _sliding_cases(g, call, dilates=True)
    yield call((1, *[2] * _rank(g)), Window([2], [], [1], [3]))  # the window covers nothing
    if g.has("gradOutput"):
        ones = (1,) * (_rank(g) + 1)
        one = g.tensor(ones)
        yield g.call(one, one, g.index((2,), 1), [1]).refused("shape-mismatch")
        if not g.constants["has_mask"]:
            yield g.call(one, one, np.ones(ones, int), [1], gradInput=ones).faults()


@reference
def indexed_max_pool(x: Array, *attributes: Any, rank: int, has_mask: int) -> tuple[Array, Result]:
    window = Window(*attributes)
    largest, indices = _maxima(x, window.indices(x.shape[-rank:]))
    if not has_mask:
        return largest, Result(indices, dtype="INT32")
    mask = np.zeros(_mask_shape(largest.shape, window), int)
    return largest, Result(mask, ignore=mask == 0)


@reference
def indexed_max_pool_backward(
    grad: Array, x: Array, indices: Array, *attributes: Any, rank: int, has_mask: int
) -> Result:
    if has_mask:
        indices = _maxima(x, Window(*attributes).indices(x.shape[-rank:]))[1]
    return adaptive_max_pool_backward(grad, x, indices, rank=rank)


@family
def max_pool_cases(g: Gen) -> Samples:
    def call(shape: Shape, window: Window, auto_pad: int = 0) -> Sample:
        size, stride, padding, dilation = map(list, window[:4])
        x = g.tensor(shape, special=g.random.random() < 0.3)
        return g.call(x, size, stride, auto_pad, padding, dilation, int(window.rounds_up))

    yield from _sliding_cases(g, call, dilates=True)
    yield call((2, 4, 4), Window([2], [1], [1] * 4))
    yield call((2, 4, 4), Window([2], [1], [1, 0, 0, 0])).refused("option-unsupported").shim_only()
    yield call((2, 4, 4), Window([2], [1]), 1).refused("option-unsupported").shim_only()


@reference
def max_pool(x: Array, size: Any, stride: Any, _auto_pad: int, *rest: Any) -> Array:
    return _maxima(x, Window(size, stride, *rest).indices(x.shape[-2:]))[0]


@family
def max_unpool_cases(g: Gen) -> Samples:
    def call(shape: Shape, indices: Any, size: Shape, **outputs: Shape) -> Sample:
        grad = [g.tensor((*shape[:-rank], *size))] if g.has("gradOutput") else []
        return g.call(*grad, g.tensor(shape), indices, list(size), **outputs)

    rank = _rank(g)
    for wide in _shapes(g):
        shape, size = (*wide[:-rank], *g.shape(rank, 1, 3)), wide[-rank:]
        order = g.rng.random((*wide[:-rank], math.prod(size))).argsort(-1)
        yield call(shape, order[..., : math.prod(shape[-rank:])].reshape(shape), size)
    ones = (1,) * (rank + 1)
    yield call(ones, g.index((2,), 1), ones[1:]).refused("shape-mismatch")
    yield call(ones, g.index(ones, 1), ones).refused("array-length")
    yield call(ones[1:], g.index(ones[1:], 1), ones[1:]).refused("rank-mismatch")
    output = "out" if g.has("gradOutput") else "outRef"
    for index in (1, -1):
        yield call(ones, np.full(ones, index), ones[1:], **{output: ones}).faults()


@reference
def max_unpool(x: Array, indices: Array, size: list[int], *_unused: Any, rank: int) -> Array:
    planes = np.zeros((*x.shape[:-rank], math.prod(size)), x.dtype)
    np.put_along_axis(planes, flattened(indices, rank), flattened(x, rank), -1)
    return planes.reshape(*x.shape[:-rank], *size)


@reference
def max_unpool_backward(grad: Array, x: Array, indices: Array, *_unused: Any, rank: int) -> Array:
    return np.take_along_axis(flattened(grad, rank), flattened(indices, rank), -1).reshape(x.shape)


@family
def global_pool_cases(g: Gen) -> Samples:
    for shape in ((2, 3, 4, 5), (1, 2, 67), (2, 1, 2, 3, 2), (0, 2, 3, 3)):
        yield g.call(g.tensor(shape))
    yield g.call(g.tensor((2, 3))).refused("rank-mismatch")
    yield g.call(g.tensor((2, 3, 0))).refused("empty-axis")


@reference
def global_pool(x: Array, *, is_max: int) -> Result:
    axes = tuple(range(2, x.ndim))
    if is_max:
        return Result(x.max(axes, keepdims=True))
    means = x.mean(axes, np.longdouble, keepdims=True).astype(float)
    return Result(means, scale=np.abs(x).mean(axes, keepdims=True))
