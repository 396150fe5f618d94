"""Devices, streams, events and device memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from aclnn_py._library import check, fetch, ffi, lib
from aclnn_py._native import calls

current_device = calls.current_device


@contextmanager
def _keeping_context() -> Iterator[None]:
    current_device()
    context = fetch(lib.aclrtGetCurrentContext, "aclrtContext")
    try:
        yield
    finally:
        lib.aclrtSetCurrentContext(context)


def synchronize() -> None:
    """Waits for all work on the current device, and raises its fault if it has one."""
    current_device()
    check(lib.aclrtSynchronizeDevice())


def reset_device() -> None:
    """Finishes the current device's work and clears its fault. Tensors and streams stay valid."""
    with _keeping_context():
        device = current_device()
        check(lib.aclrtSetDevice(device))
        check(lib.aclrtResetDevice(device))


class Closing:
    """Owns something of the library's, until `close`, the end of a `with` or garbage collection."""

    _owner: object
    _is_closed = False

    def close(self) -> None:
        calls.release(self._owner)
        self._is_closed = True

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{type(self).__name__} objects cannot be copied or pickled.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Device:
    """`with Device(1):` makes that device current on this thread. Leaving resets it, as the end
    of a C program does, so a fault does not outlive the block."""

    def __init__(self, id: int = 0) -> None:
        self.id = id
        self._outer: list[Any] = []

    @staticmethod
    def count() -> int:
        return int(fetch(lib.aclrtGetDeviceCount, "uint32_t"))

    def memory_info(self) -> tuple[int, int]:
        """Its free and its total bytes."""
        sizes = ffi.new("size_t[2]")
        with _keeping_context():
            check(lib.aclrtSetDevice(self.id))
            check(lib.aclrtGetMemInfo(lib.ACL_HBM_MEM, sizes, sizes + 1))
        return sizes[0], sizes[1]

    def __enter__(self) -> Self:
        outer = ffi.new("aclrtContext *")
        lib.aclrtGetCurrentContext(outer)  # stays null if there is none
        check(lib.aclrtSetDevice(self.id))
        self._outer.append(outer[0])
        return self

    def __exit__(self, *_: object) -> None:
        lib.aclrtResetDevice(self.id)
        if outer := self._outer.pop():
            lib.aclrtSetCurrentContext(outer)

    def __repr__(self) -> str:
        return f"Device({self.id})"


class Stream(Closing):
    """A stream of the current device. `handle` is its aclrtStream."""

    def __init__(self) -> None:
        self._owner, self._address = calls.create_stream()
        self.handle: Any = ffi.cast("aclrtStream", self._address)
        self._workspace: NDArray[np.uint8] | None = None

    def _workspace_of(self, size: int) -> NDArray[np.uint8]:
        """Launches share one until the next synchronise: a free would wait for the device."""
        workspace = self._workspace
        if workspace is None or workspace.size < size:
            workspace = self._workspace = None
            workspace = self._workspace = calls.device_bytes(size)
        return workspace

    def synchronize(self) -> None:
        """Waits for its work, and raises the device's fault if it has one."""
        status = lib.aclrtSynchronizeStream(self.handle)
        self._workspace = None
        check(status)

    def query(self) -> bool:
        """Whether all its work is done."""
        status = ffi.new("aclrtStreamStatus *")
        check(lib.aclrtStreamQuery(self.handle, status))
        return bool(status[0] == lib.ACL_STREAM_STATUS_COMPLETE)

    def wait(self, event: "Event") -> None:
        """Makes its later work wait for the event."""
        check(lib.aclrtStreamWaitEvent(self.handle, event.handle))

    def close(self) -> None:
        super().close()
        self._workspace = None


class Event(Closing):
    """A point in a stream's work. `handle` is its aclrtEvent."""

    def __init__(self) -> None:
        self._owner, address = calls.create_event()
        self.handle: Any = ffi.cast("aclrtEvent", address)

    def record(self, stream: Stream | None = None) -> Self:
        check(lib.aclrtRecordEvent(self.handle, stream.handle if stream else ffi.NULL))
        return self

    def synchronize(self) -> None:
        check(lib.aclrtSynchronizeEvent(self.handle))

    def query(self) -> bool:
        """Whether its stream has reached it."""
        status = ffi.new("aclrtEventRecordedStatus *")
        check(lib.aclrtQueryEventStatus(self.handle, status))
        return bool(status[0] == lib.ACL_EVENT_RECORDED_STATUS_COMPLETE)

    def elapsed_ms(self, later: "Event") -> float:
        return float(fetch(lib.aclrtEventElapsedTime, "float", self.handle, later.handle))


@contextmanager
def on_device(device: int) -> Iterator[None]:
    """Unlike leaving a `Device`, leaving this resets nothing."""
    with _keeping_context():
        if device != current_device():
            check(lib.aclrtSetDevice(device))
        yield


def synchronize_null_stream(device: int) -> None:
    if device == current_device():
        check(lib.aclrtSynchronizeStream(ffi.NULL))
    else:
        with on_device(device):
            check(lib.aclrtSynchronizeStream(ffi.NULL))
