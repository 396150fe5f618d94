"""Sends the calls of `ops` to another toolkit.

That runs in a worker, since two toolkits cannot share a process. Tensors stay here: each call
copies its operands to the device, and its outputs back.
"""

import ctypes
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self
from unittest import mock

import numpy as np
from _aclnn_native import ops as generated
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from aclnn_py import _arguments
from aclnn_py._contracts.call import FORMATS, Call, ScalarValue, TensorView
from aclnn_py._contracts.library import Outcome
from aclnn_py._dtypes import code_of
from aclnn_py._errors import AclError, error_type
from aclnn_py._native import calls
from aclnn_py._runtime import Stream
from aclnn_py._settings import configure
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import TENSOR_KINDS, Param, installed_operators
from aclnn_py._tensor import Tensor, borrow

Array = NDArray[Any]
Layout = tuple[tuple[int, ...], np.dtype[Any]]
Runner = Callable[[Call], Outcome]

_ALIGNMENT = 512  # of a device's allocations
_FORMAT_OF_RANK = {3: "NCL", 4: "NCHW", 5: "NCDHW"}  # as the extension tags them
_ITEMS = {"int_array": "int64_t", "float_array": "float", "bool_array": "bool"}


def _dtype_name(dtype: Any) -> str:
    code = code_of(dtype)
    return next(known.name for known in installed_catalog().dtypes.values() if known.code == code)


def _scalar(value: Any) -> ScalarValue:
    array = _arguments.scalar_array(value)
    return ScalarValue(_dtype_name(array.dtype), array.tobytes())


def _attribute(param: Param, value: Any) -> Any:
    ctype = param.ctype.removeprefix("const ")
    if value is None and "*" in ctype:
        return None
    if items := _ITEMS.get(param.kind):
        element = {"int64_t": "i8", "float": "f4", "bool": "?"}[items]
        return _arguments.item_array(value, items).view(element).tolist()
    converters: dict[str, Callable[[Any], Any]] = {
        "scalar": _scalar,
        "scalar_list": lambda members: list(map(_scalar, members)),
        "string": lambda text: _arguments.string_bytes(text).decode(),
        "dtype": _dtype_name,
        "boolean": _arguments.boolean,
        "real": lambda number: _arguments.real(number, ctype),
    }
    convert = converters.get(param.kind)
    return convert(value) if convert else _arguments.integer(value, ctype)


def _place(arrays: Sequence[Array]) -> tuple[list[bytes], list[TensorView]]:
    """Arrays that overlap share a buffer."""
    spans: list[list[int]] = []
    views: dict[int, TensorView] = {}
    for at, array in sorted(enumerate(arrays), key=lambda entry: byte_bounds(entry[1])):
        first, size = array.ctypes.data, array.itemsize
        low, high = byte_bounds(array) if array.size else (first, first)
        if not spans or not spans[-1][0] <= low < spans[-1][1]:
            spans.append([low, high])
        spans[-1][1] = max(spans[-1][1], high)
        strides, count = tuple(step // size for step in array.strides), (high - low) // size
        tag = FORMATS[_FORMAT_OF_RANK.get(array.ndim, "ND")]
        storage = array.shape if array.flags.c_contiguous else (count,)
        layout = array.shape, strides, (first - low) // size, tag, storage
        views[at] = TensorView(
            _dtype_name(array.dtype), *layout, len(spans) - 1, low - spans[-1][0]
        )
    contents = (bytes((ctypes.c_char * (high - low)).from_address(low)) for low, high in spans)
    buffers = [data + bytes(_ALIGNMENT - len(data) % _ALIGNMENT) for data in contents]
    return buffers, [views[at] for at in range(len(arrays))]


class OtherPlan:
    """Phase 1 runs now, and again before each phase 2: no executor is kept on the device."""

    def __init__(self, runner: Runner, index: int, values: tuple[Any, ...]) -> None:
        self._runner, self._index = runner, index
        self._op = list(installed_operators().values())[index]
        self._values = [
            list(value) if param.kind.endswith("_list") and value is not None else value
            for param, value in zip(self._op.params, values, strict=True)
        ]
        # Each tensor of the call: its parameter, what was given for it, and its memory.
        self._operands = [
            (param, member, self._memory(param, member))
            for param, value in zip(self._op.params, self._values, strict=True)
            if param.kind in TENSOR_KINDS
            for member in ([value] if param.kind == "tensor" else value or [])
        ]
        self._allocate_outputs()
        self.workspace_size = self._call(launches=0).workspace_size

    @staticmethod
    def _memory(param: Param, value: Any) -> Array | None:
        if value is None:
            return None
        if param.direction == "in":
            return _arguments.as_array(value)
        array = _arguments.shared_array(value)
        if not array.flags.writeable:
            raise ValueError(f"{param.name} is read-only, and the operator writes to it.")
        return array

    def _inferred_layouts(self) -> Sequence[Layout | None] | None:
        """A toolkit describes no outputs, so the shim does. It may take the call only with the
        defects of real devices, or as another SoC."""
        catalog = installed_catalog()
        attempts: list[dict[str, Any]] = [{}, {"quirks": list(catalog.quirks)}]
        for settings in attempts + [{"soc": soc} for soc in catalog.socs]:
            with configure(checks="off", profile=None, **settings), suppress(AclError):
                return calls.output_layouts(calls.plan(self._index, tuple(self._values))[0])
        return None

    def _allocate_outputs(self) -> None:
        written = [
            at
            for at, (param, given, _) in enumerate(self._operands)
            if param.direction == "out" or (param.direction == "inout" and given is not None)
        ]
        if all(self._operands[at][1] is not None for at in written):
            return
        layouts = self._inferred_layouts()
        if layouts is None:
            model = next((array for *_, array in self._operands if array is not None), np.empty(1))
            layouts = [(model.shape, model.dtype)] * len(written)
            warnings.warn(
                f"aclnn-py refuses this call of {self._op.symbol}, so it cannot describe the "
                "outputs. They are made like the first tensor, and the toolkit may refuse them "
                "for that. Give the outputs to be sure.",
                stacklevel=1,
            )
        for at, layout in zip(written, layouts, strict=True):
            param, given, _ = self._operands[at]
            if given is None and layout:
                self._operands[at] = param, None, np.zeros(*layout)

    def _call(self, launches: int) -> Outcome:
        present = [(param, array) for param, _, array in self._operands if array is not None]
        arrays = [
            a if calls.is_usable_in_place(a) else _arguments.usable_copy(a) for _, a in present
        ]
        buffers, views = _place(arrays)
        placed = iter(views)
        described = iter([None if a is None else next(placed) for *_, a in self._operands])
        arguments: dict[str, Any] = {}
        for param, value in zip(self._op.params, self._values, strict=True):
            if param.kind == "tensor":
                arguments[param.name] = next(described)
            elif param.kind == "tensor_list":
                arguments[param.name] = value and [next(described) for _ in value]
            else:
                arguments[param.name] = _attribute(param, value)
        outcome = self._runner(Call(self._op, arguments, buffers, launches=launches))
        if outcome.crash:
            raise RuntimeError(f"In {self._op.symbol}, {outcome.crash}.\n{outcome.message}")
        for status, phase in (outcome.phase1, 1), (outcome.phase2, 2), (outcome.sync, None):
            if status:
                raise error_type(status)(status, outcome.message, outcome.rule, phase)
        starts = np.cumsum([0, *map(len, buffers)])
        for (param, array), sent, view in zip(present, arrays, views, strict=True):
            if launches and param.direction != "in" and array.size:
                first = starts[view.buffer] + view.start + view.offset * sent.itemsize
                array[...] = np.ndarray(sent.shape, sent.dtype, outcome.memory, first, sent.strides)
        return outcome

    @property
    def output_layouts(self) -> list[Layout]:
        written = (array for param, _, array in self._operands if param.direction != "in")
        return [(array.shape, array.dtype) for array in written if array is not None]

    def _results(self, as_tensors: bool) -> Any:
        for _, given, _ in self._operands:
            if isinstance(given, Tensor):
                given._ready()
        shapes = self._call(launches=1).shapes
        results: dict[str, list[Any]] = {}
        for param, given, array in self._operands:
            result: Any = array
            if array is not None and (shape := shapes.get(param.name)) is not None:
                result = array.reshape(-1)[: math.prod(shape)].reshape(shape)
            elif isinstance(given, Tensor if as_tensors else np.ndarray):
                result = given
            if as_tensors and isinstance(result, np.ndarray) and param.direction != "in":
                result = borrow(result)
            results.setdefault(param.name, []).append(result)
        outputs = tuple(
            results.get(param.name, []) if param.kind == "tensor_list" else results[param.name][0]
            for param in self._op.params
            if param.direction != "in"
        )
        return outputs[0] if len(outputs) == 1 else outputs

    def run(self, stream: Stream | None = None) -> Any:
        """It always waits."""
        return self._results(as_tensors=True)

    def both_phases(self) -> Any:
        given = [operand for operand in self._operands if operand[0].direction != "out"]
        given.sort(key=lambda operand: operand[0].direction != "inout")
        return self._results(as_tensors=bool(given) and isinstance(given[0][1], Tensor))

    def make_repeatable(self) -> Self:
        return self

    def close(self) -> None:
        """Nothing is held on the device."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def redirecting_ops(runner: Runner) -> Iterator[None]:
    def both_phases(index: int, values: tuple[Any, ...], _stream: Stream | None) -> Any:
        return OtherPlan(runner, index, values).both_phases()

    with mock.patch.multiple(generated, _Plan=partial(OtherPlan, runner), _both_phases=both_phases):
        yield
