"""Fused, prompt and incremental attention."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
from aclnn_py._contracts.cases.quantize import near_codes
from aclnn_py._spec.operators import installed_operators

PROMPT, INCREMENTAL = 1, 2
LAYOUTS = ["BSND", "BNSD", "BSH", "BNSD_BSND", "BSH_BNSD", "BSND_BNSD", "BSH_NBSD", "BNSD_NBSD"]
PACKED_LAYOUTS = ["TND", "NTD", "TND_NTD", "NTD_TND"]


@dataclass(frozen=True)
class Sizes:
    layout: str = "BNSD"
    batches: int = 2
    heads: int = 4
    key_heads: int = 2
    queries: int = 3
    keys: int = 5
    depth: int = 8
    width: int = 8

    def query(self, channels: int) -> tuple[int, ...]:
        layout = self.layout.split("_")[0]
        return shape_in(layout, self.batches, self.heads, self.queries, channels)

    def key(self, channels: int) -> tuple[int, ...]:
        layout = self.layout.split("_")[0]
        return shape_in(layout, self.batches, self.key_heads, self.keys, channels)


def _call(g: Gen, s: Sizes, stored_as: str = "", **more: Any) -> Any:
    codes = (-100, 100) if stored_as else ()
    arguments = {
        "query": g.tensor(s.query(s.depth)),
        "key": [g.tensor(s.key(s.depth), *codes, dtype=stored_as)],
        "value": [g.tensor(s.key(s.width), *codes, dtype=stored_as)],
        "numHeads": s.heads,
        "numKeyValueHeads": s.key_heads,
        "scaleValue": 0.25,
        "inputLayout": s.layout,
    }
    return g.call(**arguments | more)


def _bias(g: Gen, shape: tuple[int, ...]) -> Any:
    return g.values(np.where(random_mask(g, shape), -np.inf, g.rng.uniform(-2, 2, shape)))


def _plain_calls(g: Gen, s: Sizes) -> Samples:
    yield _call(g, s)
    for layout in LAYOUTS:
        yield _call(g, replace(s, layout=layout, width=5), softmaxLseFlag=layout == "BSND")
    yield _call(g, replace(s, layout="NSD", batches=1))
    yield _call(g, replace(s, key_heads=4), numKeyValueHeads=0)
    yield _call(g, replace(s, batches=1, heads=20, key_heads=1, keys=300, depth=33))
    yield from (_call(g, replace(s, batches=0)), _call(g, replace(s, keys=0)))
    yield _call(g, s, actualSeqLengthsKv=[3])
    yield _call(g, s, actualSeqLengthsKv=[0, 4, 9])
    yield _call(g, s, learnableSink=g.tensor((4,)), softmaxLseFlag=True)
    for batches in (1, 2):
        yield _call(g, s, pseShift=_bias(g, (batches, 4, s.queries, 5)))
        yield _call(g, s, attenMask=random_mask(g, (batches, 1, s.queries, 8)))
        yield _call(g, s, attenMask=random_mask(g, (batches, s.queries, 5)))
    yield _call(g, s, attenMask=random_mask(g, (3 if s.queries > 1 else 2, 5)))
    for layout, shape in [("BNSD", (1,)), ("BNSD_BSND", (4, 8)), ("BSH", (1, 1, 32))]:
        offset = g.tensor(shape, -9, 9) if layout != "BNSD" else None
        scale = g.tensor(shape, 10, 90)
        yield _call(g, replace(s, layout=layout), quantScale2=scale, quantOffset2=offset)


def _prompt_calls(g: Gen, s: Sizes) -> Samples:
    long = replace(s, batches=1, queries=70, keys=270, depth=16, width=17)
    yield _call(g, replace(s, queries=0))
    yield _call(g, s, actualSeqLengths=[1, 3], actualSeqLengthsKv=[4, 2])
    yield _call(g, s, actualSeqLengths=[2], softmaxLseFlag=True)
    yield _call(g, long, pseShift=_bias(g, (1, 4, 70, 270))).always()
    for mode, before, after in [(0, 1, 0), (0, 2, -1), (0, -1, 2), (1, 0, 0)]:
        mask = random_mask(g, (3, 5))
        yield _call(g, s, attenMask=mask, sparseMode=mode, preTokens=before, nextTokens=after)
    for mode, sizes in [(2, long), (3, long), (3, replace(s, queries=7)), (4, long)]:
        mask = compressed_mask(mode)
        yield _call(g, sizes, attenMask=mask, sparseMode=mode, preTokens=20, nextTokens=3)
    for layout in PACKED_LAYOUTS:
        packed = replace(s, layout=layout, queries=6, keys=9)
        lengths = {"actualSeqLengths": [2, 2, 6], "actualSeqLengthsKv": [4, 5, 9]}
        yield _call(g, packed, "", **lengths, softmaxLseFlag=layout.startswith("NTD"))
    yield _call(g, packed, "", **lengths, attenMask=compressed_mask(3), sparseMode=3)
    yield _call(g, packed, "", **lengths | {"actualSeqLengths": [2, 2, 5]}).refused(
        "sequence-length"
    )
    yield _call(g, packed).refused("array-length")
    yield _call(g, s, sparseMode=3).refused("null-argument")
    yield _call(g, s, sparseMode=2, attenMask=random_mask(g, (3, 5))).refused("shape-mismatch")
    yield _call(g, s, attenMask=random_mask(g, (3, 5)), preTokens=-2, nextTokens=1).refused(
        "attribute-range"
    )


def _paged(g: Gen, s: Sizes, cache: str, stored_as: str = "", **more: Any) -> Any:
    pages = replace(s, layout=cache, batches=5, keys=4)
    arguments = {
        "key": [g.tensor(pages.key(8), -2, 2, dtype=stored_as)],
        "value": [g.tensor(pages.key(8), -2, 2, dtype=stored_as)],
        "blockTable": g.values([[3, 0, 4], [1, -1, 99]], "i32"),
        "blockSize": 4,
        "actualSeqLengthsKv": [10, 4],
    }
    return _call(g, s, "", **arguments | more)


def _cache_calls(g: Gen, s: Sizes) -> Samples:
    members = [replace(s, batches=1, keys=keys) for keys in (5, 2)]
    lists = {name: [g.tensor(m.key(8), -2, 2) for m in members] for name in ("key", "value")}
    yield _call(g, s, "", **lists)
    yield _call(g, s, "", **lists, actualSeqLengthsKv=[3, 1])
    yield _call(g, s, "", **lists, actualSeqLengthsKv=[3, 3]).refused("sequence-length")
    yield _call(g, s, key=lists["key"]).refused("list-length")
    for cache in ("BSH", "BNSD"):
        yield _paged(g, s, cache)
    tiles = {name: [g.tensor((5, 2, 4, 4, 2), -2, 2)] for name in ("key", "value")}
    yield _paged(g, s, "BNSD", "", **tiles)
    yield _paged(g, s, "BSH", attenMask=random_mask(g, (2, 1, s.queries, 12)))
    yield _paged(g, replace(s, layout="TND"), "BSH", actualSeqLengths=[1, s.queries])
    yield _paged(g, s, "BSH", actualSeqLengthsKv=[10, 5], attentionOut=s.query(8)).faults()
    yield _paged(g, s, "BSH", actualSeqLengthsKv=[13, 4]).refused("sequence-length")
    yield _paged(g, s, "BSH", blockSize=8).refused("shape-mismatch")
    prefix = replace(s, batches=1, keys=4).key(8)
    shared = {"keySharedPrefix": g.tensor(prefix), "valueSharedPrefix": g.tensor(prefix)}
    yield _call(g, s, "", **shared, pseShift=_bias(g, (1, 4, s.queries, 9)))
    yield _call(g, s, "", **shared, actualSharedPrefixLen=[3], actualSeqLengthsKv=[0, 4])
    yield _call(g, s, keySharedPrefix=g.tensor(prefix)).refused("null-argument")
    yield _call(g, s, queryRope=g.tensor(s.query(4)), keyRope=g.tensor(s.key(4)))
    yield _paged(g, s, "BNSD", queryRope=g.tensor(s.query(4)), keyRope=g.tensor((5, 2, 4, 4)))


def _quantised_calls(g: Gen, s: Sizes) -> Samples:
    def factors(name: str, shape: tuple[int, ...], has_offset: bool) -> dict[str, Any]:
        offset = {f"{name}Offset": g.tensor(shape)} if has_offset else {}
        return {f"{name}Scale": g.tensor(shape, 0.01, 0.03)} | offset

    for mode, shape in [(0, (1,)), (0, (2, 1, 8)), (1, (2, 6)), (2, (2,)), (3, (2, 2, 5))]:
        if mode < 2:
            joint = factors("antiquant", (2, *shape), len(shape) > 1)
            yield _call(g, s, "i8", antiquantMode=mode, **joint)
        split = factors("keyAntiquant", shape, mode > 1) | factors(
            "valueAntiquant", shape, mode > 1
        )
        if g.takes_tensor("keyAntiquantScale"):
            yield _call(g, s, "i8", keyAntiquantMode=mode, valueAntiquantMode=mode, **split)
    yield _paged(g, s, "BSH", "i8", **factors("antiquant", (2, 16), True))
    yield _call(g, s, "i8").refused("dtype-mismatch")
    yield _call(g, s, "i8", **factors("antiquant", (2, 3), False)).refused("shape-mismatch")


def _refused_calls(g: Gen, s: Sizes) -> Samples:
    yield _call(g, s, numHeads=6).refused("head-count")
    yield _call(g, replace(s, key_heads=3)).refused("head-count")
    yield _call(g, s, inputLayout="BDNS").refused("attribute-range")
    yield _call(g, s, inputLayout="BSH").refused("rank-mismatch")
    yield _call(g, s, innerPrecise=4).refused("attribute-range")
    yield _call(g, s, sparseMode=5).refused("attribute-range")
    yield _call(g, s, key=[g.tensor(s.key(7))]).refused("shape-mismatch")
    yield _call(g, s, pseShift=g.tensor((2, 4, s.queries, 4))).refused("shape-mismatch")
    yield _call(g, s, actualSeqLengthsKv=[6]).refused("sequence-length")
    yield _call(g, s, actualSeqLengthsKv=[-1, 2]).refused("sequence-length")
    yield _call(g, replace(s, batches=3), actualSeqLengthsKv=[1, 2]).refused("array-length")
    yield _call(g, s, pseType=2).refused("option-unsupported").shim_only()
    yield _call(g, s, qStartIdx=[4]).refused("option-unsupported").shim_only()
    codes = g.tensor(s.query(8), dtype="i8")
    yield _call(g, s, quantScale2=g.tensor((3,)), attentionOut=codes).refused("shape-mismatch")
    yield _call(g, s, quantOffset2=g.tensor((1,))).refused("null-argument")
    for name in ("deqScale1", "kvPaddingSize"):
        yield (
            _call(g, s, "", **{name: g.tensor((1,), 1, 2)})
            .refused("option-unsupported")
            .shim_only()
        )


@family(lead="query")
def infer_attention_cases(g: Gen) -> Samples:
    stage = g.constants["stage"]
    steps = [
        Sizes(queries=queries) for queries in {PROMPT: [3], INCREMENTAL: [1]}.get(stage, [3, 1])
    ]
    groups: list[Iterator[Any]] = [_plain_calls(g, s) for s in steps]
    if stage != INCREMENTAL:
        groups.append(_prompt_calls(g, steps[0]))
    if stage != PROMPT:
        groups += [calls(g, s) for s in steps for calls in (_cache_calls, _quantised_calls)]
    for group in [*groups, _refused_calls(g, steps[0])]:
        yield from group


def _untiled(pages: Array) -> Array:
    return np.concatenate(list(np.moveaxis(pages, 2, 0)), -1) if pages.ndim == 5 else pages


def _stored(a: Any, members: list[Array], batch: int, span: slice) -> Array:
    """One sequence's keys or values, as head, position and channel."""
    heads = a.numKeyValueHeads or a.numHeads
    if a.blockTable is not None:
        pages = to_heads(members[0], "BSH" if members[0].ndim == 3 else "BNSD", heads)
        position = np.arange(span.stop)
        page = a.blockTable[batch, position // a.blockSize]
        return np.moveaxis(pages[page, :, position % a.blockSize], 0, 1)
    stored = to_heads(members[batch % len(members)], a.inputLayout.split("_")[0], heads)
    return np.asarray(stored[batch % len(stored), :, span])


def _dequantised(a: Any, side: str, codes: Array, batch: int, batches: int) -> Array:
    scale, offset, mode = (getattr(a, f"{side}Antiquant{n}") for n in ("Scale", "Offset", "Mode"))
    if a.antiquantScale is not None:
        at, mode = int(side == "value"), a.antiquantMode
        scale = a.antiquantScale[at]
        offset = None if a.antiquantOffset is None else a.antiquantOffset[at]
    if scale is None:
        return codes

    def spread(factor: Array) -> Array:
        if mode in (0, 2):
            return np.reshape(factor, (len(codes) if np.size(factor) > 1 else 1, 1, -1))
        by_token = factor.reshape(batches, -1, factor.shape[-1], 1)
        return by_token[batch, :, : codes.shape[1]]

    return np.asarray((codes + (0 if offset is None else spread(offset))) * spread(scale))


def _keys_and_values(a: Any, batch: int, batches: int, span: slice) -> list[Array]:
    sides = []
    for side in ("key", "value"):
        stored = _dequantised(a, side, _stored(a, getattr(a, side), batch, span), batch, batches)
        if (shared := getattr(a, f"{side}SharedPrefix")) is not None:
            (end,) = a.actualSharedPrefixLen or [None]
            stored = np.concatenate([_stored(a, [shared], 0, slice(end)), stored], 1)
        if side == "key" and a.keyRope is not None:
            stored = np.concatenate([stored, _stored(a, [a.keyRope], batch, span)], 2)
        sides.append(np.repeat(stored, a.numHeads // len(stored), 0))
    return sides


def _codes(a: Any, parts: Array, layout: str) -> Result:
    scale, offset = (
        np.reshape(factor, (parts.shape[2] if np.size(factor) > 1 else 1, 1, -1))
        for factor in (a.quantScale2, 0 if a.quantOffset2 is None else a.quantOffset2)
    )
    exact = result_in(np.stack([parts[0] * scale + offset, parts[1] * scale, parts[2]]), layout)
    codes = near_codes(exact.values)
    error = np.abs(exact.scale) * 2.0**-20  # of sums in float32, which may cross a tie
    codes.slack += np.rint(exact.values + error) - np.rint(exact.values - error)
    codes.ignore |= exact.ignore | ~np.isfinite(exact.values + exact.scale)
    return codes


@reference
def infer_attention(*arguments: Any, stage: int) -> tuple[Result, Result | None]:
    names = [param.name for param in installed_operators()["FusedInferAttentionScoreV5"].params]
    a = SimpleNamespace(**dict(zip(names, arguments, strict=False)))
    layout, out_layout = (a.inputLayout.split("_") * 2)[:2]
    is_packed = "T" in layout
    if a.blockTable is not None and not a.actualSeqLengthsKv:
        raise Refused("null-argument")
    for pair in ((a.queryRope, a.keyRope), (a.keySharedPrefix, a.valueSharedPrefix)):
        if (pair[0] is None) != (pair[1] is None):
            raise Refused("null-argument")
    if is_packed and not a.actualSeqLengths:
        raise Refused
    if a.blockTable is None and (a.blockSize or a.key[0].ndim != a.query.ndim):
        raise Undefined("A paged cache has lost its table.")
    if a.quantScale2 is None and a.quantOffset2 is not None:
        raise Refused("null-argument")
    if a.blockTable is not None:
        a.key, a.value = [_untiled(a.key[0])], [_untiled(a.value[0])]
    parts = [a.query] if a.queryRope is None else [a.query, a.queryRope]
    query = np.concatenate([to_heads(part, layout, a.numHeads) for part in parts], -1)
    batches = len(a.actualSeqLengths) if is_packed else len(query)
    mask, mode, lengths = a.attenMask, a.sparseMode, a.actualSeqLengths
    if query.shape[2] == 1 and not is_packed and stage != PROMPT:
        lengths = None
        if a.queryRope is None:
            mode, mask = 1, mask[:, None] if mask is not None and mask.ndim == 2 else mask
    rows = spans(lengths, batches, query.shape[2], is_packed)
    columns = spans(a.actualSeqLengthsKv, batches, 1 << 30, is_packed and a.blockTable is None)
    in_heads = a.value[0].ndim == 3 and (a.blockTable is not None or "H" in layout)
    width = a.value[0].shape[-1] // ((a.numKeyValueHeads or a.numHeads) if in_heads else 1)
    out = np.zeros((3, *query.shape[:3], width))
    undefined = np.zeros((*query.shape[:3], 1), bool)
    log_total, reach = np.full((2, *query.shape[:3], 1), -np.inf)
    for batch, span in enumerate(rows):
        at = 0 if is_packed else batch, slice(None), span
        key, value = _keys_and_values(a, batch, batches, columns[batch])
        shape = (a.numHeads, span.stop - span.start, key.shape[1])
        bias = mask_of(a.pseShift, batch)
        hidden = hidden_pairs(shape, mask_of(mask, batch), mode, a.preTokens, a.nextTokens)
        added = 0 if bias is None else bias[:, : shape[1], : shape[2]]
        scores = Scores.of(query[at], key, a.scaleValue, added, hidden)
        sink = -np.inf if a.learnableSink is None else a.learnableSink[:, None, None]
        peak, total = scores.statistics(sink)
        out[:, *at] = scores.attended(scores.shares(peak, total), value)
        undefined[at] = scores.hides_nonfinite
        log_total[at], reach[at] = peak + np.log(total), scores.reach
    result = result_in(out, out_layout) if a.quantScale2 is None else _codes(a, out, out_layout)
    if not a.softmaxLseFlag:
        return result, None
    layout = "TND" if is_packed else "BNSD"
    return result, result_in(np.stack([log_total, reach.clip(0), undefined]), layout)
