"""What a device was seen to do, and sizes and edges that generated cases do not reach."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import HALVES, assert_same, refused

import aclnn_py as acl

ops = acl.ops
inf, nan = np.inf, np.nan

# Between them: one group cut into parts, few groups side by side, many, and short ones.
LARGE = [
    ((700_001,), (0,)),
    ((3, 300_001), (1,)),
    ((9_001, 70), (0,)),
    ((300, 1_100), (0,)),
    ((200_000, 3), (0,)),
    ((200_000, 3), (1,)),
    ((30, 20, 1_000), (0, 2)),
    ((30, 500, 40), (1,)),
]


def normal(shape, dtype=np.float32):
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(("shape", "axes"), LARGE)
def test_large_reductions_are_right_and_the_same_at_any_thread_count(shape, axes, isa):
    x = normal(shape, np.float64)
    results = []
    for threads in (1, 3):
        with acl.configure(threads=threads):
            total = ops.reduce_sum(x, axes, False, x.dtype)
            results.append([total, ops.amax(x, axes, False), ops.var(x, axes, False, False)])
    for single, threaded in zip(*results, strict=True):
        assert single.tobytes() == threaded.tobytes()
    exact = x.astype(np.longdouble)
    np.testing.assert_allclose(results[0][0], exact.sum(axes), rtol=1e-15, atol=1e-13)
    np.testing.assert_array_equal(results[0][1], x.max(axes))
    np.testing.assert_allclose(results[0][2], exact.var(axes), rtol=1e-14)


@pytest.mark.parametrize(("shape", "axes"), [pair for pair in LARGE if len(pair[1]) == 1])
def test_large_scans_and_positions_are_right_on_several_threads(shape, axes):
    x = np.random.default_rng(0).integers(-999, 999, shape).astype(np.float32)
    (axis,) = axes
    with acl.configure(threads=3):
        np.testing.assert_array_equal(ops.arg_max(x, axis, False), x.argmax(axis))
        np.testing.assert_array_equal(ops.cumsum(x, axis, x.dtype), x.cumsum(axis))
        np.testing.assert_array_equal(ops.cummin(x, axis)[0], np.minimum.accumulate(x, axis))


@pytest.mark.parametrize("dtype", [*HALVES, np.float32, np.float64])
@pytest.mark.parametrize("columns", [1, 32])
def test_a_long_sum_is_rounded_once(dtype, columns):
    count = 100_003
    x = np.full((count, columns), 0.1, dtype)
    exact = np.full(columns, math.fsum([float(x[0, 0])] * count)).astype(dtype)
    assert_same(ops.reduce_sum(x, [0], False, dtype), exact)
    assert_same(ops.cumsum(x, 0, dtype)[-1], exact)


def test_a_mean_survives_a_sum_that_its_dtype_cannot_hold():
    assert_same(ops.mean(np.full(9, 60_000, np.float16), [], False, np.float16), 60_000)
    assert_same(ops.norm(np.array([3, 4], np.float32) * 2.0**100, 2, [], False), 5 * 2.0**100)


def test_a_compensated_sum_keeps_its_infinities():
    x = np.array([[1, inf, 1], [inf, -inf, 1], [1e308, 1e308, 1]])
    assert_same(ops.reduce_sum(x, [1], False, x.dtype), [inf, nan, inf])
    assert_same(ops.cumsum(x, 1, x.dtype)[:, -1], [inf, nan, inf])


def test_a_variance_is_not_lost_under_a_large_offset():
    x = (1e7 + np.arange(4)).astype(np.float32)
    assert_same(ops.var(x, [], False, False), 1.25)


@pytest.mark.parametrize("count", [3, 7, 1001])
def test_equal_elements_are_their_own_mean_and_have_no_variance(count):
    values = normal(500, np.float64)
    variance, mean = ops.var_mean(np.tile(values, (count, 1)), [0], 1, False)
    assert_same(mean, values)
    assert not variance.any()


@pytest.mark.parametrize(("order", "expected"), [(255, 2.0), (-255, 1.0), (3, 9 ** (1 / 3))])
@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_a_norm_survives_powers_that_leave_the_range(order, expected, unit):
    norm = ops.norm(np.array([1, -2]) * unit, order, [], False)
    np.testing.assert_allclose(norm, expected * unit, rtol=1e-15)


def test_any_takes_every_byte_but_zero_as_true():
    x = np.array([2, 4, 128], np.uint8).view(bool)
    assert ops.all(x, [], False).view(np.uint8) == 1
    assert ops.reduce_sum(x, [], False, np.int64) == 3


def test_a_count_goes_past_two_to_the_31():
    repeated = as_strided(np.ones(2**16, bool), (2**15 + 1, 2**16), (0, 1))
    assert ops.reduce_sum(repeated, [], False, np.int64) == 2**31 + 2**16


def test_int32_positions_are_refused_where_they_could_overflow():
    long_line = np.broadcast_to(np.float32(0), (2**31 + 1,))
    with refused("positions-overflow"):
        ops.arg_max.plan(long_line, 0, False, out=np.zeros((), np.int32))


@pytest.mark.parametrize(
    ("shape", "axes"), [((4096, 4096), [0]), ((4096, 4096), [1]), ((2**24,), [])]
)
def test_a_sum_needs_little_workspace(shape, axes):
    x = np.empty(shape, np.float32)
    assert ops.reduce_sum.plan(x, axes, False, x.dtype).workspace_size <= 2**18


def test_a_sum_may_go_into_one_element_of_any_rank_as_llama_cpp_asks():
    out = np.zeros(1, np.float32)
    ops.reduce_sum(np.ones((2, 3), np.float32), [0, 1], False, np.float32, out=out)
    assert_same(out, [6])


def test_histc_puts_a_float32_at_an_edge_where_pytorch_does():
    assert ops.histc(np.array([0.7], np.float32), 10, 0, 1).argmax() == 7


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_histc_takes_a_range_whose_width_overflows(dtype):
    x = np.finfo(dtype).max * np.array([-1, -0.4, 0.4, 1], dtype)
    assert_same(ops.histc(x, 4, 0, 0), [1, 1, 1, 1])


def test_histc_faults_on_a_range_that_is_not_finite_and_writes_nothing():
    out = np.full(4, 9, np.float32)
    with pytest.raises(acl.DeviceFault, match="self runs from 1 to inf") as caught:
        ops.histc(np.array([1, inf], np.float32), 4, 0, 0, out=out)
    acl.reset_device()
    assert caught.value.rule == "histogram-range"
    assert_same(out, [9, 9, 9, 9])


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_lines_with_nan_of_either_sign_and_infinities(axis, dtype, isa):
    x = normal((203, 331), dtype)
    x[:100, :100] = -abs(x[:100, :100])
    x[5], x[:, 9] = -abs(x[5]), abs(x[:, 9])
    x[[0, 101, 202, 7, 8], [330, 0, 165, 20, 21]] = [nan, -nan, nan, inf, -inf]
    wide = x.astype(np.float64)
    close = {"rtol": 0.01 if dtype in HALVES else 1e-6}
    assert_same(ops.amax(x, [axis]), wide.max(axis))
    assert_same(ops.amin(x, [axis]), wide.min(axis))
    np.testing.assert_array_equal(ops.arg_max(x, axis), wide.argmax(axis))
    np.testing.assert_array_equal(ops.arg_min(x, axis), wide.argmin(axis))
    sums = ops.reduce_nansum(x, [axis], False, dtype)
    np.testing.assert_allclose(sums.astype(float), np.nansum(wide, axis), **close)
    for order in (1, 2):
        norms = ops.norm(x, order, [axis])
        np.testing.assert_allclose(norms.astype(float), np.linalg.norm(wide, order, axis), **close)
    values, positions = ops.cummax(x, axis)
    assert_same(values, np.maximum.accumulate(wide, axis))
    assert_same(np.take_along_axis(x, positions, axis), values)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES, np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1])
def test_long_products(axis, dtype, isa):
    x = np.sign(normal((203, 1031))).astype(dtype)
    np.fill_diagonal(x, 3)
    assert_same(ops.prod_dim(x, axis, False, dtype), x.astype(float).prod(axis))
    assert_same(ops.cumprod(x, axis, dtype), x.astype(float).cumprod(axis))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("axis", [0, 1])
def test_sums_of_int32_wrap_only_in_their_dtype(axis, dtype, isa):
    x = np.random.default_rng(0).integers(-(2**31), 2**31, (203, 331), np.int32)
    np.testing.assert_array_equal(ops.reduce_sum(x, [axis], False, dtype), x.sum(axis, dtype))
    np.testing.assert_array_equal(
        ops.prod_dim(x | 1, axis, False, dtype), (x | 1).prod(axis, dtype)
    )


@pytest.mark.parametrize("dtype", [np.float32, *HALVES, np.int32, np.int8])
@pytest.mark.parametrize(("shape", "axes"), LARGE[1:5])
def test_both_extremes_and_the_first_of_equal_ones(shape, axes, dtype, isa):
    x = (20 * normal(shape)).astype(dtype)
    if dtype not in (np.int32, np.int8):
        x[-1, -1], x[1, 0] = nan, -nan
    wide = x.astype(np.float64)
    lowest, highest = ops.aminmax(x, axes)
    assert_same(lowest, wide.min(axes))
    assert_same(highest, wide.max(axes))
    np.testing.assert_array_equal(ops.arg_max(x, axes[0]), wide.argmax(axes[0]))
