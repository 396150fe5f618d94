"""Norms with a cast or an activation after them."""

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
from aclnn_py._contracts.cases.norm import add_rms_norm


@reference
def add_rms_norm_cast(*arguments: Any, call: CallFacts) -> tuple[Any, ...]:
    y, rstd, total = add_rms_norm(*arguments, call=call)
    assert y is not None
    return replace(y, dtype="f32"), y, rstd, total


def _call(g: Gen, shape: Shape, groups: int, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = {"numGroups": groups, "swishScale": g.random.choice([1.0, 1.75])}
    drawn |= dict.fromkeys(["x", "dy"], g.tensor(shape))
    drawn |= dict.fromkeys(["gamma", "beta"], g.tensor(shape[1:2], -2, 2))
    drawn["mean"] = g.tensor((shape[0], max(groups, 1)), -1, 1)
    drawn["rstd"] = g.tensor((shape[0], max(groups, 1)), 0.25, 1)
    for flag in ("activateSwish", "dgammaIsRequire", "dbetaIsRequire"):
        drawn[flag] = g.random.random() < 0.8
    return g.call(**{name: value for name, value in drawn.items() if g.has(name)} | stated)


@family(lead="x")
def swished_groups(g: Gen) -> Samples:
    for shape in [(2, 6, 5), (3, 6), (2, 12, 3, 7), (1, 6, 2, 2, 70), (0, 6, 2)]:
        for groups in (1, 2, 3):
            yield _call(g, shape, groups)
    for groups in (0, 4):
        yield _call(g, (2, 6, 5), groups).refused("attribute-range")
    for name in filter(g.has, ("gamma", "beta", "dy", "mean")):
        stated: dict[str, Any] = {name: g.tensor((5,))}
        yield _call(g, (2, 6, 5), 2, **stated).refused("shape-mismatch")
    yield _call(g, (2, 6, 5), 2, dataFormat="NHWC").refused("option-unsupported").shim_only()


def _grouped(x: Array, gamma: Array, beta: Array, groups: int) -> tuple[Array, Array, Array]:
    """With the axes sample, group, channel and position."""
    area = int(np.prod(x.shape[2:]))
    x = x.reshape(len(x), groups, len(gamma) // groups, area)
    return x, gamma.reshape(groups, -1, 1), beta.reshape(groups, -1, 1)


def _mean(x: Array) -> Array:
    return np.asarray(x.mean((2, 3), keepdims=True))


@reference
def group_norm_swish(given: Array, *rest: Any) -> tuple[Result, Result, Array]:
    x, gamma, beta = _grouped(given, *rest[:3])
    eps, activates, scale = rest[4:]
    mean, size = _mean(x), _mean(np.abs(x))
    rstd = 1 / np.sqrt(_mean((x - mean) ** 2) + eps)
    y = (x - mean) * rstd * gamma + beta
    reach = (np.abs(x) + size) * rstd * np.abs(gamma) + np.abs(beta)
    y = y / (1 + np.exp(-scale * y)) if activates else y
    out = Result(y.reshape(given.shape), scale=reach.reshape(given.shape))
    return out, Result(mean[..., 0, 0], scale=size[..., 0, 0]), rstd[..., 0, 0]


@reference
def group_norm_swish_grad(
    dy: Array, mean: Array, rstd: Array, given: Array, *rest: Any
) -> tuple[Result | None, ...]:
    x, gamma, beta = _grouped(given, *rest[:3])
    scale, wants_gamma, wants_beta = rest[4:]
    dy, mean, rstd = dy.reshape(x.shape), mean[..., None, None], rstd[..., None, None]
    unit, span = (x - mean) * rstd, (np.abs(x) + np.abs(mean)) * rstd
    y = scale * (unit * gamma + beta)
    gate = 1 / (1 + np.exp(-y))
    dz, size = dy * gate * (1 + y * (1 - gate)), np.abs(dy)
    pull, reach = dz * gamma, size * np.abs(gamma)
    dx = rstd * (pull - _mean(pull) - unit * _mean(pull * unit))
    dx_reach = rstd * (reach + _mean(reach) + span * _mean(reach * span))

    def total(terms: Array, sizes: Array) -> Result:
        return Result(terms.sum((0, 3)).ravel(), scale=sizes.sum((0, 3)).ravel())

    return (
        Result(dx.reshape(given.shape), scale=dx_reach.reshape(given.shape)),
        total(dz * unit, size * span) if wants_gamma else None,
        total(dz, size) if wants_beta else None,
    )
