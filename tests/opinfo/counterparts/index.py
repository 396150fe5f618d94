import torch
from harness import counterpart, require

from aclnn_py import ops

REDUCE = {None: 0, "add": 1, "multiply": 2}

counterpart("index_select", lambda x, dim, index: ops.index_select(x, dim, index))
counterpart("gather", lambda x, dim, index: ops.gather(x, dim, index))
counterpart("take", lambda x, index: ops.take(x, index))
counterpart("scatter_add", lambda x, dim, index, src: ops.scatter_add(x, dim, index, src))
counterpart("index_copy", lambda x, dim, index, source: ops.index_copy(x, dim, index, source))
counterpart("index_copy", lambda x, *rest: ops.inplace_index_copy(x, *rest), form="inplace")
counterpart("put", lambda x, *rest: ops.inplace_put(x, *rest), form="inplace")
counterpart("masked_select", lambda x, mask: ops.masked_select(x, mask))
counterpart("masked_scatter", lambda x, *rest: ops.inplace_masked_scatter(x, *rest), form="inplace")
counterpart("where", lambda x, condition, other: ops.s_where(condition, x, other))


def add_scatter(of_tensor, of_value, **options):
    @counterpart("scatter", **options)
    def _(x, dim, index, src, *, reduce=None):
        op = of_tensor if isinstance(src, torch.Tensor) else of_value
        return op(x, dim, index, src, REDUCE[reduce])


add_scatter(ops.scatter, ops.scatter_value)
add_scatter(ops.inplace_scatter, ops.inplace_scatter_value, form="inplace")


@counterpart("index_add")
def _(x, dim, index, source, *, alpha=1):
    return ops.index_add(x, dim, index, source, alpha)


def add_index_fill(op, **options):
    @counterpart("index_fill", **options)
    def _(x, dim, index, value):
        return op(x, dim, index.tolist(), value.item() if torch.is_tensor(value) else value)


add_index_fill(ops.index_fill_tensor)
add_index_fill(ops.inplace_index_fill_tensor, form="inplace")


def as_list(x, key):
    """Masks become indices and whole axes placeholders, as torch_npu has it."""
    members = []
    for item in key:
        if isinstance(item, slice):
            require(item == slice(None))
            members.append(x.new_empty(0))
        else:
            require(isinstance(item, list | torch.Tensor))
            index = torch.as_tensor(item)
            members += list(ops.nonzero_v2(index)) if index.dtype == torch.bool else [index]
    return members


@counterpart("__getitem__")
def _(x, key):
    require(isinstance(key, tuple | list))
    while key and isinstance(key[-1], slice) and key[-1] == slice(None):
        key = key[:-1]
    require(key)
    return ops.index(x, as_list(x, key))


@counterpart("index_put", form="inplace")
def _(x, indices, values, accumulate=False):
    return ops.index_put_impl(x, as_list(x, indices), values, accumulate)


@counterpart("masked_fill", form="inplace")
def _(x, mask, value):
    is_tensor = isinstance(value, torch.Tensor)
    op = ops.inplace_masked_fill_tensor if is_tensor else ops.inplace_masked_fill_scalar
    return op(x, mask, value)


@counterpart("nonzero")
def _(x, *, as_tuple=False):
    require(x.ndim or not as_tuple)
    return list(ops.nonzero_v2(x)) if as_tuple else ops.nonzero(x)


@counterpart("nn.functional.one_hot")
def _(x, num_classes=-1):
    classes = int(x.max()) + 1 if num_classes < 0 else num_classes
    return ops.one_hot(x, classes, x.new_ones(1), x.new_zeros(1))


def renormed(weight, indices, max_norm, norm_type):
    if max_norm is not None:
        ops.embedding_renorm(weight, indices, max_norm, norm_type)
    return weight


def padding_row(weight, padding_idx, none):
    return none if padding_idx is None else padding_idx % len(weight)


@counterpart("nn.functional.embedding")
def _(weight, indices, max_norm=None, norm_type=2.0, **_):
    return ops.embedding(renormed(weight, indices, max_norm, norm_type), indices)


@counterpart("nn.functional.embedding", form="gradient")
def _(grad, _, weight, indices, padding_idx=None, scale_grad_by_freq=False):
    padding = padding_row(weight, padding_idx, 2**64 - 1)
    return ops.embedding_dense_backward(grad, indices, len(weight), padding, scale_grad_by_freq)


def rounds_twice(sample):
    return sample.input.itemsize == 2 and sample.kwargs.get("max_norm") is not None


@counterpart("nn.functional.embedding_bag", known={"PyTorch rounds the norm": rounds_twice})
def _(weight, indices, offsets=None, *, mode="mean", per_sample_weights=None, **options):
    if indices.ndim == 2:
        offsets = torch.arange(len(indices)) * indices.shape[1]
    renormed(weight, indices, options.get("max_norm"), options.get("norm_type", 2.0))
    return ops.embedding_bag(
        weight,
        indices.flatten(),
        offsets,
        False,
        ["sum", "mean", "max"].index(mode),
        False,
        None if per_sample_weights is None else per_sample_weights.flatten(),
        options.get("include_last_offset", False),
        padding_row(weight, options.get("padding_idx"), -1),
    )[0]
