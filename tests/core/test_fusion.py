"""A graph fuses chains of elementwise operators, and gives the bytes that separate launches do."""

import subprocess
import sys

import numpy as np
import pytest
from support import HALVES

import aclnn_py as acl
from aclnn_py import ffi, lib

ROWS, COLUMNS = 350, 401  # several pieces for the threads, and no whole number of tiles


def replay(launch, stream):
    graph = ffi.new("aclmdlRI *")
    acl.check(lib.aclmdlRICaptureBegin(stream.handle, lib.ACL_MODEL_RI_CAPTURE_MODE_RELAXED))
    launch()
    acl.check(lib.aclmdlRICaptureEnd(stream.handle, graph))
    acl.check(lib.aclmdlRIExecuteAsync(graph[0], stream.handle))
    acl.check(lib.aclmdlRIDestroy(graph[0]))


def random_operand(random, memory, is_written):
    """Mostly a whole buffer. The other views reach elements that belong to another tile."""
    buffer = memory[int(random.integers(memory.shape[0]))]
    whole = buffer[: ROWS * COLUMNS].reshape((ROWS, COLUMNS))
    views = [
        buffer[5000 : 5000 + ROWS * COLUMNS].reshape((ROWS, COLUMNS)),
        buffer[: ROWS * COLUMNS].reshape((COLUMNS, ROWS)).transpose(),
        whole[::-1],
        *([] if is_written else [whole[-1], whole[:, -1:], whole[-1, -1]]),
    ]
    return whole if random.random() < 0.85 else views[random.integers(len(views))]


def run_program(seed, dtype, as_graph):
    random = np.random.default_rng(seed)
    memory = acl.tensor(random.standard_normal((4, ROWS * COLUMNS + 5000)), dtype)
    steps = [
        (random.integers(3), *(random_operand(random, memory, i == 2) for i in range(3)))
        for _ in range(random.integers(2, 24))
    ]

    def launch():
        for kind, a, b, out in steps:
            if kind == 0:
                acl.ops.inplace_add(out, a, -0.5, stream=stream)
            elif kind == 1:
                acl.ops.inplace_copy(out, b, stream=stream)
            else:
                acl.ops.inplace_tanh(out, stream=stream)

    with acl.Stream() as stream, acl.configure(threads=1 + seed % 3, checks="off"):
        replay(launch, stream) if as_graph else launch()
        stream.synchronize()
    return memory.numpy().tobytes()


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
def test_random_chains(dtype):
    for seed in range(20):
        assert run_program(seed, dtype, True) == run_program(seed, dtype, False), seed


def test_a_chain_of_several_dtypes():
    values = np.random.default_rng(0).standard_normal((ROWS, COLUMNS)).astype(np.float32)
    values[::7, ::3] = np.inf
    x, mask = acl.tensor(values), acl.tensor(values[0] > 1)
    infinite, hidden = (acl.empty(values.shape, bool) for _ in range(2))

    def launch():
        acl.ops.is_inf(x, out=infinite, stream=stream)
        acl.ops.logical_or(infinite, mask, out=hidden, stream=stream)
        acl.ops.inplace_masked_fill_scalar(x, hidden, -4, stream=stream)

    with acl.Stream() as stream:
        replay(launch, stream)
    assert (infinite.numpy() == np.isinf(values)).all()
    assert (x.numpy() == np.where(np.isinf(values) | (values[0] > 1), -4, values)).all()


def test_a_chain_still_names_the_operator_that_overflowed():
    x = acl.tensor(np.full((ROWS, COLUMNS), 100, np.float32))

    def launch():
        acl.ops.inplace_exp(x, stream=stream)
        acl.ops.inplace_tanh(x, stream=stream)

    with acl.configure(nonfinite="on"), acl.Stream() as stream:
        replay(launch, stream)
    assert [finding.rule for finding in acl.findings()] == ["nonfinite-result"]
    acl.clear_findings()


@pytest.mark.aclnn_findings("use-after-free")
def test_a_blocked_chain_does_not_write_to_memory_that_has_gone():
    script = """
import mmap, numpy as np, aclnn_py as acl
from aclnn_py import ffi, lib
stream, other, pages = acl.Stream(), acl.Stream(), mmap.mmap(-1, 4 << 20)
a, last = acl.tensor(np.ones(1 << 20, "f")), acl.from_dlpack(np.frombuffer(pages, "f"))
graph, event = ffi.new("aclmdlRI *"), ffi.new("aclrtEvent *")
lib.aclmdlRICaptureBegin(stream.handle, lib.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
acl.ops.neg(a, out=a, stream=stream)
acl.ops.neg(a, out=last, stream=stream)
lib.aclmdlRICaptureEnd(stream.handle, graph)
lib.aclrtCreateEventWithFlag(event, 1)
lib.aclrtSetOpWaitTimeout(1)
lib.aclrtStreamWaitEvent(stream.handle, event[0])
lib.aclmdlRIExecuteAsync(graph[0], stream.handle)
del last
pages.close()
lib.aclrtRecordEvent(event[0], other.handle)
print(lib.aclrtSynchronizeStream(stream.handle))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "507035\n", result.stderr
