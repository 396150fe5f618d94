"""Families and references for csrc/ops/conv."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Sample, Samples, Shape, family, reference
from aclnn_py._contracts.cases.conv_windows import TAGS, Window, added_back, flattened, gathered
from aclnn_py._contracts.cases.linalg import cube_math_types
from aclnn_py._contracts.cases.weighted_sums import product_scale


class _Layer(NamedTuple):
    """A convolution from `wide` images to narrow ones of `channels`, or back if transposed."""

    wide: Shape
    channels: int
    window: Window
    groups: int = 1

    @property
    def weight(self) -> Shape:
        return self.channels, self.wide[1] // self.groups, *self.window.size

    @property
    def narrow(self) -> Shape:
        return self.wide[0], self.channels, *self.window.positions(self.wide[2:])

    def attributes(self, transposed: bool) -> dict[str, Any]:
        axes = zip(self.wide[2:], self.window.axes(len(self.wide) - 2), strict=True)
        extras = [(n + 2 * p - d * (k - 1) - 1) % s for n, (k, s, p, d) in axes]
        return {
            **_arrays(self.window),
            "transposed": transposed,
            "outputPadding": extras,
            "groups": self.groups,
        }


def _arrays(window: Window) -> dict[str, list[int]]:
    return {name: list(getattr(window, name)) for name in ("stride", "padding", "dilation")}


_LAYERS = [
    _Layer((1, 2, 4, 5), 3, Window((2, 3))),
    _Layer((2, 4, 9), 6, Window((3,), (2,), (2,), (2,)), 2),
    _Layer((2, 3, 6, 7), 18, Window((3, 3), (2, 1), (1, 1))),
    _Layer((3, 5, 3, 4), 17, Window((1, 1))),
    _Layer((1, 5, 3, 4), 2, Window((1, 1))),
    _Layer((2, 3, 5, 6), 6, Window((3, 2), (1, 3), (3, 0), (2, 1)), 3),
    _Layer((2, 3, 6, 11), 3, Window((3, 3), (1,), (1,)), 3),
    _Layer((1, 2, 3, 4, 5), 2, Window((2, 3, 2), (1, 2, 2), (1, 0, 1), (2, 1, 1))),
    _Layer((1, 40, 3, 3), 2, Window((3, 3), (1,), (1,))),
    _Layer((0, 2, 3, 3), 2, Window((2, 2))),
    _Layer((2, 0, 3), 2, Window((2,))),
]
_BAD_ATTRIBUTES: list[tuple[dict[str, Any], str]] = [
    ({"stride": [0]}, "attribute-range"),
    ({"padding": [-1]}, "attribute-range"),
    ({"stride": [1, 1, 1]}, "array-length"),
    ({"dilation": [9]}, "window-size"),
]


def _layer_cases(g: Gen, call: Callable[..., Sample]) -> Samples:
    """`call` takes a layer, whether it is transposed, and attributes to override."""
    for layer in _LAYERS:
        yield call(layer, False)
        yield call(layer, True)
    layer = _LAYERS[0]
    yield from cube_math_types(g, lambda mode: call(layer, False, cubeMathType=mode))
    for attributes, rule in _BAD_ATTRIBUTES:
        yield call(layer, False, **attributes).refused(rule)
    yield call(layer, False, groups=0).refused("attribute-range")
    yield call(layer, False, groups=2).refused("shape-mismatch")
    yield call(layer, True, outputPadding=[1]).refused("attribute-range")
    yield call(layer, True, padding=[3]).refused("window-size")


@family
def convolution_cases(g: Gen) -> Samples:
    def call(layer: _Layer, transposed: bool, tag: str = "", **attributes: Any) -> Sample:
        shape, out = (layer.narrow, layer.wide) if transposed else (layer.wide, layer.narrow)
        layout = g.random.choice(("dense", "permuted", "stepped"))
        x = g.tensor(shape, format=tag or TAGS[len(shape)], layout=layout)
        bias = g.random.choice((None, g.tensor(out[1:2])))
        return g.call(x, g.tensor(layer.weight), bias, **layer.attributes(transposed) | attributes)

    yield from _layer_cases(g, call)
    padded = _Layer((1, 2, 4, 5), 3, Window((3, 3), (1,), (2, 1)))
    yield call(padded, False, padding=[2, 2, 1, 1]).always()
    yield call(padded, False, padding=[2, 1, 2, 1]).refused("option-unsupported").shim_only()
    yield call(_LAYERS[0], False, "ND").refused("format-tag")
    yield call(_LAYERS[0], False, "NHWC").refused("option-unsupported").shim_only()
    yield g.call(g.tensor((2, 3)), g.tensor((2, 3))).refused("rank-mismatch")
    yield g.call(g.tensor((1, 2, 3)), g.tensor((1, 2, 3)), g.tensor((2,))).refused("shape-mismatch")


def _in_groups(x: Array, axis: int, groups: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _columns(wide: Array, window: Window, groups: int) -> Array:
    """[image, group, channel, position, tap]."""
    indices = window.indices(wide.shape[2:])
    taps = gathered(wide, indices).reshape(*wide.shape[:2], indices[..., 0].size, indices.shape[-1])
    return _in_groups(taps, 1, groups)


def _rows(x: Array, axis: int, groups: int) -> Array:
    return _in_groups(flattened(x, x.ndim - 2), axis, groups)


def _to_narrow(wide: Array, weight: Array, window: Window, groups: int, shape: Shape) -> Array:
    sums = np.einsum("ngcpt,goct->ngop", _columns(wide, window, groups), _rows(weight, 0, groups))
    return np.reshape(sums, shape)


def _to_wide(narrow: Array, weight: Array, window: Window, groups: int, shape: Shape) -> Array:
    taps = np.einsum("ngop,goct->ngcpt", _rows(narrow, 1, groups), _rows(weight, 0, groups))
    indices = window.indices(shape[2:])
    return added_back(taps.reshape(*shape[:2], *indices.shape), indices, shape)


def _to_weight(wide: Array, narrow: Array, window: Window, groups: int, shape: Shape) -> Array:
    sums = np.einsum("ngcpt,ngop->goct", _columns(wide, window, groups), _rows(narrow, 1, groups))
    return np.reshape(sums, shape)


def _bilinear(function: Callable[..., Array], a: Array, b: Array, *rest: Any) -> Result:
    sums, terms = function(a, b, *rest), function(np.ones(a.shape), np.ones(b.shape), *rest)
    return Result(sums, scale=product_scale(sums, function(np.abs(a), np.abs(b), *rest), terms))


@reference
def convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    extras: list[int],
    groups: int,
    _mode: int,
) -> Result:
    window = Window(weight.shape[2:], stride, padding[:: 1 + (len(padding) == 4)], dilation)
    if transposed:
        axes = zip(x.shape[2:], window.axes(x.ndim - 2), np.resize(extras, x.ndim - 2), strict=True)
        extents = [(n - 1) * s - 2 * p + d * (k - 1) + 1 + int(e) for n, (k, s, p, d), e in axes]
        shape = (len(x), weight.shape[1] * groups, *extents)
    else:
        shape = (len(x), len(weight), *window.positions(x.shape[2:]))
    sums = _bilinear(_to_wide if transposed else _to_narrow, x, weight, window, groups, shape)
    shift = 0 if bias is None else bias.reshape(-1, *[1] * (x.ndim - 2))
    return Result(sums.values + shift, scale=sums.scale + np.abs(shift))


@family
def convolution_backward_cases(g: Gen) -> Samples:
    def call(layer: _Layer, transposed: bool, **attributes: Any) -> Sample:
        shape, out = (layer.narrow, layer.wide) if transposed else (layer.wide, layer.narrow)
        tensors = g.tensor(out), g.tensor(shape), g.tensor(layer.weight)
        return g.call(
            *tensors, **{"biasSizes": [out[1]]} | layer.attributes(transposed) | attributes
        )

    yield from _layer_cases(g, call)
    layer = _LAYERS[0]
    yield call(layer, False, outputMask=[True, False, False], biasSizes=None)
    yield call(layer, False, outputMask=[False, True, False], biasSizes=[0]).shim_only()
    yield call(layer, False, padding=[0, 0, 0, 0])
    yield call(layer, False, padding=[0, 1, 0, 0]).refused("option-unsupported").shim_only()
    yield call(layer, False, outputMask=[True, True, False], biasSizes=[]).refused("shape-mismatch")
    yield call(layer, False, biasSizes=[0]).refused("shape-mismatch")
    yield call(layer, False, outputMask=[True]).refused("array-length")
    yield call(layer, False, stride=[2]).refused("shape-mismatch")


@reference
def convolution_backward(
    grad: Array,
    x: Array,
    weight: Array,
    _bias_sizes: list[int] | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    _extras: list[int],
    groups: int,
    mask: list[bool],
    _mode: int,
) -> tuple[Result | None, ...]:
    window = Window(weight.shape[2:], stride, padding, dilation)
    wide, narrow = (grad, x) if transposed else (x, grad)
    axes = (0, *range(2, x.ndim))
    gradients = (
        _bilinear(_to_narrow if transposed else _to_wide, grad, weight, window, groups, x.shape),
        _bilinear(_to_weight, wide, narrow, window, groups, weight.shape),
        Result(grad.sum(axes), scale=np.abs(grad).sum(axes)),
    )
    return tuple(each if wanted else None for each, wanted in zip(gradients, mask, strict=True))


@family
def conv_depthwise2d_cases(g: Gen) -> Samples:
    for layer in _LAYERS:
        if len(layer.wide) == 4:
            count, size = layer.wide[1] * g.random.randint(1, 2), list(layer.window.size)
            x, weight = g.tensor(layer.wide), g.tensor((count, 1, *size))
            yield g.call(x, weight, size, g.tensor((count,)), **_arrays(layer.window))
    x, weight = g.tensor((1, 2, 4, 4)), g.tensor((2, 1, 2, 2))
    yield from cube_math_types(g, lambda mode: g.call(x, weight, [2, 2], cubeMathType=mode))
    yield g.call(x, weight, [3, 3]).refused("shape-mismatch")
    yield g.call(x, g.tensor((2, 2, 2, 2)), [2, 2]).refused("shape-mismatch")
    yield g.call(g.tensor((2, 4, 4)), weight, [2, 2]).refused("rank-mismatch")


@reference
def conv_depthwise2d(x: Array, weight: Array, _size: Any, bias: Array | None, *rest: Any) -> Result:
    stride, padding, dilation, mode = rest
    return convolution(x, weight, bias, stride, padding, dilation, False, [0], x.shape[1], mode)


@family
def conv_tbc_cases(g: Gen) -> Samples:
    def call(shape: Shape, taps: int, channels: int, pad: int, mode: int = 1) -> Sample:
        out = (max(shape[0] + 2 * pad - taps + 1, 1), shape[1], channels)
        grad = [g.tensor(out)] if g.has("input") else []
        weight = g.tensor((taps, shape[2], channels))
        return g.call(*grad, g.tensor(shape), weight, g.tensor((channels,)), pad, mode)

    yield from cube_math_types(g, lambda mode: call((5, 2, 3), 2, 4, 0, mode))
    yield call((7, 3, 5), 3, 18, 2)
    yield call((1, 1, 1), 1, 1, 0)
    yield call((4, 0, 2), 2, 3, 1)
    yield call((2, 1, 2), 3, 2, 0).refused("window-size")
    yield call((5, 1, 2), 1, 2, -1).refused("attribute-range")


def _transposed(result: Result | None, *axes: int) -> Result:
    assert result is not None
    return Result(np.transpose(result.values, axes), scale=np.transpose(result.scale, axes))


@reference
def conv_tbc(x: Array, weight: Array, bias: Array, pad: int, mode: int) -> Result:
    sums = convolution(x.transpose(1, 2, 0), weight.T, bias, [1], [pad], [1], False, [0], 1, mode)
    return _transposed(sums, 2, 0, 1)


@reference
def conv_tbc_backward(
    grad: Array, x: Array, weight: Array, _bias: Array, pad: int, mode: int
) -> tuple[Result | None, ...]:
    tensors = grad.transpose(1, 2, 0), x.transpose(1, 2, 0), weight.T
    of_x, of_weight, of_bias = convolution_backward(
        *tensors, None, [1], [pad], [1], False, [0], 1, [True] * 3, mode
    )
    return _transposed(of_x, 2, 0, 1), _transposed(of_weight, 2, 1, 0), of_bias


def _unfoldings() -> Iterator[tuple[Shape, Window]]:
    for layer in _LAYERS:
        if len(layer.wide) == 4:
            yield layer.wide, layer.window
            yield layer.wide[1:], layer.window


def _column_shape(shape: Shape, window: Window) -> Shape:
    return *shape[:-3], shape[-3] * math.prod(window.size), math.prod(window.positions(shape[-2:]))


@family
def im2col_cases(g: Gen) -> Samples:
    def call(shape: Shape, window: Window, **attributes: Any) -> Sample:
        first: list[Any] = [g.tensor(shape)]
        if g.has("inputSize"):
            first = [g.tensor(_column_shape(shape, window)), list(shape[-2:])]
        return g.call(*first, list(window.size), **_arrays(window) | attributes)

    for shape, window in _unfoldings():
        yield call(shape, window)
    shape, window = next(_unfoldings())
    for attributes, rule in _BAD_ATTRIBUTES:
        yield call(shape, window, **attributes).refused(rule)
    yield call((1, *shape), window).refused("rank-mismatch")
    if g.has("inputSize"):
        yield call(shape, window, stride=[2]).refused("shape-mismatch")


@reference
def im2col(x: Array, size: list[int], dilation: Any, padding: Any, stride: Any) -> Array:
    window = Window(size, stride, padding, dilation)
    taps = np.moveaxis(gathered(x, window.indices(x.shape[-2:])), -1, -3)
    return taps.reshape(_column_shape(x.shape, window))


@reference
def im2col_backward(
    grad: Array, extents: list[int], size: list[int], dilation: Any, padding: Any, stride: Any
) -> Result:
    indices = Window(size, stride, padding, dilation).indices(tuple(extents))
    leading = (*grad.shape[:-2], grad.shape[-2] // math.prod(size))
    taps = np.moveaxis(grad.reshape(*leading, math.prod(size), *indices.shape[:2]), -3, -1)
    shape = (*leading, *extents)
    return Result(added_back(taps, indices, shape), scale=added_back(np.abs(taps), indices, shape))
