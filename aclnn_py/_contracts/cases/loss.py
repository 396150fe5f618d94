"""Families and references for the losses that compare element with element."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)

NONE, MEAN, SUM = REDUCTIONS = range(3)


def _pointwise_call(g: Gen, shape: Shape, reduction: int, /, **stated: Any) -> Sample:
    is_binary = g.root.startswith("BinaryCrossEntropy")
    has_logs = g.has("logTarget") and g.random.random() < 0.5
    is_probability = is_binary or (g.has("logTarget") and not has_logs)
    drawn: dict[str, Any] = {
        "self": g.tensor(shape, 0, 1) if is_binary and "Logits" not in g.root else g.tensor(shape),
        "target": g.tensor(shape, 0, 1) if is_probability else g.tensor(shape),
        "reduction": reduction,
        "beta": g.random.choice([0.0, 0.5, 1.0, 3.0]),
        "logTarget": has_logs,
    }
    drawn |= dict.fromkeys(["gradOutput", "gradOut"], g.tensor(shape if reduction == NONE else ()))
    for name in ("weight", "weightOptional", "posWeightOptional"):
        drawn[name] = g.random.choice([None, g.tensor(shape, 0, 3), g.tensor(shape[-1:], 0, 3)])
    return g.call(**{param.name: (drawn | stated)[param.name] for param in g.inputs})


@family(promote=True)
def pointwise_loss(g: Gen) -> Samples:
    for shape in (*g.shapes(), (2, 1100)):
        for reduction in REDUCTIONS:
            yield _pointwise_call(g, shape, reduction)
    ends = g.values([0, 0, 1, 1]), g.values([0, 1, 0, 1])
    yield _pointwise_call(g, (4,), NONE, self=ends[0], target=ends[1]).always()
    is_binary = g.root.startswith("BinaryCrossEntropy")
    for reduction in REDUCTIONS:
        for name in ("self", "target"):
            call = _pointwise_call(g, (2, 3), reduction, **{name: g.tensor((3,), 0, 1)})
            yield call.refused("shape-mismatch") if is_binary else call
    wrong = _pointwise_call(g, (2, 3), SUM, target=g.tensor((4,)))
    yield wrong.refused("shape-mismatch", "broadcast")
    for reduction in (-1, 3):
        yield _pointwise_call(g, (2, 3), reduction).refused("attribute-range")
    for name in filter(g.has, ["weight", "weightOptional", "posWeightOptional", "gradOutput"]):
        yield _pointwise_call(g, (2, 3), NONE, **{name: g.tensor((4,))}).refused("broadcast")
    if g.has("beta"):
        yield _pointwise_call(g, (2, 3), SUM, beta=-1.0).refused("attribute-range")


def reduced(terms: Array, reduction: int, reach: Any = None, axis: int | None = None) -> Result:
    """`reach` is the size of what cancels within each term."""
    reach = np.abs(terms * 1.0) if reach is None else reach
    if reduction == NONE:
        return Result(terms, scale=reach)
    values, scale = np.sum(terms, axis), np.sum(reach, axis)
    if reduction == SUM:
        return Result(values, scale=scale)
    count = np.float64(np.size(terms, axis))
    return Result(np.sum(terms * 1.0, axis) / count, scale=scale / count)


def _or_one(weight: Any) -> Any:
    return 1 if weight is None else weight


def _error_size(exponentials: Array) -> Array:
    """One that is subnormal in float32 has the error of the smallest normal number."""
    return np.asarray(np.maximum(np.abs(exponentials), 2.0**-126))


def _overflows(target: Array, has_logs: bool) -> Array:
    """In float32 an exponential becomes infinite before it is multiplied."""
    return np.asarray(has_logs & np.isfinite(target) & (target > np.log(np.finfo(np.float32).max)))


def _softplus(x: Array) -> Array:
    return np.asarray(np.logaddexp(0, x))


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


@reference
def mse_loss(x: Array, target: Array, reduction: int) -> Result:
    return reduced((x - target) ** 2, reduction)


@reference
def mse_loss_out(x: Array, target: Array, reduction: int) -> Result:
    terms = (x - target) ** 2
    return reduced(terms, reduction, axis=0 if terms.ndim else None)


@reference
def l1_loss(x: Array, target: Array, reduction: int) -> Result:
    return reduced(np.abs(x - target), reduction)


@reference
def soft_margin_loss(x: Array, target: Array, reduction: int) -> Result:
    terms = _softplus(-x * target)
    return reduced(terms, reduction, terms * (1 + np.abs(x * target)))


@reference
def smooth_l1_loss(x: Array, target: Array, reduction: int, beta: float) -> Result:
    distance = np.abs(x - target)
    terms = np.where(distance < beta, distance**2 / 2 / beta, distance - beta / 2)
    return reduced(terms, reduction)


@reference
def kl_div(x: Array, target: Array, reduction: int, has_logs: bool) -> Result:
    logs = target if has_logs else np.log(np.where(target == 0, 1, target))
    weights = np.exp(target) if has_logs else target
    sizes = (_error_size(weights) if has_logs else weights) * (np.abs(logs) + np.abs(x))
    undefined = np.broadcast_to(_overflows(target, has_logs), sizes.shape)
    loss = reduced(weights * (logs - x), reduction, sizes)
    return replace(loss, ignore=undefined if reduction == NONE else undefined.any())


@reference
def binary_cross_entropy(x: Array, target: Array, weight: Any, reduction: int) -> Result:
    logs = np.maximum(np.log(x), -100), np.maximum(np.log1p(-x), -100)
    return reduced(-(target * logs[0] + (1 - target) * logs[1]) * _or_one(weight), reduction)


@reference
def binary_cross_entropy_with_logits(
    x: Array, target: Array, weight: Any, positive: Any, reduction: int
) -> Result:
    terms = (1 - target) * _softplus(x) + _or_one(positive) * target * _softplus(-x)
    return reduced(terms * _or_one(weight), reduction)


def _chained(gradient: Array, slopes: Array, reduction: int, reach: Any = 0) -> Result:
    share = gradient / (max(slopes.size, 1) if reduction == MEAN else 1)
    return Result(share * slopes, scale=np.abs(share * reach))


def _of_difference(slope: Callable[..., Array]) -> Callable[..., Result]:
    return lambda g, x, target, reduction, *beta: _chained(g, slope(x - target, *beta), reduction)


reference.add(
    {
        "mse_loss_backward": _of_difference(lambda d: 2 * d),
        "l1_loss_backward": _of_difference(lambda d: np.sign(np.nan_to_num(d))),  # as PyTorch
        "smooth_l1_loss_backward": _of_difference(
            lambda d, beta: np.where(np.abs(d) < beta, d / beta, np.sign(d))
        ),
    }
)


@reference
def soft_margin_loss_backward(g: Array, x: Array, target: Array, reduction: int) -> Result:
    shares = _sigmoid(-x * target)
    sizes = target * _error_size(shares * (1 + np.abs(x * target)))
    return _chained(g, -target * shares, reduction, sizes)


@reference
def kl_div_backward(g: Array, x: Array, target: Array, reduction: int, has_logs: bool) -> Result:
    slopes = -(np.exp(target) if has_logs else target) * np.ones_like(x)
    values = _chained(g, slopes, reduction).values
    sizes = _chained(g, slopes, reduction, _error_size(slopes) if has_logs else slopes).scale
    undefined = np.broadcast_to(_overflows(target, has_logs), values.shape)
    added = tuple(range(values.ndim - x.ndim))
    return Result(values.sum(added), scale=sizes.sum(added), ignore=undefined.any(added))


@reference
def binary_cross_entropy_backward(
    g: Array, x: Array, target: Array, weight: Any, reduction: int
) -> Result:
    return _chained(g, _or_one(weight) * (x - target) / np.maximum(x * (1 - x), 1e-12), reduction)


@reference
def binary_cross_entropy_with_logits_backward(
    g: Array,
    x: Array,
    target: Array,
    weight: Any,
    positive: Any,
    reduction: int,
    *,
    call: CallFacts,
) -> Result:
    if "Target" in call.name:
        rise, fall = _or_one(positive) * _softplus(-x), _softplus(x)
    else:
        rise, fall = (1 - target) * _sigmoid(x), _or_one(positive) * target * _sigmoid(-x)
    weight = _or_one(weight)
    return _chained(g, weight * (rise - fall), reduction, weight * (rise + fall))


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
    # Autograd multiplies the gradient into each term, so an infinite one may cancel itself.
    sizes = (grad * x * (target.exp() if has_logs else 1)).abs().nan_to_num(0, 0)
    return Result(
        slopes if has_logs else slopes.masked_fill(target == 0, 0),
        scale=sizes.sum_to_size(target.shape) * 2.0**-29,  # where even float64 terms cancel
        any_nonfinite=grad.isinf().any(),
    )
