"""Softmaxes and scalings under a mask, and the clipped SwiGLU."""

import math
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _narrowed(g: Gen, shape: Shape) -> Shape:
    return (*(g.random.choice((1, extent)) for extent in shape[:-2]), *shape[-2:])


@family
def masked_scores(g: Gen) -> Samples:
    def call(shape: Shape, mask: Shape, **stated: Any) -> Sample:
        saved = [g.tensor(shape, 0, 1)] if g.has("gradOutput") else []
        return g.call(g.tensor(shape), *saved, g.rng.random(mask) < 0.4, **stated)

    for shape in [(2, 2, 3, 5), (1, 2, 32, 32), *g.shapes(min_rank=1)]:
        yield call(shape, _narrowed(g, shape), scale=g.random.choice([1.0, 0.3, -2.0]))
    yield call((2, 3), (3, 3)).refused("broadcast")
    yield call((), ()).refused("rank-mismatch")
    yield call((2, 3), (2, 3), fixedTriuMask=True).refused("option-unsupported").shim_only()


@reference
def scaled_masked_softmax(x: Array, mask: Array, scale: float, _: bool) -> Array:
    return _softmax(np.where(mask, -10000, x * scale))


@reference
def scaled_masked_softmax_backward(
    dy: Array, y: Array, mask: Array, scale: float, _: bool
) -> Result:
    grads = scale * y * (dy - (dy * y).sum(-1, keepdims=True))
    reach = np.abs(scale * y) * (np.abs(dy) + np.abs(dy * y).sum(-1, keepdims=True))
    return Result(np.where(mask, 0, grads), scale=reach)


@family
def biased_softmax_cases(g: Gen) -> Samples:
    for shape in [(1, 2, 3, 4, 4), (2, 1, 2, 3, 70), (2, 2, 2, 1, 1), (0, 2, 2, 3, 3)]:
        for mask in (g.tensor(_narrowed(g, shape)), None):
            yield g.call(g.tensor(shape), mask, g.tensor(_narrowed(g, shape)))
    x = g.tensor((1, 2, 3, 4, 4))
    yield g.call(x, None, g.tensor((1, 1, 2, 4, 4))).refused("broadcast")
    yield g.call(x, None, g.tensor((3, 4, 4))).refused("option-unsupported").shim_only()
    yield g.call(x, None, x, 0.5).refused("option-unsupported").shim_only()


@reference
def biased_softmax(x: Array, mask: Any, bias: Array, *_: Any) -> Array:
    return _softmax(x + (0 if mask is None else mask) + bias)


@family(lead="self")
def masked_scale_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        for dtype in ("u8", ""):
            yield g.call(g.tensor(shape), g.index(shape, 2, dtype=dtype), 1.25)
    yield g.call(g.tensor((2, 3)), g.index((3,), 2), 2.0).refused("shape-mismatch")


@reference
def masked_scale(x: Array, mask: Array, scale: float) -> Array:
    return np.asarray(x * mask * scale)


@family
def clipped_swiglu_cases(g: Gen) -> Samples:
    for shape in g.shapes(min_rank=2):
        for dim in g.dims(shape):
            doubled = list(shape)
            doubled[dim] *= 2
            groups = g.random.choice([None, g.index((2,), 3)])
            limit, is_interleaved = g.random.choice([7.0, 1.5]), g.random.random() < 0.5
            yield g.call(g.tensor(doubled), groups, dim, 1.702, limit, 0.5, is_interleaved)
    yield g.call(g.tensor((2, 3))).refused("axis-odd")
    yield g.call(g.tensor((2, 4)), dim=2).refused("dim-range")
    yield g.call(g.tensor((2, 4)), g.index((2, 1), 2), out=(2, 2)).refused("rank-mismatch")


@reference
def clipped_swiglu(x: Array, groups: Any, dim: int, *settings: Any) -> Result:
    alpha, limit, bias, is_interleaved = settings
    rows = x.reshape(math.prod(x.shape[:dim]), math.prod(x.shape[dim:]))
    gate, value = (rows[:, ::2], rows[:, 1::2]) if is_interleaved else np.hsplit(rows, 2)
    gate = np.minimum(gate, limit)
    out = gate / (1 + np.exp(-alpha * gate)) * (np.clip(value, -limit, limit) + bias)
    unused = np.zeros(out.shape, bool)
    unused[len(rows) if groups is None else groups.sum() :] = True
    shape = list(x.shape)
    shape[dim] //= 2
    return Result(out.reshape(shape), ignore=unused.reshape(shape))
