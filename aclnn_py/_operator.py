"""The two phases of an operator. The build makes a subclass of Operator for each spec."""

from typing import Any, Generic, TypeVar

import numpy as np

from aclnn_py._native import calls
from aclnn_py._runtime import Closing, Stream

Result = TypeVar("Result")


class Plan(Closing, Generic[Result]):
    """What phase 1 accepted: an executor, and the `workspace_size` that it asks for."""

    def __init__(self, _operator: int, _values: tuple[Any, ...]) -> None:
        self._owner, self.workspace_size = calls.plan(_operator, _values)

    @property
    def output_layouts(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and dtype of each output. Nothing is allocated for them until `run`."""
        return [layout for layout in calls.output_layouts(self._owner) if layout]

    def make_repeatable(self) -> "Plan[Result]":
        """Lets `run` be called again, on the same memory. Otherwise it uses the executor up."""
        calls.make_repeatable(self._owner)
        return self

    def run(self, stream: Stream | None = None) -> Result:
        """Phase 2. Returns the output, or a tuple of several, without waiting for the stream."""
        result: Result = calls.run(self._owner, stream)
        return result


class Operator:
    """Call it to run both phases, or call `plan` for the first.

    If the first tensor argument is a Tensor, so are the results, and the call does not wait.
    Otherwise it waits and returns arrays. An output that is left out is allocated.
    """

    def __init__(self, symbol: str) -> None:
        self.symbol = symbol

    def __repr__(self) -> str:
        return f"<operator {self.symbol}>"
