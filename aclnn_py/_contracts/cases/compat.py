"""Families and references for the operators that only torch_npu's calls tell of."""

import itertools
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


@family(lead="currentScale")
def scaler_state(g: Gen) -> Samples:
    for shape in ((1,), ()):
        for scale, steps, found in itertools.product((1024.0, 2.0**127), (0, 2, 3), (0.0, 1.0)):
            state = np.full(shape, scale), np.full(shape, steps), np.full(shape, found)
            yield g.call(*state, 2.0, 0.25, 3)
    for wide in range(3):
        sizes = [2 if at == wide else 1 for at in range(3)]
        values = np.ones(sizes[0]), np.ones(sizes[1], int), np.ones(sizes[2])
        yield g.call(*values, 2.0, 0.5, 3).refused("shape-mismatch")


@reference
def update_scale(
    scale: Array, steps: Array, found: Array, growth: float, backoff: float, interval: int
) -> tuple[Array, Result]:
    is_due = steps + 1 == interval
    grows = is_due & (scale * growth <= np.finfo(np.float32).max)
    factor = np.where(found != 0, backoff, np.where(grows, growth, 1))
    return scale * factor, Result(np.where((found != 0) | is_due, 0, steps + 1), dtype="i32")


@family(pointwise=True, promote=True)
def shifted(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 7))
    for count in (-1, 7, 8, 15, 16, 31, 32, 63, 64, 100):
        counts = g.tensor((), count, count) if count >= 0 else g.tensor(())
        yield g.call(g.specials(), counts).always()
    yield g.call(g.tensor((2, 3)), g.tensor((4,))).refused("broadcast")


@family
def channel_sums_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2):
        yield g.call(g.tensor(shape))
    yield g.call(g.tensor((3,))).refused("rank-mismatch")


@reference
def channel_sums(x: Array) -> tuple[Result, Array]:
    others = (0, *range(2, x.ndim))
    return Result(x.sum(others), scale=np.abs(x).sum(others)), np.square(x).sum(others)


def _gelu_gate(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -1.702 * x)))


@reference
def fast_gelu(x: Array) -> Array:
    return np.asarray(x * _gelu_gate(x))


@reference(extremes=False, signed_zeros=False)
def fast_gelu_backward(grad: Array, x: Array) -> Array:
    return np.asarray(grad * (_gelu_gate(x) + 0.4255 * x / np.cosh(0.851 * x) ** 2))


@family(lead="out")
def log_space_cases(g: Gen) -> Samples:
    for start, end, steps in ((0, 3, 4), (1, 2, 1), (3, 4, 0), (2.5, -1.25, 9), (-3, 3, 1025)):
        for base in (10.0, 2.0, 0.5, 1.0):
            yield g.call(start, end, steps, base)
    yield g.call(0, 3, 4, -2.0)
    yield g.call(0, 1, -1, 10.0).refused("attribute-range")


@reference
def log_space(start: Any, end: Any, steps: int, base: float) -> Array:
    if np.iscomplexobj(start) or np.iscomplexobj(end):
        raise Refused("dtype-unsupported")
    return np.logspace(float(start), float(end), steps, base=base)


@family
def angle_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape))
    yield g.call(g.specials()).always()


@reference
def angle(x: Array, *, call: CallFacts) -> Result:
    angles = np.angle(x if np.iscomplexobj(x) else x + 0.0)  # a real -0 counts as 0
    return Result(angles, dtype=call.dtype if x.dtype.kind == "f" else "f32")


@family(lead="target")
def kl_div_target_backward_cases(g: Gen) -> Samples:
    for shape, reduction in itertools.product(g.shapes(), range(3)):
        grad, target = g.tensor(() if reduction else shape), g.random.choice((shape, shape[1:]))
        yield g.call(grad, g.tensor(shape), g.tensor(target, 0.01, 1), reduction, False)
        yield g.call(grad, g.tensor(shape), g.tensor(target), reduction, True)
    pair, three = g.tensor((2,)), g.tensor((3,))
    yield g.call(pair, pair, g.values([0.0, 0.5], g.dtype), 0, False).always()
    yield g.call(pair, pair, pair, 3, True).refused("attribute-range")
    yield g.call(pair, three, pair, 0, True).refused("broadcast")
    yield g.call(three, pair, pair, 0, True, gradTarget=(2,)).refused("broadcast")


@reference(torch=True)
def kl_div_target_backward(grad: Any, x: Any, target: Any, reduction: int, has_logs: bool) -> Any:
    import torch

    loss = torch.kl_div(x, target.requires_grad_(), reduction, log_target=has_logs)
    slopes = torch.autograd.grad(loss, target, grad)[0]
    return slopes if has_logs else slopes.masked_fill(target == 0, 0)
