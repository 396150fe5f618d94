"""A user's own tests on another toolkit, by --aclnn-home."""

import subprocess
from pathlib import Path

import pytest
from support import run_pytest

import aclnn_py as acl

PROBE = r"""
#include <stdio.h>
#include "acl/acl.h"
int main(int count, char **words)
{
    char *memory;
    if (aclrtSetDevice(0) || aclrtMalloc((void **)&memory, 8, ACL_MEM_MALLOC_HUGE_FIRST))
        return 1;
    printf("%s\n", aclrtGetSocName());
    if (count > 1)
        *(volatile char *)memory = 1;
    return aclrtFree(memory);
}
"""
PROJECT = """
import numpy as np, pytest
import aclnn_py as acl
from aclnn_py import ops
from aclnn_py.testing import assert_phases_agree, assert_refused

X = np.float32([[1, -2, 3], [-4, 5, -6]])

def test_crash():
    ops.neg(X)

def test_values():
    assert np.array_equal(ops.abs(X.T[::-1]), np.abs(X.T[::-1]))
    assert ops.abs(X[:0]).shape == (0, 3)
    assert ops.cast(X.astype(">f4"), "i4").tolist() == X.tolist()
    assert ops.cat([X, X[:1]], 0).tolist() == [*X.tolist(), X[0].tolist()]
    assert [each.tolist() for each in ops.max_dim(X, 1, False)] == [[3, 5], [2, 1]]
    assert [each.tolist() for each in ops.split_tensor(X[0], 2, 0)] == [[1, -2], [3]]
    assert ops.masked_select(X, X > 0).tolist() == [1, 3, 5]
    x = acl.tensor(X)
    ops.inplace_adds(x[:, 1], 10)
    assert ops.abs(x).numpy().tolist() == [[1, 8, 3], [4, 15, 6]]

def test_refusal():
    out = np.empty(7, "f4")
    assert_refused(ops.abs, X, out=out, status=161002)

def test_fault():
    with pytest.raises(acl.DeviceFault):
        ops.index_select(X, 0, [7])

def test_phases():
    assert assert_phases_agree(ops.reflection_pad1d, X, [1, 0]).numpy()[0, 0] == -2

def test_late_failure():
    assert_refused(ops.reflection_pad1d, X, [-1, 2], rule="padding-negative")

def test_not_exported():
    ops.cosh(X)

@pytest.mark.aclnn(soc="310P")
def test_other_soc(aclnn_probe):
    assert aclnn_probe("probe.c").stdout == "Ascend310P3\\n"

def test_probe(aclnn_probe):
    assert aclnn_probe("probe.c").stdout.startswith("Ascend910B")

def test_probe_that_touches_device_memory(aclnn_probe, monkeypatch):
    monkeypatch.setenv("ACLNN_SHIM_MUTE", "host-access")
    aclnn_probe("probe.c", "touch")
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "probe.c").write_text(PROBE)
    return tmp_path


def test_the_tests_pass_on_the_shim(project):
    outcomes, output = run_pytest(project, PROJECT)
    assert list(outcomes.values()) == ["PASSED"] * 10, output


def test_the_same_tests_find_another_toolkits_defects(project, monkeypatch):
    folder = project / "vendor" / "lib64"
    folder.mkdir(parents=True)
    folder.with_name("include").symlink_to(acl.home() / "include")
    source, name = Path(__file__).with_name("stand_in.c"), "libvendor.so"
    flags = [f'-DSHIM_HOME="{acl.home()}"', "-shared", "-fPIC", f"-Wl,-soname,{name}", "-ldl"]
    subprocess.run(["cc", source, "-o", folder / name, *flags], check=True)
    for link in ("ascendcl", "nnopbase", "opapi"):
        (folder / f"lib{link}.so").symlink_to(name)
    monkeypatch.setenv("ACLNN_SHIM_QUIRKS", "reflection-pad-late-failure")
    outcomes, output = run_pytest(project, PROJECT, "--aclnn-home=vendor")
    assert outcomes == {
        **{f"test_{name}": "PASSED" for name in ("values", "refusal", "fault", "phases", "probe")},
        "test_crash": "FAILED",
        "test_late_failure": "FAILED",
        "test_not_exported": "FAILED",
        "test_probe_that_touches_device_memory": "FAILED",
    }, output
    for cause in ("ended by signal", "accepted the call", "does not export", "toolkit's SoC is A2"):
        assert cause in output
