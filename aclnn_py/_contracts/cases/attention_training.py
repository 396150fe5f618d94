"""Flash attention and its gradient."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    Gen,
    Refused,
    Result,
    Samples,
    Undefined,
    family,
    reference,
)
from aclnn_py._contracts.cases.attention_math import (
    Scores,
    compressed_mask,
    hidden_pairs,
    mask_of,
    random_mask,
    result_in,
    shape_in,
    spans,
    to_heads,
)
from aclnn_py._contracts.cases.weighted_sums import reaches
from aclnn_py._spec.operators import installed_operators

FORWARD, BACKWARD = "FlashAttentionVarLenScoreV2", "FlashAttentionUnpaddingScoreGradV2"


def _operand(g: Gen, shape: tuple[int, ...]) -> Any:
    """A gradient's family runs the forward reference, on values that every dtype holds exactly."""
    return g.tensor(shape) if g.root == FORWARD else g.rng.integers(-16, 17, shape) / 8


def _arguments(
    g: Gen, layout: str = "", queries: int = 6, keys: int = 9, batches: int = 2, **more: Any
) -> dict[str, Any]:
    is_packed = g.constants["is_packed"]
    layout = layout or ("TND" if is_packed else "BNSD")
    arguments = {
        "query": _operand(g, shape_in(layout, batches, 4, queries, 8)),
        "key": _operand(g, shape_in(layout, batches, 2, keys, 8)),
        "value": _operand(g, shape_in(layout, batches, 2, keys, 5)),
        "headNum": 4,
        "scaleValue": 0.25,
        "inputLayout": layout,
    }
    if is_packed:
        arguments |= {"actualSeqQLen": [2, queries], "actualSeqKvLen": [4, keys]}
    return arguments | more


def _valid_arguments(g: Gen) -> Iterator[dict[str, Any]]:
    long: dict[str, Any] = {"queries": 70, "keys": 270, "batches": 1}
    prefix = [2, 250] if g.constants["is_packed"] else [250]
    yield _arguments(g)
    yield _arguments(g, **long)
    for mode, before, after in [(0, 99, 99), (0, 1, 0), (0, 3, -1), (1, 0, 0)]:
        mask = random_mask(g, (6, 9))
        yield _arguments(g, attenMask=mask, sparseMode=mode, preTokens=before, nextTokens=after)
    yield _arguments(g, sparseMode=2, nextTokens=0)
    for mode in (2, 3, 4, 6):
        band: dict[str, Any] = {"preTokens": 20, "nextTokens": 3, "prefix": prefix}
        yield _arguments(g, **long | band, sparseMode=mode, attenMask=compressed_mask(mode))
    for sizes in ({}, long):
        bits = g.rng.integers(0, 256, 9500 if sizes else 64)
        yield _arguments(g, **sizes, dropMask=bits, keepProb=0.5)
    if g.constants["is_packed"]:
        yield _arguments(g, actualSeqQLen=[0, 2, 2, 6], actualSeqKvLen=[1, 1, 5, 9])
        yield _arguments(g, actualSeqQLen=[2, 5, 0, 0], actualSeqKvLen=[3, 7, 0, 0])
        return
    for layout in ("BSH", "SBH", "BSND"):
        yield _arguments(g, layout)
    for shape in [(2, 4, 6, 9), (1, 4, 6, 9), (2, 4, 1, 9)]:
        yield _arguments(g, pse=_operand(g, shape))
    for shape in [(2, 4, 6, 9), (2, 1, 6, 9), (1, 1, 6, 9)]:
        yield _arguments(g, attenMask=random_mask(g, shape))
    masks = np.stack([~np.tri(6, 9, 3, bool) & (np.arange(9) >= seen) for seen in (4, 7)])
    yield _arguments(g, attenMask=masks[:, None], sparseMode=5, prefix=[4, 7])
    yield from (_arguments(g, queries=0), _arguments(g, keys=0), _arguments(g, batches=0))


def _faults(g: Gen) -> Iterator[tuple[dict[str, Any], str]]:
    yield {"headNum": 3}, "head-count"
    yield {"inputLayout": "NSD"}, "attribute-range"
    yield {"keepProb": 0.0}, "attribute-range"
    yield {"sparseMode": 9}, "attribute-range"
    yield {"keepProb": 0.5}, "null-argument"
    yield {"keepProb": 0.5, "dropMask": np.zeros(3, int)}, "shape-mismatch"
    yield {"attenMask": random_mask(g, (3, 4))}, "shape-mismatch"
    yield {"attenMask": random_mask(g, (6, 9)), "sparseMode": 3}, "shape-mismatch"
    yield {"sparseMode": 7}, "option-unsupported"
    yield {"pseType": 2}, "option-unsupported"
    yield {"qStartIdx": [4]}, "option-unsupported"
    yield {"paddingMask": np.ones(3)}, "option-unsupported"
    if g.constants["is_packed"]:
        yield {"actualSeqQLen": [2, 7]}, "sequence-length"
        yield {"actualSeqQLen": [4, 2]}, "sequence-length"
        yield {"actualSeqKvLen": [9]}, "array-length"
    else:
        yield {"pse": np.ones((2, 2, 6, 9))}, "shape-mismatch"


@family
def flash_attention_cases(g: Gen) -> Samples:
    forward = installed_operators()[FORWARD]

    def completed(arguments: dict[str, Any]) -> dict[str, Any]:
        if g.root == FORWARD:
            return arguments
        given = {**forward.defaults, **arguments}
        peak, total, _, out = flash_attention(*(given.get(p.name) for p in forward.params))
        saved = {"softmaxMax": peak.values, "softmaxSum": total.values, "attentionIn": out.values}
        return arguments | saved | {"dy": g.tensor(out.values.shape)}

    for arguments in _valid_arguments(g):
        yield g.call(**completed(arguments))
    valid = completed(_arguments(g))
    for change, rule in _faults(g):
        call = g.call(**valid | change).refused(rule)
        yield call.shim_only() if rule == "option-unsupported" else call


@dataclass
class Sequence:
    batch: int
    rows: Any  # its place in arrays like the query, and like the key
    columns: Any
    statistics: slice
    query: Array
    key: Array  # repeated for each head of a group
    value: Array
    scores: Scores
    kept: Any  # what dropout multiplies the shares by


class Problem(SimpleNamespace):
    """A call's arguments by name, with these three as batch, head, position and channel."""

    query: Array
    key: Array
    value: Array

    def __init__(self, root: str, arguments: tuple[Any, ...]) -> None:
        names = [param.name for param in installed_operators()[root].params]
        super().__init__(**dict(zip(names, arguments, strict=False)))
        layout = self.inputLayout
        needed = [self.actualSeqQLen, self.actualSeqKvLen] if layout == "TND" else []
        needed += [self.dropMask] if self.keepProb < 1 else []
        needed += [self.prefix] if self.sparseMode >= 5 else []
        needed += [self.softmaxMax, self.softmaxSum, self.attentionIn] if root == BACKWARD else []
        if any(argument is None for argument in needed):
            raise Refused
        self.query = self.in_heads(self.query)
        has_axis = "N" in layout
        heads = self.key.shape[layout.index("N") if has_axis else -1]
        heads //= 1 if has_axis else self.query.shape[-1]
        self.key, self.value = (to_heads(x, layout, heads) for x in (self.key, self.value))
        self.group = self.headNum // heads

    def in_heads(self, array: Array) -> Array:
        return to_heads(array, self.inputLayout, self.headNum)

    def result(self, parts: Array) -> Result:
        return result_in(parts, self.inputLayout)

    def sequences(self) -> Iterator[Sequence]:
        is_packed = self.inputLayout == "TND"
        batches = len(self.actualSeqQLen) if is_packed else len(self.query)
        all_rows = spans(self.actualSeqQLen, batches, self.query.shape[2], is_packed)
        all_columns = spans(self.actualSeqKvLen, batches, self.key.shape[2], is_packed)
        first_row = first_bit = 0
        for batch, pair in enumerate(zip(all_rows, all_columns, strict=True)):
            rows, columns = ((0 if is_packed else batch, slice(None), span) for span in pair)
            query = self.query[rows]
            key, value = (np.repeat(x[columns], self.group, 0) for x in (self.key, self.value))
            shape = (*query.shape[:2], key.shape[1])
            prefix = self.prefix[batch] if self.sparseMode >= 5 else 0
            band = self.sparseMode, self.preTokens, self.nextTokens, prefix
            hidden = hidden_pairs(shape, mask_of(self.attenMask, batch), *band)
            bias = 0 if self.pse is None else self.scaleValue * mask_of(self.pse, batch)
            kept: Any = 1
            if self.keepProb < 1:
                bits = np.unpackbits(self.dropMask.astype(np.uint8), bitorder="little")
                kept = bits[first_bit : first_bit + hidden.size].reshape(shape) / self.keepProb
            statistics = slice(first_row, first_row + shape[0] * shape[1])
            scores = Scores.of(query, key, self.scaleValue, bias, hidden)
            yield Sequence(batch, rows, columns, statistics, query, key, value, scores, kept)
            first_row, first_bit = statistics.stop, first_bit + hidden.size


@reference
def flash_attention(*arguments: Any) -> tuple[Result, Result, None, Result]:
    p = Problem(FORWARD, arguments)
    batches, heads, queries, _ = p.query.shape
    shape = (queries, heads, 8) if p.inputLayout == "TND" else (batches, heads, queries, 8)
    out = np.zeros((3, batches, heads, queries, p.value.shape[-1]))
    peaks, totals, reach = np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape)
    undefined = np.zeros(shape, bool)
    for s in p.sequences():
        peak, total = s.scores.statistics()
        out[:, *s.rows] = s.scores.attended(s.scores.shares(peak, total) * s.kept, s.value)
        parts = peak, total, s.scores.reach, s.scores.hides_nonfinite
        for whole, part in zip((peaks, totals, reach, undefined), parts, strict=True):
            whole.reshape(-1, 8)[s.statistics] = part.reshape(-1, 1)
    return (
        Result(peaks, scale=reach, ignore=undefined | np.isnan(peaks)),  # a maximum may skip NaN
        Result(totals, scale=totals * reach, ignore=undefined),
        None,
        p.result(out),
    )


def _gradients(
    s: Sequence, shares: Array, dy: Array, out: Array, factor: float
) -> Iterator[tuple[Array, ...]]:
    """Of the scores, query, key and value: as they are, their scales, and what is undefined."""
    for f, sign, weights in [(np.positive, -1, shares), (np.abs, 1, shares * s.scores.reach)]:
        mean = f(dy * out).sum(-1, keepdims=True)
        grads = weights * (f(dy) @ f(s.value).mT * s.kept + sign * mean) * f(factor)
        yield grads, grads @ f(s.key), grads.mT @ f(s.query), (weights * s.kept).mT @ f(dy)
    # A hidden pair is skipped, or multiplied by zero, as in Scores.attended.
    pairs = s.scores.hidden & ~np.isfinite(dy).all(-1, keepdims=True)
    of_value = reaches(s.scores.hidden.mT, ~np.isfinite(dy))
    yield pairs, pairs @ np.ones(s.key.shape), pairs.mT @ np.ones(s.query.shape), of_value


@reference
def flash_attention_grad(*arguments: Any) -> tuple[Result, Result, Result, Result | None]:
    p = Problem(BACKWARD, arguments)
    dq, dk, dv = (np.zeros((3, *x.shape)) for x in (p.query, p.key, p.value))
    dpse = None if p.pse is None else np.zeros((3, *p.pse.shape))
    for s in p.sequences():
        dy, out = p.in_heads(p.dy)[s.rows], p.in_heads(p.attentionIn)[s.rows]
        peak, total = (
            x.reshape(-1, 8)[s.statistics, 0].reshape(*dy.shape[:2], 1)
            for x in (p.softmaxMax, p.softmaxSum)
        )
        if not np.allclose((peak, total), s.scores.statistics(), 1e-5, 1e-5):
            raise Undefined("The statistics are not those of these inputs.")
        for at, (grads, of_query, of_key, of_value) in enumerate(
            _gradients(s, s.scores.shares(peak, total), dy, out, p.scaleValue)
        ):
            dq[at][s.rows] = of_query
            for whole, part in [(dk, of_key), (dv, of_value)]:
                by_group = part.reshape(p.key.shape[1], p.group, *part.shape[1:])
                whole[at][s.columns] = by_group.sum(1)
            if dpse is not None:
                is_shared = dpse.shape[3] == 1
                dpse[at, s.batch % len(p.pse)] += (
                    grads.sum(1, keepdims=True) if is_shared else grads
                )
    bias_grad = None if dpse is None else Result(dpse[0], scale=dpse[1], ignore=dpse[2] > 0)
    return p.result(dq), p.result(dk), p.result(dv), bias_grad
