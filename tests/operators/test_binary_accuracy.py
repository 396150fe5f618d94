"""Operators with two inputs or with scalars, on long runs of usual and of rare values."""

import itertools

import numpy as np
import pytest
import torch
from support import HALVES, assert_same, every_value, rounded, spacing, widened

from aclnn_py import ops

EDGES = [0, 1e-45, 1e-38, 1e-20, 0.5, 1 - 2**-24, 1, 2, 3, 2**23 + 1, 2**24, 3e38, np.inf, np.nan]
COUNT = 2**14


def float32_pairs():
    """Runs of usual values, of nearly whole quotients, of any bits, and of edges."""
    random = np.random.default_rng(0)
    usual = random.normal(size=(2, COUNT))
    wholes = random.integers(1, 2**23, COUNT) >> random.integers(0, 23, COUNT)
    near_one = 1 + usual[0] * 2.0 ** -random.integers(3, 22, COUNT)
    edges = [*EDGES, *(-edge for edge in EDGES)]
    runs = [
        usual,
        np.abs(usual) * [[1], [30]],
        [usual[0] * 4, np.rint(usual[1] * 9)],
        [np.float32(usual[1]) * wholes, usual[1]],
        [near_one, usual[1] * 40 / (near_one - 1)],
        random.integers(0, 2**32, (2, COUNT), np.uint32).view(np.float32),
        np.transpose(list(itertools.product(edges, edges))),
    ]
    return np.concatenate([np.float32(run) for run in runs], axis=1)


def assert_within(actual, exact, ulps):
    actual, nearest = widened(actual), rounded(exact, np.float32)
    is_special = ~np.isfinite(nearest) | (exact == 0)
    assert_same(actual[is_special], nearest[is_special])
    actual, exact = actual[~is_special], exact[~is_special]
    assert (np.abs(actual - exact) / spacing(exact, np.float32)).max() <= ulps


def in_float64(function, *inputs):
    with np.errstate(all="ignore"):
        return widened(function(*map(widened, inputs)))


def remainder(a, b):
    """A zero has the sign of a, as in PyTorch."""
    return np.where(np.fmod(a, b) == 0, np.fmod(a, b), np.remainder(a, b))


@pytest.mark.parametrize(
    ("name", "exact", "ulps"),
    [
        ("Atan2", np.arctan2, 2),
        ("PowTensorTensor", np.power, 2),
        ("XLogYTensor", lambda a, b: np.where((a == 0) & ~np.isnan(b), 0, a * np.log(b)), 2),
        ("TanhBackward", lambda a, b: a * ((1 - b) * (1 + b)), 2),
        ("FmodTensor", np.fmod, 0),
        ("RemainderTensorTensor", remainder, 0.5),
        ("FloorDivide", np.floor_divide, 1),
    ],
)
def test_float32_pairs(name, exact, ulps, isa):
    a, b = float32_pairs()
    actual = getattr(ops, name)(a, b)
    assert_within(actual, in_float64(exact, a, b), ulps)
    order = np.random.default_rng(0).permutation(a.size)  # gives each pair rare neighbours
    assert_same(getattr(ops, name)(a[order], b[order]), actual[order])


@pytest.mark.parametrize(
    "name", ["Exp", "Exp2", "Log", "Log2", "Log10", "Sigmoid", "Silu", "Erfinv"]
)
def test_a_rare_neighbour_changes_no_result(name, isa):
    x = np.linspace(1e-3, 0.99 if name == "Erfinv" else 80, COUNT, dtype=np.float32)
    expected = getattr(ops, name)(x)
    x[::100] = expected[::100] = np.nan
    assert_same(getattr(ops, name)(x), expected)


@pytest.mark.parametrize("scalars", [(1, 1, 1), (1.7, 1.05, 0.3), (0.1, -3, 7), (1e9, 1, 1e-9)])
def test_exponential_units(scalars, isa):
    alpha, scale, rate = np.float32(scalars).tolist()
    x = float32_pairs()[0]
    elu = in_float64(lambda x: np.where(x > 0, x, alpha * np.expm1(x * rate)) * scale, x)
    assert_within(ops.Elu(x, alpha, scale, rate), elu, 2)
    celu = in_float64(lambda x: np.where(x > 0, x, alpha * np.expm1(x / alpha)), x)
    assert_within(ops.Celu(x, alpha), celu, 2)
    slope = in_float64(lambda x: np.where(x <= 0, alpha * rate * np.exp(x * rate), 1) * scale, x)
    assert_within(ops.EluBackward(np.full_like(x, 3), alpha, scale, rate, False, x), 3 * slope, 3)


def test_logit(isa):
    x = np.concatenate([float32_pairs()[0], np.linspace(0, 1, COUNT + 1, dtype=np.float32)])
    assert_within(ops.Logit(x, -1.0), in_float64(lambda x: np.log(x / (1 - x)), x), 2)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("FloorDivide", np.floor_divide),
        ("FmodTensor", np.fmod),
        ("RemainderTensorTensor", np.remainder),
        ("Gcd", np.gcd),
        ("PowTensorTensor", lambda a, b: torch.pow(torch.tensor(a), torch.tensor(b)).numpy()),
    ],
)
def test_int32_pairs_of_every_size(name, exact, isa):
    random = np.random.default_rng(0)
    a, b = np.int32(
        random.integers(-(2**31), 2**31, (2, COUNT)) >> random.integers(0, 32, (2, COUNT))
    )
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(getattr(ops, name)(a, b), exact(a, b), strict=True)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_every_16_bit_value_compares_as_its_number(name, dtype, isa):
    a = np.tile(every_value(dtype), 3)
    b = np.concatenate([every_value(dtype), np.roll(every_value(dtype), 1), -every_value(dtype)])
    expected = getattr(widened(a), f"__{name}__")(widened(b))
    np.testing.assert_array_equal(getattr(ops, f"{name}_tensor")(a, b), expected)
    assert_same(getattr(ops, f"inplace_{name}_tensor")(a, b), expected)


@pytest.mark.parametrize("dtype", HALVES)
def test_no_payload_rounds_a_nan_into_a_number(dtype, isa):
    x = every_value(dtype)
    widest_nan = float(np.uint32(2**31 - 1).view(np.float32))
    assert np.isnan(widened(ops.muls(x, widest_nan))).all()
    assert_same(ops.mul(x, x), rounded(in_float64(np.square, x), dtype))


@pytest.mark.parametrize(("beta", "threshold"), [(1, 20), (0.7, 5), (-3.3, 200)])
def test_softplus_and_its_gradient(beta, threshold, isa):
    beta = float(np.float32(beta))
    gradient, x = float32_pairs()[:, : 3 * COUNT]
    u = widened(x) * beta
    exact = np.where(u > threshold, x, np.logaddexp(0, u) / beta)
    assert_within(ops.Softplus(x, beta, threshold), exact, 2)
    slope = np.where(u > threshold, 1, np.exp(-np.logaddexp(0, -u)))
    assert_within(ops.SoftplusBackward(gradient, x, beta, threshold), gradient * slope, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, *HALVES])
@pytest.mark.parametrize("shape", [(3, 5, 160), (700, 3, 96), (2, 2, 2080), (3, 5, 150)])
@pytest.mark.parametrize("name", ["mul", "sub", "maximum"])
def test_one_value_for_each_row(name, shape, dtype, isa):
    random = np.random.default_rng(0)
    for full in (shape, shape[1:], (shape[0], 1, shape[2])):
        for per_row in ((*shape[:2], 1), (shape[0], 1, 1)):
            x, y = ((random.normal(size=each) * 9).astype(dtype) for each in (full, per_row))
            exact = {"mul": np.multiply, "sub": np.subtract, "maximum": np.maximum}[name](x, y)
            np.testing.assert_array_equal(widened(getattr(ops, name)(x, y)), widened(exact))


@pytest.mark.parametrize("length", [257, 512, 700, 1025])
def test_a_rare_input_is_seen_wherever_it_lies_in_a_call_in_place(length, isa):
    for place in [*range(0, length, 31), length - 1]:
        x = np.ones(length, np.float32)
        x[place] = -np.inf
        expected = np.where(x == 1, 1, -7)
        ops.inplace_nan_to_num(x, 5, 6, -7)
        np.testing.assert_array_equal(x, expected)
