"""CrossEntropyLoss and its gradient."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, family, reference

IGNORED = -100


def _call(g: Gen, rows: int, classes: int, /, **stated: Any) -> Sample:
    ignored = g.random.choice([IGNORED, 1])
    target = np.where(g.rng.random(rows) < 0.2, ignored, g.rng.integers(0, max(classes, 1), rows))
    target[:1] = 0  # so that a mean has a term
    drawn: dict[str, Any] = {
        "target": target,
        "weight": g.random.choice([None, g.tensor((classes,), 0.125, 1)]),
        "ignoreIndex": ignored,
    }
    if g.has("x"):
        drawn["x"] = g.tensor((rows, classes))
    else:
        drawn["logProb"] = g.tensor((rows, classes), -6, 0)
        drawn["gradLoss"] = g.tensor((rows if stated.get("reduction") == "none" else 1,))
    return g.call(**drawn | stated)


@family
def cross_entropy_cases(g: Gen) -> Samples:
    sizes = [(3, 5), (1, 1), (70, 33), (2, 1100), (0, 4)]
    for size, reduction, smoothing in itertools.product(sizes, ("mean", "sum", "none"), (0, 0.25)):
        yield _call(g, *size, reduction=reduction, labelSmoothing=float(smoothing))
    wrong: list[tuple[dict[str, Any], str]] = [
        ({"reduction": "max"}, "attribute-range"),
        ({"labelSmoothing": 1.5}, "attribute-range"),
        ({"target": np.zeros(2, int)}, "shape-mismatch"),
        ({"weight": np.ones(4)}, "shape-mismatch"),
        ({"x" if g.has("x") else "logProb": g.tensor((3,))}, "rank-mismatch"),
    ]
    for stated, rule in wrong:
        yield _call(g, 3, 5, **stated).refused(rule)
    yield _call(g, 3, 0).refused("empty-axis")
    yield _call(g, 3, 5, lseSquareScaleForZloss=0.5).refused("option-unsupported").shim_only()
    outputs = {"lossOut": (1,), "logProbOut": (2, 5)} if g.has("x") else {"xGradOut": (2, 5)}
    yield _call(g, 2, 5, target=np.array([0, 5]), **outputs).faults()


def _labels(
    classes: int, target: Array, weight: Any, reduction: str, ignored: int, smoothing: float
) -> tuple[Array, Any]:
    """What each log-probability is multiplied by, and what their sum is divided by."""
    weight = np.ones(classes) if weight is None else weight
    counts = target[:, None] != ignored
    hits = (target[:, None] == np.arange(classes)) & counts
    labels = weight * ((1 - smoothing) * hits + smoothing / classes * counts)
    return labels, (weight * hits).sum() if reduction == "mean" else np.float64(1)


@reference
def cross_entropy_loss(x: Array, target: Array, *settings: Any) -> tuple[Result | None, ...]:
    labels, divisor = _labels(x.shape[1], target, *settings[:4])
    shifted = x - x.max(1, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    terms, reach = (np.where(labels != 0, labels * part, 0).sum(1) for part in (-logs, 1 - logs))
    if settings[1] != "none":
        terms, reach = terms.sum(keepdims=True) / divisor, reach.sum(keepdims=True) / divisor
    return Result(terms, scale=reach), Result(logs, scale=1 - logs), None, None


@reference
def cross_entropy_loss_grad(
    grad: Array, logs: Array, target: Array, weight: Any, _z: Any, _lse: Any, *settings: Any
) -> Result:
    labels, divisor = _labels(logs.shape[1], target, weight, *settings[:3])
    factor = grad.reshape(-1, 1) / divisor
    pushed = np.exp(logs) * labels.sum(1, keepdims=True)
    grads = np.where(target[:, None] == settings[1], 0, factor * (pushed - labels))
    return Result(grads, scale=np.abs(factor) * (pushed + labels))


@family(lead="logitsMax")
def loss_from_statistics_cases(g: Gen) -> Samples:
    def call(rows: int, /, **stated: Any) -> Sample:
        drawn = dict.fromkeys(["logitsMax", "predictedLogits"], g.tensor((rows,)))
        return g.call(**drawn | {"sumExpLogits": g.tensor((rows,), 1, 9)} | stated)

    for rows, classes in [(3, 5), (1, 1), (70, 33), (0, 4)]:
        yield call(rows, vocabParallelLogits=g.tensor((rows, classes)))
        yield call(rows)
    yield call(3, sumExpLogits=g.tensor((2,))).refused("shape-mismatch")
    yield call(3, vocabParallelLogits=g.tensor((2, 5))).refused("shape-mismatch")
    yield call(3, labelSmoothing=0.5).refused("option-unsupported").shim_only()


@reference
def loss_from_statistics(peak: Array, total: Array, own: Array, *rest: Any) -> tuple[Result, Any]:
    logits = rest[-1]
    shares = None if logits is None else np.exp(logits - peak[:, None]) / total[:, None]
    return Result(np.log(total) - own, scale=np.abs(own)), shares
