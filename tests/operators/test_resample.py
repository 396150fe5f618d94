"""Resampling against PyTorch and its autograd, at sizes that are split among threads."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_share_of_largest

import aclnn_py as acl
from aclnn_py import ffi, lib, ops


def random(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).uniform(-1, 1, shape))


def assert_close(actual, expected):
    torch.testing.assert_close(torch.from_dlpack(actual), expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("aligns", [False, True])
@pytest.mark.parametrize("size", [(190, 333), (31, 17), (20, 400)])
@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_interpolation_and_its_gradient(mode, size, aligns):
    x, grad = random(2, 2, 90, 101).requires_grad_(), random(2, 2, *size)
    expected = F.interpolate(x, size, mode=mode, align_corners=aligns)
    assert_close(getattr(ops, f"upsample_{mode}2d")(x.detach(), size, aligns), expected)
    actual = getattr(ops, f"upsample_{mode}2d_backward")(grad, size, list(x.shape), aligns)
    assert_close(actual, *torch.autograd.grad(expected, x, grad))


@pytest.mark.parametrize("size", [(70, 90), (7, 11), (40, 13)])
@pytest.mark.parametrize(("mode", "suffix"), [("bilinear", "backward"), ("bicubic", "grad")])
def test_antialiasing_and_its_gradient(mode, suffix, size):
    x, grad = random(1, 2, 40, 51).float(), random(1, 2, *size).float()
    wide = x.double().requires_grad_()
    expected = F.interpolate(wide, size, mode=mode, antialias=True)
    actual = (
        getattr(ops, f"upsample_{mode}2d_aa")(x, size),
        getattr(ops, f"upsample_{mode}2d_aa_{suffix}")(grad, size, list(x.shape)),
    )
    torch.testing.assert_close(
        [torch.from_dlpack(each) for each in actual],
        [expected.float(), torch.autograd.grad(expected, wide, grad.double())[0].float()],
    )


def test_nearest_picks_the_elements_that_pytorch_does():
    """In one axis PyTorch rounds some ties in a way that its own gradient does not."""
    for extent in range(1, 30):
        x = torch.arange(float(extent))[None, None, None]
        for size in (3, 14, 41, 82):
            for mode, op in (
                ("nearest", ops.upsample_nearest2d),
                ("nearest-exact", ops.upsample_nearest_exact2d),
            ):
                assert_close(op(x, [1, size]), F.interpolate(x, (1, size), mode=mode))


def with_channels_last(name, source, sizes, shape):
    """Only the C API can give a tensor that tag."""
    held = [acl.tensor(source.numpy()), acl.empty(shape)]
    given, out = (
        lib.aclCreateTensor(
            each.shape,
            4,
            lib.ACL_FLOAT,
            ffi.NULL,
            0,
            lib.ACL_FORMAT_NHWC,
            each.shape,
            4,
            ffi.cast("void *", each.address),
        )
        for each in held
    )
    arrays = [lib.aclCreateIntArray(each, len(each)) for each in sizes]
    scales = [0, 0] if name.endswith("Backward") else []
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    acl.check(getattr(lib, f"{name}GetWorkspaceSize")(given, *arrays, *scales, out, size, executor))
    with acl.empty(size[0], np.uint8) as workspace:
        acl.check(
            getattr(lib, name)(
                ffi.cast("void *", workspace.address), size[0], executor[0], ffi.NULL
            )
        )
        acl.synchronize()
    for each in arrays:
        lib.aclDestroyIntArray(each)
    for each in (given, out):
        lib.aclDestroyTensor(each)
    return held[1]


def test_a_tensor_tagged_nhwc_has_its_channels_last():
    x = random(2, 3, 4, 5).float()
    up = x.repeat_interleave(2, 1).repeat_interleave(2, 2)
    name = "aclnnUpsampleNearest2d"
    assert_close(with_channels_last(name, x, [[6, 8]], up.shape), up)
    assert_close(with_channels_last(f"{name}Backward", up, [[6, 8], [2, 5, 3, 4]], x.shape), 4 * x)


def test_the_gradient_of_one_element_is_a_wide_sum():
    grad = np.full((1, 1, 300_000), 0.1, np.float32)
    total = ops.upsample_nearest1d_backward(grad, [300_000], [1, 1, 1])
    assert total == np.float32(grad.sum(dtype=np.float64))


@pytest.mark.parametrize("aligns", [False, True])
@pytest.mark.parametrize("size", [(2, 1, 70, 90), (2, 1, 3, 4, 5)])
def test_affine_grid(size, aligns):
    theta = random(2, len(size) - 2, len(size) - 1).float()
    expected = F.affine_grid(theta.double(), size, aligns).float()
    torch.testing.assert_close(torch.from_dlpack(ops.affine_grid(theta, size, aligns)), expected)


@pytest.mark.parametrize(("code", "padding"), list(enumerate(["zeros", "border", "reflection"])))
def test_grid_sampling_and_its_gradients(code, padding):
    x, grid = random(2, 19, 9, 8).requires_grad_(), (3 * random(2, 30, 31, 2)).requires_grad_()
    expected = F.grid_sample(x, grid, padding_mode=padding, align_corners=False)
    grad, inputs = random(*expected.shape, seed=1), (x.detach(), grid.detach(), 0, code)
    assert_close(ops.grid_sampler2d(*inputs), expected)
    gradients = torch.autograd.grad(expected, (x, grid), grad)
    for actual, wanted in zip(ops.grid_sampler2d_backward(grad, *inputs), gradients, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize(("padding", "expected"), [(0, [1, 0, 0, 0]), (1, [1, 2, 1, 2])])
def test_a_grid_that_is_not_finite_stays_inside_the_input(padding, expected):
    grid = np.array([[[[np.nan, 0], [np.inf, 0], [-np.inf, 0], [1e300, 0]]]])
    values = ops.grid_sampler2d(np.array([[[[1.0, 2]]]]), grid, 0, padding, True)
    assert values.ravel().tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("size", [(5, 46, 74), (7, 20, 101), (3, 70, 47)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last_3d])
def test_nearest_enlarges_long_rows(size, dtype, layout, isa):
    x = random(2, 3, 5, 23, 37).to(dtype).contiguous(memory_format=layout)
    places = F.interpolate(torch.arange(x.numel()).float().view(x.shape), size).long()
    expected = x.flatten()[places]
    assert torch.equal(torch.from_dlpack(ops.upsample_nearest3d(x, size)), expected)


@pytest.mark.parametrize("aligns", [False, True])
@pytest.mark.parametrize(("width", "size"), [(37, (46, 74)), (5, (300, 17)), (70, (20, 333))])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_floats_are_interpolated_along_long_rows(width, size, aligns, layout, isa):
    x = random(2, 3, 23, width).float().contiguous(memory_format=layout)
    expected = F.interpolate(x.double(), size, mode="bilinear", align_corners=aligns)
    assert_share_of_largest([ops.upsample_bilinear2d(x, size, aligns)], [expected], 3e-7)


def test_a_large_batch_with_its_channels_last_grows_in_parts():
    x = random(7, 20, 40, 41).float().contiguous(memory_format=torch.channels_last)
    size = (80, 82)
    assert torch.equal(torch.from_dlpack(ops.upsample_nearest2d(x, size)), F.interpolate(x, size))
    expected = F.interpolate(x.double(), size, mode="bilinear")
    assert_share_of_largest([ops.upsample_bilinear2d(x, size, False)], [expected], 3e-7)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("points", [(2, 2), (9, 11)])
@pytest.mark.parametrize("mode", [0, 1])
def test_grid_sampling_of_many_channels(dtype, points, mode, isa):
    x, grad = random(2, 75, 8, 7).to(dtype), random(2, 75, *points).to(dtype)
    grid = (random(2, *points, 2) * 1.2).to(dtype)
    leaves = [x.double().clone().requires_grad_(), grid.double().clone().requires_grad_()]
    expected = torch.grid_sampler_2d(*leaves, mode, 0, False)
    actual = ops.grid_sampler2d(x, grid, mode), *ops.grid_sampler2d_backward(grad, x, grid, mode)
    gradients = torch.autograd.grad(expected, leaves, grad.double())
    assert_share_of_largest(actual, (expected.detach(), *gradients), 2e-6)


def test_an_affine_grid_with_long_rows():
    theta, size = random(2, 2, 3).float(), [2, 1, 3, 600]
    expected = F.affine_grid(theta.double(), size, False)
    assert_share_of_largest([ops.affine_grid(theta, size)], [expected], 1e-7)
