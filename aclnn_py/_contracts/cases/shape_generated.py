"""Families and references for the diagonals and sequences of csrc/ops/shape."""

import math
from fractions import Fraction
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
    integer_range,
    reference,
)
from aclnn_py._contracts.cases.shape import LARGEST, filled


@family
def eye(g: Gen) -> Samples:
    for n, m in ((3, 3), (2, 5), (5, 2), (1, 1), (0, 3), (3, 0), (33, 65)):
        yield g.call(n, m)
    yield g.call(-1, 2).refused("attribute-range")
    yield g.call(2, LARGEST).refused("attribute-range")
    yield g.call(2**30, 2**30).refused("size-overflow")


@family
def diag(g: Gen) -> Samples:
    for shape in ((3,), (3, 3), (2, 5), (5, 2), (1,), (0,), (0, 3)):
        for diagonal in (0, 1, -1, 3, -6):
            yield g.call(g.tensor(shape), diagonal)
    yield g.call(g.tensor((3,)), -LARGEST - 1).refused("attribute-range")
    for rank in (0, 3):
        yield g.call(g.tensor((2,) * rank), 0).refused("rank-mismatch")


@family
def diag_flat(g: Gen) -> Samples:
    for shape in ((2, 3), (), (4,), (2, 1, 3), (0, 2)):
        for diagonal in (0, 2, -1):
            yield g.call(g.tensor(shape), diagonal)
    yield g.call(g.tensor((3,)), LARGEST).refused("attribute-range")
    yield g.call(g.tensor((3,)), 2**30).refused("size-overflow")


reference.add({"eye": np.eye, "diag": np.diag, "diag_flat": np.diagflat})


@family
def inplace_fill_diagonal_cases(g: Gen) -> Samples:
    for shape in (
        (3, 3),
        (2, 5),
        (7, 3),
        (8, 3),
        (9, 2),
        (5, 1),
        (0, 2),
        (3, 0),
        (3, 3, 3),
        (2,) * 8,
    ):
        for wrap in (False, True):
            yield g.call(g.tensor(shape), g.scalar(), wrap)
    yield g.call(g.tensor((3,)), 1, False).refused("rank-mismatch")
    yield g.call(g.tensor((2, 2, 3)), 1, False).refused("shape-mismatch")


@reference
def inplace_fill_diagonal(x: Array, value: Any, wrap: bool, *, call: CallFacts) -> Result:
    where = np.zeros(x.shape, bool)
    np.fill_diagonal(where, True, wrap)
    return filled(x, where, value, call.dtype)


@family
def triangle_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2):
        for diagonal in (0, 1, -1, g.random.choice((3, -4, LARGEST, -LARGEST - 1))):
            yield g.call(g.tensor(shape, special=True), diagonal)
    yield g.call(g.tensor((3,)), 0).refused("rank-mismatch")


@reference
def triangle(x: Array, diagonal: int, *, upper: int) -> Array:
    reach = max(x.shape)
    return (np.triu if upper else np.tril)(x, min(max(diagonal, -reach), reach))


@family
def arange_cases(g: Gen) -> Samples:
    for start, end, step in (
        (0, 5, 1),
        (1, 100, 7),
        (9, 2, -2),
        (3, 3, 1),
        (2, 3, 5),
        (0.0, 6.0, 2.0),
    ):
        yield g.call(start, end, step)
    if g.is_float:
        yield g.call(-1.5, 2.0, 0.25)
        yield g.call(0.0, 70.05, 0.1)
        yield g.call(1.0, -1.0, -0.3)
    if g.dtype == "INT64":
        yield g.call(2**62 + 1, 2**62 + 9, 3).always()
        yield g.call(-LARGEST - 1, LARGEST, 2**62).always()
    for wrong in ((0, 5, 0), (0, 5, -1), (5, 0, 1), (0.0, math.inf, 1.0), (0.0, 1.0, math.nan)):
        yield g.call(*wrong).refused("attribute-range")
    yield g.call(0, LARGEST, 1).refused("size-overflow")
    yield g.call(0, 1j, 1).refused("scalar-kind")


def _exact(values: list[Fraction], scale: float, dtype: str) -> Result:
    if "INT" not in dtype:
        return Result(np.array(values, float), dtype, scale=scale)
    whole = np.array([int(value) for value in values], np.int64)
    low, high = integer_range(dtype)
    return Result(whole, dtype, ignore=(whole < low) | (whole > high))


def _fractions(*scalars: Any) -> list[Fraction]:
    if any(map(np.iscomplexobj, scalars)):
        raise Refused("scalar-kind")
    return [Fraction(scalar.item()) for scalar in scalars]


@reference
def arange(start: Any, end: Any, step: Any, *, includes_end: int, call: CallFacts) -> Result:
    start, end, step = _fractions(start, end, step)
    if step == 0 or (end - start) / step < 0 or ("INT" in call.dtype and int(step) == 0):
        raise Refused("attribute-range")
    steps = (end - start) / step
    count = math.floor(steps) + 1 if includes_end else math.ceil(steps)
    if "INT" in call.dtype:
        start, step = int(start), int(step)
    scale = float(max(abs(start), abs(end)))
    return _exact([start + i * step for i in range(count)], scale, call.dtype)


@family
def linspace_cases(g: Gen) -> Samples:
    for start, end, steps in (
        (0, 8, 5),
        (1, 2, 1),
        (3, 4, 0),
        (9, 1, 2),
        (0, 100, 1025),
        (7.5, 1.25, 9),
    ):
        yield g.call(start, end, steps)
    if g.is_float:
        yield g.call(-0.3, 2.7, 700)
    yield g.call(0, 1, -1).refused("attribute-range")
    yield g.call(1j, 1, 2).refused("scalar-kind")


@reference
def linspace(start: Any, end: Any, steps: int, *, call: CallFacts) -> Result:
    start, end = _fractions(start, end)
    if "INT" in call.dtype:
        start, end = int(start), int(end)
    values = [start + (end - start) * Fraction(i, max(steps - 1, 1)) for i in range(steps)]
    return _exact(values, float(max(abs(start), abs(end))), call.dtype)


@family(lead="out")
def log_space_cases(g: Gen) -> Samples:
    for start, end, steps in ((0, 3, 4), (1, 2, 1), (3, 4, 0), (2.5, -1.25, 9), (-3, 3, 1025)):
        for base in (10.0, 2.0, 0.5, 1.0):
            yield g.call(start, end, steps, base)
    yield g.call(0, 3, 4, -2.0)
    yield g.call(0, 1, -1, 10.0).refused("attribute-range")


@reference
def log_space(start: Any, end: Any, steps: int, base: float) -> Array:
    if np.iscomplexobj(start) or np.iscomplexobj(end):
        raise Refused("dtype-unsupported")
    return np.logspace(float(start), float(end), steps, base=base)
