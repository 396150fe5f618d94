"""Calls operators as a C program does, and times candidates against each other."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import aclnn_py as acl
from aclnn_py import ffi, lib
from aclnn_py._spec.operators import installed_operators

Candidate = Callable[[], object]


def scalar(value: float) -> Any:
    return lib.aclCreateScalar(ffi.new("double *", value), lib.ACL_DOUBLE)


def ints(*values: int) -> Any:
    return lib.aclCreateIntArray(values, len(values))


def _compiled(source: str) -> Any:
    """Loads the `int call(void)` that a C source defines."""
    with tempfile.TemporaryDirectory() as folder:
        library, home = f"{folder}/call.so", acl.home()
        flags = ["-O2", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib64"]
        libraries = ["-lopapi", "-lascendcl"]
        command = ["cc", *flags, "-xc", "-", "-o", library, *libraries]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library).call


def two_phases(name: str, *arguments: Any) -> Candidate:
    """Phase 1, phase 2 and a synchronise, on ready descriptors. A C function makes the three
    calls, so that, like its peers, the candidate is one call from Python."""
    op = installed_operators()[name]
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    given = [each.handle if isinstance(each, acl.Tensor) else each for each in arguments]
    acl.check(getattr(lib, f"{op.symbol}GetWorkspaceSize")(*given, size, executor))
    acl.check(lib.aclDestroyAclOpExecutor(executor[0]))
    workspace = acl.empty(size[0] + 1, np.uint8)
    literals = [
        f"(void *){int(ffi.cast('uintptr_t', each))}U" if isinstance(each, ffi.CData) else str(each)
        for each in given
    ]
    call = _compiled(f"""
        #include "acl/acl.h"
        #include "{op.include}"
        int call(void) {{
            uint64_t size;
            aclOpExecutor *executor;
            int status = {op.symbol}GetWorkspaceSize({", ".join(literals)}, &size, &executor);
            if (!status)
                status = {op.symbol}((void *){workspace.address}U, size, executor, NULL);
            return status ? status : aclrtSynchronizeStream(NULL);
        }}""")
    call.keeps_alive = arguments, workspace
    acl.check(call())
    candidate: Candidate = call
    return candidate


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
