"""Families and references for Cdist and Svd."""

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
    return torch.autograd.grad(distances, x1, grad)[0]


@family
def svd_cases(g: Gen) -> Samples:
    shapes = [(3, 2), (2, 5), (1, 1), (2, 4, 4), (2, 1, 7, 3), (17, 20), (0, 3), (2, 0), (0, 2, 2)]
    graded = g.rng.normal(size=(6, 6)) * 1e-4 ** np.arange(6)
    special = [
        np.zeros((3, 2)),
        np.ones((4, 6)),
        np.eye(3),
        np.outer([1.0, 2, 3], [2, 0, 1]),
        graded,
    ]
    for x in (*map(g.tensor, shapes), *special):
        for flags in ((False, True), (True, True), (False, False)):
            yield g.call(x, *flags)
    yield g.call(g.tensor((3,)), False, True).refused("rank-mismatch")


@reference
def svd(x: Array, is_full: bool, has_vectors: bool) -> tuple[Result, Result | None, Result | None]:
    u, sigma, vh = np.linalg.svd(x, is_full)
    largest, count = sigma.max(initial=0), sigma.shape[-1]
    values = Result(sigma, scale=1e-6 * largest)
    if not has_vectors:
        return values, None, None

    # The vectors are not unique.
    def is_a_factor(actual: Array, outputs: Any) -> bool:
        left, right = (outputs[name][..., :count].astype(np.float64) for name in "uv")
        product = left * sigma[..., None, :] @ right.swapaxes(-1, -2)
        overlaps = actual.astype(np.float64).swapaxes(-1, -2) @ actual
        is_orthonormal = np.allclose(overlaps, np.eye(actual.shape[-1]), rtol=0, atol=2e-7)
        return is_orthonormal and np.allclose(product, x, rtol=0, atol=2e-7 * largest)

    return values, Result(u, judge=is_a_factor), Result(vh.swapaxes(-1, -2), judge=is_a_factor)
