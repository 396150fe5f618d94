"""Families and references for the embedding operators of csrc/ops/index."""

import itertools

import numpy as np

from aclnn_py._contracts.api import Array, CallFacts, Gen, Result, Samples, family, reference
from aclnn_py._contracts.cases.index import wrapping
from aclnn_py._contracts.cases.weighted_sums import finite_size, weighted_sums

NO_PADDING = 2**64 - 1
SUM, MEAN, MAX = range(3)


@family
def embedding_dense_backward_cases(g: Gen) -> Samples:
    for shape in g.shapes(max_rank=3):
        for padding, by_frequency in ((NO_PADDING, False), (1, False), (0, True)):
            width = g.random.choice((1, 3, 40))
            yield g.call(g.tensor((*shape, width)), g.index(shape, 5), 5, padding, by_frequency)
    grad = g.tensor((2, 3))
    yield g.call(grad, [0, 1, 2], 4, NO_PADDING, False).refused("shape-mismatch")
    yield g.call(grad, [0, 1], 2**63, NO_PADDING, False).refused("attribute-range")
    for wrong in (4, -2):
        yield g.call(grad, [0, wrong], 4, NO_PADDING, False, out=(4, 3)).faults()


@reference
def embedding_dense_backward(
    grad: Array, indices: Array, count: int, padding: int, by_frequency: bool
) -> Result:
    uses = (np.arange(count)[:, None] == indices.ravel()) * 1.0
    if padding < count:
        uses[padding] = 0
    if by_frequency:
        uses /= np.maximum(uses.sum(1, keepdims=True), 1)
    rows = grad.reshape(-1, grad.shape[-1])
    return Result(weighted_sums(uses, rows), scale=uses @ finite_size(rows))


@family
def embedding_renorm_cases(g: Gen) -> Samples:
    for order in (2, 1, 0.5, 3, 0, np.inf, -np.inf):
        for shape in ((4,), (2, 3), (0,)):
            yield g.call(g.tensor((6, 5)), wrapping(g, shape, 6), g.random.uniform(0.5, 7), order)
    yield g.call(g.tensor((6,)), [0], 1, 2).refused("rank-mismatch")
    yield g.call(g.tensor((6, 5)), [6], 1, 2).faults()


@reference
def embedding_renorm(table: Array, indices: Array, limit: float, order: float) -> Result:
    norms = np.linalg.norm(table, order, axis=1, keepdims=True)
    is_scaled = np.zeros(table.shape, bool)
    is_scaled[indices] = True
    is_scaled &= norms > limit
    return Result(np.where(is_scaled, table * limit / (norms + 1e-7), table), keep=~is_scaled)


@family(lead="weight")
def embedding_bag_cases(g: Gen) -> Samples:
    valid: dict[str, object] = {
        "scaleGradByFreq": False,
        "sparse": False,
        "includeLastOffset": False,
        "paddingIdx": -1,
        "mode": SUM,
    }
    for mode, padding, has_last, count in itertools.product(
        (SUM, MEAN, MAX), (-1, 2), (False, True), (9, 0, 30)
    ):
        offsets = [0, *sorted(g.shape(3, 0, count)), *[count] * has_last]
        weight = g.tensor((5, g.random.choice((3, 3, 1, 530))))
        options = valid | {"mode": mode, "paddingIdx": padding, "includeLastOffset": has_last}
        options["bagSize"] = (4,)  # given, since with a last offset one more is valid too
        yield g.call(weight, g.index((count,), 5), g.values(offsets, "i64"), **options)
        if mode == SUM:
            factors = g.tensor((count,))
            indices = g.index((count,), 5, dtype="i32")
            yield g.call(
                weight, indices, g.values(offsets, "i32"), perSampleWeights=factors, **options
            )
    weight = g.tensor((5, 3))
    for wrong in ({"mode": 3}, {"paddingIdx": 5}, {"mode": MAX, "perSampleWeights": [1.0, 2.0]}):
        yield g.call(weight, [0, 1], [0], **valid | wrong).refused("attribute-range")
    yield g.call(weight, [0, 1], [0], perSampleWeights=[1.0], **valid).refused("shape-mismatch")
    yield g.call(weight, [[0, 1]], [0], **valid).refused("rank-mismatch")
    pair = g.tensor((2,), dtype="i64")
    outputs = {"output": (2, 3), "offset2bag": pair, "bagSize": pair, "maxIndices": pair}
    for rows, starts in (([0, 5], [0, 1]), ([0, 1], [1, 2]), ([0, 1], [0, 3])):
        yield g.call(weight, g.values(rows, "i64"), starts, **valid, **outputs).faults()


@reference
def embedding_bag(
    weight: Array,
    indices: Array,
    offsets: Array,
    _by_frequency: bool,
    mode: int,
    _sparse: bool,
    factors: Array | None,
    has_last: bool,
    padding: int,
    *,
    call: CallFacts,
) -> tuple[Result, ...]:
    indices, count = indices.astype(int), len(offsets) - has_last
    owners = (np.arange(len(indices))[:, None] >= offsets).sum(1) - 1
    rows = weight[indices] * (1 if factors is None else factors[:, None])
    pooled, scale = np.zeros((2, count, weight.shape[1]))
    winners, sizes = np.zeros(pooled.shape if mode == MAX else count, int), np.zeros(count, int)
    for bag in range(count):
        members = np.flatnonzero((owners == bag) & (indices != padding))
        sizes[bag] = len(members)
        if len(members) and mode == MAX:
            # In PyTorch a row wins only by being greater, so a NaN counts only in the first.
            ranked = np.vstack([rows[members[:1]], np.fmax(rows[members[1:]], -np.inf)])
            best = members[ranked.argmax(0)]
            pooled[bag], winners[bag] = rows[best, np.arange(len(best))], indices[best]
        elif len(members):
            pool = np.sum if mode == SUM else np.mean
            pooled[bag], scale[bag] = pool(rows[members], 0), pool(np.abs(rows[members]), 0)
    dtype = "i64" if "INT64" in (call.dtypes["indices"], call.dtypes["offsets"]) else "i32"
    return Result(pooled, scale=scale), *(Result(each, dtype) for each in (owners, sizes, winners))
