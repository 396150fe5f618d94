import numpy as np
import torch
from harness import counterpart, require

import aclnn_py as acl
from aclnn_py import ops


def listed(value):
    require(not isinstance(value, str))
    return np.atleast_1d(value).tolist()


def convolve(grad, x, weight, bias, stride, padding, dilation, transposed, extras, groups):
    """The output, or with `grad` the gradients. PyTorch lets the batch axis be left out."""
    arrays = listed(stride), listed(padding), listed(dilation), transposed, listed(extras), groups
    lacks_batch = x.ndim == weight.ndim - 1
    x = x[None] if lacks_batch else x
    if grad is None:
        results = [ops.convolution(x, weight, bias, *arrays)]
    else:
        grad = grad[None] if lacks_batch else grad
        results = list(ops.convolution_backward(grad, x, weight, None, *arrays))
    first = torch.from_dlpack(acl.tensor(results[0]))
    return [first[0] if lacks_batch else first, *results[1 : 2 + (bias is not None)]]


def register(rank, form):
    def with_grad(call):
        if form == "gradient":
            return lambda grad, _out, *args, **kwargs: call(grad, *args, **kwargs)
        return lambda *args, **kwargs: call(None, *args, **kwargs)

    def plain(grad, x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
        require(weight.ndim == rank + 2)
        return convolve(grad, x, weight, bias, stride, padding, dilation, False, 0, groups)

    def transposed(
        grad, x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
    ):
        arrays = stride, padding, dilation, True, output_padding
        return convolve(grad, x, weight, bias, *arrays, groups)

    counterpart(f"nn.functional.conv{rank}d", with_grad(plain), form=form)
    counterpart(f"nn.functional.conv_transpose{rank}d", with_grad(transposed), form=form)


for rank in (1, 2, 3):
    register(rank, "function")
    register(rank, "gradient")


@counterpart("nn.functional.unfold")
def im2col(x, size, dilation=1, padding=0, stride=1):
    return ops.im2col(x, *map(listed, (size, dilation, padding, stride)))


@counterpart("nn.functional.unfold", form="gradient")
def im2col_backward(grad, _out, x, size, dilation=1, padding=0, stride=1):
    return ops.im2col_backward(grad, x.shape[-2:], *map(listed, (size, dilation, padding, stride)))
