"""Families and references for the grouped products in csrc/ops/linalg."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Undefined,
    family,
    reference,
)
from aclnn_py._contracts.cases.quantize import swish, unpacked
from aclnn_py._contracts.cases.quantize_fused import gelu
from aclnn_py._contracts.cases.quantize_product import (
    codes,
    restored,
    scale_values,
    scaled_sums,
    weight_codes,
    words,
)
from aclnn_py._contracts.cases.weighted_sums import matrix_product

_ACTIVATIONS: dict[int, Callable[[Array], Array]] = {
    1: lambda x: np.maximum(x, 0),
    2: lambda x: gelu(x, True),
    4: lambda x: swish(x, 1.702),
    5: swish,
}


def _call(g: Gen, *arguments: Any, **named: Any) -> Sample:
    unused = dict.fromkeys(("activationFeatureOut", "dynQuantScaleOut") if g.has("actType") else ())
    return g.call(*arguments, **named, **unused)


def _rows_of_one_x(g: Gen, sizes: list[int], is_stacked: bool, **attributes: Any) -> Sample:
    count, ends = len(sizes), list(accumulate(sizes))
    weight = [g.tensor((count, 5, 19))] if is_stacked else [g.tensor((5, 19)) for _ in sizes]
    bias = [g.tensor((count, 19))] if is_stacked else [g.tensor((19,)) for _ in sizes]
    usual: dict[str, Any] = {"splitItem": 3, "groupList": ends}
    if g.has("groupType"):
        usual |= {"groupType": 0, "groupList": np.array(ends)}
    return _call(g, [g.tensor((ends[-1], 5))], weight, bias, **usual | attributes)


def _device_list_cases(g: Gen) -> Samples:
    yield _rows_of_one_x(g, [2, 3], True, groupListType=1, groupList=np.array([1, 2]))
    for ends in ([2, 2, 7], [1, 6]):
        x, weight = [g.tensor((18, 7))], [g.tensor((7, 17))]
        yield _call(g, x, weight, groupList=np.array(ends), splitItem=2, groupType=2)
    for ends in ([3, 2], [2, 6], [-1, 5]):
        yield _rows_of_one_x(g, [2, 3], True, groupList=np.array(ends), out=[(5, 19)]).faults()
    for name, value in (("actType", 1), ("groupType", 1)):
        yield (
            _rows_of_one_x(g, [2, 3], True, **{name: value})
            .refused("option-unsupported")
            .shim_only()
        )
    yield _rows_of_one_x(g, [2, 3], True, groupListType=3).refused("attribute-range")


def _quantized(g: Gen, form: str, weights: str, tables: dict[str, Any], **more: Any) -> Sample:
    """Three groups, as "lists", or as rows of one x with weights that are "stacked" or "apart".
    `tables` has the values of each list that is laid out like the weights, for all groups."""
    dtype = more.pop("dtype", None)
    lengths = [2, 0, 3] if form == "lists" else [5]
    x = [g.tensor((m, 16)) if g.is_float else codes(g, (m, 16), g.dtype) for m in lengths]
    stacked = form == "stacked"
    named: dict[str, Any] = {
        name: [g.values(part, kind) for part in ([values] if stacked else values)]
        for name, (values, kind) in tables.items()
    }
    named["weight"] = (
        [codes(g, (3, 16, 8), weights)] if stacked else [codes(g, (16, 8), weights)] * 3
    )
    if form != "lists":
        named |= {"splitItem": 3, "groupList": [2, 2, 5]}
        named |= {"groupType": 0, "groupList": np.array([2, 2, 5])} if g.has("groupType") else {}
    if more.pop("by_token", False):
        named["perTokenScale"] = [g.tensor((m,), -1, 1, dtype="f32") for m in lengths]
    if dtype:
        named["out" if g.has("groupType") else "y"] = [dtype] * len(lengths)
    return _call(g, x, **named | more)


def _integer_weight_cases(g: Gen) -> Samples:
    for form in ("stacked", "apart", "lists"):
        for weights, shape in (("i8", (3, 8)), ("i32", (3, 8)), ("i32", (3, 2, 8))):
            tables = {"antiquantScale": (g.rng.uniform(-0.1, 0.1, shape), g.dtype)}
            yield _quantized(g, form, weights, tables)
            tables["antiquantOffset"] = g.rng.uniform(-4, 4, shape), g.dtype
            tables["bias"] = g.rng.uniform(-4, 4, (3, 8)), g.dtype
            yield _quantized(g, form, weights, tables)
    yield _quantized(g, "stacked", "i8", {}).refused("dtype-mismatch")
    uneven = {"antiquantScale": (np.ones((3, 3, 8)), g.dtype)}
    yield _quantized(g, "stacked", "i8", uneven).refused("shape-mismatch")


def _code_cases(g: Gen) -> Samples:
    def call(form: str, tables: dict[str, Any], **more: Any) -> Sample:
        return _quantized(g, form, g.dtype, tables, **more)

    scales = g.rng.uniform(-0.01, 0.01, (3, 8))
    bias = {"bias": (g.rng.integers(-900, 900, (3, 8)), "i32")}
    floats, packed = {"scale": (scales, "f32")}, {"scale": (words(scales), "i64")}
    runs = {"scale": (words(g.rng.uniform(-0.01, 0.01, (3, 4, 8))), "i64")}
    for form in ("stacked", "apart", "lists"):
        yield call(form, bias, dtype="i32").always()
        yield call(form, packed | bias, dtype="i8").always()
        yield call(form, floats | {"bias": (scales * 99, "f32")}, dtype="f16").always()
        yield call(form, {"scale": (scales[:, :1], "f32")}, dtype="f16")
        for act in (0, *_ACTIVATIONS) if g.has("actType") else ():
            yield call(form, floats | bias, dtype="f16", by_token=True, actType=act).always()
    yield call("stacked", {"scale": (scales[:, None], "f32")}, dtype="f16").always()
    yield call("stacked", {}, dtype="f16").refused("dtype-mismatch")
    yield call("stacked", {"scale": (scales[:, :3], "f32")}).refused("shape-mismatch")
    yield (
        call("stacked", floats | {"offset": (scales, "f32")})
        .refused("option-unsupported")
        .shim_only()
    )
    if g.dtype == "INT8":
        assist = {"bias": (scales * 99, "f32")}
        for form, tables in (("stacked", runs), ("lists", runs), ("apart", packed)):
            by_token = g.has("perTokenScale")
            yield _quantized(
                g, form, "i32", tables | assist, dtype="f16", by_token=by_token
            ).always()
        yield call("stacked", runs, dtype="f16").refused("option-unsupported").shim_only()
    else:
        yield call("stacked", runs, dtype="f16").always()
    if g.has("groupListType"):
        pairs = {"groupListType": 2, "dtype": "i32"}
        yield call("stacked", {}, groupList=np.array([[2, 1], [0, 3], [0, 0]]), **pairs).always()
        for wrong in ([[2, 1], [2, 3], [0, 0]], [[3, 1], [0, 0], [0, 0]]):
            out = [g.tensor((5, 8), dtype="i32")]
            yield call("stacked", {}, groupList=np.array(wrong), out=out, **pairs).faults()


@family(lead="x")
def grouped_matmul_cases(g: Gen) -> Samples:
    if g.is_integer:
        yield from _code_cases(g)
        return
    x, weight = [g.tensor((2, 3)), g.tensor((4, 5))], [g.tensor((3, 2)), g.tensor((5, 2))]
    yield _call(g, x, weight)
    yield _call(g, x, weight, [g.tensor((2,)), g.tensor((2,))], splitItem=2)
    yield _call(g, [g.tensor((2, 2, 3)), x[1]], [g.tensor((3, 4)), weight[1]])
    for sizes in ([2, 3], [20, 0, 1, 17], [0]):
        yield _rows_of_one_x(g, sizes, False)
        yield _rows_of_one_x(g, sizes, True)
    if g.has("groupType"):
        yield from _device_list_cases(g)
    else:
        yield _rows_of_one_x(g, [2, 0, 3], False, splitItem=1)
        yield _rows_of_one_x(g, [2, 3], False, groupList=[2, 6], y=[(5, 19)]).refused(
            "attribute-range"
        )
    yield _call(g, x, weight[::-1], splitItem=2).refused("shape-mismatch")
    yield _call(g, x, weight[:1], splitItem=2).refused("list-length")
    yield _call(g, x, weight, splitItem=4).refused("attribute-range")
    yield _call(g, x, weight, scale=[g.tensor((2,))] * 2, splitItem=2).refused("dtype-mismatch")
    if g.dtype in g.accepted("antiquantScale"):
        yield from _integer_weight_cases(g)


def _product(x: Array, weight: Array, bias: Any = 0) -> Result:
    product = matrix_product(x, weight)
    return Result(product.values + bias, scale=product.scale + np.abs(bias))


def _joined(parts: list[Result], join: Any) -> Result:
    fields = {
        name: join([getattr(part, name) for part in parts])
        for name in ("values", "scale", "slack")
        if getattr(parts[0], name) is not None
    }
    return Result(**fields, dtype=parts[0].dtype)


def _require_within(ends: Any, extent: int) -> None:
    """NumPy would cut a group short where the operator faults."""
    if np.max(ends, initial=0) > extent:
        raise Undefined


def _by_depth(x: Array, weight: Array, ends: Any) -> Result:
    _require_within(ends, len(weight))
    parts = [_product(x[:, begin:end], weight[begin:end]) for begin, end in pairwise([0, *ends])]
    return _joined(parts, np.stack)


def _rounded(values: Array, dtype: str) -> Array:
    return dtypes.widen(dtypes.convert(values.astype(np.float32).astype(float), dtype), dtype)


def _group_product(x: Array, operands: list[Any], act: int, call: CallFacts) -> Result:
    weight, bias, scale, restoring, shift, by_token = operands
    x = unpacked(x) if call.dtype == "INT32" else x
    weight = weight_codes(weight, call.dtypes["weight"], x.shape[-1])
    widths = {each.shape[-1] for each in (bias, scale, restoring) if each is not None} - {1}
    if len(weight) != x.shape[-1] or widths - {weight.shape[1]}:  # the packing follows the dtype
        raise Refused("shape-mismatch")
    if x.dtype.kind == "f":
        if restoring is not None:
            shift = np.atleast_2d(np.zeros_like(restoring) if shift is None else shift)
            weight = weight + np.repeat(shift, len(weight) // len(shift), 0)
            weight = _rounded(weight, call.dtype if call.dtype == "FLOAT16" else "FLOAT")
            weight = _rounded(restored(weight, restoring), call.dtype)
        return _product(x, weight, 0 if bias is None else bias)
    dtype = call.dtypes.get("out") or call.dtypes["y"]
    if scale is None and dtype != "INT32":
        raise Refused
    factor: Any
    if call.dtype == "INT8" and call.dtypes["weight"] != "INT8":
        sums, factor, bias = (
            (x - 8) @ restored(weight, scale) + (0 if bias is None else bias),
            1,
            None,
        )
    elif scale is not None and scale.ndim == 2:
        sums, factor = x @ restored(weight, scale), 1
    else:
        sums, factor = x @ weight, 1 if scale is None else scale_values(scale)
    result = scaled_sums(sums, bias, factor * (1 if by_token is None else by_token), dtype)
    result.values = _ACTIVATIONS[act](result.values) if act else result.values
    return result


def _grouped(
    x: list[Array], lists: tuple[Any, ...], pairs: Any, options: tuple[Any, ...], call: CallFacts
) -> list[Result]:
    """`lists` are laid out like the weights, and `pairs` has each group with its number of rows."""
    split_item, by_token, act = options
    if x[0].dtype.kind == "f" and not lists[3] and call.dtype != call.dtypes["weight"]:
        raise Refused("dtype-mismatch")
    tables = [each[0] if each and lists[0][0].ndim == 3 else each for each in lists]
    columns: Any = [each[:, None] for each in by_token] if by_token else [None] * len(x)
    groups = list(range(len(x)))
    if pairs is None and len(x) != len(tables[0]):
        raise Refused
    if pairs is not None:
        groups, ends = [group for group, _ in pairs], np.cumsum([size for _, size in pairs])
        _require_within(ends, len(x[0]))
        x = np.split(x[0], ends)
        columns = np.split(columns[0], ends) if by_token else [None] * len(x)
    parts = [
        _group_product(rows, [*(t if t is None else t[group] for t in tables), column], act, call)
        for group, rows, column in zip(groups, x, columns, strict=False)
    ]
    if split_item < 2:
        return parts
    spare = np.zeros((sum(map(len, x[len(parts) :])), parts[0].values.shape[1]))
    parts.append(Result(spare.astype(parts[0].values.dtype), scale=spare, slack=spare))
    return [_joined(parts, np.concatenate)]


@reference
def grouped_matmul(x: list[Array], *rest: Any, call: CallFacts) -> list[Result]:
    weight, bias, scale, _, restoring, shift, ends, split_item = rest
    pairs = None if ends is None else list(enumerate(np.diff(ends, prepend=0)))
    return _grouped(x, (weight, bias, scale, restoring, shift), pairs, (split_item, None, 0), call)


@reference
def grouped_matmul_weight_nz(
    x: list[Array], *rest: Any, call: CallFacts
) -> tuple[list[Result], None, None]:
    weight, bias, scale, _, restoring, shift, by_token, groups = rest[:8]
    split_item, group_type, form, act = rest[11:15]
    if groups is None and group_type != -1 and len(x) == 1:
        raise Refused
    if group_type == 2:
        return [_by_depth(x[0], weight[0], np.cumsum(groups) if form else groups)], None, None
    if groups is not None and form != 2:
        groups = list(enumerate(groups if form else np.diff(groups, prepend=0)))
    lists = weight, bias, scale, restoring, shift
    return _grouped(x, lists, groups, (split_item, by_token, act), call), None, None


@family
def grouped_matmul_add_cases(g: Gen) -> Samples:
    def call(ends: list[int], rows: int = 2, **attributes: Any) -> Sample:
        sums = g.tensor((len(ends), rows, 17))
        return g.call(g.tensor((7, rows)), g.tensor((7, 17)), np.array(ends), sums, **attributes)

    yield call([3, 7])
    yield call([0, 2, 2, 6], 20)
    yield g.call(g.tensor((7, 3)), g.tensor((7, 5)), np.array([3, 7]), g.tensor((6, 5)))
    yield call([3, 8]).faults()
    yield call([3, 7], transposeX=False).refused("option-unsupported").shim_only()
    yield call([3, 0, 4], groupListType=1)
    x = g.tensor((2, 2))
    yield g.call(x, x, np.array([2]), g.tensor((2, 2, 2))).refused("shape-mismatch")


@reference
def grouped_matmul_add(x: Array, weight: Array, ends: Array, sums: Array, *form: Any) -> Result:
    products = _by_depth(x.T, weight, np.cumsum(ends) if form[-1] else ends)
    values, scale = (np.reshape(each, sums.shape) for each in (products.values, products.scale))
    return Result(sums + values, dtype="FLOAT", scale=np.abs(sums) + scale)
