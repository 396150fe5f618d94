"""Running sums, products and extremes."""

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
    family,
    reference,
)
from aclnn_py._contracts.cases.reduce import (
    complex_overflow,
    elements,
    extended,
    leaves_range,
    narrowed,
    uncastable,
)
from aclnn_py._contracts.cases.weighted_sums import finite_size


@family
def scan_cases(g: Gen) -> Samples:
    def options() -> dict[str, bool]:
        return {name: g.random.random() < 0.5 for name in ("exclusive", "reverse") if g.has(name)}

    for shape in (*g.shapes(), (2, 1100), (9, 530), (600, 3)):
        for dim in g.dims(shape):
            yield g.call(elements(g, shape), dim, **options())
    for dim in (0, 1):
        yield g.call(g.tensor((12, 5), special=True), dim, **options()).always()
    if g.is_integer:
        yield g.call(g.rng.permutation(g.specials()), 0, **options()).always()
    for dtype in g.accepted("dtype") if g.has("dtype") else ():
        yield g.call(elements(g, (3, 4)), 1, dtype=dtype)
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), dim, **options()).refused("dim-range")


def _from_first(marked: Array, dim: int) -> Array:
    return np.logical_or.accumulate(np.atleast_1d(marked), dim).reshape(marked.shape)


def _running_sum(terms: Array, dim: int, dtype: str) -> Result:
    lines = np.atleast_1d(terms)
    values, scale = (
        narrowed(np.cumsum(x, dim)).reshape(terms.shape) for x in (lines, finite_size(lines))
    )
    return Result(values, dtype, scale=scale)


@reference
def cumsum(x: Array, dim: int, dtype: str) -> Result:
    sums = _running_sum(extended(x, dtype), dim, dtype)
    return replace(sums, ignore=_from_first(uncastable(x, dtype), dim))


@reference
def cumsum_v2(x: Array, dim: int, exclusive: bool, reverse: bool, *, call: CallFacts) -> Result:
    def turned(array: Array) -> Array:
        return np.flip(array, dim) if reverse else array

    terms = turned(np.atleast_1d(extended(x)))
    if exclusive:
        terms = np.delete(np.insert(terms, 0, 0, dim), -1, dim)
    sums = _running_sum(terms, dim, call.dtype)
    values, scale = (turned(array).reshape(x.shape) for array in (sums.values, sums.scale))
    return Result(values, call.dtype, scale=scale)


@reference
def cumprod(x: Array, dim: Any, dtype: str | None, *, call: CallFacts) -> Result:
    lines = np.atleast_1d(extended(x, dtype or ""))
    if not -lines.ndim <= int(dim) < lines.ndim:  # a negative one in an unsigned scalar
        raise Refused("dim-range")
    products = np.cumprod(lines, int(dim)).reshape(x.shape)
    values = narrowed(products)
    undefined = _from_first(uncastable(x, dtype) | leaves_range(products), int(dim))
    return Result(
        values,
        dtype or call.dtype,
        scale=finite_size(values) * np.sqrt(lines.shape[dim]),
        ignore=undefined | complex_overflow(values),
    )


@reference
def cummax(x: Array, dim: int, *, seeks_min: bool, call: CallFacts) -> list[Result]:
    lines = np.moveaxis(np.atleast_1d(x), dim, -1)
    best = (np.minimum if seeks_min else np.maximum).accumulate(lines, -1)
    is_record = (lines == best) | np.isnan(lines)
    positions = np.maximum.accumulate(np.where(is_record, np.arange(lines.shape[-1]), 0), -1)
    return [
        Result(np.moveaxis(values, -1, dim).reshape(x.shape), dtype)
        for values, dtype in ((best, call.dtype), (positions, "i64"))
    ]
