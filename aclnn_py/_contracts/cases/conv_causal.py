"""The masked causal convolution."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference


def _call(g: Gen, shape: Shape, taps: int, /, **stated: Any) -> Sample:
    drawn = {"x": g.tensor(shape), "weight": g.tensor((taps, shape[-1]))}
    drawn |= {"gradOutput": g.tensor(shape)} if g.has("gradOutput") else {}
    return g.call(**drawn | stated)


@family(lead="x")
def causal(g: Gen) -> Samples:
    for shape in [(5, 2, 3), (1, 1, 64), (2, 3, 1), (40, 2, 17), (0, 2, 3)]:
        for taps in (3, 1, 4):
            yield _call(g, shape, taps)
            yield _call(g, shape, taps, mask=g.rng.random((shape[1], shape[0])) < 0.7)
    yield _call(g, (5, 3), 3).refused("rank-mismatch")
    yield _call(g, (5, 2, 3), 3, weight=g.tensor((3, 2))).refused("shape-mismatch")
    yield _call(g, (5, 2, 3), 3, mask=np.ones((5, 2), bool)).refused("shape-mismatch")


def _terms(x: Array, taps: int, factors: Array) -> Array:
    """What each tap meets at each position, times the factors. Padding adds no term."""
    padded = np.pad(x, [(taps - 1, 0), (0, 0), (0, 0)])
    windows = np.stack([padded[tap : tap + len(x)] for tap in range(taps)])
    is_inside = np.add.outer(np.arange(taps), np.arange(len(x))) >= taps - 1
    return np.where(is_inside[..., None, None], windows * factors, 0)


def _masked(x: Array, mask: Any) -> Array:
    return x if mask is None else np.where(mask.T[..., None], x, 0)


@reference
def masked_causal_conv1d(x: Array, weight: Array, mask: Any) -> Result:
    terms = _masked(_terms(x, len(weight), weight[:, None, None]), mask)
    return Result(terms.sum(0), scale=np.abs(terms).sum(0))


@reference
def masked_causal_conv1d_backward(
    grad: Array, x: Array, weight: Array, mask: Any
) -> tuple[Result, Result]:
    grad = _masked(grad, mask)
    backwards = masked_causal_conv1d(grad[::-1], weight, None)
    terms = _terms(x, len(weight), grad)
    return (
        Result(backwards.values[::-1], scale=np.asarray(backwards.scale)[::-1]),
        Result(terms.sum((1, 2)), scale=np.abs(terms).sum((1, 2))),
    )
