from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.data import Data, Shape, array
from benchmarks.workloads.registry import CONTIGUOUS, Work, workload

KEEP_DTYPE = 0  # a cubeMathType
EVERY_TOKEN = 2**31 - 1


def _product(data: Data, name: str, left: Shape, columns: int) -> Work:
    """In the transposed layout the right factor is, as a linear layer's weight is."""
    a, b = data.dense(left), data.main((*left[:-2], left[-1], columns))
    out = data.empty((*left[:-1], columns))
    has_blas = data.dtype == torch.float32  # NumPy's 16-bit products are 100 times slower
    in_numpy = partial(np.matmul, array(a), array(b), out=array(out)) if has_blas else None
    in_torch = partial(torch.mm if len(left) == 2 else torch.bmm, a, b, out=out)
    return Work([(name, a, b, out, KEEP_DTYPE)], out, in_torch, in_numpy)


@workload("Mm", "product")
def square(data: Data) -> Work:
    """The large size is 1,024 cubed: 4,096 would take PyTorch minutes in 16 bits."""
    left = data.shape((2, 4), (256, 256), (1024, 1024))
    return _product(data, "Mm", left, data.by_size(2, 256, 1024))


@workload("Mm of one row", "product")
def vector(data: Data) -> Work:
    columns, depth = data.matrix
    return _product(data, "Mm", (1, depth), columns)


@workload("BatchMatMul", "product")
def batched(data: Data) -> Work:
    left = data.shape((2, 2, 2), (16, 64, 64), (4096, 64, 64))
    return _product(data, "BatchMatMul", left, left[-1])


@workload("Addmm", "product")
def linear_layer(data: Data) -> Work:
    (columns, depth), rows = data.matrix, data.by_size(2, 64, 64)
    inputs = data.dense((columns,)), data.dense((rows, depth)), data.main((depth, columns))
    out = data.empty((rows, columns))
    in_torch = partial(torch.addmm, *inputs, out=out)
    return Work([("Addmm", *inputs, 1, 1, out, KEEP_DTYPE)], out, in_torch)


@workload("WeightQuantBatchMatmulV2", "product", ("transposed",), ("float16",))
def quantised_vector(data: Data) -> Work:
    """llama.cpp's q8_0. PyTorch has no such product, and is given the weights in float16."""
    columns, depth = data.shape((1, 32), (256, 256), (4096, 4096))
    x, out = data.dense((1, depth)), data.empty((1, columns))
    codes = data.holding((data.dense((columns, depth)) * 20).to(torch.int8))
    scales = data.dense((columns, depth // 32)).abs_().div_(20)
    weights = (codes * scales.repeat_interleave(32, 1)).mT
    call = "WeightQuantBatchMatmulV2", x, codes.mT, scales.mT, None, None, None, None, 32, out
    return Work([call], out, partial(torch.mm, x, weights, out=out))


@workload("FlashAttentionScore", "product", CONTIGUOUS)
def attention(data: Data) -> Work:
    """The size is that of the scores."""
    shape = data.shape((1, 2, 2, 8), (1, 4, 128, 64), (1, 16, 1024, 64))
    inputs, out = (data.dense(shape), data.dense(shape), data.dense(shape)), data.empty(shape)
    saved = [data.empty((*shape[:3], 8), torch.float32) for _ in range(2)]
    options = shape[3] ** -0.5, 1.0, EVERY_TOKEN, EVERY_TOKEN, shape[1], "BNSD", 0, 0
    call = "FlashAttentionScore", *inputs, *[None] * 5, *options, *saved, None, out
    return Work([call], out, partial(scaled_dot_product_attention, *inputs))


@workload("FusedInferAttentionScoreV2", "product", CONTIGUOUS, ("float16", "bfloat16"))
def decoding(data: Data) -> Work:
    """One new token. The size is that of the cached keys."""
    shape = data.shape((1, 1, 1, 8), (1, 64, 16, 64), (1, 4096, 32, 128))
    batch, _, heads, width = shape
    query, out = data.dense((batch, 1, heads, width)), data.empty((batch, 1, heads, width))
    keys, values = data.dense(shape), data.dense(shape)
    options = heads, width**-0.5, 65535, 65535, "BSND", heads, 0, 0, 0, 0, False, 0, 0
    call = "FusedInferAttentionScoreV2", query, [keys], [values], *[None] * 21, *options, out, None
    by_head = [each.transpose(1, 2) for each in (query, keys, values)]

    def in_torch() -> Tensor:
        return scaled_dot_product_attention(by_head[0], by_head[1], by_head[2]).transpose(1, 2)

    return Work([call], out, in_torch)
