"""A size outside op-plugin's manual is doubtful, and one inside is not."""

import numpy as np
import pytest
from support import refused

import aclnn_py as acl
from aclnn_py import ops


def half(*shape):
    return np.ones(shape, np.float16)


def single(*shape):
    return np.ones(shape, np.float32)


def cross_entropy_grad(smoothing):
    inputs = single(1), single(2, 3), np.zeros(2, int)
    ops.cross_entropy_loss_grad.plan(*inputs, label_smoothing=smoothing)


def cached_rope(width):
    ops.rope_with_sin_cos_cache.plan(np.zeros(1, int), *[half(1, width)] * 3, None, width)


def latent_cache(width):
    angles, caches = half(1, 1, 1, 64), (half(1, 1, 1, 64), half(1, 1, 1, width))
    inputs = half(1, 1, 1, width + 64), half(width), angles, angles, np.zeros((1, 1), int)
    ops.kv_rms_norm_rope_cache.plan(*inputs, *caches)


def delta_chunks(width):
    shapes = [(1, 1, width)] * 3 + [(1, 1), (1, 1, width, width)]
    inputs = [acl.tensor(single(*shape), "bf16") for shape in shapes]
    ops.chunk_gated_delta_rule.plan(*inputs, np.ones(1, np.int32))


def indexer(count):
    token = half(1, 1, 1, 128)
    ops.lightning_indexer.plan(token, token, half(1, 1, 1), sparse_count=count)


def sparse_attention(width):
    inputs, rope = [half(1, 1, 1, width)] * 3, half(1, 1, 1, 64)
    indices = np.zeros((1, 1, 1, 1), np.int32)
    ops.sparse_flash_attention.plan(*inputs, indices, query_rope=rope, key_rope=rope)


def group_grad(channels):
    x, weight = half(1, channels), half(channels)
    ops.group_norm_swish_grad.plan(x, half(1, 1), half(1, 1), x, weight, weight, 1)


def transposed_products(depth):
    orders = [0, 1, 2], [0, 1, 2], [1, 0, 2]
    ops.transpose_batch_mat_mul.plan(half(1, 1, depth), half(1, depth, 16), None, None, *orders)


def experts(count):
    options = [None] * 10
    ops.ffnv2.plan(half(count, 1), *[half(count, 1, 1)] * 2, [1] * count, *options, "relu")


CALLS = [
    (lambda n: ops.cross_entropy_loss.plan(half(n, 1), np.zeros(n, int)), 200_000, 200_001),
    (cross_entropy_grad, 0.0, 0.1),
    (lambda n: ops.interleave_rope.plan(*[half(1, 1, 1, n)] * 3), 64, 32),
    (cached_rope, 32, 16),
    (latent_cache, 512, 256),
    (lambda n: ops.attention_update.plan([single(1)] * n, [half(1, 8)] * n), 16, 17),
    (delta_chunks, 128, 129),
    (indexer, 3072, 2049),
    (sparse_attention, 512, 128),
    (group_grad, 4000, 4001),
    (lambda n: ops.scaled_masked_softmax.plan(half(32, n), np.zeros(n, bool)), 64, 48),
    (transposed_products, 32, 24),
    (experts, 256, 257),
    (lambda n: ops.mhc_sinkhorn.plan(single(1, n, n)), 6, 5),
    (lambda n: ops.masked_causal_conv1d.plan(half(4, 1, 1), half(n, 1)), 3, 4),
]


@pytest.mark.parametrize(("call", "inside", "outside"), CALLS)
def test_only_a_call_outside_the_manual_is_doubtful(call, inside, outside):
    with acl.configure(quirks="doubtful-calls-refused"):
        call(inside)
        with refused("doubtful-call"):
            call(outside)
