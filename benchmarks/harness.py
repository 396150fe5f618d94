"""Calls operators as a C program does, and times candidates against each other."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import aclnn_py as acl
from aclnn_py import ffi, lib

Candidate = Callable[[], object]


def scalar(value: float) -> Any:
    return lib.aclCreateScalar(ffi.new("double *", value), lib.ACL_DOUBLE)


def ints(*values: int) -> Any:
    return lib.aclCreateIntArray(values, len(values))


def two_phases(name: str, *arguments: Any) -> Candidate:
    """Phase 1, phase 2 and a synchronise, through the raw bindings, on ready descriptors."""
    first, second = (getattr(lib, f"aclnn{name}{half}") for half in ("GetWorkspaceSize", ""))
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    given = [each.handle if isinstance(each, acl.Tensor) else each for each in arguments]
    acl.check(first(*given, size, executor))
    acl.check(lib.aclDestroyAclOpExecutor(executor[0]))
    workspace = acl.empty(size[0] + 1, np.uint8)
    address, stream = ffi.cast("void *", workspace.address), ffi.NULL
    synchronize = lib.aclrtSynchronizeStream

    def call(_keep: object = (arguments, workspace)) -> None:
        status = first(*given, size, executor) or second(address, size[0], executor[0], stream)
        if status := status or synchronize(stream):
            acl.check(status)

    return call


def best_times(candidates: Sequence[Candidate], rounds: int = 30) -> list[float]:
    """Seconds a call. They take turns, so that the machine's drift reaches all alike."""

    def timed(candidate: Candidate, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            candidate()
        return (time.perf_counter() - start) / calls

    for candidate in candidates:
        candidate()  # builds tables and touches pages
    counts = [max(1, round(1e-3 / timed(candidate, 1))) for candidate in candidates]
    laps = [list(map(timed, candidates, counts)) for _ in range(rounds)]
    return [min(times) for times in zip(*laps, strict=True)]
