"""Convolutions, pooling and resampling."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as nn
from torch import Tensor

from benchmarks.data import LAYOUTS, Data
from benchmarks.recipes.registry import omit, recipe

aten = torch.ops.aten
CONVOLUTIONS = [f"{kind} {layout}".strip() for kind in ("", "depthwise") for layout in LAYOUTS]


def _filters(d: Data) -> tuple[Any, ...]:
    groups = 64 if "depthwise" in d.form else 1
    return d.tensor(64, 64 // groups, 3, 3), None, [1, 1], [1, 1], [1, 1], False, [0, 0], groups


recipe("Convolution", lambda d: (d.images(), *_filters(d)), 9, forms=CONVOLUTIONS)
recipe(
    "ConvolutionBackward",
    lambda d: (d.images(), d.images(), *_filters(d), [True, True, False]),
    11,
    forms=CONVOLUTIONS,
)
WINDOW = [3, 3], [1, 1], [1, 1], [1, 1]
recipe("Im2col", lambda d: (d.images(), *WINDOW))
recipe(
    "Im2colBackward",
    lambda d: (d.like(nn.unfold(d.images(), 3, 1, 1)), [32, 32], *WINDOW),
    function="col2im",
)


def _images(d: Data) -> Tensor:
    return d.images(d.constants["rank"])


def _each_axis(d: Data, *values: int) -> list[list[int]]:
    return [[value] * d.constants["rank"] for value in values]


def _pooled(d: Data, kind: str, x: Tensor, *rest: Any) -> Any:
    return getattr(aten, kind.format(d.constants["rank"]))(x, *rest)


def _average_gradient(d: Data) -> tuple[Any, ...]:
    x, window = _images(d), _each_axis(d, 2, 2, 0)
    return _pooled(d, "avg_pool{}d", x, *window), x, *window


def _maximum_gradient(d: Data) -> tuple[Any, ...]:
    x, window = _images(d), _each_axis(d, 3, 2, 1, 1)
    y, indices = _pooled(d, "max_pool{}d_with_indices", x, *window)
    return d.like(y), x, indices.int(), *window


def _adaptive_maximum_gradient(d: Data) -> tuple[Tensor, ...]:
    x = _images(d)
    y, indices = _pooled(d, "adaptive_max_pool{}d", x, *_each_axis(d, 7))
    return d.like(y), x, indices


def _unpooling(d: Data) -> tuple[Any, ...]:
    x, window = _images(d), _each_axis(d, 2, 2, 0)
    return *_pooled(d, "max_pool{}d_with_indices", x, *window), x.shape[2:], *window[1:]


def _with_long_indices(f: Any, grad: Tensor, x: Tensor, indices: Tensor, *window: Any) -> Any:
    return f(grad, x, *window, indices.long())


for rank, forms in (2, LAYOUTS), (3, [""]):
    recipe(f"AvgPool{rank}d", lambda d: (_images(d), *_each_axis(d, 2, 2, 0)), 4, forms=forms)
    recipe(
        f"AdaptiveAvgPool{rank}d AdaptiveMaxPool{rank}d",
        lambda d: (_images(d), *_each_axis(d, 7)),
        forms=forms,
    )
    recipe(
        "MaxPool2dWithIndices MaxPool2dWithMask" if rank == 2 else "MaxPool3dWithArgmax",
        lambda d: (_images(d), *_each_axis(d, 3, 2, 1, 1)),
        function=f"max_pool{rank}d_with_indices",
        forms=forms,
    )
recipe("AvgPool2dBackward", _average_gradient, lambda f, *given: f(*given[:7], None))
recipe("MaxPool2dWithIndicesBackward", _maximum_gradient, _with_long_indices)
recipe(
    "MaxPool3dWithArgmaxBackward",
    _maximum_gradient,
    _with_long_indices,
    "max_pool3d_with_indices_backward",
)
omit(
    "MaxPool2dWithMaskBackward",
    "Its mask has no counterpart. MaxPool2dWithIndicesBackward has the same kernel.",
)
recipe(
    "AdaptiveAvgPool2dBackward",
    lambda d: (_pooled(d, "adaptive_avg_pool{}d", x := _images(d), *_each_axis(d, 7)), x),
    lambda f, grad, x: partial(getattr(aten, f"_adaptive_avg_pool{x.ndim - 2}d_backward"), grad, x),
)
recipe("AdaptiveMaxPool3dBackward", _adaptive_maximum_gradient)
recipe("MaxUnpool3d", _unpooling)
recipe("MaxUnpool2d", _unpooling, 3)
recipe(
    "MaxUnpool3dBackward",
    lambda d: (_images(d), *_unpooling(d)),
    lambda f, grad, _, indices, *__: f(grad.flatten(2), 2, indices.flatten(2)),
    "gather",
)


def _doubled(d: Data) -> list[int]:
    return [2 * extent for extent in d.image_shape(d.constants["rank"])[2:]]


def _resizing(f: Any, x: Tensor, size: list[int], aligns: Any, *_: Any) -> Any:
    return f(x, size) if "nearest" in f().func.__name__ else f(x, size, aligns)


def _resizing_gradient(
    f: Any, grad: Tensor, size: list[int], shape: list[int], aligns: Any, *_: Any
) -> Any:
    return f(grad, size, shape) if "nearest" in f().func.__name__ else f(grad, size, shape, aligns)


def _enlarged_gradient(d: Data) -> tuple[Any, ...]:
    shape = d.image_shape(d.constants["rank"])
    return d.tensor(*shape[:2], *_doubled(d)), _doubled(d), shape


recipe("UpsampleTrilinear3d", lambda d: (_images(d), _doubled(d)), _resizing)
recipe(
    "UpsampleBilinear2d UpsampleBicubic2d UpsampleNearest2d",
    lambda d: (_images(d), _doubled(d)),
    _resizing,
    forms=LAYOUTS,
)
recipe("UpsampleTrilinear3dBackward", _enlarged_gradient, _resizing_gradient)
recipe(
    "UpsampleBicubic2dAAGrad",
    _enlarged_gradient,
    _resizing_gradient,
    "upsample_bicubic2d_aa_backward",
)


def _sampling(d: Data) -> tuple[Tensor, Tensor]:
    x = _images(d)
    return x, d.tensor(len(x), *x.shape[2:], x.ndim - 2, domain="unit") * 2 - 1


recipe("GridSampler2D", _sampling)
recipe("GridSampler2DBackward", lambda d: (_images(d), *_sampling(d)))
recipe(
    "AffineGrid",
    lambda d: (d.tensor(d.count >> 15, 2, 3), [d.count >> 15, 1, 128, 128]),
    function="affine_grid_generator",
)
