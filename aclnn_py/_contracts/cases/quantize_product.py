"""Families and references of the INT8 products, and of their packed scales."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Draw,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases.quantize import held


@family
def trans_quant_param_cases(g: Gen) -> Samples:
    for scale, offset in (((3,), (3,)), ((1,), (40,)), ((1, 5), (1,)), ((0,), (0,))):
        yield g.call(g.tensor(scale), g.tensor(offset, -400, 400))
        yield g.call(g.tensor(scale), None, out="i64")
    yield g.call(g.tensor((3,)), g.tensor((2,))).refused("broadcast")
    yield g.call(g.tensor((1, 1, 3)), None).refused("rank-mismatch")


def _packed(scale: Array, offset: Array | None) -> Array:
    bits = scale.astype(np.float32).view(np.uint32).astype(np.int64) >> 13 << 13
    return bits + ((0 if offset is None else held(offset, -256, 255)) % 512 << 37) + 2**46


@reference
def trans_quant_param(scale: Array, offset: Array | None, *, call: CallFacts) -> Result:
    return Result(_packed(scale, offset), dtype=call.dtypes.get("out", "u64"))


def _codes(g: Gen, shape: Shape, transposes: bool = False) -> Draw:
    shape = (*shape[:-2], *shape[:-3:-1]) if transposes else shape
    return g.tensor(shape, -128, 127, dtype="i8")


@family(lead="x2Scale")
def quant_matmul_cases(g: Gen) -> Samples:
    def call(left: Shape, right: Shape, count: int = 1, **more: Any) -> Sample:
        scale = g.rng.uniform(-0.01, 0.01, count)
        scale = scale if g.is_float else _packed(scale, g.rng.uniform(-9, 9, count))
        flags = {"transposeX1": g.random.random() < 0.3, "transposeX2": g.random.random() < 0.5}
        inputs = _codes(g, left, flags["transposeX1"]), _codes(g, right, flags["transposeX2"])
        return g.call(*inputs, x2Scale=g.values(scale, g.dtype), **flags, **more)

    for left, right in (
        *[((2, 3), (3, 4)), ((2, 3, 5), (5, 2)), ((2, 1, 1, 4), (3, 4, 3))] * 2,
        *[((3, 1500), (1500, 2)), ((0, 3), (3, 2)), ((2, 0), (0, 2))],
    ):
        for bias in (None, "i32", "f32"):
            by_row = g.tensor(left[-2:-1], dtype="f32") if g.random.random() < 0.5 else None
            yield call(
                left,
                right,
                g.random.choice((1, right[-1])),
                x1Scale=g.fixed("x1Scale", by_row),
                bias=bias and g.tensor(right[-1:], -900, 900, dtype=bias),
                out=g.random.choice(g.accepted("out")),
            )
    plain = (2, 3), (3, 4)
    yield call((2, 3), (4, 4)).refused("shape-mismatch")
    yield call(*plain, 3).refused("shape-mismatch")
    yield call((2, 2, 3), (3, 3, 4)).refused("broadcast")
    yield call((3,), (3, 4)).refused("rank-mismatch")
    yield call(*plain, groupSize=32).refused("option-unsupported").shim_only()
    for name in ("yScale", "x1Offset", "x2Offset", "yOffset"):
        absent: dict[str, Any] = {name: g.tensor((1,), dtype="f32")}
        yield call(*plain, **absent).refused("option-unsupported").shim_only()


@reference
def quant_matmul(
    x1: Array, x2: Array, by_row: Array | None, scale: Array, *rest: Any, call: CallFacts
) -> Result:
    bias, transposes_x1, transposes_x2, _ = rest[4:]
    sums = (x1.swapaxes(-1, -2) if transposes_x1 else x1) @ (
        x2.swapaxes(-1, -2) if transposes_x2 else x2
    )
    term: Any = 0
    if scale.dtype.kind != "f":
        words = scale.astype(np.int64)
        scale = (words >> 13 << 13).astype(np.uint32).view(np.float32).astype(np.float64)
        term = ((words >> 37) + 256) % 512 - 256
    if bias is not None:
        sums, term = (sums, term + bias) if bias.dtype.kind == "f" else (sums + bias, term)
    values = sums * scale * (1 if by_row is None else by_row[:, None]) + term
    return Result(values, dtype=call.dtypes.get("out", "f16"))


@family
def quant_matmul_dequant_cases(g: Gen) -> Samples:
    def call(m: int, k: int, n: int, **more: Any) -> Sample:
        transposes = g.random.random() < 0.5
        groups = (3,) if g.has("groupList") else ()
        weight = _codes(g, (*groups, k, n), transposes)
        inputs = g.tensor((m, k)), weight, g.tensor((*groups, n), -0.1, 0.1)
        if groups:
            more.setdefault("groupList", np.array([m // 2, m // 2, m]))
        return g.call(*inputs, transposeWeight=transposes, **more)

    for m, k, n in ((2, 8, 3), (1, 5, 1), (3, 300, 4), (0, 4, 2)):
        for factors in (None, g.tensor((k,))):
            yield call(m, k, n, smoothScaleOptional=factors)
            for mode, count in (("pertoken", m), ("pertensor", 1)):
                scale = g.tensor((count,), 0.02, 0.1)
                yield call(
                    m, k, n, smoothScaleOptional=factors, xScaleOptional=scale, xQuantMode=mode
                )
    if g.has("groupList"):
        yield call(2, 4, 3, groupList=np.array([1, 2, 3]), out=(2, 3)).faults()
        yield call(2, 4, 3, groupList=np.array([2])).refused("shape-mismatch")
    yield call(2, 4, 3, xQuantMode="perchannel").refused("attribute-range")
    yield call(2, 4, 3, xScaleOptional=g.tensor((3,))).refused("shape-mismatch")
    yield call(2, 4, 3, xQuantMode="pertensor").refused("option-unsupported").shim_only()
    yield call(2, 4, 3, biasOptional=g.tensor((3,))).refused("option-unsupported").shim_only()


@reference
def quant_matmul_dequant(x: Array, weight: Array, weight_scale: Array, *rest: Any) -> Array:
    _, scale, _, factors, _, transposes = rest
    x = (x if factors is None else x * factors).astype(np.float32)
    scale = (np.abs(x).max(-1) / 127 if scale is None else scale.astype(np.float32))[:, None]
    sums = held(x / scale, -128, 127) @ (weight.T if transposes else weight)
    return np.asarray(sums * weight_scale * scale)


@reference
def quant_grouped_matmul_dequant(
    x: Array, weights: Array, weight_scales: Array, ends: Array, *rest: Any
) -> Array:
    pairs = zip(weights, weight_scales, strict=True)
    products = np.stack([quant_matmul_dequant(x, *pair, *rest) for pair in pairs])
    rows = np.arange(len(x))
    return np.asarray(products[np.searchsorted(ends, rows, "right"), rows])
