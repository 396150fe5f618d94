from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aclnn_py._runtime import Stream

def connect(helpers: ModuleType, tensor: type, storage: type, borrow: object, /) -> None:
    """Must come before anything that takes an array."""

def both_phases(operator: int, values: tuple[Any, ...], stream: Stream | None, /) -> Any: ...
def plan(operator: int, values: tuple[Any, ...], /) -> tuple[object, int]:
    """The owner of an accepted call, for the next three functions, and its workspace size."""

def output_layouts(call: object, /) -> list[tuple[tuple[int, ...], np.dtype[Any]] | None]:
    """None stands for an output that was left out, and that phase 1 did not ask for."""

def make_repeatable(call: object, /) -> None: ...
def run(call: object, stream: Stream | None, /) -> Any: ...
def release(owner: object, /) -> None:
    """What an owner does by itself when it is collected, or after the interpreter has ended."""

def create_stream() -> tuple[object, int]:
    """The owner and the handle, as from the next two functions."""

def create_event() -> tuple[object, int]: ...
def describe(array: NDArray[Any], /) -> tuple[object, int]:
    """A new aclTensor of the array's memory."""

def lend(array: NDArray[Any], /) -> object:
    """The owner of a loan of its memory. Its release finishes the work that touches the array."""

def is_usable_in_place(array: NDArray[Any], /) -> bool: ...
def current_device() -> int:
    """A thread that has set no device gets device 0."""

def device_bytes(size: int, /) -> NDArray[np.uint8]:
    """New memory of the current device, which is freed with the last view of it."""

def report_leaks() -> None:
    """Those since aclshimMarkLeaks, apart from what has an owner."""
