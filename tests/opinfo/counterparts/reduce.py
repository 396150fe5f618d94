import torch
from harness import counterpart, dtype_name, require

from aclnn_py import ops


def listed(dim):
    return [] if dim is None else [dim] if isinstance(dim, int) else list(dim)


def total_dtype(x, dtype):
    return dtype_name(
        dtype or (x.dtype if x.is_floating_point() or x.is_complex() else torch.int64)
    )


for name, op in (("sum", ops.reduce_sum), ("nansum", ops.reduce_nansum)):

    @counterpart(name)
    def _(x, dim=None, keepdim=False, *, dtype=None, op=op):
        return op(x, listed(dim), keepdim, total_dtype(x, dtype))


@counterpart("mean")
def _(x, dim=None, keepdim=False, *, dtype=None):
    return ops.mean(x, listed(dim), keepdim, dtype_name(dtype or x.dtype))


counterpart("mean", lambda x, dim=None, keepdim=False: ops.mean_v2(x, listed(dim), keepdim, False))


@counterpart("prod")
def _(x, dim=None, keepdim=False, *, dtype=None):
    if dim is None:
        return ops.prod(x, total_dtype(x, dtype))
    return ops.prod_dim(x, dim, keepdim, total_dtype(x, dtype))


for name, op in (("all", ops.all), ("any", ops.any)):

    @counterpart(name)
    def _(x, dim=None, keepdim=False, *, op=op):
        require(dim is None or listed(dim))  # here PyTorch takes no dims to mean none
        result = op(x, listed(dim), keepdim)
        return result.astype("u1") if x.dtype == torch.uint8 else result


for name, call in (
    ("amax", lambda x, dim=None, keepdim=False: ops.amax(x, listed(dim), keepdim)),
    ("amax", lambda x, dim=None, keepdim=False: ops.max_v2(x, listed(dim), keepdim, False)),
    ("amin", lambda x, dim=None, keepdim=False: ops.amin(x, listed(dim), keepdim)),
    ("aminmax", lambda x, dim=None, keepdim=False: ops.aminmax(x, listed(dim), keepdim)),
    ("aminmax", lambda x, dim, keepdim=False: ops.aminmax_dim(x, dim, keepdim)),
):
    reason = "NumPy cannot pass on a tensor of 65 axes, so it fails before phase 1"
    counterpart(name, call, known={reason: lambda sample: sample.input.ndim > 64})

counterpart("aminmax", lambda x: ops.aminmax_all(x))
counterpart("max.reduction_no_dim", lambda x: ops.max(x))
counterpart("min.reduction_no_dim", lambda x: ops.min(x))
counterpart("max.reduction_with_dim", lambda x, dim, keepdim=False: ops.max_dim(x, dim, keepdim))
counterpart("min.reduction_with_dim", lambda x, dim, keepdim=False: ops.min_dim(x, dim, keepdim))

for name, op in (("argmax", ops.arg_max), ("argmin", ops.arg_min)):

    @counterpart(name)
    def _(x, dim=None, keepdim=False, *, op=op):
        if dim is None:
            return op(x.reshape(-1), 0, False).reshape((1,) * x.ndim * keepdim)
        return op(x, dim, keepdim)


for name, op in (
    ("var", ops.var_correction),
    ("std", ops.std),
    ("var_mean", ops.var_mean),
    ("std_mean", ops.std_mean_correction),
):

    @counterpart(name)
    def _(x, dim=None, unbiased=True, keepdim=False, *, correction=None, op=op):
        correction = unbiased if correction is None else correction
        require(correction == int(correction))
        return op(x, listed(dim), int(correction), keepdim)


counterpart("var.unbiased", lambda x, unbiased: ops.var(x, [], unbiased, False))
counterpart("logsumexp", lambda x, dim, keepdim=False: ops.log_sum_exp(x, listed(dim), keepdim))


@counterpart("linalg.vector_norm")
def _(x, ord=2, dim=None, keepdim=False, *, dtype=None):
    return ops.linalg_vector_norm(x, ord, listed(dim), keepdim, dtype_name(dtype or x.dtype))


for name in ("norm", "norm.inf"):

    @counterpart(name)
    def _(x, p=2, dim=None, keepdim=False):
        return ops.norm(x, 2 if p is None else p, listed(dim), keepdim)


@counterpart("_foreach_norm")
def _(xs, ord=2, dtype=None):
    require(dtype is None)
    return ops.foreach_norm(xs, ord)


counterpart("cumsum", lambda x, dim, dtype=None: ops.cumsum(x, dim, total_dtype(x, dtype)))
counterpart("cumprod", lambda x, dim, dtype=None: ops.cumprod(x, dim, total_dtype(x, dtype)))
counterpart("cumprod", lambda x, dim: ops.inplace_cumprod(x, dim), form="inplace")
counterpart("cummax", lambda x, dim: ops.cummax(x, dim))
counterpart("cummin", lambda x, dim: ops.cummin(x, dim))
counterpart("histc", lambda x, bins=100, min=0, max=0: ops.histc(x, bins, min, max))


@counterpart("cumsum")
def _(x, dim):
    require(total_dtype(x, None) == dtype_name(x.dtype))
    return ops.cumsum_v2(x, dim, False, False)


@counterpart("bincount")
def _(x, weights=None, minlength=0):
    length = max(minlength, int(x.max()) + 1 if x.numel() else 0)
    return ops.bincount(x, weights if x.numel() else None, length)
