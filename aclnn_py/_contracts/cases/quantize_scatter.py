"""The family and reference of the quantising scatter."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Samples, family, reference
from aclnn_py._contracts.cases.quantize import quantize


@family(lead="updates")
def quant_scatter_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=3, empty=False):
        for axis in (1, -2):
            part = list(shape)
            part[0], part[axis] = g.random.randint(1, shape[0]), g.random.randint(1, shape[axis])
            starts = g.index(part[:1], shape[axis] - part[axis] + 1)
            scales = g.tensor((1, 1, shape[-1])[g.random.randint(0, 2) :], 0.01, 0.5)
            yield g.call(g.tensor(shape), starts, g.tensor(part), scales, None, axis)
    cache, updates, scales = g.tensor((2, 4, 3)), g.tensor((2, 2, 3)), g.tensor((3,), 0.5, 1)
    small = cache, [0, 1], updates, scales
    for dtype in g.accepted("quantZeroPoints"):
        yield g.call(*small, g.tensor((1, 1, 3), dtype=dtype))
    yield g.call(*small, g.tensor((2,))).refused("shape-mismatch")
    for axes in ((0, -1), (-1, -1), (1, 1), (3, -1)):
        yield g.call(*small, None, *axes).refused("dim-range")
    yield g.call(*small, roundMode="floor").refused("option-unsupported").shim_only()
    yield g.call(*small, reduction=0).refused("attribute-range")
    yield g.call(cache, [0, 1], updates, g.tensor((2,))).refused("shape-mismatch")
    yield g.call(cache, [0], updates, scales).refused("shape-mismatch")
    yield g.call(cache, [0, 3], updates, scales).faults()


@reference
def quant_scatter(cache: Array, starts: Array, updates: Array, scales: Array, *rest: Any) -> Array:
    zero_points, axis = None if rest[0] is None else rest[0].ravel(), rest[1]
    codes = np.moveaxis(quantize(updates, scales.ravel(), zero_points, "INT8", -1).values, axis, 1)
    for batch, start in enumerate(starts):
        np.moveaxis(cache, axis, 1)[batch, start : start + codes.shape[1]] = codes[batch]
    return cache
