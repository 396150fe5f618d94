"""Families and references for the products in csrc/ops/linalg."""

from collections.abc import Callable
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
)
from aclnn_py._contracts.cases.weighted_sums import finite_size, matrix_product, product_scale
from aclnn_py._spec.catalog import installed_catalog

# (M, K, N): few rows, few columns, both sides of the switch to BLAS, and no elements.
_EXTENTS = [(2, 3, 4), (1, 37, 21), (5, 19, 35), (33, 9, 2), (17, 18, 19), (1, 1, 1), (18, 1, 20)]
_EXTENTS += [(16, 70, 17), (40, 33, 1), (0, 3, 2), (2, 0, 3), (20, 0, 20), (3, 2, 0)]
_BATCHES: dict[int, list[tuple[Shape, Shape]]] = {
    0: [((), ()), ((2,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 3), (2, 1)), ((0,), (1,))],
    2: [((), ())],
    3: [((2,), (2,)), ((1,), (3,)), ((3,), (1,)), ((0,), (0,))],
}


def cube_math_types(g: Gen, call: Callable[[int], Sample]) -> Samples:
    """One call in each mode, and past them."""
    for mode in range(5):
        if installed_catalog().socs[g.soc].multiplies_float or mode in (1, 2):
            yield call(mode)
        elif g.dtype == "FLOAT":
            yield call(mode).refused("cube-math-type")
        else:  # refused once the checker mixes a FLOAT operand in
            yield call(mode).either()
    for mode in (-1, 5):
        yield call(mode).refused("attribute-range")


def _factor_shapes(g: Gen) -> list[tuple[Shape, Shape]]:
    left, right = g.constants["left_rank"], g.constants["right_rank"]
    pairs = [
        ((*first, m, k), (k,) if right == 1 else (*second, k, n))
        for first, second in _BATCHES[left]
        for m, k, n in _EXTENTS
    ]
    vectors: list[tuple[Shape, Shape]] = [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,))]
    return pairs + (vectors if left == 0 else [])


def _bad_factors(g: Gen) -> list[tuple[Shape, Shape, str]]:
    a, b = _factor_shapes(g)[0]
    bad = [((*a[:-1], 7), b, "shape-mismatch"), ((), b, "rank-mismatch")]
    if g.constants["left_rank"]:
        bad.append((a, (1, *b), "rank-mismatch"))
    if g.constants["left_rank"] != 2:
        bad.append(((2, 2, 3), (3, 3, 4), "broadcast"))
    return bad


@family
def matmul_cases(g: Gen) -> Samples:
    shapes = _factor_shapes(g)
    for a, b in shapes:
        yield g.call(g.tensor(a), g.tensor(b))
    a, b = shapes[0]
    yield from cube_math_types(g, lambda mode: g.call(g.tensor(a), g.tensor(b), mode))
    if g.name != "Mv":
        yield g.call(g.tensor(a), g.tensor(b, layout="transposed", format="FRACTAL_NZ"))
    for a, b, rule in _bad_factors(g):
        yield g.call(g.tensor(a), g.tensor(b)).refused(rule)


@reference(promote=True)
def matmul(a: Array, b: Array, _mode: int) -> Result:
    return matrix_product(a, b)


@family
def addmm_cases(g: Gen) -> Samples:
    shapes = _factor_shapes(g)
    for a, b in shapes:
        shape = (np.zeros(a) @ np.zeros(b)).shape[g.constants["sums_batch"] :]
        yield g.call(g.tensor(shape), g.tensor(a), g.tensor(b), g.scalar(), g.scalar())
        if not g.name.startswith("Inplace"):
            yield g.call(g.tensor(shape[-1:]), g.tensor(a), g.tensor(b), 1, 1)
    a, b = shapes[0]
    shape = (np.zeros(a) @ np.zeros(b)).shape[g.constants["sums_batch"] :]
    if g.is_float:
        yield g.call(np.full(shape, np.nan), g.tensor(a), g.tensor(b), 0, 2).always()
    yield g.call(g.tensor(shape), g.tensor(a), g.tensor(b), 2, 0).always()
    yield from cube_math_types(
        g, lambda mode: g.call(g.tensor(shape), g.tensor(a), g.tensor(b), 1, 1, mode)
    )
    yield g.call(g.tensor((7,)), g.tensor(a), g.tensor(b)).refused("broadcast", "shape-mismatch")
    for a, b, rule in _bad_factors(g):
        yield g.call(g.tensor(shape), g.tensor(a), g.tensor(b)).refused(rule)


def _scaled_sum(x: Array, beta: Any, product: Array, size: Array, alpha: Any) -> Result:
    if np.iscomplexobj(alpha) or np.iscomplexobj(beta):
        raise Refused("scalar-kind")
    if x.dtype.kind in "iu":
        beta, alpha = (np.asarray(factor).astype(x.dtype) for factor in (beta, alpha))
        return Result(beta * x + alpha * product.astype(x.dtype))
    # As in BLAS, a term whose factor is zero is not read.
    addend = beta * x if beta else np.zeros_like(x)
    if not alpha:
        product = size = np.zeros_like(product)
    return Result(addend + alpha * product, scale=np.abs(addend) + np.abs(alpha * size))


@reference(promote=3)
def addmm(
    x: Array, a: Array, b: Array, beta: Any, alpha: Any, _mode: int, *, sums_batch: int
) -> Result:
    axes = (0,) * sums_batch
    products = a @ b
    sums, terms = products.sum(axes), a.shape[-1] * (len(products) if sums_batch else 1)
    sizes = product_scale(sums, (np.abs(a) @ np.abs(b)).sum(axes), terms)
    return _scaled_sum(x, beta, sums, sizes, alpha)


@family
def gemm_cases(g: Gen) -> Samples:
    for m, k, n in _EXTENTS:
        for flip_a, flip_b in ((0, 0), (0, 1), (1, 0), (1, 1)):
            a, b = g.tensor((k, m) if flip_a else (m, k)), g.tensor((n, k) if flip_b else (k, n))
            yield g.call(a, b, g.tensor((m, n)[flip_a:]), 0.5, -2.0, flip_a, flip_b)
    square, wide = g.tensor((2, 2)), g.tensor((2, 3))
    yield from cube_math_types(g, lambda mode: g.call(square, square, square, cubeMathType=mode))
    yield g.call(wide, wide, square).refused("shape-mismatch")
    yield g.call(square, square, wide).refused("broadcast")
    yield g.call(g.tensor((2,)), square, square).refused("rank-mismatch")


@reference(promote=3)
def gemm(
    a: Array, b: Array, c: Array, alpha: float, beta: float, flip_a: int, flip_b: int, _mode: int
) -> Result:
    product = matrix_product(a.T if flip_a else a, b.T if flip_b else b)
    return _scaled_sum(c, beta, product.values, product.scale, alpha)


@family
def dot_cases(g: Gen) -> Samples:
    for length in (3, 0, 1, 67, 2048, 4500):
        yield g.call(g.tensor((length,)), g.tensor((length,)))
    yield g.call(g.tensor((2,)), g.tensor((3,))).refused("shape-mismatch")
    yield g.call(g.tensor((2, 2)), g.tensor((2, 2))).refused("rank-mismatch")


@reference
def dot(a: Array, b: Array) -> Result:
    terms = len(a) // 16  # of each of the partial sums that a vectorised kernel keeps
    return Result(a @ b, scale=product_scale(a @ b, np.abs(a) @ np.abs(b), terms))


@family
def trans_matmul_weight_cases(g: Gen) -> Samples:
    for shape in ((2, 3), (17, 33), (2, 3, 4), (0, 2)):
        yield g.call(g.tensor(shape))
    yield g.call(g.tensor((3,))).refused("rank-mismatch")


@reference
def trans_matmul_weight(weight: Array) -> Result:
    return Result(weight, keep=np.ones(weight.shape, bool))


_EQUATIONS: dict[str, list[Shape]] = {
    "a,b->ab": [(2,), (3,)],
    "abcd,abced->abce": [(2, 3, 2, 4), (2, 3, 2, 5, 4)],
    "ij,jk": [(18, 3), (3, 17)],
    "bA, Ac -> cb": [(2, 3), (3, 4)],
    "zB": [(2, 3)],
    "ii": [(3, 3)],
    "iij->ji": [(3, 3, 2)],
    "ij,kl->l": [(2, 3), (4, 2)],
    "ij,jk,kl->il": [(2, 3), (3, 4), (4, 2)],
    "i,i,i->": [(3,), (1,), (3,)],
    "...ij,...jk": [(2, 1, 2, 3), (4, 3, 2)],
    "i...,i...->...": [(3, 2), (3,)],
    "ij,jk->ik": [(2, 0), (0, 3)],
    "ij,ij->ij": [(0, 1), (1, 3)],
    ",i": [(), (3,)],
}


@family
def einsum_cases(g: Gen) -> Samples:
    for equation, shapes in _EQUATIONS.items():
        yield g.call([g.tensor(shape) for shape in shapes], equation)
    for equation in ("ij", "ij,jk,kl", "i,jk", "ij,ik", "ij,jk->z", "ij,jk->ii", "i1,1k", "ii,jk"):
        yield g.call([g.tensor((2, 3)), g.tensor((3, 4))], equation, output=(2,)).refused(
            "equation"
        )


@reference
def einsum(tensors: list[Array], equation: str) -> Result:
    sizes = np.einsum(equation, *map(np.abs, tensors))
    # Summing an operand first gives inf * (a + b), where inf * a + inf * b may be NaN.
    return Result(np.einsum(equation, *tensors), scale=sizes, any_nonfinite=np.isinf(sizes))


@family
def addr_cases(g: Gen) -> Samples:
    for m, _, n in _EXTENTS:
        yield g.call(g.tensor((m, n)), g.tensor((m,)), g.tensor((n,)), g.scalar(), g.scalar())
    x, column, row = g.tensor((2, 3)), g.tensor((2,)), g.tensor((3,))
    yield g.call(x, column, row, None, None)
    yield g.call(g.tensor((2, 3), special=True), column, row, False, True).always()
    if g.name == "Addr":
        yield g.call(g.tensor((3,)), column, row, True, True)
    yield g.call(x, column, row, 0.5, 1).always()
    yield g.call(x, row, row).refused("broadcast", "shape-mismatch")
    yield g.call(x, x, row).refused("rank-mismatch")


@reference(promote=3)
def addr(x: Array, column: Array, row: Array, beta: Any, alpha: Any) -> Result:
    factors = [np.asarray(True if factor is None else factor) for factor in (beta, alpha)]
    if any(f.dtype.kind == "c" or (f.dtype.kind == "f" and x.dtype.kind != "f") for f in factors):
        raise Refused("scalar-kind")
    beta, alpha = (factor.astype(x.dtype) for factor in factors)
    addend, product = beta * x if beta else np.zeros_like(x), alpha * np.outer(column, row)
    return Result(addend + product, scale=np.abs(addend) + np.abs(product))


@family
def ger_cases(g: Gen) -> Samples:
    for m, _, n in _EXTENTS:
        yield g.call(g.tensor((m,)), g.tensor((n,)))
    yield g.call(g.tensor((2, 2)), g.tensor((2,))).refused("rank-mismatch")


reference.add({"ger": np.outer}, promote=True)


@family
def linalg_cross_cases(g: Gen) -> Samples:
    yield g.call(g.tensor((2, 3)), g.tensor((2, 3)), -1)
    yield g.call(g.tensor((3,)), g.tensor((3,)), 0)
    yield g.call(g.tensor((3, 1, 40)), g.tensor((3, 2, 1)), 0)
    yield g.call(g.tensor((0, 3)), g.tensor((1, 3)), 1)
    yield g.call(g.tensor((2, 3)), g.tensor((2, 3)), 0).refused("shape-mismatch")
    yield g.call(g.tensor((2, 3)), g.tensor((2, 1)), 1).refused("shape-mismatch")
    yield g.call(g.tensor((2, 3)), g.tensor((3,)), 1).refused("rank-mismatch")
    yield g.call(g.tensor((2, 3)), g.tensor((2, 3)), 2).refused("dim-range")


@reference
def linalg_cross(a: Array, b: Array, dim: int) -> Result:
    sizes = finite_size(a).max(dim, keepdims=True) * finite_size(b).max(dim, keepdims=True)
    return Result(np.cross(a, b, axis=dim), scale=sizes)


@family
def trace_cases(g: Gen) -> Samples:
    for m, _, n in _EXTENTS:
        yield g.call(g.tensor((m, n)))
    yield g.call(g.tensor((2, 2, 2))).refused("rank-mismatch")


@reference
def trace(x: Array, *, call: CallFacts) -> Result:
    dtype = call.dtype if x.dtype.kind in "fc" else "INT64"
    return Result(np.trace(x), dtype=dtype, scale=np.trace(np.abs(x)))


@family
def pdist_cases(g: Gen) -> Samples:
    for shape in ((4, 3), (7, 33), (1, 2), (0, 2), (3, 0)):
        for p in (2.0, 0.0, 1.0, 0.5, 3.0, np.inf):
            yield g.call(g.tensor(shape), p)
    for p in (-1.0, np.nan):
        yield g.call(g.tensor((3, 2)), p).refused("attribute-range")
    yield g.call(g.tensor((3,)), 2.0).refused("rank-mismatch")


@reference
def pdist(points: Array, p: Any) -> Array:
    if np.iscomplexobj(p):
        raise Refused("scalar-kind")
    first, second = np.triu_indices(len(points), 1)
    if not points.size:
        return np.zeros(len(first))
    distances: Array = np.linalg.norm(points[first] - points[second], float(p), axis=1)
    return distances
