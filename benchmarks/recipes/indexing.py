"""Operators that pick, place or move elements."""

import torch
import torch.nn.functional as nn
from torch import Tensor

from benchmarks.data import AXES, Data
from benchmarks.recipes.registry import omit, recipe, total


def _some_slices(d: Data) -> tuple[Tensor, int, Tensor, Tensor]:
    """Half of them, each once."""
    index = torch.randperm(d.extent)[: d.extent // 2]
    return d.tensor(), d.axis, index, d.tensor().narrow(d.axis, 0, len(index)).contiguous()


def _scattered(d: Data) -> tuple[Tensor, int, Tensor, Tensor, int]:
    """No place twice."""
    return d.tensor(), d.axis, torch.rand(d.matrix).argsort(d.axis), d.tensor(), 0


recipe("Gather", lambda d: (d.tensor(), d.axis, d.indices(d.extent)))
recipe(
    "IndexSelect GatherV3",
    lambda d: (d.tensor(), d.axis, d.indices(d.extent, d.extent)),
    3,
    "index_select",
)
recipe("Take", lambda d: (d.tensor(), d.indices(d.count)))
recipe(
    "Index",
    lambda d: (d.tensor(), [d.indices(len(d.tensor()), d.count), d.indices(d.side, d.count)]),
)
recipe("IndexAdd IndexAddV2 IndexCopy", _some_slices, 4)
recipe(
    "IndexFillTensor",
    lambda d: (d.tensor(), d.axis, _some_slices(d)[2].tolist()),
    lambda f, x, axis, index, value: f(x, axis, torch.tensor(index), value),
)
recipe(
    "IndexPutImpl",
    lambda d: (d.tensor(d.count), [torch.randperm(d.count)], d.tensor(d.count), bool(d.form)),
    lambda f, x, indices, values, adds, _: lambda: x.index_put_(indices, values, adds),
    forms=["", "adding"],
)
recipe("InplacePut", lambda d: (d.tensor(), torch.randperm(d.count), d.tensor(d.count)))
recipe("Scatter ScatterAdd", _scattered, 4)
recipe(
    "ScatterReduce",
    lambda d: (d.tensor(), d.axis, d.indices(d.extent), d.tensor(), 3),
    lambda f, *given: f(*given[:4], "amax"),
)
recipe("InplaceMaskedScatter", lambda d: (d.tensor(), d.mask()))
recipe("MaskedSelect", lambda d: (d.tensor(), d.mask()), compared=total)
recipe("masked_fill", lambda d: (d.tensor(), d.mask()))
recipe("SWhere", lambda d: [d.mask()], function="where")
recipe("Nonzero", lambda d: [d.tensor() * d.mask()], compared=total)
recipe(
    "OneHot",
    lambda d: (
        d.indices(d.side, d.matrix[0]),
        d.side,
        torch.ones(1, dtype=d.dtype),
        torch.zeros(1, dtype=d.dtype),
        -1,
    ),
    lambda f, index, classes, *_: f(index, classes),
    forms=[""],
)
recipe("Embedding", lambda d: (d.tensor(), d.indices(d.side, d.matrix[0])))
recipe(
    "EmbeddingBag",
    lambda d: (
        d.tensor(),
        d.indices(d.side, d.matrix[0]),
        torch.arange(0, d.matrix[0], 8),
        False,
        0,
        False,
        None,
        False,
        -1,
    ),
)
recipe("EmbeddingDenseBackward", lambda d: (d.tensor(), d.indices(d.side, d.matrix[0]), d.side, 0))
recipe(
    "EmbeddingRenorm",
    lambda d: (d.tensor(), torch.randperm(d.matrix[0]), 1.0, 2.0),
    lambda f, *given: lambda: torch.embedding_renorm_(*given),
)
omit("CoalesceSparse", "It is the last step of coalesce, which PyTorch does not offer alone.")


def _quarters(d: Data) -> list[list[Tensor]]:
    return [[part.contiguous().clone() for part in d.tensor().chunk(4, d.axis)]]


recipe("Cat Stack", _quarters)
recipe("ChunkCat", lambda d: (*_quarters(d), 0, 4), forms=[""])
recipe("SplitTensor", lambda d: (d.tensor(), d.extent // 4), function="split_copy")
recipe(
    "SplitWithSize", lambda d: (d.tensor(), [d.extent // 4] * 4), function="split_with_sizes_copy"
)
recipe("Arange", lambda d: (0, d.count, 1), lambda f, *given: f(*given), compared=lambda x: x[:200])
recipe("Linspace", lambda d: (0, 100, d.count))
recipe("Eye", lambda d: d.matrix)
recipe("fill", pytorch=2)
recipe("InplaceZero", pytorch=1)
recipe("ChannelShuffle", lambda d: (d.images(), 4))
recipe("Permute", lambda d: (d.tensor(), [1, 0]), lambda f, x, _: x.T.contiguous, forms=[""])
recipe(
    "ConfusionTranspose",
    lambda d: (d.tensor(), [1, 0, 2], [d.matrix[0], d.side // 64, 64], False),
    lambda f, x, axes, shape, _: x.view(shape).permute(axes).contiguous,
)
recipe("ConstantPadNd", lambda d: (d.images(), [1, 1, 1, 1]))
recipe("Diag DiagFlat", lambda d: [d.tensor(d.side)])
recipe(
    "Expand",
    lambda d: (d.tensor().narrow(d.axis, 0, 1).clone(), d.matrix),
    function="expand_copy",
    forms=AXES,
)
recipe(
    "Repeat",
    lambda d: (d.tensor(), [2 - d.axis, 1 + d.axis]),
    lambda f, x, times: lambda: x.repeat(times),
    forms=AXES,
)
recipe("RepeatInterleaveInt", lambda d: (d.tensor(), 2, 2 * d.count), 2, "repeat_interleave")
recipe(
    "RepeatInterleaveIntWithDim",
    lambda d: (d.tensor(), 2, d.axis, 2 * d.extent),
    3,
    "repeat_interleave",
)
recipe(
    "RepeatInterleaveWithDim",
    lambda d: (d.tensor(), times := d.indices(4, d.extent), d.axis, int(times.sum())),
    3,
    "repeat_interleave",
)
recipe(
    "RepeatInterleaveGrad",
    lambda d: (d.tensor(), torch.full([d.extent // 2], 2), d.axis),
    lambda f, grad, _, axis: f(grad.unflatten(axis, (-1, 2)), axis + 1),
    "sum",
)
recipe("Roll", lambda d: (d.tensor(), [5]))
recipe(
    "SliceV2 Slice",
    lambda d: (d.tensor(), *([n] if d.name == "SliceV2" else n for n in (1, d.extent, d.axis, 2))),
    lambda f, x, *given: f(x, *(torch.tensor(given).flatten()[[2, 0, 1, 3]].tolist())),
    "slice_copy",
    AXES,
)
recipe(
    "UnfoldGrad",
    lambda d: (d.tensor().unfold(d.axis, 4, 2).contiguous(), d.matrix, d.axis, 4, 2),
    function="unfold_backward",
)


def _padding(d: Data) -> tuple[Tensor, list[int]]:
    return d.images(d.constants["axes"]), [2, 2] * d.constants["axes"]


def _padding_gradient(d: Data) -> tuple[Tensor, Tensor, list[int]]:
    x, padding = _padding(d)
    return d.like(nn.pad(x, padding)), x, padding


def _circular_gradient(_: object, grad: Tensor, x: Tensor, padding: list[int]) -> object:
    x = x.detach().requires_grad_()
    padded = nn.pad(x, padding, "circular")
    return lambda: torch.autograd.grad(padded, x, grad, retain_graph=True)


recipe("ReplicationPad1d ReflectionPad1d", _padding)
recipe("CircularPad2d CircularPad3d", _padding, function="pad_circular")
recipe("ReflectionPad1dBackward", _padding_gradient)
recipe("CircularPad2dBackward CircularPad3dBackward", _padding_gradient, _circular_gradient)
