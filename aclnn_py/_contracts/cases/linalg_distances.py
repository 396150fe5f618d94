"""Families and references for the distances between points."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference


@family
def cdist_cases(g: Gen) -> Samples:
    is_gradient = g.has("gradOutput")

    def call(first: Shape, second: Shape, p: float, batch: Shape = ()) -> Sample:
        # Whole numbers bring ties and gaps of 0.
        whole = g.random.random() < 0.3
        x2 = g.tensor(second, whole=whole, dtype=g.dtype)
        if not is_gradient:
            return g.call(
                g.tensor(first, whole=whole, dtype=g.dtype), x2, p, g.random.randint(0, 2)
            )
        pairs = (*batch, first[-2], second[-2])
        x1 = g.tensor((*batch, *first[-2:]), whole=whole, dtype=g.dtype)
        return g.call(g.tensor(pairs), x1, x2, g.tensor(pairs), p)

    shapes = [((3, 2), (4, 2), ()), ((2, 1, 3, 5), (3, 9, 5), (2, 3)), ((1, 33), (2, 1, 33), (2,))]
    shapes += [((0, 2), (3, 2), ()), ((2, 2), (0, 2), ()), ((2, 0), (3, 0), ())]
    for p, (first, second, batch) in itertools.product((2.0, 0.0, 1.0, 0.5, 3.0, np.inf), shapes):
        yield call(first, second, p, batch)
    minus_one = call((3, 2), (4, 2), -1.0)
    yield minus_one if is_gradient else minus_one.refused("attribute-range")
    for p in (-2.0, np.nan):
        yield call((3, 2), (4, 2), p).refused("attribute-range")
    yield call((3, 2), (4, 3), 2.0).refused("shape-mismatch")
    yield call((2, 3, 2), (3, 4, 2), 2.0, (2,)).refused("broadcast")
    if is_gradient:
        yield call((3, 2), (2, 4, 2), 2.0).refused("shape-mismatch")
    else:
        yield call((3,), (4, 3), 2.0).refused("rank-mismatch")
        yield g.call(g.tensor((3, 2)), g.tensor((4, 2)), 2.0, 3).refused("attribute-range")


@reference
def cdist(x1: Array, x2: Array, p: float, _mode: int) -> Array:
    gaps = x1[..., None, :] - x2[..., None, :, :]
    return np.asarray(np.linalg.norm(gaps, p, axis=-1)) if gaps.size else gaps.sum(-1)


@reference(torch=True)
def cdist_backward(grad: Any, x1: Any, x2: Any, _distances: Any, p: float) -> Any:
    import torch

    p = np.inf if p == -1 else p
    distances = torch.cdist(x1.requires_grad_(), x2, p, "donot_use_mm_for_euclid_dist")
    # PyTorch's maximum drops a NaN or not by its position, and its sign of NaN is 0 or NaN.
    meets_nan = (x1[..., None, :] - x2[..., None, :, :]).isnan().any(-2)
    if p == np.inf:
        meets_nan = meets_nan.any(-1, keepdim=True)
    ignore = meets_nan if p in (1, np.inf) else None
    return Result(torch.autograd.grad(distances, x1, grad)[0], ignore=ignore)
