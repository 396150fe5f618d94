"""Families and references for the grouped products in csrc/ops/linalg."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Refused, Result, Sample, Samples, family, reference
from aclnn_py._contracts.cases.weighted_sums import matrix_product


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
    for name, value in (("actType", 1), ("groupType", 1), ("groupListType", 2)):
        yield (
            _rows_of_one_x(g, [2, 3], True, **{name: value}).refused("attribute-range").shim_only()
        )


@family
def grouped_matmul_cases(g: Gen) -> Samples:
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
    yield _call(g, x, weight, scale=[g.tensor((2,))] * 2).refused("attribute-range").shim_only()


def _product(x: Array, weight: Array, bias: Any = 0) -> Result:
    product = matrix_product(x, weight)
    return Result(product.values + bias, scale=product.scale + np.abs(bias))


def _joined(parts: list[Result], join: Any) -> Result:
    values, scales = [part.values for part in parts], [part.scale for part in parts]
    return Result(join(values), scale=join(scales))


def _by_depth(x: Array, weight: Array, ends: Any) -> Result:
    parts = [_product(x[:, begin:end], weight[begin:end]) for begin, end in pairwise([0, *ends])]
    return _joined(parts, np.stack)


@reference
def grouped_matmul(x: list[Array], weight: Any, bias: Any, *rest: Any) -> list[Result]:
    ends, split_item = rest[-2:]
    if weight[0].ndim == 3:
        weight, bias = weight[0], bias[0] if bias else None
    if ends is None and len(x) != len(weight):
        raise Refused
    operands = x if ends is None else np.split(x[0], ends)
    parts = [
        _product(operands[group], weight[group], 0 if bias is None else bias[group])
        for group in range(len(weight))
    ]
    if split_item < 2:
        return parts
    unclaimed = [
        _product(np.zeros_like(rows), np.zeros_like(weight[0])) for rows in operands[len(weight) :]
    ]
    return [_joined(parts + unclaimed, np.concatenate)]


@reference
def grouped_matmul_weight_nz(
    x: list[Array], weight: Any, bias: Any, *rest: Any
) -> tuple[list[Result], None, None]:
    groups, (split_item, group_type, has_sizes) = rest[5], rest[9:12]
    if groups is None and group_type != -1 and len(x) == 1:
        raise Refused
    ends = np.cumsum(groups) if has_sizes else groups
    if group_type == 2:
        return [_by_depth(x[0], weight[0], ends)], None, None
    return grouped_matmul(x, weight, bias, ends, split_item), None, None


@family
def grouped_matmul_add_cases(g: Gen) -> Samples:
    def call(ends: list[int], rows: int = 2, **attributes: Any) -> Sample:
        sums = g.tensor((len(ends), rows, 17))
        return g.call(g.tensor((7, rows)), g.tensor((7, 17)), np.array(ends), sums, **attributes)

    yield call([3, 7])
    yield call([0, 2, 2, 6], 20)
    yield call([3, 8]).faults()
    yield call([3, 7], transposeX=False).refused("attribute-range").shim_only()
    x = g.tensor((2, 2))
    yield g.call(x, x, np.array([2]), g.tensor((2, 2, 2))).refused("shape-mismatch")


@reference
def grouped_matmul_add(x: Array, weight: Array, ends: Array, sums: Array, *_form: Any) -> Result:
    products = _by_depth(x.T, weight, ends)
    return Result(sums + products.values, dtype="FLOAT", scale=np.abs(sums) + products.scale)
