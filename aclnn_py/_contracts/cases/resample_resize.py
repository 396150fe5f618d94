"""Resize."""

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Samples, family, reference


@family
def resize_cases(g: Gen) -> Samples:
    for shape in [(1, 1, 2, 4), (2, 3, 4, 8), (0, 2, 4, 4)]:
        for scales in ([2.0, 3.0], [0.5, 0.5], [1.0, 1.5], [0.625, 0.625]):
            yield g.call(g.tensor(shape), [1.0, 1.0, *scales])
    x = g.tensor((1, 1, 2, 4))
    yield g.call(x, [2.0, 2.0]).refused("array-length")
    yield g.call(x, [1.0, 2.0, 2.0, 2.0]).refused("attribute-range")
    yield g.call(x, [1.0, 1.0, 0.25, 1.0]).refused("attribute-range")
    yield g.call(x, [1.0] * 4, "cubic").refused("attribute-range")
    yield g.call(g.tensor((1, 2, 4)), [1.0] * 4).refused("rank-mismatch")
    yield g.call(x, [1.0] * 4, "bilinear").refused("option-unsupported").shim_only()


@reference
def resize(x: Array, scales: list[float], _: str) -> Array:
    for axis in (2, 3):
        size = int(x.shape[axis] * scales[axis])
        x = np.take(x, np.arange(size) * x.shape[axis] // size, axis)
    return x
