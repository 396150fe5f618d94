"""The family and references of the Upsample operators. Each axis is a full matrix here."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference
from aclnn_py._contracts.cases.weighted_sums import finite_size, reaches, weighted_sums

NEAREST, NEAREST_EXACT, LINEAR, CUBIC, LINEAR_ANTIALIASED, CUBIC_ANTIALIASED = range(6)
_SCALES = ("scalesD", "scalesH", "scalesW")
_ROUNDING = 1e-4  # of a position, in float32


@family
def upsample_cases(g: Gen) -> Samples:
    rank = int(g.constants["rank"])

    def call(shape: Shape, size: Shape, scales: Sequence[float] = (0, 0, 0)) -> Sample:
        options = [g.fixed("alignCorners", g.random.random() < 0.4)]
        options += [g.fixed(name, scale) for name, scale in zip(_SCALES, scales, strict=True)]
        if g.has("gradOut"):
            return g.call(g.tensor((*shape[:2], *size)), list(size), list(shape), *options)
        return g.call(g.tensor(shape), list(size), *options)

    small, large = (1, 2, *[3] * rank), (5,) * rank
    yield call(small, large)
    for leading in ((1, 1), (2, 3), (1, 2), (0, 2)) * 4:
        extents = g.shape(rank, 1, 7)
        yield call((*leading, *extents), g.shape(rank, 1, 9))
        scales = [g.random.choice((0.5, 0.625, 1, 1.125, 1.75, 2, 2.25)) for _ in _SCALES]
        size = [max(int(n * scale), 1) for n, scale in zip(extents, scales[-rank:], strict=True)]
        yield call((*leading, *extents), tuple(size), scales)
    for unrelated in (-1, 0.25, 64):
        yield call(small, large, [unrelated] * 3)
    yield call((1, 1, *[2] * (rank - 1), 300), (*[3] * (rank - 1), 7))
    yield call((1, 1, *[3] * (rank - 1), 2), (*[5] * (rank - 1), 300))
    yield call(small, (*large[1:], 0)).refused("attribute-range")
    yield call(small, large[1:]).refused("array-length", "rank-mismatch")
    yield call((*small, 3), (*large, 5)).refused("rank-mismatch")
    yield call((*small[:-1], 0), large).refused("empty-axis")


def keys_cubic(distance: Array, a: float) -> Array:
    x = np.abs(distance)
    near, far = (a + 2) * x**3 - (a + 3) * x**2 + 1, a * (x**3 - 5 * x**2 + 8 * x - 4)
    return np.asarray(np.select([x <= 1, x < 2], [near, far]))


def _matrix(kind: int, extent: int, size: int, aligns: bool, scale: float) -> Array:
    """The weights, and under them which elements lie within the filter's support."""
    step = 1 / scale if scale > 0 else extent / size
    if aligns:
        step = (extent - 1) / (size - 1) if size > 1 else 0
    identity, index = np.eye(extent), np.arange(size)
    if size == extent and kind not in (NEAREST_EXACT, CUBIC):
        return np.stack([identity, identity])
    if kind <= NEAREST_EXACT:
        step = 0.5 if kind == NEAREST and size == 2 * extent else step
        position = (index + kind / 2).astype(np.float32) * np.float32(step)
        return np.stack([identity[np.minimum(position.astype(int), extent - 1)]] * 2)
    radius = (2 if kind in (CUBIC, CUBIC_ANTIALIASED) else 1) + _ROUNDING
    if kind >= LINEAR_ANTIALIASED:
        distance = (np.arange(extent) + 0.5 - step * (index[:, None] + 0.5)) / max(step, 1)
        is_cubic = kind == CUBIC_ANTIALIASED
        weights = keys_cubic(distance, -0.5) if is_cubic else np.maximum(1 - np.abs(distance), 0)
        totals = weights.sum(1, keepdims=True)
        return np.stack([weights / np.where(totals == 0, 1, totals), np.abs(distance) < radius])
    taps = np.arange(-2, extent + 3)
    distance = np.minimum(step * index if aligns else step * (index + 0.5) - 0.5, extent)
    distance = distance[:, None] - taps
    weights = keys_cubic(distance, -0.75) if kind == CUBIC else np.maximum(1 - np.abs(distance), 0)
    clamped = identity[np.clip(taps, 0, extent - 1)]
    return np.stack([weights @ clamped, (np.abs(distance) < radius) @ clamped])


def _matrices(kind: int, shape: Shape, size: Shape, aligns: bool, *scales: float) -> list[Array]:
    axes = zip(shape[2:], size, scales[-len(size) :], strict=True)
    return [_matrix(kind, extent, wanted, aligns, float(scale)) for extent, wanted, scale in axes]


def _applied(x: Array, matrices: list[Array]) -> Result:
    """PyTorch multiplies some of the taps whose weight is zero, so NaN may come of those."""

    def along_axis(matrix: Array, values: Array) -> Array:
        return np.tensordot(values, matrix, (2, 1))

    scale, is_near, is_hit = finite_size(x), ~np.isfinite(x), ~np.isfinite(x)
    for weights, support in matrices:
        x = weighted_sums(weights, x, along_axis)
        # A small weight has the error of its position, so it counts in full.
        scale = along_axis(np.maximum(np.abs(weights), weights != 0), scale)
        is_near = reaches(support, is_near, along_axis)
        is_hit = reaches(np.abs(weights) > _ROUNDING, is_hit, along_axis)
    return Result(x, scale=scale, ignore=is_near & ~is_hit, any_nonfinite=is_near)


@reference
def upsample(x: Array, size: Shape, *options: Any, filter: int) -> Result:
    result = _applied(x, _matrices(filter, x.shape, size, *options))
    return Result(result.values.astype(x.dtype)) if filter <= NEAREST_EXACT else result


@reference
def upsample_backward(grad: Array, size: Shape, shape: Shape, *options: Any, filter: int) -> Result:
    return _applied(grad, [matrix.mT for matrix in _matrices(filter, shape, size, *options)])
