"""Families and references for csrc/ops/sort."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Draw,
    Fault,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)

NO_DIM = 1000


def _flags(g: Gen) -> dict[str, bool]:
    names = (param.name for param in g.inputs if param.kind == "boolean")
    return {name: g.fixed(name, g.random.random() < 0.5) for name in names}


def _ordering_call(g: Gen, x: Draw, dim: int, k: int | None = None) -> Sample:
    named: dict[str, Any] = {"dim": dim} if g.has("dim") else {}
    if g.has("k"):
        length = x.shape[dim] if x.shape else 1
        lowest = 0 if g.root == "Topk" and x.shape else 1
        drawn = g.random.choice((length, min(3, length), g.random.randint(lowest, max(length, 1))))
        named["k"] = min(drawn, length) if k is None else k
    return g.call(x, **_flags(g), **named)


@family
def ordering_cases(g: Gen) -> Samples:
    """Which of two equal elements comes first is our own choice."""
    for shape in (*g.shapes(), (3, 2100), (700, 5)):
        for dim in g.dims(shape):
            if math.prod(shape) <= 100 and not g.is_bool:
                yield _ordering_call(g, g.tensor(shape, distinct=True), dim)
            yield _ordering_call(g, g.tensor(shape, -1000, 1000, unbounded=True), dim).shim_only()
    for shape in ((12, 3), (2, 300)):
        yield _ordering_call(g, g.tensor(shape, special=True), 1).always().shim_only()
    yield _ordering_call(g, g.values(g.rng.permutation(g.specials())), 0).always().shim_only()
    for dim in g.bad_dims((2, 3)) if g.has("dim") else ():
        yield g.call(
            g.tensor((2, 3)), dim=dim, **_flags(g), **({"k": 1} if g.has("k") else {})
        ).refused("dim-range")
    for k in (-1, 4, 1 << 62, *([0] if g.root == "Kthvalue" else [])) if g.has("k") else ():
        yield _ordering_call(g, g.tensor((2, 3)), 1, k).refused("attribute-range")


def _order(lines: Array, descending: bool = False) -> Array:
    """Stable, along the last axis, with NaN as the largest value."""
    if not descending:
        return np.argsort(lines, stable=True)
    backwards = np.argsort(lines[..., ::-1], stable=True)[..., ::-1]
    return np.asarray(lines.shape[-1] - 1 - backwards)


def _lines(x: Array, dim: int) -> Array:
    return np.moveaxis(np.atleast_1d(x), dim, -1)


def _picked(x: Array, dim: int, positions: Array, dtype: str, keep: bool = True) -> list[Result]:
    def placed(values: Array) -> Array:
        return np.moveaxis(values, -1, dim) if keep and x.ndim else values[..., 0]

    values = np.take_along_axis(_lines(x, dim), positions, -1)
    return [Result(placed(values), dtype), Result(placed(positions), "i64")]


@reference
def sort(x: Array, stable: bool, dim: int, descending: bool, *, call: CallFacts) -> list[Result]:
    return _picked(x, dim, _order(_lines(x, dim), descending), call.dtype)


@reference
def topk(
    x: Array, k: int, dim: int, largest: bool, ordered: bool, *, call: CallFacts
) -> list[Result]:
    return _picked(x, dim, _order(_lines(x, dim), largest)[..., :k], call.dtype)


def _filled_lines(x: Array, dim: int) -> Array:
    lines = _lines(x, dim)
    if lines.shape[-1] == 0:
        raise Refused("empty-axis")
    return lines


@reference
def kthvalue(x: Array, k: int, dim: int, keep: bool, *, call: CallFacts) -> list[Result]:
    return _picked(x, dim, _order(_filled_lines(x, dim))[..., k - 1 : k], call.dtype, keep)


@reference
def median_dim(x: Array, dim: int, keep: bool, *, skips_nan: bool, call: CallFacts) -> list[Result]:
    lines = _filled_lines(x, dim)
    length = lines.shape[-1]
    numbers = np.sum(lines == lines, -1, keepdims=True)
    rank = (np.where(numbers > 0, numbers, length) - 1) // 2
    if not skips_nan:
        rank = np.where(numbers < length, numbers, rank)
    return _picked(x, dim, np.take_along_axis(_order(lines), rank, -1), call.dtype, keep)


@reference
def median(x: Array, *, skips_nan: bool, call: CallFacts) -> Result:
    if x.size == 0 and x.dtype.kind == "f":
        return Result(np.nan, call.dtype)
    return median_dim(x.reshape(-1), 0, False, skips_nan=skips_nan, call=call)[0]


@family(promote=("sortedSequence", "self"))
def search_sorted_cases(g: Gen) -> Samples:
    def call(sequence: Any, values: Any, sorter: Any = None) -> Sample:
        return g.call(sequence, values, sorter=sorter, **_flags(g))

    def numbers(shape: Shape) -> Array:
        return g.rng.integers(0, 20, shape)

    for shape in g.shapes():
        yield call(np.sort(numbers((g.random.choice((0, 1, 8, 33)),))), g.values(numbers(shape)))
        yield call(np.sort(numbers((9,))), g.tensor(shape, 0, 21, unbounded=True))
        if len(shape) > 1 and g.takes_tensor("self"):
            rows = numbers((*shape[:-1], 7))
            yield call(np.sort(rows), numbers(shape))
            yield call(rows, numbers(shape), np.argsort(rows))
    for value in range(0, 20, 4):
        row = numbers((30,))
        yield call(row, value, np.argsort(row))
    yield call(np.sort(g.specials()), g.specials()).always().shim_only()
    yield call(g.tensor(()), g.tensor(())).refused("rank-mismatch")
    yield call(np.zeros((2, 3)), g.tensor(())).refused("rank-mismatch")
    yield call(np.zeros((2, 3)), g.tensor((3, 3))).refused("shape-mismatch")
    yield call([1, 2, 3], g.tensor(()), [0, 1]).refused("shape-mismatch")
    for position in (3, -1):
        out = g.tensor((), dtype="i64")
        yield g.call([1, 2, 3], g.tensor(()), False, False, [0, 1, position], out=out).faults()


@reference
def search_sorted(
    sequence: Array, x: Any, in_int32: bool, right: bool, sorter: Array | None
) -> Result:
    """It counts the elements that come before, and so shares nothing with a binary search."""
    if sorter is not None:
        if ((sorter < 0) | (sorter >= sequence.shape[-1])).any():
            raise Fault
        sequence = np.take_along_axis(sequence, sorter, -1)
    is_unsorted = not np.array_equal(sequence, np.sort(sequence), equal_nan=True)
    sought = np.asarray(x)[..., None]
    rows = sequence[..., None, :] if sequence.ndim > 1 else sequence
    is_before = (
        (rows <= sought) | np.isnan(sought)
        if right
        else (rows < sought) | np.isnan(sought) & ~np.isnan(rows)
    )
    places = is_before.sum(-1)
    return Result(places, "i32" if in_int32 else "i64", ignore=np.full(places.shape, is_unsorted))


@family
def unique_cases(g: Gen) -> Samples:
    def call(x: Draw, dim: int) -> Sample:
        return g.call(x, **_flags(g), **({"dim": dim} if g.has("dim") else {}))

    def repeating(shape: Shape, dim: int) -> Draw:
        if dim == NO_DIM or not g.has("dim"):
            return g.tensor(shape, -2, 5, whole=True, unbounded=True)
        kinds = g.rng.integers(0, 2, shape)
        return g.values(np.take(kinds, g.rng.integers(0, 3, shape[dim]) % max(shape[dim], 1), dim))

    flat = [NO_DIM] if g.root != "UniqueDim" else []
    for shape in g.shapes():
        for dim in flat + (g.dims(shape) if shape and g.has("dim") else []):
            yield call(repeating(shape, dim), dim).shim_only()
    yield call(g.tensor((300, 3), 0, 3, whole=True), 0).shim_only()
    yield call(g.values(np.repeat(g.specials(), 2)), 0).always().shim_only()
    if g.has("sorted"):  # then the order is settled
        yield g.call(
            repeating((9, 2), 0),
            True,
            True,
            **{"dim": 0} if g.has("dim") else {"returnCounts": False},
        )
    else:
        yield call(repeating((9, 2), 0), 0)
    if g.has("dim"):
        yield call(g.tensor(()), 0).refused("rank-mismatch")
        for dim in g.bad_dims((2, 3)):
            yield call(g.tensor((2, 3)), dim).refused("dim-range")


def _distinct(
    x: Array, dim: int | None, sorts: bool, wanted: tuple[bool, bool], dtype: str
) -> list[Result | None]:
    whole = x.reshape(-1) if dim is None else np.moveaxis(x, dim, 0)
    count, width = len(whole), math.prod(whole.shape[1:])
    if width == 0:
        raise Refused("empty-axis")
    slices = whole.reshape(count, width)
    order = np.lexsort(slices.T[::-1]) if sorts else np.arange(count)
    is_new = np.ones(count, bool)
    is_new[1:] = (slices[order[1:]] != slices[order[:-1]]).any(1)
    inverse = np.empty(count, np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    values = np.moveaxis(whole[order[is_new]], 0, dim or 0)
    return [
        Result(values, dtype, capacity=(count,) if dim is None else x.shape),
        Result(inverse.reshape(x.shape) if dim is None else inverse, "i64") if wanted[0] else None,
        Result(np.bincount(inverse), "i64", capacity=(count,)) if wanted[1] else None,
    ]


@reference
def unique2(
    x: Array, ordered: bool, inverse: bool, counts: bool, *, call: CallFacts
) -> list[Result | None]:
    return _distinct(x, None, True, (inverse, counts), call.dtype)


@reference
def unique_dim(
    x: Array, ordered: bool, inverse: bool, dim: int, *, call: CallFacts
) -> list[Result | None]:
    return _distinct(x, dim, True, (inverse, True), call.dtype)


@reference
def unique_consecutive(
    x: Array, inverse: bool, counts: bool, dim: int, *, call: CallFacts
) -> list[Result | None]:
    return _distinct(x, None if dim == NO_DIM else dim, False, (inverse, counts), call.dtype)
