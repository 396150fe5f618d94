"""References for csrc/ops/elementwise."""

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
    float_info,
    integer_range,
    reference,
)

reference.add({"abs": np.abs, "cosh": np.cosh, "exp": np.exp, "logaddexp": np.logaddexp})


@reference
def reciprocal(x: Array) -> Result:
    return Result(1 / x, ignore=(x == 0) & np.iscomplexobj(x))


@reference(promote=("self", "other"))
def add(x: Array, other: Array, alpha: Any, *, call: CallFacts) -> Result:
    if np.iscomplexobj(alpha) and not np.iscomplexobj(x):
        raise Refused("scalar-kind")
    if x.dtype.kind in "biu":
        if alpha != np.trunc(alpha * 1.0):
            raise Refused("scalar-kind")
        return Result(x + other * convert(alpha, call.dtype).astype(x.dtype))
    scaled = other if alpha == 1 else alpha * other
    # A fused multiply-add never sees the product overflow.
    overflows = np.isfinite(other) & (np.abs(scaled) > float_info(call.dtype)[2]) & (alpha != 1)
    return Result(x + scaled, scale=np.fmax(np.abs(x), np.abs(scaled)), ignore=overflows)


@family(pointwise=True)
def cast_cases(g: Gen) -> Samples:
    for dtype in g.accepted("dtype"):
        yield g.call(g.tensor(g.shape(2), -300, 300), dtype)
        yield g.call(g.specials(), dtype)
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.random.choice(g.accepted("dtype")))
    yield g.call(g.tensor((3,)), "f32", out="f16").refused("dtype-mismatch")


def converted(x: Array, dtype: str) -> Result:
    """C leaves the conversion of a float undefined where the integer type cannot hold it."""
    values = convert(x, dtype)
    if values.dtype.kind not in "iu" or x.dtype.kind in "biu":
        return Result(values, dtype)
    low, high = integer_range(dtype)
    return Result(values, dtype, ignore=~((x.real > low - 1.0) & (x.real < high + 1.0)))


reference.add({"cast": converted})
