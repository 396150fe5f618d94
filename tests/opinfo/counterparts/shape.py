import torch
from harness import counterpart, require

from aclnn_py import ops


def listed(values):
    return [values] if isinstance(values, int) else list(values)


def spread(values):
    """Sizes that PyTorch takes one by one or as a sequence."""
    return listed(values[0]) if len(values) == 1 else list(values)


def made(like, dtype):
    """An output whose dtype only the caller knows, in the shape that phase 1 infers."""
    return torch.empty(like.output_layouts[0][0], dtype=dtype)


counterpart("expand", lambda x, *size: ops.expand(x, spread(size)))
counterpart("permute", lambda x, *dims: ops.permute(x, spread(dims)))
counterpart("repeat", lambda x, *repeats: ops.repeat(x, spread(repeats)))
counterpart("flip", lambda x, dims: ops.flip(x, listed(dims)))
counterpart("roll", lambda x, shifts, dims=(): ops.roll(x, listed(shifts), listed(dims)))
counterpart("cat", lambda xs, dim=0: ops.cat(xs, dim))
counterpart("stack", lambda xs, dim=0: ops.stack(xs, dim))
counterpart("split", lambda x, size, dim=0: ops.split_tensor(x, size, dim))
counterpart("split_with_sizes", lambda x, sizes, dim=0: ops.split_with_size(x, sizes, dim))
counterpart("nn.functional.channel_shuffle", lambda x, groups: ops.channel_shuffle(x, groups))
counterpart("diag", lambda x, diagonal=0: ops.diag(x, diagonal))
counterpart("diagflat", lambda x, offset=0: ops.diag_flat(x, offset))
counterpart("tril", lambda x, diagonal=0: ops.tril(x, diagonal))
counterpart("triu", lambda x, diagonal=0: ops.triu(x, diagonal))
counterpart("tril", lambda x, diagonal=0: ops.inplace_tril(x, diagonal), form="inplace")
counterpart("triu", lambda x, diagonal=0: ops.inplace_triu(x, diagonal), form="inplace")
counterpart("fill", lambda x, value: ops.inplace_fill_scalar(x, value), form="inplace")
counterpart("fill", lambda x, value: ops.inplace_fill_tensor(x, torch.tensor(value, dtype=x.dtype)))
counterpart("zero_", lambda x: ops.inplace_zero(x), form="inplace")
counterpart("ones_like", lambda x: ops.inplace_one(x))
counterpart("constant_pad_nd", lambda x, pad, value=0: ops.constant_pad_nd(x, pad, value))


@counterpart("slice")
def _(x, dim=0, start=0, end=2**63 - 1, step=1):
    return ops.slice(x, dim, start, end, step)


@counterpart("slice")
def _(x, dim=0, start=0, end=2**63 - 1, step=1):
    return ops.slice_v2(x, [start], [end], [dim], [step])


@counterpart("repeat_interleave")
def _(x, repeats, dim=None):
    size = x.repeat_interleave(repeats, dim).shape[dim or 0]
    if dim is None:
        flat = ops.repeat_interleave_int if isinstance(repeats, int) else ops.repeat_interleave
        return flat(x, repeats, size)
    if isinstance(repeats, int):
        return ops.repeat_interleave_int_with_dim(x, repeats, dim, size)
    return ops.repeat_interleave_with_dim(x, repeats, dim, size)


@counterpart("eye")
def _(n, m=None, *, dtype, device, requires_grad=False):
    size = n, n if m is None else m
    return ops.eye(*size, out=made(ops.eye.plan(*size), dtype))


@counterpart("arange")
def _(start, end=None, step=1, *, dtype=None, device=None):
    bounds = (0, start, step) if end is None else (start, end, step)
    sizing = map(int, bounds) if dtype == torch.int64 else bounds  # as PyTorch and torch_npu do
    return ops.arange(*bounds, out=dtype and made(ops.arange.plan(*sizing), dtype))


def is_half(sample):
    return sample.kwargs.get("dtype") in (torch.float16, torch.bfloat16)


@counterpart("linspace", known={"PyTorch rounds the step to 16 bits": is_half})
def _(start, end, steps, *, dtype=None, device=None):
    require(not any(isinstance(bound, complex | torch.Tensor) for bound in (start, end)))
    out = dtype and made(ops.linspace.plan(start, end, steps), dtype)
    return ops.linspace(start, end, steps, out=out)


def pad_operator(kind, x, pad, suffix=""):
    name = f"{kind}_pad{len(pad) // 2}d{suffix}"
    require(hasattr(ops, name))
    return getattr(ops, name)


def add_pads(mode, kind, **options):
    def forward(x, pad, mode):
        return pad_operator(kind, x, pad)(x, pad)

    def backward(grad, _, x, pad, mode):
        return pad_operator(kind, x, pad, "_backward")(grad, x, pad)

    counterpart(f"nn.functional.pad.{mode}", forward, **options)
    counterpart(f"nn.functional.pad.{mode}", backward, form="gradient", **options)


add_pads(
    "reflect",
    "reflection",
    known={"a device refuses a negative reflection": lambda sample: min(sample.args[0]) < 0},
)
add_pads("replicate", "replication")
add_pads("replicate_negative", "replication")
add_pads("circular", "circular")
