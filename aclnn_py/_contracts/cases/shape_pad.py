"""Families and references for the pads of csrc/ops/shape."""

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
from aclnn_py._contracts.cases.shape import LARGEST, filled

REFLECT, REPLICATE, CIRCULAR = 1, 0, -1


def _pairs(padding: list[int], rank: int) -> Array:
    return np.reshape([*padding, *[0] * (2 * rank - len(padding))], (rank, 2)).astype(int)[::-1]


def _padded(x: Array, padding: list[int], mode: Any) -> Array:
    pairs = _pairs(padding, x.ndim)
    cuts = zip(np.maximum(-pairs, 0), x.shape, strict=True)
    kept = x[tuple(slice(before, extent - after) for (before, after), extent in cuts)]
    return np.pad(kept, np.maximum(pairs, 0), mode) if x.ndim else x


@family
def constant_pad_nd_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for axes in {min(len(shape), 1), min(len(shape), 4)}:
            lows = [-(extent // 2) for extent in shape[::-1][:axes] for _ in range(2)]
            yield g.call(g.tensor(shape), g.shape(2 * axes, 0, 2), g.scalar())
            yield g.call(g.tensor(shape), [g.random.randint(low, 2) for low in lows], g.scalar())
    x = g.tensor((2, 3))
    for length in (1, 6):
        yield g.call(x, [1] * length, 0).refused("array-length")
    for padding in ([-2, -2], [-4, 9], [0, LARGEST], [-LARGEST - 1, 0]):
        yield g.call(x, padding, 0).refused("padding-range")


@reference
def constant_pad_nd(x: Array, padding: list[int], value: Any, *, call: CallFacts) -> Result:
    is_kept = _padded(np.ones(x.shape, bool), padding, "constant")
    return filled(_padded(x, padding, "constant"), ~is_kept, value, call.dtype)


@family
def pad(g: Gen) -> Samples:
    axes, mode = g.constants["axes"], g.constants["mode"]

    def call(shape: Shape, padding: list[int], is_valid: bool = True) -> Sample:
        if not g.has("gradOutput"):
            return g.call(g.tensor(shape), padding)
        padded = shape + _pairs(padding, len(shape)).sum(1) if is_valid else shape
        return g.call(g.tensor(list(map(int, padded))), g.tensor(shape), padding)

    for rank in (axes + 1, axes + 2):
        for shape in (g.shape(rank), g.shape(rank, 2, 4), (0, *g.shape(rank - 1))):
            largest = [extent - 1 for extent in shape[: -axes - 1 : -1] for _ in range(2)]
            for padding in (largest, [0] * 2 * axes, [g.random.randint(0, n) for n in largest]):
                yield call(shape, padding)
    shape = (2,) + (4,) * axes
    for at in range(2 * axes):
        crop, whole, huge = (
            [n if i == at else 1 for i in range(2 * axes)] for n in (-1, 4, LARGEST)
        )
        yield call(shape, crop).either("padding-negative") if mode == REFLECT else call(shape, crop)
        yield (
            call(shape, whole) if mode == REPLICATE else call(shape, whole).refused("padding-range")
        )
        yield call(shape, huge, False).refused("padding-range")
    if mode == REPLICATE:
        yield call(shape, [-4, 2] * axes)
        yield call(shape, [3, -6] * axes)
    if mode != REFLECT:
        yield call(shape, [-2] * 2 * axes).refused("padding-range")
    for length in (0, 2 * axes - 1, 2 * axes + 2):
        yield call(shape, [1] * length, False).refused("array-length")
    for rank in (axes, axes + 3):
        yield call((2,) * rank, [1] * 2 * axes).refused("rank-mismatch")
    if g.has("gradOutput"):
        yield call(shape, [1] * 2 * axes, False).refused("shape-mismatch")


@reference
def edge_pad(x: Array, padding: list[int], *, mode: int) -> Array:
    if mode != REPLICATE:
        return _padded(x, padding, "reflect" if mode == REFLECT else "wrap")
    grown = _padded(x, [max(value, 0) for value in padding], "edge")
    return _padded(grown, [min(value, 0) for value in padding], "edge")


@reference
def edge_pad_backward(grad: Array, x: Array, padding: list[int], *, mode: int) -> Result:
    sources = edge_pad(np.arange(x.size).reshape(x.shape), padding, mode=mode)
    total, scale = np.zeros(x.size, grad.dtype), np.zeros(x.size)
    np.add.at(total, sources, grad)
    np.add.at(scale, sources, np.abs(grad))
    return Result(total.reshape(x.shape), scale=scale.reshape(x.shape))
