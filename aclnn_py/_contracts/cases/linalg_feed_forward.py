"""The feed-forward block."""

import itertools
from collections.abc import Callable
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
from aclnn_py._contracts.cases.activation import normal_cdf

GATES: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: x > 0,
    "gelu": normal_cdf,
    "silu": lambda x: 1 / (1 + np.exp(-x)),
    "fastgelu": lambda x: 1 / (1 + np.exp(-1.702 * x)),
}


def _call(g: Gen, shape: Shape, inner: int, counts: Any, /, **stated: Any) -> Sample:
    experts = () if counts is None else (len(counts),)
    drawn: dict[str, Any] = {"x": g.tensor(shape), "activation": "relu", "expertTokens": counts}
    for layer, sizes in [(1, (shape[-1], inner)), (2, (inner, shape[-1]))]:
        drawn[f"weight{layer}"] = g.tensor((*experts, *sizes), -1, 1)
        drawn[f"bias{layer}"] = g.random.choice([None, g.tensor((*experts, sizes[1]))])
    return g.call(**drawn | stated)


@family(lead="x")
def feed_forward_cases(g: Gen) -> Samples:
    for (shape, inner), name in itertools.product([((6, 4), 5), ((2, 3, 17), 40)], GATES):
        yield _call(g, shape, inner, None, activation=name)
        yield _call(g, shape, inner, [2, 0, 4], activation=name)
        yield _call(g, shape, inner, [1, 1, 6], activation=name, tokensIndexFlag=True)
    yield _call(g, (0, 4), 5, None)
    for counts in ([2, 3], [7, -1]):
        yield _call(g, (6, 4), 5, counts).refused("attribute-range")
    yield _call(g, (6, 4), 5, None, activation="tanh").refused("attribute-range")
    yield _call(g, (6, 4), 5, None, expertTokens=[6]).refused("rank-mismatch")
    yield _call(g, (6, 4), 5, None, weight2=g.tensor((5, 3))).refused("shape-mismatch")
    yield _call(g, (6, 4), 5, None, bias1=g.tensor((4,))).refused("shape-mismatch")
    unbuilt: list[dict[str, Any]] = [{"activation": "swiglu"}, {"scale": g.tensor((1,))}]
    for stated in unbuilt:
        yield _call(g, (6, 4), 5, None, **stated).refused("option-unsupported").shim_only()


@reference
def feed_forward(x: Array, first: Array, second: Array, counts: Any, *rest: Any) -> Result:
    activation, _, are_totals = rest[-3:]
    if counts is None and first.ndim == 3:
        raise Refused("rank-mismatch")
    rows = x.reshape(-1, 1, x.shape[-1])
    owners: Any = ...
    if counts is not None:
        owners = np.repeat(np.arange(len(counts)), np.diff([0, *counts]) if are_totals else counts)
    biases = [0 if bias is None else bias[owners][..., None, :] for bias in rest[:2]]
    hidden = rows @ first[owners] + biases[0]
    hidden = np.where(hidden == -np.inf, 0 if activation == "relu" else np.nan, hidden)
    out = hidden * GATES[activation](hidden) @ second[owners] + biases[1]
    reach = (abs(rows) @ abs(first[owners]) + np.abs(biases[0])) @ abs(second[owners])
    return Result(out.reshape(x.shape), scale=(reach + np.abs(biases[1])).reshape(x.shape))
