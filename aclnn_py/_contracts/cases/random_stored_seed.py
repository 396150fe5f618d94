"""Random operators whose seed is in a tensor. They are held to the laws of the plain ones."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases import random as plain
from aclnn_py._contracts.cases.random_derived import whole_range


def _valid_and_wrong(g: Gen) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """The arguments before the seed."""
    if g.has("prob"):
        return [(list(shape), 0.25) for shape in (plain.LARGE, (3,), (0,))], [([3], 1.5)]
    if g.has("numsamples"):
        weights = np.array([0, 1, 0, 8, 3, 0.5])
        return [(weights, 4000, True), (np.tile(weights, (500, 1)), 3, False)], [
            (weights, 7, False)
        ]
    tensors = [g.tensor(shape) for shape in (plain.LARGE, *g.shapes())]
    if g.has("std"):
        return [(x, 3.0, 0.5) for x in tensors], [(tensors[1], 0.0, -1.0)]
    if g.has("to"):
        end = 1 if g.is_bool and g.root == "InplaceUniformTensor" else 2 if g.is_bool else 100
        return [(x, 0, end) for x in tensors], [(tensors[1], 1, 0)]
    return [(x,) for x in tensors], []


@family
def stored_seed(g: Gen) -> Samples:
    def call(arguments: tuple[Any, ...], shape: tuple[int, ...] = (1,)) -> Sample:
        seed, offset = (
            np.full(shape, g.random.getrandbits(63)),
            np.full(1, g.random.getrandbits(20)),
        )
        return g.call(*arguments, seed, offset, 4 * g.random.getrandbits(8))

    valid, wrong = _valid_and_wrong(g)
    yield from map(call, valid)
    yield call(valid[0], (2,)).refused("shape-mismatch")
    for arguments in wrong:
        yield call(arguments).refused("attribute-range")


@reference(lead="selfRef")
def stored_uniform(x: Array, low: float, high: float, *_seeds: Any, call: CallFacts) -> Result:
    return plain.inplace_uniform(x, low, high, call=call)


@reference(lead="selfRef")
def stored_normal(x: Array, mean: float, std: float, *_seeds: Any, call: CallFacts) -> Result:
    return plain.inplace_normal(x, mean, std, call=call)


@reference(lead="selfRef")
def stored_random(x: Array, low: int, high: int, *_seeds: Any) -> Result:
    return plain.inplace_random(x, low, high)


@reference(lead="selfRef")
def stored_whole_range(x: Array, *_seeds: Any, call: CallFacts) -> Result:
    return whole_range(x, call=call)


@reference(lead="self")
def stored_multinomial(weights: Array, count: int, replaces: bool, *_seeds: Any) -> Result:
    return plain.multinomial(weights, count, replaces)


@reference(lead="out")
def stored_mask(shape: list[int], chance: float, *_rest: Any) -> Result:
    return plain.dropout_gen_mask(shape, chance)
