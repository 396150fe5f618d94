"""Families and references for the activations that work along an axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases import activation


@family
def rows(g: Gen) -> Samples:
    """One tensor, and the axis that it is worked along."""
    for shape in g.shapes():
        for dim in g.dims(shape):
            yield g.call(g.tensor(shape), dim)
    yield g.call(g.tensor((12, 3), special=True), 1).always()
    yield g.call(g.tensor((3, 7), 980, 1000), 1).always()
    yield g.call(g.tensor((2, 1100)), 1).always()
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), dim).refused("dim-range")


@reference
def softmax(x: Array, dim: int) -> Array:
    rows = np.atleast_1d(x)
    powers = np.exp(rows - rows.max(dim, keepdims=True, initial=-np.inf))
    return np.reshape(powers / powers.sum(dim, keepdims=True), x.shape)


@reference
def log_softmax(x: Array, dim: int) -> Array:
    rows = np.atleast_1d(x)
    shifted = rows - rows.max(dim, keepdims=True, initial=-np.inf)
    return np.reshape(shifted - np.log(np.exp(shifted).sum(dim, keepdims=True)), x.shape)


@family
def rows_backward(g: Gen) -> Samples:
    low, high = (-8, 0) if g.constants["is_log"] else (0, 1)
    for shape in (*g.shapes(), (2, 1100)):
        for dim in g.dims(shape):
            yield g.call(g.tensor(shape), g.tensor(shape, low, high), dim)
    yield g.call(g.tensor((12, 3), special=True), g.tensor((12, 3), low, high), 1).always()
    for dim in g.bad_dims((2, 3)):
        yield g.call(g.tensor((2, 3)), g.tensor((2, 3)), dim).refused("dim-range")
    yield g.call(g.tensor((2, 3)), g.tensor((3,)), 0).refused("shape-mismatch")


def _row_sums(x: Array, dim: int) -> Array:
    return np.asarray(x.sum(dim, keepdims=True) if x.ndim else x)


@reference(promote=True)
def softmax_backward(g: Array, y: Array, dim: int) -> Result:
    scale = np.abs(y) * (np.abs(g) + _row_sums(np.abs(g * y), dim))
    return Result(y * (g - _row_sums(g * y, dim)), scale=scale)


@reference(promote=True)
def log_softmax_backward(g: Array, y: Array, dim: int) -> Result:
    scale = np.abs(g) + np.exp(y) * _row_sums(np.abs(g), dim)
    return Result(g - np.exp(y) * _row_sums(g, dim), scale=scale)


def _gated_call(g: Gen, half: Shape, dim: int, reach: float = 4, /, **stated: Any) -> Sample:
    whole = tuple(
        2 * extent if axis == dim % len(half) else extent for axis, extent in enumerate(half)
    )
    forms: list[Any] = [0, 1] if g.has("dim") else ["none", "tanh"]
    drawn = {
        "self": g.tensor(whole, -reach, reach, unbounded=True),
        "x": g.tensor(whole, -reach, reach, unbounded=True),
        "dim": dim,
        "approximate": g.random.choice(forms),
        "activateLeft": g.has("activateLeft") and g.fixed("activateLeft", g.random.random() < 0.5),
    } | stated
    return g.call(**{p.name: drawn.get(p.name, g.tensor(half)) for p in g.inputs})


@family
def gated(g: Gen) -> Samples:
    """One tensor that is halved along an axis. Any other has the shape of a half."""
    for half in g.shapes(min_rank=1):
        for dim in g.dims(half) if g.has("dim") else [-1]:
            yield _gated_call(g, half, dim)
    yield _gated_call(g, (3, 40), -1, 12).always()
    for shape, rule in [((2, 5), "axis-odd"), ((), "rank-mismatch")]:
        yield _gated_call(g, (2, 2), -1, self=g.tensor(shape), x=g.tensor(shape)).refused(rule)
    for dim in g.bad_dims((2, 2)) if g.has("dim") else []:
        yield _gated_call(g, (2, 2), -1, dim=dim).refused("dim-range")
    for form in [] if not g.has("approximate") else [2, -1] if g.has("dim") else ["erf"]:
        yield _gated_call(g, (2, 2), -1, approximate=form).refused("attribute-range")
    for param in g.inputs:
        if param.kind == "tensor" and param.name not in ("self", "x"):
            wrong = {param.name: g.tensor((2, 4))}
            yield _gated_call(g, (2, 2), -1, **wrong).refused("shape-mismatch")


def _halves(x: Array, dim: int, is_gate_first: bool) -> list[Array]:
    """The gate, and the factor."""
    return np.split(x, 2, dim)[:: 1 if is_gate_first else -1]


def _product(activated: Array, factor: Array) -> Result:
    """The factor scales the error of a subnormal float32, which is no longer relative."""
    return Result(activated * factor, scale=np.abs(factor) * 2.0**-126)


def _gradient(
    g: Array, x: Array, dim: int, is_gate_first: bool, activated: Array, slope: Callable[..., Array]
) -> Result:
    gate, factor = _halves(x, dim, is_gate_first)
    order = 1 if is_gate_first else -1
    values = [g * factor * slope(gate), g * activated]
    scales = [np.abs(g * factor), np.abs(g) * 2.0**-126]
    return Result(np.concatenate(values[::order], dim), scale=np.concatenate(scales[::order], dim))


@reference
def glu(x: Array, dim: int) -> Result:
    gate, factor = _halves(x, dim, False)
    return _product(activation.sigmoid(gate), factor)


@reference
def swi_glu(x: Array, dim: int) -> Result:
    gate, factor = _halves(x, dim, True)
    return _product(activation.silu(gate), factor)


@reference
def ge_glu_v3(x: Array, dim: int, approximate: int | str, left: bool) -> tuple[Result, Array]:
    gate, factor = _halves(x, dim, left)
    activated = activation.gelu(gate, approximate)
    return _product(activated, factor), activated


@reference
def gelu_mul(x: Array, approximate: str) -> Result:
    return ge_glu_v3(x, -1, approximate, True)[0]


@reference
def glu_backward(g: Array, x: Array, dim: int, *, call: CallFacts) -> Result:
    activation.check_one_dtype(call)
    activated = activation.sigmoid(_halves(x, dim, False)[0])
    return _gradient(g, x, dim, False, activated, activation.sigmoid_slope)


@reference
def swi_glu_grad(g: Array, x: Array, dim: int, *, call: CallFacts) -> Result:
    activation.check_one_dtype(call)
    activated = activation.silu(_halves(x, dim, True)[0])
    return _gradient(g, x, dim, True, activated, activation.silu_slope)


@reference
def ge_glu_v3_backward(
    g: Array, x: Array, gelu: Array, dim: int, approximate: int, left: bool, *, call: CallFacts
) -> Result:
    activation.check_one_dtype(call)
    return _gradient(g, x, dim, left, gelu, partial(activation.gelu_slope, approximate=approximate))
