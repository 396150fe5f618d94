"""Counts into bins."""

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Fault,
    Gen,
    Result,
    Samples,
    family,
    reference,
)


@family
def bincount_cases(g: Gen) -> Samples:
    for count in (7, 0, 1, 100, 1100):
        for minlength in (0, 3, 40):
            x = g.rng.integers(0, 10, count)
            out = (max(minlength, x.max(initial=-1) + 1),)
            yield g.call(x, None, minlength, out=out)
            for dtype in ("f32", g.random.choice(g.accepted("weights"))):
                yield g.call(x, g.tensor((count,), dtype=dtype), minlength, out=out)
    yield g.call(g.tensor((7,), 0, 3), None, 0, out=(9,)).shim_only()
    yield g.call(g.tensor((2, 2), 0, 3), None, 0).refused("rank-mismatch")
    yield g.call(g.tensor((3,), 0, 3), g.tensor((4,)), 0, out=(4,)).refused("shape-mismatch")
    yield g.call(g.tensor((3,), 0, 3), None, -1, out=(4,)).refused("attribute-range")
    yield g.call(g.tensor((3,), 0, 3), None, 5, out=(4,)).refused("shape-mismatch")
    for value in (4, -1):
        yield g.call([0, value], None, 0, out=(4,)).faults()


@reference
def bincount(x: Array, weights: Array | None, minlength: int, *, call: CallFacts) -> Result:
    (length,) = call.shapes["out"]
    if ((x < 0) | (x >= length)).any():
        raise Fault
    if weights is None:
        return Result(np.bincount(x, minlength=length), call.dtypes.get("out", "i64"))
    dtype = call.dtypes.get("out", "f32" if call.dtypes["weights"] == "FLOAT" else "f64")
    sums = np.zeros(length, np.longdouble)
    np.add.at(sums, x, weights)
    return Result(sums.astype(float), dtype, scale=np.bincount(x, np.abs(weights * 1.0), length))


@family
def histc_cases(g: Gen) -> Samples:
    """Whole numbers over a few bins, where the bin of an element does not depend on rounding."""
    for shape in g.shapes():
        bins = g.random.choice((1, 3, 4, 10))
        for low, high in ((0, 0), (-2, 6), (0.5, 7.5)):
            yield g.call(g.tensor(shape, -4, 8, whole=True), bins, low, high)
    yield g.call(np.full(5, 3), 4, 0, 0)
    if g.is_float:
        yield g.call([1, np.nan, np.inf, -np.inf, 4, 0], 4, 0, 4).always()
        for value in (np.nan, np.inf):
            yield g.call([1, value], 4, 0, 0, out=(4,)).faults()
    for bins, low, high in ((0, 0, 1), (-1, 0, 1), (4, 2, 1), (4, 0, np.inf), (4, np.nan, 1)):
        yield g.call(g.tensor((4,)), bins, low, high, out=(4,)).refused("attribute-range")
    yield g.call(g.tensor((4,)), 1 << 62, 0, 1, out=(4,)).refused("attribute-range")


@reference
def histc(x: Array, bins: int, low: float, high: float, *, call: CallFacts) -> Result:
    if low == high and x.size:
        low, high = x.min(), x.max()
    if not np.isfinite([low, high]).all():
        raise Fault
    if low == high:
        low, high = low - 1, high + 1
    inside = x[(x >= low) & (x <= high)]
    places = np.minimum((inside - low) * bins // (high - low), bins - 1).astype(np.int64)
    return Result(np.bincount(places, minlength=bins), call.dtypes.get("out", call.dtype))
