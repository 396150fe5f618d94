"""Losses, norms, attention, recurrent layers and optimizers."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as nn
from torch import Tensor
from torch.utils._pytree import tree_leaves

from benchmarks.data import Data
from benchmarks.driver import in_aclnn
from benchmarks.recipes.registry import omit, recipe

aten = torch.ops.aten
MEAN = 1
EPS = 1e-5


def _gradient(forward: Callable[..., Any], grad: Tensor, *inputs: Tensor) -> Callable[[], Any]:
    """Where PyTorch has only a formula in autograd. The forward pass is not timed."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = tree_leaves(forward(*leaves))[0]
    return lambda: torch.autograd.grad(result, leaves, grad, retain_graph=True)


def _one(d: Data) -> Tensor:
    return torch.ones((), dtype=d.dtype)


def _pair(d: Data) -> dict[str, Any]:
    pair = {name: d.tensor(domain="unit") for name in ("self", "target")}
    return pair | {"gradOutput": _one(d), "gradOut": _one(d), "reduction": MEAN}


recipe("pointwise_loss", _pair)
recipe(
    "L1LossBackward", _pair, lambda f, grad, x, y, _: _gradient(lambda x: nn.l1_loss(x, y), grad, x)
)
recipe(
    "KlDivBackward",
    _pair,
    lambda f, grad, x, y, *_: _gradient(lambda x: aten.kl_div(x, y), grad, x),
)
recipe(
    "KlDivTargetBackward",
    _pair,
    lambda f, grad, x, y, *_: _gradient(lambda y: aten.kl_div(x, y), grad, y),
)
recipe("KlDiv", _pair, 3)
recipe(
    "BinaryCrossEntropyWithLogitsBackward",
    _pair,
    lambda f, grad, x, y, *_: _gradient(
        lambda x: nn.binary_cross_entropy_with_logits(x, y), grad, x
    ),
)
recipe(
    "BinaryCrossEntropyWithLogitsTargetBackward",
    _pair,
    lambda f, grad, x, y, *_: _gradient(
        lambda y: nn.binary_cross_entropy_with_logits(x, y), grad, y
    ),
)


def _classified(d: Data) -> tuple[Tensor, Tensor]:
    if d.constants.get("is_2d"):
        return (x := d.images()), d.indices(64, len(x), 32, 32)
    return d.tensor().log_softmax(1), d.indices(d.side, d.matrix[0])


def _likelihood_gradient(d: Data) -> tuple[Any, ...]:
    x, target = _classified(d)
    return _one(d), x, target, None, MEAN, -100, _one(d) * target.numel()


def _sequences(d: Data) -> tuple[Any, ...]:
    batch = d.count >> 13
    return (
        d.tensor(128, batch, 64).log_softmax(2),
        d.indices(63, batch, 24) + 1,
        [128] * batch,
        [24] * batch,
    )


def _ctc_gradient(d: Data) -> tuple[Any, ...]:
    given = _sequences(d)
    return d.tensor(len(given[1])), *given, *in_aclnn("CtcLoss", *given)


recipe("NLLLoss NLLLoss2d", _classified)
recipe("NLLLossBackward NLLLoss2dBackward", _likelihood_gradient)
recipe(
    "CrossEntropyLoss", _classified, lambda f, x, target, *_: lambda: nn.cross_entropy(x, target)
)
recipe(
    "CrossEntropyLossGrad",
    lambda d: (_one(d), *_classified(d)),
    lambda f, grad, x, target, *_: _gradient(lambda x: nn.cross_entropy(x, target), grad, x),
)
recipe("CtcLoss", _sequences, lambda f, *given: lambda: aten._ctc_loss(*given))
recipe(
    "CtcLossBackward",
    _ctc_gradient,
    lambda f, grad, *given: f(grad, *given[:4], *aten._ctc_loss(*given[:4]), 0),
)
recipe(
    "MultilabelMarginLoss",
    lambda d: (d.tensor(), d.indices(d.side).index_fill_(1, torch.tensor(4), -1)),
)


def _layer_norm(d: Data) -> tuple[Any, ...]:
    return d.tensor(), [d.side], d.tensor(d.side), d.tensor(d.side), EPS


def _layer_norm_gradient(d: Data) -> tuple[Any, ...]:
    x, shape, weight, bias, _ = given = _layer_norm(d)
    return d.tensor(), x, shape, *torch.native_layer_norm(*given)[1:], weight, bias, [True] * 3


def _rms_norm_gradient(d: Data) -> tuple[Tensor, ...]:
    x, weight = d.tensor(), d.tensor(d.side)
    return d.tensor(), x, in_aclnn("RmsNorm", x, weight)[1], weight


def _channels(d: Data) -> tuple[Tensor, Tensor, Tensor]:
    return d.images(), d.tensor(64), d.tensor(64)


def _groups(d: Data) -> tuple[Any, ...]:
    return *_channels(d), d.image_shape()[0], 64, 1024, 8, EPS


def _group_norm_gradient(d: Data) -> tuple[Any, ...]:
    x, weight, *_ = given = _groups(d)
    return d.images(), x, *torch.native_group_norm(*given)[1:], weight, *given[3:7], [True] * 3


def _swished(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return nn.silu(nn.group_norm(x, 8, weight, bias))


def _swished_gradient(d: Data) -> tuple[Any, ...]:
    given = _channels(d)
    return d.images(), *in_aclnn("GroupNormSwish", *given, 8, None)[1:], *given, 8


recipe("LayerNormWithImplMode", _layer_norm, 5, "native_layer_norm")
recipe("LayerNormBackward", _layer_norm_gradient, function="native_layer_norm_backward")
recipe(
    "RmsNorm",
    lambda d: (d.tensor(), d.tensor(d.side)),
    lambda f, x, weight, eps: f(x, weight.shape, weight, eps),
)
recipe(
    "RmsNormGrad",
    _rms_norm_gradient,
    lambda f, grad, x, _, weight: _gradient(
        lambda x, w: nn.rms_norm(x, w.shape, w, 1e-6), grad, x, weight
    ),
)
recipe(
    "BatchNorm",
    lambda d: (*_channels(d), d.tensor(64), d.tensor(64, domain="unit"), bool(d.form), 0.1, EPS),
    function="native_batch_norm",
    forms=["", "training"],
)
recipe("GroupNorm", _groups, function="native_group_norm")
recipe("GroupNormBackward", _group_norm_gradient, function="native_group_norm_backward")
recipe(
    "InstanceNorm",
    lambda d: (*_channels(d), "NCHW", EPS),
    lambda f, x, weight, bias, *_: lambda: nn.instance_norm(x, weight=weight, bias=bias),
)
recipe(
    "GroupNormSwish", lambda d: (*_channels(d), 8), lambda f, *given: lambda: _swished(*given[:3])
)
recipe(
    "GroupNormSwishGrad",
    _swished_gradient,
    lambda f, grad, _, __, *given: _gradient(_swished, grad, *given[:3]),
)
recipe("Renorm", lambda d: (d.tensor(), 2.0, d.axis, 1.0))


def _attention(d: Data) -> dict[str, Any]:
    """The size is that of the scores."""
    batch, is_packed = d.count >> 16, d.constants["is_packed"]
    shape = (batch * 128, 4, 64) if is_packed else (batch, 128, 4, 64)
    given: dict[str, Any] = {name: d.tensor(*shape) for name in ("query", "key", "value")}
    given |= {"scaleValue": 0.125, "headNum": 4, "inputLayout": "TND" if is_packed else "BSND"}
    ends = [128 * (1 + sequence) for sequence in range(batch)]
    return given | ({"actualSeqQLen": ends, "actualSeqKvLen": ends} if is_packed else {})


def _attention_gradient(d: Data) -> dict[str, Any]:
    given = _attention(d)
    forward = "FlashAttentionVarLenScore" if d.constants["is_packed"] else "FlashAttentionScore"
    peak, total, _, result = in_aclnn(forward, **given)
    return given | {
        "dy": d.like(result),
        "softmaxMax": peak,
        "softmaxSum": total,
        "attentionIn": result,
    }


def _attend(*operands: Tensor) -> Tensor:
    query, key, value = (each.view(-1, 128, 4, 64).transpose(1, 2) for each in operands)
    return (
        nn.scaled_dot_product_attention(query, key, value)
        .transpose(1, 2)
        .reshape(operands[0].shape)
    )


recipe(
    "FlashAttentionVarLenScoreV2",
    _attention,
    lambda f, *given: lambda: _attend(*given[:3]),
    compared=lambda *results: results[-1],
)
recipe(
    "FlashAttentionUnpaddingScoreGradV2",
    _attention_gradient,
    lambda f, *given: _gradient(_attend, given[3], *given[:3]),
)
recipe("TransformBiasRescaleQkv", lambda d: (d.tensor(d.count >> 16, 128, 768), d.tensor(768), 4))


def _lstm(d: Data) -> tuple[Any, ...]:
    batch, weights = d.count >> 12, [d.tensor(512, 128) / 16 for _ in range(2)]
    parameters = [*weights, d.tensor(512), d.tensor(512)]
    return (
        d.tensor(32, batch, 128),
        parameters,
        [d.tensor(1, batch, 128) for _ in "hc"],
        None,
        True,
        1,
        0.0,
    )


def _run_lstm(x: Tensor, h: Tensor, c: Tensor, *parameters: Tensor) -> Any:
    return torch.lstm(
        x,
        (h, c),
        parameters,
        True,
        1,
        0.0,
        torch.is_grad_enabled() and x.requires_grad,
        False,
        False,
    )


def _lstm_gradient(d: Data) -> tuple[Any, ...]:
    x, parameters, state, *options = _lstm(d)
    y, _, _, *saved = in_aclnn("LSTM", x, parameters, state, *options, True, False, False)
    return x, state, parameters, d.like(y), None, None, *saved, *options, True


def _cell(from_input: Tensor, from_hidden: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """PyTorch fuses this only on GPUs."""
    opened, kept, new, shown = (from_input + from_hidden).chunk(4, 1)
    state = kept.sigmoid() * state + opened.sigmoid() * new.tanh()
    return shown.sigmoid() * state.tanh(), state


recipe("LSTM", _lstm, lambda f, x, parameters, state, *_: lambda: _run_lstm(x, *state, *parameters))
recipe(
    "LstmBackward",
    _lstm_gradient,
    lambda f, x, state, parameters, grad, *_: _gradient(_run_lstm, grad, x, *state, *parameters),
)
recipe(
    "ThnnFusedLstmCell",
    lambda d: (d.tensor(), d.tensor(), d.tensor(d.matrix[0], d.side // 4)),
    lambda f, *given: lambda: _cell(*given[:3]),
)
omit("ThnnFusedLstmCellBackward", "PyTorch has it only on GPUs.")


def _adam(
    _: object,
    weight: Tensor,
    mean: Tensor,
    square: Tensor,
    __: None,
    grad: Tensor,
    step: Tensor,
    *___: Any,
) -> Any:
    lists: tuple[list[Tensor], ...] = [weight], [grad], [mean], [square], [], [step + 1]
    rates = {"lr": 0.01, "beta1": 0.9, "beta2": 0.99, "weight_decay": 0.01, "eps": EPS}
    return lambda: aten._fused_adamw_(*lists, **rates, amsgrad=False, maximize=False)


def _sgd(_: object, *given: Any) -> Any:
    rates = {"weight_decay": 0.01, "momentum": 0.9, "lr": 0.01, "dampening": 0.0}
    return lambda: aten._fused_sgd_(
        *given[:3], **rates, nesterov=False, maximize=False, is_first_step=False
    )


recipe(
    "ApplyAdamWV2",
    lambda d: (
        d.tensor(),
        d.tensor(),
        d.tensor(domain="unit"),
        None,
        d.tensor(),
        torch.ones(1),
        0.01,
        0.9,
        0.99,
        0.01,
        EPS,
    ),
    _adam,
)
recipe(
    "FusedSgd",
    lambda d: ([d.tensor()], [d.tensor()], [d.tensor()], None, 0.01, 0.9, 0.01, 0.0),
    _sgd,
)
