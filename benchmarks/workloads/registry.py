"""What a workload is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from benchmarks.data import DTYPES, LAYOUTS, Data
from benchmarks.driver import Call

# What should limit it at a large size: memory, arithmetic, or the arithmetic of a matrix product.
Bound = Literal["memory", "compute", "product"]
UNBROADCAST = LAYOUTS[:2]
CONTIGUOUS = LAYOUTS[:1]


@dataclass
class Work:
    calls: Sequence[Call]
    out: Tensor  # what is compared with the result of `torch`
    torch: Callable[[], Tensor]
    numpy: Callable[[], object] | None = None
    traffic: int | None = None  # the bytes that must move, if not each operand's once
    compared: Callable[[Tensor], Tensor] = lambda result: result


Builder = Callable[[Data], Work]


@dataclass(frozen=True)
class Workload:
    name: str
    family: str
    build: Builder
    bound: Bound
    layouts: Sequence[str]
    dtypes: Sequence[str]


WORKLOADS: dict[str, Workload] = {}


def workload(
    name: str, bound: Bound, layouts: Sequence[str] = UNBROADCAST, dtypes: Sequence[str] = DTYPES
) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        family = build.__module__.rpartition(".")[2]
        WORKLOADS[name] = Workload(name, family, build, bound, layouts, dtypes)
        return build

    return register
