"""ACLNN_SHIM_TRACE and aclnn trace."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from support import aclnn, bfloat16, refused

import aclnn_py as acl
from aclnn_py import ffi, lib

CRASH = """
import os, signal, numpy, aclnn_py
aclnn_py.ops.abs(numpy.ones(3, "f4"))
os.kill(os.getpid(), signal.SIGKILL)
"""


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def number_of(path, call, nth=0):
    return [n for n, line in enumerate(read(path), 1) if line.get("call") == call][nth]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "a run.jsonl"
    with acl.configure(trace=path, checks="warn", soc=None), acl.Device():
        x = acl.tensor(np.ones((4, 6), np.float32))
        acl.ops.add(x[1:, ::2], x[0, :3], 2.5)
        for _ in range(3):
            acl.ops.cosh(np.ones(3, bfloat16))
        with refused("dtype-unsupported"):
            acl.ops.inplace_cosh(np.ones(3, np.int32))
        acl.ops.abs(x[0, :4], out=x[0, 1:5])
        acl.ops.foreach_abs([x[0], x[1]])
        acl.ops.index_select(x, 0, acl.tensor([9]))
    acl.clear_findings()
    return path


def test_a_line_holds_the_descriptors_the_status_and_the_time(trace):
    lines = read(trace)
    assert {line["v"] for line in lines} == {1}
    planned = lines[number_of(trace, "aclnnAddGetWorkspaceSize") - 1]
    launched = lines[number_of(trace, "aclnnAdd") - 1]
    [ran] = [line for line in lines if line.get("task") == "aclnnAdd"]
    described = planned["args"]["self"]
    assert (described["dtype"], described["shape"], described["strides"]) == (
        "FLOAT",
        [3, 3],
        [6, 2],
    )
    assert planned["args"]["alpha"] == {"dtype": "DOUBLE", "bytes": np.float64(2.5).tobytes().hex()}
    assert (planned["status"], planned["soc"]) == (0, "Ascend910B2")
    assert launched["args"]["executor"] == planned["args"]["executor"]
    assert ran["seq"] == launched["seq"]
    assert planned["t"] + planned["ns"] <= launched["t"] <= ran["t"]
    allocated = lines[number_of(trace, "aclrtMalloc") - 1]["args"]
    assert (allocated["size"], int(allocated["devPtr"], 16) + 24) == (
        96,
        int(described["data"], 16),
    )


def test_hostile_arguments_stay_json(tmp_path):
    x, size, executor = acl.empty(2), ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    with acl.configure(trace=tmp_path / "t"):
        assert lib.aclnnAbsGetWorkspaceSize(ffi.NULL, ffi.cast("void *", 8), size, executor) != 0
        assert lib.aclnnAbsGetWorkspaceSize(x.handle, x.handle, ffi.NULL, ffi.NULL) != 0
        assert lib.aclrtMalloc(ffi.NULL, 1, 0) != 0
        acl.ops.nan_to_num(np.ones(1, np.float32), -0.0, math.inf, 0.1)
    lines = [line for line in read(tmp_path / "t") if "WorkspaceSize" in line.get("call", "")]
    assert (lines[0]["args"]["self"], lines[0]["args"]["out"]) == (None, {"invalid": True})
    assert repr(list(lines[2]["args"].values())[1:4]) == repr([-0.0, "inf", float(np.float32(0.1))])


def test_it_survives_a_crash(tmp_path):
    path = tmp_path / "t"
    path.write_text('{"v":1,"pid":1,"tid":1,"call":"from an earlier run"}\n')
    assert aclnn("run", "--trace", "t", sys.executable, "-c", CRASH, cwd=tmp_path).returncode == 137
    lines = read(path)
    assert len({line["pid"] for line in lines}) == 1
    assert "aclnnAbs" in [line.get("call") for line in lines]


def test_a_full_disk_is_said_once_and_fails_no_call():
    script = "import aclnn_py as acl; print(acl.ops.abs([-1.0]), acl.ops.abs([-2.0]))"
    result = subprocess.run(
        [sys.executable, "-c", script],
        env={"ACLNN_SHIM_TRACE": "/dev/full"},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "[1.] [2.]\n"
    assert result.stderr.count("is incomplete") == 1


def test_a_path_that_cannot_be_written_is_refused(tmp_path):
    result = aclnn("run", "--trace", tmp_path / "no" / "t", "true")
    assert (result.returncode, "ACLNN_SHIM_TRACE cannot be" in result.stderr) == (3, True)


def test_the_summary_has_times_refusals_faults_and_findings(trace):
    printed = aclnn("trace", trace).stdout
    [row] = [line.split() for line in printed.splitlines() if line.startswith("aclnnCosh ")]
    nanoseconds = sum(line["ns"] for line in read(trace) if line.get("task") == "aclnnCosh")
    assert (row[1], row[2], row[4]) == ("3", "3", f"{nanoseconds / 1e6:.3f}")
    name = "aclnnInplaceCoshGetWorkspaceSize"
    assert f"line {number_of(trace, name)}: {name}, 161002 dtype-unsupported" in printed
    assert "aclnnIndexSelect, index-range" in printed
    assert "aclnnAbs, output-overlap" in printed


def test_another_soc_lists_what_it_would_refuse(trace):
    before = trace.read_bytes()
    result = aclnn("trace", trace, "--soc", "ascend 310p", ACLNN_SHIM_TRACE=str(trace))
    name = "aclnnCoshGetWorkspaceSize"
    assert f"line {number_of(trace, name)}, and 2 more like it: {name}, 161002" in result.stdout
    assert "not implemented for DT_BFLOAT16" in result.stdout
    assert "aclnnAdd" not in result.stdout
    assert (result.returncode, trace.read_bytes()) == (1, before)
    same = aclnn("trace", trace, "--soc", "A2")
    assert (same.returncode, same.stdout) == (0, "Accepted calls that A2 would refuse: none\n")


def test_the_timeline_has_a_track_for_each_thread_and_stream(trace, tmp_path):
    assert aclnn("trace", trace, "--perfetto", tmp_path / "p.json").returncode == 0
    events = json.loads((tmp_path / "p.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    slices = [event for event in events if event["ph"] == "X"]
    assert len(slices) == sum("t" in line for line in read(trace))
    kinds = [tracks[event["tid"]].split()[0] for event in slices if event["name"] == "aclnnAdd"]
    assert sorted(kinds) == ["device", "thread"]
    assert aclnn("trace", trace, "--perfetto", trace).returncode == 3


def layouts(arguments):
    tensors = [value for value in arguments.values() if isinstance(value, dict) and "data" in value]
    return [{key: value[key] for key in value if key != "data"} for value in tensors]


@pytest.mark.parametrize("call", ["aclnnAdd", "aclnnAbs", "aclnnInplaceCoshGetWorkspaceSize"])
def test_a_probe_makes_the_same_call(trace, tmp_path, call):
    source, again = tmp_path / "probe.cpp", tmp_path / "again"
    source.write_text(aclnn("trace", trace, "--probe", number_of(trace, call)).stdout)
    result = aclnn("run", "--trace", again, source, CXXFLAGS="-O0")
    assert (result.returncode, result.stdout.split()[-1]) == (0, "PASS")
    first = call.removesuffix("GetWorkspaceSize") + "GetWorkspaceSize"
    was, now = (read(path)[number_of(path, first) - 1] for path in (trace, again))
    assert (layouts(now["args"]), now["status"]) == (layouts(was["args"]), was["status"])
    assert ("output-overlap" in result.stderr) == (call == "aclnnAbs")


def test_a_trace_as_people_save_it_reads_the_same(trace, tmp_path):
    saved = tmp_path / "saved"
    saved.write_bytes(
        b"\xef\xbb\xbf" + trace.read_bytes().replace(b"\n", b"\r\n") + b'\r\n{"v":1,"pi'
    )
    result = aclnn("trace", saved)
    assert (result.stdout, "cut short" in result.stderr) == (aclnn("trace", trace).stdout, True)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("", [], "is empty"),
        ("hello", [], "Line 1 of"),
        ('{"v":1,"call":"aclInit"}\n', [], "it lacks 'status'"),
        ('{"v":2}\n', [], "Upgrade aclnn-py"),
        ('{"v":1}\n', ["--probe", "7"], "Line 7 is no call of an operator"),
        ('{"v":1}\n', ["--soc", "410P"], "There is no SoC"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, content, flags, cause):
    (tmp_path / "t").write_text(content)
    result = aclnn("trace", tmp_path / "t", *flags)
    assert (result.returncode, cause in result.stderr) == (3, True), result.stderr
