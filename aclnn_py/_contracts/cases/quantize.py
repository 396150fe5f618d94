"""Families and references of the operators that make or undo codes. Codes come from float32."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Draw,
    Gen,
    Refused,
    Result,
    Samples,
    Shape,
    family,
    reference,
)

FLOAT16, INT8, INT32, BF16 = 1, 2, 3, 27
_SHIFTS = np.arange(0, 32, 4)


def _channels(g: Gen, axis: int | None = None) -> Iterator[tuple[Draw, int, Shape]]:
    """An input, an axis, and the shape of its scales."""
    for shape in ((2, 8), (16,), (3, 2, 8), (0, 8), (2, 40)):
        for dim in range(-len(shape), len(shape)) if axis is None else (axis, axis):
            x = g.tensor(shape, -40, 40, unbounded=True, whole=dim == 0, special=dim == 1)
            yield x, dim, (shape[dim],)
        yield g.tensor(shape, -400, 400, whole=True), -1, (1,)


def _along(values: Array | None, x: Array, axis: int = -1, dtype: type = np.float32) -> Array:
    values = np.zeros(1) if values is None else values
    shape = () if values.size == 1 else (len(values), *[1] * (x.ndim - 1 - axis % x.ndim))
    return values.astype(dtype).reshape(shape)


def held(values: Array, lowest: int, highest: int) -> Array:
    return np.nan_to_num(np.clip(np.rint(values).astype(np.float64), lowest, highest)).astype(int)


def _signed_codes(values: Array, kind: int) -> Result:
    if kind == INT8:
        return Result(held(values, -128, 127), dtype="i8")
    nibbles = held(values, -8, 7).reshape(*values.shape[:-1], values.shape[-1] // 8, 8) & 15
    return Result((nibbles << _SHIFTS).sum(-1), dtype="i32")


def unpacked(words: Array) -> Array:
    nibbles = (words[..., None] >> _SHIFTS & 15).reshape(*words.shape[:-1], 8 * words.shape[-1])
    return np.where(nibbles < 8, nibbles, nibbles - 16)


def swish(x: Array, steepness: Any = 1) -> Array:
    x = x.astype(np.float64)
    return np.asarray(x / (1 + np.exp(-steepness * x)))


def _is_unclaimed(shape: Shape, claimed: int | None) -> Array:
    rows = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return rows >= (rows.size if claimed is None else claimed)


def near_codes(values: Array, kind: int = INT8, claimed: int | None = None) -> Result:
    """For values with rounding errors, which next to a tie may go either way. Rows after the
    claimed ones may hold anything."""
    codes, is_near = _signed_codes(values, kind), np.abs(values % 1 - 0.5) < 1e-3
    codes.ignore = np.zeros(codes.values.shape, bool)
    codes.ignore[_is_unclaimed(values.shape[:-1], claimed)] = True
    if kind == INT8:
        codes.slack = is_near.astype(float)
    else:
        codes.ignore |= is_near.reshape(*codes.values.shape, 8).any(-1)
    return codes


def dynamic_codes(
    values: Array, kind: int = INT8, claimed: int | None = None
) -> tuple[Result, Result]:
    steps = np.abs(values).max(-1) / (127 if kind == INT8 else 7)
    scale = Result(steps, dtype="f32", ignore=_is_unclaimed(steps.shape, claimed))
    return near_codes(values / steps[..., None], kind, claimed), scale


@family
def quantize_cases(g: Gen) -> Samples:
    for x, dim, shape in _channels(g):
        kind = g.random.choice(("i32", "i8", "f32", None))
        scales = g.values(g.rng.choice((2, 0.3, 0.125, 1e-4), shape), g.dtype)
        zero_points = kind and g.tensor(shape, dtype=kind)
        yield g.call(x, scales, zero_points, g.random.choice(("i8", "u8", "i32")), dim)
    yield g.call(g.tensor((2, 3)), g.tensor((3,)), None, "i8", 0).refused("shape-mismatch")
    yield g.call(g.tensor((2, 3)), g.tensor((3,)), None, "i8", 2).refused("dim-range")


def _affine_codes(x: Array, scale: Array, zero_point: Array | None, axis: int) -> Array:
    quotient = x.astype(np.float32) * (1 / _along(scale, x, axis))
    if zero_point is not None and zero_point.dtype.kind == "f":
        return np.asarray(np.rint(quotient + _along(zero_point, x, axis)))
    return np.asarray(np.rint(quotient).astype(np.float64) + _along(zero_point, x, axis, float))


@reference
def quantize(x: Array, scale: Array, zero_point: Array | None, dtype: str, axis: int) -> Result:
    limits = np.iinfo(dtype.lower())
    codes = held(_affine_codes(x, scale, zero_point, axis), limits.min, limits.max)
    return Result(codes, dtype=dtype)


@family
def fake_quant_cases(g: Gen) -> Samples:
    def call(x: Draw, dim: int, shape: Shape, limits: Shape = (-8, 7)) -> Any:
        option = dim if g.has("axis") else float(g.random.random() < 0.8)
        scale = g.values(g.rng.choice((2, 0.3, 4.5), shape), g.dtype)
        return g.call(x, scale, g.tensor(shape), option, *limits)

    for x, dim, shape in _channels(g):
        yield call(x, dim, shape if g.has("axis") else (1,), g.random.choice(((-8, 7), (0, 255))))
    x = g.tensor((2, 3))
    yield call(x, 0, (3,)).refused("shape-mismatch")
    yield call(x, 0, (1,), (1, 0)).refused("attribute-range")
    if g.has("axis"):
        yield call(x, 2, (3,)).refused("dim-range")


@reference
def fake_quant_per_channel(
    x: Array, scale: Array, zero_point: Array, axis: int, lowest: int, highest: int
) -> tuple[Array, Array]:
    codes = _affine_codes(x, scale, zero_point, axis)
    steps = np.fmin(np.fmax(codes, lowest), highest) - _along(zero_point, x, axis, float)
    return steps * _along(scale, x, axis), (codes >= lowest) & (codes <= highest)


@reference
def fake_quant_per_tensor(
    x: Array, scale: Array, zero_point: Array, is_enabled: float, *limits: int
) -> tuple[Array, Array]:
    if not is_enabled:
        return x, np.ones(x.shape, bool)
    return fake_quant_per_channel(x, scale, zero_point, 0, *limits)


@family
def ascend_quant_cases(g: Gen) -> Samples:
    for x, dim, shape in _channels(g, g.fixed("axis", None)):
        for kind in (INT8, INT32):
            offset = g.tensor(shape) if g.random.random() < 0.7 else None
            scale = g.values(g.rng.choice((0.5, 0.1, 3), shape), g.dtype)
            yield g.call(x, scale, offset, False, "round", kind, dim)
    x, scale = g.tensor((2, 3)), g.tensor((3,))
    for options in ((True, "round", INT8), (False, "floor", INT8), (False, "round", FLOAT16)):
        yield g.call(x, scale, None, *options, -1).refused("option-unsupported").shim_only()
    yield g.call(x, scale, None, False, "round", INT32, -1).refused("shape-mismatch")
    yield g.call(x, scale, g.tensor((2,)), False, "round", INT8, -1).refused("shape-mismatch")


@reference
def ascend_quant(x: Array, scale: Array, offset: Array | None, *options: Any) -> Result:
    *_, kind, axis = options
    values = x.astype(np.float32) * _along(scale, x, axis) + _along(offset, x, axis)
    return _signed_codes(values, kind)


@family
def anti_quant_cases(g: Gen) -> Samples:
    kinds = [FLOAT16, BF16] if "BFLOAT16" in g.accepted("y") else [FLOAT16]
    limit, per_element = (2**31 - 1, 8) if g.dtype == "INT32" else (127, 1)
    for shape in ((2, 3), (5,), (2, 1, 40), (0, 2)):
        for count in (shape[-1] * per_element, 1):
            offset = g.tensor((count,)) if g.random.random() < 0.7 else None
            x = g.tensor(shape, -limit - 1, limit)
            yield g.call(x, g.tensor((count,)), offset, g.random.choice(kinds), False)
    x, scale = g.tensor((2, 3)), g.tensor((1,))
    yield g.call(x, g.tensor((2,)), None, FLOAT16, False).refused("shape-mismatch")
    yield g.call(x, scale, None, INT8, False).refused("attribute-range")
    yield g.call(x, scale, None, FLOAT16, True).refused("option-unsupported").shim_only()


@reference
def anti_quant(
    x: Array, scale: Array, offset: Array | None, kind: int, _: bool, *, call: CallFacts
) -> Result:
    if call.dtypes["x"] == "INT32":
        x = unpacked(x)
    values = (x.astype(np.float32) + _along(offset, x)) * _along(scale, x)
    return Result(values.astype(np.float64), dtype="bf16" if kind == BF16 else "f16")


def _ends(g: Gen, *ends: int) -> Draw:
    return g.values(np.array(ends, int), "i32")


def _by_row(table: Array, ends: Array) -> Array:
    return np.repeat(table, np.diff(ends, prepend=0), 0).astype(np.float32)


@family
def group_quant_cases(g: Gen) -> Samples:
    for ends in ((1, 3), (4,), (0, 2, 2, 5), (0,)):
        for kind, offset in ((INT8, g.tensor((1,))), (INT8, None), (INT32, g.tensor((1,)))):
            x = g.tensor((ends[-1], 16), -50, 50, unbounded=True)
            yield g.call(x, g.tensor((len(ends), 16)), _ends(g, *ends), offset, kind)
    x, scale = g.tensor((3, 8)), g.tensor((2, 8))
    for ends in ((2, 1), (-1, 3), (1, 4), (1, 2)):
        yield g.call(x, scale, _ends(g, *ends), None, INT8, y=g.tensor((3, 8), dtype="i8")).faults()
    yield g.call(x, scale, _ends(g, 3), None, INT8).refused("shape-mismatch")
    yield g.call(x, scale, _ends(g, 1, 3), g.tensor((8,)), INT8).refused("shape-mismatch")
    yield g.call(x, g.tensor((0, 8)), _ends(g), None, INT8).refused("empty-axis")


@reference
def group_quant(x: Array, scale: Array, ends: Array, offset: Array | None, kind: int) -> Result:
    return _signed_codes(x.astype(np.float32) * _by_row(scale, ends) + _along(offset, x), kind)


@family
def dynamic_quant_cases(g: Gen) -> Samples:
    for shape in ((4, 8), (2, 2, 16), (4, 600), (0, 8)):
        x, rows = g.tensor(shape), 4 * bool(shape[0])
        groups = g.tensor((3, shape[-1])), _ends(g, rows // 4, rows // 4, rows)
        for smoothing in ((None, None), (g.tensor(shape[-1:]), None), groups):
            for kind in (INT8, INT32):
                yield g.call(x, *smoothing, kind, offsetOut=None)
                yield g.call(x, *smoothing, kind, offsetOut="f32")
    x = g.tensor((2, 8))
    yield g.call(np.zeros((2, 8)), None, None, INT8, offsetOut=None)
    yield g.call(x, g.tensor((2,)), None, INT8).refused("shape-mismatch")
    yield g.call(x, None, _ends(g, 2), INT8).refused("null-argument")
    yield g.call(g.tensor((8,)), None, None, INT8).refused("rank-mismatch")
    yield g.call(g.tensor((2, 0)), None, None, INT8).refused("empty-axis")


def _check_groups(factors: Array | None, ends: Array | None) -> None:
    if (factors is not None and factors.ndim == 2) != (ends is not None):
        raise Refused


@reference
def dynamic_quant(
    x: Array, factors: Array | None, ends: Array | None, kind: int, *, call: CallFacts
) -> tuple[Result, Result, Result | None]:
    x = x.astype(np.float32)
    _check_groups(factors, ends)
    if factors is not None:
        x = x * (_along(factors, x) if ends is None else _by_row(factors, ends).reshape(x.shape))
    return _by_range(x, -1, kind, "offsetOut" in call.dtypes)


def _by_range(
    x: Array, axis: int | None, kind: int, has_offset: bool
) -> tuple[Result, Result, Result | None]:
    def per_scale(values: Array) -> Result:
        return Result(values.ravel() if axis is None else values.squeeze(axis), dtype="f32")

    highest = 127 if kind == INT8 else 7
    if not has_offset:
        scale = np.abs(x).max(axis, keepdims=True) / highest
        return _signed_codes(x / scale, kind), per_scale(scale), None
    top = x.max(axis, keepdims=True)
    scale = (top - x.min(axis, keepdims=True)) / (2 * highest + 1)
    offset = highest - top / scale
    return _signed_codes(x / scale + offset, kind), per_scale(scale), per_scale(offset)


@family
def dynamic_quant_v4_cases(g: Gen) -> Samples:
    for shape in ((4, 8), (2, 3, 16), (5, 600)):
        x = g.tensor(shape)
        for mode, factors in (
            ("pertoken", g.tensor(shape[-1:])),
            ("perchannel", g.tensor(shape[-2:-1])),
            ("perchannel", None),
            ("pertensor", None),
        ):
            for is_symmetrical in (True, False):
                yield g.call(x, factors, None, g.random.choice((INT8, INT32)), is_symmetrical, mode)
    x, row = g.tensor((2, 8)), g.tensor((8,))
    yield g.call(x, g.tensor((2, 8)), _ends(g, 1, 2))
    yield g.call(x, row, quantMode="perchannel").refused("shape-mismatch")
    yield g.call(x, quantMode="perblock").refused("attribute-range")
    yield g.call(x, isSymmetrical=False, offsetOut=None).refused("null-argument")
    yield g.call(g.tensor((0, 8)), quantMode="pertensor").refused("empty-axis")
    yield g.call(x, row, quantMode="pertensor").refused("option-unsupported").shim_only()
    yield g.call(x, dstTypeMax=15.0).refused("option-unsupported").shim_only()


@reference
def dynamic_quant_v4(
    x: Array, factors: Array | None, ends: Array | None, kind: int, *options: Any
) -> tuple[Result, Result, Result | None]:
    is_symmetrical, mode, _ = options
    x, axis = x.astype(np.float32), {"pertoken": -1, "perchannel": -2}.get(mode)
    _check_groups(factors, ends)
    if factors is not None and axis:
        by_row = (
            _along(factors, x, axis) if ends is None else _by_row(factors, ends).reshape(x.shape)
        )
        x = x * by_row
    return _by_range(x, axis, kind, not is_symmetrical)


@family
def dynamic_block_quant_cases(g: Gen) -> Samples:
    for shape in ((3, 4), (2, 300), (2, 2, 128), (0, 5), (2, 0)):
        yield g.call(g.tensor(shape))
        yield g.call(g.tensor(shape), 0.03)
        yield g.call(g.tensor(shape), colBlockSize=3).shim_only()
    x = g.tensor((2, 4))
    yield g.call(g.tensor((4,))).refused("rank-mismatch")
    yield g.call(x, -1.0).refused("attribute-range")
    yield g.call(x, colBlockSize=0).refused("attribute-range")
    for name, value in (("dstType", 36), ("rowBlockSize", 128), ("roundModeOptional", "floor")):
        yield g.call(x, **{name: value}).refused("option-unsupported").shim_only()


@reference
def dynamic_block_quant(x: Array, least: float, *options: Any) -> tuple[Result, Result]:
    x, length = x.astype(np.float32), options[3]
    tops = np.maximum.reduceat(np.abs(x), np.arange(0, x.shape[-1], length), -1)
    scales = np.maximum(tops / 127, np.float32(least))
    codes = _signed_codes(x / np.repeat(scales, length, -1)[..., : x.shape[-1]], INT8)
    return codes, Result(scales, dtype="f32")


@family
def rotate_quant_cases(g: Gen) -> Samples:
    """Small whole numbers, whose sums every dtype holds exactly."""
    for shape, side in (((2, 8), 4), ((3, 128), 16), ((1, 24), 1), ((0, 8), 2)):
        for dtype in ("i8", "i32"):
            inputs = g.rng.integers(-4, 5, shape), g.rng.integers(-3, 4, (side, side))
            yield g.call(*(g.values(each, g.dtype) for each in inputs), yOut=dtype)
    x = g.tensor((2, 8))
    for shape in ((3, 3), (4, 2), (0, 0)):
        yield g.call(x, g.tensor(shape)).refused("shape-mismatch")
    yield g.call(x, g.tensor((4, 4)), g.tensor((1,))).refused("option-unsupported").shim_only()
    yield g.call(x, g.tensor((4, 4)), scaleAlg=1).refused("option-unsupported").shim_only()


@reference
def rotate_quant(x: Array, rotation: Array, *_: Any, call: CallFacts) -> tuple[Any, ...]:
    rotated = x @ np.kron(np.eye(x.shape[1] // len(rotation)), rotation)
    kind = INT32 if call.dtypes.get("yOut") == "INT32" else INT8
    return _by_range(rotated.astype(np.float32), -1, kind, False)[:2]
