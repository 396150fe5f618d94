"""Families and references for the solvers and decompositions in csrc/ops/linalg."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Result,
    Samples,
    Shape,
    Undefined,
    family,
    float_info,
    reference,
    spacing,
)
from aclnn_py._contracts.cases.weighted_sums import finite_size

_REAL_DTYPES = {"COMPLEX64": "FLOAT", "COMPLEX128": "DOUBLE"}


def _well_conditioned(g: Gen, shape: Shape) -> Array:
    """Small entries around a large diagonal."""
    noise = g.rng.uniform(-1, 1, (2, *shape))
    entries = noise[0] + 1j * noise[1] if g.is_complex else noise[0]
    return np.asarray(entries + 2 * max(shape[-2:]) * np.eye(shape[-2], shape[-1]))


def _largest(matrices: Array) -> Array:
    return np.asarray(finite_size(matrices).max((-2, -1), keepdims=True, initial=0))


@family
def square_cases(g: Gen) -> Samples:
    for shape in ((3, 3), (1, 1), (2, 2), (2, 3, 4, 4), (19, 19), (0, 0), (2, 0, 0), (0, 2, 2)):
        yield g.call(_well_conditioned(g, shape))
        yield g.call(g.rng.permutation(_well_conditioned(g, shape), axis=-2))  # needs pivoting
        yield g.call(g.tensor(shape)).shim_only()  # float32 arithmetic would miss the budget
    if g.name != "Inverse":
        yield g.call(np.array([[1.0, 2.0], [2.0, 4.0]])).always()
    yield g.call(g.tensor((2, 3))).refused("shape-mismatch")
    yield g.call(g.tensor((2,))).refused("rank-mismatch")


def _conditions(x: Array) -> Array:
    """Infinite for a matrix that is singular but for rounding, or that is not finite."""
    if not x.size:
        return np.ones(x.shape[:-2])
    conditions = np.linalg.cond(np.where(np.isfinite(x).all((-2, -1), keepdims=True), x, 0))
    return np.where(conditions < 1e12, conditions, np.inf)


def _magnification(conditions: Array, dtype: str) -> Array:
    """Of the errors of float64 arithmetic, in ULP of the result."""
    share = 1 / 4 if dtype in ("DOUBLE", "COMPLEX128") else 2.0**-29
    return np.where(np.isinf(conditions), 1, np.maximum(conditions * share, 1))


@reference
def inverse(x: Array, *, call: CallFacts) -> Result:
    conditions = _conditions(x)[..., None, None]
    inverted = np.linalg.inv(np.where(np.isinf(conditions), np.eye(x.shape[-1]), x))
    scale = _largest(inverted) * _magnification(conditions, call.dtype)
    return Result(inverted, scale=scale, ignore=np.isinf(conditions))


@reference
def slogdet(x: Array, *, call: CallFacts) -> tuple[Result, Result]:
    sign, logarithm = np.linalg.slogdet(x)
    conditions = _conditions(x)
    # A singular matrix has a pivot of zero only if its elimination rounds nothing.
    is_exact = np.isin(x, (0, 1, 2, 4)).all((-2, -1)) & (x.shape[-1] <= 2) | ~x.any((-2, -1))
    undefined, scale = np.isinf(conditions) & ~is_exact, _magnification(conditions, call.dtype)
    return (
        Result(sign, scale=scale, ignore=undefined),
        Result(logarithm, _REAL_DTYPES.get(call.dtype, call.dtype), scale, ignore=undefined),
    )


@reference
def logdet(x: Array, *, call: CallFacts) -> Result:
    sign, logarithm = slogdet(x, call=call)
    values = np.log(sign.values) + logarithm.values
    # The angle of a negative determinant is pi or -pi, by the rounding of its imaginary part.
    is_on_cut = np.iscomplexobj(x) & (np.abs(sign.values + 1) < 1e-9)
    return Result(values, scale=logarithm.scale, ignore=logarithm.ignore | is_on_cut)


_QR_SHAPES = ((3, 2), (2, 4), (1, 1), (2, 5, 5), (20, 7), (3, 0), (0, 3), (0, 2, 2))


@family
def linalg_qr_cases(g: Gen) -> Samples:
    modes = (True, False) if g.has("some") else (0, 1, 2)
    for shape in _QR_SHAPES:
        for mode in modes:
            yield g.call(_well_conditioned(g, shape), mode)
    for shape in (*_QR_SHAPES[:5], (48, 48)):
        yield g.call(g.tensor(shape), g.random.choice(modes))
    yield g.call(np.zeros((3, 2)), modes[0])
    yield g.call(np.ones((48, 48)), modes[0]).always()
    yield g.call(g.tensor((3,)), modes[0]).refused("rank-mismatch")
    if g.has("mode"):
        yield g.call(g.tensor((2, 2)), 3).refused("attribute-range")


@reference
def linalg_qr(x: Array, mode: int, *, call: CallFacts) -> tuple[Result, Result]:
    if not np.isfinite(x).all():
        raise Undefined("How far it spreads depends on the blocking.")
    q, r = np.linalg.qr(x, "complete" if mode == 1 else "reduced")
    q = np.zeros(0, x.dtype) if mode == 2 else q
    if (_conditions(x[..., : x.shape[-2]]) < 4).all() or not x.any():
        return Result(q, scale=1), Result(r, scale=_largest(r))

    # Near dependent columns, rounding decides the factors. They must still be factors.
    size = np.linalg.norm(x, axis=-2).max()
    if size > float_info(call.dtype)[2]:
        raise Undefined("R overflows.")
    ulps = 4 * max(x.shape[-2:]) if call.dtype in ("DOUBLE", "COMPLEX128") else 4
    error, floor = ulps * spacing(1, call.dtype), ulps * spacing(0, call.dtype)

    def is_q(actual: Array, outputs: Any) -> bool:
        _, triangle = outputs.values()
        overlaps = actual.conj().mT @ actual - np.eye(actual.shape[-1])
        residual = np.abs(actual @ triangle - x).max()
        return bool(np.abs(overlaps).max() <= error and residual <= error * size + floor)

    def is_r(actual: Array, _outputs: Any) -> bool:
        residual = np.abs(actual.conj().mT @ actual - x.conj().mT @ x).max()
        return bool(not np.tril(actual, -1).any() and residual <= (error * size + floor) * size)

    return Result(q, judge=None if mode == 2 else is_q), Result(r, judge=is_r)


@reference
def qr(x: Array, is_reduced: bool, *, call: CallFacts) -> tuple[Result, Result]:
    return linalg_qr(x, 0 if is_reduced else 1, call=call)


@family
def triangular_solve_cases(g: Gen) -> Samples:
    pairs = [((3, 2), (3, 3)), ((2, 1, 4, 9), (3, 4, 4)), ((1, 1), (2, 1, 1)), ((2, 0), (2, 2))]
    for b, a in (*pairs, ((0, 3), (0, 0))):
        for flags in np.ndindex(2, 2, 2):
            yield g.call(g.tensor(b), _well_conditioned(g, a), *map(bool, flags))
    yield g.call(g.tensor((2, 2)), g.tensor((2, 3))).refused("shape-mismatch")
    yield g.call(g.tensor((3, 2)), g.tensor((2, 2))).refused("shape-mismatch")
    yield g.call(g.tensor((2,)), g.tensor((2, 2))).refused("rank-mismatch")
    yield g.call(g.tensor((2, 2, 2)), g.tensor((3, 2, 2))).refused("broadcast")


@reference
def triangular_solve(
    b: Array, a: Array, upper: bool, transpose: bool, unit: bool
) -> tuple[Result, Array]:
    triangle = np.triu(a) if upper else np.tril(a)
    if unit:
        triangle = np.where(np.eye(a.shape[-1], dtype=bool), 1, triangle)
    triangle = triangle.mT if transpose else triangle
    x = np.array(np.broadcast_arrays(b, triangle.sum(-1, keepdims=True))[0])
    for row in range(x.shape[-2])[:: -1 if upper != transpose else 1]:
        known = slice(row + 1, None) if upper != transpose else slice(row)
        terms = triangle[..., row, known, None] * x[..., known, :]
        x[..., row, :] = (x[..., row, :] - terms.sum(-2)) / triangle[..., row, row, None]
    return Result(x, scale=_largest(x)), np.broadcast_to(a, x.shape[:-2] + a.shape[-2:])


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
    if not np.isfinite(x).all():
        raise Undefined("PyTorch raises an error.")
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
