"""Later forms of the indexing operators, and ScatterReduce."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    convert,
    family,
    reference,
)
from aclnn_py._contracts.cases.index import element_indices, element_places, gather_v2_cases
from aclnn_py._contracts.cases.index_scatter import (
    index_add,
    index_add_cases,
    updated,
)

REPLACE, SUM, PRODUCT, MAXIMUM, MINIMUM, MEAN = range(6)


@family
def index_add_v2_cases(g: Gen) -> Samples:
    yield from index_add_cases(g)
    x = g.tensor((2,))
    yield g.call(x, 0, g.index((2,), 2), x, mode=1).refused("option-unsupported").shim_only()


@reference
def index_add_v2(x: Array, dim: int, index: Array, source: Array, alpha: Any, _: int) -> Result:
    return index_add(x, dim, index, source, alpha)


@family
def gather_v3_cases(g: Gen) -> Samples:
    yield from gather_v2_cases(g)
    for options in [(1, 1), (0, 0)]:
        call = g.call(g.tensor((2, 3)), 1, g.index((2,), 2), *options)
        yield call.refused("option-unsupported").shim_only()


@reference
def gather_v3(x: Array, dim: int, index: Array, *_: int) -> Array:
    return np.asarray(np.take(x, index, dim))


@family
def scatter_reduce_cases(g: Gen) -> Samples:
    for shape, dim, index in element_indices(g):
        for reduction in range(MEAN + 1):
            sizes = [extent + g.random.randrange(2) * (len(shape) < 5) for extent in index.shape]
            yield g.call(
                g.tensor(shape), dim, index, g.tensor(sizes), reduction, g.random.random() < 0.5
            )
    x, pair, src = g.tensor((2, 3)), g.index((2, 2), 2), g.tensor((3, 2))
    yield g.call(x, 2, pair, src, SUM).refused("dim-range")
    yield g.call(x, 1, pair, src, MEAN + 1).refused("attribute-range")
    yield g.call(x, 1, g.index((2,), 2), src, SUM).refused("rank-mismatch")
    yield g.call(x, 1, g.index((3, 2), 2), src, SUM).refused("shape-mismatch")
    yield g.call(x, 1, pair, g.tensor((2, 1)), SUM).refused("shape-mismatch")
    for wrong, reduction in [(3, MAXIMUM), (-1, SUM)]:
        yield g.call(x, 1, [[0, wrong]], src, reduction, out=(2, 3)).faults()


@reference
def scatter_reduce(
    x: Array, dim: int, index: Array, src: Array, reduction: int, keeps: bool, *, call: CallFacts
) -> Result:
    if reduction == MEAN and x.dtype == bool:
        raise Refused("option-unsupported")
    if index.size == 0:
        return Result(x)
    places = np.atleast_1d(np.arange(x.size).reshape(x.shape))[
        element_places(x, dim, index)
    ].ravel()
    updates = np.atleast_1d(src)[tuple(map(slice, np.atleast_1d(index).shape))].ravel()
    flat = x.flatten()
    if not keeps:
        flat[places] = updates if reduction in (MAXIMUM, MINIMUM) else reduction == PRODUCT
    if reduction in (MAXIMUM, MINIMUM):
        (np.maximum if reduction == MAXIMUM else np.minimum).at(flat, places, updates)
        return Result(flat.reshape(x.shape))
    result = updated(
        flat.reshape(x.shape), places, updates, SUM if reduction == MEAN else reduction
    )
    if reduction != MEAN:
        return result
    counts = np.maximum(np.bincount(places, minlength=x.size) + keeps, 1).reshape(x.shape)
    if x.dtype.kind == "f":
        return Result(result.values / counts, scale=result.scale / counts)
    return Result(convert(result.values, call.dtype) // counts)


@family(lead="values")
def coalesce_sparse_cases(g: Gen) -> Samples:
    for count, row in [(6, ()), (2, (3,)), (70, (2, 5)), (0, (2,))]:
        coordinates = g.rng.integers(0, 3, (count, 2))
        distinct, places = np.unique(coordinates @ [3, 1], return_inverse=True)
        yield g.call(distinct, places, coordinates, g.tensor((count, *row)))
    pair, coordinates = np.arange(2), np.eye(2, dtype=int)
    yield g.call(pair, pair, coordinates, g.tensor((3,)), newIndicesOut=(2, 2)).refused(
        "shape-mismatch"
    )
    yield g.call(pair, pair, pair, g.tensor((2,))).refused("rank-mismatch")
    outputs = {"newIndicesOut": (2, 2), "newValuesOut": (2,)}
    yield g.call(pair, pair + 1, coordinates, g.tensor((2,)), **outputs).faults()


@reference
def coalesce_sparse(
    distinct: Array, places: Array, coordinates: Array, values: Array, *, call: CallFacts
) -> tuple[Result, Result]:
    merged = np.zeros((len(distinct), coordinates.shape[1]), int)
    merged[places] = coordinates
    sums = np.zeros((2, len(distinct), *values.shape[1:]), values.dtype)
    np.add.at(sums[0], places, values)
    np.add.at(sums[1], places, np.abs(values))
    return Result(merged, call.dtypes["indices"]), Result(sums[0], scale=sums[1])
