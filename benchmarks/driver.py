"""Calls operators as a C program does: phase 1 and phase 2 on ready descriptors."""

import ctypes
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only
from torch.utils.dlpack import from_dlpack

import aclnn_py as aclnn
from aclnn_py import ffi, lib
from aclnn_py._dtypes import code_of
from aclnn_py._spec.operators import Operator, installed_operators, snake_case
from benchmarks.timing import Candidate, repeating

Call = tuple[Any, ...]  # an operator's name, and its arguments

_FORMATS = {3: lib.ACL_FORMAT_NCL, 4: lib.ACL_FORMAT_NCHW, 5: lib.ACL_FORMAT_NCDHW}
_REPEAT = """
#include <stdbool.h>
#include "acl/acl.h"
typedef union { int64_t integer; double real; } Value;
typedef int Phases(const Value *values, void *workspace, aclrtStream stream);
typedef struct {
    Phases **steps;
    Value **values;
    void *workspace;
    aclrtStream stream;
    int64_t count;
} Calls;
int repeat(const Calls *calls, int64_t times, bool waits) {
    int status = 0;
    for (int64_t time = 0; time < times && !status; time++) {
        for (int64_t i = 0; i < calls->count && !status; i++)
            status = calls->steps[i](calls->values[i], calls->workspace, calls->stream);
        if (waits && !status)
            status = aclrtSynchronizeStream(calls->stream);
    }
    return status;
}
int once(const Calls *calls) { return repeat(calls, 1, true); }
"""


class _Value(ctypes.Union):
    _fields_ = (("integer", ctypes.c_int64), ("real", ctypes.c_double))


def _phases(op: Operator) -> str:
    arguments = "".join(
        f"({param.ctype})values[{i}].{'real' if param.kind == 'real' else 'integer'}, "
        for i, param in enumerate(op.params)
    )
    return f"""
        #include "{op.include}"
        int phases(const Value *values, void *workspace, aclrtStream stream) {{
            uint64_t size;
            aclOpExecutor *executor;
            int status = {op.symbol}GetWorkspaceSize({arguments}&size, &executor);
            return status ? status : {op.symbol}(workspace, size, executor, stream);
        }}"""


@cache
def _compiled(name: str) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library, home = f"{folder}/driver.so", aclnn.home()
        flags = ["-O2", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib64"]
        command = ["cc", *flags, "-xc", "-", "-o", library, "-lopapi", "-lascendcl"]
        source = _REPEAT + _phases(installed_operators()[name])
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library)


def _function(operator: str, name: str, parameters: str) -> Any:
    address = ctypes.cast(_compiled(operator)[name], ctypes.c_void_p).value
    return ffi.cast(f"int (*)({parameters})", address)


@cache
def _workspace() -> aclnn.Tensor:
    return aclnn.empty(2 << 30, np.uint8)


def _address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _dtype_code(dtype: torch.dtype) -> int:
    return code_of(str(dtype).removeprefix("torch."))


def _description(tensor: torch.Tensor) -> tuple[Any, ...]:
    shape, strides, rank = tuple(tensor.shape), tensor.stride(), tensor.ndim
    span = 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    dtype, tag = _dtype_code(tensor.dtype), _FORMATS.get(rank, lib.ACL_FORMAT_ND)
    data = ffi.cast("void *", tensor.data_ptr())
    return shape, rank, dtype, strides, 0, tag, [span], 1, data


def _scalar(value: float) -> Any:
    if isinstance(value, int):
        return lib.aclCreateScalar(ffi.new("int64_t *", value), lib.ACL_INT64)
    return lib.aclCreateScalar(ffi.new("double *", value), lib.ACL_DOUBLE)


def in_aclnn(name: str, *ordered: Any, **named: Any) -> list[Any]:
    """An operator's outputs and updated inputs, in the order of its parameters."""
    ordered, named = tree_map_only(
        torch.dtype, lambda d: str(d).removeprefix("torch."), (ordered, named)
    )
    result = getattr(aclnn.ops, snake_case(name))(
        *ordered, **{snake_case(key): value for key, value in named.items()}
    )

    def convert(value: Any) -> Any:
        if isinstance(value, list):
            return [convert(member) for member in value]
        return (
            value
            if value is None or isinstance(value, torch.Tensor)
            else from_dlpack(aclnn.tensor(value))
        )

    return [convert(each) for each in (result if isinstance(result, tuple) else [result])]


class Program(ExitStack):
    """Some calls, one after another. It owns their descriptors."""

    def __init__(self, calls: Sequence[Call]) -> None:
        super().__init__()
        self.stream = self.enter_context(aclnn.Stream())
        self.workspace_size = 0
        self._shrinking: list[tuple[Any, ...]] = []
        self._values = [self._bind(*call) for call in calls]
        steps = [ctypes.cast(_compiled(call[0]).phases, ctypes.c_void_p) for call in calls]
        self._tables = [
            (ctypes.c_void_p * len(calls))(*addresses)
            for addresses in (steps, map(ctypes.addressof, self._values))
        ]
        places = *map(ctypes.addressof, self._tables), _workspace().address
        self._calls = ffi.new("uintptr_t[]", [*places, _address(self.stream.handle), len(calls)])
        self._repeat = _function(calls[0][0], "repeat", "void *, int64_t, bool")
        # One argument, through cffi: a call through ctypes takes as long as a small launch.
        self.once = partial(_function(calls[0][0], "once", "void *"), self._calls)

    def _owned(self, kind: str, handle: Any) -> Any:
        self.callback(getattr(lib, f"aclDestroy{kind}"), handle)
        return handle

    def _convert(self, kind: str, value: Any) -> Any:
        if value is None:
            return ffi.NULL
        match kind:
            case "tensor":
                return self._owned("Tensor", lib.aclCreateTensor(*_description(value)))
            case "tensor_list":
                members = [lib.aclCreateTensor(*_description(member)) for member in value]
                return self._owned("TensorList", lib.aclCreateTensorList(members, len(members)))
            case "scalar":
                return self._owned("Scalar", _scalar(value))
            case "scalar_list":
                members = [_scalar(member) for member in value]
                return self._owned("ScalarList", lib.aclCreateScalarList(members, len(members)))
            case "int_array":
                return self._owned("IntArray", lib.aclCreateIntArray(value, len(value)))
            case "bool_array":
                return self._owned("BoolArray", lib.aclCreateBoolArray(value, len(value)))
            case "string":
                text = ffi.new("char[]", value.encode())
                self.callback(ffi.release, text)
                return text
        return _dtype_code(value) if kind == "dtype" else value

    def _bind(self, name: str, *arguments: Any) -> ctypes.Array[_Value]:
        op = installed_operators()[name]
        given = [self._convert(p.kind, each) for p, each in zip(op.params, arguments, strict=True)]
        for param, handle, tensor in zip(op.params, given, arguments, strict=True):
            if param.data_dependent:
                self._shrinking.append((handle, *_description(tensor)))
        size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
        aclnn.check(getattr(lib, f"{op.symbol}GetWorkspaceSize")(*given, size, executor))
        aclnn.check(lib.aclDestroyAclOpExecutor(executor[0]))
        self.workspace_size = max(self.workspace_size, size[0])
        values = (_Value * len(given))()
        for value, param, each in zip(values, op.params, given, strict=True):
            if param.kind == "real":
                value.real = each
            else:
                value.integer = _address(each) if isinstance(each, ffi.CData) else each
        return values

    def restore_shapes(self) -> None:
        """Phase 2 cuts an output whose shape depends on the data."""
        for arguments in self._shrinking:
            aclnn.check(lib.aclInitTensor(*arguments))

    def captured(self) -> Candidate:
        """The same calls as a graph."""
        graph, stream = ffi.new("aclmdlRI *"), self.stream.handle
        aclnn.check(lib.aclmdlRICaptureBegin(stream, lib.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL))
        self.run(waits=False)
        aclnn.check(lib.aclmdlRICaptureEnd(stream, graph))
        self.callback(lib.aclmdlRIDestroy, graph[0])

        def replay() -> None:
            aclnn.check(lib.aclmdlRIExecuteAsync(graph[0], stream))
            self.stream.synchronize()

        return repeating(replay)

    def run(self, times: int = 1, waits: bool = True) -> None:
        """Each time ends with a synchronise, if it waits."""
        aclnn.check(self._repeat(self._calls, times, waits))
