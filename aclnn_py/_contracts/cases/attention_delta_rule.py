"""The gated delta rule."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Samples, family, reference


def _call(g: Gen, lengths: list[int], depth: int = 4, /, **more: Any) -> Any:
    tokens = sum(lengths)
    arguments = {
        "query": g.tensor((tokens, 2, depth), -1, 1),
        "key": g.tensor((tokens, 2, depth), -0.5, 0.5),
        "value": g.tensor((tokens, 4, 3)),
        "stateRef": g.tensor((tokens + 2, 4, 3, depth)),
        "actualSeqLengths": g.values(np.array(lengths, int)),
        "ssmStateIndices": g.values(g.rng.permutation(tokens + 2)[:tokens]),
        "scaleValue": 0.5,
    }
    return g.call(**arguments | more)


@family(lead="query")
def delta_rule_cases(g: Gen) -> Samples:
    gates = {"g": g.tensor((5, 4), -2, 0), "gk": g.tensor((5, 4, 4), -2, 0)}
    yield _call(g, [2, 3], beta=g.tensor((5, 4), 0, 1), numAcceptedTokens=g.values([2, 1]), **gates)
    for name, gate in gates.items():
        yield _call(g, [1, 4], **{name: gate})
    yield from (_call(g, [1]), _call(g, [3, 1, 2], 33), _call(g, []))
    for name, values in [
        ("actualSeqLengths", [2, 2]),
        ("actualSeqLengths", [5, 0]),
        ("numAcceptedTokens", [3, 1]),
        ("ssmStateIndices", [0, 1, 2, 3, 7]),
    ]:
        yield _call(g, [2, 3], out=(5, 4, 3), **{name: g.values(values)}).faults()
    yield _call(g, [2], value=g.tensor((2, 3, 3))).refused("head-count")
    yield _call(g, [2], beta=g.tensor((2, 2))).refused("shape-mismatch")
    yield _call(g, [2], ssmStateIndices=None).refused("null-argument")


@reference
def delta_rule(
    query: Array,
    key: Array,
    value: Array,
    beta: Array | None,
    states: Array,
    lengths: Array | None,
    places: Array | None,
    gate: Array | None,
    channel_gate: Array | None,
    accepted: Array | None,
    scale: float,
) -> tuple[Result, Result]:
    """It runs twice: on the values, and on magnitudes, which gives the scale."""
    if lengths is None or places is None:
        raise Refused("null-argument")
    if lengths.sum() != len(query) or len(set(places)) != len(places):
        raise ValueError("Each token needs a sequence, and a state of its own.")
    query, key = (np.repeat(x, value.shape[1] // x.shape[1], 1) for x in (query, key))
    decay = np.ones(query.shape) if channel_gate is None else np.exp(channel_gate)
    decay *= 1 if gate is None else np.exp(gate)[..., None]
    beta = np.ones(value.shape[:2]) if beta is None else beta
    runs = []
    for f, sign in [(np.positive, -1), (np.abs, 1)]:
        new_states, out = f(states), np.zeros(value.shape)
        for sequence, first in enumerate(np.cumsum(lengths) - lengths):
            state = f(states[places[first + (0 if accepted is None else accepted[sequence] - 1)]])
            for t in range(first, first + lengths[sequence]):
                state = state * decay[t, :, None]
                error = f(value[t]) + sign * np.einsum("nvk,nk->nv", state, f(key[t]))
                state = state + np.einsum("n,nv,nk->nvk", f(beta[t]), error, f(key[t]))
                new_states[places[t]] = state
                out[t] = np.einsum("nvk,nk->nv", state, f(scale * query[t]))
        runs.append((new_states, out))
    return Result(runs[0][0], scale=runs[1][0]), Result(runs[0][1], scale=runs[1][1])
