from functools import partial

import torch
from harness import counterpart, dtype_name, require
from pointwise import binary, forms, is_tensor, number, scalar_second, two_tensors

from aclnn_py import ops

UNARY = """abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh digamma erf erfc erfinv
exp exp2 expm1 floor frac lgamma log log10 log1p log2 neg real reciprocal round rsqrt sign sin sinc
sinh sqrt tan tanh trunc"""
for name in UNARY.split():
    forms(name, name)
for name in ("atan2", "complex", "gcd", "heaviside", "maximum", "minimum", "polar"):
    binary(name, name)
for name in ("and", "or", "xor"):
    binary(f"bitwise_{name}", f"bitwise_{name}_tensor", f"bitwise_{name}_scalar")
binary("logaddexp", "log_add_exp")
binary("logaddexp2", "log_add_exp2")
binary("mul", "mul", "muls")
binary("true_divide", "div")
counterpart("true_divide", partial(scalar_second, ops.divs))
counterpart(
    "true_divide",
    partial(scalar_second, ops.inplace_divs),
    form="inplace",
    known={
        "torch_npu divides integers in place": lambda sample: not sample.input.is_floating_point()
    },
)
binary("floor_divide", "floor_divide", "floor_divides")
binary("fmod", "fmod_tensor", "fmod_scalar")
binary("remainder", "remainder_tensor_tensor", "remainder_tensor_scalar", "remainder_scalar_tensor")
binary("pow", "pow_tensor_tensor", "pow_tensor_scalar", "pow_scalar_tensor")
binary("xlogy", "x_log_y_tensor", "x_log_y_scalar_other", "x_log_y_scalar_self")
binary("clamp_min", "clamp_min_tensor")
binary("clamp_max", "clamp_max_tensor")


def scaled(passing, op, a, b, alpha=1):
    return passing(op, a, b, alpha)


def divided(passing, op, a, b, rounding_mode=None):
    return passing(op, a, b, [None, "trunc", "floor"].index(rounding_mode))


for suffix, passing in [("", two_tensors), ("s", scalar_second)]:
    for name in ("add", "sub", "rsub"):
        forms(name, name + suffix, partial(scaled, passing))
    for mode in ("no_rounding_mode", "trunc_rounding", "floor_rounding"):
        forms(f"div.{mode}", f"div_mod{suffix}", partial(divided, passing))

for name in ("addcmul", "addcdiv"):
    forms(name, name, lambda op, x, a, b, value=1: op(x, a, b, value))
for name in ("0", "3", "neg_3"):
    forms(f"round.decimals_{name}", "round_decimals", lambda op, x, decimals: op(x, decimals))


def lerp(op, a, b, weight):
    require(is_tensor(weight))
    return op(a, b, weight)


def bounded(op, x, bound):
    require(
        is_tensor(bound)
    )  # the error inputs count a number as an error, though PyTorch takes it
    return scalar_second(op, x, bound)


def nan_to_num(op, x, nan=0.0, posinf=None, neginf=None):
    largest = torch.finfo(x.dtype if x.is_floating_point() else torch.float32).max
    require(x.dtype != torch.float64 or None not in (posinf, neginf))  # the parameters are floats
    return op(x, nan, largest if posinf is None else posinf, -largest if neginf is None else neginf)


forms("lerp", "lerp", lerp)
forms("lerp", "lerps", lambda op, a, b, weight: op(a, b, number(weight)))
forms("nan_to_num", "nan_to_num", nan_to_num)
counterpart("clamp", lambda x, min=None, max=None: ops.clamp_tensor(x, min, max))
forms("clamp_min", "clamp_min", bounded)
forms("clamp_max", "clamp_max", bounded)
counterpart("clamp_min", partial(bounded, lambda x, low: ops.clamp(x, low, None)))
counterpart("clamp_max", partial(bounded, lambda x, high: ops.clamp(x, None, high)))
counterpart("logit", lambda x, eps=-1: ops.logit(x, eps))
counterpart("logit", lambda grad, out, x, eps=-1: ops.logit_grad(x, grad, eps), form="gradient")
counterpart("tanh", lambda grad, out, x: ops.tanh_backward(grad, out), form="gradient")
for info, op in [("add", ops.sum), ("maximum", ops.max_n), ("minimum", ops.min_n)]:
    counterpart(info, partial(lambda op, a, b: two_tensors(lambda *pair: op(pair), a, b), op))
for name in ("bfloat16", "bool", "double", "float", "half", "int", "long", "short"):
    counterpart(
        name, partial(lambda dtype, x: ops.cast(x, dtype_name(dtype)), getattr(torch, name))
    )


counterpart("angle", lambda x: ops.angle_v2(x))
