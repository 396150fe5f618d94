"""Pooling of wide planes, and what devices were seen to do."""

import numpy as np
import pytest
import torch
from support import refused
from torch.nn import functional

import aclnn_py as acl

ops, lib, ffi = acl.ops, acl.lib, acl.ffi


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [(3, 2, 1), (2, 1, 1), (4, 3, 2), (17, 2, 0)]
)
def test_wide_planes_match_pytorch(size, stride, padding, threads):
    values = [*range(20), -np.inf, np.inf, np.nan]
    x = np.random.default_rng(0).choice(values, (3, 7, 60, 71)).astype(np.float32)
    x[0] = np.nan_to_num(x[0], posinf=0, neginf=0)
    x[1, :, :8] = -np.inf
    leaf, window = torch.tensor(x, requires_grad=True), ([size], [stride], [padding])
    largest, indices = functional.max_pool2d(leaf, *window, ceil_mode=True, return_indices=True)
    mean = functional.avg_pool2d(leaf, *window, ceil_mode=True)
    grad = torch.arange(mean.numel()).reshape(mean.shape).float() % 5
    with acl.configure(threads=threads):
        _, mask = ops.max_pool2d_with_mask(x, *window, ceil_mode=True)
        actual = [
            *ops.max_pool2d_with_indices(x, *window, ceil_mode=True),
            ops.avg_pool2d(x, *window, ceil_mode=True),
            ops.max_pool2d_with_mask_backward(grad, x, mask, *window, ceil_mode=True),
            ops.avg_pool2d_backward(grad, x, *window, ceil_mode=True),
        ]
    gradients = [torch.autograd.grad(out, leaf, grad)[0] for out in (largest, mean)]
    for ours, theirs in zip(actual, [largest, indices, mean, *gradients], strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=1e-6)


def test_the_backward_operator_refuses_the_int64_indices_that_the_forward_one_can_make():
    x = np.arange(4, dtype=np.float32).reshape(1, 1, 2, 2)
    out, indices = ops.max_pool2d_with_indices(x, [2], indices=np.empty((1, 1, 1, 1), np.int64))
    with refused("dtype-unsupported"):
        ops.max_pool2d_with_indices_backward(out, x, indices, [2])
    grad = ops.max_pool2d_with_indices_backward(out, x, indices.astype(np.int32), [2])
    assert grad.ravel().tolist() == [0, 0, 0, 3]


def test_three_operators_refuse_images_tagged_nd():
    ones = [1] * 4
    one, zero = lib.aclCreateIntArray([1, 1], 2), lib.aclCreateIntArray([0, 0], 2)
    index = acl.empty(ones, np.int32)
    calls = {
        "AvgPool2d": lambda x: (x, one, one, zero, False, True, 0, 0, x),
        "AdaptiveAvgPool2d": lambda x: (x, one, x),
        "Convolution": lambda x: (x, x, ffi.NULL, one, zero, one, False, zero, 1, x, 0),
        "MaxPool2dWithIndices": lambda x: (x, one, one, zero, one, False, x, index.handle),
    }

    def statuses(tag):
        x = lib.aclCreateTensor(ones, 4, lib.ACL_FLOAT, ones, 0, tag, ones, 4, ffi.NULL)
        for name, arguments in calls.items():
            executor = ffi.new("aclOpExecutor **")
            phase_1 = getattr(lib, f"aclnn{name}GetWorkspaceSize")
            yield phase_1(*arguments(x), ffi.new("uint64_t *"), executor)
            if executor[0]:
                lib.aclDestroyAclOpExecutor(executor[0])
        lib.aclDestroyTensor(x)

    assert list(statuses(lib.ACL_FORMAT_ND)) == [161002, 161002, 161002, 0]
    assert list(statuses(lib.ACL_FORMAT_NCHW)) == [0, 0, 0, 0]
    lib.aclDestroyIntArray(one)
    lib.aclDestroyIntArray(zero)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("side", [4, 20])
def test_gradients_with_one_index_are_summed_in_every_plane(dtype, side):
    torch.manual_seed(0)
    x, grad = torch.zeros(2, 5, side, side, dtype=dtype), torch.randint(-9, 9, (2, 5, 4, 4))
    indices = torch.randint(-1, 9, grad.shape)
    sums = torch.zeros(2, 5, 1 + side * side, dtype=torch.long)
    sums.scatter_add_(2, indices.flatten(2) + 1, grad.flatten(2))
    actual = ops.adaptive_max_pool2d_backward(grad.to(dtype), x, indices)
    assert torch.equal(torch.from_dlpack(actual).flatten(2), sums[..., 1:].to(dtype))
