"""Random operators that are composed of the others."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Samples,
    family,
    integer_range,
    reference,
)
from aclnn_py._contracts.cases.random import LARGE, dropout, follows, inplace_random

GAPLESS = {"FLOAT": 2**24, "FLOAT16": 2**11, "BFLOAT16": 2**8, "BOOL": 1}


@family
def exponential_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), math.prod(shape), 1.0, g.random.getrandbits(63))
    for rate in (0.25, 3.0):
        yield g.call(g.tensor(LARGE), math.prod(LARGE), rate, g.random.getrandbits(63)).always()
    for count, rate in [(4, 1.0), (3, 0.0), (3, math.nan)]:
        yield g.call(g.tensor((3,)), count, rate, 1).refused("attribute-range")


@reference
def exponential(x: Array, _count: int, rate: float, *_seeds: int, call: CallFacts) -> Result:
    def cdf(drawn: Array) -> Array:
        return np.asarray(1 - np.exp(-rate * np.maximum(drawn, 0)))

    return Result(x, judge=lambda drawn, _: follows(cdf, drawn, call.dtype))


@family
def whole_range_cases(g: Gen) -> Samples:
    yield g.call(g.tensor(LARGE), g.random.getrandbits(63)).always()
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.random.getrandbits(63))


@reference
def whole_range(x: Array, *_seeds: int, call: CallFacts) -> Result:
    highest = GAPLESS.get(call.dtype) or integer_range(call.dtype)[1]
    return inplace_random(x, 0, min(highest + 1, 2**63 - 1))


@family
def dropout_v3_cases(g: Gen) -> Samples:
    for shape in [*g.shapes(), LARGE]:
        yield g.call(g.tensor(shape), None, g.scalar(0, 1), g.random.getrandbits(63))
    yield g.call(g.tensor((3,)), None, 1.25, 1).refused("attribute-range")
    yield g.call(g.tensor((3,)), np.array([3]), 0.5, 1).refused("option-unsupported").shim_only()


@reference
def dropout_v3(
    x: Array, _: Any, chance: float, *_seeds: int, call: CallFacts
) -> tuple[Result, ...]:
    return dropout(x, chance, True, call=call)
