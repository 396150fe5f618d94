"""Matrix products with other steps around them."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    Shape,
    family,
    reference,
    spacing,
)
from aclnn_py._contracts.cases.activation import normal_cdf

PLAIN, BATCH_SECOND, TRANSPOSED = [0, 1, 2], [1, 0, 2], [0, 2, 1]


def _contracted(equation: str, a: Array, b: Array, dtype: str = "") -> Result:
    return Result(np.einsum(equation, a, b), dtype, scale=np.einsum(equation, abs(a), abs(b)))


def _transposed(g: Gen, sizes: Shape, first: list[int], second: list[int], **stated: Any) -> Sample:
    batches, rows, depth, columns = sizes
    drawn = {
        "x1": g.tensor(np.take([batches, rows, depth], first).tolist()),
        "x2": g.tensor(np.take([batches, depth, columns], second).tolist()),
    }
    return g.call(**drawn | {"permX1": first, "permX2": second, "permY": BATCH_SECOND} | stated)


@family(lead="x1")
def transposed_products_cases(g: Gen) -> Samples:
    sizes = [(2, 3, 16, 16), (3, 1, 5, 2), (4, 9, 40, 17), (2, 0, 16, 16)]
    for size, first, second in itertools.product(sizes, (PLAIN, BATCH_SECOND), (PLAIN, TRANSPOSED)):
        yield _transposed(g, size, first, second, batchSplitFactor=g.random.choice([1, 2]))
    wrong: list[tuple[dict[str, Any], str]] = [
        ({"permX1": TRANSPOSED}, "attribute-range"),
        ({"permY": PLAIN, "out": (3, 2, 16)}, "attribute-range"),
        ({"permX2": [0, 1]}, "array-length"),
        ({"batchSplitFactor": 3}, "attribute-range"),
        ({"x2": g.tensor((1, 16, 16))}, "shape-mismatch"),
        ({"x1": g.tensor((3, 16))}, "rank-mismatch"),
    ]
    for stated, rule in wrong:
        yield _transposed(g, sizes[0], PLAIN, PLAIN, **stated).refused(rule)
    for name in ("bias", "scale"):
        stated = {name: g.tensor((32,), 0, 4)}
        yield (
            _transposed(g, sizes[0], PLAIN, PLAIN, **stated)
            .refused("option-unsupported")
            .shim_only()
        )


@reference
def transposed_products(a: Array, b: Array, *rest: Any) -> Result:
    first, second, _, _, parts = rest[2:]
    whole = _contracted("bmk,bkn->mbn", a.transpose(first), b.transpose(second))
    if parts == 1:
        return whole
    rows, batches, columns = whole.values.shape
    values, scale = (
        np.reshape(x, (rows, parts, batches * columns // parts)).swapaxes(0, 1)
        for x in (whole.values, np.asarray(whole.scale))
    )
    return Result(values, scale=scale)


@family(lead="x1")
def fused_matmul_cases(g: Gen) -> Samples:
    kinds = ["add", "mul", "gelu_erf", "gelu_tanh", "16cast32", ""]
    shapes = [((3, 5), (5, 4)), ((2, 9, 40), (40, 17)), ((1, 2, 3), (2, 3, 2)), ((0, 2), (2, 2))]
    for (left, right), kind in itertools.product(shapes, kinds):
        other = g.tensor((left[-2], right[-1])) if kind in ("add", "mul") else None
        yield g.call(g.tensor(left, -1, 1), g.tensor(right, -1, 1), None, other, kind)
    a, b = g.tensor((3, 5)), g.tensor((5, 4))
    yield g.call(a, a, None, None, "").refused("shape-mismatch")
    yield g.call(a, g.tensor((5,)), None, None, "").refused("rank-mismatch")
    yield g.call(a, b, None, None, "add", out=(3, 4)).refused("null-argument")
    yield g.call(a, b, None, a, "mul", out=(3, 4)).refused("broadcast")
    yield g.call(a, b, None, None, "swish").refused("option-unsupported").shim_only()
    yield g.call(a, b, g.tensor((4,)), None, "").refused("option-unsupported").shim_only()


@reference
def fused_matmul(a: Array, b: Array, *rest: Any, call: CallFacts) -> Result:
    other, kind = rest[1:3]
    if other is None and kind in ("add", "mul"):
        raise Refused("null-argument")
    x, reach = a @ b, np.abs(a) @ np.abs(b)
    if kind in ("", "16cast32"):
        return Result(x, "f32" if kind else "", scale=reach)
    rounding = spacing(np.abs(x), call.dtype)  # of the product, before the next step
    if kind == "add":
        return Result(x + other, scale=reach + np.abs(other), slack=rounding)
    if kind == "mul":
        return Result(x * other, scale=reach * np.abs(other), slack=rounding * np.abs(other))
    gate = (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return Result(x * (normal_cdf(x) if kind == "gelu_erf" else gate), scale=reach, slack=rounding)


def _streams(g: Gen, tokens: Shape, count: int, width: int, /, **stated: Any) -> Sample:
    drawn = {
        "x": g.tensor((*tokens, count, width)),
        "hRes": g.tensor((*tokens, count, count), 0, 1),
        "hOut": g.tensor((*tokens, width)),
        "hPost": g.tensor((*tokens, count), 0, 2),
    }
    return g.call(**drawn | ({"gradOutput": drawn["x"]} if g.has("gradOutput") else {}) | stated)


@family(lead="x")
def streams(g: Gen) -> Samples:
    for tokens, (count, width) in itertools.product(
        [(3,), (2, 2), (0,)], [(4, 5), (1, 70), (6, 1)]
    ):
        yield _streams(g, tokens, count, width)
        yield _streams(g, tokens, count, width, hRes=None)
    yield _streams(g, (), 4, 5).refused("rank-mismatch")
    for name in filter(g.has, ("hRes", "hOut", "hPost", "gradOutput")):
        stated: dict[str, Any] = {name: g.tensor((3, 2))}
        yield _streams(g, (3,), 4, 5, **stated).refused("shape-mismatch")


@reference
def mhc_post(x: Array, mixing: Any, layer: Array, weights: Array) -> Result:
    mixed = (
        Result(x, scale=abs(x)) if mixing is None else _contracted("...ij,...id->...jd", mixing, x)
    )
    added = _contracted("...j,...d->...jd", weights, layer)
    return Result(mixed.values + added.values, scale=np.add(mixed.scale, added.scale))


@reference
def mhc_post_backward(
    grad: Array, x: Array, mixing: Any, layer: Array, weights: Array
) -> tuple[Result, ...]:
    unmixed = Result(grad), Result(np.zeros((*weights.shape, weights.shape[-1])), "f32")
    return (
        unmixed[0] if mixing is None else _contracted("...ij,...jd->...id", mixing, grad),
        unmixed[1] if mixing is None else _contracted("...id,...jd->...ij", x, grad, "f32"),
        _contracted("...j,...jd->...d", weights, grad),
        _contracted("...jd,...d->...j", grad, layer, "f32"),
    )


@family
def sinkhorn(g: Gen) -> Samples:
    for shape, steps in itertools.product([(3, 4, 4), (2, 2, 6, 6), (1, 8, 8), (0, 4, 4)], (1, 20)):
        yield g.call(g.tensor(shape), 2**-20, steps, normOut=None, sumOut=None)
    yield g.call(g.tensor((4, 4)), normOut=None, sumOut=None).refused("rank-mismatch")
    yield g.call(g.tensor((2, 4, 6)), normOut=None, sumOut=None).refused("shape-mismatch")
    yield g.call(g.tensor((2, 4, 4)), numIters=0, normOut=None, sumOut=None).refused(
        "attribute-range"
    )
    yield g.call(g.tensor((2, 4, 4)), normOut=(64,)).refused("option-unsupported").shim_only()


@reference
def mhc_sinkhorn(x: Array, eps: float, steps: int) -> tuple[Array, None, None]:
    powers = np.exp(x - x.max(-1, keepdims=True))
    shares = powers / powers.sum(-1, keepdims=True) + eps
    for axis in ([-1, -2] * steps)[1:]:
        shares = shares / (shares.sum(axis, keepdims=True) + eps)
    return shares, None, None
