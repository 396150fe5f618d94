"""Families and references of the norms and activations whose results are quantised."""

import math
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
from aclnn_py._contracts.cases.quantize import INT8, INT32, dynamic_codes, near_codes, swish

_ROWS = ((2, 8), (3, 2, 40), (1, 304), (0, 8))


def _single(values: Array | None, otherwise: float = 0) -> Array:
    return np.asarray(otherwise if values is None else values, np.float32)


def _normalized(x: Array, gamma: Array, beta: Array | None, epsilon: float) -> tuple[Array, Array]:
    """With the reciprocal of each row's RMS."""
    x = _single(x).astype(np.float64)
    rstd = 1 / np.sqrt((x * x).mean(tuple(range(-gamma.ndim, 0)), keepdims=True) + epsilon)
    return _single(x * rstd * gamma) + _single(beta), rstd


def _static(
    values: Array, scale: Any, offset: Any, divides: bool, kind: int = INT8, **more: Any
) -> Result:
    scaled = values / _single(scale, 1) if divides else values * _single(scale, 1)
    return near_codes(scaled + _single(offset), kind, **more)


def _kind(call: CallFacts, name: str) -> int:
    return INT32 if call.dtypes.get(name) == "INT32" else INT8


@family(lead="x1")
def add_rms_norm_quant_cases(g: Gen) -> Samples:
    def call(shape: tuple[int, ...] = (2, 8), axes: int = 1, /, **more: Any) -> Sample:
        row = shape[-axes:]
        usual = {"x2": g.tensor(shape), "gamma": g.tensor(row), "scales1": g.tensor(row, 0.05, 9)}
        return g.call(g.tensor(shape), **usual | more, rmsNormOut=None)

    for shape in _ROWS:
        yield call(shape)
        yield call(shape, y2Out=shape).shim_only()
        for axes in (1, 1 + bool(shape[0])):
            row = shape[-axes:]
            second = {"scales2Optional": g.tensor(row, 0.05, 9), "divMode": axes == 1}
            zeros = {f"zeroPoints{i}Optional": g.tensor(row, dtype="i32") for i in (1, 2)}
            yield call(shape, axes, **second, **zeros)
            yield call(shape, axes, betaOptional=g.tensor(row), **zeros)
    for name in ("x2", "gamma", "scales1"):
        yield call(**{name: g.tensor((4,))}).refused("shape-mismatch")
    yield call(axis=0).refused("attribute-range")


@reference
def add_rms_norm_quant(
    x1: Array, x2: Array, gamma: Array, *rest: Any, call: CallFacts
) -> tuple[Any, ...]:
    scale1, scale2, zero1, zero2, beta, _, epsilon, divides = rest
    values, _ = _normalized(x1 + x2, gamma, beta, epsilon)
    has_second = scale2 is not None or "y2Out" in call.shapes
    second = _static(values, scale2, zero2, divides) if has_second else None
    return _static(values, scale1, zero1, divides), second, x1 + x2, None


@family(lead="x")
def rms_norm_quant_cases(g: Gen) -> Samples:
    for shape in (*_ROWS, (16,)):
        x, row = g.tensor(shape), shape[-1:]
        for dtype, gamma in (("i8", row), ("i32", row), ("i8", (1, *row))):
            inputs = x, g.tensor(gamma), g.tensor((1,), 0.05, 2), g.tensor((1,), dtype="i8")
            yield g.call(*inputs, g.tensor(gamma), y=dtype)
        if g.fixed("outputRstd", True):
            yield g.call(x, g.tensor(row), g.tensor(row, 1, 30), divMode=False, outputRstd=True)
    x, one, four = g.tensor((2, 4)), g.tensor((1,)), g.tensor((4,))
    yield g.call(x, four, one, one, four, y=g.tensor((2, 1), dtype="i32")).refused("shape-mismatch")
    yield g.call(x, four, g.tensor((2,)), one, four).refused("shape-mismatch")
    yield g.call(x, x, one, one, x).refused("rank-mismatch")


@reference
def rms_norm_quant(x: Array, gamma: Array, *rest: Any, call: CallFacts) -> tuple[Any, ...]:
    scale, offset, beta, epsilon, divides, has_rstd = rest
    values, rstd = _normalized(x, gamma.ravel(), None if beta is None else beta.ravel(), epsilon)
    codes = _static(values, scale, offset, divides, _kind(call, "y"))
    return codes, Result(rstd, dtype="f32") if has_rstd else None


@family(lead="x1")
def add_rms_norm_dynamic_quant_cases(g: Gen) -> Samples:
    for shape in _ROWS:
        row = g.tensor(shape[-1:])
        inputs = g.tensor(shape), g.tensor(shape), row
        yield g.call(*inputs)
        yield g.call(*inputs, row, row, row)
        yield g.call(*inputs, row, y1Out="i32")
        yield g.call(*inputs, None, row, outputMask=[False, True])
        yield g.call(*inputs, outputMask=[True, True])
    x, row = g.tensor((2, 8)), g.tensor((8,))
    yield g.call(x, x, row, outputMask=[False, False]).refused("attribute-range")
    yield g.call(x, x, row, row, outputMask=[False, True]).refused("attribute-range")
    yield g.call(x, x, row, outputMask=[True]).refused("array-length")
    yield g.call(x, x, row, g.tensor((4,))).refused("shape-mismatch")
    yield g.call(x, x, x).refused("rank-mismatch")


@reference
def add_rms_norm_dynamic_quant(
    x1: Array, x2: Array, gamma: Array, *rest: Any, call: CallFacts
) -> tuple[Any, ...]:
    *factors, beta, epsilon, mask = rest
    values, _ = _normalized(x1 + x2, gamma, beta, epsilon)
    mask = mask or (True, all(each is not None for each in factors))
    first, second = (
        dynamic_codes(values * _single(factors[i], 1), _kind(call, f"y{i + 1}Out"))
        if mask[i]
        else (None, None)
        for i in range(2)
    )
    return first[0], second[0], x1 + x2, first[1], second[1]


def _by_group(table: Array | None, sizes: Array, x: Array, otherwise: float) -> Array:
    """The rows after the last group get zeros."""
    if table is None:
        return _single(None, otherwise)
    if table.size not in (len(sizes), len(sizes) * x.shape[-1]):
        raise Refused("shape-mismatch")
    rows = np.repeat(table.reshape(len(sizes), -1), sizes, 0)
    rows = np.pad(rows, ((0, math.prod(x.shape[:-1]) - len(rows)), (0, 0)))
    return rows.reshape(*x.shape[:-1], rows.shape[1])


def _swiglu(x: Array, is_left: bool) -> Array:
    gate, other = np.split(_single(x), 2, -1)[:: 1 if is_left else -1]
    return _single(_single(swish(gate)) * other)


@family(lead="x")
def dequant_swiglu_quant_cases(g: Gen) -> Samples:
    def call(shape: tuple[int, ...] = (2, 8), sizes: Any = None, /, **more: Any) -> Sample:
        count, width = len(sizes or [0]), shape[-1]
        usual = {
            "quantScaleOptional": g.tensor((count, width // 2), 0.1, 1),
            "groupIndexOptional": sizes and np.array(sizes),
            "activateLeft": g.random.random() < 0.5,
            "quantModeOptional": "dynamic",
        }
        if g.is_integer:
            usual["weightScaleOptional"] = g.tensor((count, width), -1, 1)
            usual["activationScaleOptional"] = g.tensor((*shape[:-1], 1), -1, 1)
        return g.call(g.tensor(shape), **usual | more)

    modes = (0, 1, 2) if g.fixed("swigluMode", 1) else (0,)
    for shape, sizes in (((2, 8), None), ((3, 2, 40), [2, 0, 3]), ((4, 6), [4]), ((0, 8), None)):
        for mode in modes:
            clamp: dict[str, Any] = {"swigluMode": mode, "clampLimit": 2.5} if mode else {}
            clamp |= {} if len(modes) > 1 else {"gluAlpha": 1, "roundModeOptional": None}
            yield call(shape, sizes, **clamp)
            yield call(shape, sizes, quantScaleOptional=None, **clamp)
            offset = g.tensor((len(sizes or [0]),))
            yield call(
                shape, sizes, quantModeOptional="static", quantOffsetOptional=offset, **clamp
            )
    for dtype in ("i32", "f32"):
        biased = call(biasOptional=g.tensor((8,), dtype=dtype))
        yield biased.always() if g.is_integer else biased.refused("dtype-mismatch")
    outputs = {"yOut": g.tensor((2, 4), dtype="i8"), "scaleOut": (2,)}
    yield call((2, 8), [1, 2], **outputs).faults()
    yield call((2, 7)).refused("axis-odd")
    yield call(quantScaleOptional=g.tensor((2, 4))).refused("shape-mismatch")
    yield call(quantModeOptional="both").refused("attribute-range")
    yield call(swigluMode=3).refused("attribute-range")
    yield call((2, 8), [2], biasOptional=g.tensor((8,))).refused("option-unsupported").shim_only()
    for name, value in (("dstType", 36), ("activateDim", 0), ("roundModeOptional", "floor")):
        yield call(**{name: value}).refused("option-unsupported").shim_only()


@reference
def dequant_swiglu_quant(x: Array, *rest: Any) -> tuple[Result, Result | None]:
    by_column, by_row, bias, scale, offset, sizes, is_left, quant_mode = rest[:8]
    mode, limit, alpha, shift = rest[11:]
    sizes = np.array([math.prod(x.shape[:-1])]) if sizes is None else sizes
    if x.dtype.kind == "i":
        bias = np.zeros(1, int) if bias is None else bias
        early, late = (bias, 0) if bias.dtype.kind == "i" else (0, bias)
        x = (x + early) * _by_group(by_column, sizes, x, 1) * _single(by_row, 1) + late
    gated = _swiglu(x, is_left)
    if mode:
        x = _single(x).astype(np.float64)
        halves = np.split(x, 2, -1)[:: 1 if is_left else -1]
        gate, other = (x[..., ::2], x[..., 1::2]) if mode == 1 else halves
        gated = _single(swish(np.minimum(gate, limit), alpha) * (other.clip(-limit, limit) + shift))
    scale, claimed = _single(_by_group(scale, sizes, gated, 1)), int(sizes.sum())
    if quant_mode == "dynamic":
        return dynamic_codes(gated * scale, claimed=claimed)
    return _static(gated, scale, _by_group(offset, sizes, gated, 0), True, claimed=claimed), None


@family(lead="x")
def swiglu_quant_cases(g: Gen) -> Samples:
    for shape, sizes in (((2, 8), None), ((3, 2, 40), [2, 0, 3]), ((4, 6), [4]), ((0, 8), None)):
        count = len(sizes or [0])
        for table in ((count, shape[-1] // 2), (count,)):
            for mode in ("dynamic", "static"):
                form = g.random.randint(0, 1)
                groups = sizes and (np.array(sizes) if form else np.cumsum(sizes))
                inputs = g.tensor(shape), g.tensor(table, 1, 9), g.tensor(table), groups
                yield g.call(*inputs, g.random.random() < 0.5, mode, form)
    x = g.tensor((2, 8))
    yield g.call(x, quantModeOptional="dynamic")
    yield g.call(x, groupIndexOptional=np.array([3]), yOut=g.tensor((2, 4), dtype="i8")).faults()
    yield g.call(x, g.tensor((2, 4))).refused("shape-mismatch")
    yield g.call(g.tensor((2, 7))).refused("axis-odd")
    yield g.call(x, groupListType=2).refused("attribute-range")
    yield g.call(x, dstType=29).refused("option-unsupported").shim_only()


@reference
def swiglu_quant(x: Array, factors: Any, offsets: Any, *rest: Any) -> tuple[Result, Result | None]:
    groups, is_left, mode, has_sizes, _ = rest
    groups = np.array([math.prod(x.shape[:-1])]) if groups is None else groups
    sizes = groups if has_sizes else np.diff(groups, prepend=0)
    gated, claimed = _swiglu(x, is_left), int(sizes.sum())
    factors = _single(_by_group(factors, sizes, gated, 1))
    if mode != "dynamic":
        offsets = _by_group(offsets, sizes, gated, 0)
        return _static(gated, factors, offsets, False, claimed=claimed), None
    codes, steps = dynamic_codes(gated * factors, claimed=claimed)
    return codes, Result(1 / steps.values, dtype="f32", ignore=steps.ignore)


@family(lead="self")
def gelu_quant_cases(g: Gen) -> Samples:
    for shape in _ROWS:
        for form in ("none", "tanh"):
            x, row = g.tensor(shape), g.tensor(shape[-1:], 1, 30)
            yield g.call(x, None, None, form)
            yield g.call(x, row, None, form)
            yield g.call(x, row, g.tensor((1,)), form, "static")
    x = g.tensor((2, 8))
    yield g.call(x, quantMode="static").refused("null-argument")
    yield g.call(x, g.tensor((4,))).refused("shape-mismatch")
    yield g.call(x, approximate="erf").refused("attribute-range")
    yield g.call(x, roundMode="floor").refused("option-unsupported").shim_only()
    yield g.call(x, dstType=36).refused("option-unsupported").shim_only()


def gelu(x: Array, is_tanh: bool) -> Array:
    if is_tanh:
        return swish(x, math.sqrt(8 / math.pi) * (1 + 0.044715 * x * x))
    return np.asarray(x * np.vectorize(math.erfc, [float])(-x / math.sqrt(2)) / 2)


@reference
def gelu_quant(x: Array, scale: Any, offset: Any, *rest: Any) -> tuple[Result, Result | None]:
    values = _single(gelu(x, rest[0] == "tanh"))
    if rest[1] == "dynamic":
        return dynamic_codes(values * _single(scale, 1))
    return _static(values, scale, offset, False), None
