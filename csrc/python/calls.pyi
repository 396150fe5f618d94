from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aclnn_py._runtime import Stream

def connect(helpers: ModuleType, tensor: type, storage: type, borrow: object, /) -> None:
    """Must come before anything that takes an array."""

def both_phases(operator: int, values: tuple[Any, ...], stream: Stream | None, /) -> Any: ...
def plan(operator: int, values: tuple[Any, ...], /) -> tuple[object, int]:
    """A call that phase 1 accepted, for the next four functions, and its workspace size."""

def output_layouts(call: object, /) -> list[tuple[tuple[int, ...], np.dtype[Any]]]: ...
def make_repeatable(call: object, /) -> None: ...
def run(call: object, stream: Stream | None, /) -> Any: ...
def close(call: object, /) -> None: ...
def describe(array: NDArray[Any], /) -> int:
    """A new aclTensor of the array's memory."""

def is_usable_in_place(array: NDArray[Any], /) -> bool: ...
def current_device() -> int:
    """A thread that has set no device gets device 0."""

def device_bytes(size: int, /) -> NDArray[np.uint8]:
    """New memory of the current device, which is freed with the last view of it."""

def free_device_arrays() -> None: ...
