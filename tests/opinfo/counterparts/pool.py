import numpy as np
from harness import counterpart, require

from aclnn_py import ops


def listed(value):
    return [] if value is None else np.atleast_1d(value).astype(int).tolist()


def output_size(x, size, rank):
    sizes = [size] * rank if isinstance(size, int) else list(size)
    if len(sizes) != rank or x.ndim < rank:
        return sizes
    return [x.shape[at - rank] if each is None else each for at, each in enumerate(sizes)]


def averaging(
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    require(divisor_override != 0)
    arrays = map(listed, (kernel_size, stride, padding))
    return *arrays, ceil_mode, count_include_pad, divisor_override or 0


def sliding(kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
    return *map(listed, (kernel_size, stride, padding, dilation)), ceil_mode


def values_and_indices(results, wanted):
    return (results[0], results[1].astype(np.int64)) if wanted else results[0]


def register_averages(rank):
    def named(name):
        return getattr(ops, name.format(rank))

    info = f"nn.functional.avg_pool{rank}d"
    counterpart(info, lambda x, *args, **kw: named("avg_pool{}d")(x, *averaging(*args, **kw)))

    @counterpart(info, form="gradient")
    def average_backward(grad, _out, x, *args, **kwargs):
        return named("avg_pool{}d_backward")(grad, x, *averaging(*args, **kwargs))

    info = f"nn.functional.adaptive_avg_pool{rank}d"
    counterpart(info, lambda x, size: named("adaptive_avg_pool{}d")(x, output_size(x, size, rank)))
    backward = named("adaptive_avg_pool{}d_backward")
    counterpart(info, lambda grad, _out, x, _size: backward(grad, x), form="gradient")


def register_maxima(rank, forward, backward, has_indices=True):
    info = f"nn.functional.max_pool{rank}d"

    no_channels = {"an input without channels is just empty": lambda case: not case.input.numel()}

    @counterpart(info, known=no_channels if rank == 3 else {})
    def maximum(x, *args, return_indices=False, **kwargs):
        require(has_indices or not return_indices)
        return values_and_indices(forward(x, *sliding(*args, **kwargs)), return_indices)

    @counterpart(info, form="gradient")
    def maximum_backward(grad, _out, x, *args, **kwargs):
        attributes = sliding(*args, **kwargs)
        return backward(grad, x, forward(x, *attributes)[1], *attributes)


def register_others(rank):
    @counterpart(f"nn.functional.adaptive_max_pool{rank}d")
    def adaptive(x, size, return_indices=False):
        pool = getattr(ops, f"adaptive_max_pool{rank}d")
        return values_and_indices(pool(x, output_size(x, size, rank)), return_indices)

    # The .grad samples repeat no index, so no result depends on an order of writing.
    info, unpool = f"nn.functional.max_unpool{rank}d.grad", f"max_unpool{rank}d"

    @counterpart(info)
    def unpooled(x, indices, *, output_size=None, **_window):
        require(output_size is not None)
        return getattr(ops, unpool)(x, indices, output_size[-rank:])

    @counterpart(info, form="gradient")
    def unpooled_backward(grad, _out, x, indices, **_window):
        return getattr(ops, f"{unpool}_backward")(grad, x, indices, grad.shape[-rank:])


for rank in (2, 3):
    register_averages(rank)
    register_others(rank)
register_maxima(2, ops.max_pool2d_with_indices, ops.max_pool2d_with_indices_backward)
register_maxima(2, ops.max_pool2d_with_mask, ops.max_pool2d_with_mask_backward, has_indices=False)
register_maxima(3, ops.max_pool3d_with_argmax, ops.max_pool3d_with_argmax_backward)


@counterpart("nn.functional.adaptive_max_pool3d", form="gradient")
def adaptive_max_backward(grad, out, x, *_attributes):
    indices = ops.adaptive_max_pool3d(x, out.shape[-3:])[1]
    return ops.adaptive_max_pool3d_backward(grad, x, indices)


@counterpart("nn.functional.adaptive_max_pool2d", form="gradient")
def adaptive_max_2d_backward(grad, out, x, *_attributes):
    indices = ops.adaptive_max_pool2d(x, out.shape[-2:])[1]
    return ops.adaptive_max_pool2d_backward(grad, x, indices)
