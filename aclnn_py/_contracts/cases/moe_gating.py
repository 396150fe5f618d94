"""Families and references of the gates. Experts are chosen by scores in float32."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Samples, family, reference


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _best(scores: Array, k: int) -> Array:
    """NaN counts as the largest, and of equal scores the first wins."""
    return np.lexsort((-np.nan_to_num(scores, posinf=np.inf, neginf=-np.inf), ~np.isnan(scores)))[
        ..., :k
    ]


@family(lead="x")
def gating_cases(g: Gen) -> Samples:
    x = g.tensor((2, 12))
    yield g.call(x, k=2)
    for shape, k, kept, groups in (
        ((3, 12), 4, 2, 3),
        ((5, 64), 6, 3, 8),
        ((1, 7), 7, 1, 1),
        ((0, 12), 1, 1, 2),
    ):
        for norm in (0, 1):
            for mode in (0, 1):
                bias = g.tensor(shape[1:], -1, 1) if g.random.random() < 0.7 else None
                options = k, kept, groups, mode, 0, norm, g.random.random() < 0.5, 2.5, 1e-3
                yield g.call(g.tensor(shape), bias, None, None, *options)
    yield g.call(np.zeros((2, 12)), k=5, kGroup=2, groupCount=4)
    if g.takes_tensor("tid2eidOptional"):
        table = g.index((5, 2), 12, dtype="i32")
        for norm in (0, 1):
            yield g.call(x, None, g.index((2,), 5, dtype="i64"), table, 2, normType=norm)
        outputs = {"yOut": (2, 2), "expertIdxOut": (2, 2)}
        yield g.call(x, None, np.array([0, 5]), table, 2, **outputs).faults()
        yield g.call(x, None, np.array([0, 0]), np.array([[1, 12]]), 2, **outputs).faults()
        yield g.call(x, None, None, table, 2, **outputs).refused("null-argument")
    wrong: list[dict[str, Any]] = [{"k": 0}, {"k": 5, "groupCount": 3}, {"k": 1, "groupCount": 5}]
    wrong += [{"k": 1, "kGroup": 2}, {"k": 1, "groupSelectMode": 2}]
    for attributes in wrong:
        yield g.call(x, **attributes).refused("attribute-range")
    yield g.call(x, g.tensor((11,)), k=1).refused("shape-mismatch")
    yield g.call(g.tensor((12,)), k=1).refused("rank-mismatch")
    yield g.call(x, k=1, renorm=1).refused("option-unsupported").shim_only()
    yield g.call(x, k=1, normType=2).refused("option-unsupported").shim_only()


@reference
def gating(x: Array, bias: Any, ids: Any, table: Any, *rest: Any) -> tuple[Any, ...]:
    k, kept, groups, mode, _, is_sigmoid, has_scores, factor, eps = rest
    scores = (1 / (1 + np.exp(-x)) if is_sigmoid else _softmax(x)).astype(np.float32)
    swayed = scores if bias is None else scores + bias.astype(np.float32)
    grouped = swayed.reshape(len(x), groups, x.shape[1] // groups)
    totals = np.sort(grouped)[..., -1 - mode :].sum(-1)
    is_kept = np.zeros(totals.shape, bool)
    np.put_along_axis(is_kept, _best(totals, kept), True, 1)
    masked = np.where(is_kept[..., None], grouped, -np.inf).reshape(x.shape)
    experts = _best(masked, k) if table is None else table[ids]
    weights = np.take_along_axis(scores, experts, 1).astype(np.float64)
    if is_sigmoid:
        weights /= weights.sum(1, keepdims=True) + eps
    return weights * factor, experts, Result(scores, dtype="f32") if has_scores else None


@family(lead="gradY")
def gating_backward_cases(g: Gen) -> Samples:
    for rows, experts, k in ((2, 5, 2), (3, 40, 7), (2, 3, 1), (1, 4, 4), (0, 3, 2)):
        inputs = (
            g.tensor((rows, experts), 0.01, 1),
            g.tensor((rows, k)),
            g.index((rows, k), experts),
        )
        yield g.call(*inputs)
        yield g.call(*inputs, 0, 1, 2.5, 0.1)
    scores, grad = g.tensor((1, 3), 0, 1), g.tensor((1, 2))
    yield g.call(scores, grad, np.array([[0, 3]]), gradX=(1, 3)).faults()
    yield g.call(scores, grad, np.array([[0]])).refused("shape-mismatch")
    yield (
        g.call(scores, grad, np.array([[0, 1]]), normType=0)
        .refused("option-unsupported")
        .shim_only()
    )


@reference
def gating_backward(scores: Array, grad: Array, experts: Array, *rest: Any) -> Result:
    """By the Jacobian of chosen / (their sum + eps)."""
    factor, eps = rest[2:]
    chosen = np.take_along_axis(scores, experts, 1)
    total = chosen.sum(1)[:, None, None] + eps
    own, shared = np.eye(grad.shape[1]) / total, chosen[:, :, None] / total**2
    slope, places = factor * chosen * (1 - chosen), (np.arange(len(grad))[:, None], experts)
    values, scale = np.zeros_like(scores), np.zeros_like(scores)
    np.add.at(values, places, np.einsum("mi,mij->mj", grad, own - shared) * slope)
    np.add.at(
        scale, places, np.einsum("mi,mij->mj", abs(grad), abs(own) + abs(shared)) * abs(slope)
    )
    return Result(values, scale=scale, any_nonfinite=~np.isfinite(values))


@family(lead="x")
def gating_softmax_cases(g: Gen) -> Samples:
    forms = ((0, False), (0, True), (1, False), (1, True)) if g.has("renorm") else ((),)
    for shape, k in (((2, 5), 2), ((2, 3, 40), 7), ((3, 1), 1), ((4, 6), 6), ((0, 4), 2)):
        for form in forms:
            yield g.call(g.tensor(shape), None, k, *form)
            yield g.call(g.tensor(shape), g.tensor(shape[:-1], dtype="bool"), k, *form)
    x = g.tensor((2, 5))
    yield g.call(np.ones((2, 5)), None, 3)
    yield g.call(x, g.tensor((3,), dtype="bool"), 5).refused("shape-mismatch")
    yield g.call(g.tensor((5,)), None, 1).refused("rank-mismatch")
    for k in (0, 6):
        yield g.call(x, None, k).refused("attribute-range")
    if g.has("renorm"):
        yield g.call(x, None, 1, 2).refused("attribute-range")


@reference
def gating_softmax_v2(
    x: Array, finished: Array | None, k: int, renorm: int, has_scores: bool
) -> tuple[Array, Array, Result | None]:
    scores = _softmax(x)
    experts = _best(x if renorm else scores.astype(np.float32), k)
    weights = np.take_along_axis(x if renorm else scores, experts, -1)
    if finished is not None:
        experts[finished] = x.shape[-1]
    if renorm:
        return _softmax(weights), experts, None
    return weights, experts, Result(scores, dtype="f32") if has_scores else None


@reference
def gating_softmax(x: Array, finished: Array | None, k: int) -> tuple[Array, Array, Array]:
    weights, experts, _ = gating_softmax_v2(x, finished, k, 0, False)
    return weights, experts, np.arange(experts.size).reshape(k, -1).T.reshape(experts.shape)
