"""The gated delta rule for prompts."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Sample,
    Samples,
    family,
    reference,
)


def _call(g: Gen, lengths: list[int], /, **stated: Any) -> Sample:
    tokens = sum(lengths)
    drawn = {
        "query": g.tensor((tokens, 2, 5), -0.5, 0.5),
        "key": g.tensor((tokens, 2, 5), -0.5, 0.5),
        "value": g.tensor((tokens, 4, 3)),
        "beta": g.tensor((tokens, 4), 0, 1),
        "initialState": g.tensor((len(lengths), 4, 3, 5)),
        "actualSeqLengths": np.array(lengths),
        "scaleValue": 0.5,
        "g": g.random.choice([None, g.tensor((tokens, 4), -1, 0)]),
    }
    return g.call(**drawn | stated)


@family(lead="query")
def delta_chunks_cases(g: Gen) -> Samples:
    for lengths in [[3, 2], [1], [1, 1, 7], [20]] * 2:
        yield _call(g, lengths)
    yield _call(g, [2], actualSeqLengths=np.array([1, 1])).refused("shape-mismatch")
    yield _call(g, [2], initialState=g.tensor((1, 4, 5, 3))).refused("shape-mismatch")
    yield _call(g, [2], value=g.tensor((2, 3, 3))).refused("head-count")
    outputs = {"out": (2, 4, 3), "finalState": (1, 4, 3, 5)}
    yield _call(g, [2], actualSeqLengths=np.array([3]), **outputs).faults().shim_only()


@reference
def delta_chunks(
    query: Array, key: Array, value: Array, beta: Array, *rest: Any, call: CallFacts
) -> tuple[Result, Result]:
    """It runs twice: on the values, and on magnitudes, which gives the scale."""
    initial, lengths, scale, gate = rest
    query, key = (np.repeat(x, value.shape[1] // x.shape[1], 1)[..., None] for x in (query, key))
    decay = np.ones(beta.shape) if gate is None else np.exp(gate)
    outs, states = np.zeros((2, *value.shape, 1)), np.stack([initial, np.abs(initial)])
    for at, (f, sign) in enumerate([(np.positive, -1), (np.abs, 1)]):
        for token, sequence in enumerate(np.repeat(np.arange(len(lengths)), lengths)):
            state = states[at, sequence]
            state *= decay[token, :, None, None]
            error = f(value[token, ..., None]) + sign * state @ f(key[token])
            state += beta[token, :, None, None] * error * f(key[token]).mT
            outs[at, token] = state @ f(scale * query[token])
    final = Result(states[0], call.dtypes["initialState"], scale=states[1])
    return Result(outs[0, ..., 0], scale=outs[1, ..., 0]), final
