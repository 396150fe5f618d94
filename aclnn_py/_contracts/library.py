"""Makes calls on any aclnn library, through its public functions and ctypes."""

import copy
import ctypes
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from aclnn_py._contracts.call import Call, ScalarValue, TensorView
from aclnn_py._contracts.dtypes import CODE, Shape
from aclnn_py._contracts.ranks import MOST_RANKS, Seat, call_of_rank, seat_of, takes_group
from aclnn_py._heap import delete_array
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import Operator, Param

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
REPEATED_INIT = 100002
WORKSPACE_GUARD = 512

# The kinds of argument that are objects: their name in the C API, and the code of their items.
OBJECTS = {
    "tensor": ("Tensor", ""),
    "scalar": ("Scalar", ""),
    "tensor_list": ("TensorList", "P"),
    "scalar_list": ("ScalarList", "P"),
    "int_array": ("IntArray", "q"),
    "float_array": ("FloatArray", "f"),
    "bool_array": ("BoolArray", "?"),
}
_BY_VALUE: dict[str, Any] = {
    "char *": c_char_p,
    "bool": ctypes.c_bool,
    "double": ctypes.c_double,
    "float": ctypes.c_float,
    "int64_t": c_int64,
    "uint64_t": c_uint64,
    "int8_t": ctypes.c_int8,
}
_P = c_void_p
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_int, _P),
    "aclnnInit": (c_int, _P),
    "aclrtSetDevice": (c_int, c_int),
    "aclrtResetDevice": (c_int, c_int),
    "aclrtCreateStream": (c_int, _P),
    "aclrtDestroyStream": (c_int, _P),
    "aclrtSynchronizeStream": (c_int, _P),
    "aclrtMalloc": (c_int, _P, c_size_t, c_int),
    "aclrtFree": (c_int, _P),
    "aclrtMemcpy": (c_int, _P, c_size_t, _P, c_size_t, c_int),
    "aclrtMemset": (c_int, _P, c_size_t, c_int, c_size_t),
    "aclrtGetSocName": (c_char_p,),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclCreateTensor": (_P, _P, c_uint64, c_int, _P, c_int64, c_int, _P, c_uint64, _P),
    "aclCreateScalar": (_P, _P, c_int),
    **{f"aclCreate{name}": (_P, _P, c_uint64) for name, code in OBJECTS.values() if code},
    **{f"aclDestroy{name}": (c_int, _P) for name, _ in OBJECTS.values()},
    "aclGetViewShape": (c_int, _P, _P, _P),
    "aclSetAclOpExecutorRepeatable": (c_int, _P),
    "aclDestroyAclOpExecutor": (c_int, _P),
    "aclshimGetRecentRule": (c_char_p,),
    "aclshimGetFinding": (ctypes.POINTER(c_char_p * 6), c_size_t),  # its texts
    "aclshimClearFindings": (c_int,),
}
_MAY_BE_ABSENT = (
    "aclnnInit",
    "aclCreateScalarList",
    "aclDestroyScalarList",
    "aclSetAclOpExecutorRepeatable",
    "aclDestroyAclOpExecutor",
    "aclshimGetRecentRule",
    "aclshimGetFinding",
    "aclshimClearFindings",
)
_libc = ctypes.CDLL(None)


class LibraryError(OSError):
    """The library cannot be loaded, or its device cannot be used."""


@dataclass(slots=True)
class Outcome:
    phase1: int = 0
    phase2: int | None = None
    sync: int | None = None
    rule: str = ""
    message: str = ""
    crash: str = ""  # how the process ended, if it did
    is_hang: bool = False
    workspace_size: int = 0
    is_workspace_overrun: bool = False
    launches: int = 0
    memory: bytearray = field(default_factory=bytearray)  # all buffers in a row, after the call
    shapes: dict[str, Shape] = field(default_factory=dict)  # of data-dependent outputs
    finding: tuple[str, str] | None = None  # inside a kernel: its rule and place, and its message


def _file_of(function: Any) -> Path:
    info = (c_char_p * 4)()
    _libc.dladdr(ctypes.cast(function, c_void_p), info)
    return Path(os.fsdecode(info[0] or b"")).resolve()


def _argument_type(param: Param) -> Any:
    return _P if param.kind in OBJECTS else _BY_VALUE.get(param.ctype.removeprefix("const "), c_int)


@lru_cache(4096)
def _int64s(values: Shape) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


class Library:
    """A toolkit's libraries, and any that hold a user's own operators, on device 0."""

    def __init__(self, home: Path, extras: Sequence[Path] = ()) -> None:
        paths = [home / "lib64" / f"lib{name}.so" for name in ("ascendcl", "nnopbase", "opapi")]
        try:
            # An operator library need not be linked against the other two.
            toolkit = [ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL) for path in paths[:2]]
            toolkit.append(ctypes.CDLL(str(paths[2])))
            self._extras = [ctypes.CDLL(str(path)) for path in extras]
        except OSError as error:
            raise LibraryError(f"Cannot load a library: {error}") from None
        self._libraries = [*self._extras, *reversed(toolkit)]
        self._api = {name: self._bind(name, *types) for name, types in _SIGNATURES.items()}
        self._confirm(home, paths)
        self._operators: dict[str, tuple[Any, Any]] = {}
        self._blocks: dict[str, tuple[int, int]] = {}
        self._stream = c_void_p()
        self._home = home
        self._device = 0
        if (status := self._api["aclInit"](None)) != REPEATED_INIT:
            self._require("aclInit", status)
        if self._api["aclnnInit"]:
            self._do("aclnnInit", None)
        self._open_device()

    def chip(self) -> str:
        name: bytes = self._api["aclrtGetSocName"]() or b""
        return name.decode(errors="replace")

    def _bind(self, name: str, result: Any, *arguments: Any) -> Any:
        library = next((library for library in self._libraries if hasattr(library, name)), None)
        if library is None:
            return None
        function = library[name]
        function.restype, function.argtypes = result, arguments
        return function

    def _confirm(self, home: Path, paths: Sequence[Path]) -> None:
        """With two toolkits on a machine, one's operators can bind to the other's runtime."""
        for name, function in self._api.items():
            if function is None and name not in _MAY_BE_ABSENT:
                raise LibraryError(f"The libraries in {home} do not export {name}.")
        folders = {home.resolve(), *(path.resolve().parent for path in paths)}
        for name in ("aclrtMalloc", "aclCreateTensor"):
            found = _file_of(self._api[name])
            if not any(found.is_relative_to(folder) for folder in folders):
                raise LibraryError(f"{name} comes from {found}, which is outside {home}.")

    def _message(self) -> str:
        text: bytes = self._api["aclGetRecentErrMsg"]() or b""
        return text.decode(errors="replace").strip()

    def _require(self, name: str, status: int) -> None:
        if status != 0:
            raise LibraryError(f"{name} returned {status}. {self._message()}".strip())

    def _do(self, name: str, *arguments: Any) -> None:
        if status := self._api[name](*arguments):
            self._require(name, status)

    def _open_device(self) -> None:
        self._do("aclrtSetDevice", self._device)
        self._do("aclrtCreateStream", byref(self._stream))

    def _close_device(self) -> None:
        """The statuses are ignored, since each may repeat a fault."""
        for address, _ in self._blocks.values():
            self._api["aclrtFree"](address)
        self._blocks.clear()
        self._api["aclrtDestroyStream"](self._stream)
        self._api["aclrtResetDevice"](self._device)

    def _block(self, purpose: str, size: int) -> int:
        """Device memory that is reused from call to call, with room for an overrun after it."""
        address, capacity = self._blocks.get(purpose, (0, -1))
        if capacity < size:
            if self._blocks.pop(purpose, None):
                self._do("aclrtFree", address)
            pointer, capacity = c_void_p(), max(size, 1 << 18)
            self._do("aclrtMalloc", byref(pointer), capacity + (1 << 16), 0)
            address = pointer.value or 0
            self._blocks[purpose] = address, capacity
        return address

    def _read(self, address: int, size: int) -> bytearray:
        memory = bytearray(size)
        if size:
            host = byref(ctypes.c_char.from_buffer(memory))
            self._do("aclrtMemcpy", host, size, address, size, DEVICE_TO_HOST)
        return memory

    def _phases(self, op: Operator) -> tuple[Any, Any]:
        if op.symbol not in self._operators:
            types = [_argument_type(param) for param in op.params]
            self._operators[op.symbol] = (
                self._bind(f"{op.symbol}GetWorkspaceSize", c_int, *types, _P, _P),
                self._bind(op.symbol, c_int, _P, c_uint64, _P, _P),
            )
        return self._operators[op.symbol]

    def exports(self, op: Operator) -> bool:
        return None not in self._phases(op)

    def is_ours(self, op: Operator) -> bool:
        """Whether the shim itself implements the operator."""
        first = self._phases(op)[0]
        marker = self._bind("aclshimVectorAbs", c_int)
        has_rules = self._api["aclshimGetRecentRule"] is not None
        return bool(has_rules and first and marker and _file_of(first) == _file_of(marker))

    def _create(self, value: TensorView | ScalarValue | None, addresses: Sequence[int]) -> int:
        if value is None:
            return 0
        if isinstance(value, ScalarValue):
            return int(self._api["aclCreateScalar"](value.data, CODE[value.dtype]) or 0)
        dtype, shape, strides, offset, tag, storage, buffer, start = value
        data = None if buffer is None else addresses[buffer] + start
        handle = self._api["aclCreateTensor"](
            *(_int64s(shape), len(shape), CODE[dtype], _int64s(strides), offset, tag),
            *(_int64s(storage), len(storage), data),
        )
        return int(handle or 0)

    def _arguments(
        self, call: Call, addresses: Sequence[int], owned: list[tuple[Callable[[int], int], int]]
    ) -> list[Any]:
        arguments = []
        for param in call.operator.params:
            value = call.arguments[param.name]
            if value is not None and param.kind in OBJECTS:
                name, code = OBJECTS[param.kind]
                if code == "P":
                    value = [self._create(member, addresses) for member in value]
                if code:
                    items = struct.pack(f"{len(value)}{code}", *value)
                    value = self._api[f"aclCreate{name}"](items, len(value))
                else:
                    value = self._create(value, addresses)
                if value:
                    owned.append((self._api[f"aclDestroy{name}"], value))
            elif isinstance(value, str):
                value = CODE[value] if param.kind == "dtype" else value.encode()
            arguments.append(value)
        return arguments

    def _explain(self, outcome: Outcome) -> None:
        if rule := self._api["aclshimGetRecentRule"]:
            outcome.rule = rule().decode()
        outcome.message = self._message()

    def _kernel_finding(self) -> tuple[str, str] | None:
        """The first that is no mere advice. There are none while the checks are off."""
        get, found = self._api["aclshimGetFinding"], list[list[str]]()
        while get and (finding := get(len(found))):
            found.append([text.decode(errors="replace") for text in finding.contents])
        if found:
            self._do("aclshimClearFindings")
        for rule, _, _, place, _, message in found:
            if rule.startswith("kernel-") and not installed_catalog().rules[rule].advisory:
                return f"{rule} at {place}", message
        return None

    def _infer_shapes(self, op: Operator, arguments: Sequence[Any]) -> Outcome:
        """library/built.h describes the answer."""
        names = [param.name for param in op.params if param.direction != "in"]
        answer = (c_int64 * (1 + 9 * len(names)))()
        types = map(_argument_type, op.params)
        status = self._bind(f"aclshimInferShapes{op.name}", c_int, *types, _P)(*arguments, answer)
        rows = {name: answer[1 + 9 * at : 10 + 9 * at] for at, name in enumerate(names)}
        shapes = {name: tuple(row[1 : 1 + row[0]]) for name, row in rows.items() if row[0] > 0}
        return Outcome(status, shapes={} if status else shapes)

    def _launch(self, call: Call, base: int, executor: c_void_p, outcome: Outcome) -> bool:
        image, size = b"".join(call.buffers), outcome.workspace_size
        if image:
            self._do("aclrtMemcpy", base, len(image), image, len(image), HOST_TO_DEVICE)
        workspace = 0
        if size:
            guarded = size + 2 * WORKSPACE_GUARD
            workspace = self._block("workspace", guarded) + WORKSPACE_GUARD
            fill = call.workspace_fill
            self._do("aclrtMemset", workspace - WORKSPACE_GUARD, guarded, fill, guarded)
        outcome.launches += 1
        outcome.phase2 = self._phases(call.operator)[1](workspace, size, executor, self._stream)
        if outcome.phase2:
            self._explain(outcome)
        outcome.sync = self._api["aclrtSynchronizeStream"](self._stream)
        if outcome.sync and not outcome.phase2:
            self._explain(outcome)
        outcome.finding = self._kernel_finding()
        if outcome.phase2 or outcome.sync:
            return False
        outcome.memory = self._read(base, len(image))
        for guard in (workspace - WORKSPACE_GUARD, workspace + size) if size else ():
            intact = self._read(guard, WORKSPACE_GUARD).count(call.workspace_fill)
            outcome.is_workspace_overrun |= intact != WORKSPACE_GUARD
        return True

    def _view_shape(self, tensor: int) -> Shape:
        dims, rank = ctypes.POINTER(c_int64)(), c_uint64()
        self._do("aclGetViewShape", tensor, byref(dims), byref(rank))
        shape = tuple(dims[: rank.value])
        delete_array(dims)
        return shape

    def _run(self, call: Call, base: int, arguments: Sequence[Any]) -> Outcome:
        if call.asks_shapes:
            return self._infer_shapes(call.operator, arguments)
        size, executor = c_uint64(), c_void_p()
        outcome = Outcome(self._phases(call.operator)[0](*arguments, byref(size), byref(executor)))
        if outcome.phase1:
            self._explain(outcome)
            return outcome
        outcome.workspace_size = size.value
        repeat = self._api["aclSetAclOpExecutorRepeatable"]
        is_kept = call.launches != 1 and repeat is not None and repeat(executor) == 0
        for _ in range(call.launches if is_kept else min(call.launches, 1)):
            if not self._launch(call, base, executor, outcome):
                break
        if is_kept:
            self._api["aclDestroyAclOpExecutor"](executor)
        for param, handle in zip(call.operator.params, arguments, strict=True):
            if param.data_dependent and handle and outcome.sync == 0:
                outcome.shapes[param.name] = self._view_shape(handle)
        return outcome

    def _run_on_device(self, call: Call) -> Outcome:
        starts = list(accumulate(map(len, call.buffers), initial=0))
        base = self._block("buffers", starts[-1])
        owned: list[tuple[Callable[[int], int], int]] = []
        try:
            outcome = self._run(
                call, base, self._arguments(call, [base + s for s in starts], owned)
            )
        finally:
            for destroy, handle in owned:
                destroy(handle)
        if outcome.sync:
            self._close_device()
            self._open_device()
        return outcome

    @contextmanager
    def _enough_devices(self) -> Iterator[int]:
        """Gives their number. The shim has as many as it is told to."""
        change = self._bind("aclshimSetSetting", c_int, c_char_p, c_char_p)
        before = change and self._bind("aclshimGetSetting", c_char_p, c_char_p)(b"devices")
        if change:
            change(b"devices", b"%d" % MOST_RANKS)
        try:
            self._bind("aclrtGetDeviceCount", c_int, _P)(byref(count := c_int()))
            yield count.value
        finally:
            if change:
                change(b"devices", before)

    def lacks(self, op: Operator) -> str:
        """Why the operator cannot be run, if it cannot."""
        if not self.exports(op):
            return "The library does not export it."
        if not takes_group(op):
            return ""
        with self._enough_devices() as count:
            is_able = count >= MOST_RANKS and (self._home / "lib64/libhccl.so").exists()
        return "" if is_able else f"It needs libhccl.so and {MOST_RANKS} devices."

    def _run_as_rank(self, call: Call, device: int, leave: Callable[[], int]) -> Outcome:
        """Leaving ends the wait of the others, if this rank's launch has failed."""
        rank = copy.copy(self)
        rank._device, rank._blocks, rank._stream = device, {}, c_void_p()
        try:
            rank._open_device()
            return rank._run_on_device(call)
        finally:
            leave()
            rank._close_device()

    def _run_on_ranks(self, call: Call, seat: Seat) -> Outcome:
        """The rank that is judged has device 0 and this thread. Each other has one of each."""
        hccl = ctypes.CDLL(str(self._home / "lib64/libhccl.so"))
        devices = [(rank - seat.rank) % seat.size for rank in range(seat.size)]
        handles = (c_void_p * seat.size)()
        status = hccl.HcclCommInitAll(seat.size, (c_int * seat.size)(*devices), handles)
        self._require("HcclCommInitAll", status)

        def as_rank(rank: int) -> Call:
            hccl.HcclGetCommName(_P(handles[rank]), name := ctypes.create_string_buffer(128))
            return call_of_rank(call, rank, seat, name.value.decode())

        leaves = [partial(hccl.HcclCommDestroy, _P(handle)) for handle in handles]
        others = [rank for rank in range(seat.size) if rank != seat.rank]
        outcome = self._run_on_device((own := as_rank(seat.rank))._replace(launches=0))
        if outcome.phase1 or not call.launches:
            for leave in leaves:
                leave()
            return outcome
        with ThreadPoolExecutor(seat.size) as pool:
            runs = [
                pool.submit(self._run_as_rank, as_rank(r), devices[r], leaves[r]) for r in others
            ]
            try:
                outcomes = [self._run_on_device(own)]
            finally:
                leaves[seat.rank]()
        outcomes += [run.result() for run in runs]
        return next((each for each in outcomes if each.phase1 or each.phase2), outcomes[0])

    def run(self, call: Call) -> Outcome:
        """Both phases and a synchronise. Whatever they return, the device stays usable."""
        if seat := seat_of(call.arguments.get("group")):
            with self._enough_devices():
                return self._run_on_ranks(call, seat)
        return self._run_on_device(call)
