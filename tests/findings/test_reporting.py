"""Findings as data, their caps, and the verdict of a strict run."""

import sys

import numpy as np
import pytest
from support import aclnn, refused

import aclnn_py as acl
from aclnn_py import lib

pytestmark = pytest.mark.aclnn_findings

SLOPPY = """
import numpy, aclnn_py as acl
x = acl.tensor(numpy.ones(4, "f4"))
try:
    acl.ops.abs(x[:3], out=x[1:])
except acl.AclError:
    pass
"""
TIDY = """
import numpy, aclnn_py as acl
x = acl.tensor(numpy.ones((4, 4), "f2"))
stream = acl.Stream()
y = acl.ops.softmax(acl.ops.cosh(x), 0)
acl.ops.abs(acl.tensor(y), stream=stream).numpy()
acl.ops.masked_select(numpy.ones(3), numpy.array([True, False, True]))
written = acl.empty(4)
numpy.asarray(written)[...] = 1
acl.ops.abs(written)
acl.ops.abs.plan(x)
try:
    acl.ops.inplace_cosh(numpy.ones(3, "i4"))
except acl.AclError:
    pass
"""
ABANDONS = """
from aclnn_py import ffi, lib
x = lib.aclCreateTensor([1], 1, lib.%s, [1], 0, 2, [1], 1, ffi.NULL)
assert lib.aclnnInplaceCoshGetWorkspaceSize(x, ffi.new("uint64_t *"), ffi.new("aclOpExecutor **"))
"""


def shifted_abs(x):
    acl.ops.abs(x[:-1], out=x[1:])


def test_by_default_the_result_is_right_and_repeats_are_counted(capfd, schedule):
    x = acl.tensor(np.float32([-1, -2, -3, -4]))
    with acl.configure(checks="warn"):
        for repeat in range(100):
            shifted_abs(x)
            assert repeat or x.numpy().tolist() == [-1, 1, 2, 3]
    [finding] = acl.findings()
    assert (finding.rule, finding.call, finding.argument) == ("output-overlap", "aclnnAbs", "out")
    assert (finding.address, finding.size, finding.begin, finding.end) == (x.address, 16, 4, 16)
    assert (finding.count, lib.aclshimGetFindingCount()) == (100, 100)
    assert finding.origin.startswith("aclrtMalloc at ")
    assert capfd.readouterr().err.count("output-overlap") == 1
    acl.clear_findings()
    assert (acl.findings(), lib.aclshimGetFindingCount()) == ([], 0)


def test_a_rule_prints_ten_and_keeps_thirty_two(capfd):
    x = acl.tensor(np.ones(4, np.float32))
    names = "abs neg exp exp2 expm1 log log2 log10 log1p sqrt rsqrt sin cos tan asin acos atan sinh"
    names += (
        " cosh tanh asinh acosh atanh erf erfc erfinv ceil floor trunc round frac reciprocal sinc"
    )
    with acl.configure(checks="warn"):
        for name in names.split():
            getattr(acl.ops, name)(x[:-1], out=x[1:])
    assert capfd.readouterr().err.count("output-overlap") == 10
    assert (len(acl.findings()), lib.aclshimGetFindingCount()) == (32, 33)


def test_under_strict_the_call_fails_and_writes_nothing(schedule):
    x = acl.tensor(np.float32([-1, -2, -3, -4]))
    with acl.configure(checks="strict"), refused("output-overlap", phase=2):
        shifted_abs(x)
    assert x.numpy().tolist() == [-1, -2, -3, -4]


def test_an_unknown_rule_cannot_be_muted():
    with pytest.raises(acl.ArgumentError, match="No rule is called stream-rac:"):
        acl.configure(mute=["sync_missing", "stream-rac"])


def test_a_non_finite_scalar_counts_as_an_input():
    ones = np.ones(2, np.float32)
    with acl.configure(nonfinite="on", checks="warn"):
        acl.ops.adds(ones, -np.inf)
        acl.ops.sqrt(np.float32([1, -1, 4])[::2])
        assert acl.findings() == []
        acl.ops.cast(ones * 1e6, np.float16)
    assert [(found.rule, found.call) for found in acl.findings()] == [
        ("nonfinite-result", "aclnnCast")
    ]


def test_unwritten_bytes_are_followed_exactly():
    """Random writes, by rows and by ranges, against a mask kept here."""
    random = np.random.default_rng(4)
    source = np.zeros(300, np.uint8)

    def random_view():
        start = int(random.integers(300))
        step = int(random.choice([1, 1, 2, 7]))
        return slice(start, start + step * int(random.integers(1, 140)), step)

    with acl.configure(checks="strict"):
        for _ in range(20):
            memory, written = acl.empty(300, np.uint8), np.zeros(300, bool)
            for _ in range(10):
                target, read = random_view(), random_view()
                acl.ops.abs(source[target], out=memory[target])
                written[target] = True
                if written[read].all():
                    acl.ops.abs(memory[read])
                else:
                    with refused("read-unwritten", phase=2):
                        acl.ops.abs(memory[read])


def run_python(script, *flags):
    return aclnn("run", *flags, sys.executable, "-c", script)


def test_a_strict_run_fails_even_if_the_program_ignores_the_status():
    result = run_python(SLOPPY, "--strict")
    assert result.returncode == 1
    assert "aclnn-py: 1 finding: 1 output-overlap." in result.stderr
    assert run_python(SLOPPY, "--checks", "warn").returncode == 0
    assert run_python(SLOPPY, "--strict", "--mute", "output-overlap").returncode == 0
    assert run_python(f"{SLOPPY}raise SystemExit(7)", "--strict").returncode == 7


@pytest.mark.parametrize("schedule_name", ["eager", "deferred"])
def test_the_python_package_is_silent_under_strict(schedule_name):
    result = run_python(TIDY, "--strict", "--schedule", schedule_name)
    assert (result.returncode, result.stderr) == (0, "")


def test_descriptors_leak_after_a_fault_on_demand_but_not_after_a_refusal():
    assert run_python(ABANDONS % "ACL_INT32", "--strict").returncode == 0
    result = run_python(ABANDONS % "ACL_FLOAT", "--strict", "--faults", "InplaceCosh:phase1")
    assert (result.returncode, "1 handle-leak" in result.stderr) == (1, True)


def test_a_finding_has_a_page():
    page = aclnn("explain", "Stream_Race").stdout
    assert page.startswith("Rule stream-race, a finding")
    assert "stream-race" not in aclnn("explain", "0").stdout


def test_a_compiled_program_gets_its_source_lines(tmp_path):
    lines = ['#include "acl/acl.h"', "int main(void) {", "void *p;", "aclrtSetDevice(0);"]
    (tmp_path / "my leak.c").write_text("\n".join([*lines, "aclrtMalloc(&p, 8, 0);", "}"]))
    result = aclnn("run", "--strict", tmp_path / "my leak.c")
    assert (result.returncode, "/my leak.c:5\n" in result.stderr) == (1, True), result.stderr


def test_a_run_inside_another_keeps_its_findings_and_judges_only_its_own(tmp_path):
    log = tmp_path / "outer"
    log.write_text('{"v":1}\n')
    assert aclnn("run", "--strict", "true", ACLNN_SHIM_FINDINGS=str(log)).returncode == 0
    assert log.read_text() == '{"v":1}\n'
    assert aclnn("run", "--strict", "--findings", "/dev/null", "true").returncode == 0


@pytest.mark.parametrize(
    "fill",
    [
        lambda x: acl.ops.inplace_copy(x, np.ones(4, np.float32)),
        lambda x: acl.ops.inplace_zero(x),
        lambda x: acl.ops.inplace_fill_scalar(x, 2),
        lambda x: acl.ops.inplace_uniform(x, 0.0, 1.0, 1, 0),
        lambda x: acl.ops.inplace_normal(x, 0.0, 1.0, 1, 0),
        lambda x: acl.ops.inplace_index_copy(x, 0, [1], np.ones(1, np.float32)),
        lambda x: acl.ops.inplace_addmm(
            x.reshape((2, 2)), np.eye(2, dtype="f4"), np.eye(2, dtype="f4"), 0, 1, 0
        ),
    ],
)
def test_filling_fresh_memory_in_place_is_no_read(fill):
    with acl.configure(checks="strict"):
        x = acl.empty(4)
        fill(x)
        acl.ops.abs(x[1:2])
    assert acl.findings() == []


def test_an_input_that_lies_element_by_element_inside_the_output_is_no_overlap():
    z = acl.tensor(np.complex64([[1 + 2j, 3 + 4j], [5 + 6j, 7 + 8j]]))
    parts = z.view(np.float32)
    with acl.configure(checks="strict"):
        acl.ops.complex(parts[:, 1::2], parts[:, ::2], out=z)
        assert z.numpy().tolist() == [[2 + 1j, 4 + 3j], [6 + 5j, 8 + 7j]]
        assert acl.findings() == []
        with pytest.raises(acl.AclError, match="output-overlap"):
            acl.ops.complex(parts[:, ::2].transpose(1, 0), parts[:, 1::2], out=z)
    acl.clear_findings()
