"""Families and references for the copies, joins and repeats of csrc/ops/shape."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import converted

LARGEST = 2**63 - 1


def filled(x: Array, where: Array, value: Any, dtype: str) -> Result:
    """`x`, with a scalar argument in the places that `where` marks."""
    if np.iscomplexobj(value) and not np.iscomplexobj(x):
        raise Refused("scalar-kind")
    filler = converted(np.asarray(value), dtype)
    ignore = None if filler.ignore is None else where & filler.ignore
    return Result(np.where(where, filler.values.astype(x.dtype), x), ignore=ignore)


@family
def copy_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape))
        yield g.call(g.tensor(shape), g.tensor(shape[1:]))
    yield g.call(g.tensor(g.specials().shape), g.specials()).always()
    yield g.call(g.tensor((3,)), g.tensor((2, 3))).refused("broadcast")


@reference
def copy(target: Array, source: Array, *, call: CallFacts) -> Result:
    return converted(np.broadcast_to(source, target.shape), call.dtype)


@family
def fill_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.scalar())
    if not g.is_complex:
        yield g.call(g.tensor((3,)), g.values(1j, "c64")).refused("scalar-kind")
    if g.takes_tensor("value"):
        yield g.call(g.tensor((3,)), g.tensor((3,))).refused("shape-mismatch")


@reference
def fill(x: Array, value: Any, *, call: CallFacts) -> Result:
    return filled(x, np.ones(x.shape, bool), value, call.dtype)


@family
def expand_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape[1:]), shape)
        yield g.call(g.tensor([g.random.choice((1, extent)) for extent in shape]), shape)
    yield g.call(g.tensor((3, 1)), [2, -1, 4])
    yield g.call(g.tensor((3, 2)), [3, 4]).refused("broadcast")
    yield g.call(g.tensor((3,)), [-1, 3]).refused("shape-negative")
    yield g.call(g.tensor((1,)), [LARGEST, 2]).refused("size-overflow")
    for size in ([3], [1] * 7 + [1, 3]):
        yield g.call(g.tensor((1, 3)), size).refused("array-length")


@reference
def expand(x: Array, size: list[int]) -> Array:
    return np.broadcast_to(x, [x.shape[i - len(size)] if n < 0 else n for i, n in enumerate(size)])


@family
def permute(g: Gen) -> Samples:
    for shape in (*g.shapes(), *g.shapes(min_rank=3)):
        order = g.random.sample(range(len(shape)), len(shape))
        yield g.call(g.tensor(shape), [axis - len(shape) * g.random.randrange(2) for axis in order])
    yield g.call(g.tensor((2, 3)), [1]).refused("array-length")
    yield g.call(g.tensor((2, 3)), [1, -1]).refused("dim-repeated")
    yield g.call(g.tensor((2, 3)), [0, 2]).refused("dim-range")


@family
def flip_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for count in range(4):
            yield g.call(g.tensor(shape), g.dims(shape)[::-1][:count])
    yield g.call(g.tensor((2, 3)), [1, -1]).refused("dim-repeated")
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), [dim]).refused("dim-range")


@family
def flatten_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for axis in {-len(shape), 0, len(shape) // 2, len(shape)}:
            yield g.call(g.tensor(shape), axis)
    for axis in (3, -3, LARGEST):
        yield g.call(g.tensor((2, 3)), axis).refused("dim-range")


@family
def slice_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dims in (*([dim] for dim in g.dims(shape)), g.dims(shape)):
            starts = [g.random.choice((0, 1, -2, -LARGEST - 1)) for _ in dims]
            ends = [g.random.choice((2, -1, 40, LARGEST)) for _ in dims]
            steps = [g.random.choice((1, 1, 2, 3, LARGEST)) for _ in dims]
            yield g.call(g.tensor(shape), starts, ends, dims, steps)
    x = g.tensor((2, 3))
    for step in (0, -1):
        yield g.call(x, [0], [2], [1], [step]).refused("attribute-range")
    yield g.call(x, [0], [2], [2], [1]).refused("dim-range")
    yield g.call(x, [0, 0], [2], [1], [1]).refused("array-length")
    yield g.call(x, [0, 0], [2, 2], [1, -1], [1, 1]).refused("dim-repeated")
    yield g.call(g.tensor(()), [0], [1], [0], [1]).refused("rank-mismatch")


@reference
def slice_(
    x: Array, starts: list[int], ends: list[int], axes: list[int], steps: list[int]
) -> Array:
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        x = x.take(np.array(range(x.shape[axis])[start:end:step], int), axis)
    return x


@family
def channel_shuffle_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=3):
        for groups in (1, 2, 3):
            yield g.call(g.tensor((shape[0], shape[1] * groups, *shape[2:])), groups)
    for groups in (0, -2, 3, LARGEST):
        yield g.call(g.tensor((1, 4, 2)), groups).refused("attribute-range")
    yield g.call(g.tensor((2, 4)), 2).refused("rank-mismatch")


@family
def roll_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        dims = g.dims(shape)
        yield g.call(g.tensor(shape), [g.random.randint(-9, 9)], [])
        for chosen in (dims[-1:], dims, dims * 2) if shape else ():
            shifts = [g.random.choice((1, -1, 2, 7, LARGEST, -LARGEST - 1)) for _ in chosen]
            yield g.call(g.tensor(shape), shifts, chosen)
    yield g.call(g.tensor((2, 3)), [1], [2]).refused("dim-range")
    yield g.call(g.tensor(()), [1], [0]).refused("rank-mismatch")
    for shifts, dims in (([], []), ([1, 1], []), ([1], [0, 1])):
        yield g.call(g.tensor((2, 3)), shifts, dims).refused("array-length")


@reference
def roll(x: Array, shifts: list[int], dims: list[int]) -> Array:
    for shift, dim in zip_longest(shifts, dims):
        x = np.roll(x, shift % x.size, dim) if x.ndim and x.size else x
    return x


@family(promote=True)
def cat_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            axis = dim % len(shape)
            extents = [shape[axis], *g.shape(g.random.randrange(3), 0, 3)]
            yield g.call([g.tensor((*shape[:axis], n, *shape[axis + 1 :])) for n in extents], dim)
    x = g.tensor((2, 3))
    yield g.call([g.tensor((0,)), x, g.tensor((0,)), x], 1)
    yield g.call([x] * 70, 0)
    yield g.call([], 0).refused("list-length")
    yield g.call([x, g.tensor((2, 4))], 0).refused("shape-mismatch")
    yield g.call([x, g.tensor((3,))], 0).refused("rank-mismatch")
    yield g.call([g.tensor(())], 0).refused("rank-mismatch")
    for dim in g.bad_dims((2, 3)):
        yield g.call([x, x], dim).refused("dim-range")


@family(promote=True)
def stack(g: Gen) -> Samples:
    for shape in g.shapes(max_rank=7):
        for dim in g.dims((*shape, 1)):
            yield g.call([g.tensor(shape)] * g.random.randint(1, 3), dim)
    x = g.tensor((2, 3))
    yield g.call([], 0).refused("list-length")
    yield g.call([x, g.tensor((2, 1))], 0).refused("shape-mismatch")
    yield g.call([g.tensor((1,) * 8)], 0).refused("rank-mismatch")
    for dim in g.bad_dims((2, 3, 1)):
        yield g.call([x, x], dim).refused("dim-range")


@family
def split_tensor_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            yield g.call(
                g.tensor(shape), g.random.randint(shape[dim] // 4 + 1, shape[dim] + 2), dim
            )
    x = g.tensor((2, 3))
    yield g.call(x, 0, 1, out=[(2, 3)]).refused("attribute-range")
    yield g.call(x, 2, 1, out=[(2, 2)]).refused("list-length")
    yield g.call(x, 2, 2, out=[(2, 3)]).refused("dim-range")


@family
def split_with_size(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=1):
        for dim in g.dims(shape):
            cuts = sorted(g.shape(g.random.randrange(4), 0, shape[dim]))
            yield g.call(g.tensor(shape), np.diff([0, *cuts, shape[dim]]).tolist(), dim)
    x, pieces = g.tensor((2, 3)), [(2, 1), (2, 2)]
    for sizes in ([1, 1], [2, 2], [-1, 4], [LARGEST, LARGEST]):
        yield g.call(x, sizes, 1, out=pieces).refused("attribute-range")
    yield g.call(x, [1, 2, 0], 1, out=pieces).refused("list-length")
    yield g.call(x, [1, 2], 2, out=pieces).refused("dim-range")


@family
def repeat(g: Gen) -> Samples:
    for shape in g.shapes():
        for added in range(min(2, 9 - len(shape))):
            yield g.call(g.tensor(shape), g.shape(len(shape) + added, 1, 3 - len(shape) // 4 % 2))
    yield g.call(g.tensor((2, 1) * 4), [2] * 8)
    yield g.call(g.tensor((2, 3)), [0, 2])
    yield g.call(g.tensor((2, 3)), [2]).refused("array-length")
    yield g.call(g.tensor((2, 3)), [2, -1]).refused("attribute-range")
    yield g.call(g.tensor((2, 3)), [2, LARGEST]).refused("size-overflow")


@family
def interleave_cases(g: Gen) -> Samples:
    def call(shape: tuple[int, ...], repeats: Any, dim: int, size: int, **named: Any) -> Sample:
        named |= {"dim": dim} if g.has("dim") else {}
        return g.call(g.tensor(shape), repeats, outputSize=size, **named)

    for shape in g.shapes():
        for dim in g.dims(shape):
            extent = shape[dim] if shape and g.has("dim") else math.prod(shape)
            times = g.random.randint(0, 3)
            yield call(shape, times, dim, times * extent)
            if g.takes_tensor("repeats"):
                counts = g.rng.integers(0, 4, extent)
                yield call(shape, g.values(counts, "i64"), dim, int(counts.sum()))
    if g.has("dim"):
        yield call((3,), 2, 1, 6).refused("dim-range")
    yield call((3,), 2, 0, -1).refused("attribute-range")
    if g.takes_tensor("repeats"):
        yield call((3,), [1, 2], 0, 3).refused("shape-mismatch")
        for wrong in ([1, 1, 1], [2, 2, 2], [3, -1, 2], [LARGEST, LARGEST, 6]):
            yield call((3,), g.values(wrong, "i64"), 0, 4, out=(4,)).faults()
    else:
        yield call((3,), -1, 0, 3).refused("attribute-range")
        yield call((3,), 2, 0, 5).refused("attribute-range")
        yield call((3,), LARGEST, 0, 3).refused("size-overflow")


@family
def repeat_interleave_tensor(g: Gen) -> Samples:
    for length in (4, 0, 1, 130):
        counts = g.rng.integers(0, 4, length)
        yield g.call(counts, int(counts.sum()))
    yield g.call([[1, 2]], 3).refused("rank-mismatch")
    yield g.call([1, 2], -1).refused("attribute-range")
    for wrong in ([1, 1], [2, 2], [-1, 4]):
        yield g.call(wrong, 3, out=(3,)).faults()


reference.add(
    {
        "permute": np.transpose,
        "flip": lambda x, dims: np.flip(x, dims) if x.ndim else x,
        "flatten": lambda x, axis: x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:])),
        "channel_shuffle": lambda x, groups: x[
            :, np.arange(x.shape[1]).reshape(groups, -1).T.ravel()
        ],
        "cat": lambda xs, dim: np.concatenate([x for x in xs if x.shape != (0,)] or xs, dim),
        "stack": np.stack,
        "split_tensor": lambda x, size, dim: np.split(x, range(size, x.shape[dim], size), dim),
        "split_with_size": lambda x, sizes, dim: np.split(x, np.cumsum(sizes)[:-1], dim),
        "repeat": np.tile,
        "interleave": lambda x, repeats, size: np.repeat(x, repeats),
        "interleave_along": lambda x, repeats, dim, size: np.repeat(np.atleast_1d(x), repeats, dim),
        "repeat_interleave_tensor": lambda repeats, size: np.repeat(
            np.arange(repeats.size), repeats
        ),
    }
)
