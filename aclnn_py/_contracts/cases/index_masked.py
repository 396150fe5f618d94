"""Families and references for the operators of csrc/ops/index that take a mask."""

from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, CallFacts, Fault, Gen, Result, Samples, family, reference
from aclnn_py._contracts.cases.shape import filled


@family
def masked_fill_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape), g.scalar())
        yield g.call(g.tensor(shape), g.tensor(shape[1:]), g.scalar())
    yield g.call(g.tensor((3,)), g.tensor((2, 3)), g.scalar()).refused("broadcast")


@reference
def masked_fill(x: Array, mask: Array, value: Any, *, call: CallFacts) -> Result:
    return replace(filled(x, mask, value, call.dtype), keep=~mask)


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


@family
def inplace_masked_scatter_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 1), g.tensor(shape[::-1]))
        yield g.call(g.tensor(shape), g.tensor(shape[1:], 0, 1), g.tensor(shape))
    yield g.call(g.tensor((3,)), [0, 0, 0], g.tensor((0,)))
    yield g.call(g.tensor((3,)), [1, 0, 1], g.tensor((2,)))
    yield g.call(g.tensor((2, 3)), [1, 0, 1], g.tensor((3,))).faults()
    yield g.call(g.tensor((3,)), g.tensor((2, 3)), g.tensor((6,))).refused("broadcast")


@reference
def inplace_masked_scatter(x: Array, mask: Array, source: Array) -> Result:
    mask = np.broadcast_to(mask != 0, x.shape)
    if mask.sum() > source.size:
        raise Fault
    x[mask] = source.ravel()[: mask.sum()]
    return Result(x, keep=~mask)


@family(promote=["self", "other"])
def s_where(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape, 0, 1), g.tensor(shape, special=True), g.tensor(shape))
        yield g.call(g.tensor(shape[1:], 0, 2), g.tensor(()), g.tensor(shape))
        yield g.call(g.tensor(shape, 0, 1, dtype="bool"), g.tensor(shape[-1:]), g.tensor(()))
    yield g.call(g.tensor((2,)), g.tensor((3,)), g.tensor((3,))).refused("broadcast")


reference.add({"s_where": np.where})


@family
def nonzero_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape, -1, 1, whole=True))
    yield g.call(g.specials()).always()
    for fill in (0, 1):
        yield g.call(np.full((3, 4), fill))


@reference
def nonzero(x: Array, *, transposed: int) -> Result:
    found, room = np.argwhere(x), (x.size, x.ndim)
    return (
        Result(found.T, "i64", capacity=room[::-1])
        if transposed
        else Result(found, "i64", capacity=room)
    )
