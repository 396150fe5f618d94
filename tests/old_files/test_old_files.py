"""Files that release 0.1.0 wrote, or took, open whole. Never edit them: add a folder instead."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
from support import ROOT, aclnn, bfloat16, refused

import aclnn_py as acl
from aclnn_py._contracts.comparing import read_record
from aclnn_py._contracts.declared import read_declared
from aclnn_py._spec.operators import installed_operators
from aclnn_py._trace.lines import read_trace

OLD = Path(__file__).with_name("0.1.0")
TRACE, FINDINGS = OLD / "run.trace.jsonl", OLD / "run.findings.jsonl"
REPORT, PROFILE = OLD / "failing.report.json", OLD / "310p.profile"
FLOATS = {"FLOAT16", "FLOAT", "DOUBLE"}
INEXACT = FLOATS | {"COMPLEX64", "COMPLEX128"}
NUMBERS = INEXACT | {"INT8", "UINT8", "INT16", "INT32", "INT64", "BOOL"}
LISTS = {
    "Cosh.self": NUMBERS,
    "Cosh.out": INEXACT,
    "ReflectionPad1d.self": NUMBERS,
    "ReflectionPad1d.out": NUMBERS,
}
FINDING = "aclrtMemcpy, sync-missing It reads src while aclnnAdd at program+0x130f on stream 1"


def printed(*arguments, status=0):
    result = aclnn(*arguments)
    assert (result.returncode, result.stderr) == (status, "")
    return " ".join(result.stdout.split())


def test_every_line_of_a_trace_is_read():
    lines = []
    assert read_trace(TRACE, lambda _, line: lines.append(line)) == []
    assert lines == [json.loads(text) for text in TRACE.read_text().splitlines()]


def test_a_trace_is_summarised():
    text = printed("trace", TRACE)
    assert "Calls: 12" in text
    assert "aclnnAdd 1 1 0.415 0.112" in text
    assert "line 13: aclnnInplaceCoshGetWorkspaceSize, 161002 dtype-unsupported" in text
    assert f"Findings: 1 {FINDING}" in text


def test_a_trace_is_planned_again_for_another_soc():
    text = printed("trace", TRACE, "--soc", "310P", status=1)
    assert "refuse: 1 line 8: aclnnAddGetWorkspaceSize, 161002 dtype-unsupported" in text


def test_a_trace_becomes_a_timeline(tmp_path):
    printed("trace", TRACE, "--perfetto", tmp_path / "timeline.json")
    events = json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
    assert sorted(each["dur"] for each in events if each["name"] == "aclnnAdd") == [111.5, 124.88]


def test_a_traced_call_becomes_a_probe(tmp_path):
    (tmp_path / "probe.cpp").write_text(aclnn("trace", TRACE, "--probe", 8).stdout)
    assert aclnn("run", tmp_path / "probe.cpp").returncode == 0
    assert aclnn("run", "--soc", "310P", tmp_path / "probe.cpp").returncode != 0


def test_a_findings_file_is_summarised():
    assert f"Findings: 1 {FINDING}" in printed("trace", FINDINGS)


def test_the_library_appends_to_both(tmp_path):
    trace, findings = (Path(shutil.copy(each, tmp_path)) for each in (TRACE, FINDINGS))
    aclnn("run", OLD / "program.c", ACLNN_SHIM_TRACE=str(trace), ACLNN_SHIM_FINDINGS=str(findings))
    assert "Calls: 24" in printed("trace", trace)
    assert "Findings: 2" in printed("trace", findings)


def test_a_report_keeps_its_lists_and_failures():
    record = read_record(REPORT)
    assert record.chip == "Ascend910B2"
    assert record.whitelists == {key: dtypes | {"BFLOAT16"} for key, dtypes in LISTS.items()}
    cause = "phases-agree: phase 1 returned 0, then phase 2 returned 561103"
    assert record.failures == {"Cosh": {}, "ReflectionPad1d": {cause: {"FLOAT"}}}


def test_a_profile_keeps_its_lists():
    record = read_record(PROFILE)
    assert (record.chip, record.whitelists) == ("Ascend310P3", LISTS)
    assert printed("diff", REPORT, PROFILE, status=1).count("-BFLOAT16") == len(LISTS)


def test_a_profile_narrows_the_library():
    zeros = np.zeros(2, bfloat16)
    assert acl.ops.cosh(zeros).tolist() == [1, 1]
    with acl.configure(profile=str(PROFILE)):
        assert acl.ops.cosh(zeros.astype(np.float16)).tolist() == [1, 1]
        with refused("dtype-unsupported"):
            acl.ops.cosh(zeros)


def test_declared_dtypes_are_read():
    assert read_declared(OLD / "declared.toml", installed_operators()) == {
        ("InplaceCosh", "selfRef", "A2"): FLOATS,
        ("InplaceCosh", "selfRef", "A3"): INEXACT | {"BFLOAT16"},
    }


def test_a_spec_and_its_cases_check_a_library(tmp_path):
    library, report = tmp_path / "libtwice.so", tmp_path / "report.json"
    toolkit = [f"-I{acl.home()}/include", f"-L{acl.home()}/lib64", "-lnnopbase", "-lm"]
    source = ROOT / "tests/checker/twice/twice.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library, *toolkit], check=True)
    files = ["--spec", OLD / "spec.toml", "--cases", OLD / "cases.py", "--library", library]
    result = aclnn("check", *files, "--level", "quick", "-j", 1, "--json", report)
    assert result.returncode == 0, result.stdout
    assert read_record(report).whitelists == {
        f"{name}.{param}": {"FLOAT", "DOUBLE"}
        for name in ("Twice", "Root")
        for param in ("self", "out")
    }
