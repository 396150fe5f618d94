"""Reductions over a set of axes. The references sum in NumPy's long double."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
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
    convert,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import converted
from aclnn_py._contracts.cases.weighted_sums import finite_size

Axes = tuple[int, ...]
Dims = Sequence[int] | int | None

ORDERS = (2, 1, 0, 3, 0.5, -1, np.inf, -np.inf)
# Long groups, many groups side by side, and many short ones.
LARGE_SHAPES = ((2, 9001), (270, 530), (1500, 3))


def _dim_lists(g: Gen, shape: Shape) -> Iterator[list[int]]:
    yield from ([dim] for dim in g.dims(shape))
    if any(param.kind == "int_array" for param in g.inputs):
        yield []
        rank = len(shape)
        if rank > 1:
            axes = g.random.sample(range(rank), g.random.randint(2, rank))
            yield [axis - rank * g.random.randrange(2) for axis in axes]


def _reduction_call(g: Gen, x: Draw | Array, dims: list[int], **named: Any) -> Sample:
    """Finds the root's parameters by their kinds, and chooses those that are not named."""
    values: dict[str, Any] = {}
    for param in g.inputs:
        if param.kind == "tensor":
            values[param.name] = x
        elif param.kind == "scalar":
            values[param.name] = g.random.choice(ORDERS)
        elif param.name == "correction":
            values[param.name] = g.random.choice((0, 1, 1) if g.name == "Var" else (0, 1, 1, 2, -1))
        elif param.kind == "boolean":
            values[param.name] = g.fixed(param.name, g.random.random() < 0.5)
        elif param.kind != "dtype":
            values[param.name] = dims if param.kind == "int_array" else dims[0]
    return g.call(**values | named)


def _factors(g: Gen, shape: Shape) -> Draw:
    """Near 1, so that long products stay in range."""
    reach = 1 / math.sqrt(max(math.prod(shape), 1))
    if g.is_float:
        return g.tensor(shape, 1 - reach, 1 + reach)
    if g.is_complex:
        return g.values(np.exp(1j * g.rng.uniform(-3, 3, shape)))
    return g.values(
        g.rng.choice((1, 1, 1, 3, -1), shape)
        if math.prod(shape) > 9
        else g.rng.integers(-3, 4, shape)
    )


def elements(g: Gen, shape: Shape) -> Draw:
    if "prod" in g.root.lower():
        return _factors(g, shape)
    if g.root == "Any":  # so that both answers occur at any length
        is_rare = g.rng.random(shape) < 1 / max([*shape, 2])
        return g.values(is_rare != bool(g.constants["needs_all"]))
    return g.tensor(shape, 0.25, 4) if g.root == "ReduceLogSum" else g.tensor(shape)


@family
def reduction_cases(g: Gen) -> Samples:
    """One tensor, and the axes that it is reduced over."""
    for shape in (*g.shapes(), *LARGE_SHAPES):
        for dims in _dim_lists(g, shape):
            yield _reduction_call(g, elements(g, shape), dims)
    for shape in ((12, 3), (3, 40), (2,)):
        for dims in _dim_lists(g, shape):
            yield _reduction_call(g, g.tensor(shape, special=True), dims).always()
    if g.is_integer and g.root != "LogSumExp":
        for dims in _dim_lists(g, (1,)):
            yield _reduction_call(g, g.rng.permutation(g.specials()), dims).always()
    for dim in g.bad_dims((2, 3)):
        yield _reduction_call(g, g.tensor((2, 3)), [dim]).refused("dim-range")
    if any(param.kind == "int_array" for param in g.inputs):
        yield _reduction_call(g, g.tensor((2, 3)), [1, -1]).refused("dim-repeated")
    if g.has("dtype"):
        for dtype in g.accepted("dtype"):
            yield _reduction_call(g, elements(g, (3, 4)), [1], dtype=dtype)
    if g.has("ord"):
        for order in ORDERS:
            yield _reduction_call(g, g.tensor((3, 5)), [], ord=order).always()


def axes_of(x: Array, dims: Dims, is_noop: bool = False) -> Axes:
    listed = [dims] if isinstance(dims, int) else list(dims or [])
    if not listed:
        return () if is_noop else tuple(range(x.ndim))
    return tuple(dim % x.ndim for dim in listed) if x.ndim else ()


def count_of(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def require_elements(x: Array, axes: Axes) -> None:
    if count_of(x, axes) == 0:
        raise Refused("empty-axis")


def extended(x: Array, dtype: str = "") -> Array:
    """Casts to `dtype` first. Integers go to 64 bits, where they wrap as they do in any width."""
    cast = convert(x, dtype) if dtype else x
    if cast.dtype.kind in "biu":
        return cast.astype(np.int64)
    if cast.dtype.kind == "c":
        return cast.astype(np.clongdouble)
    return cast.astype(np.float64).astype(np.longdouble)


def narrowed(values: Any) -> Array:
    array = np.asarray(values)
    return array.astype({"f": np.float64, "c": np.complex128}.get(array.dtype.kind, array.dtype))


def uncastable(x: Array, dtype: str | None) -> Array:
    """Floats that an integer dtype cannot hold. They leave their sum or product undefined."""
    mask = converted(x, dtype).ignore if dtype else None
    return np.zeros(x.shape, bool) if mask is None else mask


def leaves_range(partial_products: Array) -> Array:
    """Long double holds them, and float64 has turned them into an infinity or a zero."""
    sizes, limits = np.abs(partial_products), np.finfo(np.float64)
    return np.asarray((sizes > limits.max) & (sizes < np.inf) | (sizes < limits.tiny) & (sizes > 0))


def complex_overflow(values: Array) -> Array:
    """Which parts of such a product are NaN depends on the order of its factors."""
    return np.asarray(np.iscomplexobj(values) & ~np.isfinite(values))


def _total(x: Array, axes: Axes, keep: bool, dtype: str, divisor: int | None = None) -> Result:
    values = np.sum(x, axes, keepdims=keep)
    scale = np.sum(finite_size(x), axes, keepdims=keep)
    if divisor is not None:
        values, scale = values / np.longdouble(divisor), scale / max(divisor, 1)
    # Dividing a complex number spreads a NaN to both parts or not, by the method.
    is_divided = divisor is not None and np.iscomplexobj(values)
    return Result(narrowed(values), dtype, scale=narrowed(scale), any_nonfinite=is_divided)


@reference
def reduce_sum(x: Array, dims: Dims, keep: bool, dtype: str, *, skips_nan: bool) -> Result:
    terms = extended(x, dtype)
    if skips_nan and x.dtype.kind == "f":
        if terms.dtype.kind != "f":
            raise Refused("dtype-cast")
        terms = np.where(np.isnan(terms), 0, terms)
    axes = axes_of(x, dims)
    undefined = uncastable(x, dtype).any(axes, keepdims=keep)
    return replace(_total(terms, axes, keep, dtype), ignore=undefined)


@reference
def mean(x: Array, dims: Dims, keep: bool, dtype: str) -> Result:
    axes = axes_of(x, dims)
    return _total(extended(x, dtype), axes, keep, dtype, count_of(x, axes))


@reference
def mean_v2(x: Array, dims: Dims, keep: bool, is_noop: bool, *, call: CallFacts) -> Result:
    axes = axes_of(x, dims, is_noop)
    return _total(extended(x), axes, keep, call.dtype, count_of(x, axes))


@reference
def reduce_log_sum(x: Array, dims: Dims, keep: bool, is_noop: bool, *, call: CallFacts) -> Result:
    if is_noop and not dims:
        raise Refused("option-unsupported")
    total = extended(x).sum(axes_of(x, dims), keepdims=keep)
    return Result(narrowed(np.log(total)), call.dtype, scale=np.ones(np.shape(total)))


@reference
def prod_dim(x: Array, dim: int, keep: bool, dtype: str, *, is_whole: bool) -> Result:
    axes = axes_of(x, None if is_whole else dim)
    factors = extended(x, dtype)
    values = narrowed(np.prod(factors, axes, keepdims=keep))
    undefined = uncastable(x, dtype).any(axes, keepdims=keep) | complex_overflow(values)
    if factors.dtype.kind != "i":  # the order of the factors is free
        sizes = np.where(np.isfinite(factors) & (factors != 0), np.abs(factors), 1)
        for extreme in (np.maximum(sizes, 1), np.minimum(sizes, 1)):
            undefined |= leaves_range(extreme.prod(axes, keepdims=keep))
    scale = finite_size(values) * math.sqrt(count_of(x, axes))
    return Result(values, dtype, scale=scale, ignore=undefined)


@reference
def any_(x: Array, dims: Dims, keep: bool, *, needs_all: bool) -> Result:
    return Result((np.all if needs_all else np.any)(x, axes_of(x, dims), keepdims=keep), "bool")


@reference
def aminmax(x: Array, dims: Dims, keep: bool, *, call: CallFacts) -> list[Result]:
    axes = axes_of(x, dims)
    require_elements(x, axes)
    return [Result(pick(x, axes, keepdims=keep), call.dtype) for pick in (np.min, np.max)]


reference.add({"aminmax_dim": aminmax})


@reference
def max_v2(x: Array, dims: Dims, keep: bool, is_noop: bool, *, call: CallFacts) -> Result:
    axes = axes_of(x, dims, is_noop)
    require_elements(x, axes)
    return Result(np.max(x, axes, keepdims=keep), call.dtype)


@reference
def max_dim(x: Array, dim: int, keep: bool, *, seeks_min: bool, call: CallFacts) -> list[Result]:
    values = aminmax(x, dim, keep, call=call)[0 if seeks_min else 1]
    positions = (np.argmin if seeks_min else np.argmax)(np.atleast_1d(x), dim)
    return [values, Result(np.reshape(positions, np.shape(values.values)), "i64")]


@reference
def var_mean(
    x: Array, dims: Dims, correction: int, keep: bool, *, takes_root: bool, call: CallFacts
) -> list[Result]:
    axes, wide = axes_of(x, dims), extended(x)
    count = count_of(x, axes)
    deviations = wide - wide.sum(axes, keepdims=True) / count
    freedom = np.longdouble(max(count - correction, 0) if count else 0)
    variance = np.sum(deviations**2, axes, keepdims=keep) / freedom
    spread = Result(narrowed(np.sqrt(variance) if takes_root else variance), call.dtype)
    return [spread, _total(wide, axes, keep, call.dtype, count)]


@reference
def linalg_vector_norm(
    x: Array, order: float, dims: Dims, keep: bool, dtype: str | None, *, call: CallFacts
) -> Result:
    if (
        dtype
        and dtype not in (call.dtype, "DOUBLE")
        and (dtype != "FLOAT" or call.dtype == "DOUBLE")
    ):
        raise Refused("dtype-narrowing")
    axes, sizes = axes_of(x, dims), np.abs(extended(x))
    if order < 0 or order == np.inf:
        require_elements(x, axes)
    if np.isinf(order):
        values = (np.max if order > 0 else np.min)(sizes, axes, keepdims=keep)
    elif order in (1, 2):
        values = np.sum(sizes**order, axes, keepdims=keep) ** (1 / order)
    elif order == 0:
        values = np.sum(sizes != 0, axes, keepdims=keep) * 1.0
    else:
        # In logarithms, where no order leaves the range.
        logarithms = np.logaddexp.reduce(order * np.log(sizes), axes, keepdims=True)
        values = np.exp((logarithms if keep else logarithms.squeeze(axes)) / order)
    return Result(narrowed(values), dtype or call.dtype)


@reference
def log_sum_exp(x: Array, dims: Dims, keep: bool, *, call: CallFacts) -> Result:
    axes, wide = axes_of(x, dims), extended(x * 1.0)
    peak = np.max(wide, axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(peak), peak, 0)
    total = np.sum(np.exp(wide - shift), axes, keepdims=keep)
    shift = shift.reshape(np.shape(total))
    dtype = call.dtype if x.dtype.kind == "f" else "f32"
    return Result(narrowed(np.log(total) + shift), dtype, scale=narrowed(np.abs(shift) + 1))


@family
def grouped_sum_cases(g: Gen) -> Samples:
    for kind in {g.fixed("groupIdxType", kind) for kind in (0, 1)}:
        for shape in g.shapes(3, 3):
            yield g.call(g.tensor(shape), None, kind)
        for shape in (*g.shapes(2, 2), (40, 600)):
            ends = np.sort([*g.rng.integers(0, shape[0], 3, endpoint=True), shape[0]])
            yield g.call(g.tensor(shape), np.diff(ends, prepend=0) if kind else ends, kind)
        for groups in ([2, 9], [3, -1]):
            yield g.call(g.tensor((4, 3)), groups, kind, out=(2, 3)).faults()
    yield g.call(g.tensor((4, 3)), [2, 4], 2).refused("attribute-range")
    yield g.call(g.tensor((4, 3)), None, 0).refused("rank-mismatch")
    yield g.call(g.tensor((4, 3, 2)), [2, 4], 0).refused("rank-mismatch")
    yield g.call(g.tensor((4, 3)), [[2, 4]], 0).refused("rank-mismatch")


@reference
def grouped_bias_add_grad_v2(
    x: Array, groups: Array | None, kind: int, *, call: CallFacts
) -> Result:
    if groups is None:
        return _total(extended(x), (1,), False, call.dtype)
    ends = np.cumsum(groups) if kind else groups
    if (np.diff(ends, prepend=0, append=len(x)) < 0).any():
        raise Fault
    belongs = np.searchsorted(ends, np.arange(len(x)), "right") == np.arange(len(ends))[:, None]
    return _total(np.where(belongs[..., None], extended(x), 0), (1,), False, call.dtype)
