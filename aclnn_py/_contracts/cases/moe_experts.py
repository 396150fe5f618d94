"""Families and references of the experts' products that are fused with what follows them."""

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
from aclnn_py._contracts.cases.quantize import dynamic_codes, swish, unpacked
from aclnn_py._contracts.cases.quantize_product import codes, scale_values, weight_codes, words


def _weights(g: Gen, shape: tuple[int, int, int], is_packed: bool) -> tuple[Any, Any]:
    """With their scales."""
    scales = g.rng.uniform(-0.01, 0.01, shape[::2])
    if is_packed and g.dtype == "INT8":
        return codes(g, shape, "i32"), g.values(words(scales), "i64")
    return codes(g, shape, g.dtype), g.values(scales, "f32")


def _expert_rows(
    x: Array, w: Array, scales: Array, experts: Array, dtypes: tuple[str, str]
) -> tuple[Array, Array]:
    """The rows that have an expert, as codes and as their scaled product."""
    x = (unpacked(x) if dtypes[0] == "INT32" else x)[: len(experts)]
    if w.ndim == 5:
        w = w.transpose(0, 2, 3, 1, 4).reshape(len(w), w.shape[2] * 16, w.shape[1] * 32)
    if dtypes[0] != "INT8" and dtypes[1] == "INT8":
        raise Refused
    w = weight_codes(w, dtypes[1], x.shape[1])
    is_split = dtypes[0] == "INT8" and dtypes[1] != "INT8"
    if w.shape[1:] != (x.shape[1], scales.shape[-1]):
        raise Refused
    scales = scale_values(scales).reshape(len(w), -1, w.shape[2])
    w = w * np.repeat(scales, w.shape[1] // scales.shape[1], 1)
    return x, np.einsum("mk,mkn->mn", x - 8 * is_split, w[experts])


def _experts(groups: Array, has_sizes: int) -> Array:
    return np.repeat(np.arange(len(groups)), groups if has_sizes else np.diff(groups, prepend=0))


def _routing(g: Gen, sizes: list[int], rows: int, *matrix: int, packs: bool = False) -> Any:
    tokens, (depth, width) = g.random.randint(3, 5), matrix
    w, scales = _weights(g, (len(sizes), depth, width), packs)
    return {
        "x": g.tensor((rows, depth), -128, 127),
        "w": w,
        "scaleOptional": scales,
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
    for sizes, rows, *matrix in (([2, 0, 5], 7, 33, 5), ([1, 1], 4, 2, 600), ([0], 0, 2, 2)):
        arguments = _routing(g, sizes, rows, *matrix)
        yield g.call(**arguments)
        yield g.call(**arguments | {"groupListOptional": np.cumsum(sizes)}, groupListType=0)
    if "INT32" in g.accepted("w"):
        arguments = _routing(g, [3, 2], 6, 5, 16, packs=True) | {"biasOptional": g.tensor((2, 16))}
        yield g.call(**arguments)
        yield g.call(**arguments, offsetOptional=g.tensor((2, 1, 16)))
    spare = {"groupListOptional": np.array([1, 1]), "rowIndexOptional": np.array([0, 1, 99])}
    yield g.call(**small | spare).shim_only()
    for name in ("pertokenScaleOptional", "sharedInputOptional", "logitOptional"):
        yield g.call(**small | {name: None})
        yield g.call(**small | {name: g.tensor((2, 7))}).refused("shape-mismatch")
    for name, value in (
        *((f"{name}Optional", None) for name in ("scale", "groupList", "rowIndex")),
        ("biasOptional", g.tensor((2, 2))),
        ("scaleOptional", g.tensor((2, 2, 2), dtype="f32")),
        ("transposeW", True),
        ("dtype", 1),
    ):
        yield g.call(**small | {name: value}).refused("option-unsupported").shim_only()
    yield g.call(**small | {"sharedInputOffset": 4}).refused("attribute-range")
    yield g.call(**small, groupListType=2).refused("attribute-range")
    yield g.call(**small | {"x": g.tensor((3, 5))}).refused("shape-mismatch")
    for sizes in ([2, 2], [-1, 2]):
        yield g.call(**small | {"groupListOptional": np.array(sizes)}).faults()
    for index in (5, -1):
        yield g.call(**small | {"rowIndexOptional": np.array([0, index, 0])}).faults()


@reference
def finalize_routing(x: Array, w: Array, scales: Any, *rest: Any, call: CallFacts) -> Result:
    bias, offset, _, _, by_row, groups, shared, logits, targets, _, weight, first = rest[:12]
    if scales is None or groups is None or targets is None:
        raise Refused("option-unsupported")
    experts = _experts(groups, rest[14])
    x, rows = _expert_rows(x, w, scales, experts, (call.dtypes["x"], call.dtypes["w"]))
    if bias is not None:
        rows += bias[experts]
    if offset is not None:
        rows += offset[experts, 0] * x.sum(1, keepdims=True)
    for factors in (by_row, logits):
        rows *= 1 if factors is None else factors[: len(x), None]
    tokens, sizes = np.zeros((2, *call.shapes["y"]))
    np.add.at(tokens, targets[: len(x)], rows)
    np.add.at(sizes, targets[: len(x)], np.abs(rows))
    if shared is not None:
        tokens[first : first + len(shared)] += weight * shared
    return Result(tokens, dtype="f32", scale=sizes)


@family(lead="x")
def swiglu_product_cases(g: Gen) -> Samples:
    has_lists = g.has("groupListType")

    def call(ends: list[int], rows: int, *matrix: int, packs: bool = False, **more: Any) -> Any:
        weight, scale = _weights(g, (len(ends), matrix[0], matrix[1]), packs)
        assist = g.tensor((len(ends), matrix[1])) if packs and g.dtype == "INT8" else None
        usual = {"weight": weight, "weightScale": scale, "bias": assist}
        if has_lists:
            usual = {"weight": [weight], "weightScale": [scale]}
            usual["weightAssistMatrix"] = assist and [assist]
        usual |= {"xScale": g.tensor((rows,), -0.1, 0.1), "groupList": np.array(ends)}
        return g.call(codes(g, (rows, matrix[0]), g.dtype), **usual | more)

    for ends, rows, *matrix in (([1, 3], 3, 8, 16), ([2, 2, 5], 7, 40, 48), ([0], 0, 8, 16)):
        yield call(ends, rows, *matrix)
        yield call(ends, rows, *matrix, packs=True)
    small = [1, 3], 3, 8, 16
    outputs: dict[str, Any] = {"output": g.tensor((3, 8), dtype="i8"), "outputScale": (3,)}
    yield call([1, 4], *small[1:], **outputs).faults()
    yield call(*small, xScale=g.tensor((2,))).refused("shape-mismatch")
    if g.dtype == "INT8":
        yield call([1, 3], 3, 8, 5).refused("axis-odd")
    if not has_lists:
        yield call(*small, offset=g.tensor((2, 16))).refused("option-unsupported").shim_only()
        return
    yield call([1, 2], *small[1:], groupListType=1)
    for shape in ((2,), (2, 8)):
        yield call(*small, smoothScale=g.tensor(shape))
    yield call(*small, quantMode=2).refused("option-unsupported").shim_only()
    runs = [g.values(words(g.rng.uniform(-0.01, 0.01, (2, 4, 16))), "i64")]
    yield call(*small, packs=True, weightScale=runs, dequantMode=1)
    blocks = call([1, 3], 3, 48, 64, weight=[codes(g, (2, 2, 3, 16, 32), g.dtype)])
    yield blocks if g.dtype == "INT8" else blocks.refused("option-unsupported").shim_only()


def _gated_product(
    inputs: tuple[Array, ...], assist: Any, smoothing: Any, experts: Array, call: CallFacts
) -> tuple[Result, Result]:
    x, weight, scales, by_row = inputs
    _, rows = _expert_rows(x, weight, scales, experts, (call.dtypes["x"], call.dtypes["weight"]))
    rows = (rows if assist is None else rows + assist[experts]).astype(np.float32)
    gate, other = np.split(rows * by_row[: len(rows), None].astype(np.float32), 2, 1)
    gated = np.zeros((len(x), gate.shape[1]), np.float32)
    gated[: len(rows)] = swish(gate) * other
    if smoothing is not None:
        gated[: len(rows)] *= smoothing.reshape(len(weight), -1)[experts]
    return dynamic_codes(gated, claimed=len(rows))


@reference
def swiglu_product_v2(
    x: Array, weight: list[Array], scales: list[Array], *rest: Any, call: CallFacts
) -> tuple[Result, Result]:
    assist, _, by_row, smoothing, groups = rest[:5]
    inputs = x, weight[0], scales[0], by_row
    return _gated_product(
        inputs, assist[0] if assist else None, smoothing, _experts(groups, rest[8]), call
    )


@reference
def swiglu_product(x: Array, weight: Array, *rest: Any, call: CallFacts) -> tuple[Any, ...]:
    assist, _, scales, by_row, ends = rest
    return *_gated_product((x, weight, scales, by_row), assist, None, _experts(ends, 0), call), None
