"""Convolutions large enough for tiles and threads, and what devices were seen to do."""

import numpy as np
import pytest
import torch
from support import HALVES, bfloat16, refused

import aclnn_py as acl

ops = acl.ops
rng = np.random.default_rng(0)

# The input, the weight, stride, padding, dilation and groups.
LAYERS = {
    "parts of planes": ((2, 40, 37, 41), (20, 40, 3, 3), 1, 1, 1, 1),
    "many images a tile": ((9, 70, 5, 5), (300, 70, 3, 3), 1, 1, 1, 1),
    "strided": ((2, 6, 70, 75), (8, 3, 5, 4), 2, 3, 1, 2),
    "pointwise": ((2, 330, 35, 35), (18, 330, 1, 1), 1, 0, 1, 1),
    "depthwise": ((2, 5, 40, 40), (5, 1, 5, 5), 1, 4, 2, 5),
    "taps wider than the plane": ((2, 3, 2, 3), (4, 3, 3, 3), 1, 5, 5, 1),
    "long kernel": ((1, 2, 900), (3, 2, 401), 1, 200, 1, 1),
    "depthwise, many channels": ((2, 43, 30, 21), (43, 1, 3, 3), 1, 1, 1, 43),
    "depthwise, strided": ((3, 32, 17, 150), (32, 1, 3, 5), 2, 2, 1, 32),
    "depthwise, one axis": ((1, 9, 1300), (9, 1, 4), 1, 3, 1, 9),
    "depthwise, parts of planes": ((2, 19, 45, 270), (19, 1, 3, 2), 1, 2, 1, 19),
    "depthwise, many images a tile": ((13, 6, 5, 17), (6, 1, 3, 3), 1, 1, 1, 6),
    "depthwise, volume": ((2, 4, 7, 9, 35), (4, 1, 2, 3, 3), 1, 3, 2, 4),
    "groups, dilated": ((2, 9, 20, 140), (33, 3, 2, 3), 3, 7, 2, 3),
    "more channels than a patch": ((1, 300, 12, 13), (17, 300, 3, 3), 1, 0, 1, 1),
    "mostly padding": ((2, 3, 2, 3), (16, 3, 3, 3), 1, 30, 1, 1),
    "pointwise, strided": ((2, 20, 31, 40), (18, 20, 1, 1), 3, 0, 1, 1),
    "far taps": ((1, 2, 70, 70), (8, 2, 2, 2), 1, 0, 60, 1),
    "volume, many filters": ((2, 5, 9, 8, 13), (24, 5, 3, 2, 3), 2, 1, 1, 1),
    "groups, many filters": ((3, 36, 18, 20), (40, 18, 3, 2), 1, 1, 2, 2),
    "volume, no stride": ((2, 10, 6, 8, 9), (12, 10, 2, 3, 2), 1, 1, 1, 1),
    "volume": ((1, 3, 11, 12, 13), (4, 3, 3, 2, 3), 1, 1, 1, 1),
}


def in_both_directions(x, weight, bias, grad, attributes):
    forward = ops.convolution(x, weight, bias, *attributes)
    return forward, *ops.convolution_backward(grad, x, weight, None, *attributes)


def channels_last(images):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(images, 1, -1)), -1, 1)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("name", LAYERS)
def test_tiles_cover_a_large_convolution(name, dtype, isa):
    """Sums of small integers are exact, so one rounding is all that may differ."""
    shape, kernel, *steps, groups = LAYERS[name]
    rank = len(shape) - 2
    attributes = *([step] * rank for step in steps), False, [0] * rank, groups
    given = [rng.integers(-2, 3, each).astype(np.float32) for each in (shape, kernel, kernel[:1])]
    leaves = [torch.tensor(array, requires_grad=True) for array in given]
    out = torch.convolution(*leaves, *attributes)
    grad = rng.integers(-2, 3, out.shape).astype(np.float32)
    expected = out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(grad))
    x, weight, bias, grad = (array.astype(dtype) for array in (*given, grad))
    for laid_out in (np.asarray, channels_last):
        actual = in_both_directions(laid_out(x), weight, bias, laid_out(grad), attributes)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs.numpy().round().astype(dtype))
    unbiased = ops.convolution(x, weight, None, *attributes, output=channels_last(grad))
    biases = bias.reshape(-1, *[1] * rank)
    np.testing.assert_array_equal(unbiased, (expected[0].numpy().round() - biases).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
@pytest.mark.parametrize("channels", [2, 16])
@pytest.mark.parametrize("size", [1, 3])
def test_a_dilation_allows_output_padding_with_no_stride(size, channels, dtype):
    shapes = (2, channels, 4, 5), (channels, channels, size, size)
    given = [rng.integers(-2, 3, shape).astype(np.float32) for shape in shapes]
    attributes = [1, 1], [0, 0], [2, 3], True, [1, 2], 1
    leaves = [torch.tensor(array, requires_grad=True) for array in given]
    out = torch.convolution(*leaves, None, *attributes)
    grad = rng.integers(-2, 3, out.shape).astype(np.float32)
    expected = out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(grad))
    x, weight, grad = (array.astype(dtype) for array in (*given, grad))
    actual = in_both_directions(x, weight, None, grad, attributes)
    for ours, theirs in zip(actual[:3], expected, strict=True):
        np.testing.assert_array_equal(ours, theirs.numpy().astype(dtype))


@pytest.mark.parametrize("groups", [1, 12])
def test_inf_and_nan_reach_the_windows_that_cover_them_only(groups, isa):
    x, weight = (rng.integers(1, 4, each).astype("f") for each in ((2, 12, 9, 9), (12, 12, 3, 3)))
    x[0, 11, 0, 8], x[1, 0, 4, 4] = np.inf, np.nan
    weight = weight[:, : 12 // groups]
    attributes = [1, 1], [1, 1], [1, 1], False, [0, 0], groups
    expected = torch.convolution(
        *(torch.tensor(a).double() for a in (x, weight)), None, *attributes
    )
    np.testing.assert_array_equal(ops.convolution(x, weight, None, *attributes), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("laid_out", [np.asarray, channels_last])
def test_a_result_too_large_for_the_cache_is_written_whole(laid_out, dtype):
    x = rng.integers(-2, 3, (1, 1, 700, 611)).astype(np.float32)
    weight = rng.integers(-2, 3, (21, 1, 2, 2)).astype(np.float32)
    expected = torch.conv2d(torch.tensor(x), torch.tensor(weight)).numpy().round().astype(dtype)
    out = laid_out(np.full_like(expected, np.nan))
    assert out.nbytes > 16 << 20
    with acl.configure(threads=3):
        ops.convolution(x.astype(dtype), weight.astype(dtype), output=out)
    assert np.array_equal(out, expected)


@pytest.mark.parametrize("tiny", range(3))
def test_subnormal_bfloat16_factors_count(tiny):
    shapes = (2, 16, 8, 8), (16, 16, 3, 3), (2, 16, 6, 6)
    integers = [rng.integers(-2, 3, shape).astype(np.float32) for shape in shapes]
    scales = np.roll([2.0**-130, 1, 1], tiny)
    x, weight, grad = (a * scale for a, scale in zip(integers, scales, strict=True))
    leaves = [torch.tensor(array, requires_grad=True) for array in (x, weight)]
    out = torch.conv2d(*leaves)
    expected = out.detach(), *torch.autograd.grad(out, leaves, torch.tensor(grad))
    x, weight, grad = (array.astype(bfloat16) for array in (x, weight, grad))
    for ours, theirs in zip(
        in_both_directions(x, weight, None, grad, ())[:3], expected, strict=True
    ):
        np.testing.assert_array_equal(ours, theirs.numpy().astype(bfloat16))


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_bytes_do_not_depend_on_the_thread_count(dtype):
    shapes = (3, 40, 31, 30), (20, 40, 3, 3), (20,), (3, 20, 29, 28)
    given = [rng.standard_normal(shape).astype(dtype) for shape in shapes]
    results = set()
    for threads in (1, 3):
        with acl.configure(threads=threads):
            results.add(b"".join(each.tobytes() for each in in_both_directions(*given, ())))
    assert len(results) == 1


def test_the_workspace_does_not_grow_with_the_images():
    def workspace(side):
        x = acl.empty((4, 32, side, side), np.float16)
        return ops.convolution.plan(x, acl.empty((32, 32, 3, 3), np.float16)).workspace_size

    assert workspace(1024) < 1.1 * workspace(128) < 16 << 20


def test_mode_1_loses_precision_only_with_the_quirk():
    x, weight = rng.standard_normal((2, 1, 16, 3, 3), np.float32)
    exact = (x.astype(float) * weight).sum()

    def error(mode):
        return abs(ops.convolution(x, weight, cube_math_type=mode).item() - exact)

    assert error(1) < 1e-5
    with acl.configure(quirks="reduced-precision-matmul"):
        assert error(0) < 1e-5 < error(1) < 1e-2


def test_bias_sizes_are_checked_even_with_the_bias_masked_off():
    x = np.ones((1, 1, 2, 2), np.float32)

    def grad_input(bias_sizes):
        mask = [True, False, False]
        return ops.convolution_backward(x, x, x[..., :1, :1], bias_sizes, output_mask=mask)[0]

    with refused("shape-mismatch"):
        grad_input([])
    for passed_by_torch_npu in ([0], [1], None):
        np.testing.assert_array_equal(grad_input(passed_by_torch_npu), x)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("special", [np.inf, np.nan])
@pytest.mark.parametrize(
    ("shape", "kernel", "padding", "dilation", "groups"),
    [
        ((2, 16, 7, 9), (3, 16, 3, 3), 1, 1, 1),
        ((1, 18, 8, 9), (4, 9, 2, 3), 1, 2, 2),
        ((2, 5, 12), (5, 1, 4), 0, 1, 5),
        ((1, 8, 5, 6, 7), (2, 8, 2, 2, 2), 0, 1, 1),
    ],
)
def test_a_weight_that_is_not_finite_reaches_only_the_inputs_that_it_meets(
    shape, kernel, padding, dilation, groups, special, dtype
):
    rank = len(shape) - 2
    steps = [1] * rank, [padding] * rank, [dilation] * rank
    attributes = *steps, False, [0] * rank, groups
    x, weight = torch.zeros(shape, requires_grad=True), torch.ones(kernel)
    out = torch.convolution(x, weight, None, *attributes)
    grad = rng.integers(1, 3, out.shape).astype(np.float32)
    marked = torch.zeros(kernel)
    marked.view(-1)[[0, -1]] = 1
    finite, reach = (
        torch.autograd.grad(torch.convolution(x, each, None, *attributes), x, torch.tensor(grad))[0]
        for each in (weight, marked)
    )
    expected = np.where(reach > 0.5, special, finite.round())
    weight, grad = np.where(marked, special, 1).astype(dtype), grad.astype(dtype)
    actual = ops.convolution_backward(grad, np.zeros(shape, dtype), weight, None, *attributes)[0]
    np.testing.assert_array_equal(np.float32(actual), expected)
    bias = np.arange(shape[1]).astype(dtype)
    transposed = ops.convolution(grad, weight, bias, *steps, True, [0] * rank, groups)
    np.testing.assert_array_equal(
        np.float32(transposed).T, (expected.T + np.float32(bias)[:, None])
    )


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
@pytest.mark.parametrize("name", LAYERS)
def test_nan_spreads_no_further_than_its_windows_in_a_large_convolution(name, dtype, isa):
    shape, kernel, *steps, groups = LAYERS[name]
    rank = len(shape) - 2
    attributes = *([step] * rank for step in steps), False, [0] * rank, groups
    leaves = [torch.ones(each, dtype=torch.float64) for each in (shape, kernel)]
    grad = torch.ones_like(torch.convolution(*leaves, None, *attributes))
    for each in (*leaves, grad):
        each.view(-1)[[0, each.numel() // 2]] = np.nan
    out = torch.convolution(*(each.requires_grad_() for each in leaves), None, *attributes)
    expected = out, *torch.autograd.grad(out, leaves, grad)
    x, weight, grad = (each.numpy(force=True).astype(dtype) for each in (*leaves, grad))
    actual = in_both_directions(x, weight, None, grad, attributes)
    for ours, theirs in zip(actual, expected, strict=False):
        np.testing.assert_array_equal(np.isnan(ours), theirs.isnan())
