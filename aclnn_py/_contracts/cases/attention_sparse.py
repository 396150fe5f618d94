"""Sparse attention, and the indexer that picks its keys."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Sample, Samples, family, reference

LAYOUTS = [("BSND", "BSND"), ("TND", "TND"), ("BSND", "PA_BSND"), ("TND", "PA_BSND")]
HEADS, DEPTH = 3, 5


def _call(g: Gen, query_layout: str, key_layout: str, /, **stated: Any) -> Sample:
    queries = (2, 3) if query_layout == "BSND" else (5,)
    keys = {"BSND": (2, 9), "TND": (12,), "PA_BSND": (7, 4)}[key_layout]
    query_lengths = (
        g.random.choice([None, np.array([3, 1])]) if len(queries) == 2 else np.array([3, 5])
    )
    key_lengths = np.array([2, 12] if key_layout == "TND" else [g.random.choice([0, 2]), 9])
    has_ropes = g.random.random() < 0.7
    drawn: dict[str, Any] = {
        "query": g.tensor((*queries, HEADS, DEPTH)),
        "key": g.tensor((*keys, 1, DEPTH)),
        "value": g.tensor((*keys, 1, DEPTH)),
        "weights": g.tensor((*queries, HEADS)),
        "sparseIndices": np.sort(g.rng.integers(-2, 6, (*queries, 1, 4)))[..., ::-1].clip(-1),
        "blockTable": g.index((2, 3), 7) if key_layout == "PA_BSND" else None,
        "actualSeqLengthsQuery": query_lengths,
        "actualSeqLengthsKey": key_lengths,
        "queryRope": g.tensor((*queries, HEADS, 2)) if has_ropes else None,
        "keyRope": g.tensor((*keys, 1, 2)) if has_ropes else None,
        "sinks": g.random.choice([None, g.tensor((HEADS,))]),
        "layoutQuery": query_layout,
        "layoutKey": key_layout,
        "scaleValue": 0.25,
        "sparseBlockSize": g.random.choice([1, 2]),
        "sparseCount": g.random.choice([1, 4, 12]),
        "returnValues": g.random.random() < 0.5,
        "returnSoftmaxLse": g.random.random() < 0.5,
    }
    return g.call(
        **{name: value for name, value in (drawn | stated).items() if g.has(name) or name in stated}
    )


@family(lead="query")
def sparse(g: Gen) -> Samples:
    for layouts, mode in itertools.product(LAYOUTS * 3, (3, 0)):
        yield _call(g, *layouts, sparseMode=mode)
    yield _call(g, "BSND", "BSND", actualSeqLengthsKey=None)
    wrong: list[tuple[dict[str, Any], str]] = [
        ({"sparseMode": 1}, "attribute-range"),
        ({"layoutKey": "TND"}, "attribute-range"),
        ({"blockTable": None}, "null-argument"),
        ({"blockTable": g.index((3, 3), 7)}, "shape-mismatch"),
        ({"key": g.tensor((7, 4, 2, DEPTH))}, "shape-mismatch"),
        ({"actualSeqLengthsKey": np.ones(3, int)}, "shape-mismatch"),
        ({"query": g.tensor((6, HEADS, DEPTH))}, "rank-mismatch"),
        (
            {"weights" if g.has("weights") else "sparseIndices": g.index((2, 3), 2)},
            "shape-mismatch",
        ),
    ]
    for stated, rule in wrong:
        yield _call(g, "BSND", "PA_BSND", **stated).refused(rule)
    yield _call(g, "BSND", "BSND", preTokens=4).refused("option-unsupported").shim_only()
    outputs: dict[str, Any] = {"returnSoftmaxLse": False}
    if g.has("weights"):
        outputs = {"returnValues": False, "sparseCount": 4, "sparseIndicesOut": (2, 3, 1, 4)}
    for stray in [{"actualSeqLengthsKey": np.array([2, 13])}, {"blockTable": np.full((2, 3), 7)}]:
        yield _call(g, "BSND", "PA_BSND", **outputs | stray).faults().shim_only()


def _spans(
    query: Array,
    key: Array,
    lengths: tuple[Any, Any],
    table: Any,
    layouts: tuple[Any, Any],
    mode: int,
) -> Iterator[tuple[int, Array, int]]:
    """Each query token that is no padding, the rows of its keys, and how many of them it sees."""
    query_layout, key_layout = (layout or "BSND" for layout in layouts)
    if (
        query.ndim != len(query_layout)
        or key_layout not in (query_layout, "PA_BSND")
        or (key_layout == "BSND" and len(key) != len(query))
        or (query_layout == "TND" and lengths[0] is None)
        or (key_layout != "BSND" and lengths[1] is None)
        or (key_layout == "PA_BSND" and table is None)
    ):
        raise Refused

    def sequences(x: Array, layout: str, ends: Any) -> list[Array]:
        rows = np.arange(np.prod(x.shape[:-2])).reshape(x.shape[:-2])
        if layout == "TND":
            return np.split(rows, ends)[:-1]
        rows = rows[table].reshape(len(table), -1) if layout == "PA_BSND" else rows
        return [row[: None if ends is None else ends[at]] for at, row in enumerate(rows)]

    sides = map(sequences, (query, key), (query_layout, key_layout), lengths)
    for tokens, rows in zip(*sides, strict=True):
        for later, token in enumerate(tokens[::-1]):
            yield token, rows, max(len(rows) - later, 0) if mode == 3 else len(rows)


def _by_token(x: Array) -> Array:
    return x.reshape(-1, *x.shape[-2:])


@reference
def lightning_indexer(query: Array, key: Array, weights: Array, *rest: Any) -> tuple[Result, Any]:
    count, mode, _, _, gives_values = rest[5:]
    heads, weights = _by_token(query), weights.reshape(-1, query.shape[-2])
    scores = np.full((len(heads), max(count, key.size)), -np.inf)
    reach, keys = np.zeros((len(heads), 1)), np.zeros((len(heads), 1), int)
    for token, rows, seen in _spans(query, key, rest[:2], rest[2], rest[3:5], mode):
        products = np.maximum(heads[token] @ _by_token(key)[rows[:seen], 0].T, 0)
        scores[token, :seen], keys[token] = weights[token] @ products, len(rows)
        reach[token] = np.nan_to_num(abs(weights[token]) @ products, posinf=0).max(initial=0)
    best, shape = np.sort(scores)[:, ::-1][:, :count], (*query.shape[:-2], 1, count)

    def judge(actual: Array, _: Any) -> bool:
        """Keys of one score may come in any order, and a hidden one may be left out."""
        picks = actual.reshape(best.shape)
        found = np.where(picks < 0, -np.inf, np.take_along_axis(scores, picks % scores.shape[1], 1))
        are_distinct = all(len(set(row[row >= 0])) == sum(row >= 0) for row in picks)
        are_best = np.isclose(found, best, 0, 1e-6 * reach, equal_nan=True).all()
        return bool(are_distinct and are_best and ((picks >= -1) & (picks < keys)).all())

    values = Result(best.reshape(shape), scale=np.broadcast_to(reach, best.shape).reshape(shape))
    return Result(np.zeros(shape, int), "i32", judge=judge), values if gives_values else None


@reference
def sparse_attention(
    query: Array, key: Array, value: Array, indices: Array, table: Any, *rest: Any
) -> tuple[Result | None, ...]:
    query_rope, key_rope, sinks, scale, run = rest[2:7]
    if (query_rope is None) != (key_rope is None):
        raise Refused("null-argument")
    heads, keys = _by_token(query), _by_token(key)
    if query_rope is not None:
        heads, keys = (
            np.dstack([heads, _by_token(query_rope)]),
            np.dstack([keys, _by_token(key_rope)]),
        )
    sinks = np.full(heads.shape[1], -np.inf) if sinks is None else sinks
    listed = {token: np.zeros(0, int) for token in range(len(heads))}
    for token, rows, seen in _spans(query, key, rest[:2], table, rest[7:9], rest[9]):
        blocks = itertools.takewhile(lambda block: block >= 0, _by_token(indices)[token, 0])
        listed[token] = rows[
            [at for b in blocks for at in range(b * run, min(b * run + run, seen))]
        ]
    out, statistics = np.zeros((2, *_by_token(query).shape)), np.zeros((2, *heads.shape[:2]))
    for token, rows in listed.items():
        scores = np.column_stack([scale * heads[token] @ keys[rows, 0].T, sinks])
        peak = scores.max(1)
        powers = np.exp(scores - np.where(peak == -np.inf, 0, peak)[:, None])
        statistics[:, token] = peak, powers.sum(1)
        total = np.where(powers.any(1), powers.sum(1), 1)[:, None]
        values = _by_token(value)[rows, 0]
        out[:, token] = [powers[:, :-1] @ f(values) / total for f in (np.positive, np.abs)]
    shape = (*query.shape[:-3], 1, *query.shape[-3:-1])
    saved = [
        Result(each.reshape(shape), "f32", scale=np.ones(shape)) if rest[-1] else None
        for each in statistics
    ]
    return Result(out[0].reshape(query.shape), scale=out[1].reshape(query.shape)), *saved
