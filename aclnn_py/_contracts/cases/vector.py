"""The family and the references of the masked vector instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    convert,
    family,
    float_info,
    integer_range,
    reference,
    spacing,
)

BITS, COUNT = 0, 1
NONE, RINT, FLOOR, CEIL, ROUND, TRUNC = range(6)
ALL = 2**64 - 1
ROUNDERS: dict[int, Callable[[Array], Array]] = {
    NONE: np.rint,
    RINT: np.rint,
    FLOOR: np.floor,
    CEIL: np.ceil,
    ROUND: lambda x: np.trunc(x) + np.copysign(np.abs(x - np.trunc(x)) >= 0.5, x),
    TRUNC: np.trunc,
}


def _lanes(*dtypes: str) -> int:
    """The wider dtype fills a repeat of 256 bytes."""
    return 256 // max(convert(0, dtype).itemsize for dtype in dtypes)


def _masked_calls(g: Gen, to: str, **mode: int) -> Samples:
    lanes = _lanes(g.dtype, to)
    high = ALL if lanes > 64 else 0

    def call(src: Any, form: int, low: int, high: int = 0) -> Sample:
        dst = g.tensor(src.shape, dtype=to)
        return g.call(src, maskMode=form, mask=low, maskHigh=high, dst=dst, **mode)

    for shape in ((lanes,), (3, lanes - 7), (5,), (), (0, 4)):
        bits = g.random.getrandbits(64)
        yield call(g.tensor(shape), BITS, bits, high & ~bits)
        yield call(g.tensor(shape), COUNT, g.random.choice((0, 1, lanes // 2 + 1, lanes)))
    halves = np.arange(-5, 6) / 2 if g.is_float else [2**24 + 1, 2049, 2051, -2051, 65520]
    yield call(np.concatenate([g.specials(), halves]), BITS, ALL, high).always()
    x = g.tensor((lanes,))
    yield call(x, COUNT, lanes + 1).refused("mask-range")
    yield call(x, BITS if lanes == 64 else COUNT, 1, 1).refused("mask-range")
    yield call(x, 2, 1).refused("attribute-range")
    yield g.call(
        x, maskMode=BITS, mask=1, maskHigh=0, dst=g.tensor((3,), dtype=to), **mode
    ).refused("shape-mismatch")


@family(signed_zeros=True)
def vector(g: Gen) -> Samples:
    if not g.has("roundMode"):
        yield from _masked_calls(g, g.dtype)
        return
    for to in g.accepted("dst"):
        for mode in ROUNDERS if g.deep else g.random.sample(list(ROUNDERS), 2):
            if mode != NONE or to != "INT32" or g.dtype == to:
                yield from _masked_calls(g, to, roundMode=mode)
    # Whole numbers, so that a library which takes CAST_NONE may round as it likes.
    whole, dst = g.tensor((64,), whole=True), g.tensor((64,), dtype="i32")
    if g.is_float:
        yield g.call(whole, NONE, COUNT, 64, 0, dst).either("round-mode").always()
    for mode in (-1, TRUNC + 1):
        yield g.call(whole, mode, COUNT, 64, 0, dst).refused("attribute-range")


def _merged(values: Array, mask: tuple[int, int, int], dst: Array, call: CallFacts) -> Result:
    form, low, high = mask
    bits = low | high << 64 if form == BITS else (1 << low) - 1
    lanes = _lanes(*call.dtypes.values())
    chosen = np.resize([bits >> lane & 1 for lane in range(lanes)], dst.shape).astype(bool)
    return Result(np.where(chosen, values, dst), keep=~chosen)


def _on_lanes(function: Callable[[Array], Array]) -> Callable[..., Result]:
    def masked(
        src: Array, form: int, low: int, high: int, dst: Array, *, call: CallFacts
    ) -> Result:
        return _merged(function(src), (form, low, high), dst, call)

    return masked


reference.add(
    {
        "vector_abs": _on_lanes(np.abs),
        "vector_exp": _on_lanes(np.exp),
        "vector_reciprocal": _on_lanes(np.reciprocal),
    }
)


@reference
def vector_cast(
    src: Array, mode: int, form: int, low: int, high: int, dst: Array, *, call: CallFacts
) -> Result:
    to, exact = call.dtypes["dst"], src * 1.0
    if to == "INT32":
        values = np.clip(np.nan_to_num(ROUNDERS[mode](exact)), *integer_range(to))
    elif to == call.dtypes["src"] == "FLOAT" and mode != NONE:
        values = ROUNDERS[mode](exact)
    else:
        step, largest = spacing(np.abs(exact), to), float_info(to)[2]
        values = np.where(np.isfinite(exact), ROUNDERS[mode](exact / step) * step, exact)
        inwards = (mode == TRUNC) | (mode == np.where(exact > 0, FLOOR, CEIL))
        values = np.where(inwards & np.isfinite(exact), np.clip(values, -largest, largest), values)
    return _merged(values, (form, low, high), dst, call)
