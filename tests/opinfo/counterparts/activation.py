from functools import partial

from harness import counterpart, require
from pointwise import forms

from aclnn_py import ops

NN = "nn.functional."
gradient = partial(counterpart, form="gradient")
FORMS = {"none": 0, "tanh": 1}

forms("sigmoid", "sigmoid")
for name in ("relu", "selu", "silu", "mish", "hardsigmoid", "hardswish"):
    forms(NN + name, name)
forms(NN + "logsigmoid", "log_sigmoid")
forms(NN + "celu", "celu", lambda op, x, alpha=1.0: op(x, alpha))
forms(NN + "elu", "elu", lambda op, x, alpha=1.0: op(x, alpha, 1, 1))
forms(NN + "hardshrink", "hardshrink", lambda op, x, lambd=0.5: op(x, lambd))
forms(NN + "softshrink", "softshrink", lambda op, x, lambd=0.5: op(x, lambd))
counterpart(
    NN + "hardtanh",
    lambda x, min_val=-1, max_val=1: ops.hardtanh(x, min_val, max_val),
    known={
        "crossed bounds give the upper one, as in Clamp": lambda s: s.kwargs.get("min_val") == 0.5
    },
)
forms(NN + "leaky_relu", "leaky_relu", lambda op, x, negative_slope=0.01: op(x, negative_slope))
forms(NN + "softplus", "softplus", lambda op, x, beta=1, threshold=20: op(x, beta, threshold))
forms(NN + "threshold", "threshold", lambda op, x, threshold, value: op(x, threshold, value))
counterpart(NN + "silu", lambda x: ops.swish(x, 1.0))
counterpart(NN + "glu", lambda x, dim=-1: ops.glu(x, dim))
counterpart(NN + "prelu", lambda x, weight: ops.prelu(x, weight))
counterpart(NN + "gelu", lambda x, approximate="none": ops.gelu_v2(x, FORMS.get(approximate, 2)))
counterpart("softmax", lambda x, dim: ops.softmax(x, dim))
counterpart("log_softmax", lambda x, dim: ops.log_softmax(x, dim))
counterpart("_softmax_backward_data", lambda g, y, dim, _: ops.softmax_backward(g, y, dim))
counterpart("_foreach_sigmoid", lambda xs: ops.foreach_sigmoid(xs))


@counterpart(NN + "gelu")
def gelu(x, approximate="none"):
    require(approximate == "tanh")
    return ops.gelu(x)


@gradient(NN + "gelu")
def gelu_backward(g, _, x, approximate="none"):
    require(approximate == "tanh")
    return ops.gelu_backward(g, x)


for name in ("silu", "mish", "hardsigmoid", "hardswish"):
    gradient(NN + name, partial(lambda op, g, _, x: op(g, x), getattr(ops, f"{name}_backward")))
gradient("sigmoid", lambda g, y, _: ops.sigmoid_backward(g, y))
gradient("softmax", lambda g, y, _, dim: ops.softmax_backward(g, y, dim))
gradient("log_softmax", lambda g, y, _, dim: ops.log_softmax_backward(g, y, dim))
gradient(NN + "relu", lambda g, y, _: ops.threshold_backward(g, y, 0))
gradient(
    NN + "selu",
    lambda g, y, _: ops.selu_backward(g, y),
    known={
        "it has only the rounded result, where autograd keeps the input": lambda s: (
            s.input.element_size() == 2
        )
    },
)
gradient(NN + "silu", lambda g, _, x: ops.swish_backward(g, x, 1.0))
gradient(NN + "logsigmoid", lambda g, _, x: ops.log_sigmoid_backward(g, x, x.new_empty(0)))
gradient(NN + "gelu", lambda g, _, x, approximate="none": ops.gelu_backward_v2(g, x, approximate))
gradient(NN + "glu", lambda g, _, x, dim=-1: ops.glu_backward(g, x, dim))
gradient(NN + "prelu", lambda g, _, x, weight: ops.prelu_backward(g, x, weight))
gradient(NN + "elu", lambda g, _, x, alpha=1.0: ops.elu_backward(g, alpha, 1, 1, False, x))
gradient(NN + "celu", lambda g, _, x, alpha=1.0: ops.elu_backward(g, alpha, 1, 1 / alpha, False, x))
gradient(NN + "hardshrink", lambda g, _, x, lambd=0.5: ops.hardshrink_backward(g, x, lambd))
gradient(NN + "softshrink", lambda g, _, x, lambd=0.5: ops.softshrink_backward(g, x, lambd))
gradient(
    NN + "threshold", lambda g, _, x, threshold, value: ops.threshold_backward(g, x, threshold)
)


@gradient(NN + "hardtanh")
def hardtanh_backward(g, _, x, min_val=-1, max_val=1):
    return ops.hardtanh_backward(g, x, min_val, max_val)


@gradient(NN + "leaky_relu")
def leaky_relu_backward(g, _, x, negative_slope=0.01):
    return ops.leaky_relu_backward(g, x, negative_slope, False)


@gradient(NN + "softplus")
def softplus_backward(g, _, x, beta=1, threshold=20):
    return ops.softplus_backward(g, x, beta, threshold)
