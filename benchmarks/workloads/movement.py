from functools import partial

import numpy as np
import torch

from benchmarks.data import LAYOUTS, Data, array
from benchmarks.workloads.registry import CONTIGUOUS, Work, workload

aten = torch.ops.aten
padding = torch._C._nn  # the forms with `out`


@workload("InplaceCopy", "memory", LAYOUTS)
def copy(data: Data) -> Work:
    x, out = data.source(data.matrix), data.empty(data.matrix)
    in_numpy = partial(np.copyto, array(out), array(x))
    return Work([("InplaceCopy", out, x)], out, partial(out.copy_, x), in_numpy, _once(x, out))


def _once(*tensors: torch.Tensor) -> int:
    """For an argument that is declared as updated, and only written."""
    return sum(each.nbytes // (1 if each.stride(0) else len(each)) for each in tensors)


@workload("InplaceFillScalar", "memory", CONTIGUOUS)
def fill(data: Data) -> Work:
    out = data.empty(data.matrix)
    in_numpy = partial(array(out).fill, 1)
    return Work([("InplaceFillScalar", out, 1)], out, partial(out.fill_, 1), in_numpy, _once(out))


@workload("Cat", "memory")
def cat(data: Data) -> Work:
    rows, columns = data.matrix
    parts, out = [data.main((rows, columns // 2)) for _ in range(2)], data.empty(data.matrix)
    in_numpy = partial(np.concatenate, [*map(array, parts)], 1, out=array(out))
    return Work([("Cat", parts, 1, out)], out, partial(torch.cat, parts, 1, out=out), in_numpy)


@workload("Triu", "memory")
def triu(data: Data) -> Work:
    x, out = data.main(data.matrix), data.empty(data.matrix)
    in_torch = partial(torch.triu, x, out=out)
    return Work([("Triu", x, 0, out)], out, in_torch, partial(np.triu, array(x)), x.nbytes * 3 // 2)


def _reflection_pad(data: Data, rank: int) -> Work:
    shape = data.shape((1, 2, 4), (4, 128, 128), (1024, 128, 128))
    width = data.by_size(1, 2, 2)
    widths = [0] * (3 - rank) + [width] * rank
    x = data.main(shape)
    out = data.empty(tuple(n + 2 * each for n, each in zip(shape, widths, strict=True)))
    return Work(
        [(f"ReflectionPad{rank}d", x, [width] * 2 * rank, out)],
        out,
        partial(getattr(padding, f"reflection_pad{rank}d"), x, [width] * 2 * rank, out=out),
        partial(np.pad, array(x), [(each, each) for each in widths], "reflect"),
    )


@workload("ReflectionPad1d", "memory")
def reflection_pad1d(data: Data) -> Work:
    return _reflection_pad(data, 1)


@workload("ReflectionPad2d", "memory")
def reflection_pad2d(data: Data) -> Work:
    return _reflection_pad(data, 2)


@workload("Embedding", "memory")
def embedding(data: Data) -> Work:
    rows = data.matrix[0]
    table, tokens, out = data.main(data.matrix), data.indices(rows, rows), data.empty(data.matrix)
    return Work(
        [("Embedding", table, tokens, out)],
        out,
        partial(torch.index_select, table, 0, tokens, out=out),
        partial(np.take, array(table), array(tokens), 0, array(out), "wrap"),
    )


@workload("EmbeddingDenseBackward", "memory")
def embedding_backward(data: Data) -> Work:
    rows, columns = data.matrix
    count = max(1, rows // 4)
    grad, tokens = data.main((count, columns)), data.indices(count, rows)
    out = data.empty(data.matrix)
    return Work(
        [("EmbeddingDenseBackward", grad, tokens, rows, rows, False, out)],
        out,
        partial(aten.embedding_dense_backward.default, grad, tokens, rows, -1, False),
    )


@workload("InplaceIndexCopy", "memory")
def index_copy(data: Data) -> Work:
    rows = data.matrix[0]
    out, places, x = data.empty(data.matrix), data.indices(rows, rows), data.main(data.matrix)
    return Work(
        [("InplaceIndexCopy", out, 0, places, x)],
        out,
        partial(out.index_copy_, 0, places, x),
        partial(array(out).__setitem__, array(places), array(x)),
        _once(x, out),
    )
