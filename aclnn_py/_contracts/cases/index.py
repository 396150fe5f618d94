"""Families and references for the gathers of csrc/ops/index."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Draw, Gen, Samples, Shape, Undefined, family, reference


def wrapping(g: Gen, shape: Shape, extent: int) -> Draw:
    """Valid indices that count from either end."""
    return g.tensor(shape, -extent, max(extent - 1, 0), whole=True)


def element_indices(g: Gen) -> Iterator[tuple[Shape, int, Draw]]:
    """A shape, a dim and an index, as Gather and Scatter take them."""
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            picked = [g.random.choice((extent, (extent + 1) // 2)) for extent in shape]
            picked[dim] = g.random.randint(1, 6) if shape[dim] else 0
            yield shape, dim, g.index(picked, shape[dim])
    yield (), 0, g.index((), 1)
    yield (), -1, g.index((2,), 1)
    yield (3,), 0, g.index((), 3)


def element_places(x: Array, dim: int, index: Array) -> tuple[Array, ...]:
    """The coordinates in `x`, taken to have rank 1 at least, of each element of `index`."""
    places: list[Any] = list(np.indices(np.atleast_1d(index).shape))
    places[dim] = np.atleast_1d(index)
    return tuple(places)


def coordinate_rows(g: Gen) -> Iterator[tuple[Shape, Array, Shape]]:
    """A shape, rows of coordinates for its leading axes, and the shape that they pick."""
    for shape in g.shapes(min_rank=1):
        for depth in sorted({1, (len(shape) + 1) // 2, len(shape)}):
            rows = g.shape(g.random.randint(0, min(depth, 2))) if all(shape[:depth]) else (0,)
            limits = np.maximum(shape[:depth], 1)
            yield shape, g.rng.integers(0, limits, (*rows, depth)), (*rows, *shape[depth:])


def index_lists(g: Gen) -> Iterator[tuple[Shape, list[Draw], Shape]]:
    """A shape, a list as Index takes it, and the shape that it picks."""
    for shape in (*g.shapes(min_rank=1, max_rank=5, empty=False), g.shape(4, 2, 3)):
        for _ in range(4):
            length = g.random.randint(1, len(shape))
            members = [
                wrapping(g, g.random.choice([(3,), (3,), (2, 1), ()]), extent)
                if axis == length - 1 or g.random.randrange(3)
                else g.tensor((0,))
                for axis, extent in enumerate(shape[:length])
            ]
            key = list_key([np.zeros(member.shape, int) for member in members])
            yield shape, members, np.empty(shape)[key].shape
    yield (0, 3), [g.tensor((0,)), g.index((2,), 3)], (0, 2)
    yield (2, 3), [g.tensor((0,), dtype="i32" if g.dtype == "INT64" else "i64")], (0, 3)


def list_key(indices: list[Array]) -> tuple[Any, ...]:
    leading = [slice(None) if index.shape == (0,) else index for index in indices[:-1]]
    return (*leading, indices[-1])


def indexed(x: Array, indices: list[Array]) -> Array:
    first, last = indices[0], indices[-1]
    is_mask = (
        first is last
        and first.dtype == bool
        and first.size
        and first.shape == x.shape[: first.ndim or 1]
    )
    if not is_mask and any(
        (index.size or index is last) and index.dtype.kind != "i" for index in indices
    ):
        raise Undefined("Mixed dtypes have turned the positions into floats or masks.")
    return np.asarray(x[list_key(indices)])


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
    yield g.call(g.tensor((0, 3)), 1, [0, 3], out=(0, 2)).faults()


@reference
def index_select(x: Array, dim: int, index: Array) -> Array:
    return np.take(x, index.reshape(-1), dim) if x.ndim else x


@family
def gather_v2_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            picks = g.shape(g.random.randint(0, 2 - len(shape) // 8), 1, 3) if shape[dim] else (0,)
            yield g.call(g.tensor(shape), dim, g.index(picks, shape[dim]))
    yield g.call(g.tensor((2, 3)), 2, g.index((2,), 2)).refused("dim-range")
    yield g.call(g.tensor((1,) * 8), 0, g.index((1, 1), 1)).refused("rank-limit")
    for index in (3, -1):
        yield g.call(g.tensor((2, 3)), 1, [0, index], out=(2, 2)).faults()


@family
def embedding(g: Gen) -> Samples:
    for shape in g.shapes(max_rank=7):
        yield g.call(g.tensor((7, g.random.choice((1, 4, 33)))), g.index(shape, 7))
    yield g.call(g.tensor((4,)), g.index((2,), 4)).refused("rank-mismatch")
    for index in (2, -1):
        yield g.call(g.tensor((2, 3)), [index], out=(1, 3)).faults()


@family
def gather_cases(g: Gen) -> Samples:
    for shape, dim, index in element_indices(g):
        yield g.call(g.tensor(shape), dim, index)
    x = g.tensor((2, 3))
    yield g.call(x, 2, g.index((2, 2), 2)).refused("dim-range")
    yield g.call(x, 1, g.index((2,), 2)).refused("rank-mismatch")
    yield g.call(x, 1, g.index((3, 2), 2)).refused("shape-mismatch")
    yield g.call(x, 1, [[-1, -3], [2, -2]])
    for wrong in (3, -4):
        yield g.call(x, 1, [[0, wrong]], out=(1, 2)).faults()


@reference
def gather(x: Array, dim: int, index: Array) -> Array:
    return np.atleast_1d(x)[element_places(x, dim, index)].reshape(index.shape)


@family
def gather_nd(g: Gen) -> Samples:
    for shape, rows, _ in coordinate_rows(g):
        yield g.call(g.tensor(shape), rows, False)
        yield g.call(g.tensor(shape), rows - shape[: rows.shape[-1]], True)
    x = g.tensor((2, 3))
    yield g.call(x, [0, 0, 0], False).refused("shape-mismatch")
    yield g.call(x, 0, False).refused("rank-mismatch")
    for wrong, wraps in ((3, True), (-1, False), (-4, True)):
        yield g.call(x, [[0, wrong]], wraps, out=(1,)).faults()


@family
def take(g: Gen) -> Samples:
    for shape in g.shapes(empty=False):
        for picks in g.random.sample(list(g.shapes()), 3):
            yield g.call(g.tensor(shape), wrapping(g, picks, math.prod(shape)))
    yield g.call(g.tensor((0, 3)), [0]).refused("empty-axis")
    for wrong in (6, -7):
        yield g.call(g.tensor((2, 3)), [wrong], out=(1,)).faults()


def bad_index_lists(g: Gen) -> Iterator[tuple[list[Draw], str]]:
    """Lists that a tensor of shape (2, 3) refuses, each with its rule."""
    pair = g.index((2,), 2)
    yield [], "list-length"
    yield [pair] * 3, "list-length"
    yield [pair, g.index((3,), 2)], "broadcast"
    yield [g.tensor((2,), dtype="f32")], "index-dtype"
    yield [g.tensor((3,), dtype="bool")], "shape-mismatch"
    yield [g.index((1,) * 8, 2)], "rank-limit"


@family(lead="self")
def index_cases(g: Gen) -> Samples:
    for shape, members, _ in index_lists(g):
        yield g.call(g.tensor(shape), members)
    yield g.call(g.tensor((2, 3)), [g.tensor((0,)), g.index((2,), 3)]).always()
    yield g.call(g.tensor((3, 2)), [g.values([True, False, True], "bool")]).always()
    for members, rule in bad_index_lists(g):
        yield g.call(g.tensor((2, 3)), members).refused(rule)
    for wrong in (2, -3):
        yield g.call(g.tensor((2, 3)), [g.values([wrong], "i64")], out=(1, 3)).faults()


reference.add(
    {
        "gather_v2": lambda x, dim, index: np.take(x, index, dim),
        "embedding": lambda weight, indices: weight[indices],
        "gather_nd": lambda x, rows, wraps: x[tuple(np.moveaxis(rows, -1, 0))],
        "take": np.take,
        "index": indexed,
    }
)
