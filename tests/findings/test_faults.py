"""Faults on demand."""

import sys

import numpy as np
import pytest
from support import aclnn, refused

import aclnn_py as acl
from aclnn_py import ffi, lib

ONES = np.ones(2, np.float32)


def allocation_statuses(count):
    statuses = []
    for _ in range(count):
        pointer = ffi.new("void **", ffi.cast("void *", 1))
        statuses.append(lib.aclrtMalloc(pointer, 8, 0))
        assert (pointer[0] == ffi.NULL) == (statuses[-1] != 0)
        if pointer[0]:
            lib.aclrtFree(pointer[0])
    return statuses


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ("malloc@3", [0, 0, 207001, 0]),
        (" Malloc @ 2+ = 7\r\n", [0, 7, 7, 7]),
        ("malloc@1,,malloc=9@4", [207001, 0, 0, 9]),
        ("None", [0, 0, 0, 0]),
    ],
)
def test_the_nth_allocation_fails(faults, expected):
    with acl.Device(), acl.configure(faults=faults):
        assert allocation_statuses(4) == expected


@pytest.mark.parametrize("name", ["Cosh", "aclnnCosh", "cosh"])
def test_phase_1_fails_for_the_named_operator_alone(name):
    with acl.configure(faults=f"{name}:phase1=161001"):
        with refused("fault-injected", 161001):
            acl.ops.cosh(ONES)
        assert acl.ops.inplace_cosh(np.zeros(1, np.float32)) == 1


def test_a_failed_phase_2_writes_nothing_and_can_be_repeated(schedule):
    x = acl.tensor(np.zeros(2, np.float32))
    plan = acl.ops.inplace_cosh.plan(x)
    with acl.configure(faults="inplace_cosh:phase2=561103@1"):
        with refused("fault-injected", 561103, phase=2):
            plan.run()
        assert x.numpy().tolist() == [0, 0]
        assert plan.run().numpy().tolist() == [1, 1]


def test_python_destroys_the_executor_of_a_failed_phase_2():
    script = (
        "import contextlib, numpy, aclnn_py as acl\n"
        "with contextlib.suppress(acl.AclError): print(acl.ops.cosh(numpy.ones(2)))"
    )
    result = aclnn("run", "--strict", "--faults", "Cosh:phase2", "--", sys.executable, "-c", script)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


def test_a_fault_at_the_synchronise_stays_until_a_reset(schedule):
    x = acl.tensor(np.zeros(2, np.float32))
    with acl.configure(faults="InplaceCosh:sync=507015@2"), acl.Device():
        acl.ops.inplace_cosh(x)
        acl.synchronize()
        acl.ops.inplace_cosh(x)
        for _ in range(2):
            with refused("fault-injected", 507015, phase=None) as caught:
                acl.synchronize()
    assert "aclnnInplaceCosh faulted" in caught.value.message
    assert x.numpy().tolist() == [1, 1]


def test_any_runtime_function_can_fail():
    with acl.configure(faults="aclrtCreateStream=207008,aclCreateIntArray"):
        with refused("fault-injected", 207008, phase=None):
            acl.Stream()
        assert lib.aclCreateIntArray([1], 1) == ffi.NULL


@pytest.mark.parametrize(
    "faults",
    ["Add", "aclnnAdd", "Add:phase3", ":sync", "malloc@0", "malloc=-1", "malloc@2x", "m" * 300],
)
def test_a_bad_fault_is_refused_and_changes_nothing(faults):
    with acl.Device(), acl.configure(faults="malloc@2"):
        with pytest.raises(acl.ArgumentError, match="such as malloc@3"):
            acl.configure(faults=faults)
        assert allocation_statuses(2) == [0, 207001]


def test_a_fault_that_never_fired_is_named_at_exit():
    script = "import aclnn_py; aclnn_py.ops.abs([1.0])"
    result = aclnn("run", "--faults", "Abbs:phase1", sys.executable, "-c", script)
    assert (
        result.stderr == "aclnn-py: The fault Abbs:phase1 never fired: Abbs was reached 0 times.\n"
    )
