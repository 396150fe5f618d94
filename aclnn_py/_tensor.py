"""Tensors: NumPy views of memory that the library knows."""

import ctypes
import math
import operator
import weakref
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from aclnn_py import _arguments, _dlpack
from aclnn_py._dtypes import code_of, dtype_of_code
from aclnn_py._library import check, ffi, lib
from aclnn_py._native import calls
from aclnn_py._runtime import Stream, current_device, on_device, synchronize_null_stream


class Storage:
    """What the views of one buffer share."""

    loan: object = None
    is_exposed = False  # whether work that goes through none of these views can reach it
    _earlier_streams: "weakref.WeakSet[Stream] | None" = None  # a stream's end finishes its work
    _earlier_devices: frozenset[int] = frozenset()

    def __init__(self) -> None:
        self.device = current_device()
        # The stream of the latest launch that wrote to it. A device stands for its null stream.
        self.writer: Stream | int | None = None
        self.workspace: object = None  # that launch's, if its stream is a null one

    def remember_writer(self) -> None:
        """Another stream is about to take its place."""
        if isinstance(self.writer, int):
            self._earlier_devices |= {self.writer}
        elif self.writer is not None:
            if self._earlier_streams is None:
                self._earlier_streams = weakref.WeakSet()
            self._earlier_streams.add(self.writer)

    def wait_for_writers(self) -> None:
        for writer in (*self._earlier_devices, *(self._earlier_streams or ()), self.writer):
            if isinstance(writer, Stream) and not writer._is_closed:
                writer.synchronize()
            else:  # even with nothing to wait for, this raises the device's fault
                synchronize_null_stream(writer if isinstance(writer, int) else self.device)


class Tensor:
    """A view of device memory. `tensor`, `empty`, `from_dlpack` and operators make them.

    Reading one, by `numpy()`, `np.asarray` or DLPack, first waits for the launches that write it.
    """

    def __init__(self, _view: NDArray[Any], _storage: Storage) -> None:
        self._contents: tuple[NDArray[Any], Storage] | None = _view, _storage
        self._handle: Any = None

    def _open(self) -> tuple[NDArray[Any], Storage]:
        if self._contents is None:
            raise ValueError("The tensor is closed.")
        return self._contents

    @property
    def _view(self) -> NDArray[Any]:
        return self._open()[0]

    @property
    def _storage(self) -> Storage:
        return self._open()[1]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._view.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements, as aclnn counts them."""
        return tuple(stride // self._view.itemsize for stride in self._view.strides)

    @property
    def device(self) -> int:
        return self._storage.device

    @property
    def address(self) -> int:
        """Of its first element."""
        self._storage.is_exposed = True
        return int(self._view.ctypes.data)

    @property
    def handle(self) -> Any:
        """An aclTensor for raw cffi calls, valid while this tensor lives. Do not destroy it."""
        if self._handle is None:
            self._storage.is_exposed = True
            self._handle_owner, address = calls.describe(self._view)
            self._handle = ffi.cast("aclTensor *", address)
        return self._handle

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        """Lets it stand for its handle in a ctypes call. Without argtypes, an int would be cut."""
        return ctypes.c_void_p(int(ffi.cast("uintptr_t", self.handle)))

    def view(self, dtype: DTypeLike) -> "Tensor":
        """The same bytes as another dtype."""
        return Tensor(self._view.view(dtype_of_code(code_of(dtype))), self._storage)

    def reshape(self, shape: int | Sequence[int]) -> "Tensor":
        """A view; raises ValueError if only a copy could have that shape."""
        return Tensor(self._view.reshape(shape, copy=False), self._storage)

    def transpose(self, *axes: int) -> "Tensor":
        return Tensor(self._view.transpose(*axes), self._storage)

    def __getitem__(self, key: Any) -> "Tensor":
        """A view by integers, slices, None and an ellipsis."""
        parts = key if isinstance(key, tuple) else (key,)
        for part in parts:
            is_integer = isinstance(part, int | np.integer) and not isinstance(part, bool)
            if not (is_integer or isinstance(part, slice) or part is None or part is ...):
                raise TypeError(f"A {type(part).__name__} gives no view. Use an index operator.")
        return Tensor(self._view[parts if ... in parts else (*parts, ...)], self._storage)

    def _ready(self) -> NDArray[Any]:
        view, storage = self._open()
        if storage.is_exposed:
            calls.lend(view)  # returned at once, which finishes whatever touches it
        storage.wait_for_writers()
        return view.view()

    def _shared(self) -> NDArray[Any]:
        """The host may write through it unseen, and a loan makes memory count as written."""
        self._storage.is_exposed = True
        return self._ready()

    def numpy(self) -> NDArray[Any]:
        """A copy on the host. `np.asarray(tensor)` shares the memory instead."""
        return self._ready().copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._shared(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return _dlpack.export(self._shared(), **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return 1, 0  # the CPU

    def __bool__(self) -> bool:
        """A single bool is read, so that `if ops.any(x):` means what it says. Any other tensor is
        true, and waits for nothing."""
        return self.dtype != np.bool or self._view.size != 1 or bool(self._ready())

    def __copy__(self) -> "Tensor":
        return Tensor(*self._open())

    def __deepcopy__(self, _memo: object) -> "Tensor":
        with on_device(self.device):
            return tensor(self._ready())

    def __reduce__(self) -> tuple[Any, ...]:
        """It is unpickled on the device that is current then."""
        return tensor, (self.numpy(),)

    def close(self) -> None:
        """Lets go of the memory, which is freed once no other view of it is left."""
        if self._handle is not None:
            calls.release(self._handle_owner)
        self._contents = self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self._contents is None:
            return "Tensor(closed)"
        return f"Tensor(shape={self.shape}, dtype={self.dtype}, device={self.device})"


TensorLike: TypeAlias = Tensor | ArrayLike


def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> Tensor:
    """A dense tensor on the current device, with whatever bytes its memory held."""
    dims = tuple(map(operator.index, [shape] if isinstance(shape, int | np.integer) else shape))
    if min(dims, default=0) < 0:
        raise ValueError(f"The shape {dims} has a negative extent.")
    element = dtype_of_code(code_of(dtype))
    memory = calls.device_bytes(min(math.prod(dims) * element.itemsize, 2**63))
    return Tensor(memory.view(element).reshape(dims), Storage())


def tensor(values: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A dense copy on the current device. It converts, and refuses, as `np.asarray` does."""
    wanted = None if dtype is None else dtype_of_code(code_of(dtype))
    array = _dlpack.as_array(values, wanted)
    element = dtype_of_code(code_of(array.dtype))
    array = np.asarray(array, element, order="C")
    copy = empty(array.shape, element)
    target, source = (ffi.cast("void *", side.ctypes.data) for side in (copy._view, array))
    size = array.nbytes
    check(lib.aclrtMemcpy(target, size, source, size, lib.ACL_MEMCPY_DEFAULT))
    return copy


def borrow(array: NDArray[Any]) -> Tensor:
    """The array's own memory, registered as device memory while the tensor lives."""
    code_of(array.dtype)
    storage = Storage()
    storage.loan, storage.is_exposed = calls.lend(array), True
    return Tensor(array, storage)


def from_dlpack(source: Any) -> Tensor:
    """Shares the memory of an array, a PyTorch CPU tensor or the like. Nothing is copied."""
    array = _dlpack.shared_array(source)
    if not calls.is_usable_in_place(array):
        raise ValueError("The array is unaligned or byte-swapped. aclnn_py.tensor() copies it.")
    return borrow(array)


calls.connect(_arguments, Tensor, Storage, borrow)
