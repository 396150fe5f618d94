"""Calls of each legacy type, with what PyTorch gives for them."""

from dataclasses import dataclass, field

import numpy as np
import torch
from legacy_calls import host
from torch.nn import functional as F

GENERATOR = torch.Generator().manual_seed(0)


@dataclass
class Case:
    name: str
    inputs: list
    expected: list
    attributes: dict = field(default_factory=dict)


def case(name, inputs, *expected, **attributes):
    return Case(name, list(inputs), [each.detach() for each in expected], attributes)


def randn(*shape):
    return torch.randn(shape, generator=GENERATOR).requires_grad_()


def gradients(output, *inputs):
    """A gradient for the output, and then those of the inputs."""
    given = randn(*output.shape)
    return given, *torch.autograd.grad(output, inputs, given, retain_graph=True)


def elementwise():
    x, row, other = randn(3, 5), randn(5), randn(3, 5)
    for name in (
        "Relu",
        "Abs",
        "Neg",
        "Reciprocal",
        "Tanh",
        "Sigmoid",
        "Exp",
        "Sin",
        "Cos",
        "Erf",
        "Floor",
        "Sign",
    ):
        yield case(name, [x], getattr(torch, name.lower())(x))
    for name in ("Sqrt", "Rsqrt", "Log"):
        yield case(name, [x.abs()], getattr(torch, name.lower())(x.abs()))
    binary = "Add add Sub sub Mul mul RealDiv div Maximum maximum Minimum minimum Equal eq "
    binary += "NotEqual ne Greater gt GreaterEqual ge Less lt LessEqual le"
    for name, function in zip(*[iter(binary.split())] * 2, strict=True):
        yield case(name, [x, x[1]], getattr(torch, function)(x, x[1]))
    yield case("Add", [x.half(), host(1.5, "f2")], x.half() + 1.5)
    yield case("Mul", [host(row.detach().numpy()), x], x * row)
    yield case("Pow", [x.abs(), row], x.abs() ** row)
    yield case("LogicalNot", [x > 0], x <= 0)
    yield case("LogicalAnd", [x > 0, row > 0], (x > 0) & (row > 0))
    yield case("LogicalOr", [x > 0, row > 0], (x > 0) | (row > 0))
    yield case("SelectV2", [x > 0, other, row], torch.where(x > 0, other, row))
    yield case("Axpy", [x, row], x + 2.5 * row, alpha=2.5)
    yield case("AxpyV2", [x, row, host(2.5, "f4")], x + 2.5 * row)
    yield case("Lerp", [x, other, host(0.25, "f4")], x.lerp(other, 0.25))
    yield case("Addcmul", [x, other, row, host(2, "f4")], x.addcmul(other, row, value=2))
    yield case("Addcdiv", [x, other, row, np.float32([2])], x.addcdiv(other, row, value=2))
    yield case("Cast", [x * 9], (x * 9).int(), dst_type=3)
    yield case("Gelu", [x], y := F.gelu(x, approximate="tanh"))
    dy, dx = gradients(y, x)
    yield case("GeluGrad", [dy, x, dy], dx)
    yield case("ReluGrad", [dy, x], dy * (x > 0))
    yield case("ThresholdGradV2D", [dy, x], dy * (x > 0.5), threshold=0.5)
    for name, y in (("TanhGrad", x.tanh()), ("SigmoidGrad", x.sigmoid())):
        dy, dx = gradients(y, x)
        yield case(name, [y, dy], dx)


def activations():
    x = randn(6, 5) * 3
    for name, y, attributes in [
        ("Mish", F.mish(x), {}),
        ("Swish", x * (x * 1.5).sigmoid(), {"scale": 1.5}),
        ("LeakyRelu", F.leaky_relu(x, 0.25), {"negative_slope": 0.25}),
        ("HardSwish", F.hardswish(x), {}),
        ("HardSigmoid", F.hardsigmoid(x), {}),
    ]:
        dy, dx = gradients(y, x)
        yield case(name, [x], y, **attributes)
        yield case(f"{name}Grad", [dy, x, *[y] * (name == "Swish")], dx, **attributes)
    dy, dx = gradients(F.silu(x), x)
    yield case("SiluGrad", [dy, x], dx)
    dy, dx = gradients(y := F.hardtanh(x, -1, 2), x)
    yield case("ClipByValue", [x, host(-1, "f4"), host(2, "f4")], y)
    yield case("ClipByValueV2", [x, -x[0].abs(), x[1].abs()], x.clamp(-x[0].abs(), x[1].abs()))
    yield case("HardtanhGrad", [x, dy], dx, min_val=-1.0, max_val=2.0)
    yield case("MaskedFill", [x, x[0] > 0, host(7, "f4")], x.masked_fill(x[0] > 0, 7))


def sign_bits():
    x = randn(32)
    bits = torch.from_numpy(np.packbits((x >= 0).numpy(), bitorder="little"))
    yield case("SignBitsPack", [x], bits.reshape(2, 2), size=2)
    yield case("SignBitsUnpack", [bits], x.sign().half().reshape(2, 16), size=2, dtype=1)


def orderings():
    x = randn(3, 4, 5)
    for name, (values, indices) in {"Max": x.max(1, True), "Min": x.min(1, True)}.items():
        yield case(f"Arg{name}WithValue", [x], indices.int(), values, dimension=1, keep_dims=True)
    yield case("ArgMaxV2", [x, host(2, "i4")], x.argmax(2).int())
    yield case("SortV2", [x], x.sort(1, True).values, axis=1, descending=True)
    for other in (x, x.abs()):
        yield case("TensorEqual", [x, other], torch.tensor([torch.equal(x, other)]))
    yield case("Cumsum", [x, host(1)], x.cumsum(1))


def losses():
    x, target = randn(4, 5), randn(4, 5).softmax(1).detach()
    for reduction in ("none", "mean", "sum"):
        dy, dx = gradients(y := F.mse_loss(x, target, reduction=reduction), x)
        yield case("MseLoss", [x, target], y, reduction=reduction)
        yield case("MseLossGrad", [x, target, dy], dx, reduction=reduction)
    y = F.cross_entropy(x, target, reduction="none")
    yield case("SoftmaxCrossEntropyWithLogits", [x, target], y, *torch.autograd.grad(y.sum(), x))


def reductions():
    x = randn(3, 4, 5)
    functions = {"Sum": "sum", "Mean": "mean", "Max": "amax", "Min": "amin"}
    for name, function in (functions | {"All": "all", "Any": "any"}).items():
        given = x if name in functions else x > {"All": -1.5, "Any": 1.5}[name]
        result = getattr(torch, function)(given, (0, 2), True)
        yield case(f"Reduce{name}", [given, host([0, -1])], result, keep_dims=True)
    yield case("ReduceSum", [x, np.int32([1])], x.sum(1))
    yield case("SoftmaxV2", [x], x.softmax(-1))
    yield case("LogSoftmaxV2", [x], y := x.log_softmax(1), axes=[1])
    dy, dx = gradients(y, x)
    yield case("LogSoftmaxGrad", [dy, y], dx, axis=[1])
    dy, dx = gradients(y := x.softmax(0), x)
    yield case("SoftmaxGrad", [y, dy], dx, axes=[0])
    x, target, weight = randn(4, 5), torch.tensor([1, 4, 2, 1]), randn(5).detach().abs()
    total = weight[target[target != 2]].sum()
    for reduction in ("mean", "sum"):
        options = {"reduction": reduction, "ignore_index": 2}
        dy, dx = gradients(y := F.nll_loss(x, target, weight, **options), x)
        yield case("NLLLoss", [x, target.int(), weight], y, total, **options)
        yield case("NLLLossGrad", [x, dy, target.int(), weight, total], dx, **options)


def shapes():
    x, index = randn(3, 4, 5), torch.tensor([[2, 0], [2, 1]])
    yield case("Identity", [x], x.reshape(12, 5))
    yield case("Fill", [host([2, 3]), host(7, "i4")], torch.full((2, 3), 7).int())
    yield case("Fill", [host([1]), torch.tensor(2.5)], torch.tensor(2.5))
    yield case("BroadcastTo", [x[:, :1], host([2, 3, 4, 5])], x[:, :1].expand(2, 3, 4, 5))
    yield case("OnesLike", [x], torch.ones_like(x))
    yield case("ZerosLike", [x], torch.zeros_like(x))
    yield case("Transpose", [x, host([2, 0, 1])], x.permute(2, 0, 1))
    yield case("ReverseV2", [x, host([0, 2])], x.flip(0, 2))
    yield case("Slice", [x, host([1, 0, 2]), host([2, -1, 2])], x[1:, :, 2:4])
    bounds = [host([1, 3, -1]), host([99, 0, 0]), host([1, 2, -2])]
    yield case(
        "StridedSlice", [x, *bounds], x[1:, ::2].flip(2)[..., :4:2], begin_mask=2, end_mask=2
    )
    view = [host([4, 3]), host([2, 11]), host(30)]
    yield case("AsStrided", [x, *view], x.as_strided((4, 3), (2, 11), 30))
    yield case("ConcatD", [x, x[:, :2]], torch.cat([x, x[:, :2]], 1), concat_dim=1, N=2)
    yield case("Pack", [x, -x, x], torch.stack([x, -x, x], 2), axis=2, N=3)
    yield case("GatherV2", [x, index, host([1])], x[:, index], batch_dims=0)
    yield case("Tril", [x], x.tril(1), diagonal=1)
    yield case("Triu", [x], x.triu(-1), diagonal=-1)
    yield case("GatherElements", [x[0], index], x[0].gather(1, index), dim=1)
    updates = randn(2, 2)
    yield case("ScatterElements", [x[0], index, updates], x[0].scatter(1, index, updates), axis=1)
    paddings = host([0, 1, 2, 0, 3, 4])
    yield case("Pad", [x, paddings], F.pad(x, (3, 4, 2, 0, 0, 1)))
    yield case("PadV3", [x, paddings, host(2, "f4")], F.pad(x, (3, 4, 2, 0, 0, 1), value=2))
    table = randn(3, 5)
    dy, of_table = gradients(F.embedding(index, table, padding_idx=1), table)
    yield case("EmbeddingDenseGrad", [dy, index.int()], of_table, num_weights=3, padding_idx=1)


def layers():
    a, b, bias = randn(2, 4, 3), randn(5, 4), randn(5)
    both = {"transpose_x1": True, "transpose_x2": True}
    yield case("MatMul", [a[0], b, bias], a[0].T @ b.T + bias, **both)
    yield case("MatMulV2", [b, a[0]], b @ a[0], offset_x=0)
    yield case("BatchMatMul", [b[None], a], b @ a)
    yield case("BatchMatMul", [a, a], a.mT @ a, adj_x1=True, adj_x2=False)
    x, weight, bias = randn(2, 4, 9, 8), randn(6, 2, 3, 2), randn(6)
    options = {
        "strides": [1, 1, 2, 1],
        "pads": [1, 1, 2, 2],
        "dilations": [1, 1, 1, 2],
        "groups": 2,
    }
    y = F.conv2d(x, weight, bias, (2, 1), (1, 2), (1, 2), 2)
    dy, dx, of_weight = gradients(y, x, weight)
    yield case("Conv2D", [x, weight, bias], y, **options, data_format="NCHW")
    yield case("Conv2DBackpropInput", [host(x.shape, "i4"), weight, dy], dx, **options)
    yield case("Conv2DBackpropFilter", [x, host(weight.shape, "i4"), dy], of_weight, **options)
    x, dy = x.half().float(), dy.half().float()
    (wide,) = torch.autograd.grad(F.conv2d(x, weight, None, (2, 1), (1, 2), (1, 2), 2), weight, dy)
    yield case("Conv2DBackpropFilter", [x.half(), host(weight.shape), dy.half()], wide, **options)
    options = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "pads": [1, 1, 0, 1]}
    mask = torch.zeros((2, 4, 6, 2), dtype=torch.uint16)
    dy, dx = gradients(y := F.max_pool2d(x, (3, 2), (2, 3), (1, 0), ceil_mode=True), x)
    yield case("MaxPoolWithArgmaxV1", [x], y, mask, **options, ceil_mode=True)
    yield case("MaxPoolGradWithArgmaxV1", [x, dy, mask], dx, **options, ceil_mode=True)
    x, mask = randn(8, 16), np.arange(0, 256, 16, "u1") + 5
    kept = torch.from_numpy(np.unpackbits(mask, bitorder="little")).reshape(8, 16)
    yield case("DropOutDoMask", [x, mask, host(0.75, "f4")], x * kept / 0.75)


def more_convolutions():
    x, weight, bias = randn(2, 4, 4, 5, 6), randn(6, 2, 2, 3, 2), randn(6)
    options = {"strides": [1, 1, 1, 2, 3], "pads": [0, 0, 1, 1, 2, 2], "groups": 2}
    dy, dx, of_weight = gradients(
        y := F.conv3d(x, weight, bias, (1, 2, 3), (0, 1, 2), 1, 2), x, weight
    )
    yield case("Conv3D", [x, weight, bias], y, **options)
    yield case("Conv3DBackpropInput", [host(x.shape), weight, dy], dx, **options)
    yield case("Conv3DBackpropFilter", [x, host(weight.shape), dy], of_weight, **options)
    x, bias = dy, bias[:4]
    y = F.conv_transpose3d(x, weight, bias, (1, 2, 3), (0, 1, 2), (0, 0, 1), 2)
    yield case("Conv3DTranspose", [host(y.shape), x, weight, bias], y, **options)
    x, weight = x[:, :, 0], weight[:, :, 0]
    options = {"strides": [1, 1, 2, 3], "pads": [1, 1, 0, 0], "output_padding": [0, 0, 1, 2]}
    for given in (bias[:2], None):
        y = F.conv_transpose2d(x, weight, given, (2, 3), (1, 0), (1, 2))
        yield case("Conv2DTranspose", [host(y.shape), x, weight, given], y, **options)


def resampling():
    x = randn(2, 3, 7, 6)
    for exclusive in (False, True):
        options = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 3], "pads": [1, 1, 0, 0]}
        dy, dx = gradients(y := F.avg_pool2d(x, (3, 2), (2, 3), (1, 0), False, not exclusive), x)
        yield case("AvgPoolV2", [x], y, **options, exclusive=exclusive)
        yield case("AvgPoolV2Grad", [host(x.shape), dy], dx, **options, exclusive=exclusive)
    dy, dx = gradients(y := F.adaptive_avg_pool2d(x, (3, 4)), x)
    yield case("AdaptiveAvgPool2d", [x], y, output_size=[3, 4])
    yield case("AdaptiveAvgPool2dGrad", [dy], dx, orig_input_shape=list(x.shape))
    dy, dx = gradients(y := F.interpolate(x, (10, 12)), x)
    yield case("ResizeNearestNeighborV2", [x, host([10, 12])], y)
    yield case("ResizeNearestNeighborV2Grad", [dy, host([7, 6])], dx)


def batch_norm(prefix, x):
    axes, options = [0, *range(2, x.dim())], {"epsilon": 0.01}
    scale, offset, running = randn(3), randn(3), [randn(3).detach(), randn(3).detach().abs()]
    updated = [each.clone() for each in running]
    sums, moments = [x.sum(axes), (x * x).sum(axes)], [x.mean(axes), x.var(axes, False)]
    y = F.batch_norm(x, *updated, scale, offset, True, 0.25, 0.01)
    dy, dx, *of_params = gradients(y, x, scale, offset)
    yield case(f"{prefix}TrainingReduce", [x], *sums, **options)
    given = [x, *sums, scale, offset, *running]
    yield case(f"{prefix}TrainingUpdate", given, y, *updated, *moments, factor=0.25, **options)
    yield case(f"{prefix}TrainingUpdateGrad", [dy, x, *moments], *of_params, **options)
    yield case(f"{prefix}TrainingReduceGrad", [dy, x, *of_params, scale, *moments], dx, **options)
    dy, dx = gradients(y := F.batch_norm(x, *running, scale, offset, eps=0.01), x)
    yield case("BNInfer", [x, scale, offset, *running], y, **options)
    yield case("BNInferGrad", [dy, scale, running[1]], dx, **options)


def layer_norm():
    x, gamma, beta = randn(3, 4, 5), randn(4, 5), randn(4, 5)
    mean, variance = x.mean((1, 2), True), x.var((1, 2), False, True)
    options = {"begin_norm_axis": 1, "begin_params_axis": 1, "epsilon": 0.5}
    y = F.layer_norm(x, (4, 5), gamma, beta, 0.5)
    yield case("LayerNorm", [x, gamma, beta], y, mean, variance, **options)
    yield case("LayerNormV3", [x, gamma, beta], y, mean, (variance + 0.5).rsqrt(), **options)
    dy, *of_inputs = gradients(F.layer_norm(x, (4, 5), gamma, beta), x, gamma, beta)
    yield case("LayerNormGrad", [dy, x, variance, mean, gamma], *of_inputs)


STEPS, BATCH, WIDTH, SIZE = 4, 3, 5, 2


def reordered(param, order):
    """PyTorch's parameter as the legacy types take it."""
    return param.unflatten(0, (-1, SIZE))[order].flatten(0, 1).t()


def lstm_steps(x, states, params, lengths, times):
    """Each step is PyTorch's cell. Returns what DynamicRNN does, and the last states."""
    rows = {}
    for time in times:
        sums = F.linear(x[time], params[0], params[2]) + F.linear(states[0], params[1])
        active = (time < lengths)[:, None]
        fresh = torch.lstm_cell(x[time], states, *params, torch.zeros(4 * SIZE))
        states = [torch.where(active, *pair) for pair in zip(fresh, states, strict=True)]
        i, f, j, o = sums.chunk(4, 1)
        gates = [active * gate for gate in (i.sigmoid(), j.tanh(), f.sigmoid(), o.sigmoid())]
        rows[time] = [active * states[0], *states, *gates, states[1].tanh()]
    return list(map(torch.stack, zip(*map(rows.get, sorted(rows)), strict=True))), states


def lstm(gate_order, direction, lengths=None, as_mask=False):
    x, states = randn(STEPS, BATCH, WIDTH), [randn(BATCH, SIZE), randn(BATCH, SIZE)]
    params = [randn(4 * SIZE, WIDTH), randn(4 * SIZE, SIZE), randn(4 * SIZE)]
    times = range(STEPS)[:: 1 if direction == "UNIDIRECTIONAL" else -1]
    given = torch.tensor(lengths or [STEPS] * BATCH).int()
    outputs, last = lstm_steps(x, states, params, given, times)
    if as_mask:
        given = (torch.arange(STEPS)[:, None] < given)[..., None].expand(-1, -1, SIZE).half()
    given = given if lengths else None
    outer = [randn(*each.shape) for each in (outputs[0], *last)]
    grads = torch.autograd.grad([outputs[0], *last], [*params, x, *states], outer)
    order = [0, 2, 1, 3] if gate_order == "ijfo" else [0, 1, 2, 3]
    *weights, bias = (reordered(each, order) for each in params)
    *of_weights, of_bias = (reordered(each, order) for each in grads[:3])
    options = {"gate_order": gate_order, "direction": direction}
    kept = [outputs[0], *states, *outputs[1:3], *outer, *outputs[3:], given]
    joined, of_joined = torch.cat(weights), torch.cat(of_weights)
    yield case("DynamicRNN", [x, joined, bias, given, *states], *outputs, **options)
    yield case("DynamicRNNV2", [x, *weights, bias, given, *states], *outputs, **options)
    yield case(
        "DynamicRNNGrad", [x, joined, bias, *kept], of_joined, of_bias, *grads[3:], **options
    )
    yield case(
        "DynamicRNNV2Grad", [x, *weights, *kept], *of_weights, of_bias, *grads[3:], **options
    )


def lstm_cell_gradient():
    """Here x and the first states have no axis of time."""
    x, states = randn(BATCH, WIDTH), [randn(BATCH, SIZE), randn(BATCH, SIZE)]
    params = [randn(4 * SIZE, WIDTH), randn(4 * SIZE, SIZE), randn(4 * SIZE)]
    (y, h, c, *gates), last = lstm_steps(x[None], states, params, torch.ones(BATCH), [0])
    outer = [randn(*each.shape) for each in (y, *last)]
    grads = torch.autograd.grad([y, *last], [*params, x, *states], outer)
    inputs = [x, params[0].T, params[1].T, y, *states, h, c, *outer, *gates]
    yield case(
        "DynamicRNNV2Grad", inputs, *(each.t() for each in grads[:3]), *grads[3:], gate_order="ifjo"
    )


def gru(gate_order):
    x, first = randn(STEPS, BATCH, WIDTH), randn(1, BATCH, SIZE)
    params = [randn(3 * SIZE, WIDTH), randn(3 * SIZE, SIZE), randn(3 * SIZE), randn(3 * SIZE)]
    y, last = torch.gru(x, first, params, True, 1, 0, False, False, False)
    of_input = F.linear(x, params[0], params[2]).chunk(3, 2)
    of_state = F.linear(torch.cat([first, y[:-1]]), params[1], params[3]).chunk(3, 2)
    reset, update = ((of_input[i] + of_state[i]).sigmoid() for i in (0, 1))
    kept = [update, reset, (of_input[2] + reset * of_state[2]).tanh(), of_state[2]]
    outer = [randn(*y.shape), randn(*last.shape)]
    grads = torch.autograd.grad([y, last], [*params, x, first], outer)
    order = [0, 1, 2] if gate_order == "rzh" else [1, 0, 2]
    given, of_params = ([reordered(each, order) for each in side] for side in (params, grads[:4]))
    yield case("DynamicGRUV2", [x, *given, None, first], y, y, *kept, gate_order=gate_order)
    inputs = [x, *given[:2], y, first, y, *outer, *kept, torch.zeros(())]
    yield case("DynamicGRUV2Grad", inputs, *of_params, *grads[4:], gate_order=gate_order)


CASES = [
    *elementwise(),
    *reductions(),
    *shapes(),
    *layers(),
    *batch_norm("BN", randn(2, 3, 4, 5)),
    *batch_norm("BN3D", randn(2, 3, 2, 4, 2)),
    *layer_norm(),
    *lstm("ifjo", "UNIDIRECTIONAL"),
    *lstm("ijfo", "REDIRECTIONAL"),
    *lstm("ifco", "UNIDIRECTIONAL", [4, 2, 1]),
    *lstm("ifjo", "REDIRECTIONAL", [3, 3, 1], as_mask=True),
    *lstm_cell_gradient(),
    *gru("rzh"),
    *gru("zrh"),
    *activations(),
    *sign_bits(),
    *orderings(),
    *losses(),
    *more_convolutions(),
    *resampling(),
]
