"""Adam with its settings in tensors, and SGD."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)

SETTINGS = {
    "beta1Power": (0.25, 0.75),
    "beta2Power": (0.25, 0.75),
    "lr": (0.125, 0.5),
    "weightDecay": (0, 0.25),
    "beta1": (0.5, 0.875),
    "beta2": (0.5, 0.875),
    "epsilon": (2**-10, 2**-4),
}


def _adam(g: Gen, shape: Shape, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = dict.fromkeys(["varRef", "mRef", "grad"], g.tensor(shape))
    drawn |= dict.fromkeys(["vRef", "maxGradNorm"], g.tensor(shape, 0, 4))
    drawn |= {name: g.tensor(g.random.choice([(), (1,)]), *ends) for name, ends in SETTINGS.items()}
    for flag in ("useLocking", "useNesterov", "amsgrad", "maximize"):
        drawn[flag] = g.random.random() < 0.5
    return g.call(**{name: value for name, value in drawn.items() if g.has(name)} | stated)


@family(lead="varRef")
def adam_by_powers(g: Gen) -> Samples:
    for shape in [*g.shapes(), *g.shapes()]:
        yield _adam(g, shape)
    for name in ("mRef", "vRef", "grad", "lr", "beta1Power"):
        stated: dict[str, Any] = {name: g.tensor((3,))}
        yield _adam(g, (2, 3), **stated).refused("shape-mismatch")
    if g.has("amsgrad"):
        yield _adam(g, (2, 3), amsgrad=True, maxGradNorm=None).refused("null-argument")
        yield _adam(g, (2, 3), amsgrad=True, maxGradNorm=g.tensor((3,))).refused("shape-mismatch")


@reference
def apply_adam(var: Array, mean: Array, square: Array, *rest: Any) -> tuple[Result, Result, Array]:
    power1, power2, rate, beta1, beta2, eps = (each.reshape(()) for each in rest[:6])
    grad, _, looks_ahead = rest[6:]
    reach = np.abs(mean) + np.abs(grad)
    mean, square = beta1 * mean + (1 - beta1) * grad, beta2 * square + (1 - beta2) * grad**2
    gain = rate * np.sqrt(1 - power2) / (1 - power1) / (np.sqrt(square) + eps)
    moved = var - gain * (beta1 * mean + (1 - beta1) * grad if looks_ahead else mean)
    return Result(moved, scale=np.abs(var) + gain * reach), Result(mean, scale=reach), square


@reference
def apply_adam_w(
    var: Array, mean: Array, square: Array, *rest: Any
) -> tuple[Result, Result, Array]:
    power1, power2, rate, decay, beta1, beta2, eps = (each.reshape(()) for each in rest[:7])
    grad, peak, amsgrad, maximizes = rest[7:]
    if amsgrad and peak is None:
        raise Refused("null-argument")
    reach = np.abs(mean) + np.abs(grad)
    mean = beta1 * mean + (1 - beta1) * (-grad if maximizes else grad)
    square = beta2 * square + (1 - beta2) * grad**2
    spread = np.sqrt((np.maximum(peak, square) if amsgrad else square) / (1 - power2 * beta2))
    gain = rate / (1 - power1 * beta1) / (spread + eps)
    moved = Result(var * (1 - rate * decay) - gain * mean, scale=np.abs(var) + gain * reach)
    return moved, Result(mean, scale=reach), square


def _sgd(g: Gen, shapes: list[Shape], /, **stated: Any) -> Sample:
    lists = ("paramsRef", "gradsRef", "momentumBuffersRef")
    drawn: dict[str, Any] = {name: [g.tensor(shape) for shape in shapes] for name in lists}
    drawn["gradScale"] = g.random.choice([None, g.tensor((), 2, 8, dtype="f32")])
    drawn |= {name: g.random.choice([0.0, 0.125]) for name in ("weightDecay", "dampening")}
    drawn |= {name: g.random.random() < 0.4 for name in ("nesterov", "maximize", "isFirstStep")}
    return g.call(**drawn | {"momentum": 0.875, "lr": 0.25} | stated)


@family(lead="paramsRef")
def sgd(g: Gen) -> Samples:
    for shape, more in itertools.product(g.shapes(), ([], [(3,), ()])):
        yield _sgd(g, [shape, *more])
    yield _sgd(g, [(2, 3)], momentumBuffersRef=None, momentum=0.0)
    yield _sgd(g, []).refused("list-length")
    for name in ("gradsRef", "momentumBuffersRef"):
        stated: dict[str, Any] = {name: [g.tensor((3,))]}
        yield _sgd(g, [(3,), (3,)], **stated).refused("list-length")
        yield _sgd(g, [(2,)], **stated).refused("shape-mismatch")


@reference
def fused_sgd(
    parameters: list[Array], grads: list[Array], buffers: Any, scale: Any, *settings: Any
) -> tuple[list[Any], list[Array], list[Any] | None]:
    decay, momentum, rate, dampening, nesterov, maximizes, is_first = settings
    grads = grads if scale is None else [grad / scale.reshape(()) for grad in grads]
    moved, velocities = [], []
    for at, (parameter, grad) in enumerate(zip(parameters, grads, strict=True)):
        step = (-grad if maximizes else grad) + (decay * parameter if decay else 0)
        reach = np.abs(parameter) + np.abs(grad)
        if buffers:
            velocity = step if is_first else momentum * buffers[at] + (1 - dampening) * step
            velocities.append(Result(velocity, scale=reach))
            step = step + momentum * velocity if nesterov else velocity
        moved.append(Result(parameter - rate * step, scale=reach))
    return moved, grads, velocities or None
