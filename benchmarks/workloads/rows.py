from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.data import Data, array
from benchmarks.workloads.registry import Work, workload

Function = Callable[..., Any]
aten = torch.ops.aten
EPSILON = 1e-5


def total(
    name: str, operator: str, dims: list[int], in_torch: Function, in_numpy: Function
) -> None:
    @workload(name, "memory")
    def build(data: Data) -> Work:
        x = data.main(data.matrix)
        out = data.empty(tuple(n for axis, n in enumerate(x.shape) if axis not in dims))
        return Work(
            [(operator, x, dims, False, data.dtype, out)],
            out,
            partial(in_torch, x, dims, out=out),
            partial(in_numpy, array(x), tuple(dims), out=array(out)),
        )


total("ReduceSum of all", "ReduceSum", [0, 1], torch.sum, np.sum)
total("ReduceSum of columns", "ReduceSum", [0], torch.sum, np.sum)
total("Mean of rows", "Mean", [1], torch.mean, np.mean)


@workload("ArgMax", "memory")
def argmax(data: Data) -> Work:
    x, out = data.main(data.matrix), data.empty(data.matrix[:1], torch.int64)
    in_torch, in_numpy = partial(torch.argmax, x, 1, out=out), partial(np.argmax, array(x), 1)
    return Work([("ArgMax", x, 1, False, out)], out, in_torch, in_numpy)


@workload("Cumsum", "compute")
def cumsum(data: Data) -> Work:
    x, out = data.main(data.matrix), data.empty(data.matrix)
    in_numpy = partial(np.cumsum, array(x), 1, out=array(out))
    in_torch = partial(torch.cumsum, x, 1, out=out)
    return Work([("Cumsum", x, 1, data.dtype, out)], out, in_torch, in_numpy)


@workload("Topk", "compute")
def topk(data: Data) -> Work:
    x, k = data.main(data.matrix), data.by_size(2, 8, 40)
    values, places = data.empty((len(x), k)), data.empty((len(x), k), torch.int64)
    return Work(
        [("Topk", x, k, 1, True, True, values, places)],
        values,
        lambda: torch.topk(x, k, out=(values, places))[0],
    )


@workload("Sort", "compute")
def sort(data: Data) -> Work:
    shape = data.matrix
    x, values, places = data.main(shape), data.empty(shape), data.empty(shape, torch.int64)
    return Work(
        [("Sort", x, True, 1, False, values, places)],
        values,
        lambda: torch.sort(x, stable=True, out=(values, places))[0],
        partial(np.argsort, array(x), kind="stable"),
    )


def _softmax_in_numpy(x: Any) -> Any:
    exponentials = np.exp(x - x.max(1, keepdims=True))
    return exponentials / exponentials.sum(1, keepdims=True)


@workload("Softmax", "compute")
def softmax(data: Data) -> Work:
    x, out = data.main(data.matrix), data.empty(data.matrix)
    in_torch = partial(torch.softmax, x, 1, out=out)
    return Work([("Softmax", x, 1, out)], out, in_torch, partial(_softmax_in_numpy, array(x)))


@workload("LogSoftmax", "compute")
def log_softmax(data: Data) -> Work:
    x, out = data.main(data.matrix), data.empty(data.matrix)
    return Work([("LogSoftmax", x, 1, out)], out, partial(torch.log_softmax, x, 1, out=out))


@workload("LogSoftmaxBackward", "compute")
def log_softmax_backward(data: Data) -> Work:
    shape = data.matrix
    grad, y, out = (
        data.main(shape),
        data.holding(data.dense(shape).log_softmax(1)),
        data.empty(shape),
    )
    in_torch = partial(torch._log_softmax_backward_data, grad, y, 1, data.dtype, out=out)
    return Work([("LogSoftmaxBackward", grad, y, 1, out)], out, in_torch)


def _statistics(data: Data, *shape: int) -> list[Tensor]:
    return [data.empty(shape, torch.float32) for _ in range(2)]


@workload("LayerNorm", "compute")
def layer_norm(data: Data) -> Work:
    rows, columns = data.matrix
    x, out = data.main(data.matrix), data.empty(data.matrix)
    inputs = x, [columns], data.dense((columns,)), data.dense((columns,)), EPSILON
    call = "LayerNorm", *inputs, out, *_statistics(data, rows, 1)
    return Work([call], out, partial(torch.layer_norm, *inputs))


@workload("LayerNormBackward", "compute")
def layer_norm_backward(data: Data) -> Work:
    shape, row = data.matrix, data.matrix[1:]
    grad, x, weight, bias = data.main(shape), data.dense(shape), data.dense(row), data.dense(row)
    _, *saved = torch.native_layer_norm(x, row, weight, bias, EPSILON)
    outs, wanted = [data.empty(each) for each in (shape, row, row)], [True] * 3
    ours = [data.holding(each.float()) for each in saved]
    in_torch = aten.native_layer_norm_backward.default
    return Work(
        [("LayerNormBackward", grad, x, row, *ours, weight, bias, wanted, *outs)],
        outs[0],
        lambda: in_torch(grad, x, row, *saved, weight, bias, wanted)[0],
    )


@workload("RmsNorm", "compute")
def rms_norm(data: Data) -> Work:
    rows, columns = data.matrix
    x, weight, out = data.main(data.matrix), data.dense((columns,)), data.empty(data.matrix)
    call = "RmsNorm", x, weight, EPSILON, out, data.empty((rows, 1), torch.float32)
    return Work([call], out, partial(torch.rms_norm, x, [columns], weight, EPSILON))


def _channel_operands(data: Data) -> list[Tensor]:
    """A weight, a bias, a running mean and a running variance."""
    return [data.dense(data.images[1:2], torch.float32).abs_() for _ in range(4)]


@workload("BatchNorm", "compute")
def batch_norm(data: Data) -> Work:
    inputs = data.main(data.images), *_channel_operands(data), True, 0.1, EPSILON
    out = data.empty(data.images)
    in_torch: Function = torch.native_batch_norm
    call = "BatchNorm", *inputs, out, *_statistics(data, data.images[1])
    return Work([call], out, lambda: in_torch(*inputs)[0])


@workload("BatchNormBackward", "compute")
def batch_norm_backward(data: Data) -> Work:
    grad, x, out = data.main(data.images), data.main(data.images), data.empty(data.images)
    weight, bias, *running = _channel_operands(data)
    _, *saved = torch.native_batch_norm(x, weight, bias, None, None, True, 0.1, EPSILON)
    mean, rstd = map(data.holding, saved)
    variance = data.holding(saved[1] ** -2 - EPSILON)  # what saveInvstd holds
    first, last = (grad, x, weight, *running, mean), (True, EPSILON, [True] * 3)
    call = "BatchNormBackward", *first, variance, *last, out, *_statistics(data, data.images[1])
    return Work(
        [call], out, lambda: aten.native_batch_norm_backward.default(*first, rstd, *last)[0]
    )


@workload("NLLLossBackward", "memory", ("contiguous",))
def nll_loss_backward(data: Data) -> Work:
    rows, classes = data.matrix
    x, labels, out = data.dense(data.matrix), data.indices(rows, classes), data.empty(data.matrix)
    grad, weight = data.empty(()).fill_(1), data.empty((classes,)).fill_(1)
    inputs = grad, x, labels, weight, 1, -100, data.empty(()).fill_(rows)
    in_torch = partial(aten.nll_loss_backward.grad_input, *inputs, grad_input=out)
    return Work([("NLLLossBackward", *inputs, out)], out, in_torch, traffic=out.nbytes)


@workload("MseLoss", "memory")
def mse_loss(data: Data) -> Work:
    x, target, out = data.main(data.matrix), data.dense(data.matrix), data.empty(())
    in_torch = partial(torch.nn.functional.mse_loss, x, target)
    return Work([("MseLoss", x, target, 1, out)], out, in_torch)
