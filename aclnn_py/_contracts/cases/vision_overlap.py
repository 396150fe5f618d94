"""The overlap of boxes."""

import itertools

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Samples, family, reference


@family
def iou_cases(g: Gen) -> Samples:
    def boxes(count: int) -> Array:
        return np.sort(g.rng.integers(0, 12, (count, 2, 2)), 1).reshape(count, 4) / 2

    for counts, mode in itertools.product([(3, 4), (1, 1), (70, 5), (0, 2)], ("iou", "iof")):
        yield g.call(*map(boxes, counts), mode, g.random.choice([2**-7, 1.0]))
    yield g.call(boxes(2), boxes(2), "giou").refused("attribute-range")
    yield g.call(boxes(2), g.tensor((4, 2))).refused("shape-mismatch")
    yield g.call(g.tensor((4,)), boxes(2)).refused("rank-mismatch")
    yield g.call(boxes(2), boxes(2), aligned=True).refused("option-unsupported").shim_only()


@reference
def iou(boxes: Array, truths: Array, mode: str, eps: float, _: bool) -> Array:
    a, b = boxes[:, None], truths[None]
    spans = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) + eps
    shared = np.maximum(spans, 0).prod(-1)
    first, second = ((x[..., 2:] - x[..., :2] + eps).prod(-1) for x in (a, b))
    return np.asarray(shared / (second if mode == "iof" else first + second - shared))
