import math
from functools import partial

from harness import counterpart, require

from aclnn_py import ops

NN = "nn.functional."
gradient = partial(counterpart, form="gradient")
ALL = [True] * 3


def given(gradients, *inputs):
    return [each for each, x in zip(gradients, inputs, strict=True) if x is not None]


def layer_norm(x, shape, weight=None, bias=None, eps=1e-5):
    return ops.layer_norm(x, list(shape), weight, bias, eps)


counterpart(NN + "layer_norm", lambda *args, **kwargs: layer_norm(*args, **kwargs)[0])


@counterpart("native_layer_norm")
def native_layer_norm(x, shape, weight, bias, eps):
    stated = {"mean_out_optional": x.new_empty(0), "rstd_out_optional": x.new_empty(0)}
    if 0 < len(shape) <= x.ndim:
        kept = x.shape[: -len(shape)] + (1,) * len(shape)
        stated = {name: x.new_empty(kept) for name in stated}
    return ops.layer_norm_with_impl_mode(x, list(shape), weight, bias, eps, 1, **stated)


@gradient(NN + "layer_norm")
def layer_norm_backward(g, _, x, shape, weight=None, bias=None, eps=1e-5):
    _, mean, rstd = layer_norm(x, shape, weight, bias, eps)
    stated = {name: x.new_empty(shape) for name in ("grad_weight_out", "grad_bias_out")}
    gradients = ops.layer_norm_backward(g, x, list(shape), mean, rstd, weight, bias, ALL, **stated)
    return given(gradients, x, weight, bias)


def rms_norm(x, shape, weight=None, eps=None):
    require(eps is not None and (weight is None or weight.shape == tuple(shape)))
    weight = x.new_ones(shape) if weight is None else weight
    return *ops.rms_norm(x, weight, eps), weight


counterpart(NN + "rms_norm", lambda *args, **kwargs: rms_norm(*args, **kwargs)[0])


@gradient(NN + "rms_norm")
def rms_norm_grad(g, _, x, *args, **kwargs):
    _, rstd, weight = rms_norm(x, *args, **kwargs)
    return ops.rms_norm_grad(g, x, rstd, weight)[0]


def extents(x):
    return *(*x.shape, 1, 1)[:2], math.prod(x.shape[2:])


@counterpart(NN + "group_norm")
def group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    return ops.group_norm(x, weight, bias, *extents(x), groups, eps)[0]


@gradient(NN + "group_norm")
def group_norm_backward(g, _, x, groups, weight=None, bias=None, eps=1e-5):
    _, mean, rstd = ops.group_norm(x.float(), weight, bias, *extents(x), groups, eps)
    gradients = ops.group_norm_backward(g, x, mean, rstd, weight, *extents(x), groups, ALL)
    return given(gradients, x, weight, bias)


@counterpart(NN + "instance_norm")
def instance_norm(x, running_mean=None, running_var=None, weight=None, bias=None, **options):
    require(x.ndim >= 3 and options.get("use_input_stats", True))
    weight = x.new_ones(x.shape[1]) if weight is None else weight
    bias = x.new_zeros(x.shape[1]) if bias is None else bias
    planes, y = (*extents(x), 1), x.new_empty(x.shape)
    ops.instance_norm(
        x.reshape(planes), weight, bias, "NCHW", options.get("eps", 1e-5), y=y.view(planes)
    )
    return y


def batch_norm(x, mean, variance, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    return ops.batch_norm(x, weight, bias, mean, variance, training, momentum, eps)[-3:]


counterpart(
    NN + "batch_norm",
    lambda *args, **kwargs: batch_norm(*args, **kwargs)[0],
    known={"an empty input needs its axis of channels too": lambda s: s.input.ndim == 1},
)
counterpart("renorm", ops.renorm)
counterpart("renorm", ops.inplace_renorm, form="inplace")
