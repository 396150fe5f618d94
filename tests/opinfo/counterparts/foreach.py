from functools import partial

import torch
from harness import counterpart, require
from pointwise import is_tensor, scalar_first

from aclnn_py import ops


def form_of(operand):
    if is_tensor(operand):
        return "tensor"
    if not isinstance(operand, list):
        return "number"
    return "tensors" if operand and is_tensor(operand[0]) else "numbers"


def on_device(numbers, like):
    """A scalar as the older forms take it: a tensor of the lists' dtype, if that can hold it."""
    values = torch.tensor(numbers)
    require(torch.can_cast(values.dtype, like.dtype))
    values = values.to(like.dtype)
    require(values.tolist() == numbers)
    return values


def add(name, call):
    """OpInfo passes some options of its own tests along with the arguments."""

    def with_options(*args, zero_size=None, disable_fastpath=None, **kwargs):
        return call(*args, **kwargs)

    counterpart(f"_foreach_{name}", with_options)


UNARY = """abs acos asin atan cos cosh erf erfc exp expm1 log log10 log1p log2 neg reciprocal sign
sin sinh sqrt tan tanh"""
for name in UNARY.split():
    add(name, getattr(ops, f"foreach_{name}"))
for name, mode in {"round": 1, "floor": 2, "ceil": 3, "trunc": 5, "frac": 7}.items():
    add(name, partial(ops.foreach_round_off_number_v2, round_mode=mode))
    add(name, partial(ops.foreach_round_off_number, round_mode=torch.tensor([mode]).char()))


def binary(name, is_v2, x, other, alpha=1):
    form = form_of(other)
    if form == "tensors" and name in ("add", "sub"):
        if is_v2:
            return getattr(ops, f"foreach_{name}_list_v2")(x, other, alpha)
        return getattr(ops, f"foreach_{name}_list")(x, other, on_device([alpha], x[0]))
    require(alpha == 1 and form != "tensor")
    if form == "number" and not is_v2:
        return getattr(ops, f"foreach_{name}_scalar")(x, on_device([other], x[0]))
    suffix = {"tensors": "list", "numbers": "scalar_list", "number": "scalar_v2"}[form]
    return getattr(ops, f"foreach_{name}_{suffix}")(x, other)


def product(name, is_v2, x, a, b, value=1, scalars=None):
    require(form_of(b) == "tensors")
    value = value if scalars is None else scalars
    if form_of(value) != "number":
        values = value.tolist() if is_tensor(value) else value
        return getattr(ops, f"foreach_{name}_scalar_list")(x, a, b, on_device(values, x[0]))
    if is_v2:
        return getattr(ops, f"foreach_{name}_scalar_v2")(x, a, b, value)
    return getattr(ops, f"foreach_{name}_scalar")(x, a, b, on_device([value], x[0]))


def lerp(a, b, weight):
    require(form_of(weight) != "numbers")
    return (ops.foreach_lerp_list if form_of(weight) == "tensors" else ops.foreach_lerp_scalar)(
        a, b, weight
    )


for is_v2 in (False, True):
    for name in ("add", "sub", "mul", "div", "pow", "maximum", "minimum"):
        add(name, partial(binary, name, is_v2))
    for name in ("addcmul", "addcdiv"):
        add(name, partial(product, name, is_v2))
add("lerp", lerp)
counterpart(
    "pow",
    lambda a, b: scalar_first(lambda base, x: ops.foreach_pow_scalar_and_tensor(base, [x]), a, b),
)
counterpart("_foreach_zero", lambda x: ops.foreach_zero_inplace(x), form="inplace")
counterpart("_foreach_copy", lambda out, x: ops.foreach_copy(x, out=out), form="inplace")
