"""References for the pointwise operators of csrc/ops/activation."""

import math
from collections.abc import Callable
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
from aclnn_py._contracts.cases.elementwise import add, converted

SELU_ALPHA, SELU_SCALE = 1.6732632423543772848, 1.0507009873554804934
GELU_FACTOR = math.sqrt(8 / math.pi)

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def normal_cdf(x: Array) -> Array:
    return np.asarray(_erfc(-x / math.sqrt(2)) / 2)


def sigmoid(x: Array) -> Array:
    if np.iscomplexobj(x):
        return np.asarray(np.where(x.real < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x))))
    x = x * 1.0
    return np.asarray(np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.abs(x))))


def sigmoid_slope(x: Array) -> Array:
    return np.asarray(0.25 / np.cosh(x / 2) ** 2)


def silu(x: Array) -> Array:
    return np.asarray(x * sigmoid(x))


def silu_slope(x: Array) -> Array:
    return np.asarray(sigmoid(x) + x * sigmoid_slope(x))


def _is_tanh(approximate: int | str) -> bool:
    if approximate not in (0, 1, "none", "tanh"):
        raise Refused("attribute-range")
    return approximate in (1, "tanh")


def gelu(x: Array, approximate: int | str = "tanh") -> Array:
    """1 + tanh(u) and 1 + erf(u) cancel for a negative u, which these forms do not."""
    if _is_tanh(approximate):
        return np.asarray(x * sigmoid(GELU_FACTOR * (x + 0.044715 * x**3)))
    return np.asarray(x * normal_cdf(x))


def gelu_slope(x: Array, approximate: int | str = "tanh") -> Array:
    if _is_tanh(approximate):
        u = GELU_FACTOR * (x + 0.044715 * x**3)
        return np.asarray(sigmoid(u) + x * sigmoid_slope(u) * GELU_FACTOR * (1 + 0.134145 * x * x))
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return np.asarray(normal_cdf(x) + x * density)


def mish_slope(x: Array) -> Array:
    soft = np.logaddexp(0, x)
    return np.asarray(np.tanh(soft) + x * sigmoid(x) / np.cosh(soft) ** 2)


def chained(gradient: Array, slope: Array) -> Result:
    """For a slope whose terms cancel, so that its error is on the scale of 1. Whether a vanishing
    one is 0, which an infinite gradient turns into NaN, depends on the precision."""
    is_unsettled = np.isinf(gradient) & (np.abs(slope) < 1e-6)
    return Result(gradient * slope, scale=np.abs(gradient), ignore=is_unsettled)


def _backward(slope: Callable[..., Array]) -> Callable[..., Result]:
    return lambda gradient, x, *rest: chained(gradient, slope(x, *rest))


def _in_own_dtype(values: Array, call: CallFacts | None) -> Result:
    """An integer result is truncated, and unsettled where its dtype cannot hold it."""
    return converted(values, call.dtype) if call and "INT" in call.dtype else Result(values)


def _ramp(x: Array) -> Array:
    return np.asarray(np.clip(x + 3.0, 0, 6))


def _elu(x: Array, alpha: Any, scale: Any, input_scale: Any) -> Array:
    return np.asarray(np.where(x > 0, scale * x, scale * alpha * np.expm1(input_scale * x)))


reference.add(
    {
        "sigmoid": sigmoid,
        "silu": silu,
        "gelu": gelu,
        "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
        "log_sigmoid": lambda x: 0 - np.logaddexp(0, -x),
        "relu": lambda x: np.where(x < 0, 0, x),
        "hardswish": lambda x: np.where(x > 3, x, x * _ramp(x) / 6),
        "elu": _elu,
        "leaky_relu": lambda x, slope: np.where(x > 0, x, x * slope),
        "threshold": lambda x, threshold, value: np.where(x <= threshold, value, x),
        "hardshrink": lambda x, lambd: np.where(np.abs(x) <= lambd, 0, x),
        "threshold_backward": lambda g, x, threshold: np.where(x <= threshold, 0, g),
        "hardtanh_backward": lambda g, x, low, high: np.where((x <= low) | (x >= high), 0, g),
        "shrink_backward": lambda g, x, lambd: np.where(np.abs(x) <= lambd, 0, g),
        "hardsigmoid_backward": lambda g, x: np.where(np.abs(x) < 3, g / 6, 0),
    }
)
reference.add({"gelu_v2": gelu}, choices={"approximate": [0, 1]})
reference.add({"hardtanh": np.clip}, signed_zeros=False)

# Past the edge of the range, an intermediate value overflows or vanishes in one precision only.
_MODERATE: dict[str, Any] = {"extremes": False, "signed_zeros": False}
reference.add(
    {
        "silu_backward": _backward(silu_slope),
        "gelu_backward": _backward(gelu_slope),
        "mish_backward": _backward(mish_slope),
        "sigmoid_backward": lambda g, y: g * np.conj((1 - y) * y),
    },
    **_MODERATE,
)
reference.add(
    {"gelu_backward_v2": _backward(gelu_slope)},
    choices={"approximate": ["none", "tanh"]},
    **_MODERATE,
)


@reference
def hardsigmoid(x: Array, *, call: CallFacts | None) -> Result:
    return _in_own_dtype(_ramp(x) / 6, call)


@reference(**_MODERATE)
def hardswish_backward(g: Array, x: Array) -> Array:
    return np.where(x <= -3, 0, np.where(x >= 3, g, g * ((2 * x + 3) / 6)))


@reference
def selu(x: Array, *, call: CallFacts | None) -> Result:
    return _in_own_dtype(_elu(x, SELU_ALPHA, SELU_SCALE, 1.0), call)


@reference(**_MODERATE)
def selu_backward(g: Array, y: Array, *, call: CallFacts) -> Result:
    return _in_own_dtype(g * np.where(y <= 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE), call)


@reference(extremes=False)
def celu(x: Array, alpha: Any) -> Array:
    if alpha == 0:
        raise Refused("attribute-range")
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


@reference(choices={"isResult": [False, True]}, domain={"alpha": (-0.5, 4)}, **_MODERATE)
def elu_backward(g: Array, alpha: Any, scale: Any, rate: Any, is_result: bool, x: Array) -> Array:
    if is_result and alpha < 0:
        raise Refused("attribute-range")
    below = x + alpha * scale if is_result else alpha * scale * np.exp(rate * x)
    return np.asarray(g * np.where(x <= 0, rate * below, scale))


@reference(choices={"selfIsResult": [False, True]}, domain={"negativeSlope": (-0.5, 4)})
def leaky_relu_backward(g: Array, x: Array, slope: Any, is_result: bool) -> Array:
    if is_result and slope < 0:
        raise Refused("attribute-range")
    return np.where(x > 0, g, g * slope)


@reference(nonzero=["beta"], signed_zeros=False, extremes=False)
def softplus(x: Array, beta: Any, threshold: Any) -> Array:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


@reference(**_MODERATE)
def softplus_backward(g: Array, x: Array, beta: Any, threshold: Any) -> Result:
    return chained(g, np.where(x * beta > threshold, 1, sigmoid(x * beta)))


@reference(choices={"betaOptional": [None, 1.0, 1.75, -0.5]})
def swish(x: Array, beta: Any) -> Array:
    return np.asarray(x * sigmoid(x if beta is None else beta * x))


@reference(choices={"betaOptional": [None, 1.0, 1.75, -0.5]}, **_MODERATE)
def swish_backward(g: Array, x: Array, beta: Any) -> Result:
    return chained(g, silu_slope(x if beta is None else beta * x))


@reference(domain={"lambd": (-0.5, 4)}, signed_zeros=False)
def softshrink(x: Array, lambd: Any) -> Array:
    if lambd < 0:
        raise Refused("attribute-range")
    return np.asarray(x - np.clip(x, -lambd, lambd))


@reference
def shrink(x: Array, lambd: Any, bias: Any) -> Array:
    return np.asarray(np.select([x < -lambd, x > lambd, np.isnan(x)], [x + bias, x - bias, x], 0))


@reference(promote=("self", "other"), signed_zeros=False)
def add_relu(x: Array, other: Array, alpha: Any, *, call: CallFacts) -> Result:
    result = add(x, other, alpha, call=call)
    total = convert(result.values, call.dtype) if x.dtype.kind in "iu" else result.values
    result.values = np.where(total < 0, 0, total)
    return result


@family
def with_buffer(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape), g.tensor(g.random.choice([shape, (0,)])))
    yield g.call(g.tensor((40,)), g.tensor((40,), special=True), g.tensor((0,))).always()
    yield g.call(g.tensor((2, 3)), g.tensor((4,)), g.tensor((0,))).refused("broadcast")


@reference(promote=2)
def log_sigmoid_backward(g: Array, x: Array, _buffer: Array) -> Array:
    return np.asarray(g * sigmoid(-x))


def check_one_dtype(call: CallFacts) -> None:
    if len(set(call.dtypes.values())) > 1:
        raise Refused("dtype-mismatch")


@family
def per_channel(g: Gen) -> Samples:
    def call(shape: tuple[int, ...], weight: tuple[int, ...], **traits: Any) -> Any:
        gradient = [g.tensor(shape)] if g.has("gradOutput") else []
        return g.call(*gradient, g.tensor(shape, **traits), g.tensor(weight))

    for shape in g.shapes():
        channels = shape[1] if len(shape) > 1 else 1
        yield call(shape, (channels,))
        yield call(shape, g.random.choice([(), (1,)]))
        if len(shape) > 1:  # as torch_npu passes it
            yield call(shape, (1, channels, *[1] * (len(shape) - 2)))
    yield call((2, 20), (20,), special=True).always()
    for shape, weight in [((2, 3), (2,)), ((3,), (3,)), ((2, 4), (2, 2))]:
        yield call(shape, weight).refused("shape-mismatch")
    if g.has("gradOutput"):
        yield g.call(g.tensor((3,)), g.tensor((2, 3)), g.tensor((3,))).refused("shape-mismatch")


def _along_channels(x: Array, weight: Array) -> Array:
    return weight.reshape([weight.size if axis == 1 else 1 for axis in range(x.ndim)])


@reference
def prelu(x: Array, weight: Array, *, call: CallFacts) -> Array:
    check_one_dtype(call)
    return np.where(x > 0, x, x * _along_channels(x, weight))


@reference
def prelu_backward(g: Array, x: Array, weight: Array, *, call: CallFacts) -> tuple[Array, Result]:
    check_one_dtype(call)
    terms = np.where(x > 0, 0, g * x)
    axes = tuple(axis for axis in range(x.ndim) if axis != 1 or weight.size == 1)
    total, scale = (np.reshape(each.sum(axes), weight.shape) for each in (terms, np.abs(terms)))
    return np.where(x > 0, g, g * _along_channels(x, weight)), Result(total, scale=scale)


def _gelu_gate(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -1.702 * x)))


@reference
def fast_gelu(x: Array) -> Array:
    return np.asarray(x * _gelu_gate(x))


@reference(extremes=False, signed_zeros=False)
def fast_gelu_backward(grad: Array, x: Array) -> Array:
    return np.asarray(grad * (_gelu_gate(x) + 0.4255 * x / np.cosh(0.851 * x) ** 2))
