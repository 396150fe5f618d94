"""Families and references for the norms that have a weight for each channel."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases.norm import (
    MASKS,
    Results,
    average,
    call_with,
    input_gradient,
    masked,
    moments,
    normalised,
    weight_gradients,
)


def _others(x: Array) -> Shape:
    return (0, *range(2, x.ndim))


def _per_channel(x: Array, values: Any, otherwise: float = 0) -> Array:
    values = np.full(x.shape[1], otherwise) if values is None else values
    return np.reshape(values, (x.shape[1],) + (1,) * (x.ndim - 2))


def _grouped_call(g: Gen, shape: Shape, groups: int, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = {
        "N": shape[0],
        "C": shape[1],
        "HxW": math.prod(shape[2:]),
        "group": groups,
        "eps": g.random.choice([1e-5, 0.5]),
        "mean": g.tensor((shape[0], groups), -1, 1, unbounded=True),
        "rstd": g.tensor((shape[0], groups), 0.25, 2),
        "outputMask": g.random.choice([MASKS[0], g.random.choice(MASKS)]),
        "activateSilu": g.has("activateSilu") and g.fixed("activateSilu", g.random.random() < 0.5),
    }
    drawn |= dict.fromkeys(["self", "input", "gradOut"], g.tensor(shape))
    for name in ("gamma", "beta"):
        drawn[name] = g.random.choice([None, g.tensor(shape[1:2]), g.tensor(shape[1:2])])
    return call_with(g, drawn, stated)


@family
def grouped(g: Gen) -> Samples:
    for shape in ((2, 6, 3, 3), *g.shapes(min_rank=2), (2, 4, 0), (3, 32, 30, 30)):
        for groups in [count for count in (1, 2, 3, 4, 5, 32) if shape[1] % count == 0]:
            yield _grouped_call(g, shape, groups)
    for groups in (0, -2, 4):
        yield _grouped_call(g, (2, 6, 3), 2, group=groups).refused("attribute-range")
    wrong: dict[str, Any] = {"N": 3, "C": 2, "HxW": 4}
    wrong |= dict.fromkeys(["gamma", "beta", "gradOut", "mean", "rstd"], g.tensor((5,)))
    for name in filter(g.has, wrong):
        yield _grouped_call(g, (2, 6, 3), 2, **{name: wrong[name]}).refused("shape-mismatch")
    flat = g.tensor((6,))
    yield _grouped_call(g, (2, 6), 2, self=flat, input=flat).refused("rank-mismatch")


def _in_groups(x: Array, groups: int) -> Array:
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _group_weights(values: Any, groups: int) -> Any:
    return None if values is None else values.reshape(groups, len(values) // groups, 1)


def _reshaped(result: Result, shape: Shape) -> Result:
    scale = np.reshape(np.asarray(result.scale), shape)
    mask = np.broadcast_to(np.asarray(result.any_nonfinite, bool), result.values.shape)
    values, mask = result.values.reshape(shape), mask.reshape(shape)
    return Result(values, dtype=result.dtype, scale=scale, any_nonfinite=mask)


@reference
def group_norm_silu(
    x: Array, gamma: Any, beta: Any, groups: int, eps: float, activates: bool
) -> Results:
    rows = _in_groups(x, groups)
    mean, variance = moments(rows, (2, 3))
    rstd = 1 / np.sqrt(variance + eps)
    y = normalised(rows, mean, rstd, _group_weights(gamma, groups), _group_weights(beta, groups))
    if activates:
        y.values = y.values / (1 + np.exp(-y.values))
    reach = average(np.abs(rows), (2, 3))[..., 0, 0]
    return _reshaped(y, x.shape), Result(mean[..., 0, 0], scale=reach), Result(rstd[..., 0, 0])


@reference
def group_norm(x: Array, gamma: Any, beta: Any, *rest: Any) -> Results:
    groups, eps = rest[-2:]
    return group_norm_silu(x, gamma, beta, groups, eps, False)


@reference(lead="input")
def group_norm_backward(
    dy: Array, x: Array, mean: Array, rstd: Array, gamma: Any, *rest: Any, call: CallFacts
) -> Results:
    groups, mask = rest[-2:]
    weighted = _in_groups(dy * _per_channel(x, gamma, 1), groups)
    given = _in_groups(x, groups), mean[..., None, None], rstd[..., None, None]
    dx = _reshaped(input_gradient(weighted, *given, (2, 3)), x.shape)
    dtype = call.dtypes.get("gamma", call.dtype)
    sums = weight_gradients(_in_groups(dy, groups), *given, (0, 3), dtype)
    return masked((dx, *(_reshaped(each, x.shape[1:2]) for each in sums)), mask)


@family
def instance(g: Gen) -> Samples:
    for shape in g.shapes(4, 4):
        for layout, axis in [("NCHW", 1), ("NHWC", 3)]:
            weight = g.tensor((shape[axis],))
            yield g.call(g.tensor(shape), weight, weight, layout, 1e-5)
    x, weight = g.tensor((2, 3, 4, 5)), g.tensor((3,))
    yield g.call(x, weight, weight, "NHWC", 1e-5).refused("shape-mismatch")
    yield g.call(x, weight, weight, "NCL", 1e-5).refused("attribute-range")
    yield g.call(g.tensor((2, 3, 4)), weight, weight, "NCHW", 1e-5).refused("rank-mismatch")


@reference
def instance_norm(x: Array, gamma: Array, beta: Array, layout: str, eps: float) -> Results:
    axes: Shape = (1, 2)
    if layout == "NCHW":
        axes, gamma, beta = (2, 3), _per_channel(x, gamma), _per_channel(x, beta)
    mean, variance = moments(x, axes)
    y = normalised(x, mean, 1 / np.sqrt(variance + eps), gamma, beta)
    return y, Result(mean, scale=average(np.abs(x), axes)), Result(variance)


def _batch_call(g: Gen, shape: Shape, training: bool, /, **stated: Any) -> Sample:
    channels = shape[1:2]
    drawn: dict[str, Any] = {
        "input": g.tensor(shape),
        "gradOut": g.tensor(shape),
        "training": training,
        "momentum": g.random.choice([0.1, 1.0]),
        "eps": g.random.choice([1e-5, 0.5]),
        "counter": g.tensor((3,), 1, 30, whole=True, dtype="i32"),
        "outputMask": g.random.choice([MASKS[0], g.random.choice(MASKS)]),
    }
    drawn |= dict(zip(["inputG", "weightG", "biasG"], drawn["outputMask"], strict=True))
    drawn |= dict.fromkeys(
        ["mean", "runningMean", "saveMean", "sumDy", "sumDyXmu"], g.tensor(channels)
    )
    drawn |= dict.fromkeys(["invstd", "runningVar", "saveInvstd"], g.tensor(channels, 0.25, 2))
    for name in ("weight", "bias"):
        drawn[name] = g.random.choice([None, g.tensor(channels), g.tensor(channels)])
    if training and g.random.random() < 0.3:
        drawn |= {"runningMean": None, "runningVar": None}
    return g.call(**{param.name: (drawn | stated)[param.name] for param in g.inputs})


@family(lead="input")
def batch(g: Gen) -> Samples:
    for shape in ((2, 3, 4, 4), (3, 2, 130), *g.shapes(min_rank=2), (4, 20, 30, 30)):
        for training in (True, False):
            yield _batch_call(g, shape, training)
    offset = g.tensor((5, 2, 9), 1000, 1008)
    yield _batch_call(g, (5, 2, 9), True, input=offset).always()
    yield _batch_call(g, (2, 3), True, input=g.tensor((3,))).refused("rank-mismatch")
    for name in (param.name for param in g.inputs if param.kind == "tensor"):
        training = not name.startswith("running")
        if name not in ("input", "counter"):
            yield _batch_call(g, (2, 3), training, **{name: g.tensor((4,))}).refused(
                "shape-mismatch"
            )
        if name.startswith(("running", "save")):
            yield _batch_call(g, (2, 3), training, **{name: None}).refused("null-argument")


def _statistics(mean: Array, variance: Array, eps: float, reach: Array) -> tuple[Result, Result]:
    rstd = 1 / np.sqrt(variance + eps)
    return Result(mean.ravel(), dtype="f32", scale=reach.ravel()), Result(rstd.ravel(), dtype="f32")


def _moved(running: Any, current: Array, momentum: float) -> Result | None:
    if running is None:
        return None
    values = (1 - momentum) * running + momentum * current.ravel()
    return Result(values, scale=np.abs(running) + np.abs(current.ravel()))


@reference
def batch_norm_stats(x: Array, eps: float) -> Results:
    return _statistics(*moments(x, _others(x)), eps, average(np.abs(x), _others(x)))


@reference
def batch_norm_elemt(x: Array, gamma: Any, beta: Any, mean: Array, rstd: Array, _: float) -> Result:
    mean, rstd, beta = (_per_channel(x, values) for values in (mean, rstd, beta))
    return normalised(x, mean, rstd, _per_channel(x, gamma, 1), beta)


@reference
def batch_norm(
    x: Array,
    gamma: Any,
    beta: Any,
    means: Any,
    variances: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Results:
    if not training and (means is None or variances is None):
        raise Refused("null-argument")
    mean, variance = moments(x, _others(x)) if training else (means, variances)
    saved = _statistics(mean, variance, eps, average(np.abs(x), _others(x)))
    y = batch_norm_elemt(x, gamma, beta, saved[0].values, saved[1].values, eps)
    if not training:
        return means, variances, y, None, None
    saved = saved[0], Result(variance.ravel(), dtype="f32")
    if not x.size:  # nothing settles the statistics of an empty batch
        for each in saved:
            each.ignore = np.ones(x.shape[1], bool)
        return means, variances, y, *saved
    count = np.float64(x.size // x.shape[1])
    unbiased = variance * count / (count - 1)
    return _moved(means, mean, momentum), _moved(variances, unbiased, momentum), y, *saved


@reference
def batch_norm_backward(
    dy: Array,
    x: Array,
    gamma: Any,
    means: Any,
    variances: Any,
    mean: Any,
    variance: Any,
    training: bool,
    eps: float,
    mask: list[bool],
) -> Results:
    if any(each is None for each in ((mean, variance) if training else (means, variances))):
        raise Refused("null-argument")
    if not training:
        mean, variance = means, variances
    rstd = 1 / np.sqrt(variance + eps)
    given = x, _per_channel(x, mean), _per_channel(x, rstd), _others(x)
    weighted = dy * _per_channel(x, gamma, 1)
    dx = input_gradient(weighted, *given) if training else Result(weighted * given[2])
    return masked((dx, *weight_gradients(dy, *given)), mask)


@reference
def batch_norm_reduce_backward(
    dy: Array, x: Array, mean: Array, rstd: Array, _: Any, *wanted: bool
) -> Results:
    mean, rstd = _per_channel(x, mean), _per_channel(x, rstd)
    products, sums = weight_gradients(dy, x, mean, np.ones(1), _others(x))
    gradients = weight_gradients(dy, x, mean, rstd, _others(x))
    return masked((sums, products, *gradients), [wanted[0], *wanted])


@reference
def batch_norm_elemt_backward(
    dy: Array,
    x: Array,
    mean: Array,
    rstd: Array,
    gamma: Any,
    sums: Array,
    products: Array,
    counts: Array,
) -> Result:
    mean, rstd, sums, products = (_per_channel(x, each) for each in (mean, rstd, sums, products))
    gain = rstd * _per_channel(x, gamma, 1)
    offset, slope = sums / counts.sum(), products / counts.sum() * rstd**2
    reach = np.abs(dy) + np.abs(offset) + np.abs(slope * (x - mean))
    values = (dy - offset - slope * (x - mean)) * gain
    # An infinite weight may be multiplied into each term, and then they cancel.
    return Result(values, scale=reach * np.abs(gain), any_nonfinite=np.isinf(gain))


@family
def gathered(g: Gen) -> Samples:
    def call(devices: int, channels: int, /, **stated: Any) -> Sample:
        drawn = {
            "input": g.tensor((2, channels, 3)),
            "mean": g.tensor((devices, channels)),
            "invstd": g.tensor((devices, channels), 0.25, 2),
            "runningMean": g.tensor((channels,)),
            "runningVar": g.tensor((channels,), 0.25, 2),
            "counts": g.tensor((devices,), 2, 50, whole=True),
        }
        return call_with(g, drawn | {"momentum": 0.1, "eps": 1e-3}, stated)

    for devices, channels in [(2, 3), (1, 1), (8, 40), (40, 2), (2, 0)]:
        yield call(devices, channels)
        yield call(devices, channels, runningMean=None, runningVar=None)
    yield call(3, 2, counts=g.values([4, 0, 5], "i32")).always()
    for name in ("mean", "invstd", "runningMean", "runningVar", "counts"):
        yield call(2, 3, **{name: g.tensor((5,))}).refused("shape-mismatch")
    yield call(2, 3, counts=g.tensor((2, 1))).refused("rank-mismatch")


@reference(lead="mean")
def batch_norm_gather_stats_with_counts(
    _: Array,
    mean: Array,
    rstd: Array,
    means: Any,
    variances: Any,
    momentum: float,
    eps: float,
    counts: Array,
) -> Results:
    count = counts.sum()
    mean, rstd, counts = (each[counts != 0] for each in (mean, rstd, counts))
    joint = counts @ mean / count
    variance = counts @ (rstd**-2 - eps + (mean - joint) ** 2) / count
    return (
        _moved(means, joint, momentum) if counts.size else means,
        _moved(variances, variance * count / (count - 1), momentum) if counts.size else variances,
        *_statistics(joint, variance, eps, counts @ np.abs(mean) / count),
    )


@family
def channel_sums_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2):
        yield g.call(g.tensor(shape))
    yield g.call(g.tensor((3,))).refused("rank-mismatch")


@reference
def channel_sums(x: Array) -> tuple[Result, Array]:
    others = (0, *range(2, x.ndim))
    return Result(x.sum(others), scale=np.abs(x).sum(others)), np.square(x).sum(others)
