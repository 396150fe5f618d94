"""Products with quantised weights."""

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
from aclnn_py._contracts.cases.quantize import held
from aclnn_py._contracts.cases.quantize_product import (
    offset_values,
    scale_values,
    weight_codes,
    words,
)


def _product(
    g: Gen, m: int, k: int, n: int, group: int = 0, stored_as: str = "i8", /, **more: Any
) -> Any:
    by_column = g.random.random() < 0.5
    weight = g.tensor((k, n), -128, 127, dtype="i8")
    if stored_as == "int4":
        weight = g.tensor(
            (k, n), -8, 7, dtype="int4", layout="transposed" if by_column else "dense"
        )
    elif stored_as == "i32":
        shape = (k // 8, n) if by_column else (k, n // 8)
        layout = "transposed" if by_column else "dense"
        weight = g.tensor(shape, -(2**31), 2**31 - 1, dtype="i32", layout=layout)
    elif stored_as == "transposed":
        weight.layout = stored_as
    factors = (-(-k // group), n) if group else g.random.choice([(n,), (1, n), (1,), (1, 1)])
    arguments = {
        "x": g.tensor((m, k), -2, 2, unbounded=True),
        "weight": weight,
        "antiquantScale": g.tensor(factors, -0.1, 0.1),
        "antiquantGroupSize": group,
    }
    if g.random.random() < 0.5:
        arguments["antiquantOffsetOptional"] = g.tensor(factors)
    if g.random.random() < 0.5:
        dtype = g.random.choice(["f32", "bf16"]) if g.dtype == "BFLOAT16" else "f16"
        arguments["biasOptional"] = g.tensor(g.random.choice([(n,), (1, n)]), dtype=dtype)
    return g.call(**arguments | more)


@family(lead="x")
def weight_quant_product_cases(g: Gen) -> Samples:
    yield _product(g, 2, 5, 3)
    sizes = [(3, 8, 8, 0), (1, 96, 72, 32), (2, 1112, 16, 96), (17, 296, 264, 64), (5, 72, 8, 32)]
    for m, k, n, group in [*sizes, (1, 1088, 16, 64), (1, 64, 8, 0)]:
        for stored_as in ("i8", "transposed", "int4", "int4", "i32", "i32"):
            yield _product(g, m, k, n, group, stored_as)
    for m, k, n in [(515, 3, 2), (1, 1, 1), (4, 33, 1), (0, 3, 2), (2, 0, 3), (2, 3, 0)]:
        yield _product(g, m, k, n)
    for group in (-32, 16, 96):
        yield _product(g, 2, 64, 3, 32, antiquantGroupSize=group).refused("attribute-range")
    yield _product(g, 2, 5, 3, innerPrecise=2).refused("attribute-range")
    yield _product(g, 2, 5, 3, x=g.tensor((2, 4))).refused("shape-mismatch")
    yield _product(g, 2, 5, 3, x=g.tensor((5,))).refused("rank-mismatch")
    yield _product(g, 2, 64, 3, 32, antiquantScale=g.tensor((3,))).refused("shape-mismatch")
    for m, k, n in ((2, 5, 3), (20, 64, 40), (0, 4, 2)):
        scale = g.values(words(g.rng.uniform(-9, 9, (1, n)), g.rng.uniform(-9, 9, n)), "i64")
        yield _product(g, m, k, n, quantScaleOptional=scale)
        yield _product(g, m, k, n, quantScaleOptional=scale, quantOffsetOptional=g.tensor((n,)))
        whole = {"antiquantScale": scale, "antiquantOffsetOptional": g.tensor((1, n), dtype="i32")}
        yield _product(g, m, k, n, 0, "transposed", **whole)
    yield _product(g, 2, 5, 3, quantOffsetOptional=g.tensor((3,))).refused("null-argument")


def _ties(values: Array, error: Array) -> Array:
    """By how many codes that error may move each value."""
    return np.asarray(np.nan_to_num(np.rint(values + error) - np.rint(values - error)))


@reference
def weight_quant_product(
    x: Array,
    weight: Array,
    scale: Array,
    offset: Array | None,
    quant_scale: Array | None,
    quant_offset: Array | None,
    bias: Array | None,
    group: int,
    inner_precise: int,
    *,
    call: CallFacts,
) -> Result:
    depth = x.shape[1]
    weight, scale = weight_codes(weight, call.dtypes["weight"], depth), scale_values(scale)
    widths = {each.shape[-1] for each in (scale, offset, quant_scale) if each is not None} - {1}
    widths |= set() if bias is None else {bias.shape[-1]}
    if len(weight) != depth or widths - {weight.shape[1]}:  # the packing follows the dtype
        raise Refused("shape-mismatch")
    rows = np.arange(depth) // group if group else ...
    restored = (weight + (0 if offset is None else offset[rows])) * scale[rows]
    added = 0 if bias is None else bias
    sums, sizes = x @ restored + added, np.abs(x) @ np.abs(restored) + np.abs(added)
    if quant_scale is None:
        if quant_offset is not None:
            raise Refused("null-argument")
        return Result(sums, scale=sizes)
    factors = scale_values(quant_scale)
    values = sums * factors + offset_values(quant_scale, quant_offset)
    return Result(
        held(values, -128, 127), dtype="i8", slack=_ties(values, 1e-6 * sizes * abs(factors))
    )


@family(lead="weight")
def int4_pack_cases(g: Gen) -> Samples:
    for shape in [(2, 8), (3, 72), (1, 16), (0, 8)]:
        for out in ("i32", g.tensor(shape, dtype="int4", layout="dense")):
            yield g.call(g.tensor(shape, -8, 7), weightInt4Pack=out)
    yield g.call(g.tensor((2, 12), -8, 7), weightInt4Pack="i32").refused("shape-mismatch")
    yield g.call(g.tensor((8,), -8, 7), weightInt4Pack="i32").refused("rank-mismatch")


@reference
def int4_pack(weight: Array, *, call: CallFacts) -> Array:
    if call.dtypes.get("weightInt4Pack") == "INT4":
        return weight
    eights = (weight % 16).reshape(len(weight), weight.shape[1] // 8, 8)
    return np.asarray(eights @ 16 ** np.arange(8))
