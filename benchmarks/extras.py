"""The measurements that are no row of the table. Each returns ratios by name."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

import aclnn_py as aclnn
from aclnn_py._spec.operators import Operator
from benchmarks import rows
from benchmarks.data import Data
from benchmarks.driver import Call, Program
from benchmarks.timing import best_cold_time, best_times, repeating


def _small_calls_from_c() -> dict[str, float]:
    data = Data(0, torch.float32)
    a, b, out = (data.tensor(8) for _ in range(3))
    shares = {}
    for call, function in [
        (("Cosh", a, out), partial(torch.cosh, a, out=out)),
        (("Exp", a, out), partial(torch.exp, a, out=out)),
        (("LogAddExp", a, b, out), partial(torch.logaddexp, a, b, out=out)),
        (("Add", a, b, 1, out), partial(torch.add, a, b, out=out)),
    ]:
        with Program([call]) as program:
            ours, theirs = best_times([partial(program.run, waits=False), repeating(function)])
        shares[str(call[0])] = ours / theirs
    return shares


def _small_call_from_python() -> dict[str, float]:
    """On the same arrays, and with each library on its own tensors."""
    a, b = np.linspace(-1, 1, 8, dtype=np.float32), np.empty(8, np.float32)
    x, y = torch.from_numpy(a), torch.from_numpy(b)
    source, target = aclnn.tensor(a), aclnn.tensor(b)
    candidates = [
        lambda: aclnn.ops.cosh(a, out=b),
        lambda: torch.cosh(torch.from_numpy(a), out=torch.from_numpy(b)),
        lambda: aclnn.ops.cosh(source, out=target),
        lambda: torch.cosh(x, out=y),
    ]
    arrays, torch_arrays, tensors, torch_tensors = best_times([*map(repeating, candidates)])
    return {"arrays": arrays / torch_arrays, "tensors": tensors / torch_tensors}


def _gelu_by_parts(data: Data) -> list[Call]:
    """As transformers' GPT-2 writes it."""
    x, a, b = data.tensor(), data.empty(data.matrix), data.empty(data.matrix)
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


def _hide_infinities(data: Data) -> list[Call]:
    x, mask = data.tensor(), data.holding(data.mask())
    x[::7, ::3] = torch.inf
    infinite, hidden = (data.empty(data.matrix, torch.bool) for _ in range(2))
    return [
        ("IsInf", x, infinite),
        ("LogicalOr", infinite, mask, hidden),
        ("InplaceMaskedFillScalar", x, hidden, -4),
    ]


def _fusion_gains() -> dict[str, float]:
    gains = {}
    chains = {"GELU in eight operators": _gelu_by_parts, "hiding infinities": _hide_infinities}
    for dtype, name in itertools.product((torch.float32, torch.bfloat16), chains):
        calls = chains[name](Data(4096, dtype))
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


def _growth(operators: Sequence[Operator]) -> tuple[dict[str, float], dict[str, float]]:
    """What 2.6M elements cost against 256K, in time and in workspace. Each run starts with the
    caches flushed, or the smaller would be timed in a faster one."""
    flush = partial(np.sum, np.ones(1 << 23))
    times, workspaces = {}, {}
    for op in (op for op in operators if op.name == op.root):
        if torch.float32 not in dict(rows.dtypes(op)).values():
            continue
        costs = []
        for factor in (4, 40):
            work = rows.build(op, 256, torch.float32, rows.forms(op)[-1], factor)
            with Program([work.call]) as program:
                seconds = best_cold_time(program.run, program.restore_shapes, flush)
                costs.append((seconds, program.workspace_size))
        (short, small), (long, large) = costs
        times[op.name], workspaces[op.name] = long / short, large / max(small, 1)
    return times, workspaces


def measure(operators: Sequence[Operator]) -> dict[str, dict[str, float]]:
    times, workspaces = _growth(operators)
    return {
        "8 elements, both phases from C: our time over PyTorch's": _small_calls_from_c(),
        "8 elements, from Python: our time over PyTorch's": _small_call_from_python(),
        "16M elements: the time of separate launches over a fused graph's": _fusion_gains(),
        "Ten times the elements: time": times,
        "Ten times the elements: workspace": workspaces,
    }
