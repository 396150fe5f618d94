"""The sequences differ, so these compare shapes, dtypes and refusals, and values where nothing is
random. tests/operators/test_random.py tests the distributions."""

import torch
from harness import counterpart, require
from pointwise import is_tensor

import aclnn_py as acl
from aclnn_py import ops

SEED = (1, 0)


def layout(result):
    return torch.zeros_like(result if is_tensor(result) else torch.from_dlpack(acl.tensor(result)))


counterpart("bernoulli", lambda p: ops.bernoulli_tensor(p, p, *SEED), view=layout)


@counterpart("multinomial", view=layout)
def multinomial(weights, num_samples, replacement=False):
    return ops.multinomial(weights, num_samples, replacement, *SEED)


@counterpart("uniform", view=layout)
def uniform(x, low=0.0, high=1.0):
    return ops.inplace_uniform(x, low, high, *SEED)


@counterpart("normal.in_place", view=layout)
def inplace_normal(x, mean=0.0, std=1.0):
    return ops.inplace_normal(x, mean, std, *SEED)


@counterpart("normal", view=layout)
def normal(mean, std):
    require(is_tensor(mean))
    return (ops.normal_tensor_tensor if is_tensor(std) else ops.normal_tensor_float)(
        mean, std, *SEED
    )


@counterpart("normal.number_mean", view=layout)
def normal_float_tensor(mean, std):
    return ops.normal_float_tensor(mean, std, *SEED)


@counterpart("randint_like", view=layout)
def randint_like(x, *bounds):
    return ops.inplace_random(x, *(0, *bounds)[-2:], *SEED)


@counterpart("nn.functional.dropout", view=layout)
def dropout(x, p=0.5, training=True):
    return ops.dropout(x, p, training, *SEED)[0]


@counterpart("nn.functional.rrelu")
def rrelu(x, lower=1 / 8, upper=1 / 3, training=False):
    require(not training)
    return ops.r_relu_with_noise(x, torch.empty_like(x), lower, upper, False, *SEED)[1]
