"""Rotary embeddings by a matrix, of interleaved channels, and from a cache of angles."""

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
from aclnn_py._contracts.cases.attention_rotary import rotary, rotary_cases


def _turn(g: Gen, shape: Shape, angles: Shape, **stated: Any) -> Sample:
    return g.call(g.tensor(shape), g.tensor(angles, -1, 1), g.tensor(angles, -1, 1), **stated)


@family
def rotary_by_matrix_cases(g: Gen) -> Samples:
    for shape, angles in [((2, 3, 2, 4), (1, 3, 1, 4)), ((3, 2, 34), (3, 1, 34)), ((0, 2, 4),) * 2]:
        yield _turn(g, shape, angles, rotate=g.tensor((shape[-1],) * 2, -1, 1)).always()
    yield _turn(g, (2, 3, 4), (2, 3, 4), rotate=g.tensor((4, 2))).refused("shape-mismatch")
    yield _turn(g, (2, 3, 4), (2, 2, 4), rotate=g.tensor((4, 4))).refused("broadcast")
    yield from rotary_cases(g)


@reference
def rotary_by_matrix(x: Array, cos: Array, sin: Array, mode: int, matrix: Any) -> Result:
    if matrix is None:
        return rotary(x, cos, sin, mode)
    reach = np.abs(x * cos) + np.abs(x) @ np.abs(matrix) * np.abs(sin)
    return Result(x * cos + x @ matrix * sin, scale=reach)


@family
def interleave_rope_cases(g: Gen) -> Samples:
    for shape in [(2, 3, 2, 64), (1, 1, 5, 64), (2, 2, 3, 6), (0, 2, 3, 64)]:
        for positions in (1, shape[2]):
            yield _turn(g, shape, (shape[0], 1, positions, shape[3]))
    yield _turn(g, (2, 3, 64), (2, 3, 64)).refused("rank-mismatch")
    yield _turn(g, (1, 1, 2, 5), (1, 1, 2, 5)).refused("shape-mismatch")
    yield _turn(g, (1, 1, 2, 64), (1, 1, 3, 64)).refused("broadcast")


@reference
def interleave_rope(x: Array, cos: Array, sin: Array) -> Result:
    return rotary(np.concatenate([x[..., ::2], x[..., 1::2]], -1), cos, sin, 0)


def _cached(g: Gen, tokens: int, sections: Any, /, **stated: Any) -> Sample:
    has_sections = sections is not None and any(sections)
    drawn = {
        "positions": g.index((len(sections), tokens) if has_sections else (tokens,), 7),
        "queryIn": g.tensor((tokens, 3 * 32)),
        "keyIn": g.tensor((tokens, 32)),
        "cosSinCache": g.tensor((7, 2 * sum(sections) if has_sections else 32), -1, 1),
        "mropeSection": sections,
        "headSize": 32,
        "isNeoxStyle": g.random.random() < 0.5,
    }
    return g.call(**drawn | stated)


@family(lead="queryIn")
def cached_rope_cases(g: Gen) -> Samples:
    for tokens in (3, 1, 20, 0):
        for sections in (None, [0, 0, 0], [6, 5, 5], [2, 3, 3], [4, 4, 4, 4]):
            yield _cached(g, tokens, sections)
        for sections in ([6, 5, 5], [2, 3, 3], [8, 0, 0], None):
            yield _cached(g, tokens, sections, cacheMode=1)
    wrong: list[tuple[Any, dict[str, Any], str]] = [
        (None, {"headSize": 16}, "attribute-range"),
        (None, {"headSize": 40}, "shape-mismatch"),
        ([4, 4, 4, 4], {"cacheMode": 1}, "attribute-range"),
        (None, {"mropeSection": [6, 5, 5]}, "attribute-range"),
        (None, {"cosSinCache": g.tensor((7, 5))}, "shape-mismatch"),
        (None, {"keyIn": g.tensor((3, 32))}, "shape-mismatch"),
        ([6, 5, 5], {"mropeSection": [6, 5, 4]}, "attribute-range"),
        ([6, 5, 5], {"mropeSection": [4, 4, 4, 4]}, "shape-mismatch"),
        ([8, 8], {}, "array-length"),
    ]
    for sections, stated, rule in wrong:
        yield _cached(g, 2, sections, **stated).refused(rule)
    yield _cached(g, 1, None, positions=np.array([7]), queryOut=(1, 96), keyOut=(1, 32)).faults()


@reference
def cached_rope(
    positions: Array, query: Array, key: Array, cache: Array, *settings: Any
) -> tuple[Result, Result]:
    sections, width, is_neox, takes_turns = settings
    if positions.ndim == 2 and sections is None:
        raise Refused("array-length", "attribute-range")
    count = cache.shape[1] // 2
    angle = np.arange(count)
    if positions.ndim == 1:
        rows = positions[:, None]
    elif takes_turns:
        rows = positions[np.where(angle < 3 * sections[1], angle % 3, 0)].T
    else:
        rows = np.repeat(positions, sections, 0).T
    pair = np.tile(angle, 2) if is_neox else np.repeat(angle, 2)
    cos, sin = (cache[rows, angle + shift][:, None, pair] for shift in (0, count))

    def turned(x: Array) -> Result:
        heads = x.reshape(len(x), x.shape[1] // width, width).copy()
        front = rotary(heads[..., : 2 * count], cos, sin, int(not is_neox))
        reach = np.zeros_like(heads)
        heads[..., : 2 * count], reach[..., : 2 * count] = front.values, front.scale
        return Result(heads.reshape(x.shape), scale=reach.reshape(x.shape))

    return turned(query), turned(key)
