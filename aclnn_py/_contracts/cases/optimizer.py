"""Families and references for the steps of an optimizer."""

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


def _adam_call(g: Gen, shape: Shape, amsgrad: bool, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = {
        "varRef": g.tensor(shape),
        "mRef": g.tensor(shape),
        "vRef": g.tensor(shape, 0, 4),
        "maxGradNormOptionalRef": g.tensor(shape, 0, 4) if amsgrad else None,
        "grad": g.tensor(shape),
        "step": g.tensor(g.random.choice([(), (1,)]), 0, g.random.choice([0, 9, 5000]), whole=True),
        "lr": g.random.choice([2**-10, 0.5]),
        "beta1": g.random.choice([0.875, 0.0]),
        "beta2": 1 - 2**-10,
        "weightDecay": g.random.choice([0.0, 0.125]),
        "eps": 2**-27,
        "amsgrad": amsgrad,
        "maximize": g.random.random() < 0.5,
    }
    return g.call(**drawn | stated)


@family(lead="varRef")
def adam(g: Gen) -> Samples:
    for shape in (*g.shapes(), (70_000,)):
        for amsgrad in (False, True):
            yield _adam_call(g, shape, amsgrad)
    for name in ("mRef", "vRef", "maxGradNormOptionalRef", "grad", "step"):
        yield _adam_call(g, (2, 3), True, **{name: g.tensor((3,))}).refused("shape-mismatch")
    yield _adam_call(g, (2, 3), True, maxGradNormOptionalRef=None).refused("null-argument")


@reference
def adam_w(
    var: Array, mean: Array, square: Array, peak: Any, gradient: Array, done: Array, *settings: Any
) -> tuple[Any, ...]:
    rate, beta1, beta2, decay, eps, amsgrad, maximize = settings
    if amsgrad and peak is None:
        raise Refused("null-argument")
    step, gradient = done.item() + 1, -gradient if maximize else gradient
    reach = np.abs(mean) + np.abs(gradient)
    mean = beta1 * mean + (1 - beta1) * gradient
    square = beta2 * square + (1 - beta2) * gradient**2
    peak = np.maximum(peak, square) if amsgrad else peak
    gain = (
        rate
        / (1 - beta1**step)
        / (np.sqrt((peak if amsgrad else square) / (1 - beta2**step)) + eps)
    )
    moved = Result(var * (1 - rate * decay) - gain * mean, scale=np.abs(var) + gain * reach)
    # The square of such a gradient is infinite in float32, and so the step is zero.
    overflows = np.isfinite(gradient) & (gradient**2 > np.finfo(np.float32).max)
    moved.ignore = overflows
    return (
        moved,
        Result(mean, scale=reach),
        *(each if each is None else Result(each, ignore=overflows) for each in (square, peak)),
    )


@family(lead="scaledGrads")
def scaled(g: Gen) -> Samples:
    factor = g.tensor((1,), 0.25, 2)
    for shape in (*g.shapes(), (70_000,)):
        for found in (0.0, 1.0):
            yield g.call([g.tensor(shape), g.tensor((3,))], np.array([found]), factor)
        yield g.call([g.tensor(shape, special=True), g.tensor((3,))], np.zeros(()), factor)
    yield g.call([g.tensor((2,))] * 69 + [np.array([1, np.nan])], np.zeros(1), factor).always()
    yield g.call([g.tensor((3,))], g.tensor((2,)), factor).refused("shape-mismatch")
    yield g.call([g.tensor((3,))], np.zeros(1), g.tensor((2,))).refused("shape-mismatch")
    yield g.call([], np.zeros(1), factor).refused("list-length")


@reference
def unscale(gradients: list[Array], found: Array, factor: Array) -> tuple[list[Array], Array]:
    is_finite = all(np.isfinite(each).all() for each in gradients)
    return [each * factor.item() for each in gradients], found if is_finite else np.ones_like(found)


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
