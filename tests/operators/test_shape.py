"""What generated cases cannot show about the shape operators."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import HALVES, every_value, refused

import aclnn_py as acl
from aclnn_py import ops


def test_a_copy_of_rank_9_is_refused_in_the_words_of_a_device():
    x = np.zeros((1,) * 9, np.float32)
    with refused("rank-limit") as caught:
        ops.inplace_copy.plan(x, x)
    assert "tensor cannot be larger than 8 dimensions" in caught.value.message


def test_cat_takes_halves_of_the_last_axis_unless_the_defect_is_replayed():
    x = np.arange(24, dtype=np.float16).reshape(3, 8)
    halves = [x[:, 4:], x[:, :4]]
    assert_array_equal(ops.cat(halves, -1), np.roll(x, 4, 1))
    with (
        acl.configure(quirks="strided-view-internal-error"),
        refused("replayed-defect", 561103),
    ):
        ops.cat.plan(halves, -1)


def test_zeroing_past_the_end_of_an_allocation_is_a_fault():
    ffi, lib = acl.ffi, acl.lib
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    with acl.Device():
        memory = acl.empty((16,), np.float32)
        address = ffi.cast("void *", memory.address)
        view = lib.aclCreateTensor(
            [4096], 1, lib.ACL_FLOAT, [1], 0, lib.ACL_FORMAT_ND, [4096], 1, address
        )
        assert lib.aclnnInplaceZeroGetWorkspaceSize(view, size, executor) == 0
        assert lib.aclnnInplaceZero(ffi.NULL, 0, executor[0], ffi.NULL) == 0
        lib.aclDestroyTensor(view)
        with pytest.raises(acl.DeviceFault, match="selfRef") as caught:
            acl.synchronize()
        acl.reset_device()
    assert caught.value.status == 507035


@pytest.mark.parametrize("dtype", HALVES)
def test_moves_keep_every_bit(dtype):
    x = every_value(dtype).reshape(1, 256, 256)
    bits = x.view(np.uint16)
    for actual, expected in [
        (ops.permute(x, [2, 0, 1]), bits.transpose(2, 0, 1)),
        (ops.repeat(x, [2, 2, 2]), np.tile(bits, (2, 2, 2))),
        (ops.roll(x, [300], []), np.roll(bits, 300)),
        (ops.triu(x, -3), np.triu(bits, -3)),
        (ops.circular_pad2d(x, [9] * 4), np.pad(bits, [(0, 0), (9, 9), (9, 9)], "wrap")),
    ]:
        assert_array_equal(actual.view(np.uint16), expected)


def test_arange_fills_an_output_of_any_shape_with_its_count():
    out = np.zeros((1, 1, 1, 3), np.float16)
    assert_array_equal(ops.arange(1.0, 4.0, 1.0, out=out), [[[[1, 2, 3]]]])


def test_arange_takes_the_length_that_a_client_computes():
    # In float 0.3 / 0.1 is 3, and from the same two floats in double a little more.
    bounds = np.float32([0, 0.3, 0.1])
    assert [len(ops.arange(*bounds, out=np.zeros(n, np.float32))) for n in (3, 4)] == [3, 4]
    assert_array_equal(ops.arange(0, 4.5, 1, out=np.zeros(4, np.int64)), range(4))
    with refused("shape-mismatch"):
        ops.arange(*bounds, out=np.zeros(5, np.float32))


def test_long_sequences_do_not_drift():
    assert_array_equal(ops.arange(0.0, 1e5, 0.1), (np.arange(10**6) * 0.1).astype(np.float32))
    line = ops.linspace(0.1, 0.7, 200_001, out=np.zeros(200_001))
    assert (line[0], line[-1]) == (0.1, 0.7)


def test_a_wide_replication_sums_its_gradient_without_stalling():
    grad = np.ones((1, 5002), np.float16)  # a sum in float16 would stop at 2048
    result = ops.replication_pad1d_backward(grad, np.zeros((1, 3), np.float16), [4999, 0])
    assert_array_equal(result, [[5000, 1, 1]])


# The last is large enough to be streamed past the cache.
MATRICES = [(3, 40, 37), (1, 300, 301), (9, 701, 703)]


def numbered(shape, dtype, is_transposed):
    x = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    return np.ascontiguousarray(x.swapaxes(1, 2)).swapaxes(1, 2) if is_transposed else x


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("shape", MATRICES)
def test_large_triangles_and_paddings(shape, is_transposed):
    x = numbered(shape, np.float32, is_transposed)
    with acl.configure(threads=3):
        assert_array_equal(ops.triu(x, 3), np.triu(x, 3))
        assert_array_equal(ops.tril(x, -2), np.tril(x, -2))
        for op, mode in (
            (ops.reflection_pad2d, "reflect"),
            (ops.replication_pad2d, "edge"),
            (ops.circular_pad2d, "wrap"),
        ):
            assert_array_equal(op(x, [1, 2, 3, 4]), np.pad(x, [(0, 0), (3, 4), (1, 2)], mode))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float64])
def test_cat_joins_rows_of_every_short_length(dtype):
    parts = [numbered((3, 11, width), dtype, False)[:, 1:] for width in range(1, 40)]
    joined = ops.cat(parts, 2)
    assert_array_equal(joined, np.concatenate(parts, 2))


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(3, 50, 701), (1000, 2, 3)])
def test_long_views_that_repeat_reverse_or_skip(shape, dtype, isa):
    x = np.random.default_rng(0).integers(100, size=shape).astype(dtype)
    with acl.configure(threads=2):
        np.testing.assert_array_equal(ops.flip(x, [0, 2]), x[::-1, :, ::-1])
        np.testing.assert_array_equal(ops.slice(x, 2, 0, shape[2], 2), x[..., ::2])
        np.testing.assert_array_equal(ops.expand(x[..., :1], shape), x[..., :1].repeat(shape[2], 2))
        for times in range(2, 6):
            repeated = ops.repeat_interleave_int(x, times, times * x.size)
            np.testing.assert_array_equal(repeated, x.repeat(times))
        ops.inplace_fill_scalar(x, 7.0)
    assert (x == 7).all()


@pytest.mark.parametrize("shape", [(7, 11, 9, 10), (2, 3, 70, 150)])
@pytest.mark.parametrize(
    ("mode", "dtype"), [("reflect", "f4"), ("edge", "f4"), ("edge", "f8"), ("wrap", "f4")]
)
def test_the_gradients_of_many_padded_planes(shape, mode, dtype):
    op = {"reflect": "reflection", "edge": "replication", "wrap": "circular"}[mode]
    places = np.arange(np.prod(shape)).reshape(shape)
    sources = np.pad(places, [(0, 0), (0, 0), (3, 1), (2, 4)], mode)
    grad = np.random.default_rng(0).integers(100, size=sources.shape).astype(dtype)
    out = getattr(ops, f"{op}_pad2d_backward")(grad, np.zeros(shape, dtype), [2, 4, 3, 1])
    np.testing.assert_array_equal(out.ravel(), np.bincount(sources.ravel(), grad.ravel()))
