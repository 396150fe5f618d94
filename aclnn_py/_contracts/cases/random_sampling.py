"""The top-k and top-p filters, and Bucketize."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Sample, Samples, family, reference

SIZES = [(3, 7), (1, 1), (2, 40), (2, 1100), (0, 5)]


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


@family(lead="logits")
def filtered_logits(g: Gen) -> Samples:
    for (rows, tokens), is_whole in itertools.product(SIZES, (False, True)):
        p, k = g.tensor((rows,), 0, 1), g.tensor((rows,), 1, min(tokens, 1024))
        for filters in [(p, k), (p, None), (None, k)]:
            yield g.call(g.tensor((rows, tokens), whole=is_whole), *filters)
    x = g.tensor((2, 5))
    yield g.call(x, np.array([0.0, 1.0]), np.array([5, 5])).always()
    yield g.call(x, g.tensor((3,), 0, 1), None).refused("shape-mismatch")
    yield g.call(x, None, np.ones((2, 1), int)).refused("shape-mismatch")
    yield g.call(g.tensor((5,)), None, np.ones(1, int)).refused("rank-mismatch")
    yield g.call(g.tensor((2, 0)), None, np.ones(2, int)).refused("empty-axis")
    for wrong in (0, 6):
        yield g.call(x, None, np.array([1, wrong]), out=(2, 5)).faults().shim_only()


@reference
def apply_top_k_top_p(logits: Array, p: Any, k: Any) -> Result:
    order = np.argsort(logits, stable=True)
    rising = np.take_along_axis(logits, order, 1)
    is_close = np.zeros(logits.shape, bool)
    if k is not None:
        rising[rising < np.take_along_axis(rising, -k[:, None], 1)] = -np.inf
    if p is not None:
        excess = _softmax(rising).cumsum(1) - (1 - p[:, None])
        excess[:, -1] = 1
        rising[excess <= 0] = -np.inf
        is_close = (np.abs(excess) < 1e-6) & (p[:, None] < 1)
    back = np.argsort(order)
    return Result(np.take_along_axis(rising, back, 1), ignore=np.take_along_axis(is_close, back, 1))


def _sample(g: Gen, rows: int, tokens: int, /, **stated: Any) -> Sample:
    are_logits = g.fixed("inputIsLogits", g.random.random() < 0.7)
    drawn = {
        "logits": g.tensor((rows, tokens), -4 if are_logits else 0, 4 if are_logits else 1),
        "topK": g.rng.choice([0, 1, 3, 12, 1024, 1025], rows),
        "topP": g.rng.choice([-0.5, 0, 0.3, 0.9, 1, 1], rows),
        "q": g.random.choice([None, g.tensor((rows, tokens), dtype="f32")]),
        "minPs": g.fixed("minPs", g.random.choice([None, g.rng.choice([0, 0.3, 1], rows)])),
        "isNeedLogits": g.random.random() < 0.7,
        "ksMax": g.fixed("ksMax", g.random.choice([3, 1024, 5000])),
        "inputIsLogits": are_logits,
        "isNeedSampleResult": g.fixed("isNeedSampleResult", g.random.random() < 0.3),
    }
    return g.call(**drawn | stated)


@family(lead="logits")
def sampled_tokens(g: Gen) -> Samples:
    for size in [*SIZES, (40, 16)] * 4:
        yield _sample(g, *size)
    yield _sample(g, 2, 5, q=g.index((1, 2), 9, dtype="i64"), isNeedSampleResult=True)  # seeds
    for name in ("topK", "topP", "minPs"):
        stated: dict[str, Any] = {name: g.tensor((3,), 0, 1)}
        yield _sample(g, 2, 5, **stated).refused("shape-mismatch")
    noise = g.tensor((2, 4), dtype="f32")
    yield _sample(g, 2, 5, q=noise, isNeedSampleResult=False).refused("shape-mismatch")
    yield _sample(g, 2, 5, ksMax=0).refused("attribute-range")
    yield _sample(g, 2, 0).refused("empty-axis")


def _candidates(
    row: Array, k: Any, p: float, min_p: float, are_logits: bool
) -> tuple[Array, Array]:
    """The tokens that stay, and their chances. `k` is None if it does not apply."""
    tokens = np.arange(len(row))
    if k is not None or p < 1:
        tokens = (len(row) - 1 - np.argsort(row[::-1], stable=True)[::-1])[:k]
    chances = _softmax(row[tokens]) if are_logits else row[tokens]
    if p <= 0:
        tokens, chances = tokens[:1], np.ones(1) if are_logits else chances[:1]
    elif p < 1:
        count = 1 + np.argmax([*(chances.cumsum()[:-1] >= p), True])
        tokens, chances = tokens[:count], chances[:count]
    if min_p > 0:
        stays = ~(chances < chances.max() * min_p) & (min_p < 1)
        stays[chances.argmax()] = True
        tokens, chances = tokens[stays], chances[stays]
    return tokens, chances


@reference
def sample_tokens(
    logits: Array, top_k: Array, top_p: Array, noise: Any, min_ps: Any, *settings: Any
) -> tuple[Any, ...]:
    eps, wants_logits, _, largest_k, are_logits, wants_lists = settings
    if noise is not None and noise.dtype.kind != "f" and not wants_lists:
        raise Refused("dtype-mismatch")
    largest_k = min(-(-largest_k // 8) * 8, 1024, logits.shape[1])
    picked, listed = np.zeros(len(logits), int), np.zeros(logits.shape, int)
    kept, shares = np.full(logits.shape, -np.inf if are_logits else 0.0), np.zeros(logits.shape)
    for at, row in enumerate(logits):
        k = top_k[at] if 1 <= top_k[at] <= largest_k else None
        min_p = 0 if min_ps is None else min_ps[at]
        tokens, chances = _candidates(row, k, top_p[at], min_p, are_logits)
        kept[at, tokens] = row[tokens]
        listed[at, : len(tokens)], shares[at, : len(tokens)] = tokens, chances
        if noise is not None and not wants_lists:
            chances = chances / (np.abs(noise[at, : len(tokens)]) + eps)
        picked[at] = tokens[chances.argmax()]
    lists = (listed, Result(shares, dtype="f32")) if wants_lists else (None, None)
    return picked, Result(kept, dtype="f32") if wants_logits else None, *lists


@family
def bucketize_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for count in (5, 0):
            boundaries = np.sort(g.rng.integers(0, 9, count))
            flags = g.random.random() < 0.5, g.random.random() < 0.5
            yield g.call(g.tensor(shape, 0, 9, whole=bool(count % 2)), boundaries, *flags)
    yield g.call(g.tensor((2, 3)), np.zeros((2, 3), int)).refused("rank-mismatch")


@reference
def bucketize(x: Array, boundaries: Array, is_narrow: bool, is_right: bool) -> Result:
    places = np.searchsorted(boundaries, x, "right" if is_right else "left")
    return Result(np.asarray(places), dtype="i32" if is_narrow else "i64")
