"""References for transcendental functions."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import except_at_complex_poles, in_dtype, refuse_complex
from aclnn_py._contracts.dtypes import computed_in

reference.add(
    {
        name: getattr(np, name)
        for name in ("cos", "cosh", "exp", "exp2", "expm1", "sin", "sinh", "tan", "tanh")
    }
)
reference.add({"logaddexp": np.logaddexp, "logaddexp2": np.logaddexp2})
reference.add({"asinh": np.arcsinh, "atan": np.arctan, "atan2": np.arctan2})
reference.add({"erf": np.vectorize(math.erf, [float]), "erfc": np.vectorize(math.erfc, [float])})

# Most draws fall where the function is real, and some outside.
reference.add(
    {"acos": np.arccos, "asin": np.arcsin, "atanh": except_at_complex_poles(np.arctanh)},
    domain=dict.fromkeys(["self", "input"], (-1.1, 1.1)),
)
reference.add(
    {
        "acosh": np.arccosh,
        "log": except_at_complex_poles(np.log),
        "log10": np.log10,
        "log1p": np.log1p,
        "log2": np.log2,
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sqrt": np.sqrt,
    },
    domain={"self": (-2, 12)},
)


@reference(torch=True)
def digamma(x: Any) -> Result:
    """PyTorch's own error grows with these terms, which cancel at roots and are steep at poles."""
    terms = 3 + x.abs().log1p() + (x < -0.5) / (x - x.round()) ** 2
    return Result(x.digamma(), slack=terms.nan_to_num(0, 0) * 2.0**-49)


@reference(torch=True, domain={"self": (-1.05, 1.05)})
def erfinv(x: Any) -> Any:
    return x.erfinv()


@reference(torch=True)
def lgamma(x: Any) -> Result:
    """Near the roots below -2, PyTorch's own error is absolute."""
    return Result(x.lgamma(), slack=(x < -2) * 2.0**-54)


@reference
def sinc(x: Array) -> Any:
    if np.iscomplexobj(x):
        return Result(np.sinc(x), scale=1.0)
    # Folded into [0, 1/2] first, since pi * x would lose the zeros.
    turns = np.abs(np.fmod(x, 2))
    folded = np.minimum(turns % 1, 1 - turns % 1)
    sine = np.where(turns > 1, -1, 1) * np.sin(np.pi * folded)
    return np.where(np.abs(x) < 1e-9, 1, sine / np.pi / np.abs(x))


@reference
def xlogy(x: Array, y: Array) -> Array:
    refuse_complex(x)
    return np.where((x == 0) & ~np.isnan(y), 0.0, x * np.log(y))


LOGIT_DRAWS = {"domain": {"x": (-0.1, 1.1)}, "choices": {"eps": [-1, -1, 0, 1e-6, 0.2, 0.6]}}


def _bounds(eps: float, call: CallFacts) -> Array:
    return in_dtype([eps, 1 - eps], computed_in(call.dtype))


@reference(**LOGIT_DRAWS)
def logit(x: Array, eps: float, *, call: CallFacts) -> Any:
    if eps >= 0:
        low, high = _bounds(eps, call)
        x = np.where(x < low, low, np.minimum(x, high))
    return np.where(np.abs(x - 0.5) < 0.25, 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x)))


@reference(**LOGIT_DRAWS)
def logit_grad(x: Array, gradient: Array, eps: float, *, call: CallFacts) -> Array:
    low, high = _bounds(max(eps, 0), call)
    return np.where((x < low) | (x > high), np.nan if eps < 0 else 0, gradient / (x * (1 - x)))


@family
def angle_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape))
    yield g.call(g.specials()).always()


@reference
def angle(x: Array, *, call: CallFacts) -> Result:
    angles = np.angle(x if np.iscomplexobj(x) else x + 0.0)  # a real -0 counts as 0
    return Result(angles, dtype=call.dtype if x.dtype.kind == "f" else "f32")
