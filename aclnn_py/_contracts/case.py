"""One concrete call, and what must come of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aclnn_py._contracts.dtypes import Array, Shape
from aclnn_py._contracts.samples import Draw, Expectation
from aclnn_py._contracts.subject import Subject

# Large numbers in every dtype. They differ so that a copy that overruns both tensors shows.
INPUT_FILL, OUTPUT_FILL = b"\x6d", b"\x7b"

# A parameter's name, and a position in it if it is a list.
Place = tuple[str, int | None]


def place_name(place: Place) -> str:
    return place[0] if place[1] is None else f"{place[0]}[{place[1]}]"


@dataclass(slots=True)
class Tensor:
    dtype: str
    shape: Shape
    data: Array | None = None  # an output has none
    layout: str = "dense"
    format: str = "ND"
    is_pinned: bool = False  # the family chose its layout or format
    draw: Draw | None = None  # its range and traits, if the family left its values open
    over: tuple[Place, int] | None = None  # it lies over that input, so many elements on


@dataclass(slots=True)
class Scalar:
    dtype: str
    data: Array


@dataclass(slots=True)
class Result:
    """What a reference returns for an output when the bare values do not say enough."""

    values: Any
    dtype: str = ""  # the result's own, before any cast to the output
    scale: Any = None  # the magnitude at which the budget's ULP are measured, if larger
    slack: Any = None  # an absolute tolerance, on top of the budget
    ignore: Any = None  # true for elements that may hold anything
    any_nonfinite: Any = None  # true where either infinity or NaN may stand for another of them
    keep: Any = None  # true for elements of an in-place tensor that must keep their bytes
    capacity: Shape | None = None  # the room that a data-dependent output needs
    judge: Callable[[Array, Mapping[str, Any]], Any] | None = None  # in place of the comparison


class Refused(Exception):
    """A reference raises this, with rule ids, for a call that phase 1 must refuse."""


class Undefined(Exception):
    """A reference raises this, with the reason, for a call that may be refused or give anything."""


class Fault(Exception):
    """A reference raises this for data that must fault on the stream."""


@dataclass(slots=True)
class Case:
    subject: Subject
    dtype: str  # of the lead parameter
    arguments: dict[str, Any]
    expectation: Expectation = "runs"
    rules: tuple[str, ...] = ()
    results: dict[Place, Result] = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict)  # outputs that the family described
    contract: str = "values"  # the one that a wrong value breaks
    label: str = ""  # what was done to a plain call to get this one
    workspace_fill: int = 0xFF  # NaN in every floating dtype
    output_fill: bytes = OUTPUT_FILL
    launches: int = 1

    def tensors(self) -> Iterator[tuple[Place, Tensor]]:
        for name, value in self.arguments.items():
            if type(value) is Tensor:
                yield (name, None), value
            elif type(value) is list and value and type(value[0]) is Tensor:
                for position, member in enumerate(value):
                    yield (name, position), member

    def tensor(self, place: Place) -> Tensor:
        value = self.arguments[place[0]]
        found: Tensor = value if place[1] is None else value[place[1]]
        return found

    def with_tensors(self, tensors: Mapping[Place, Tensor], **changes: Any) -> "Case":
        arguments = dict(self.arguments)
        for (name, position), tensor in tensors.items():
            if position is None:
                arguments[name] = tensor
            else:
                members = arguments[name]
                arguments[name] = [*members[:position], tensor, *members[position + 1 :]]
        return replace(self, arguments=arguments, **changes)

    def with_data(self, change: Callable[[Array], Any]) -> "Case":
        tensors = {}
        for place, tensor in self.tensors():
            if tensor.data is not None:
                data = np.asarray(change(tensor.data))
                tensors[place] = replace(tensor, shape=data.shape, data=data)
        return self.with_tensors(tensors)

    def with_axes_cut(self, extent: int, kept: slice) -> "Case":
        """Axes of equal extent are usually tied to each other, so they are cut together."""
        return self.with_data(
            lambda data: data[tuple(kept if n == extent else slice(None) for n in data.shape)]
        )

    def size(self) -> int:
        return sum(1 + tensor.data.size for _, tensor in self.tensors() if tensor.data is not None)

    def dtypes(self) -> Iterator[tuple[str, str]]:
        """Each parameter that has a dtype, with it."""
        for name in self.subject.accepted:
            value: Any = self.arguments[name]
            for member in value if type(value) is list else [value]:
                if member is not None:
                    yield name, str(getattr(member, "dtype", member))

    def __repr__(self) -> str:
        parts = ", ".join(f"{name}={describe(value)}" for name, value in self.arguments.items())
        return f"{self.subject.op.symbol}({parts})"


def numbers_text(values: Array, limit: int = 8) -> str:
    shown = ", ".join(str(value) for value in values.flat[:limit])
    return f"{{{shown}{', ...' if values.size > limit else ''}}}"


def describe(value: Any) -> str:
    if isinstance(value, Tensor):
        words = [f"{value.dtype}{list(value.shape)}".replace(" ", "")]
        words += [word for word in (value.layout, value.format) if word not in ("dense", "ND")]
        if value.over:
            words.append(f"over {place_name(value.over[0])}+{value.over[1]}".removesuffix("+0"))
        if value.data is not None and value.data.size:
            words.append(numbers_text(value.data))
        return " ".join(words)
    if isinstance(value, Scalar):
        return f"{value.dtype} {value.data}"
    if isinstance(value, list):
        limit = 3 if value and isinstance(value[0], Tensor | Scalar) else 16
        more = [f"... {len(value)} in all"] if len(value) > limit else []
        return f"[{', '.join([*map(describe, value[:limit]), *more])}]"
    return "null" if value is None else repr(value) if isinstance(value, str) else str(value)
