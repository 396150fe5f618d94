"""What a family yields: calls of a root operator, whose dtypes and data are still open."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.dtypes import Array, Shape
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.catalog import SpecError
from aclnn_py._spec.operators import TENSOR_KINDS

Expectation = Literal["runs", "refused", "either", "faults"]

# Around the widths of vector registers, and of the tiles that kernels are likely to use.
TAIL_SIZES = (1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 129, 255, 257, 511, 513, 1025)


@dataclass(slots=True)
class Draw:
    """A tensor or a scalar. Without `values`, they are drawn once its dtype is known."""

    shape: Shape
    values: Array | None = None
    dtype: str = ""
    low: float | None = None
    high: float | None = None
    unbounded: bool = False  # structured values may lie outside low and high
    whole: bool = False
    nonzero: bool = False
    distinct: bool = False
    special: bool = False
    layout: str = ""
    format: str = ""


@dataclass(slots=True)
class Sample:
    arguments: dict[str, Any]
    expectation: Expectation = "runs"
    rules: tuple[str, ...] = ()
    is_always_run: bool = False
    is_shim_only: bool = False

    def refused(self, *rules: str) -> Self:
        """Phase 1 must refuse it, and the shim by one of these rules."""
        self.expectation, self.rules = "refused", rules
        return self

    def either(self, *rules: str) -> Self:
        """A refusal or the right value will do. With rules, the shim must refuse by one of them."""
        self.expectation, self.rules = "either", rules
        return self

    def faults(self) -> Self:
        """Both phases return 0, and the synchronise reports a fault."""
        self.expectation = "faults"
        return self

    def always(self) -> Self:
        """Runs in every dtype at every level, where other calls are sampled."""
        self.is_always_run = True
        return self

    def shim_only(self) -> Self:
        """It rests on a choice of ours, to which no other library is held."""
        self.is_shim_only = True
        return self


Samples = Iterator[Sample]


class Gen:
    """The one argument of a family, which is run once for each dtype of the lead parameter."""

    def __init__(self, subject: Subject, dtype: str, rng: np.random.Generator, deep: bool) -> None:
        self._subject = subject
        self._names = {p.name.lower(): p.name for p in (*subject.op.params, *subject.root.params)}
        self.name = subject.op.name
        self.root = subject.root.name
        self.inputs = subject.root_inputs
        self.constants = subject.op.constants
        self.options = subject.options
        self.soc = subject.soc
        self.dtype = dtype
        self.is_bool = dtypes.KIND[dtype] == dtypes.BOOL
        self.is_integer = dtypes.KIND[dtype] == dtypes.INTEGER
        self.is_float = dtypes.KIND[dtype] == dtypes.FLOAT
        self.is_complex = dtypes.KIND[dtype] == dtypes.COMPLEX
        self.deep = deep
        self.rng = rng
        self.random = random.Random(int(rng.integers(1 << 62)))

    def has(self, name: str) -> bool:
        return any(param.name.lower() == name.lower() for param in self._subject.root.params)

    def takes_tensor(self, name: str) -> bool:
        """False where this variant has a scalar, a number or a literal in that place."""
        param = self._subject.target(name)
        if param and self._subject.op.foreach and param.kind == "tensor":
            return False
        return param is not None and param.kind in TENSOR_KINDS

    def fixed(self, name: str, otherwise: Any) -> Any:
        """The literal or null that this variant passes there, if it does."""
        source = self._subject.sources[name]
        return otherwise if isinstance(source, str) else source

    def accepted(self, name: str) -> list[str]:
        param = self._subject.target(name)
        return self._subject.accepted.get(param.name, []) if param else []

    def call(self, /, *ordered: Any, **named: Any) -> Sample:
        """Takes the root's inputs in order, or any parameter by name in any letter case."""
        if len(ordered) > len(self.inputs):
            raise SpecError(f"{self.root} has {len(self.inputs)} inputs, not {len(ordered)}.")
        arguments = {param.name: value for param, value in zip(self.inputs, ordered, strict=False)}
        for name, value in named.items():
            if name.lower() not in self._names:
                raise SpecError(f"{self.root} has no parameter {name}.")
            arguments[self._names[name.lower()]] = value
        return Sample(arguments)

    def tensor(
        self,
        shape: Sequence[int] = (),
        low: float | None = None,
        high: float | None = None,
        *,
        dtype: str = "",
        **traits: Any,
    ) -> Draw:
        """Random values from low to high, inclusive. `traits` are the other fields of Draw."""
        return Draw(tuple(shape), None, dtype and dtypes.dtype_name(dtype), low, high, **traits)

    def scalar(self, low: float | None = None, high: float | None = None, **traits: Any) -> Draw:
        return self.tensor((), low, high, **traits)

    def index(self, shape: Sequence[int], extent: int, **traits: Any) -> Draw:
        """Valid indices into an axis of that extent."""
        return self.tensor(shape, 0, max(extent - 1, 0), whole=True, **traits)

    def values(self, values: Any, dtype: str = "", **traits: Any) -> Draw:
        """Given values, with a dtype or other traits. A bare array will do where there are none."""
        array = np.asarray(values)
        return Draw(array.shape, array, dtype and dtypes.dtype_name(dtype), **traits)

    def specials(self, extremes: bool = True) -> Array:
        return dtypes.special_values(self.dtype, extremes)

    def shape(self, rank: int, low: int = 1, high: int = 5) -> Shape:
        return tuple(self.random.randint(low, high) for _ in range(rank))

    def shapes(self, min_rank: int = 0, max_rank: int = 8, empty: bool = True) -> Iterator[Shape]:
        """One of each rank that matters, two with a long axis, and two that are empty."""
        for rank in (2, 1, 3, 0, 4, 5, 8):
            if min_rank <= rank <= max_rank:
                yield self.shape(rank, 2, 5) if rank < 4 else self.shape(rank, 1, 3 - rank // 8)
        rank = min(max(min_rank, 2), max_rank)
        if rank > 0:
            rest = self.shape(rank - 1, 2, 3)
            yield (*rest, self.random.choice(TAIL_SIZES[8:]))
            yield (self.random.choice(TAIL_SIZES[8:14]), *rest)
            if empty:
                yield from dict.fromkeys([(0, *rest), (*rest, 0)])

    def dims(self, shape: Sequence[int]) -> list[int]:
        """The first, a middle and the last axis, each counted from either end at random."""
        rank = max(len(shape), 1)
        axes = sorted({0, rank // 2, rank - 1})
        return [axis - rank * self.random.randrange(2) for axis in axes]

    def bad_dims(self, shape: Sequence[int]) -> list[int]:
        rank = max(len(shape), 1)
        return [rank, -rank - 1, 1 << 32, (1 << 63) - 1, -(1 << 63)]


def draw_values(draw: Draw, dtype: str, rng: np.random.Generator) -> Array:
    if draw.values is not None:
        return dtypes.convert(draw.values, dtype)
    kind = dtypes.KIND[dtype]
    is_whole = draw.whole or kind <= dtypes.INTEGER
    reach = 9 if is_whole else 4
    low = draw.low if draw.low is not None else min(-reach, (draw.high or 0) - reach)
    high = draw.high if draw.high is not None else max(reach, low + reach)
    if draw.distinct:
        values = _distinct(draw, dtype, rng, low, high)
    elif is_whole:
        least, most = dtypes.integer_range(dtype if kind <= dtypes.INTEGER else "INT64")
        low = min(max(-int(-low // 1), least), most)
        high = max(min(int(high // 1), most), low)
        wide = np.uint64 if high >= 1 << 63 else np.int64
        values = rng.integers(low, high, draw.shape, dtype=wide, endpoint=True)
    else:
        values = rng.uniform(low, high, draw.shape)
        if not draw.shape and high - low >= 1:  # so that a scalar is the same in any precision
            values = np.clip(np.rint(values * 4), np.ceil(low * 4), np.floor(high * 4)) / 4
        if kind == dtypes.COMPLEX:
            values = values + 1j * np.rint(rng.uniform(-8, 8, draw.shape)) / 4
    if draw.nonzero:
        values = np.where(values == 0, high or low, values)
    if draw.special:
        specials = rng.choice(dtypes.special_values(dtype, False), draw.shape)
        values = np.where(rng.random(draw.shape) < 0.25, specials, values)
    return np.asarray(values).astype(dtypes.NUMPY[dtype])


def _distinct(draw: Draw, dtype: str, rng: np.random.Generator, low: float, high: float) -> Array:
    count = int(np.prod(draw.shape))
    if draw.whole and draw.high is not None:
        return np.reshape(rng.choice(int(high - low) + 1, count, False) + int(low), draw.shape)
    order = rng.permutation(count).reshape(draw.shape)
    return order if dtypes.KIND[dtype] <= dtypes.INTEGER else (order - count // 2) / 4
