"""Families and references for csrc/ops/vision."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference
from aclnn_py._contracts.cases.weighted_sums import finite_size, reaches, weighted_sums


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
    """The weight of each element of an axis in each bin, and under it which are neighbours."""
    start, end = ends.astype(np.float32) * np.float32(scale) - np.float32(aligned / 2)
    size = float((end - start if aligned else max(end - start, np.float32(1))) / np.float32(bins))
    count = max(ratio if ratio > 0 else math.ceil(size), 0)
    samples = float(start) + size * (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count)
    distance = np.abs(np.clip(samples, 0, extent - 1)[..., None] - np.arange(extent))
    counts = (samples >= -1) & (samples <= extent)
    weights = (np.maximum(1 - distance, 0) * counts[..., None]).sum(1) / max(count, 1)
    return np.stack([weights, ((distance <= 1) & counts[..., None]).any(1)])


def _boxes(boxes: Array, shape: Shape, *options: Any) -> Iterator[tuple[int, Array, Array]]:
    height, width, *rest = options
    for box in boxes:
        rows = _matrix(box[2::2], shape[2], height, *rest)
        yield int(box[0]), rows, _matrix(box[1::2], shape[3], width, *rest)


def _pooled(rows: Array, planes: Array, columns: Array) -> Array:
    """The sums, their scale, and whether a neighbour is not finite."""
    sums = weighted_sums(columns[0], weighted_sums(rows[0], planes).mT).mT
    is_near = reaches(columns[1], reaches(rows[1], ~np.isfinite(planes)).mT).mT
    return np.stack([sums, rows[0] @ finite_size(planes) @ columns[0].T, is_near])


def _result(sums: Array, scale: Array, near: Array) -> Result:
    """A neighbour whose weight is zero may be multiplied or skipped."""
    return Result(sums, scale=scale, ignore=(near > 0) & np.isfinite(sums), any_nonfinite=near > 0)


@reference
def roi_align(x: Array, boxes: Array, *options: Any) -> Result:
    parts = np.zeros((3, len(boxes), x.shape[1], *options[:2]))
    for at, (image, rows, columns) in enumerate(_boxes(boxes, x.shape, *options)):
        parts[:, at] = _pooled(rows, x[image], columns)
    return _result(*parts)


@reference
def roi_align_backward(grad: Array, boxes: Array, shape: Shape, *options: Any) -> Result:
    parts = np.zeros((3, *shape))
    for bins, (image, rows, columns) in zip(grad, _boxes(boxes, shape, *options), strict=True):
        parts[:, image] += _pooled(rows.mT, bins, columns.mT)
    return _result(*parts)


@family
def deformable_attention_cases(g: Gen) -> Samples:
    def call(value: Shape, sizes: Any, starts: Any, queries: int, *last: int) -> Sample:
        """`last` has the number of points, and then the last two extents of location."""
        rows = (value[0], queries, value[2], len(sizes))
        location = g.tensor((*rows, *last[1:]), -0.4, 1.4)
        weight = g.tensor((*rows, last[0]), 0, 1)  # the shares of a softmax
        inputs = [g.tensor(value), np.array(sizes), np.array(starts), location, weight]
        output = (value[0], queries, value[2] * value[3])
        if g.has("gradOutput"):
            names = ("gradValue", "gradLocation", "gradAttnWeight")
            shapes = dict(zip(names, (value, location.shape, weight.shape), strict=True))
            return g.call(*inputs, g.tensor(output), **shapes)
        return g.call(*inputs, output=output)

    small = (1, 6, 2, 3)
    yield call(small, [[2, 3]], [0], 2, 3, 3, 2)
    for levels, points in itertools.product((1, 2, 3), (1, 3, 4)):
        sizes = g.rng.integers(1, 5, (levels, 2))
        ends = np.cumsum(sizes.prod(1))
        value = (g.random.randint(1, 2), int(ends[-1]), *g.shape(2, 1, 4))
        level = sizes, ends - sizes.prod(1), g.random.randint(1, 4), points
        yield call(value, *level, points, 2)
        if g.has("gradOutput"):
            yield call(value, *level, 2, points)
    pairs = call(small, [[2, 3]], [0], 2, 2, 2, 2)
    yield pairs.refused("option-unsupported").shim_only() if g.has("gradOutput") else pairs
    for size, start in (([2, 3], 1), ([1, 1], -1), ([0, 3], 0), ([1 << 30, 1 << 30], 0)):
        yield call(small, [size], [start], 2, 3, 3, 2).faults()
    yield call(small, [[2, 3]], [0, 0], 2, 3, 3, 2).refused("shape-mismatch")
    yield call(small, [[2, 3]], [0], 2, 3, 4, 2).refused("shape-mismatch")
    yield call((*small, 1), [[2, 3]], [0], 2, 3, 3, 2).refused("rank-mismatch")


@reference(torch=True)
def deformable_attention(value: Any, sizes: Any, starts: Any, location: Any, weight: Any) -> Any:
    import torch

    total: Any = 0
    for level, ((height, width), start) in enumerate(zip(sizes.tolist(), starts, strict=True)):
        keys = value[:, start : start + height * width]
        planes = keys.movedim(1, -1).flatten(0, 1).unflatten(-1, (height, width))
        grid = 2 * location[:, :, :, level].transpose(1, 2).flatten(0, 1) - 1
        samples = torch.nn.functional.grid_sample(planes, grid, align_corners=False)
        by_head = samples.reshape(len(value), -1, *samples.shape[1:])
        total += torch.einsum("bhcqp,bqhp->bqhc", by_head, weight[:, :, :, level]).flatten(2)
    return total


@reference(torch=True)
def deformable_attention_grad(
    value: Any, sizes: Any, starts: Any, location: Any, weight: Any, grad: Any
) -> Any:
    import torch

    leaves = [each.requires_grad_() for each in (value, location, weight)]
    points_first = location if location.shape[-1] == 2 else location.mT
    output = deformable_attention(value, sizes, starts, points_first, weight)
    of_value, *of_samples = torch.autograd.grad(output, leaves, grad)
    # PyTorch multiplies a gradient by the zeros outside a level, or skips them, by its backend.
    is_spoiled = ~grad.isfinite().unflatten(-1, value.shape[2:]).all(-1)
    return of_value, *(
        Result(each, ignore=is_spoiled.reshape(*is_spoiled.shape, *[1] * (each.ndim - 3)))
        for each in of_samples
    )


@family
def chamfer_cases(g: Gen) -> Samples:
    def call(batch: int, n: int, m: int, width: int = 2, first: Any = None) -> Sample:
        sets = g.tensor((batch, n, width)), g.tensor((batch, m, width))
        matches = g.index((batch, n), m) if first is None else first, g.index((batch, m), n)
        outs = {"gradXyz1": (batch, n, width), "gradXyz2": (batch, m, width)}
        return g.call(*sets, *matches, g.tensor((batch, n)), g.tensor((batch, m)), **outs)

    for sizes in ((2, 3, 4), (1, 1, 1), (3, 40, 2), (1, 5, 33), (0, 2, 2)):
        yield call(*sizes)
    yield call(1, 1, 2, first=np.array([[2]])).faults()
    yield call(1, 2, 2, first=np.array([[0]])).refused("shape-mismatch")
    yield call(1, 2, 2, 3).refused("shape-mismatch")


@reference(torch=True)
def chamfer_backward(first: Any, second: Any, to_second: Any, to_first: Any, *grads: Any) -> Any:
    import torch

    leaves = first.requires_grad_(), second.requires_grad_()
    gaps = (
        first - second.take_along_dim(to_second[..., None], 1),
        second - first.take_along_dim(to_first[..., None], 1),
    )
    return torch.autograd.grad([gap.square().sum(-1) for gap in gaps], leaves, grads)
