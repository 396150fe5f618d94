"""Families and references for the quantised operators that put rows where indices say."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    family,
    reference,
)


@family(lead="updates")
def quant_scatter_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=3, empty=False):
        for axis in (1, -2):
            part = list(shape)
            part[0], part[axis] = g.random.randint(1, shape[0]), g.random.randint(1, shape[axis])
            starts = g.index(part[:1], shape[axis] - part[axis] + 1)
            scales = g.tensor((1, 1, shape[-1])[g.random.randint(0, 2) :], 0.01, 0.5)
            yield g.call(g.tensor(shape), starts, g.tensor(part), scales, None, axis)
    cache, updates, scales = g.tensor((2, 4, 3)), g.tensor((2, 2, 3)), g.tensor((3,), 0.5, 1)
    small = cache, [0, 1], updates, scales
    yield g.call(*small, scales).refused("option-unsupported").shim_only()
    for axes in ((0, -1), (-1, -1), (1, 1), (3, -1)):
        yield g.call(*small, None, *axes).refused("dim-range")
    yield g.call(*small, reduction=0).refused("attribute-range")
    yield g.call(cache, [0, 1], updates, g.tensor((2,))).refused("shape-mismatch")
    yield g.call(cache, [0], updates, scales).refused("shape-mismatch")
    yield g.call(cache, [0, 3], updates, scales).faults()


@reference
def quant_scatter(cache: Array, starts: Array, updates: Array, scales: Array, *rest: Any) -> Array:
    axis = rest[1]
    quotients = updates.astype(np.float32) * (1 / scales.astype(np.float32).ravel())
    codes = np.moveaxis(np.clip(np.rint(quotients), -128, 127), axis, 1)
    for batch, start in enumerate(starts):
        np.moveaxis(cache, axis, 1)[batch, start : start + codes.shape[1]] = codes[batch]
    return cache


def _routing(g: Gen, sizes: list[int], rows: int, depth: int, width: int) -> dict[str, Any]:
    tokens = g.random.randint(3, 5)
    return {
        "x": g.tensor((rows, depth), -128, 127),
        "w": g.tensor((len(sizes), depth, width), -128, 127),
        "scaleOptional": g.tensor((len(sizes), width), -0.01, 0.01),
        "pertokenScaleOptional": g.tensor((rows,)),
        "groupListOptional": np.array(sizes),
        "sharedInputOptional": g.tensor((2, width)),
        "logitOptional": g.tensor((rows,)),
        "rowIndexOptional": g.index((rows,), tokens),
        "sharedInputWeight": 0.75,
        "sharedInputOffset": g.random.randint(0, tokens - 2),
        "y": (tokens, width),
    }


@family(lead="x")
def finalize_routing_cases(g: Gen) -> Samples:
    small = _routing(g, [1, 2], 3, 4, 2)
    yield g.call(**small)
    for sizes, rows, *matrix in (([2, 0, 5], 7, 33, 5), ([1, 1], 4, 2, 300), ([0], 0, 2, 2)):
        arguments = _routing(g, sizes, rows, *matrix)
        yield g.call(**arguments)
        yield g.call(**arguments | {"groupListOptional": np.cumsum(sizes)}, groupListType=0)
    for name in ("pertokenScaleOptional", "sharedInputOptional", "logitOptional"):
        yield g.call(**small | {name: None})
        yield g.call(**small | {name: g.tensor((2, 7))}).refused("shape-mismatch")
    for name, value in (
        *((f"{name}Optional", None) for name in ("scale", "groupList", "rowIndex")),
        ("biasOptional", g.tensor((2, 2))),
        ("transposeW", True),
        ("dtype", 1),
    ):
        yield g.call(**small | {name: value}).refused("option-unsupported").shim_only()
    yield g.call(**small | {"sharedInputOffset": 4}).refused("attribute-range")
    yield g.call(**small, groupListType=2).refused("attribute-range")
    yield g.call(**small | {"x": g.tensor((3, 5))}).refused("shape-mismatch")
    for sizes in ([2, 2], [-1, 2]):
        yield g.call(**small | {"groupListOptional": np.array(sizes)}).faults()
    yield g.call(**small | {"rowIndexOptional": np.array([0, 5, 0])}).faults()


@reference
def finalize_routing(x: Array, w: Array, scales: Any, *rest: Any, call: CallFacts) -> Result:
    _, by_row, groups, shared, logits, targets, _, weight, offset, _, _, has_sizes = rest
    if scales is None or groups is None or targets is None:
        raise Refused("option-unsupported")
    experts = np.repeat(np.arange(len(w)), groups if has_sizes else np.diff(groups, prepend=0))
    count = len(experts)
    rows = np.einsum("mk,mkn->mn", x[:count], w[experts]) * scales[experts]
    for factors in (by_row, logits):
        rows *= 1 if factors is None else factors[:count, None]
    tokens = np.zeros(call.shapes["y"])
    np.add.at(tokens, targets[:count], rows)
    if shared is not None:
        tokens[offset : offset + len(shared)] += weight * shared
    return Result(tokens, dtype="f32")
