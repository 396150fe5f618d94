"""No finding is lost on its way to the verdict of a run or of a test."""

import sys

import pytest
from support import aclnn, run_pytest

SLOPPY = """
import numpy, aclnn_py as acl
x = acl.tensor(numpy.ones(4, "f4"))
try:
    acl.ops.abs(x[:3], out=x[1:])
except acl.AclError:
    pass
"""
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n"
SECOND_RUN = """
import os, subprocess, sys
subprocess.run([sys.executable, "-m", "aclnn_py", "run", "--findings", "found", "true"])
assert os.path.getsize("found") == 0
"""


@pytest.mark.parametrize(
    ("script", "file"),
    [
        (NO_ROOM + SLOPPY, "found"),
        (SLOPPY + SECOND_RUN, "found"),
        (SLOPPY + "import os; os.remove('found')", "found"),
        (SLOPPY, "/dev/full"),
    ],
    ids=["no room", "a second run", "removed", "a full disk"],
)
def test_a_strict_run_needs_nothing_of_the_users_file(script, file, tmp_path):
    words = ["--strict", "--findings", file, sys.executable, "-Bc", script]
    result = aclnn("run", *words, cwd=tmp_path)
    assert (result.returncode, "had findings under strict" in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr


def test_a_run_sees_the_findings_of_a_run_inside_it(tmp_path):
    (tmp_path / "sloppy.py").write_text(SLOPPY)
    inner = ["sh", "-c", f"'{sys.executable}' -m aclnn_py run sloppy.py; true"]
    assert aclnn("run", "--strict", *inner, cwd=tmp_path, TMPDIR=str(tmp_path)).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["sloppy.py"]


def test_a_fault_that_is_never_read_fails_a_strict_run():
    script = "import aclnn_py as acl; acl.ops.index_select(acl.tensor([1.0]), 0, [7])"
    result = aclnn("run", "--strict", sys.executable, "-c", script)
    assert (result.returncode, "stream-fault" in result.stderr) == (1, True)


ADVISED = """
import os
open(f"{os.environ['ACLNN_SHIM_VERDICT']}/may-fail-on-device.1", "w").close()
"""


def test_advice_fails_only_on_request(tmp_path):
    words = [sys.executable, "-c", ADVISED]
    assert aclnn("run", "--strict", *words).returncode == 0
    assert aclnn("run", "--fail-on-advice", *words).returncode == 1
    source = f"def test():\n    exec({ADVISED!r})"
    assert run_pytest(tmp_path, source)[0] == {"test": "PASSED"}
    assert run_pytest(tmp_path, source, "--aclnn-fail-on-advice")[0] == {"test": "FAILED"}


PROJECT = f"""
import multiprocessing, subprocess, sys
import pytest
import aclnn_py as acl
from aclnn_py import ffi, lib

strict = pytest.mark.aclnn(checks="strict")
kept = []

def fault():
    return acl.ops.index_select(acl.tensor([1.0]), 0, acl.tensor([7]))

def malloc():
    acl.synchronize()
    pointer = ffi.new("void **")
    acl.check(lib.aclrtMalloc(pointer, 8, 0))
    return pointer[0]

def test_bad_unread_fault():
    fault()

def test_bad_fault_lost_in_a_reset():
    with acl.Device():
        fault()

@pytest.mark.aclnn(schedule="deferred")
def test_bad_fault_that_is_still_to_come():
    x, index = acl.tensor([1.0]), acl.tensor([7])
    kept.extend([x, index, acl.ops.index_select(x, 0, index)])

def test_bad_second_fault():
    test_good_caught_fault()
    acl.reset_device()
    fault()

def test_good_caught_fault():
    with pytest.raises(acl.DeviceFault):
        fault().numpy()

def test_good_fault_read_as_a_status():
    fault()
    assert lib.aclrtSynchronizeDevice() == 507035

@strict
def test_bad_leak():
    malloc()

def test_good_leak_when_not_strict():
    malloc()

@pytest.fixture
def arena():
    blocks = []
    yield blocks
    for block in blocks:
        lib.aclrtFree(block)

@strict
def test_good_release_by_a_fixture(arena):
    arena.append(malloc())

@strict
def test_good_objects_of_python_that_live_on():
    x = acl.tensor([1.0])
    kept.extend([x, x.handle, acl.Stream(), acl.Event(), acl.ops.abs.plan(x)])

@pytest.fixture
def sloppy_end():
    yield
    exec({SLOPPY!r})

def test_bad_fixture(sloppy_end):
    pass

def test_bad_child():
    subprocess.run([sys.executable, "-c", {SLOPPY!r}], check=True)

def test_bad_fork():
    child = multiprocessing.get_context("fork").Process(target=exec, args=[{SLOPPY!r}])
    child.start()
    child.join()

@pytest.mark.aclnn_findings("Output_Overlap")
def test_good_allowed_child():
    test_bad_child()

def test_good_at_the_end():
    pass
"""


def test_the_plugin_fails_the_tests_with_a_mistake_and_no_other(tmp_path):
    outcomes, output = run_pytest(tmp_path, PROJECT)
    assert len(outcomes) == PROJECT.count("def test_"), output
    for name, outcome in outcomes.items():
        assert (outcome == "PASSED") == name.startswith("test_good"), (name, output)
    assert "calls.abi3.so" not in "".join(line for line in output.splitlines() if "leak in" in line)
