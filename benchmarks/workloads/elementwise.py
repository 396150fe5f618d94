from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.data import LAYOUTS, Data, array
from benchmarks.workloads.registry import CONTIGUOUS, Bound, Work, workload

Function = Callable[..., Any]
aten = torch.ops.aten


def _work(
    name: str,
    inputs: list[Tensor],
    scalars: tuple[float, ...],
    out: Tensor,
    in_torch: Function,
    in_numpy: Function | None,
) -> Work:
    return Work(
        [(name, *inputs, *scalars, out)],
        out,
        partial(in_torch, *inputs, *scalars, out=out),
        in_numpy and partial(in_numpy, *map(array, inputs), *scalars, out=array(out)),
    )


def unary(
    name: str,
    bound: Bound,
    in_torch: Function,
    in_numpy: Function | None = None,
    *scalars: float,
    is_positive: bool = False,
) -> None:
    @workload(name, bound)
    def build(data: Data) -> Work:
        x = data.main(data.matrix)
        x = x.abs_().add_(0.1) if is_positive else x
        return _work(name, [x], scalars, data.empty(data.matrix), in_torch, in_numpy)


def binary(
    name: str,
    bound: Bound,
    in_torch: Function,
    in_numpy: Function | None = None,
    *scalars: float,
    result: torch.dtype | None = None,
) -> None:
    @workload(name, bound, LAYOUTS)
    def build(data: Data) -> Work:
        inputs = [data.main(data.matrix), data.other(data.matrix)]
        return _work(name, inputs, scalars, data.empty(data.matrix, result), in_torch, in_numpy)


def _gradient(function: Function, **options: Any) -> Function:
    return lambda *arguments, out: function(*arguments, **options, grad_input=out)


unary("Cosh", "compute", torch.cosh, np.cosh)
unary("Exp", "compute", torch.exp, np.exp)
unary("Tanh", "compute", torch.tanh, np.tanh)
unary("Gelu", "compute", partial(torch.nn.functional.gelu, approximate="tanh"))
unary("Silu", "compute", torch._C._nn.silu)  # the form with `out`
unary("Rsqrt", "compute", torch.rsqrt, is_positive=True)
unary("Relu", "memory", partial(torch.clamp_min, min=0), lambda x, out: np.maximum(x, 0, out=out))
unary("Muls", "memory", torch.mul, np.multiply, 0.75)
unary("PowTensorScalar", "memory", torch.pow, np.power, 3)
binary("Mul", "memory", torch.mul, np.multiply)
binary("Div", "memory", torch.div, np.divide)
binary("LogAddExp", "compute", torch.logaddexp, np.logaddexp)
binary("LeTensor", "memory", torch.le, np.less_equal, result=torch.bool)
binary("ThresholdBackward", "memory", _gradient(aten.threshold_backward.grad_input), None, 0)
binary("GeluBackward", "compute", _gradient(aten.gelu_backward.grad_input, approximate="tanh"))


@workload("Add", "memory", LAYOUTS)
def add(data: Data) -> Work:
    a, b, out = data.main(data.matrix), data.other(data.matrix), data.empty(data.matrix)
    in_numpy = partial(np.add, array(a), array(b), out=array(out))
    return Work([("Add", a, b, 1, out)], out, partial(torch.add, a, b, out=out), in_numpy)


def _cast(data: Data, source: torch.dtype, target: torch.dtype) -> Work:
    x, out = data.source(data.matrix, source), data.empty(data.matrix, target)
    in_numpy = partial(np.copyto, array(out), array(x), "unsafe")
    return Work([("Cast", x, target, out)], out, partial(out.copy_, x), in_numpy)


@workload("Cast from float32", "memory", LAYOUTS, ("float16", "bfloat16"))
def narrow(data: Data) -> Work:
    return _cast(data, torch.float32, data.dtype)


@workload("Cast to float32", "memory", LAYOUTS, ("float16", "bfloat16"))
def widen(data: Data) -> Work:
    return _cast(data, data.dtype, torch.float32)


@workload("SWhere", "memory", LAYOUTS)
def where(data: Data) -> Work:
    shape = data.matrix
    inputs = data.other(shape, torch.bool), data.main(shape), data.dense(shape)
    out = data.empty(shape)
    in_numpy = partial(np.where, *map(array, inputs))
    return Work([("SWhere", *inputs, out)], out, lambda: torch.where(*inputs, out=out), in_numpy)


@workload("InplaceAddcdiv", "memory", LAYOUTS)
def addcdiv(data: Data) -> Work:
    shape = data.matrix
    x, top, bottom = data.dense(shape), data.main(shape), data.other(shape).abs_().add_(1)
    in_torch = partial(x.addcdiv_, top, bottom, value=0.125)
    return Work([("InplaceAddcdiv", x, top, bottom, 0.125)], x, in_torch)


@workload("ForeachAddListV2", "memory", CONTIGUOUS)
def foreach_add(data: Data) -> Work:
    weights, steps = (data.dense(data.matrix).chunk(2) for _ in range(2))

    def in_torch() -> Tensor:
        torch._foreach_add_(weights, steps, alpha=-0.125)
        return weights[1]

    return Work([("ForeachAddListV2", weights, steps, -0.125, weights)], weights[1], in_torch)


@workload("IsInf, LogicalOr, MaskedFill", "compute", LAYOUTS)
def hide_infinities(data: Data) -> Work:
    shape = data.matrix
    x, mask = data.main(shape), data.other(shape, torch.bool)
    x[::7, ::3] = torch.inf
    infinite, hidden = data.empty(shape, torch.bool), data.empty(shape, torch.bool)
    values, masked = array(x), array(mask)
    return Work(
        [
            ("IsInf", x, infinite),
            ("LogicalOr", infinite, mask, hidden),
            ("InplaceMaskedFillScalar", x, hidden, -4),
        ],
        x,
        lambda: x.masked_fill_(torch.logical_or(torch.isinf(x), mask, out=hidden), -4),
        lambda: np.putmask(values, np.isinf(values) | masked, -4),
    )


@workload("InplaceUniform", "compute", CONTIGUOUS)
def uniform(data: Data) -> Work:
    x = data.empty(data.matrix)

    def is_plausible(draws: Tensor) -> Tensor:
        """The two sequences differ."""
        is_inside = ((draws >= 0) & (draws <= 1)).all()
        bias = (draws.float().mean() - 0.5).abs()
        return is_inside & bias.lt(2 / draws.numel() ** 0.5 + 0.002)

    return Work([("InplaceUniform", x, 0, 1, 1, 0)], x, x.uniform_, compared=is_plausible)
