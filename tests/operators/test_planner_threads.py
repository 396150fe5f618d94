"""What planners share, OpenBLAS and the tables of 16-bit functions, at its first use."""

import subprocess
import sys
import textwrap

PRELUDE = """
import ctypes, os, threading, time, numpy as np, aclnn_py as acl
x, halves = np.ones((200, 200)), np.linspace(-3, 3, 8192).astype(np.float16)
acl.ops.neg(x)
"""


def output_of(code):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_planners_fit_a_small_stack():
    code = """
    def plan():
        square = np.eye(3, dtype=np.float32)
        plans = acl.ops.cosh.plan(halves), acl.ops.mv.plan(x, x[0]), acl.ops.svd.plan(square)
        print(len(plans))

    threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
    threading.Thread(target=plan).start()
    """
    assert output_of(code) == ["3"]


def test_many_threads_at_once():
    code = """
    start, exact = threading.Barrier(8), np.cosh(halves.astype(float)).astype(np.float16)
    results = []

    def work():
        start.wait()
        results.append(acl.ops.mv(x, x[0])[0] == 200 and (acl.ops.cosh(halves) == exact).all())

    threads = [threading.Thread(target=work) for _ in range(8)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    print(sum(results))
    """
    assert output_of(code) == ["8"]


def test_a_child_that_is_forked_during_the_load():
    code = """
    threading.Thread(target=acl.ops.mv.plan, args=(x, x[0])).start()
    while "scipy_openblas32" not in open("/proc/self/maps").read():
        pass
    if os.fork() == 0:
        print(acl.ops.mv(x, x[0])[0], flush=True)
        os._exit(0)
    os.wait()
    """
    assert output_of(code) == ["200.0"]
