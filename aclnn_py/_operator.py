"""The two phases of an operator. The build makes a subclass of Operator for each spec."""

import weakref
from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from aclnn_py._arguments import Arguments, Operand
from aclnn_py._library import check, ffi, lib
from aclnn_py._runtime import Closing, NullStream, Stream
from aclnn_py._tensor import Tensor

Result = TypeVar("Result")


class _Output(NamedTuple):
    operands: list[Operand]
    is_list: bool
    is_data_dependent: bool


class Plan(Closing, Generic[Result]):
    """What phase 1 accepted: an executor, and the `workspace_size` that it asks for."""

    def __init__(self, _operator: "Operator", _values: Sequence[Any]) -> None:
        self._launch = getattr(lib, _operator.symbol)
        self._arguments = arguments = Arguments()
        self._outputs: list[_Output] = []
        self._is_repeatable = False
        converted = []
        for (name, kind, direction, trimmed), value in zip(_operator._params, _values, strict=True):
            first = len(arguments.operands)
            try:
                converted.append(arguments.convert(value, kind, direction))
            except (TypeError, ValueError, OverflowError) as error:
                error.add_note(f"In the argument {name} of {_operator.symbol}.")
                raise
            if direction != "in":
                self._outputs.append(_Output(arguments.operands[first:], kind != "tensor", trimmed))
        size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
        check(getattr(lib, f"{_operator.symbol}GetWorkspaceSize")(*converted, size, executor), 1)
        for output in self._outputs:
            output.operands[:] = [each for each in output.operands if not each.is_unwanted()]
        self.workspace_size: int = size[0]
        self._executor = executor[0]
        self._release = weakref.finalize(self, lib.aclDestroyAclOpExecutor, self._executor)

    @property
    def output_layouts(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and dtype of each output. Nothing is allocated for them until `run`."""
        return [operand.layout() for output in self._outputs for operand in output.operands]

    def make_repeatable(self) -> "Plan[Result]":
        """Lets `run` be called again, on the same memory. Otherwise it uses the executor up."""
        check(lib.aclSetAclOpExecutorRepeatable(self._executor))
        self._is_repeatable = True
        return self

    def run(self, stream: Stream | None = None) -> Result:
        """Phase 2. Returns the output, or a tuple of several, without waiting for the stream."""
        result: Result = self._run(stream or NullStream(), as_arrays=False)
        return result

    def _run(self, stream: Stream, as_arrays: bool) -> Any:
        written = [operand for output in self._outputs for operand in output.operands]
        tensors = [operand.allocate(self._executor, not as_arrays) for operand in written]
        size = self.workspace_size
        workspace = stream._workspace_of(size) if size else None
        pointer = workspace.pointer if workspace else ffi.NULL
        status = self._launch(pointer, size, self._executor, stream.handle)
        # A fault or a replayed defect comes after the executor has been used up.
        if not self._is_repeatable and status not in (161001, 161002, 107002, 207001):
            self._release.detach()
        check(status, 2)
        for tensor in tensors:
            tensor._storage.writer = stream
        if as_arrays or any(operand.copied_from is not None for operand in written):
            stream.synchronize()
        results = [_result_of(output, as_arrays) for output in self._outputs]
        return results[0] if len(results) == 1 else tuple(results)

    def close(self) -> None:
        super().close()
        self._arguments.close()


def _finished(operand: Operand, is_data_dependent: bool, as_array: bool) -> Any:
    tensor = operand.tensor
    assert tensor is not None
    if operand.copied_from is not None:
        operand.copied_from[...] = tensor._view
    if is_data_dependent:
        tensor = operand.trimmed(tensor)
    elif as_array and isinstance(operand.given, np.ndarray):
        return operand.given
    return tensor._view if as_array else tensor


def _result_of(output: _Output, as_arrays: bool) -> Any:
    members = [_finished(each, output.is_data_dependent, as_arrays) for each in output.operands]
    return members if output.is_list else members[0] if members else None


class Operator:
    """Call it to run both phases, or call `plan` for the first.

    If the first tensor argument is a Tensor, so are the results, and the call does not wait.
    Otherwise it waits and returns arrays. An output that is left out is allocated.
    """

    def __init__(
        self, symbol: str, _params: Sequence[tuple[str, str, str, bool]], _leader: int | None
    ) -> None:
        self.symbol = symbol
        self._params = _params
        self._leader = _leader

    def _plan(self, values: Sequence[Any]) -> Plan[Any]:
        return Plan(self, values)

    def _call(self, values: Sequence[Any], stream: Stream | None) -> Any:
        leader = None if self._leader is None else values[self._leader]
        if isinstance(leader, list | tuple) and leader:
            leader = leader[0]
        with self._plan(values) as plan:
            return plan._run(stream or NullStream(), as_arrays=not isinstance(leader, Tensor))

    def __repr__(self) -> str:
        return f"<operator {self.symbol}>"
