"""Checks and times one row."""

import ctypes
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_leaves

from benchmarks.driver import Program
from benchmarks.rows import Work
from benchmarks.timing import best_single_times

# A share of the largest value. It shows that the same work was done; the tests judge accuracy.
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}


@dataclass(frozen=True)
class Row:
    """Times are in seconds."""

    name: str
    folder: str
    kind: str  # of dtype
    size: str
    form: str
    ours: float
    pytorch: float

    @property
    def speedup(self) -> float:
        return self.pytorch / self.ours

    def __str__(self) -> str:
        case = f"{self.name:<44}{self.kind:<8}{self.size:>4} {self.form:<24}"
        return f"{case}{self.ours * 1e6:12.1f} µs{self.speedup:8.2f}"


def keep_freed_memory() -> None:
    """Otherwise PyTorch, which allocates its result, would mostly be timed on page faults."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def _flat(values: object) -> torch.Tensor:
    tensor = torch.as_tensor(values).detach()
    return (
        (torch.view_as_real(tensor) if tensor.is_complex() else tensor).double().flatten().clone()
    )


def checked_times(work: Work, dtype: torch.dtype) -> list[float]:
    """Ours and PyTorch's. Each call gets the same inputs, also if it works in place."""
    saved = [tensor.clone() for tensor in work.updated]

    def restore() -> None:
        for tensor, before in zip(work.updated, saved, strict=True):
            tensor.copy_(before)
        program.restore_shapes()

    with Program([work.call]) as program:
        program.run()
        ours = _flat(work.compared(*work.outputs))
        restore()
        results = [leaf for leaf in tree_leaves(work.pytorch()) if leaf is not None]
        theirs = _flat(work.compared(*results or work.outputs))
        scale = theirs.nan_to_num(0, 0, 0).abs().max().item() + (not dtype.is_floating_point)
        torch.testing.assert_close(ours, theirs, rtol=0, atol=TOLERANCES.get(dtype, 1e-3) * scale)
        return best_single_times([program.once, work.pytorch], restore)
