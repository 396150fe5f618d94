"""The keys of latent attention, on their way into the cache."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Sample, Samples, family, reference
from aclnn_py._contracts.cases.attention_rotary_forms import interleave_rope

MODES = ["PA", "Norm", "PA_BNSD", "PA_NZ", "PA_BLK_BNSD", "PA_BLK_NZ"]
BATCHES, BLOCKS, SLOTS, TURNED = 2, 6, 4, 16


def _call(g: Gen, mode: str, positions: int, has_values: bool, /, **stated: Any) -> Sample:
    tokens = (BATCHES, 1, positions)
    if mode == "Norm":
        room, index = (BATCHES, 1, 7), np.stack([g.rng.permutation(8)[:positions] - 1] * BATCHES)
    else:
        run = SLOTS if "BLK" in mode else 1
        entries = BATCHES * -(-positions // run)
        room, index = (
            (BLOCKS, SLOTS, 1),
            (g.rng.permutation(BLOCKS * SLOTS // run)[:entries] - 1) * run,
        )
    drawn = {
        "kv": g.tensor((*tokens, 48)),
        "gamma": g.tensor((48 if has_values else 32,)),
        "cos": g.tensor((*tokens, TURNED), -1, 1),
        "sin": g.tensor((*tokens, TURNED), -1, 1),
        "index": index,
        "kCacheRef": g.tensor((*room, 48 if has_values else TURNED)),
        "ckvCacheRef": g.tensor((*room, 32)),
        "v": g.tensor((*tokens, 32)) if has_values else None,
        "cacheMode": mode,
        "isOutputKv": g.random.random() < 0.6,
    }
    return g.call(**drawn | stated)


@family(lead="kv")
def latent_cache_cases(g: Gen) -> Samples:
    for mode, positions in itertools.product(MODES, (5, 1)):
        for has_values in (False, True) if g.takes_tensor("v") else (False,):
            yield _call(g, mode, positions, has_values)
    yield _call(g, "PA", 1, False, cacheMode="NZ").refused("attribute-range")
    wrong = {"gamma": (48,), "index": (3,), "ckvCacheRef": (6, 4, 1, 16)}
    yield _call(g, "PA", 1, False, kv=g.tensor((2, 2, 1, 48))).refused("head-count")
    for name, shape in wrong.items():
        stated: dict[str, Any] = {name: g.tensor(shape, 0, 3)}
        yield _call(g, "PA", 1, False, **stated).refused("shape-mismatch")
    yield (
        _call(g, "PA", 1, False, ckvScale=g.tensor((32,))).refused("option-unsupported").shim_only()
    )
    yield _call(g, "PA", 1, False, index=np.array([0, BLOCKS * SLOTS]), isOutputKv=False).faults()
    yield _call(g, "Norm", 1, False, index=np.array([[7], [0]])).faults()


def _stored(cache: Array, rows: Array, index: Array, mode: str) -> Array:
    cache = cache.copy()
    for batch, position in np.ndindex(len(rows), rows.shape[2]):
        entry = index.reshape(len(rows), -1)[
            batch, position // SLOTS if "BLK" in mode else position
        ]
        block, slot = entry // SLOTS, (position if "BLK" in mode else entry) % SLOTS
        row = rows[batch, 0, position]
        if entry < 0:
            continue
        if mode == "Norm":
            cache[batch, 0, entry] = row
        elif "NZ" in mode:
            cache.reshape(len(cache), -1, SLOTS, 16)[block, :, slot] = row.reshape(-1, 16)
        else:
            cache[block, slot, 0] = row
    return cache


@reference
def latent_cache(
    kv: Array, gamma: Array, cos: Array, sin: Array, index: Array, *rest: Any
) -> tuple[Result | None, ...]:
    values, eps, mode, gives_rows = rest[6:]
    mode, turned = mode or "Norm", cos.shape[-1]
    if (mode == "Norm") != (index.ndim == 2) or (values is None and len(gamma) == kv.shape[-1]):
        raise Refused("shape-mismatch")
    front = kv[..., : len(gamma)]
    normed = front / np.sqrt((front**2).mean(-1, keepdims=True) + eps) * gamma
    keys, latents = (kv[..., -turned:], normed) if values is None else (normed, values)
    rope, reach = interleave_rope(keys[..., :turned], cos, sin), np.zeros(keys.shape)
    keys[..., :turned], reach[..., :turned] = rope.values, rope.scale
    rows = [Result(keys, scale=reach), Result(latents, scale=np.zeros(latents.shape))]
    caches = [
        Result(
            _stored(cache, each.values, index, mode),
            scale=_stored(np.zeros(cache.shape), np.asarray(each.scale), index, mode),
        )
        for cache, each in zip(rest[:2], rows, strict=True)
    ]
    return *caches, *(rows if gives_rows and mode != "Norm" else [None, None])
