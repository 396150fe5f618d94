"""Joining partial results of attention, and splitting a projection into heads."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference


@family(lead="localOut")
def partial_attention(g: Gen) -> Samples:
    def call(logs: list[Shape], outs: list[Shape], kind: int = 0) -> Sample:
        return g.call([g.tensor(s) for s in logs], [g.tensor(s) for s in outs], kind)

    for parts, rows, width in [(2, 3, 8), (1, 4, 16), (16, 2, 8), (3, 70, 40), (2, 0, 8)]:
        for kind in (0, 1):
            yield call([(rows,)] * parts, [(rows, width)] * parts, kind)
    yield g.call([np.full(2, -np.inf), g.tensor((2,))], [g.tensor((2, 8))] * 2, 1).always()
    yield call([(2,)], [(2, 8)], 2).refused("attribute-range")
    yield call([(2,)], [(2, 8)] * 2).refused("list-length")
    yield call([], []).refused("list-length")
    yield call([(3,)], [(2, 8)]).refused("shape-mismatch")
    yield call([(2,)] * 2, [(2, 8), (2, 16)]).refused("shape-mismatch")


@reference
def attention_update(logs: list[Array], outs: list[Array], kind: int) -> tuple[Result | None, ...]:
    peak = np.max(logs, 0)
    powers = np.exp(logs - peak)
    terms = (powers / powers.sum(0))[..., None] * outs
    joint = Result(peak + np.log(powers.sum(0)), dtype="f32", scale=1 + np.abs(peak))
    return Result(terms.sum(0), scale=np.abs(terms).sum(0)), joint if kind else None


def _ring(g: Gen, out: Shape, statistics: Shape, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = {}
    if len(statistics) == 2:
        drawn = {"inputLayout": "TND", "inputSoftmaxLayout": "TND"}
        drawn["actualSeqQlen"] = np.array([0, out[0]])
    for side in ("prev", "cur"):
        drawn[f"{side}AttnOut"] = g.tensor(out)
        for name, low in [("Max", -4), ("Sum", 1)]:
            drawn[f"{side}Softmax{name}"] = g.rng.uniform(low, 4, (*statistics, 1)).repeat(8, -1)
    return g.call(**drawn | stated)


@family(lead="prevAttnOut")
def ring_attention(g: Gen) -> Samples:
    for positions, batches, heads, width in [(3, 2, 2, 4), (1, 1, 1, 64), (9, 2, 3, 17)]:
        yield _ring(g, (positions, batches, heads * width), (batches, heads, positions))
        yield _ring(g, (positions, heads, width), (positions, heads))
    yield _ring(g, (3, 2, 8), (2, 2, 4)).refused("shape-mismatch")
    yield _ring(g, (3, 2, 8), (2, 3, 3)).refused("head-count", "shape-mismatch")
    yield _ring(g, (3, 2, 8), (2, 2, 3), inputLayout="BSH").refused("attribute-range")
    yield (
        _ring(g, (3, 2, 8), (3, 2), inputSoftmaxLayout="").refused("option-unsupported").shim_only()
    )


@reference
def ring_attention_update(*arguments: Any) -> tuple[Result, Result, Result]:
    outs, peaks, totals = (np.stack(arguments[at:6:3]) for at in range(3))
    weights = totals * np.exp(peaks - peaks.max(0))
    shares = (weights / weights.sum(0))[..., :1]
    if arguments[7] == "SBH":
        shares = np.einsum("pbns->psbn", shares[..., 0])
        shares = shares.repeat(outs.shape[-1] // shares.shape[-1], -1)
    out = Result((shares * outs).sum(0), scale=np.abs(shares * outs).sum(0))
    return out, Result(peaks.max(0), dtype="f32"), Result(weights.sum(0), dtype="f32")


@family
def split_heads_cases(g: Gen) -> Samples:
    for batches, tokens, heads, width in [(2, 3, 2, 4), (1, 1, 1, 1), (2, 9, 3, 17), (0, 2, 2, 2)]:
        size = 3 * heads * width
        yield g.call(g.tensor((batches, tokens, size)), g.tensor((size,)), heads)
    x = g.tensor((2, 3, 12))
    yield g.call(x, g.tensor((9,)), 2).refused("shape-mismatch")
    yield g.call(g.tensor((2, 3, 8)), g.tensor((8,)), 2).refused("shape-mismatch")
    yield g.call(g.tensor((3, 12)), g.tensor((12,)), 2).refused("rank-mismatch")
    for heads in (0, 3):
        yield g.call(x, g.tensor((12,)), heads).refused("head-count", "shape-mismatch")


@reference
def split_heads(qkv: Array, bias: Array, heads: int) -> tuple[Array, Array, Array]:
    width = len(bias) // 3 // heads
    parts = (qkv + bias).reshape(*qkv.shape[:2], 3, heads, width)
    query, key, value = np.einsum("btpnd->pbntd", parts)
    return query / np.sqrt(width), key, value
