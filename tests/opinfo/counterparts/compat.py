import torch
from harness import counterpart

from aclnn_py import ops

counterpart("angle", lambda x: ops.angle_v2(x))
counterpart("cdist", lambda x1, x2, p, _mode: ops.cdist(x1, x2, p))
counterpart("linalg.svdvals", lambda x: ops.svd(x, False, False)[0])


def without_signs(factors):
    """Leaves out the vectors that only complete a basis, too."""
    u, sigma, vh = map(torch.from_dlpack, factors)
    return u[..., : sigma.shape[-1]].abs(), sigma, vh[..., : sigma.shape[-1], :].abs()


@counterpart("linalg.svd", view=without_signs)
def svd(x, full_matrices=True):
    sigma, u, v = ops.svd(x, full_matrices)
    return u, sigma, torch.from_dlpack(v).mT


@counterpart("nn.functional.adaptive_max_pool2d", form="gradient")
def adaptive_max_backward(grad, out, x, *_attributes):
    indices = ops.adaptive_max_pool2d(x, out.shape[-2:])[1]
    return ops.adaptive_max_pool2d_backward(grad, x, indices)
