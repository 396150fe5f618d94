"""Writing to a paged cache, and reading from one."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Sample, Samples, Shape, family, reference

BLOCKS, SLOTS, HEADS, TILE = 5, 3, 2, 4
MODES = ("Norm", "PA_NZ", None)


def _cache_shape(mode: str | None, channels: int, slots: int = SLOTS) -> Shape:
    if mode == "PA_NZ":
        return BLOCKS, HEADS * channels // TILE, slots, TILE
    return BLOCKS, slots, HEADS, channels


def _place(mode: str | None, block: int, slot: int) -> tuple[Any, ...]:
    return (block, slice(None), slot) if mode == "PA_NZ" else (block, slot)


def _check_fit(mode: str | None, cache: Array, tokens: Array) -> None:
    if mode != "PA_NZ" and cache.shape[2:] != tokens.shape[1:]:
        raise Refused("shape-mismatch")


def _write(g: Gen, slots: Any, mode: str | None, /, **stated: Any) -> Sample:
    drawn: dict[str, Any] = {"slotMapping": np.array(slots, int), "cacheMode": mode}
    for name, channels in [("key", 6), ("value", 2)]:
        if g.has(name):
            drawn[name] = g.tensor((len(slots), HEADS, channels))
            drawn[f"{name}CacheRef"] = g.tensor(_cache_shape(mode, channels))
    return g.call(**drawn | stated)


@family(lead="key")
def cache_writes(g: Gen) -> Samples:
    for count in (4, 1, BLOCKS * SLOTS, 0):
        for mode in MODES:
            yield _write(g, g.rng.permutation(np.arange(-2, BLOCKS * SLOTS))[:count], mode)
    yield _write(g, [0, BLOCKS * SLOTS], "Norm").faults()
    yield _write(g, [0], "Norm", cacheMode="NZ").refused("attribute-range")
    yield _write(g, [0], "Norm", key=g.tensor((1, 12))).refused("rank-mismatch")
    for mode in ("Norm", "PA_NZ"):
        for shape in [(2, HEADS, 6), (1, HEADS, 5)]:
            yield _write(g, [0], mode, key=g.tensor(shape)).refused("shape-mismatch")
    unbuilt: dict[str, Any] = {"seqLens": np.ones(1, int), "scatterMode": "Alibi"}
    unbuilt |= {"strides": [2, 1], "offsets": [0, 1]}
    for name in filter(g.has, unbuilt):
        stated = {name: unbuilt[name]}
        yield _write(g, [0], "Norm", **stated).refused("option-unsupported").shim_only()
    if g.has("value"):
        other = g.tensor(_cache_shape("Norm", 2, SLOTS + 1))
        yield _write(g, [0], "Norm", valueCacheRef=other).refused("shape-mismatch")


@reference
def scatter_pa_cache(tokens: Array, cache: Array, slots: Array, *rest: Any) -> Array:
    mode = rest[3]
    _check_fit(mode, cache, tokens)
    for token, slot in zip(tokens, slots, strict=True):
        if slot >= 0:
            place = _place(mode, *divmod(slot, cache.shape[2 if mode == "PA_NZ" else 1]))
            cache[place] = token.reshape(cache[place].shape)
    return cache


@reference
def scatter_pa_kv_cache(
    key: Array, keys: Array, slots: Array, value: Array, values: Array, *rest: Any
) -> tuple[Array, Array]:
    return scatter_pa_cache(key, keys, slots, *rest), scatter_pa_cache(value, values, slots, *rest)


def _read(g: Gen, lengths: list[int], tokens: int, mode: str | None, /, **stated: Any) -> Sample:
    is_cumulative = g.random.random() < 0.5
    drawn = {
        "keyCache": g.tensor(_cache_shape(mode, 6)),
        "valueCache": g.tensor(_cache_shape(mode, 2)),
        "blockTables": g.tensor((len(lengths), 3), -1, BLOCKS),
        "seqLens": np.cumsum([0, *lengths]) if is_cumulative else np.array(lengths, int),
        "keyRef": g.tensor((tokens, HEADS, 6)),
        "valueRef": g.tensor((tokens, HEADS, 2)),
        "seqOffset": g.random.choice([None, g.index((len(lengths),), 2 * SLOTS)]),
        "cacheMode": mode,
        "isSeqLensCumsum": is_cumulative,
    }
    return g.call(**drawn | stated)


@family(lead="keyCache")
def cache_reads(g: Gen) -> Samples:
    for lengths, tokens in [([4, 2], 6), ([0, 11, 3], 14), ([5, 5], 7), ([2], 5), ([], 0)]:
        for mode in MODES:
            yield _read(g, lengths, tokens, mode)
    yield _read(g, [2, -1], 3, "Norm").faults().shim_only()
    for stated in [{"seqLens": np.ones(4, int)}, {"seqOffset": np.ones(1, int)}]:
        yield _read(g, [1, 1], 2, "Norm", **stated).refused("shape-mismatch")
    yield _read(g, [2], 2, "Norm", valueRef=g.tensor((3, HEADS, 2))).refused("shape-mismatch")
    yield _read(g, [2], 2, "Norm", blockTables=np.ones(3, int)).refused("rank-mismatch")


@reference
def gather_pa_kv_cache(
    keys: Array, values: Array, tables: Array, lengths: Array, key: Array, value: Array, *rest: Any
) -> tuple[Array, Array]:
    offsets, mode, is_cumulative = rest
    _check_fit(mode, keys, key)
    size = keys.shape[2 if mode == "PA_NZ" else 1]
    wanted = [
        (at, position)
        for at, length in enumerate(np.diff(lengths) if is_cumulative else lengths)
        for position in range(length)
    ]
    for token, (at, position) in enumerate(wanted[: len(key)]):
        page = position // size + (0 if offsets is None else offsets[at] // size)
        block = tables[at, page] if page < tables.shape[1] else -1
        for cache, rows in [(keys, key), (values, value)]:
            rows[token] = 0
            if 0 <= block < len(cache):
                rows[token] = cache[_place(mode, block, position % size)].reshape(rows.shape[1:])
    return key, value
