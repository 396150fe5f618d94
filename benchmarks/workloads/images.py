from functools import partial

import torch
from torch.nn import functional

from benchmarks.data import Data
from benchmarks.workloads.products import KEEP_DTYPE
from benchmarks.workloads.registry import Work, workload

aten = torch.ops.aten
ONES = [1, 1]
POOL = [3, 3], [2, 2], ONES, ONES, False  # ResNet's: window, stride, padding, dilation, ceiling


def convolution(name: str, stride: int = 1, is_depthwise: bool = False) -> None:
    @workload(name, "product")
    def build(data: Data) -> Work:
        batch, channels, height, width = data.images
        groups = channels if is_depthwise else 1
        x, bias = data.main(data.images), data.dense((channels,))
        weight = data.dense((channels, channels // groups, 3, 3))
        inputs = x, weight, bias, [stride] * 2, ONES, ONES, False, [0, 0], groups
        out = data.empty((batch, channels, height // stride, width // stride))
        in_torch = partial(torch.convolution, *inputs)
        return Work([("Convolution", *inputs, out, KEEP_DTYPE)], out, in_torch)


convolution("Convolution")
convolution("Convolution, stride 2", stride=2)
convolution("Convolution, depthwise", is_depthwise=True)


@workload("ConvolutionBackward", "product")
def convolution_backward(data: Data) -> Work:
    shape, channels = data.images, data.images[1]
    filters = channels, channels, 3, 3
    tensors = data.main(shape), data.main(shape), data.dense(filters)
    inputs = *tensors, [channels], ONES, ONES, ONES, False, [0, 0], 1, [True] * 3
    outs = [data.empty(each) for each in (shape, filters, (channels,))]
    return Work(
        [("ConvolutionBackward", *inputs, KEEP_DTYPE, *outs)],
        outs[0],
        lambda: aten.convolution_backward.default(*inputs)[0],
    )


@workload("MaxPool2dWithMask", "compute")
def max_pool(data: Data) -> Work:
    batch, channels, height, width = data.images
    x, out = data.main(data.images), data.empty((batch, channels, height // 2, width // 2))
    words = 32 * (-(-height * width // 64) + 1)
    mask = data.empty((batch, channels, 9, words), torch.int8)
    in_torch = partial(torch.max_pool2d, x, *POOL)
    return Work([("MaxPool2dWithMask", x, *POOL, out, mask)], out, in_torch)


@workload("AvgPool2d", "compute")
def average_pool(data: Data) -> Work:
    batch, channels, height, width = data.images
    x, out = data.main(data.images), data.empty((batch, channels, height // 2, width // 2))
    call = "AvgPool2d", x, [2, 2], [2, 2], [0, 0], False, True, 0, KEEP_DTYPE, out
    return Work([call], out, partial(functional.avg_pool2d, x, 2))


@workload("UpsampleBilinear2d", "compute")
def upsample(data: Data) -> Work:
    batch, channels, *size = data.images
    x, out = data.main((batch, channels, *(n // 2 for n in size))), data.empty(data.images)
    in_torch = partial(functional.interpolate, x, size, mode="bilinear")
    return Work([("UpsampleBilinear2d", x, size, False, 0, 0, out)], out, in_torch)
