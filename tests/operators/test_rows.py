"""The vector loops of reductions, softmax, norms and sorts, at each length, layout and ISA."""

import itertools

import numpy as np
import pytest
from support import HALVES, assert_same, rounded, spacing, widened

import aclnn_py as acl

ops = acl.ops
inf, nan = np.inf, np.nan
FLOATS = [np.float32, *HALVES]
# Around a register, a block of them, a batch of rows, and a piece of a row.
SHAPES = [(70, n) for n in (1, 3, 4, 7, 8, 9, 16, 31, 32, 33, 71, 129)]
SHAPES += [(5, 64), (37, 512), (3, 8300), (1100, 20), (1100, 3), (1031, 13), (19, 4100)]


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def matrices(dtype):
    """Dense, transposed, and with a gap after each row."""
    for rows, columns in SHAPES:
        yield normal((rows, columns), dtype)
        yield normal((columns, rows), dtype).T
        yield normal((rows, columns + 3), dtype)[:, :columns]


def assert_near(actual, exact, scale, ulps):
    """Within so many ULP of float32 at `scale`, and then rounded."""
    allowed = ulps * spacing(np.broadcast_to(scale, exact.shape), np.float32)
    allowed += spacing(exact, actual.dtype) / 2 * 1.01
    assert (np.abs(widened(actual) - exact) <= allowed).all(), actual.shape


@pytest.mark.parametrize("dtype", FLOATS)
def test_sums_are_rounded_once(dtype, isa):
    for x, axis in itertools.product(matrices(dtype), (0, 1)):
        exact = widened(x)
        assert_same(ops.reduce_sum(x, [axis], False, dtype), rounded(exact.sum(axis), dtype))
        assert_same(ops.cumsum(x, axis, dtype), rounded(exact.cumsum(axis), dtype))


def test_sums_of_doubles_keep_what_large_terms_would_swamp(isa):
    for x, axis in itertools.product(matrices(np.float64), (0, 1)):
        if x.shape[axis] < 3:
            continue
        x[...] = np.rint(x * 100)
        lines = np.moveaxis(x, axis, 0)
        expected = lines[1:-1].sum(0)
        lines[0], lines[-1] = 2.0**70, -(2.0**70)
        assert_same(ops.reduce_sum(x, [axis], False, x.dtype), expected)


def test_a_running_sum_is_spoilt_only_from_an_infinity_on(isa):
    x = np.where(np.eye(21), inf, 1).astype(np.float16)
    assert_same(ops.cumsum(x, 1, x.dtype), x.cumsum(1))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("special", [0, nan, inf, -inf])
def test_extremes_are_the_first_of_equals_and_nan_wins(dtype, special, isa):
    for x in matrices(dtype):
        x[...] = np.rint(widened(x) * 2)
        x[normal(x.shape, seed=1) > 2.4] = x[2] = special
        exact = widened(x)
        for axis in (0, 1):
            for ours, name in ((ops.max_dim, "max"), (ops.min_dim, "min")):
                values, positions = ours(x, axis, False)
                np.testing.assert_array_equal(widened(values), getattr(exact, name)(axis))
                np.testing.assert_array_equal(positions, getattr(exact, f"arg{name}")(axis))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_and_its_gradients(dtype, axis, isa):
    for x in matrices(dtype):
        shifted = widened(x) - widened(x).max(axis, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
        y, log_y = ops.softmax(x, axis, out=np.empty_like(x)), ops.log_softmax(x, axis)
        assert_near(y, np.exp(logs), np.exp(logs), 12)
        assert_near(log_y, logs, np.fmax(-logs, 1), 4)

        g, p, powers = widened(x), widened(y), np.exp(widened(log_y))
        exact = p * (g - (g * p).sum(axis, keepdims=True))
        scale = p * (abs(g) + abs(g * p).sum(axis, keepdims=True))
        assert_near(ops.softmax_backward(x, y, axis), exact, scale, 5)
        exact = g - powers * g.sum(axis, keepdims=True)
        scale = abs(g) + powers * abs(g).sum(axis, keepdims=True)
        assert_near(ops.log_softmax_backward(x, log_y, axis), exact, scale, 5)


def test_softmax_along_a_middle_axis(isa):
    x = normal((3, 5, 20, 30))
    x[0, 2, 0, :3] = -inf, inf, nan
    with np.errstate(invalid="ignore"):
        powers = np.exp(widened(x) - x.max(1, keepdims=True))
    np.testing.assert_allclose(ops.softmax(x, 1), powers / powers.sum(1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
@pytest.mark.parametrize("shape", [(9, 700, 2), (1, 70_001, 2), (130, 17, 9), (40, 3, 33)])
def test_reductions_along_a_middle_axis(shape, dtype, isa):
    x = (normal(shape) * 4).astype(int).astype(dtype)
    assert_same(ops.reduce_sum(x, [1], False, dtype), widened(x).sum(1).astype(dtype))
    assert_same(ops.amax(x, [1], False), x.max(1))
    assert_same(ops.arg_min(x, 1, False), x.argmin(1))


def test_variances_of_rows_and_of_columns(isa):
    for x, axis in itertools.product(matrices(np.float32), (0, 1)):
        exact = widened(x).var(axis)
        assert_near(ops.var(x, [axis], False, False), exact, exact, 0.01)


@pytest.mark.parametrize("length", [2, 9, 77])
def test_softmax_reaches_the_subnormals_and_passes_nan_on(length, isa):
    x = np.full((5, length), -inf, np.float32)
    x[:4, 0], x[:4, -1] = 0, [-100, -1e30, nan, inf]
    expected = np.zeros_like(x)
    expected[:, 0], expected[0, -1], expected[2:] = 1, np.exp(-100), nan
    assert_same(ops.softmax(x, 1), expected)


def test_the_gradient_of_log_softmax_takes_any_output(isa):
    y = np.linspace(-120, 88, 400, dtype=np.float32).reshape(10, 40)
    g = np.zeros_like(y)
    g[:, 0] = 1
    exact = g - np.exp(widened(y))
    assert_near(ops.log_softmax_backward(g, y, 1), exact, g + np.exp(widened(y)), 5)


def assert_normalised(x, dy, gamma, beta, axes, y, statistics, gradients, saves_variance=False):
    """`gamma` and `beta` broadcast to x."""
    x, dy, gamma, beta = map(widened, (x, dy, gamma, beta))
    mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
    rstd = (variance + 0.25) ** -0.5
    size = (abs(x) + abs(mean)) * rstd
    assert_near(y, (x - mean) * rstd * gamma + beta, size * abs(gamma) + abs(beta), 4)
    for ours, exact in zip(statistics, (mean, variance if saves_variance else rstd), strict=True):
        assert_near(ours.reshape(exact.shape), exact, exact, 0.01)

    mean, saved = (widened(each).reshape(mean.shape) for each in statistics)
    rstd = (saved + 0.25) ** -0.5 if saves_variance else saved
    unit, weighted = (x - mean) * rstd, dy * gamma
    shared = weighted.mean(axes, keepdims=True) + unit * (weighted * unit).mean(axes, keepdims=True)
    scale = rstd * abs(weighted).max(axes, keepdims=True) * (2 + size)
    assert_near(gradients[0], rstd * (weighted - shared), scale, 6)
    others = tuple(axis for axis in range(x.ndim) if axis != 1)
    for ours, terms in zip(gradients[1:], (dy * unit, dy), strict=True):
        assert_near(ours, terms.sum(others), abs(terms).sum(others), 0.01)


@pytest.mark.parametrize("dtype", FLOATS)
def test_layer_norm_and_its_gradients(dtype, isa):
    for x in matrices(dtype):
        row = x.shape[1:]
        dy, (gamma, beta) = normal(x.shape, dtype, 1), normal((2, *row), dtype, 2)
        y, *statistics = ops.layer_norm(x, row, gamma, beta, 0.25)
        gradients = ops.layer_norm_backward(dy, x, row, *statistics, gamma, beta, [True] * 3)
        assert_normalised(x, dy, gamma, beta, 1, y, statistics, gradients)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "shape", [(300, 8), (1500, 53), (3, 21, 7, 11), (5, 9, 850), (2, 3, 40), (1, 70, 32, 32)]
)
def test_batch_norm_with_its_channels_first_or_last(shape, dtype, isa):
    gamma, beta, *running = normal((4, shape[1]), seed=2)
    axes, column = (0, *range(2, len(shape))), (-1, *[1] * (len(shape) - 2))

    def in_both_layouts(values):
        return values, np.moveaxis(np.moveaxis(values, 1, -1).copy(), -1, 1)

    inputs = in_both_layouts((normal(shape) + 30).astype(dtype))
    for x, dy in itertools.product(inputs, in_both_layouts(normal(shape, dtype, 1))):
        stated = {"output": np.empty_like(dy)}
        y, *saved = ops.batch_norm(x, gamma, beta, *running, True, 1.0, 0.25, **stated)[-3:]
        gradients = ops.batch_norm_backward(dy, x, gamma, *running, *saved, True, 0.25, [True] * 3)
        weights = gamma.reshape(column), beta.reshape(column)
        assert_normalised(x, dy, *weights, axes, y, saved, gradients, saves_variance=True)
        np.testing.assert_allclose(running[1], widened(x).var(axes, ddof=1), rtol=1e-7)


def test_the_other_batch_norms_agree_between_layouts(isa):
    x, dy = normal((2, 40, 13, 3))
    x[0, 1, 0] = inf
    gamma, beta, mean, spread = abs(normal((4, 13), seed=1))

    def results(x):
        yield ops.batch_norm(x, gamma, beta, mean, spread, False, 0.1, 0.25)[-3]
        yield from ops.batch_norm_backward(
            dy, x, gamma, mean, spread, None, None, False, 0.25, [True] * 3
        )
        yield from ops.batch_norm_stats(x, 0.25)
        yield from ops.batch_norm_reduce_backward(dy, x, mean, spread, gamma, True, True, True)
        yield ops.batch_norm_elemt_backward(dy, x, mean, spread, gamma, beta, beta, np.int32([99]))

    for first, last in zip(
        results(x), results(x.swapaxes(1, 2).copy().swapaxes(1, 2)), strict=True
    ):
        np.testing.assert_allclose(last, first, rtol=2e-7)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_loss_that_is_summed_row_by_row(dtype, isa):
    for x in matrices(dtype):
        target = normal(x.shape, dtype, 1)
        exact = ((widened(x) - widened(target)) ** 2).mean(keepdims=True)
        assert_near(ops.mse_loss(x, target, 1).reshape(1, 1), exact, exact, 1)


def test_such_a_loss_needs_little_workspace():
    x = np.empty((4096, 4096), np.float32)
    assert ops.mse_loss.plan(x, x, 1).workspace_size < 2**13


@pytest.mark.parametrize("dtype", [*FLOATS, np.int16, np.int32])
@pytest.mark.parametrize("spread", [1, 3000])
def test_sorts_and_selections_are_stable(dtype, spread, isa):
    for length in (7, 8, 31, 33, 64, 65, 129, 256, 700, 2048, 4096, 4097, 9001):
        x = np.rint(normal((length, 5)) * spread).astype(dtype).T
        if dtype in FLOATS:
            x[0, :6] = nan, -0.0, inf, 0, -inf, -nan
        keys = np.nan_to_num(widened(x), nan=1e300, posinf=1e200, neginf=-1e200)
        for descends in (False, True):
            order = np.argsort(-keys if descends else keys, stable=True)
            np.testing.assert_array_equal(ops.sort(x, True, 1, descends)[1], order)
            for k in {1, 7, length // 20 + 1, length // 2}:
                np.testing.assert_array_equal(ops.topk(x, k, 1, descends, True)[1], order[:, :k])


@pytest.mark.parametrize("layout", ["C", "F"])
def test_rows_have_the_same_bytes_on_any_number_of_threads(layout):
    x = np.asarray(normal((1031, 300), np.float16), order=layout)
    results = []
    for threads in (1, 3):
        with acl.configure(threads=threads):
            each = ops.softmax(x, 1), ops.cumsum(x, 1, x.dtype), ops.mse_loss(x, x[::-1], 1)
            each += (*ops.batch_norm_stats(x, 0.25), ops.topk(x, 5, 1, True, True)[1])
        results.append([result.tobytes() for result in each])
    assert results[0] == results[1]


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("share", [0.0005, 0.5])
@pytest.mark.parametrize("length", [128, 301, 2056, 8200])
def test_16_bit_sums_keep_what_float32_would_lose(dtype, share, length, isa):
    """The large terms cancel. In bfloat16, some of them overflow a float32 first."""
    large, small = (2.0**15, 2.0**-20) if dtype == np.float16 else (2.0**127, 2.0**90)
    random = np.random.default_rng(0)
    x = np.full((131, length), small)
    pairs = int(np.ceil(length * share / 2))
    x[:, : 2 * pairs] = [large, -large] * pairs
    x = random.permuted(x, axis=1).astype(dtype)
    expected = rounded(np.full(131, (length - 2 * pairs) * small), dtype)
    assert_same(ops.reduce_sum(x, [1], False, dtype), expected)
    assert_same(ops.reduce_sum(x.T.copy(), [0], False, dtype), expected)


@pytest.mark.parametrize(("dtype", "area"), [(np.float32, 2**19), (np.float16, 2**20 + 32)])
def test_a_large_transposed_output_is_written_whole(dtype, area):
    x = np.resize(np.arange(1001, dtype=dtype), (1, area, 9)).swapaxes(1, 2)
    zeros, ones = np.zeros(9, np.float32), np.ones(9, np.float32)
    with acl.Device(), acl.configure(threads=2):
        y = acl.empty(x.shape, dtype)
        ops.batch_norm_elemt(x, ones, ones, zeros, ones, 0.0, output=y)
        acl.synchronize()
        assert np.array_equal(np.asarray(y), x + 1)
