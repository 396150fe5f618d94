"""Matrix products, distances and decompositions."""

from typing import Any

import torch
from torch import Tensor

from benchmarks.data import Data
from benchmarks.recipes.registry import recipe


def _factors(d: Data) -> tuple[Tensor, Tensor]:
    side, ranks = d.side, (d.constants["left_rank"], d.constants["right_rank"])
    if ranks[0] == 3:
        return d.tensor(d.count >> 14, 128, 128), d.tensor(d.count >> 14, 128, 128)
    return d.tensor(), d.tensor(side) if ranks[1] == 1 else d.tensor(side, side)


def _added_factors(d: Data) -> tuple[Tensor, ...]:
    left, right = _factors(d)
    shape = (*left.shape[d.constants["sums_batch"] : -1], *right.shape[1:][-1:])
    return d.tensor(*shape), left, right


def _regular(d: Data) -> Tensor:
    """Well conditioned, with a positive determinant."""
    return d.tensor(d.side, d.side) / d.side + torch.eye(d.side, dtype=d.dtype)


def _points(d: Data) -> tuple[Tensor, Tensor]:
    return d.tensor(d.matrix[0], 32), d.tensor(d.side, 32)


def _distance_gradient(d: Data) -> tuple[Any, ...]:
    left, right = _points(d)
    return d.tensor(), left, right, torch.cdist(left.float(), right.float()).to(d.dtype)


recipe("Matmul", _factors, 2, "matmul")
recipe("Addmm", _added_factors, 3)
recipe(
    "Gemm",
    lambda d: (d.tensor(), d.tensor(d.side, d.side)),
    lambda f, a, b, c, *_: f(c, a, b),
    "addmm",
)
recipe("Addr", lambda d: (d.tensor(), d.tensor(d.matrix[0]), d.tensor(d.side)), 3)
recipe("Ger", lambda d: (d.tensor(d.matrix[0]), d.tensor(d.side)))
recipe("Dot", lambda d: (d.tensor(d.count, domain="unit"), d.tensor(d.count, domain="unit")))
recipe(
    "Einsum",
    lambda d: (
        [d.tensor(d.count >> 14, 4, 64, 64), d.tensor(d.count >> 14, 4, 64, 64)],
        "abcd,abde->abce",
    ),
    lambda f, operands, equation: f(equation, operands),
)
recipe(
    "LinalgCross",
    lambda d: [d.tensor(*((d.count // 3, 3) if d.axis else (3, d.count // 3))) for _ in "ab"],
    lambda f, a, b, axis: f(a, b, dim=axis),
)
recipe("Cdist", _points, 3)
recipe(
    "CdistBackward",
    _distance_gradient,
    lambda f, grad, a, b, distances, p: f(grad, a, b, p, distances),
)
recipe("Pdist", lambda d: (d.tensor(d.side * 3 // 2, 32), 2.0))
recipe("PdistForward", lambda d: (d.tensor(d.side * 3 // 2, 32), 2.0))
recipe("square", lambda d: [_regular(d)], compared=lambda *results: results[-1].exp())
recipe("LinalgQr Qr", lambda d: [_regular(d)], 1, "linalg_qr")
recipe(
    "Svd",
    lambda d: [d.tensor(d.side, d.side)],
    lambda f, x, *_: f(x, False),
    "linalg_svd",
    compared=lambda *results: min(results, key=Tensor.dim),
)
recipe(
    "TriangularSolve",
    lambda d: (d.tensor(d.side, d.side), _regular(d)),
    lambda f, b, a, *_: f(a, b, upper=True),
    "linalg_solve_triangular",
)
