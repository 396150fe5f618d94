"""The measurements that are no row of the table. Each returns ratios by name."""

from functools import partial

import numpy as np
import torch

import aclnn_py as aclnn
from aclnn_py._native import calls as extension
from aclnn_py._spec.operators import installed_operators
from benchmarks.data import DTYPES, Data
from benchmarks.driver import Call, Program
from benchmarks.timing import best_cold_time, best_times, repeating
from benchmarks.workloads import WORKLOADS

CHAIN = "IsInf, LogicalOr, MaskedFill"


def small_calls_from_c() -> dict[str, float]:
    """Both phases, as a share of the time of PyTorch's call."""
    shares = {}
    for name in ("Cosh", "Exp", "LogAddExp", "Add"):
        work = WORKLOADS[name].build(Data("8", "float32", "contiguous"))
        with Program(work.calls) as program:
            ours, theirs = best_times([partial(program.run, waits=False), repeating(work.torch)])
        shares[name] = ours / theirs
    return shares


def small_call_from_python() -> dict[str, float]:
    """As a share of PyTorch's time: on the same arrays, on each one's own tensors, and through the
    C helper behind `aclnn.ops`, which makes the descriptors, runs both phases and cleans up."""
    a, b = np.linspace(-1, 1, 8, dtype=np.float32), np.empty(8, np.float32)
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    source, target = operands = aclnn.tensor(a), aclnn.tensor(b)
    helper, cosh = extension.both_phases, list(installed_operators()).index("Cosh")
    for result in aclnn.ops.cosh(a, out=b), helper(cosh, operands, None):
        np.testing.assert_allclose(result, np.cosh(a), rtol=1e-6)
    candidates = [
        lambda: aclnn.ops.cosh(a, out=b),
        lambda: torch.cosh(torch.from_numpy(a), out=torch.from_numpy(b)),
        lambda: aclnn.ops.cosh(source, out=target),
        lambda: helper(cosh, operands, None),
        lambda: torch.cosh(x, out=y),
    ]
    arrays, torch_arrays, tensors, direct, torch_tensors = best_times([*map(repeating, candidates)])
    return {
        "arrays": arrays / torch_arrays,
        "tensors": tensors / torch_tensors,
        "helper": direct / torch_tensors,
    }


def _gelu_by_parts(data: Data) -> list[Call]:
    """As transformers' GPT-2 writes it."""
    x, a, b = data.dense(data.matrix), data.empty(data.matrix), data.empty(data.matrix)
    return [
        ("Muls", x, 0.5, a),
        ("PowTensorScalar", x, 3, b),
        ("Muls", b, 0.044715, b),
        ("Add", x, b, 1, b),
        ("Muls", b, 0.797885, b),
        ("Tanh", b, b),
        ("Adds", b, 1, 1, b),
        ("Mul", a, b, a),
    ]


def fusion_gains() -> dict[str, float]:
    """The time of a chain's separate launches over that of its graph, at 16M."""
    gains = {}
    for dtype in DTYPES:
        for name in (CHAIN, "GELU in eight operators"):
            data = Data("16M", dtype, "contiguous")
            calls = WORKLOADS[name].build(data).calls if name == CHAIN else _gelu_by_parts(data)
            written = calls[-1][1]
            with Program(calls) as program:
                graph, before = program.captured(), written.clone()
                program.run()
                expected = written.clone()
                written.copy_(before)
                graph(1)
                if not torch.equal(written.view(torch.uint8), expected.view(torch.uint8)):
                    raise AssertionError(f"The graph of {name} gives other bytes in {dtype}.")
                apart, fused = best_times([program.run, graph])
            gains[f"{name}, {dtype}"] = apart / fused
    return gains


def growth() -> tuple[dict[str, float], dict[str, float]]:
    """What ten times the elements, 2.6M against 256K, cost in time and in workspace. Each run
    starts with the caches flushed, or the smaller would be timed in a faster one."""
    flush = partial(np.sum, np.ones(1 << 24))
    times, workspaces = {}, {}
    for name, workload in WORKLOADS.items():
        case = "64K", workload.dtypes[0], workload.layouts[0]
        costs = []
        for factor in (4, 40):
            work = workload.build(Data(*case, growth=factor))
            with Program(work.calls) as program:
                costs.append((best_cold_time(program.run, flush), program.workspace_size))
        (short, small), (long, large) = costs
        times[name], workspaces[name] = long / short, large / max(small, 1)
    return times, workspaces
