"""Kernels beside PyTorch and NumPy, at 64K elements on one thread."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.dlpack import from_dlpack

import aclnn_py as acl
from aclnn_py import lib
from benchmarks.harness import Candidate, best_times, ints, scalar, two_phases

SHAPE = (4, 128, 128)
DTYPES = {"float32": lib.ACL_FLOAT, "float16": lib.ACL_FLOAT16, "bfloat16": lib.ACL_BF16}


class Buffer:
    """The same memory for all three."""

    def __init__(self, dtype: str, shape: tuple[int, ...] = SHAPE) -> None:
        self.acl = acl.tensor(np.random.default_rng(len(shape)).standard_normal(shape), dtype)
        self.torch = from_dlpack(self.acl)
        self.numpy = np.asarray(self.acl)


@dataclass
class Row:
    name: str
    out: Buffer
    ours: Candidate
    torch: Candidate
    numpy: Candidate


def elementwise(name: str, dtype: str, inputs: int, *attributes: Any) -> Row:
    buffers, out = [Buffer(dtype) for _ in range(inputs)], Buffer(dtype)
    buffers[0].numpy[...] = np.roll(buffers[0].numpy, 1)
    in_torch: Callable[..., object] = getattr(torch, name.lower())
    in_numpy: Callable[..., object] = getattr(np, name.lower())
    tensors, arrays = [each.torch for each in buffers], [each.numpy for each in buffers]
    return Row(
        name,
        out,
        two_phases(name, *(each.acl for each in buffers), *attributes, out.acl),
        lambda: in_torch(*tensors, out=out.torch),
        lambda: in_numpy(*arrays, out=out.numpy),
    )


def cast(name: str, source: str, target: str) -> Row:
    x, out = Buffer(source), Buffer(target)
    return Row(
        name,
        out,
        two_phases("Cast", x.acl, DTYPES[target], out.acl),
        lambda: out.torch.copy_(x.torch),
        lambda: np.copyto(out.numpy, x.numpy, "unsafe"),
    )


def reflection_pad(dtype: str) -> Row:
    x, out = Buffer(dtype), Buffer(dtype, (SHAPE[0], SHAPE[1] + 4, SHAPE[2] + 4))
    in_torch = torch._C._nn.reflection_pad2d  # type: ignore[attr-defined]  # the form with `out`
    return Row(
        "ReflectionPad2d",
        out,
        two_phases("ReflectionPad2d", x.acl, ints(2, 2, 2, 2), out.acl),
        lambda: in_torch(x.torch, (2, 2, 2, 2), out=out.torch),
        lambda: np.pad(x.numpy, ((0, 0), (2, 2), (2, 2)), "reflect"),
    )


def rows(dtype: str) -> Iterator[Row]:
    yield elementwise("Cosh", dtype, 1)
    yield elementwise("Exp", dtype, 1)
    yield elementwise("LogAddExp", dtype, 2)
    yield elementwise("Add", dtype, 2, scalar(1))
    yield reflection_pad(dtype)
    if dtype != "float32":
        yield cast("Cast from float32", "float32", dtype)
        yield cast("Cast to float32", dtype, "float32")


def check(row: Row) -> None:
    row.out.torch.fill_(torch.nan)
    row.ours()
    ours = row.out.torch.clone()
    row.torch()
    torch.testing.assert_close(ours, row.out.torch)


def main(names: list[str]) -> None:
    torch.set_num_threads(1)
    acl.configure(threads=1)
    print("| Operator | dtype | µs a call | times PyTorch | times NumPy |\n|---|---|--:|--:|--:|")
    every_row = [(row, dtype) for dtype in DTYPES for row in rows(dtype)]
    for row, dtype in sorted(every_row, key=lambda pair: pair[0].name):
        if names and row.name.split()[0] not in names:
            continue
        check(row)
        ours, *peers = best_times([row.ours, row.torch, row.numpy])
        ratios = " | ".join(f"{peer / ours:.2f}" for peer in peers)
        print(f"| {row.name} | {dtype} | {ours * 1e6:.1f} | {ratios} |")


if __name__ == "__main__":
    main(sys.argv[1:])
