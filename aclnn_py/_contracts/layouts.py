"""Lays a case's tensors out in guarded buffers."""

from functools import lru_cache
from typing import Any

import numpy as np

from aclnn_py._contracts.call import FORMATS, Call, ScalarValue, TensorView
from aclnn_py._contracts.case import INPUT_FILL, Case, Place, Scalar, Tensor
from aclnn_py._contracts.dtypes import NUMPY, Array, Shape

GUARD = 64  # bytes on each side of a storage; it also keeps data pointers aligned


@lru_cache(4096)
def arrange(shape: Shape, layout: str) -> tuple[Shape, int, int]:
    """The strides, the offset and the size of the storage, all in elements."""
    order = list(range(len(shape)))
    if layout in ("permuted", "misaligned"):
        order.reverse()
    elif layout == "transposed":
        order[-2:] = order[:-3:-1]
    strides = [0] * len(shape)
    size = 2 if layout == "stepped" else 1
    for count, axis in enumerate(reversed(order)):
        if layout == "expanded" and axis == expanded_axis(shape):
            continue
        strides[axis] = size
        size *= max(shape[axis], 1) + (3 if layout == "sliced" and count == 0 else 0)
    if layout == "reversed":
        return tuple(-stride for stride in strides), size - 1, size
    offset = {"offset": 3, "sliced": 3, "stepped": 1}.get(layout, 0)
    return tuple(strides), offset, size + (offset if layout == "offset" else 0)


def expanded_axis(shape: Shape) -> int | None:
    return next((axis for axis, extent in enumerate(shape) if extent > 1), None)


def elements(memory: Any, view: TensorView, base: int = 0) -> Array:
    """The view's elements in `memory`, where its buffer begins at `base`."""
    dtype = NUMPY[view.dtype]
    if view.buffer is None:
        return np.empty(view.shape, dtype)
    size = dtype.itemsize
    strides = [stride * size for stride in view.strides]
    return np.ndarray(view.shape, dtype, memory, base + view.start + view.offset * size, strides)


def _place(tensor: Tensor, fill: bytes, buffers: list[bytes]) -> TensorView:
    shape, code = tensor.shape, FORMATS[tensor.format]
    if tensor.layout == "unbacked":  # a shape that no memory could hold
        return TensorView(tensor.dtype, shape, (0,) * len(shape), 0, code, (1,), None)
    strides, offset, size = arrange(shape, tensor.layout)
    if 0 in shape:
        return TensorView(tensor.dtype, shape, strides, 0, code, shape, None)
    storage = shape if tensor.layout == "dense" and tensor.format != "FRACTAL_NZ" else (size,)
    start = GUARD + (tensor.layout == "misaligned")
    view = TensorView(tensor.dtype, shape, strides, offset, code, storage, len(buffers), start)
    length = size * NUMPY[tensor.dtype].itemsize
    after = GUARD + -length % GUARD
    if tensor.data is None:
        buffers.append(fill * (GUARD + length + after))
    elif tensor.layout == "dense":
        buffers.append(fill * GUARD + tensor.data.tobytes() + fill * after)
    else:
        memory = bytearray(fill * (GUARD + length + after))
        elements(memory, view)[...] = tensor.data
        buffers.append(bytes(memory))
    if tensor.dtype == "INT4":  # the even element takes the low nibble
        nibbles = np.frombuffer(buffers[-1], np.uint8, size + size % 2, GUARD) & 15
        packed = (nibbles[::2] | nibbles[1::2] << 4).tobytes()
        buffers[-1] = fill * GUARD + packed.ljust(length + after, fill)
    return view


def _place_over(tensor: Tensor, buffer: int, shift: int, buffers: list[bytes]) -> TensorView:
    """Dense, in another tensor's buffer, which grows if it has to."""
    strides, _, size = arrange(tensor.shape, "dense")
    length = (size + shift) * NUMPY[tensor.dtype].itemsize
    buffers[buffer] = buffers[buffer].ljust(2 * GUARD + length + -length % GUARD, INPUT_FILL)
    storage = (size + shift,) if shift else tensor.shape
    code = FORMATS[tensor.format]
    return TensorView(tensor.dtype, tensor.shape, strides, shift, code, storage, buffer, GUARD)


def lay_out(case: Case) -> tuple[Call, dict[Place, TensorView]]:
    buffers: list[bytes] = []
    views: dict[Place, TensorView] = {}
    params = case.subject.params
    overlaid = []
    for place, tensor in case.tensors():
        if tensor.over:
            overlaid.append((place, tensor, *tensor.over))
        else:
            fill = INPUT_FILL if params[place[0]].direction == "in" else case.output_fill
            views[place] = _place(tensor, fill, buffers)
    for place, tensor, under, shift in overlaid:
        views[place] = _place_over(tensor, views[under].buffer or 0, shift, buffers)

    def lowered(value: Any, name: str, position: int | None = None) -> Any:
        if type(value) is Tensor:
            return views[name, position]
        if type(value) is Scalar:
            return ScalarValue(value.dtype, value.data.tobytes())
        if type(value) is list:
            return [lowered(member, name, at) for at, member in enumerate(value)]
        return value

    arguments = {name: lowered(value, name) for name, value in case.arguments.items()}
    return Call(case.subject.op, arguments, buffers, case.workspace_fill, case.launches), views
