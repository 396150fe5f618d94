"""Families and references of the INT8 products, and of their packed scales."""

from functools import partial
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Draw,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases.quantize import held, unpacked
from aclnn_py._contracts.cases.quantize_fused import gelu


@family
def trans_quant_param_cases(g: Gen) -> Samples:
    for scale, offset in (((3,), (3,)), ((1,), (40,)), ((1, 5), (1,)), ((0,), (0,))):
        yield g.call(g.tensor(scale), g.tensor(offset, -400, 400))
        yield g.call(g.tensor(scale), None, out="i64")
        yield g.call(g.tensor(scale), None, 1)
    yield g.call(1 + np.arange(8) * 2.0**-12, None, 1)
    yield g.call(g.tensor((3,)), None, 2).refused("attribute-range")
    yield g.call(g.tensor((3,)), g.tensor((2,))).refused("broadcast")
    yield g.call(g.tensor((1, 1, 3)), None).refused("rank-mismatch")


def words(scale: Array, offset: Array | None = None) -> Array:
    bits = scale.astype(np.float32).view(np.uint32).astype(np.int64) >> 13 << 13
    return bits + ((0 if offset is None else held(offset, -256, 255)) % 512 << 37) + 2**46


def scale_values(scale: Array) -> Array:
    if scale.dtype.kind == "f":
        return scale
    bits = (scale.astype(np.int64) >> 13 << 13).astype(np.uint32)
    return bits.view(np.float32).astype(np.float64)


def offset_values(scale: Array, offset: Array | None) -> Any:
    if scale.dtype.kind == "f":
        return 0 if offset is None else offset
    if offset is None:
        return ((scale.astype(np.int64) >> 37) + 256) % 512 - 256
    return held(offset, -256, 255)


@reference
def trans_quant_param(scale: Array, offset: Any, rounds: int, *, call: CallFacts) -> Result:
    if rounds:
        step = np.exp2(np.maximum(np.frexp(scale)[1], -125) - 11.0)
        scale = np.rint(scale / step) * step
    return Result(words(scale, offset), dtype=call.dtypes.get("out", "u64"))


def codes(g: Gen, shape: Shape, dtype: str = "i8", transposes: bool = False) -> Draw:
    """A tensor that holds codes of that shape."""
    shape = (*shape[:-2], *shape[:-3:-1]) if transposes else shape
    if dtype in ("i32", "INT32"):
        return g.tensor((*shape[:-1], shape[-1] // 8), -(2**31), 2**31 - 1, dtype=dtype)
    highest = 7 if dtype in ("int4", "INT4") else 127
    return g.tensor(shape, -highest - 1, highest, dtype=dtype)


def weight_codes(weight: Array, dtype: str, depth: int) -> Array:
    if dtype != "INT32":
        return weight
    return unpacked(weight) if weight.shape[-2] == depth else unpacked(weight.mT).mT


def restored(weight: Array, scale: Array) -> Array:
    """With a row of scales for each of some equal runs of rows."""
    scale = np.atleast_2d(scale_values(scale))
    products = weight * np.repeat(scale, len(weight) // len(scale), 0)
    return np.asarray(products.astype(np.float32).astype(np.float64))


def scaled_sums(sums: Array, bias: Any, factor: Any, dtype: str, offset: Any = 0) -> Result:
    if any(np.shape(each)[-1:] not in ((), (1,), sums.shape[-1:]) for each in (bias, offset)):
        raise Refused("shape-mismatch")  # the packing follows the dtype
    early, late = (0, bias) if bias is not None and bias.dtype.kind == "f" else (bias, 0)
    sums = sums if early is None else sums + early
    if dtype == "INT32":
        return Result(sums, dtype=dtype)
    values = sums * factor + offset + late
    if dtype != "INT8":
        return Result(values, dtype=dtype)
    return Result(held(values, -128, 127), dtype=dtype, slack=1.0 * (abs(values % 1 - 0.5) < 1e-4))


def _product_call(g: Gen, left: Shape, right: Shape, count: int = 1, /, **more: Any) -> Sample:
    scale = g.rng.uniform(-0.01, 0.01, count)
    scale = scale if g.is_float else words(scale, g.rng.uniform(-9, 9, count))
    dtype, flags = more.pop("dtype", "i8"), {}
    if g.has("transposeX1"):
        flags = {"transposeX1": g.random.random() < 0.3, "transposeX2": g.random.random() < 0.5}
    usual = {
        "x1": codes(g, left, dtype, flags.get("transposeX1", False)),
        "x2": codes(g, right, dtype, flags.get("transposeX2", False)),
        "x2Scale": g.values(scale, g.dtype),
    }
    return g.call(**usual | flags | more)


_FACTORS = (
    *[((2, 3), (3, 4)), ((2, 3, 5), (5, 2)), ((2, 1, 1, 4), (3, 4, 3))] * 2,
    *[((3, 1500), (1500, 2)), ((0, 3), (3, 2)), ((2, 0), (0, 2))],
)


def _split_cases(g: Gen) -> Samples:
    def call(run: int, runs: int) -> Sample:
        scale = g.rng.uniform(-0.01, 0.01, (runs, 8))
        scales = (
            g.tensor((3, 1), dtype="f32"),
            g.values(scale if g.is_float else words(scale), g.dtype),
        )
        inputs = codes(g, (3, 12)), codes(g, (12, 8), "i32"), *scales
        return g.call(*inputs, yOffset=g.tensor((8,), dtype="f32"), groupSize=run)

    yield call(4, 3).always()
    yield call(4, 2).refused("shape-mismatch")
    yield call(5, 3).refused("option-unsupported").shim_only()


@family(lead="x2Scale")
def quant_matmul_cases(g: Gen) -> Samples:
    call, plain = partial(_product_call, g), ((2, 3), (3, 4))
    for left, right in _FACTORS:
        for bias in (None, "i32", "f32"):
            out = g.random.choice([d for d in g.accepted("out") if bias != "f32" or d != "INT32"])
            has_rows = g.random.random() < 0.5 and out != "INT32"
            yield call(
                left,
                right,
                g.random.choice((1, right[-1])),
                x1Scale=g.fixed(
                    "x1Scale", g.tensor(left[-2:-1], dtype="f32") if has_rows else None
                ),
                bias=bias and g.tensor(right[-1:], -900, 900, dtype=bias),
                out=out,
            )
    yield call(*plain, 4, x2Offset=g.tensor((4,), -30, 30, dtype="f32"), out="i8").always()
    yield call((2, 2, 3), (3, 4), bias=g.tensor((2, 1, 4), dtype="i32"), out="i8")
    yield call((8, 16), (16, 24), 24, dtype="i32", out="f16").always()
    yield call((2, 4), (4, 6), 6, dtype="int4", out="f16")
    by_column = {"x2": g.tensor((2, 3), -(2**31), 2**31 - 1, dtype="i32"), "transposeX2": False}
    yield call((8, 16), (16, 3), dtype="i32", out="f16", **by_column)
    yield from _split_cases(g)
    yield call((2, 3), (4, 4)).refused("shape-mismatch")
    yield call(*plain, 3).refused("shape-mismatch")
    yield call((2, 2, 3), (3, 3, 4)).refused("broadcast")
    yield call((3,), (3, 4)).refused("rank-mismatch")
    sums = g.tensor((2, 4), dtype="i32")
    yield call(*plain, bias=g.tensor((4,), dtype="f32"), out=sums).refused("dtype-mismatch")
    yield call(*plain, x2=codes(g, (3, 8), "i32")).refused("option-unsupported").shim_only()
    yield call(*plain, groupSize=32).refused("option-unsupported").shim_only()
    for name in ("yScale", "x1Offset", "yOffset"):
        yield (
            call(*plain, **{name: g.tensor((1,), dtype="f32")})
            .refused("option-unsupported")
            .shim_only()
        )


def _sums(x1: Array, x2: Array, scale: Array, transposes: Any, call: CallFacts) -> Array:
    if (call.dtypes["x1"] == "INT8") != (call.dtypes["x2"] == "INT8"):
        raise Refused("option-unsupported", "dtype-mismatch")
    x1 = unpacked(x1) if call.dtypes["x1"] == "INT32" else x1
    x1 = x1.mT if transposes[0] else x1
    x2 = weight_codes(x2, call.dtypes["x2"], x2.shape[-2] if transposes[1] else x1.shape[-1])
    x2 = x2.mT if transposes[1] else x2
    if x1.shape[-1] != x2.shape[-2] or scale.shape[-1] not in (1, x2.shape[-1]):
        raise Refused("shape-mismatch")
    return np.asarray(x1 @ x2)


@reference
def quant_matmul(
    x1: Array, x2: Array, by_row: Array | None, scale: Array, *rest: Any, call: CallFacts
) -> Result:
    offset, assist, bias, *transposes, _ = rest[2:]
    if assist is not None and by_row is not None:
        if call.dtypes["x1"] != "INT8" or call.dtypes["x2"] != "INT32":
            raise Refused
        return Result(((x1 - 8) @ restored(unpacked(x2), scale) + assist) * by_row, dtype="f16")
    offset = offset_values(scale, offset)
    factor = scale_values(scale) * (1 if by_row is None else by_row[:, None])
    dtype = call.dtypes.get("out", "FLOAT16")
    return scaled_sums(_sums(x1, x2, scale, transposes, call), bias, factor, dtype, offset)


@family(lead="x2Scale")
def fused_quant_matmul_cases(g: Gen) -> Samples:
    def call(left: Shape = (2, 3), right: Shape = (3, 4), **more: Any) -> Sample:
        by_row = g.tensor(left[-2:-1], -0.1, 0.1, dtype="f32")
        return _product_call(g, left, right, right[-1], **{"x1Scale": by_row} | more)

    for left, right in _FACTORS[3:]:
        for bias in (None, "i32", "f32"):
            form = g.random.choice(("gelu_erf", "gelu_tanh"))
            yield call(
                left, right, bias=bias and g.tensor(right[-1:], dtype=bias), fusedOpType=form
            )
    for dtype in ("i32", "int4"):
        yield call((2, 16), (16, 8), dtype=dtype).always()
    yield call((2, 3), (4, 4)).refused("shape-mismatch")
    yield call(fusedOpType="relu").refused("attribute-range")
    yield call(x3=g.tensor((2, 4), dtype="f32")).refused("option-unsupported").shim_only()


@reference
def fused_quant_matmul(
    x1: Array, x2: Array, by_row: Array, scale: Array, *rest: Any, call: CallFacts
) -> Result:
    bias, _, form, _ = rest[4:]
    sums = _sums(x1, x2, scale, (False, False), call)
    values = scaled_sums(sums, bias, scale * by_row[:, None], "FLOAT").values
    is_bf16 = "BFLOAT16" in (call.dtypes["x2Scale"], call.dtypes.get("bias"))
    return Result(gelu(values, form == "gelu_tanh"), dtype="bf16" if is_bf16 else "f16")


@family(lead="x2Scale")
def quant_matmul_reduce_sum_cases(g: Gen) -> Samples:
    def call(batch: int = 2, m: int = 3, k: int = 4, n: int = 5, **more: Any) -> Sample:
        usual = {"x1Scale": g.tensor((batch, m), dtype="f32"), "dims": [0]}
        return _product_call(g, (batch, m, k), (batch, k, n), n, **usual | more)

    for sizes in ((2, 3, 4, 5), (1, 1, 300, 2), (5, 2, 3, 40), (0, 2, 2, 2), (2, 0, 2, 2)):
        yield call(*sizes)
    yield call(x1Scale=g.tensor((3,), dtype="f32")).refused("shape-mismatch")
    yield call(x1=codes(g, (3, 4))).refused("rank-mismatch")
    yield call(dims=[1]).refused("option-unsupported").shim_only()


@reference
def quant_matmul_reduce_sum(
    x1: Array, x2: Array, by_row: Array, scale: Array, *rest: Any, call: CallFacts
) -> Result:
    terms = _sums(x1, x2, scale, rest[5:7], call) * scale * by_row[..., None]
    return Result(terms.sum(0), scale=np.abs(terms).sum(0))


@family
def quant_matmul_dequant_cases(g: Gen) -> Samples:
    def call(m: int, k: int, n: int, **more: Any) -> Sample:
        transposes = g.random.random() < 0.5
        groups = (3,) if g.has("groupList") else ()
        weight = codes(g, (*groups, k, n), "i8", transposes)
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
