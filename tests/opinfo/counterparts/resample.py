import math

from harness import counterpart, require

from aclnn_py import ops

NN = "nn.functional."
PADDINGS = ["zeros", "border", "reflection"]
MODES = ["bilinear", "nearest"]
# By mode, number of axes and antialiasing.
UPSAMPLES = {
    ("nearest", 1, False): ("nearest1d_v2", "nearest1d_backward"),
    ("nearest", 2, False): ("nearest2d_v2", "nearest2d_backward"),
    ("nearest", 3, False): ("nearest3d", "nearest3d_backward"),
    **{
        ("nearest-exact", rank, False): (f"nearest_exact{rank}d", f"nearest_exact{rank}d_backward")
        for rank in (1, 2, 3)
    },
    ("linear", 1, False): ("linear1d", "linear1d_backward"),
    ("bilinear", 2, False): ("bilinear2d", "bilinear2d_backward_v2"),
    ("bilinear", 2, True): ("bilinear2d_aa", "bilinear2d_aa_backward"),
    ("bicubic", 2, False): ("bicubic2d", "bicubic2d_backward"),
    ("bicubic", 2, True): ("bicubic2d_aa", "bicubic2d_aa_grad"),
    ("trilinear", 3, False): ("trilinear3d", "trilinear3d_backward"),
}


def interpolate(x, size=None, scale_factor=None, *, mode, grad=None, **options):
    rank = x.ndim - 2
    scales = scale_factor if isinstance(scale_factor, list | tuple) else [scale_factor or 0] * rank
    if size is None:
        size = [math.floor(n * scale) for n, scale in zip(x.shape[2:], scales, strict=True)]
    size = [size] * rank if isinstance(size, int) else list(size)
    rest = [] if "nearest" in mode else [bool(options.get("align_corners"))]
    rest += [0] * rank if options.get("recompute_scale_factor") else scales
    forward, backward = UPSAMPLES[mode, rank, options.get("antialias", False)]
    if grad is None:
        return getattr(ops, f"upsample_{forward}")(x, size, *rest)
    return getattr(ops, f"upsample_{backward}")(grad, size, list(x.shape), *rest)


for name in sorted({mode for mode, _, _ in UPSAMPLES}):
    counterpart(f"{NN}interpolate.{name}", interpolate)
    counterpart(
        f"{NN}interpolate.{name}",
        lambda g, _, *args, **kwargs: interpolate(*args, grad=g, **kwargs),
        form="gradient",
    )


def sampling(mode="bilinear", padding_mode="zeros", align_corners=False):
    require(mode in MODES)
    return MODES.index(mode), PADDINGS.index(padding_mode), align_corners


@counterpart(NN + "grid_sample")
def grid_sample(x, grid, **options):
    op = ops.grid_sampler2d if x.ndim == 4 else ops.grid_sampler3d
    return op(x, grid, *sampling(**options))


@counterpart(NN + "grid_sample", form="gradient")
def grid_sample_backward(g, _, x, grid, **options):
    op = ops.grid_sampler2d_backward if x.ndim == 4 else ops.grid_sampler3d_backward
    return op(g, x, grid, *sampling(**options))
