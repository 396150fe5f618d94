"""Families and references for csrc/ops/index."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import converted


@family
def index_select_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            picks = g.random.randint(1, 6) if shape[dim] else 0
            yield g.call(g.tensor(shape), dim, g.index((picks,), shape[dim]))
    yield g.call(g.tensor(()), 0, g.index((1,), 1))
    yield g.call(g.tensor((4, 2)), 0, g.index((), 4))
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), dim, g.index((2,), 2)).refused("dim-range")
    yield g.call(g.tensor((2, 3)), 0, g.index((2, 2), 2)).refused("rank-mismatch")
    yield g.call(g.tensor((0, 3)), 0, g.index((2,), 1)).refused("empty-axis")
    for index in (3, -1):
        yield g.call(g.tensor((2, 3)), 1, [0, index], out=(2, 2)).faults()


@reference
def index_select(x: Array, dim: int, index: Array) -> Array:
    return np.take(x, index.reshape(-1), dim) if x.ndim else x


@family
def masked_fill_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape), g.scalar())
        yield g.call(g.tensor(shape), g.tensor(shape[1:]), g.scalar())
    yield g.call(g.tensor((3,)), g.tensor((2, 3)), g.scalar()).refused("broadcast")


@reference
def masked_fill(x: Array, mask: Array, value: Any, *, call: CallFacts) -> Result:
    if np.iscomplexobj(value) and not np.iscomplexobj(x):
        raise Refused("scalar-kind")
    filler = converted(np.asarray(value), call.dtype)
    ignore = None if filler.ignore is None else mask & filler.ignore
    return Result(np.where(mask, filler.values.astype(x.dtype), x), keep=~mask, ignore=ignore)


@family
def masked_select_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 1))
    for fill in (0, 1):
        yield g.call(g.tensor((3, 4)), np.full(4, fill))
    yield g.call(g.tensor((4,)), g.tensor((3, 1), 0, 1))
    yield g.call(g.tensor((2, 3)), g.tensor((4,))).refused("broadcast")


@reference
def masked_select(x: Array, mask: Array) -> Result:
    x, mask = np.broadcast_arrays(x, mask)
    return Result(x[mask != 0], capacity=(x.size,))
