from harness import counterpart, require

from aclnn_py import ops


def values_only(result):
    """PyTorch leaves open which of two equal elements it takes."""
    return result[0]


@counterpart("sort")
def _(x, dim=-1, descending=False, *, stable=False):
    require(stable or x.unique().numel() == x.numel())
    return ops.sort(x, stable, dim, descending)


@counterpart("sort", view=values_only)
def _(x, dim=-1, descending=False):
    return ops.sort(x, False, dim, descending)


@counterpart("argsort")
def _(x, dim=-1, descending=False, *, stable=False):
    require(stable or x.unique().numel() == x.numel())
    return ops.argsort(x, dim, descending)


@counterpart("topk", view=values_only)
def _(x, k, dim=-1, largest=True, sorted=True):
    require(sorted)
    return ops.topk(x, k, dim, largest, sorted)


@counterpart("kthvalue", view=values_only)
def _(x, k, dim=-1, keepdim=False):
    return ops.kthvalue(x, k, dim, keepdim)


counterpart("median", lambda x: ops.median(x))
counterpart("median", lambda x, dim, keepdim=False: ops.median_dim(x, dim, keepdim))
counterpart("nanmedian", lambda x: ops.nan_median(x))
counterpart("nanmedian", lambda x, dim, keepdim=False: ops.nan_median_dim(x, dim, keepdim))


@counterpart("searchsorted")
def _(sequence, x, *, out_int32=False, right=False, side=None, sorter=None):
    require(not (right and side == "left"))
    op = ops.search_sorteds if isinstance(x, int | float) else ops.search_sorted
    return op(sequence, x, out_int32, right or side == "right", sorter)


def asked_for(outputs, *flags):
    return [outputs[0], *(output for output, flag in zip(outputs[1:], flags, strict=True) if flag)]


@counterpart("unique")
def _(x, sorted=True, return_inverse=False, return_counts=False, dim=None):
    if dim is None:
        outputs = ops.unique2(x, sorted, return_inverse, return_counts)
    else:
        outputs = ops.unique_dim(x, sorted, return_inverse, dim)
    return asked_for(outputs, return_inverse, return_counts)


@counterpart("unique")
def _(x, sorted=True, return_inverse=False, return_counts=False, dim=None):
    require(dim is None and not return_counts)
    return asked_for(ops.unique(x, sorted, return_inverse), return_inverse)


@counterpart("unique_consecutive")
def _(x, return_inverse=False, return_counts=False, dim=None):
    outputs = ops.unique_consecutive(x, return_inverse, return_counts, 1000 if dim is None else dim)
    return asked_for(outputs, return_inverse, return_counts)
