"""Python values as the arguments of a phase 1."""

import operator
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aclnn_py import _dlpack
from aclnn_py._dtypes import code_of, dtype_of_code
from aclnn_py._heap import delete_array
from aclnn_py._library import check, created, ffi, lib
from aclnn_py._tensor import Tensor, borrow, describe, empty, is_usable_in_place, usable_copy

ScalarLike: TypeAlias = complex | np.generic

_ARRAYS = {"int_array": "IntArray", "float_array": "FloatArray", "bool_array": "BoolArray"}
_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "integer": operator.index,
    "unsigned": operator.index,
    "boolean": bool,
    "real": float,
    "dtype": code_of,
}


class Operand:
    """One tensor of a call. Until it is allocated, an output that was left out has none."""

    def __init__(self, value: Any, is_written: bool, index: int) -> None:
        self.index = index  # among all the call's tensors
        self.given = value
        self.tensor: Tensor | None = None
        self.copied_from: NDArray[Any] | None = None
        if value is None:
            self.handle = created(lib.aclshimCreateOutputTensor())
            return
        if not isinstance(value, Tensor):
            array = _dlpack.as_array(value)
            if not is_usable_in_place(array):
                self.copied_from, array = array, usable_copy(array)
            value = borrow(array)
        target = value._view if self.copied_from is None else self.copied_from
        if is_written and not target.flags.writeable:
            raise ValueError("It is read-only, and the operator writes to it.")
        self.tensor = value
        self.handle = describe(value._view)

    def _read_dims(self, getter: Any) -> tuple[int, ...]:
        dims, rank = ffi.new("int64_t **"), ffi.new("uint64_t *")
        check(getter(self.handle, dims, rank))
        values = tuple(dims[0][0 : rank[0]])
        delete_array(int(ffi.cast("uintptr_t", dims[0])))
        return values

    def _dtype_code(self) -> int:
        code = ffi.new("aclDataType *")
        check(lib.aclGetDataType(self.handle, code))
        return int(code[0])

    def is_unwanted(self) -> bool:
        """After phase 1: whether it is an output that was left out, and not asked for."""
        return self.tensor is None and self._dtype_code() == lib.ACL_DT_UNDEFINED

    def layout(self) -> tuple[tuple[int, ...], np.dtype[Any]]:
        return self._read_dims(lib.aclGetViewShape), dtype_of_code(self._dtype_code())

    def allocate(self, executor: Any, on_device: bool) -> Tensor:
        if self.tensor is None:
            shape, dtype = self.layout()
            tensor = empty(shape, dtype) if on_device else borrow(np.empty(shape, dtype))
            address = ffi.cast("void *", tensor.address)
            check(lib.aclSetTensorAddr(executor, self.index, self.handle, address))
            self.tensor = tensor
        return self.tensor

    def trimmed(self, tensor: Tensor) -> Tensor:
        """The part of a data-dependent output that phase 2 filled."""
        shape = self._read_dims(lib.aclGetViewShape)
        steps = [
            stride * tensor.dtype.itemsize for stride in self._read_dims(lib.aclGetViewStrides)
        ]
        as_bytes = tensor._view.view(f"V{tensor.dtype.itemsize}")  # as_strided knows no bfloat16
        view = np.lib.stride_tricks.as_strided(as_bytes, shape, steps).view(tensor.dtype)
        return Tensor(view, tensor._storage)


def _destroy_all(owned: list[tuple[Any, Any]]) -> None:
    for destroy, handle in owned:
        destroy(handle)


class Arguments:
    """Converts a call's arguments one by one, and owns their descriptors."""

    def __init__(self) -> None:
        self.operands: list[Operand] = []
        self._owned: list[tuple[Any, Any]] = []
        self.close = weakref.finalize(self, _destroy_all, self._owned)

    def _own(self, kind: str, handle: Any) -> Any:
        self._owned.append((getattr(lib, f"aclDestroy{kind}"), created(handle)))
        return handle

    def _tensor(self, value: Any, direction: str) -> Any:
        if value is None and direction != "out":
            return ffi.NULL
        self.operands.append(Operand(value, direction != "in", len(self.operands)))
        return self._own("Tensor", self.operands[-1].handle)

    def _scalar(self, value: Any) -> Any:
        array = usable_copy(np.asarray(value))
        if array.ndim > 0 or array.dtype.kind in "OSU":
            raise TypeError(f"{value!r} is no number that an aclScalar can hold.")
        pointer = ffi.cast("void *", array.ctypes.data)
        return self._own("Scalar", lib.aclCreateScalar(pointer, code_of(array.dtype)))

    def _list(self, kind: str, values: Any, convert: Callable[[Any], Any]) -> Any:
        first = len(self._owned)
        members = [convert(value) for value in values]
        handle = created(getattr(lib, f"aclCreate{kind}")(members, len(members)))
        del self._owned[first:]  # a list owns its members
        return self._own(kind, handle)

    def convert(self, value: Any, kind: str, direction: str) -> Any:
        if kind == "tensor":
            return self._tensor(value, direction)
        if kind in _NUMBERS:
            return _NUMBERS[kind](value)
        if value is None:
            return ffi.NULL
        if kind == "scalar":
            return self._scalar(value)
        if kind == "string":
            return str(value).encode()
        if kind == "tensor_list":
            return self._list("TensorList", value, lambda member: self._tensor(member, direction))
        if kind == "scalar_list":
            return self._list("ScalarList", value, self._scalar)
        items = np.atleast_1d(np.asarray(value, object)).tolist()
        return self._own(
            _ARRAYS[kind], getattr(lib, f"aclCreate{_ARRAYS[kind]}")(items, len(items))
        )
