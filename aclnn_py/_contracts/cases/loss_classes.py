"""Families and references for the losses over a score for each class."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Fault,
    Gen,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
)
from aclnn_py._contracts.cases.activation_rows import log_softmax
from aclnn_py._contracts.cases.loss import MEAN, NONE, REDUCTIONS, SUM, reduced
from aclnn_py._contracts.cases.norm import call_with


def _nll_call(g: Gen, shape: Shape, reduction: int, /, **stated: Any) -> Sample:
    classes, samples = (shape[1], shape[:1] + shape[2:]) if len(shape) > 1 else (shape[0], ())
    drawn = {
        "gradOutput": g.tensor(samples if reduction == NONE else ()),
        "self": g.tensor(shape),
        "target": g.index(samples, classes, dtype=g.random.choice(["i64", ""])),
        "weight": g.random.choice([None, g.tensor((classes,), 0, 2)]),
        "reduction": reduction,
        "ignoreIndex": g.random.choice([-100, 0, 1]),
        "totalWeight": g.tensor((), 1, 9),
    }
    return call_with(g, drawn, stated)


@family(lead="self")
def nll(g: Gen) -> Samples:
    pixels: Shape = (2, 3) if g.constants["is_2d"] else ()
    shapes = [(*shape, *pixels) for shape in [(4, 3), (1, 1), (40, 5), (3, 70), (0, 3)]]
    for shape in (*shapes, (2, 3, 0, 2) if pixels else (4,)):
        for reduction in REDUCTIONS:
            yield _nll_call(g, shape, reduction)
    small, samples = shapes[0], (4, *pixels)
    ignored = g.values(np.full(samples, -100), "i64")
    yield _nll_call(g, small, MEAN, target=ignored, ignoreIndex=-100).always()
    outputs = {"out": small} if g.has("gradOutput") else {"out": (), "totalWeightOut": ()}
    for label in (3, -1):
        stray = g.values(np.full(samples, label), "i64")
        yield _nll_call(g, small, SUM, target=stray, **outputs).faults()
    for name in filter(g.has, ["target", "weight", "gradOutput", "totalWeight"]):
        yield _nll_call(g, small, NONE, **{name: g.index((7,), 2)}).refused("shape-mismatch")
    yield _nll_call(g, (2, 3, 4), SUM).refused("rank-mismatch")
    yield _nll_call(g, small, 3).refused("attribute-range")


def _picks(x: Array, target: Array, weight: Any, ignored: int) -> tuple[Array, int]:
    """The weight of each score in the loss, and the axis of the classes."""
    axis = min(x.ndim - 1, 1)
    weights = np.ones(x.shape[axis]) if weight is None else weight
    if ((target != ignored) & ((target < 0) | (target >= len(weights)))).any():
        raise Fault
    is_picked = (target[..., None] == np.arange(len(weights))) & (target[..., None] != ignored)
    return np.moveaxis(is_picked * weights, -1, axis), axis


@reference
def nll_loss(
    x: Array, target: Array, weight: Any, reduction: int, ignored: int
) -> tuple[Result, Result]:
    picks, axis = _picks(x, target, weight, ignored)
    terms, total = -np.where(picks, picks * x, 0).sum(axis), picks.sum()
    loss = reduced(terms, SUM if reduction == MEAN else reduction)
    if reduction == MEAN:
        loss = Result(loss.values / total, scale=loss.scale / total)
    return loss, Result(total * (reduction != NONE or x.ndim == 1))


@reference
def nll_loss_backward(
    g: Array, x: Array, target: Array, weight: Any, reduction: int, ignored: int, total: Array
) -> Array:
    picks, axis = _picks(x, target, weight, ignored)
    share = np.expand_dims(g, axis) if reduction == NONE else g / total ** (reduction == MEAN)
    return np.where(picks, -picks * share, 0)


@family
def multilabel(g: Gen) -> Samples:
    for shape in [(3, 4), (5,), (), (2, 40), (20, 1), (0, 3)]:
        for reduction in REDUCTIONS:
            labels = g.tensor(shape, -1, shape[-1] - 1 if shape else 0, whole=True)
            yield g.call(g.tensor(shape), labels, reduction)
    x = g.tensor((2, 3))
    for label in (3, -2):
        yield g.call(x, np.full((2, 3), label), SUM, out=(), isTarget=(2, 3)).faults()
    yield g.call(x, g.index((3,), 3), SUM).refused("shape-mismatch")
    yield g.call(x, g.index((2, 3), 3), 3).refused("attribute-range")
    yield g.call(g.tensor((2, 0)), g.index((2, 0), 1), SUM).refused("empty-axis")
    yield g.call(g.tensor((2, 3, 4)), g.index((2, 3, 4), 4), SUM).refused("rank-mismatch")


@reference
def multilabel_margin_loss(x: Array, target: Array, reduction: int) -> tuple[Result, Array]:
    scores, labels = np.atleast_1d(x, target)
    is_listed = np.cumprod(labels >= 0, -1).astype(bool)
    uses = (is_listed[..., None] & (labels[..., None] == np.arange(scores.shape[-1]))).sum(-2)
    margins = np.fmax(0, 1 - scores[..., :, None] + scores[..., None, :])  # NaN is no margin
    pairs = uses[..., :, None] * (uses == 0)[..., None, :]
    terms = np.where(pairs, margins * pairs, 0).sum((-2, -1)) / scores.shape[-1]
    return reduced(terms, reduction), (uses > 0).reshape(x.shape) * 1.0


@family
def labelled(g: Gen) -> Samples:
    for shape in (*g.shapes(2, 2), (2, 1100)):
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 1))
        yield g.call(g.tensor(shape), g.tensor((1, shape[1]), 0, 1))
    yield g.call(g.tensor((3, 7), 980, 1000), g.tensor((3, 7), 0, 1)).always()
    yield g.call(g.tensor((2, 3)), g.tensor((2, 4))).refused("broadcast")
    yield g.call(g.tensor((3,)), g.tensor((3,))).refused("rank-mismatch")


@reference(promote=True)
def softmax_cross_entropy_with_logits(x: Array, labels: Array) -> tuple[Result, Result]:
    logs = log_softmax(x, 1)
    loss = reduced(-labels * logs, SUM, np.abs(labels) * (1 - logs), axis=1)
    return loss, Result(np.exp(logs) - labels, scale=np.exp(logs) * (1 - logs) + np.abs(labels))


def _states(labels: Array, blank: int) -> Array:
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    return states


def _labels(targets: Array, lengths: list[int]) -> list[Array]:
    rows = targets if targets.ndim == 2 else np.split(targets, np.cumsum(lengths)[:-1])
    return [row[:length].reshape(length) for row, length in zip(rows, lengths, strict=True)]


def _alphas(logs: Array, labels: Array, steps: int, blank: int, shape: Shape) -> Array:
    """One sample's forward table, from a matrix of the moves between its states."""
    states = _states(labels, blank)
    gaps = np.subtract.outer(np.arange(len(states)), np.arange(len(states)))
    moves = (gaps == 0) | (gaps == 1) | (gaps == 2) & (states[:, None] != states)
    table, reached = np.full(shape, -np.inf), np.where(np.arange(len(states)) < 2, 0, -np.inf)
    for t in range(steps):
        row = table[t, : len(states)] = reached + logs[t, states]
        reached = np.logaddexp.reduce(np.where(moves, row, -np.inf), 1)
    return table


def _ctc_forward(
    logs: Array, targets: Array, steps: list[int], lengths: list[int], blank: int, width: int
) -> tuple[Array, Array]:
    batch = logs.reshape(len(logs), len(steps), -1)
    tables = [
        _alphas(batch[:, n], labels, steps[n], blank, (len(logs), width))
        for n, labels in enumerate(_labels(targets, lengths))
    ]
    ends = [
        np.logaddexp.reduce(table[t - 1, max(2 * length - 1, 0) :])
        if t
        else np.log(length == 0, dtype=float)
        for table, t, length in zip(tables, steps, lengths, strict=True)
    ]
    return -np.reshape(ends, logs.shape[1:-1]), np.array(tables)


def _ctc_call(g: Gen, shape: Shape, longest: int, /, **stated: Any) -> Sample:
    count, blank = (shape[1] if len(shape) == 3 else 1), g.random.choice([0, shape[-1] - 1])
    steps = [g.random.choice([shape[0], g.random.randint(1, shape[0])]) for _ in range(count)]
    lengths = [longest] + [g.random.randint(0, longest) for _ in range(count - 1)]
    targets = g.rng.integers(0, shape[-1] - 1, (count, longest + 1)) + (blank == 0)
    if g.random.random() < 0.5:
        targets = np.concatenate([row[:n] for row, n in zip(targets, lengths, strict=True)])
    logs = log_softmax(g.rng.uniform(-2, 2, shape), -1).astype(np.float32).astype(float)
    width = g.random.choice([2 * longest + 1, (2 * longest + 8) // 8 * 8])
    with np.errstate(divide="ignore"):
        losses, alphas = _ctc_forward(logs, targets, steps, lengths, blank, width)
    drawn = {
        "gradOut": g.tensor(losses.shape),
        "logProbs": logs if g.has("gradOut") else g.tensor(shape, high=0),
        "targets": g.values(targets, g.random.choice(["i32", "i64", "f32"])),
        "inputLengths": steps,
        "targetLengths": lengths,
        "negLogLikelihood": losses,
        "logAlpha": alphas,
        "blank": blank,
        "zeroInfinity": g.random.random() < 0.5,
        "negLogLikelihoodOut": losses.shape,
        "logAlphaOut": alphas.shape,
    }
    return call_with(g, drawn, stated)


@family(lead="logProbs")
def ctc(g: Gen) -> Samples:
    for shape in [(6, 2, 4), (1, 1, 2), (5, 3), (3, 4, 3), (20, 3, 9)]:
        for longest in (2, 0, 1, 5):
            yield _ctc_call(g, shape, longest)
    for stated, rule in [
        ({"blank": 4}, "attribute-range"),
        ({"inputLengths": [7, 1]}, "attribute-range"),
        ({"targetLengths": [-1, 1]}, "attribute-range"),
        ({"targetLengths": [99, 1]}, "attribute-range"),
        ({"inputLengths": [6]}, "array-length"),
        ({"targets": g.index((3, 2), 4)}, "shape-mismatch"),
        ({"targets": g.index((9,), 4)}, "shape-mismatch"),
        ({"logProbs": g.tensor((6,))}, "rank-mismatch"),
        ({"logProbs": g.tensor((6, 2, 0))}, "empty-axis"),
    ]:
        yield _ctc_call(g, (6, 2, 4), 2, **stated).refused(rule)  # type: ignore[arg-type]
    yield _ctc_call(
        g, (6, 2, 4), 2, targets=g.values(np.full((2, 2), 4), "i64"), out=(6, 2, 4)
    ).faults()


@reference
def ctc_loss(
    logs: Array,
    targets: Array,
    steps: list[int],
    lengths: list[int],
    blank: int,
    _: bool,
    *,
    call: CallFacts,
) -> tuple[Result, ...]:
    width = call.shapes["logAlphaOut"][-1]
    results = _ctc_forward(logs, targets.astype(int), steps, lengths, blank, width)
    return tuple(Result(values, scale=np.full(values.shape, len(logs))) for values in results)


@reference
def ctc_loss_backward(
    g: Array,
    logs: Array,
    targets: Array,
    steps: list[int],
    lengths: list[int],
    losses: Array,
    alphas: Array,
    blank: int,
    zeroes: bool,
) -> Result:
    batch = logs.reshape(len(logs), len(steps), -1)
    g, losses, values = g.reshape(len(steps)), losses.reshape(len(steps)), np.zeros(batch.shape)
    for n, labels in enumerate(_labels(targets.astype(int), lengths)):
        own, states = batch[: steps[n], n], _states(labels, blank)
        # The paths from a state on are those up to it of the reversed problem.
        betas = _alphas(own[::-1], labels[::-1], steps[n], blank, (steps[n], len(states)))
        paths = alphas[n, : steps[n], : len(states)] + betas[::-1, ::-1] - own[:, states]
        shares = np.exp(paths + losses[n]) @ np.eye(logs.shape[-1])[states]
        values[: steps[n], n] = (
            0 if zeroes and losses[n] == np.inf else (np.exp(own) - shares) * g[n]
        )
    reach = np.abs(g) * (len(logs) + np.nan_to_num(losses, posinf=0))
    return Result(
        values.reshape(logs.shape),
        scale=(reach[:, None] * np.ones(batch.shape)).reshape(logs.shape),
    )
