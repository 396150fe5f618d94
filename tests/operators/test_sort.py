"""Sizes, orders and edges that generated cases do not reach."""

import numpy as np
import pytest
from support import HALVES, every_value, widened

import aclnn_py as acl

ops = acl.ops
nan = np.nan
COUNT = 50_001
RANDOM = np.random.default_rng(0)
PATTERNS = {
    "random": RANDOM.integers(-(2**20), 2**20, COUNT),
    "rising": np.arange(COUNT),
    "falling": -np.arange(COUNT),
    "constant": np.zeros(COUNT),
    "few values": RANDOM.integers(0, 3, COUNT),
    "organ pipe": np.abs(np.arange(COUNT) - COUNT // 2),
}


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_long_lines_agree_with_a_stable_sort(pattern, dtype):
    x = PATTERNS[pattern].astype(dtype)
    rising, falling = np.argsort(x, stable=True), np.argsort(-x, stable=True)
    np.testing.assert_array_equal(ops.argsort(x, 0, False), rising)
    np.testing.assert_array_equal(ops.argsort(x, 0, True), falling)
    for k in (1, 50, 5_000, COUNT - 1):
        np.testing.assert_array_equal(ops.topk(x, k, 0, True, True)[1], falling[:k])
        assert ops.kthvalue(x.astype(np.int32), k, 0, False)[1] == rising[k - 1]
    assert ops.median_dim(x, 0, False)[1] == rising[COUNT // 2]


@pytest.mark.parametrize("dtype", HALVES)
def test_every_16_bit_value_is_sorted_and_keeps_its_bits(dtype):
    x = RANDOM.permutation(every_value(dtype))
    values, positions = ops.sort(x, True, 0, False)
    np.testing.assert_array_equal(positions, np.argsort(widened(x), stable=True))
    assert values.tobytes() == x[positions].tobytes()


@pytest.mark.parametrize("axis", [0, 1])
def test_many_lines_are_shared_between_threads(axis):
    x = RANDOM.standard_normal((301, 257)).astype(np.float32)
    with acl.configure(threads=3):
        np.testing.assert_array_equal(ops.sort(x, True, axis, False)[0], np.sort(x, axis))
        places = ops.search_sorted(np.sort(x), x, False, False)
    np.testing.assert_array_equal(np.take_along_axis(np.sort(x), places, 1), x)


def test_a_small_selection_needs_little_workspace():
    x = np.empty(2**24, np.float32)
    assert ops.topk.plan(x, 50, 0, True, True).workspace_size < 2**13


def test_unique_keeps_each_nan_and_one_zero():
    values, inverse, counts = ops.unique2(np.array([nan, -0.0, 1, nan, 0.0]), True, True, True)
    np.testing.assert_array_equal(values, [0, 1, nan, nan])
    assert (inverse.tolist(), counts.tolist()) == ([2, 0, 1, 3, 0], [2, 1, 1, 1])


def test_unique_leaves_an_inverse_that_was_not_asked_for():
    """torch_npu gives one of full size whenever it asks for counts."""
    inverse = np.full(3, -7)
    counts = ops.unique2(np.array([5, 2, 5]), True, False, True, inverse_out=inverse)[2]
    assert (inverse.tolist(), counts.tolist()) == ([-7, -7, -7], [1, 2])


def test_unique_dim_orders_wide_slices_by_their_first_difference():
    x = RANDOM.integers(0, 2, (2_000, 9)).astype(np.int8)
    expected = np.unique(x, return_inverse=True, return_counts=True, axis=0)
    for actual, wanted in zip(ops.unique_dim(x, True, True, 0), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("spread", [1, 100, 624, 2000])
def test_unique_counts_few_values_and_many(spread, dtype):
    x = (np.random.default_rng(0).integers(spread, size=5000) - spread // 2).astype(dtype)
    expected = np.unique(x, return_inverse=True, return_counts=True)
    for ours, theirs in zip(ops.unique2(x, True, True, True), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("length", [100, 5000])
@pytest.mark.parametrize("side", ["left", "right"])
def test_many_searches_in_short_and_long_rows(length, side, dtype):
    rng = np.random.default_rng(0)
    rows = np.sort(rng.integers(-99, 99, (3, length))).astype(dtype)
    values = rng.integers(-101, 101, (3, 1001)).astype(dtype)
    rows[:, -1] = values[:, 0] = np.nan if dtype == np.float32 else np.iinfo(dtype).max
    expected = [np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)]
    found = ops.search_sorted(rows, values, False, side == "right", None)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@pytest.mark.parametrize("length", [32, 47, 300, 9001])
@pytest.mark.parametrize("spread", [1, 5, 2000])
def test_any_rank_is_where_a_stable_sort_puts_it(spread, length, dtype, isa):
    x = np.random.default_rng(0).integers(-spread, spread, (20, length)).astype(dtype)
    x[0].sort()
    x[1, ::3] = np.iinfo(dtype).max if dtype == np.int32 else np.nan
    order = np.argsort(x, kind="stable")
    for k in (1, 2, length // 7, length // 2, length - 1, length):
        np.testing.assert_array_equal(ops.kthvalue(x, k, 1)[1], order[:, k - 1])
