"""Rotary position embedding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Samples, family, reference

Shape = tuple[int, ...]
MODES = {"half": 0, "interleave": 1, None: 0}


def _shapes(g: Gen) -> Iterator[tuple[Shape, Shape]]:
    """Of the input and the angles."""
    yield (2, 3, 2, 4), (1, 3, 1, 4)
    for width in (2, 6, 34, 64, 130):
        for rank in (3, 4):
            outer = g.shape(rank - 1, 1, 3)
            yield (*outer, width), (*(g.random.choice((1, size)) for size in outer), width)
    yield (2, 0, 2, 4), (1, 0, 1, 4)
    yield (0, 3, 4), (1, 3, 4)


MISFITS = [
    ((2, 3, 5), (2, 3, 5), "shape-mismatch"),
    ((2, 3, 4), (2, 3, 1), "shape-mismatch"),
    ((2, 3, 4), (2, 2, 4), "broadcast"),
    ((2, 3, 4), (3, 4), "rank-mismatch"),
    ((3, 4), (3, 4), "rank-mismatch"),
]


@family
def rotary_cases(g: Gen) -> Samples:
    def call(shape: Shape, angles: Shape, mode: int, has_input: bool = False) -> Any:
        more = {"x": g.tensor(shape)} if has_input and g.has("dy") else {}
        cos, sin = g.tensor(angles, -1, 1), g.tensor(angles, -1, 1)
        return g.call(g.tensor(shape), cos, sin, mode=mode, **more)

    for shape, angles in _shapes(g):
        for mode in (0, 1):
            yield call(shape, angles, mode, g.random.random() < 0.7)
    for shape, angles, rule in MISFITS:
        yield call(shape, angles, 0).refused(rule)
    yield call((2, 3, 4), (2, 3, 4), 4).refused("attribute-range")
    yield call((2, 3, 4), (2, 3, 4), 2).either("option-unsupported").shim_only()


@family
def apply_rotary_cases(g: Gen) -> Samples:
    def call(shape: Shape, angles: Shape, layout: int, mode: str | None = None) -> Any:
        key = (*shape[:-2], 1, shape[-1])
        angles = (*angles[:-2], 1, angles[-1])
        cos, sin = g.tensor(angles, -1, 1), g.tensor(angles, -1, 1)
        return g.call(g.tensor(shape), g.tensor(key), cos, sin, layout, mode)

    for shape, angles in _shapes(g):
        for mode in MODES:
            yield call(shape, angles, 1 if len(shape) == 4 else 4, mode)
    yield call((2, 3, 5), (2, 3, 5), 4).refused("shape-mismatch")
    yield call((2, 3, 4), (2, 3, 4), 1).refused("rank-mismatch")
    yield call((2, 3, 4), (2, 3, 4), 0).refused("attribute-range")
    yield call((2, 3, 4), (2, 3, 4), 4, "third").refused("attribute-range")


def _quarter_turn(x: Array, mode: int) -> Array:
    """Turns each pair of a row by a right angle."""
    if mode:
        return np.stack([-x[..., 1::2], x[..., ::2]], -1).reshape(x.shape)
    first, second = np.split(x, 2, -1)
    return np.concatenate([-second, first], -1)


@reference
def rotary(x: Array, cos: Array, sin: Array, mode: int) -> Result:
    turned = _quarter_turn(x, mode)
    return Result(x * cos + turned * sin, scale=np.abs(x * cos) + np.abs(turned * sin))


@reference
def apply_rotary(
    query: Array, key: Array, cos: Array, sin: Array, layout: int, mode: str | None
) -> tuple[Result, Result]:
    return rotary(query, cos, sin, MODES[mode]), rotary(key, cos, sin, MODES[mode])


@reference
def rotary_grad(
    dy: Array, cos: Array, sin: Array, x: Array | None, mode: int
) -> tuple[Result, Result | None, Result | None]:
    straight, across = dy * cos, -_quarter_turn(dy * sin, mode)
    dx = Result(straight + across, scale=np.abs(straight) + np.abs(across))
    if x is None:
        return dx, None, None
    shared = tuple(axis for axis, size in enumerate(cos.shape) if size == 1)

    def total(terms: Array) -> Result:
        return Result(
            terms.sum(shared, keepdims=True), scale=np.abs(terms).sum(shared, keepdims=True)
        )

    return dx, total(dy * x), total(dy * _quarter_turn(x, mode))
