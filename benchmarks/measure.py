"""Checks and times one row."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import aclnn_py as aclnn
from benchmarks.data import Data
from benchmarks.driver import Program
from benchmarks.timing import Candidate, best_times, repeating
from benchmarks.workloads.registry import Work, Workload

# A share of the largest value. It shows that the same work was done; the tests judge accuracy.
TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}


@dataclass(frozen=True)
class Row:
    """Times are in seconds."""

    name: str
    family: str
    bound: str
    dtype: str
    layout: str
    size: str
    threads: int
    workspace: int
    ours: float
    torch: float
    numpy: float | None = None
    memcpy: float | None = None  # to read and write as many bytes

    @property
    def speedup(self) -> float:
        return self.torch / self.ours

    def __str__(self) -> str:
        peers = {"PyTorch": self.torch, "NumPy": self.numpy, "memcpy": self.memcpy}
        ratios = "".join(f"{t / self.ours:8.2f} {peer}" for peer, t in peers.items() if t)
        case = f"{self.name:<29}{self.dtype:<9}{self.layout:<11}{self.size:>3} x{self.threads}"
        return f"{case}{self.ours * 1e6:12.2f} µs{ratios}"


def keep_freed_memory() -> None:
    """Otherwise a peer that allocates its result would mostly be timed on page faults."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    torch.set_num_threads(count)
    with aclnn.configure(threads=count):
        yield


def check(work: Work, program: Program, data: Data) -> None:
    before = work.out.clone()
    program.run()
    ours = work.compared(work.out).to(torch.float32, copy=True)
    work.out.copy_(before)
    theirs = work.compared(work.torch()).float()
    scale = theirs.nan_to_num(0, 0, 0).abs().max().item()
    error = ours.sub_(theirs).abs_()
    error[theirs.isinf() & error.isnan()] = 0  # equal infinities
    if not error.max() <= TOLERANCES[data.dtype_name] * scale:
        raise AssertionError(f"{work.calls[0][0]} is off by {error.max()} of {scale}: {data}.")


def _traffic(work: Work) -> int:
    """Each operand is read or written once, and one that is updated both."""
    if work.traffic is not None:
        return work.traffic
    name, *arguments = work.calls[0]
    members = [
        m for each in arguments for m in (each if isinstance(each, tuple | list) else [each])
    ]
    tensors = [each for each in members if isinstance(each, Tensor)]
    tensors += [work.out] if name.startswith("Inplace") else []
    return sum(t.nbytes // (len(t) if 0 in t.stride() else 1) for t in tensors)


@cache
def _copied() -> Tensor:
    """In device memory, so that it has the same kind of pages as the operands."""
    return from_dlpack(aclnn.empty((2, (160 << 20) + 1024), np.uint8)).fill_(1)


def _memcpy(traffic: int) -> Candidate:
    source, target = _copied()
    return repeating(partial(ctypes.memmove, target.data_ptr(), source.data_ptr(), traffic // 2))


def measure(workload: Workload, data: Data, thread_counts: Sequence[int]) -> Iterator[Row]:
    work = workload.build(data)
    case = workload.name, workload.family, workload.bound, data.dtype_name, data.layout, data.size
    with Program(work.calls) as program:
        with using_threads(max(thread_counts)):
            check(work, program, data)
        for threads in thread_counts:
            candidates: dict[str, Candidate] = {"ours": program.run, "torch": repeating(work.torch)}
            if threads == 1 and work.numpy:
                candidates["numpy"] = repeating(work.numpy)
            if threads == 1 and workload.bound == "memory" and data.size != "8":
                candidates["memcpy"] = _memcpy(_traffic(work))
            with using_threads(threads):
                times = best_times(list(candidates.values()), threads)
            named = dict(zip(candidates, times, strict=True))
            peers = named["torch"], named.get("numpy"), named.get("memcpy")
            yield Row(*case, threads, program.workspace_size, named["ours"], *peers)
