"""Families and references for the scatters of csrc/ops/index."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    Undefined,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import converted
from aclnn_py._contracts.cases.index import (
    bad_index_lists,
    coordinate_rows,
    element_indices,
    element_places,
    index_lists,
    indexed,
    wrapping,
)
from aclnn_py._contracts.cases.shape import LARGEST, filled

REPLACE, ADD, MULTIPLY = range(3)


def _numbered(x: Array) -> Array:
    return np.arange(x.size).reshape(x.shape)


def _is_same(first: Array, second: Array) -> Array:
    return np.asarray((first == second) | np.isnan(first) & np.isnan(second))


def updated(x: Array, places: Array, updates: Array, combine: int) -> Result:
    """`places` counts the elements of `x`. A device may let any of several replacements win."""
    updates = np.broadcast_to(updates, np.shape(places)).ravel().astype(x.dtype)
    places, flat = np.ravel(places), x.flatten()
    hits = np.bincount(places, minlength=x.size).reshape(x.shape)
    if combine != REPLACE:
        scale = np.abs(flat * 1.0)
        # Equal updates round the same way, which would add up in float64 too.
        flat = flat.astype({"f": np.longdouble, "c": np.clongdouble}.get(x.dtype.kind, x.dtype))
        (np.add if combine == ADD else np.multiply).at(flat, places, updates)
        (np.add if combine == ADD else np.multiply).at(scale, places, np.abs(updates * 1.0))
        return Result(flat.astype(x.dtype).reshape(x.shape), scale=scale.reshape(x.shape))
    flat[places] = updates
    if (hits <= 1).all():
        return Result(flat.reshape(x.shape))

    def judge(actual: Array, _: Any) -> Array:
        is_right = _is_same(actual.ravel(), flat)
        np.logical_or.at(is_right, places, _is_same(actual.ravel()[places], updates))
        return np.reshape(is_right, x.shape)

    return Result(flat.reshape(x.shape), judge=judge)


@family
def scatter_cases(g: Gen) -> Samples:
    for shape, dim, index in element_indices(g):
        for combine in (REPLACE, ADD, MULTIPLY):
            sizes = [extent + g.random.randrange(2) * (len(shape) < 5) for extent in index.shape]
            yield g.call(g.tensor(shape), dim, index, g.tensor(sizes), combine)
    x, pair = g.tensor((2, 3)), g.index((2, 2), 2)
    src = g.tensor((3, 2) if g.takes_tensor("src") else ())
    yield g.call(x, 2, pair, src, ADD).refused("dim-range")
    yield g.call(x, 1, pair, src, 3).refused("attribute-range")
    yield g.call(x, 1, g.index((2,), 2), src, ADD).refused("rank-mismatch")
    yield g.call(x, 1, g.index((3, 2), 2), src, ADD).refused("shape-mismatch")
    yield g.call(x, 1, pair, g.tensor((2, 1)), ADD).refused("shape-mismatch")
    for wrong in (3, -1):
        yield g.call(x, 1, [[0, wrong]], src, ADD, out=(2, 3)).faults()


@reference
def scatter(x: Array, dim: int, index: Array, src: Any, combine: int, *, call: CallFacts) -> Result:
    places = np.atleast_1d(_numbered(x))[element_places(x, dim, index)]
    if np.ndim(src):
        return updated(x, places, src[tuple(map(slice, places.shape))], combine)
    if np.iscomplexobj(src) and not np.iscomplexobj(x):
        raise Refused("scalar-kind")
    value = converted(np.asarray(src), call.dtype)
    ignore = None if value.ignore is None else np.isin(_numbered(x), places) & value.ignore
    return replace(updated(x, places, value.values, combine), ignore=ignore)


def _slice_cases(g: Gen) -> Samples:
    more = [g.scalar(1, 3)] if g.has("alpha") else []
    for shape in (*g.shapes(min_rank=1), (3, 600)):
        for dim in g.dims(shape):
            picked = list(shape)
            picked[dim] = g.random.randint(1, 6) if shape[dim] else 0
            index = g.index((picked[dim],), shape[dim])
            yield g.call(g.tensor(shape), dim, index, g.tensor(picked))
            if more:
                yield g.call(g.tensor(shape), dim, index, g.tensor(picked), *more)
    yield g.call(g.tensor(()), 0, g.index((), 1), g.tensor(()))
    x = g.tensor((2, 3))
    yield g.call(x, 2, [0, 1], x).refused("dim-range")
    yield g.call(x, 0, [[0, 1]], x).refused("rank-mismatch")
    yield g.call(x, 1, [0, 1], x).refused("shape-mismatch")
    out = {"out" if more else "outRef": (2, 3)}
    for wrong in (2, -1):
        yield g.call(x, 0, [0, wrong], x, **out).faults()


@family
def index_copy_cases(g: Gen) -> Samples:
    return _slice_cases(g)


@family
def index_add_cases(g: Gen) -> Samples:
    return _slice_cases(g)


def _slice_places(x: Array, dim: int, index: Any) -> Array:
    return np.take(np.atleast_1d(_numbered(x)), np.array(index, int).ravel(), dim)


@reference
def index_copy(x: Array, dim: int, index: Array, source: Array) -> Result:
    return updated(x, _slice_places(x, dim, index), source, REPLACE)


@reference
def index_add(x: Array, dim: int, index: Array, source: Array, alpha: Any) -> Result:
    if np.iscomplexobj(alpha):
        raise Refused("scalar-kind")
    return updated(x, _slice_places(x, dim, index), source * alpha.astype(x.dtype), ADD)


@family
def index_fill_tensor_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for dim in g.dims(shape):
            extent = shape[dim] if shape else 1
            index = g.shape(g.random.randint(0, 4) if extent else 0, -extent, extent - 1)
            yield g.call(g.tensor(shape), dim, index, g.scalar())
    yield g.call(g.tensor((2, 3)), 2, [0], 1).refused("dim-range")
    for wrong in (3, -4, LARGEST):
        yield g.call(g.tensor((2, 3)), 1, [0, wrong], 1).refused("attribute-range")


@reference
def index_fill_tensor(
    x: Array, dim: int, index: list[int], value: Any, *, call: CallFacts
) -> Result:
    return filled(x, np.isin(_numbered(x), _slice_places(x, dim, index)), value, call.dtype)


@family(lead="selfRef")
def index_put_impl_cases(g: Gen) -> Samples:
    for shape, members, picked in index_lists(g):
        for accumulate in (False, True):
            values = g.tensor(g.random.choice((picked, picked, picked[1:], ())))
            yield g.call(g.tensor(shape), members, values, accumulate)
    x, one = g.tensor((2, 3)), g.tensor(())
    yield g.call(x, [g.tensor((0,)), g.index((2,), 3)], one).always()
    mask = g.values([[True, False, True], [False, False, True]], "bool")
    for accumulate in (False, True):
        yield g.call(x, [mask], one, accumulate)
        yield g.call(x, [mask], g.tensor((3,)), accumulate).always()
    yield g.call(x, [mask], g.tensor((2,))).faults()
    for members, rule in bad_index_lists(g):
        yield g.call(x, members, one).refused(rule)
    yield g.call(x, [g.index((2,), 2)], g.tensor((2,))).refused("broadcast")
    for wrong in (2, -3):
        yield g.call(x, [g.values([wrong], "i64")], one).faults()


@reference
def index_put_impl(
    x: Array, indices: list[Array], values: Array, accumulate: bool, _: bool
) -> Result:
    places = indexed(_numbered(x), indices)
    extents = zip(values.shape[::-1], places.shape[::-1], strict=False)
    if values.ndim > places.ndim or any(own not in (1, picked) for own, picked in extents):
        raise Undefined("Mixed dtypes have turned the positions into a mask of another count.")
    return updated(x, places, values, int(accumulate))


@family
def inplace_put_cases(g: Gen) -> Samples:
    for shape in g.shapes(empty=False):
        for picks in g.random.sample(list(g.shapes()), 3):
            index = wrapping(g, picks, math.prod(shape))
            yield g.call(g.tensor(shape), index, g.tensor(picks[::-1]), g.random.random() < 0.5)
    yield g.call(g.tensor((2, 3)), [0, 1], g.tensor((3,))).refused("shape-mismatch")
    yield g.call(g.tensor((0,)), [0], g.tensor((1,))).refused("empty-axis")
    for wrong in (6, -7):
        yield g.call(g.tensor((2, 3)), [wrong], g.tensor((1,))).faults()


@reference
def inplace_put(x: Array, index: Array, source: Array, accumulate: bool) -> Result:
    return updated(x, np.arange(x.size)[index.ravel()], source.ravel(), int(accumulate))


@family
def scatter_nd_cases(g: Gen) -> Samples:
    for shape, rows, picked in coordinate_rows(g):
        yield g.call(g.tensor(shape), rows, g.tensor(picked))
    x = g.tensor((2, 3))
    yield g.call(x, [[0]], g.tensor((1, 2))).refused("shape-mismatch")
    yield g.call(x, [[0, 0, 0]], g.tensor((1,))).refused("shape-mismatch")
    for wrong in (3, -1):
        yield g.call(x, [[0, wrong]], g.tensor((1,)), out=(2, 3)).faults()


@reference
def scatter_nd(x: Array, rows: Array, updates: Array) -> Result:
    return updated(x, _numbered(x)[tuple(np.moveaxis(rows, -1, 0))], updates, REPLACE)


@family
def inplace_scatter_update_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2, empty=False):
        for axis in (1, -1, max(len(shape) - 2, 1)):
            part = list(shape)
            part[0], part[axis] = g.random.randint(1, shape[0]), g.random.randint(1, shape[axis])
            starts = g.index(part[:1], shape[axis] - part[axis] + 1)
            yield g.call(g.tensor(shape), starts, g.tensor(part), axis)
    x, updates = g.tensor((2, 1, 4, 3)), g.tensor((2, 1, 2, 3))
    for axis in (0, 4):
        yield g.call(x, [0, 0], updates, axis).refused("dim-range")
    yield g.call(x, [0, 0], updates, 3).refused("shape-mismatch")
    yield g.call(x, [0], updates, 2).refused("shape-mismatch")
    for wrong in (3, -1):
        yield g.call(x, [0, wrong], updates, 2).faults()


@reference
def inplace_scatter_update(x: Array, starts: Array, updates: Array, axis: int) -> Array:
    for batch, start in enumerate(starts):
        part = np.moveaxis(updates, axis, 1)[batch]
        np.moveaxis(x, axis, 1)[batch, start : start + len(part)] = part
    return x


@family(lead="onValue")
def one_hot_cases(g: Gen) -> Samples:
    on, off = g.tensor((1,)), g.tensor(())
    for shape in g.shapes(max_rank=7):
        for axis in g.dims((*shape, 1)):
            classes = g.random.randint(1, 5)
            yield g.call(g.index(shape, classes), classes, on, off, axis)
    yield g.call([0, 1], 0, on, off, -1).refused("attribute-range")
    yield g.call([0, 1], 2, on, off, 2).refused("dim-range")
    yield g.call([0, 1], 2, g.tensor((2,)), off, 0).refused("shape-mismatch")
    for wrong in (3, -1):
        yield g.call(g.values([0, wrong], "i64"), 3, on, off, -1, out=(2, 3)).faults()


@reference
def one_hot(labels: Array, classes: int, on: Array, off: Array, axis: int) -> Array:
    is_hot = labels[..., None] == np.arange(classes)
    values: Array = np.where(is_hot, on.item(), off.item())
    return np.moveaxis(values, -1, axis)
