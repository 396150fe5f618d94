"""A batch's statistics from the raw moments of its parts."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, family, reference


@family(lead="totalSum")
def gather_moments_cases(g: Gen) -> Samples:
    def call(parts: int, channels: int, /, **stated: Any) -> Sample:
        drawn = {
            "totalSum": g.tensor((parts, channels), -4, 4),
            "totalSquareSum": g.tensor((parts, channels), 17, 40),  # so that a variance is positive
            "sampleCount": g.tensor((parts,), 1, 9),
            "runningMean": g.tensor((channels,)),
            "runningVar": g.tensor((channels,), 0, 4),
        }
        return g.call(**drawn | {"momentum": 0.125, "eps": 2**-16} | stated)

    for sizes in [(3, 4), (1, 1), (8, 70), (2, 0)]:
        yield call(*sizes)
    yield call(3, 4, totalSum=g.tensor((4,))).refused("rank-mismatch")
    for name in ("totalSquareSum", "sampleCount", "runningMean", "runningVar"):
        stated: dict[str, Any] = {name: g.tensor((2,))}
        yield call(3, 4, **stated).refused("shape-mismatch")


@reference
def gather_moments(
    sums: Array,
    squares: Array,
    counts: Array,
    old_mean: Array,
    old_variance: Array,
    *settings: float,
) -> tuple[Any, ...]:
    momentum, eps = settings
    mean, reach = sums.sum(0) / counts.sum(), np.abs(sums).sum(0) / counts.sum()
    variance = squares.sum(0) / counts.sum() - mean**2
    return (
        Result((1 - momentum) * old_mean + momentum * mean, scale=reach),
        (1 - momentum) * old_variance + momentum * variance,
        Result(mean, scale=reach),
        1 / np.sqrt(variance + eps),
    )
