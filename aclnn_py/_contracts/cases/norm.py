"""Families and references for the norms over the last axes, and what all norms share."""

from dataclasses import replace
from itertools import product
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
    Shape,
    family,
    reference,
)
from aclnn_py._spec.catalog import installed_catalog

Results = tuple[Result | None, ...]
MASKS = [list(mask) for mask in product([True, False], repeat=3)]


def call_with(g: Gen, drawn: dict[str, Any], stated: dict[str, Any]) -> Sample:
    """Passes those of the arguments that the operator has."""
    return g.call(**{name: value for name, value in (drawn | stated).items() if g.has(name)})


def average(x: Array, axes: Shape) -> Array:
    return np.asarray(x.sum(axes, keepdims=True) / np.prod([x.shape[axis] for axis in axes]))


def moments(x: Array, axes: Shape) -> tuple[Array, Array]:
    mean = average(x, axes)
    return mean, average((x - mean) ** 2, axes)


def normalised(x: Array, mean: Array, rstd: Array, gamma: Any, beta: Any) -> Result:
    gamma, beta = 1 if gamma is None else gamma, 0 if beta is None else beta
    scale = (np.abs(x) + np.abs(mean)) * np.abs(rstd * gamma) + np.abs(beta)
    # PyTorch folds a channel's weight into its bias, where an infinite one becomes NaN.
    return Result((x - mean) * rstd * gamma + beta, scale=scale, any_nonfinite=np.isinf(gamma))


def input_gradient(
    weighted: Array, x: Array, mean: Any, rstd: Array, axes: Shape, is_centred: bool = True
) -> Result:
    """`weighted` is the incoming gradient times the weight."""
    unit, size = (x - mean) * rstd, (np.abs(x) + np.abs(mean)) * rstd
    shared = (average(weighted, axes) if is_centred else 0) + unit * average(weighted * unit, axes)
    reach = np.abs(weighted)
    scale = reach + average(reach, axes) + size * average(reach * size, axes)
    # Whether infinite terms cancel depends on where the weight is multiplied in.
    return Result(rstd * (weighted - shared), scale=rstd * scale, any_nonfinite=np.isinf(scale))


def weight_gradients(
    dy: Array, x: Array, mean: Any, rstd: Array, axes: Shape, dtype: str = "f32"
) -> tuple[Result, Result]:
    reach = np.abs(dy) * (np.abs(x) + np.abs(mean)) * rstd
    return (
        Result((dy * (x - mean) * rstd).sum(axes), dtype=dtype, scale=reach.sum(axes)),
        Result(dy.sum(axes), dtype=dtype, scale=np.abs(dy).sum(axes)),
    )


def masked(results: Results, mask: list[bool]) -> Results:
    return tuple(result if wanted else None for result, wanted in zip(results, mask, strict=True))


def _layer_call(g: Gen, shape: Shape, count: int, /, low: float = -4, **stated: Any) -> Sample:
    row, statistics = shape[-count:], shape[:-count] + (1,) * count
    drawn: dict[str, Any] = {
        "normalizedShape": list(row),
        "bias": g.random.choice([None, g.tensor(row), g.tensor(shape)]),
        "mean": g.tensor(statistics, -1, 1, dtype="f32", unbounded=True),
        "rstd": g.tensor(statistics, 0.25, 2, dtype="f32"),
        "alpha": g.random.choice([0.3, 2.0]),
        "additionalOutput": g.random.random() < 0.5,
        "outputMask": g.random.choice([MASKS[0], g.random.choice(MASKS)]),
        "implMode": g.fixed("implMode", g.random.randrange(3)) if g.has("implMode") else 0,
    }
    drawn |= dict.fromkeys(["input", "x", "x1"], g.tensor(shape, low, low + 8, unbounded=True))
    drawn |= dict.fromkeys(["x2", "gx"], g.tensor(shape))
    drawn |= dict.fromkeys(["gradOut", "dy", "dsum"], g.tensor(shape))
    drawn |= dict.fromkeys(["gamma", "beta"], g.tensor(row))
    drawn |= dict.fromkeys(["eps", "epsilon"], g.random.choice([1e-6, 1e-5, 0.5]))
    for name in ("weightOptional", "biasOptional"):
        drawn[name] = g.random.choice([None, g.tensor(row), g.tensor(row)])
    return call_with(g, drawn, stated)


@family
def layer(g: Gen) -> Samples:
    for shape in (*g.shapes(min_rank=1), (2, 1100), (700, 100)):
        for count in sorted({1, min(len(shape), 2), len(shape)}):
            yield _layer_call(g, shape, count)
    yield _layer_call(g, (3, 40), 1, low=1000).always()
    weight = "gamma" if g.has("gamma") else "weightOptional"
    wrong = {weight: (4,), "beta": (4,), "biasOptional": (1, 3), "bias": (2,), "x2": (3,)}
    wrong |= {"gx": (3,), "gradOut": (3,), "dy": (3,), "dsum": (3,), "mean": (3,), "rstd": (3,)}
    for name in filter(g.has, wrong):
        stated: dict[str, Any] = {name: g.tensor(wrong[name])}
        yield _layer_call(g, (2, 3), 1, **stated).refused("shape-mismatch")
    for last in [[], [2], [1, 2, 3]] if g.has("normalizedShape") else []:
        yield _layer_call(g, (2, 3), 1, normalizedShape=last).refused("shape-mismatch")
    if g.has("implMode"):
        yield _layer_call(g, (2, 3), 1, implMode=3).refused("attribute-range")
    if g.has("outputMask"):
        yield _layer_call(g, (2, 3), 1, outputMask=[True]).refused("array-length")


def _last(x: Array, count: int) -> Shape:
    return tuple(range(x.ndim - count, x.ndim))


def _summed(terms: list[Any]) -> tuple[Array, Array]:
    """Their sum, and that of their sizes."""
    return np.asarray(sum(terms)), np.asarray(sum(map(np.abs, terms)))


def _forward(
    terms: list[Any], count: int, gamma: Any, beta: Any, eps: float, is_centred: bool = True
) -> tuple[Result, Result, Result, Result]:
    """The norm of a sum, the mean, the rstd, and that sum."""
    x, reach = _summed(terms)
    axes = _last(x, count)
    mean = average(x if is_centred else np.zeros_like(x), axes)
    rstd = 1 / np.sqrt(average((x - mean) ** 2, axes) + eps)
    # Rounding a sum to float32 moves the variance by this share of an ULP of the rstd.
    drift = rstd**2 * average(np.abs(x - mean) * reach, axes) if len(terms) > 1 else 0
    y = normalised(x, mean, rstd, gamma, beta)
    y.scale = normalised(reach * (1 + drift), average(reach, axes), rstd, gamma, beta).scale
    return (
        y,
        Result(mean, dtype="f32", scale=average(reach, axes)),
        Result(rstd, dtype="f32", scale=rstd * (1 + drift)),
        Result(x, scale=reach),
    )


def _backward(
    dy: Array, terms: list[Any], count: int, gamma: Any, mean: Array | None, rstd: Array
) -> tuple[Result, Result, Result]:
    x, reach = _summed(terms)
    axes, leading = _last(x, count), tuple(range(x.ndim - count))
    centre, weighted = 0 if mean is None else mean, dy if gamma is None else dy * gamma
    dx = input_gradient(weighted, x, centre, rstd, axes, mean is not None)
    dx.scale = input_gradient(weighted, reach, centre, rstd, axes).scale
    dgamma, dbeta = weight_gradients(dy, x, centre, rstd, leading)
    dgamma.scale = weight_gradients(dy, reach, centre, rstd, leading)[0].scale
    return dx, dgamma, dbeta


@reference
def layer_norm(x: Array, last: list[int], gamma: Any, beta: Any, eps: float, _: int) -> Results:
    return _forward([x], len(last), gamma, beta, eps)[:3]


@reference
def rms_norm(x: Array, gamma: Array, eps: float, *, gamma_offset: int, call: CallFacts) -> Results:
    may_mix = installed_catalog().socs[call.soc].mixes_norm_dtypes
    if not may_mix and call.dtypes["x"] != call.dtypes["gamma"]:
        raise Refused("dtype-mismatch")
    y, _, rstd, _ = _forward([x], gamma.ndim, gamma + gamma_offset, None, eps, False)
    return y, rstd


def _in_common_dtype(call: CallFacts, first: str, second: str, *results: Result) -> None:
    for result in results:
        result.dtype = call.dtypes[first] if call.dtypes[first] == call.dtypes[second] else "f32"


@reference
def add_rms_norm(x1: Array, x2: Array, gamma: Array, eps: float, *, call: CallFacts) -> Results:
    y, _, rstd, total = _forward([x1, x2], gamma.ndim, gamma, None, eps, False)
    _in_common_dtype(call, "x1", "x2", y, total)
    return y, rstd, total


@reference
def add_layer_norm(
    x1: Array,
    x2: Array,
    gamma: Array,
    beta: Array,
    bias: Any,
    eps: float,
    keeps_sum: bool,
    *,
    call: CallFacts,
) -> Results:
    terms = [x1, x2, 0 if bias is None else bias]
    y, mean, rstd, total = _forward(terms, gamma.ndim, gamma, beta, eps)
    _in_common_dtype(call, "x1", "x2", y, total)
    return y, mean, rstd, total if keeps_sum else None


@reference
def deep_norm(
    x: Array, gx: Array, beta: Array, gamma: Array, alpha: float, eps: float, *, call: CallFacts
) -> Results:
    y, mean, rstd, _ = _forward([alpha * x, gx], gamma.ndim, gamma, beta, eps)
    _in_common_dtype(call, "x", "gx", y)
    return mean, rstd, y


@reference(lead="input")
def layer_norm_backward(
    dy: Array,
    x: Array,
    last: list[int],
    mean: Array,
    rstd: Array,
    gamma: Any,
    _: Any,
    mask: list[bool],
) -> Results:
    return masked(_backward(dy, [x], len(last), gamma, mean, rstd), mask)


@reference(lead="x")
def rms_norm_grad(dy: Array, x: Array, rstd: Array, gamma: Array) -> Results:
    return _backward(dy, [x], gamma.ndim, gamma, None, rstd)[:2]


@reference(lead="x1")
def add_layer_norm_grad(
    dy: Array,
    x1: Array,
    x2: Array,
    rstd: Array,
    mean: Array,
    gamma: Array,
    dsum: Any,
    *,
    call: CallFacts,
) -> Results:
    dx, dgamma, dbeta = _backward(dy, [x1, x2], gamma.ndim, gamma, mean, rstd)
    if dsum is not None:
        dx = replace(dx, values=dx.values + dsum, scale=dx.scale + np.abs(dsum))
    _in_common_dtype(call, "x1", "x2", dx)
    return dx, dgamma, dbeta


@reference(lead="x")
def deep_norm_grad(
    dy: Array,
    x: Array,
    gx: Array,
    gamma: Array,
    mean: Array,
    rstd: Array,
    alpha: float,
    *,
    call: CallFacts,
) -> Results:
    dgx, dgamma, dbeta = _backward(dy, [alpha * x, gx], gamma.ndim, gamma, mean, rstd)
    dx = replace(dgx, values=alpha * dgx.values, scale=np.abs(alpha) * dgx.scale)
    _in_common_dtype(call, "x", "gx", dx, dgx)
    return dx, dgx, dbeta, dgamma


@family
def renorm_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2):
        for dim in g.dims(shape):
            p = g.random.choice([0.5, 1.0, 2.0, 3.0, 40.0, np.inf])
            yield g.call(g.tensor(shape), p, dim, g.random.choice([0.0, 2.5, 6.0]))
    yield g.call(g.tensor((12, 3), special=True), 2.0, 0, 1.0).always()
    for p, limit in [(0.0, 1.0), (-1.0, 1.0), (2.0, -1.0), (np.nan, 1.0)]:
        yield g.call(g.tensor((2, 3)), p, 0, limit).refused("attribute-range")
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), 2.0, dim, 1.0).refused("dim-range")
    yield g.call(g.tensor((3,)), 2.0, 0, 1.0).refused("rank-mismatch")


@reference
def renorm(x: Array, p: Any, dim: int, limit: Any) -> Array:
    if np.iscomplexobj(p) or np.iscomplexobj(limit):
        raise Refused("scalar-kind")
    axes = tuple(axis for axis in range(x.ndim) if axis != dim % x.ndim)
    wide = x.astype(np.clongdouble if np.iscomplexobj(x) else np.longdouble)  # for high powers
    norms = np.linalg.vector_norm(wide, ord=p, axis=axes, keepdims=True) if x.size else x.real
    norms = norms.astype(np.float64)
    return np.where(norms > limit, x * (limit / (norms + 1e-7)), x)
