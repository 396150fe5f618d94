"""What the references of weighted sums share."""

from collections.abc import Callable

import numpy as np

from aclnn_py._contracts.api import Array, Result

Bilinear = Callable[[Array, Array], Array]


def finite_size(x: Array) -> Array:
    return np.where(np.isfinite(x), np.abs(x * 1.0), 0)


def product_scale(sums: Array, sizes: Array, terms: Array | int, budget: int = 8) -> Array:
    """The scale of a matrix product, given the sum of its terms' sizes and its budget in ULP.

    Equal terms all round the same way. PyTorch's float32 product of constant matrices is up to a
    quarter of an ULP for each term from its float64 one. Where terms cancel, this adds nothing.
    """
    drift = np.where(2 * finite_size(sums) > sizes, finite_size(sums) * terms / 3 / budget, 0)
    return np.asarray(np.maximum(sizes, drift))


def matrix_product(a: Array, b: Array) -> Result:
    sums = a @ b
    return Result(sums, scale=product_scale(sums, np.abs(a) @ np.abs(b), a.shape[-1]))


def reaches(weights: Array, marked: Array, product: Bilinear = np.matmul) -> Array:
    """Which sums have a marked element among their terms."""
    return np.asarray(product((weights != 0) * 1.0, marked * 1.0) > 0)


def weighted_sums(weights: Array, x: Array, product: Bilinear = np.matmul) -> Array:
    """product(weights, x), for a gather or an interpolation that is written as a dense matrix.

    A zero there is a term that does not exist, so it must not turn an infinity into NaN.
    """
    if np.isfinite(x).all():
        return product(weights, x)
    sums = product(weights, np.where(np.isfinite(x), x, 0))
    for special, marked in ((np.inf, x == np.inf), (-np.inf, x == -np.inf), (np.nan, np.isnan(x))):
        for sign in (1, -1):
            sums = sums + np.where(reaches(sign * weights > 0, marked, product), sign * special, 0)
    return sums
