"""References for arithmetic, division, rounding and bitwise operators."""

from collections.abc import Callable
from functools import partial, reduce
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
from aclnn_py._contracts.cases.elementwise_family import elementwise
from aclnn_py._contracts.dtypes import computed_in, widen


def is_integral(x: Array) -> bool:
    return x.dtype.kind in "biu"


def in_dtype(values: Any, dtype: str) -> Array:
    """Rounded to the dtype, and wide again."""
    return widen(convert(values, dtype), dtype)


def converted(x: Array, dtype: str) -> Result:
    """C leaves the conversion of a float undefined where the integer type cannot hold it."""
    values = convert(x, dtype)
    if values.dtype.kind not in "iu" or x.dtype.kind in "biu":
        return Result(values, dtype)
    low, high = integer_range(dtype)
    return Result(values, dtype, ignore=~((x.real > low - 1.0) & (x.real < high + 1.0)))


def on_rounded_scalars(function: Callable[..., Any]) -> Callable[..., Any]:
    """For operators before which PyTorch rounds even a scalar to a 16-bit dtype."""

    def rounding(*operands: Array, call: CallFacts) -> Any:
        return function(*(in_dtype(operand, call.dtype) for operand in operands))

    return rounding


def except_at_complex_poles(function: Callable[..., Any]) -> Callable[..., Result]:
    """Libraries disagree on complex infinities."""

    def sparing(*operands: Array) -> Result:
        values = function(*operands)
        return Result(values, ignore=np.iscomplexobj(values) & ~np.isfinite(values))

    return sparing


def refuse_complex(*operands: Any) -> None:
    if any(map(np.iscomplexobj, operands)):
        raise Refused("scalar-kind")


def of_reals(function: Callable[..., Any]) -> Callable[..., Any]:
    """A complex scalar would promote the tensors to a kind that the operator lacks."""

    def refusing(*operands: Array) -> Any:
        refuse_complex(*operands)
        return function(*operands)

    return refusing


def _scaled(
    combine: Callable[..., Any], x: Array, other: Array, alpha: Any, *, call: CallFacts
) -> Result:
    if not np.iscomplexobj(x):
        refuse_complex(alpha)
    if is_integral(x):
        is_unread = call.name in ("ForeachAddList", "ForeachSubList")  # alpha is a tensor there
        if alpha != np.trunc(alpha * 1.0) or (is_unread and not is_integral(alpha)):
            raise Refused("scalar-kind")
        return Result(combine(x, other * convert(alpha, call.dtype).astype(x.dtype)))
    scaled = other if alpha == 1 else alpha * other
    # A fused multiply-add never sees the product overflow or underflow.
    overflows = np.isfinite(other) & (np.abs(scaled) > float_info(call.dtype)[2]) & (alpha != 1)
    values = combine(x, scaled)
    underflows = (
        (values == 0) & (np.abs(scaled) < 2.0**-1022) & (other != 0) & (alpha not in (0, 1))
    )
    return Result(values, scale=np.fmax(np.abs(x), np.abs(scaled)), ignore=overflows | underflows)


@reference(promote=("self", "other"))
def add(x: Array, other: Array, alpha: Any, *, call: CallFacts) -> Result:
    return _scaled(np.add, x, other, alpha, call=call)


@reference(promote=("self", "other"))
def sub(x: Array, other: Array, alpha: Any, *, call: CallFacts) -> Result:
    return _scaled(np.subtract, x, other, alpha, call=call)


def _factor(value: Any, call: CallFacts) -> Array:
    own, wanted = call.dtypes["value"], call.dtypes["self"]
    is_tensor = call.name.startswith("Foreach") and not call.name.endswith("V2")
    if is_tensor and own != wanted and (own, wanted) != ("FLOAT", "BFLOAT16"):
        raise Refused("dtype-mismatch")
    refuse_complex(value)
    return in_dtype(value, computed_in(call.dtype))


def _sum_of(x: Array, term: Array) -> Result:
    return Result(x + term, scale=np.fmax(np.abs(x * 1.0), np.abs(term * 1.0)))


@reference(promote=3)
def addcmul(x: Array, first: Array, second: Array, value: Any, *, call: CallFacts) -> Result:
    return _sum_of(x, _factor(value, call) * first * second)


@reference(promote=3)
def addcdiv(x: Array, first: Array, second: Array, value: Any, *, call: CallFacts) -> Result:
    return _sum_of(x, _factor(value, call) * first / second)


@reference(signed_zeros=False)
def lerp(start: Array, end: Array, weight: Array, *, call: CallFacts) -> Result:
    """PyTorch's two forms, which differ where an operand is infinite."""
    refuse_complex(call.numbers.get("weight"))
    span = end - start
    is_near_start = np.abs(weight) < 0.5
    return _sum_of(np.where(is_near_start, start, end), (weight - ~is_near_start) * span)


def _refuse_wrapped(call: CallFacts, *names: str) -> None:
    if call.dtype in ("INT8", "UINT8", "INT16", "INT32"):
        low, high = integer_range(call.dtype)
        if any(not low <= int(call.numbers.get(name, 0)) <= high for name in names):
            raise Refused("attribute-range")


@reference(signed_zeros=False)
def pow_(base: Array, exponent: Array, *, call: CallFacts) -> Result:
    is_read = call.name.endswith(("TensorScalar", "ScalarList", "ScalarV2"))  # by phase 1
    if is_read and base.dtype.kind == "f" and abs(exponent) == 0.5:
        # PyTorch takes a square root, which differs from pow at -0 and -inf.
        return Result(np.sqrt(base) if exponent > 0 else 1 / np.sqrt(base))
    if np.iscomplexobj(
        base
    ):  # it is exp(exponent * log(base)), which magnifies that product's error
        result = except_at_complex_poles(np.power)(base, exponent)
        result.scale = np.abs(result.values) * (1 + np.abs(exponent * np.log(base)))
        return result
    if not is_integral(base):
        return Result(np.float_power(base, exponent))
    if is_read:
        if call.numbers["exponent"] < 0:
            raise Refused("attribute-range")
        _refuse_wrapped(call, "exponent")
    base, exponent = base.astype(np.int64), exponent.astype(np.int64)
    power = np.power(base, np.where(exponent < 0, exponent % 2, exponent))
    return Result(np.where((exponent < 0) & (np.abs(base) != 1), 0, power), call.dtype)


@reference
def sign(x: Array) -> Array | Result:
    if np.iscomplexobj(x):
        return Result(np.sign(x), ignore=~np.isfinite(np.abs(x)))
    return np.asarray((x > 0) * 1 - (x < 0)).astype(x.dtype)


@reference
def tanh_backward(gradient: Array, y: Array) -> Result:
    return Result(gradient * (1 - y * y), slack=np.abs(gradient) * 2.0**-53)  # y * y is rounded


reference.add({"abs": np.abs, "mul": np.multiply, "neg": np.negative})
reference.add({"reciprocal": except_at_complex_poles(np.reciprocal)})


@family(promote=True)
def broadcast_list(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call([g.tensor(shape) for _ in range(g.random.randint(1, 5))])
    yield g.call([g.tensor(shape) for shape in [(3, 1), (), (4,), (2, 1, 1)]])
    yield g.call([g.tensor((40,), special=True) for _ in range(3)]).always()
    yield g.call([g.tensor((3,)) for _ in range(70)])
    yield g.call([g.tensor((2, 3)), g.tensor((2, 3)), g.tensor((4,))]).refused("broadcast")
    yield g.call([], out=(1,)).refused("list-length")


@reference
def sum_of_list(members: list[Array]) -> Result:
    return Result(sum(members), scale=sum(np.abs(member * 1.0) for member in members))


reference.add(
    {"maximum_of_list": partial(reduce, np.maximum), "minimum_of_list": partial(reduce, np.minimum)}
)


def _truncated_quotient(a: Array, b: Array, dtype: str) -> Any:
    if is_integral(a):
        return (a - np.fmod(a, b)) // b
    return np.trunc(in_dtype(a / b, computed_in(dtype)))


@reference
def div(a: Array, b: Array, *, call: CallFacts) -> Any:
    if is_integral(a):
        out = call.dtypes.get("self" if call.name.startswith("Inplace") else "out", "")
        is_whole = "INT" in call.dtype and "INT" in out
        return div_mod(a, b, int(is_whole), call=call)
    return except_at_complex_poles(np.divide)(a, b)


@family(pointwise=True, promote=True, choices={"mode": [0, 1, 2]})
def div_mod_cases(g: Gen) -> Samples:
    yield from elementwise(g)
    for mode in (-1, 3):
        yield g.call(g.tensor((2,)), g.tensor(()), mode).refused("attribute-range")


@reference
def div_mod(a: Array, b: Array, mode: int, *, call: CallFacts) -> Any:
    if mode != 0:
        refuse_complex(a)
    if mode == 0 and is_integral(a):
        # Here integers go straight to FLOAT, but these were cast to a common integer dtype.
        may_have_wrapped = any(
            np.ndim(x) == 0 and name not in call.numbers and call.dtypes[name] != call.dtype
            for name, x in [("self", a), ("other", b)]
        )
        quotient = in_dtype(a, "FLOAT") / in_dtype(call.numbers.get("other", b), "FLOAT")
        return Result(quotient, "FLOAT", ignore=may_have_wrapped)
    return a / b if mode == 0 else _truncated_quotient(a, b, call.dtype) if mode == 1 else a // b


reference.add(
    {
        "floor_divide": of_reals(np.floor_divide),
        "gcd": np.gcd,
        "fmod": on_rounded_scalars(of_reals(np.fmod)),
    }
)
reference.add({"remainder": on_rounded_scalars(of_reals(np.remainder))}, signed_zeros=False)


def fraction(x: Array) -> Any:
    return x - x if is_integral(x) else x - np.trunc(x)


def nearest(x: Array) -> Any:
    return x if is_integral(x) else np.rint(x)


reference.add(
    {"ceil": np.ceil, "floor": np.floor, "trunc": np.trunc, "frac": fraction, "round": nearest}
)


@reference(choices={"decimals": [-2, -1, 0, 1, 2, 5]}, domain={"self": (-300, 300)})
def round_decimals(x: Array, decimals: int, *, call: CallFacts) -> Array:
    if is_integral(x):
        whole = [round(value, decimals) % 2**64 for value in x.ravel().tolist()]
        return np.array(whole, np.uint64).astype(x.dtype).reshape(x.shape)
    scale = 10.0 ** abs(decimals)
    scaled = in_dtype(x / scale if decimals < 0 else x * scale, computed_in(call.dtype))
    rounded = np.rint(scaled) * scale if decimals < 0 else np.rint(scaled) / scale
    return np.where(np.isfinite(scaled), rounded, x)


@family(pointwise=True, promote=True)
def clamp_cases(g: Gen) -> Samples:
    yield from elementwise(g)
    yield g.call(g.tensor((9,)), g.tensor(()), None)
    yield g.call(g.tensor((9,)), None, g.tensor(()))
    yield g.call(g.tensor((9,)), None, None).refused("null-argument")


@reference(signed_zeros=False)
def clamp(x: Array, low: Array | None, high: Array | None, *, call: CallFacts) -> Array:
    if low is None and high is None:
        raise Refused("null-argument")
    refuse_complex(x)
    _refuse_wrapped(call, "clipValueMin", "clipValueMax")
    x = x if low is None else np.maximum(x, in_dtype(low, call.dtype))
    return x if high is None else np.minimum(x, in_dtype(high, call.dtype))


reference.add(
    {
        "maximum": on_rounded_scalars(of_reals(np.maximum)),
        "minimum": on_rounded_scalars(of_reals(np.minimum)),
    },
    signed_zeros=False,
)


@reference
def heaviside(x: Array, at_zero: Array) -> Array:
    return np.where(x == 0, at_zero, x > 0)


@reference
def nan_to_num(x: Array, nan: float, posinf: float, neginf: float) -> Array:
    return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


def _bitwise(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_bits(*operands: Array) -> Any:
        if not is_integral(operands[0]):
            raise Refused("scalar-kind")
        return function(*operands)

    return on_bits


reference.add(
    {
        f"bitwise_{name}": _bitwise(getattr(np, f"bitwise_{name}"))
        for name in ("and", "or", "xor", "not")
    }
)


@family(pointwise=True, promote=True)
def shifted(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 7))
    for count in (-1, 7, 8, 15, 16, 31, 32, 63, 64, 100):
        counts = g.tensor((), count, count) if count >= 0 else g.tensor(())
        yield g.call(g.specials(), counts).always()
    yield g.call(g.tensor((2, 3)), g.tensor((4,))).refused("broadcast")
