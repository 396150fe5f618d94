"""Pooling and resampling go through images in bands: of every layout, group size and number."""

import numpy as np
import pytest
import torch
from support import HALVES, assert_same, bfloat16, spacing, widened
from torch.nn import functional

import aclnn_py as acl
from aclnn_py import ops

DTYPES = [np.float32, *HALVES]
# One plane, a partial vector, whole vectors, and two groups with a remainder. Each has many bands.
IMAGES = [(1, 1, 150, 131), (2, 3, 61, 47), (2, 16, 37, 33), (1, 75, 23, 19)]
VOLUME = (2, 20, 13, 9, 8)


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def spaced(x):
    return np.repeat(x, 2, -1)[..., ::2]


def cropped(x):
    return np.concatenate([x, x], -1)[..., : x.shape[-1]]


def draw(shape, dtype):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def in_every_layout(op, source, shape):
    """The result, which neither the strides nor the threads change."""
    with acl.configure(threads=1):
        first = op(source, np.empty(shape, source.dtype))
    pairs = [(channels_last, np.copy), (np.copy, channels_last), (channels_last, channels_last)]
    for of_source, of_result in [*pairs, (spaced, cropped), (cropped, spaced)]:
        with acl.configure(threads=3):
            assert_same(op(of_source(source), of_result(np.empty_like(first))), first)
    return first


def assert_linear(reference, forward, backward, x, budget):
    """Beyond one rounding, errors count in float32 ULP of the largest element."""
    leaf = torch.tensor(widened(x), requires_grad=True)
    expected = reference(leaf)
    grad = draw(expected.shape, x.dtype)
    (back,) = torch.autograd.grad(expected, leaf, torch.tensor(widened(grad)))
    for op, source, wanted in (
        (forward, x, expected.detach().numpy()),
        (backward, grad, back.numpy()),
    ):
        error = np.abs(widened(in_every_layout(op, source, wanted.shape)) - wanted)
        scale = max(np.abs(widened(source)).max(), np.abs(wanted).max())
        rounding = spacing(wanted, x.dtype) / 2
        assert (error <= rounding + budget * spacing(scale, np.float32)).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", IMAGES)
@pytest.mark.parametrize(
    "window", [([2], [2], [0]), ([3], [2], [1]), ([9], [1], [4]), ([2], [5], [1])]
)
def test_averages(window, shape, dtype, isa):
    x, options = draw(shape, dtype), (*window, True, shape[0] == 1)
    assert_linear(
        lambda x: functional.avg_pool2d(x, *options),
        lambda x, out: ops.avg_pool2d(x, *options, out=out),
        lambda grad, out: ops.avg_pool2d_backward(grad, x, *options, grad_input=out),
        x,
        1e-6 if dtype == np.float32 else 2,
    )


@pytest.mark.parametrize("size", [[1, 1], [7, 7], [80, 50]])
@pytest.mark.parametrize("shape", IMAGES)
def test_adaptive_averages(shape, size):
    x = draw(shape, np.float32)
    assert_linear(
        lambda x: functional.adaptive_avg_pool2d(x, size),
        lambda x, out: ops.adaptive_avg_pool2d(x, size, out=out),
        lambda grad, out: ops.adaptive_avg_pool2d_backward(grad, x, out=out),
        x,
        1e-6,
    )


def test_a_lone_row_is_cut_into_bands():
    shape, window, size = (1, 9, 1, 5000), ([1, 5], [1, 3], [0, 2]), [1, 7000]
    x = draw(shape, np.float32)
    assert_linear(
        lambda x: functional.avg_pool2d(x, *window),
        lambda x, out: ops.avg_pool2d(x, *window, out=out),
        lambda grad, out: ops.avg_pool2d_backward(grad, x, *window, grad_input=out),
        x,
        1e-6,
    )
    assert_linear(
        lambda x: functional.interpolate(x, size, mode="bilinear"),
        lambda x, out: ops.upsample_bilinear2d(x, size, out=out),
        lambda grad, out: ops.upsample_bilinear2d_backward(grad, size, list(shape), out=out),
        x,
        3,
    )


def test_averages_of_volumes():
    x, window = draw(VOLUME, np.float32), ([3], [2], [1])
    assert_linear(
        lambda x: functional.avg_pool3d(x, *window),
        lambda x, out: ops.avg_pool3d(x, *window, out=out),
        lambda grad, out: ops.avg_pool3d_backward(grad, x, *window, output=out),
        x,
        1e-6,
    )


@pytest.mark.parametrize("dtype", [bfloat16, np.float32])
def test_an_average_of_large_values_is_finite(dtype, isa):
    x = np.full((1, 2, 4, 4, 4), 2.0**127, dtype)
    assert_same(ops.avg_pool3d(x, [4]), x[..., :1, :1, :1])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", IMAGES)
@pytest.mark.parametrize("window", [([3], [2], [1], [1]), ([2], [1], [1], [7])])
def test_maxima(window, shape, dtype, isa):
    values = [-np.inf, -2, -1, -0.0, 0.0] * 20 + [1, 2, np.inf, np.nan]
    x = np.random.default_rng(0).choice(values, shape).astype(dtype)
    expected, places = functional.max_pool2d(torch.tensor(widened(x)), *window, return_indices=True)
    largest = in_every_layout(
        lambda x, out: ops.max_pool2d_with_mask(x, *window, out=out)[0], x, expected.shape
    )
    assert_same(largest, expected.numpy())
    out, indices = np.empty_like(largest)[:, :, None], np.empty(places.shape, np.int32)[:, :, None]
    deep = [[first, each, each] for first, (each,) in zip((1, 1, 0, 1), window, strict=True)]
    ops.max_pool3d_with_argmax(channels_last(x)[:, :, None], *deep, out=out, indices=indices)
    assert_same(out[:, :, 0], largest)
    assert_same(indices[:, :, 0], places.numpy())


@pytest.mark.parametrize("shape", IMAGES)
def test_maxima_of_doubles(shape, isa):
    x = 1 + draw(shape, np.float64) * 1e-12
    expected = functional.adaptive_max_pool2d(torch.tensor(x), [20, 9], return_indices=True)
    for ours, theirs in zip(ops.adaptive_max_pool2d(x, [20, 9]), expected, strict=True):
        assert_same(ours, theirs.numpy())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", IMAGES)
@pytest.mark.parametrize("size", [[70, 90], [5, 7], [61, 20], [9, 47]])
def test_bilinear_resampling(size, shape, dtype, isa):
    assert_linear(
        lambda x: functional.interpolate(x, size, mode="bilinear"),
        lambda x, out: ops.upsample_bilinear2d(x, size, out=out),
        lambda grad, out: ops.upsample_bilinear2d_backward(grad, size, list(shape), out=out),
        draw(shape, dtype),
        3,
    )


@pytest.mark.parametrize("size", [[30, 11, 12], [4, 20, 3]])
def test_trilinear_resampling(size):
    assert_linear(
        lambda x: functional.interpolate(x, size, mode="trilinear", align_corners=True),
        lambda x, out: ops.upsample_trilinear3d(x, size, True, out=out),
        lambda grad, out: ops.upsample_trilinear3d_backward(
            grad, size, list(VOLUME), True, grad_input=out
        ),
        draw(VOLUME, np.float32),
        3,
    )


@pytest.mark.parametrize("scale", [0.01, 1.3, 50.0])
def test_a_scale_that_disagrees_with_the_sizes_leaves_bands_empty_or_crowded(scale):
    shape, size = (1, 40, 50, 30), [90, 41]
    assert_linear(
        lambda x: torch.ops.aten._upsample_nearest_exact2d(x, size, scale, scale),
        lambda x, out: ops.upsample_nearest_exact2d(x, size, scale, scale, out=out),
        lambda grad, out: ops.upsample_nearest_exact2d_backward(
            grad, size, list(shape), scale, scale, out=out
        ),
        draw(shape, np.float32),
        3,
    )


def test_the_workspace_does_not_grow_with_the_batch():
    x = np.zeros((8, 64, 64, 64), np.float32)
    for op, size in ((ops.avg_pool2d, [2]), (ops.upsample_bilinear2d, [90, 90])):
        assert op.plan(x, size).workspace_size == op.plan(x[:4], size).workspace_size
