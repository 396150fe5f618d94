from functools import partial

import torch
from harness import counterpart, require

import aclnn_py as acl
from aclnn_py import ops

NN = "nn.functional."
gradient = partial(counterpart, form="gradient")


def code(reduction):
    require(reduction != "batchmean")
    return {"none": 0, "mean": 1, "sum": 2}.get(reduction, 3)


def pair(name, forward, backward, arguments=lambda reduction="mean": [code(reduction)]):
    """`arguments` turns the rest of PyTorch's into the rest of ours."""

    def rest(args, kwargs):
        require(kwargs.keys().isdisjoint(["size_average", "reduce"]))
        return arguments(*args, **kwargs)

    def slopes(g, _, x, target, *args, **kwargs):
        whole = torch.from_dlpack(acl.tensor(backward(g, x, target, *rest(args, kwargs))))
        return whole.sum_to_size(x.shape)

    counterpart(NN + name, lambda x, target, *a, **k: forward(x, target, *rest(a, k)))
    if backward:
        gradient(NN + name, slopes)


def logit_arguments(weight=None, reduction="mean", pos_weight=None):
    return weight, pos_weight, code(reduction)


pair("mse_loss", ops.mse_loss, ops.mse_loss_backward)
pair("l1_loss", ops.l1_loss, ops.l1_loss_backward)
pair("soft_margin_loss", ops.soft_margin_loss, None)  # its samples give no gradient
pair(
    "smooth_l1_loss",
    ops.smooth_l1_loss,
    ops.smooth_l1_loss_backward,
    lambda reduction="mean", beta=1.0: (code(reduction), beta),
)
pair(
    "kl_div",
    ops.kl_div,
    ops.kl_div_backward,
    lambda reduction="mean", log_target=False: (code(reduction), log_target),
)
pair(
    "binary_cross_entropy",
    ops.binary_cross_entropy,
    ops.binary_cross_entropy_backward,
    lambda weight=None, reduction="mean": (weight, code(reduction)),
)
pair(
    "binary_cross_entropy_with_logits",
    ops.binary_cross_entropy_with_logits,
    ops.binary_cross_entropy_with_logits_backward,
    logit_arguments,
)
counterpart(
    NN + "multilabel_margin_loss",
    lambda x, target, reduction="mean": ops.multilabel_margin_loss(x, target, code(reduction))[0],
)


def nll(x, target, weight=None, ignore_index=-100, reduction="mean"):
    require(x.ndim in (1, 2, 4))
    arguments = x, target, weight, code(reduction), ignore_index
    return *(ops.nll_loss2d if x.ndim == 4 else ops.nll_loss)(*arguments), arguments


counterpart(NN + "nll_loss", lambda *args, **kwargs: nll(*args, **kwargs)[0])


@gradient(NN + "nll_loss")
def nll_backward(g, _, x, *args, **kwargs):
    _, total, arguments = nll(x, *args, **kwargs)
    return (ops.nll_loss2d_backward if x.ndim == 4 else ops.nll_loss_backward)(g, *arguments, total)


def ctc(logs, targets, steps, lengths, blank=0, reduction="mean", zero_infinity=False):
    require(reduction == "none")
    arguments = logs, targets, [int(n) for n in steps], [int(n) for n in lengths]
    return arguments, ops.ctc_loss(*arguments, blank, zero_infinity), (blank, zero_infinity)


counterpart(NN + "ctc_loss", lambda *args, **kwargs: ctc(*args, **kwargs)[1][0])


@gradient(NN + "ctc_loss")
def ctc_backward(g, _, *args, **kwargs):
    arguments, saved, options = ctc(*args, **kwargs)
    return ops.ctc_loss_backward(g, *arguments, *saved, *options)
