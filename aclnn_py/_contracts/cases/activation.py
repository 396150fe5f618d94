"""Families and references for csrc/ops/activation."""

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Samples, family, reference


@family
def rows(g: Gen) -> Samples:
    """One tensor, and the axis that it is worked along."""
    for shape in g.shapes():
        for dim in g.dims(shape):
            yield g.call(g.tensor(shape), dim)
    yield g.call(g.tensor((12, 3), special=True), 1).always()
    yield g.call(g.tensor((3, 7), 980, 1000), 1).always()
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), dim).refused("dim-range")


@reference
def softmax(x: Array, dim: int) -> Array:
    rows = np.atleast_1d(x)
    powers = np.exp(rows - rows.max(dim, keepdims=True, initial=-np.inf))
    return np.reshape(powers / powers.sum(dim, keepdims=True), x.shape)
