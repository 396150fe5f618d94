"""python -m benchmarks.ranks [RANKS]...: all_reduce between processes, beside PyTorch's gloo."""

import ctypes
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from ctypes import byref, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import click
import torch
import torch.distributed as dist
from torch.multiprocessing.spawn import start_processes

import aclnn_py as aclnn
from aclnn_py._home import zmq_environment

SIZES = {"4 KiB": (4 << 10, 200), "64 MiB": (64 << 20, 1)}  # bytes, and calls in one timing
ROUNDS = 7
FP32, SUM, ROOT_INFO_BYTES = 4, 0, 4108


def _must(status: int) -> None:
    if status:
        raise RuntimeError(f"A call returned {status}.")


def _join(hccl: ctypes.CDLL, rank: int, size: int) -> c_void_p:
    root_info, comm = torch.zeros(ROOT_INFO_BYTES, dtype=torch.uint8), c_void_p()
    _must(hccl.aclrtSetDevice(0))
    if rank == 0:
        _must(hccl.HcclGetRootInfo(c_void_p(root_info.data_ptr())))
    dist.broadcast(root_info, 0)
    _must(hccl.HcclCommInitRootInfo(size, c_void_p(root_info.data_ptr()), rank, byref(comm)))
    return comm


def _seconds(call: Callable[[], Any], calls: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def _peak_mib() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _measure(hccl: ctypes.CDLL, comm: c_void_p, size: int, calls: int) -> str:
    """Both work in place on the same tensor, by turns, and wait for each result."""
    tensor, ranks = torch.full((size // 4,), float(dist.get_rank())), dist.get_world_size()
    data, count = c_void_p(tensor.data_ptr()), c_uint64(len(tensor))
    _must(hccl.aclshimBorrowMemory(data, c_uint64(size)))

    def ours() -> None:
        _must(hccl.HcclAllReduce(data, data, count, FP32, SUM, comm, None))
        _must(hccl.aclrtSynchronizeStream(None))

    before = _peak_mib()
    ours()
    grown = _peak_mib() - before
    if not tensor.min() == tensor.max() == sum(range(ranks)):
        raise AssertionError("The sum is wrong.")
    tensor.zero_()
    rounds = [
        [_seconds(call, calls) for call in (ours, lambda: dist.all_reduce(tensor))]
        for _ in range(ROUNDS)
    ]
    _must(hccl.aclshimReturnMemory(data, c_uint64(size)))
    own, gloo = map(statistics.median, zip(*rounds, strict=True))
    return f"{own * 1e3:9.3f} {gloo * 1e3:9.3f} {gloo / own:10.2f} {grown:10.0f}"


def _rank(rank: int, size: int, store: str) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=size)
    hccl = ctypes.CDLL(str(aclnn.home() / "lib64/libhccl.so"))
    comm = _join(hccl, rank, size)
    for name, (length, calls) in SIZES.items():
        row = _measure(hccl, comm, length, max(calls * 2 // size, 1))
        if rank == 0:
            click.echo(f"{size:5} {name:>7} {row}")
    _must(hccl.HcclCommDestroy(comm))
    dist.destroy_process_group()


@click.command()
@click.argument("ranks", nargs=-1, type=click.IntRange(2))
def main(ranks: tuple[int, ...]) -> None:
    """Prints the median time of a call, and what it adds to a rank's peak memory."""
    os.environ.update(zmq_environment(), GLOO_SOCKET_IFNAME="lo")
    click.echo("Ranks    Size   Ours ms   Gloo ms Gloo / ours Added MiB")
    for size in ranks or (2, 4, 8, 16):
        with tempfile.TemporaryDirectory() as folder:
            start: Any = start_processes
            start(_rank, (size, f"{folder}/store"), size, start_method="fork")


if __name__ == "__main__":
    main()
