import numpy as np
import torch
import torch.nn.functional as F

import aclnn_py as acl
from aclnn_py import ops


def test_roi_align_and_its_gradient_are_those_of_sampling_and_pooling():
    rng = torch.Generator().manual_seed(0)
    x, grad = torch.rand(1, 80, 9, 12, generator=rng), torch.rand(1, 80, 2, 3, generator=rng)
    boxes = torch.tensor([[0, 3.0, 2, 21, 15]])
    # Two samples a bin, at the centres of equal parts of the halved box.
    across, down = 1.5 + (torch.arange(6) + 0.5) * 9 / 6, 1 + (torch.arange(4) + 0.5) * 6.5 / 4
    grid = torch.stack(torch.meshgrid(across / 6 - 1, down / 4.5 - 1, indexing="xy"), -1)
    leaf = x.clone().requires_grad_()
    expected = F.avg_pool2d(F.grid_sample(leaf, grid[None], align_corners=False), 2)
    options = 2, 3, 0.5, 2, True
    torch.testing.assert_close(torch.from_dlpack(ops.roi_align_v2(x, boxes, *options)), expected)
    actual = ops.roi_align_v2_backward(grad, boxes, list(x.shape), *options)
    torch.testing.assert_close(
        torch.from_dlpack(actual), *torch.autograd.grad(expected, leaf, grad)
    )


def test_only_the_part_of_a_box_that_meets_the_image_is_visited():
    ends = [1e12, 1e30, np.inf, np.nan]
    boxes = np.array([[0, -end, -end, end, end] for end in ends], np.float32)
    pooled = ops.roi_align_v2(np.ones((1, 1, 4, 4), np.float32), boxes, 2, 2)
    np.testing.assert_allclose(pooled, 0, atol=1e-20)


def test_deformable_attention_and_its_gradients_on_any_number_of_threads():
    torch.manual_seed(0)
    value, grad = torch.randn(2, 42, 4, 32), torch.randn(2, 300, 128)
    location, weight = torch.rand(2, 300, 4, 1, 4, 2) * 1.2 - 0.1, torch.rand(2, 300, 4, 1, 4)
    leaves = [each.double().requires_grad_() for each in (value, location, weight)]
    planes = leaves[0].permute(0, 2, 3, 1).reshape(8, 32, 6, 7)
    grid = 2 * leaves[1].transpose(1, 2).reshape(8, 300, 4, 2) - 1
    terms = F.grid_sample(planes, grid, align_corners=False).view(2, 4, 32, 300, 4)
    output = (terms.permute(0, 3, 1, 2, 4) * leaves[2]).sum(-1).flatten(2)
    expected = [output, *torch.autograd.grad(output, leaves, grad.double())]
    inputs = value, torch.tensor([[6, 7]]), torch.tensor([0]), location, weight
    for threads in (1, 3):
        with acl.configure(threads=threads):
            actual = [
                ops.multi_scale_deformable_attn_function(*inputs),
                *ops.multi_scale_deformable_attention_grad(*inputs, grad),
            ]
        for ours, theirs in zip(actual, expected, strict=True):
            torch.testing.assert_close(torch.from_dlpack(ours), theirs.float(), rtol=2e-7, atol=0)
