"""The family and references for csrc/ops/vision."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference


@family
def roi_align_cases(g: Gen) -> Samples:
    def call(shape: Shape, boxes: Any, bins: Shape = (2, 2), *options: Any, **out: Any) -> Sample:
        options = options or (1.0, 0, False)
        if g.has("gradOutput"):
            grad = g.tensor((len(boxes), shape[1], *bins))
            outputs = {"gradInput": shape} if out else {}
            return g.call(grad, g.values(boxes, g.dtype), list(shape), *bins, *options, **outputs)
        return g.call(g.tensor(shape), g.values(boxes, g.dtype), *bins, *options, **out)

    small, box = (2, 2, 5, 6), np.array([[1, 0.5, 1, 4, 3.5]])
    yield call(small, box)
    for count in (1, 2, 3, 0) * 8:
        corners = g.rng.uniform(-3, 5, (count, 2))
        ends = corners + g.rng.uniform(-1, 9, (count, 2))
        boxes = np.column_stack([g.rng.integers(0, 2, count), corners, ends])
        options = g.random.choice((1, 0.5, 3)), g.random.randint(-1, 3), g.random.random() < 0.5
        yield call((2, 3, *g.shape(2, 1, 7)), boxes, g.shape(2, 1, 3), *options)
    yield call((2, 70, 3, 3), box)
    yield call(small, np.array([[0, -300.0, -200, 400, 100]]))
    yield call(small, box + 1, out=(1, 2, 2, 2)).faults()
    yield call(small, box[:, :4]).refused("shape-mismatch")
    yield call(small, box, (0, 2)).refused("attribute-range")
    yield call(small, box, (2, 2), 1.0, 1025, False).refused("attribute-range").shim_only()
    yield call((2, 2, 0, 6), box).refused("empty-axis")
    yield call(small[1:], box).refused("rank-mismatch", "array-length")


def _matrix(ends: Array, extent: int, bins: int, scale: float, ratio: int, aligned: bool) -> Array:
    """The weight of each element of an axis in each bin."""
    start, end = ends.astype(np.float32) * np.float32(scale) - np.float32(aligned / 2)
    size = float((end - start if aligned else max(end - start, np.float32(1))) / np.float32(bins))
    count = max(ratio if ratio > 0 else math.ceil(size), 0)
    samples = float(start) + size * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count)
    distance = np.abs(np.clip(samples, 0, extent - 1)[..., None] - np.arange(extent))
    counts = (samples >= -1) & (samples <= extent)
    return np.asarray((np.maximum(1 - distance, 0) * counts[..., None]).sum(1) / max(count, 1))


def _boxes(boxes: Array, shape: Shape, *options: Any) -> Iterator[tuple[int, Array, Array]]:
    height, width, *rest = options
    for box in boxes:
        rows = _matrix(box[2::2], shape[2], height, *rest)
        yield int(box[0]), rows, _matrix(box[1::2], shape[3], width, *rest)


@reference
def roi_align(x: Array, boxes: Array, *options: Any) -> Result:
    both = np.zeros((2, len(boxes), x.shape[1], *options[:2]))
    for at, (image, rows, columns) in enumerate(_boxes(boxes, x.shape, *options)):
        both[:, at] = rows @ np.stack([x[image], np.abs(x[image])]) @ columns.T
    return Result(both[0], scale=both[1])


@reference
def roi_align_backward(grad: Array, boxes: Array, shape: Shape, *options: Any) -> Result:
    both = np.zeros((2, *shape))
    for bins, (image, rows, columns) in zip(grad, _boxes(boxes, shape, *options), strict=True):
        both[:, image] += rows.T @ np.stack([bins, np.abs(bins)]) @ columns
    return Result(both[0], scale=both[1])
