"""The commands overwrite no foreign file, leave no process behind, and survive damaged input."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import aclnn

pytestmark = pytest.mark.aclnn_findings

CALLS = """
import numpy as np, aclnn_py as acl
x = acl.tensor(np.ones(4, "f4"))
acl.ops.abs(x[:3], out=x[1:])
for mistake in (
    lambda: acl.ops.einsum([x], "测->"),
    lambda: acl.empty(2**60),
    lambda: acl.ops.index_select(x, 0, [9]).numpy(),
):
    try:
        mistake()
    except acl.AclError:
        pass
"""
COMMAND = [sys.executable, "-m", "aclnn_py"]
QUIRK = ["LogAddExp", "--level", "quick", "--quirks", "logaddexp-same-sign-inf"]
REPORTS = ["--json", "--junit", "--html", "--save-profile"]


@pytest.fixture(scope="module", params=["eager", "deferred"])
def trace(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "run.jsonl"
    flags = ["--trace", path, "--findings", path.with_name("found"), "--schedule", request.param]
    assert aclnn("run", *flags, sys.executable, "-c", CALLS).returncode == 0
    return path


@pytest.mark.parametrize("flag", [*REPORTS, "--trace", "--findings", "--perfetto"])
def test_no_option_overwrites_a_foreign_file(flag, tmp_path):
    own, link, trace = tmp_path / "train.py", tmp_path / "link", tmp_path / "trace"
    own.write_text('{"lr": 0.1}\n')
    link.symlink_to(own)
    trace.write_text('{"v":1}\n')
    words = {"--trace": ["run"], "--findings": ["run"], "--perfetto": ["trace", trace]}
    first = words.get(flag, ["check", "Abs"])
    result = aclnn(*first, flag, link, *["true"] * (first == ["run"]))
    assert (result.returncode, own.read_text()) == (3, '{"lr": 0.1}\n')
    assert "is not overwritten" in result.stderr


def test_a_trace_and_findings_replace_only_their_own_kind(trace, tmp_path):
    for name in ("run.jsonl", "found"):
        (tmp_path / name).write_bytes(trace.with_name(name).read_bytes())

    def sizes_after(*words):
        aclnn("run", *words, cwd=tmp_path)
        return [bool((tmp_path / name).stat().st_size) for name in ("run.jsonl", "found")]

    assert sizes_after("--findings", "run.jsonl", "true") == [True, True]
    assert sizes_after("--trace", "found", "true") == [True, True]
    assert sizes_after("--trace", "run.jsonl", "./absent") == [True, True]
    assert sizes_after("--trace", "run.jsonl", "--findings", "found", "true") == [False, False]


def test_reports_replace_their_own_kind_and_one_failure_costs_no_other(tmp_path):
    flags = [word for flag in REPORTS for word in (flag, flag[2:])] + ["--repro", "bugs"]
    for _ in range(2):
        assert aclnn("check", *QUIRK, *flags, cwd=tmp_path).returncode == 1
    [probe] = tmp_path.glob("bugs/*/probe.cpp")
    probe.write_text("// mine\n")
    (tmp_path / "html").unlink()
    result = aclnn("check", *QUIRK, "--json", "/dev/full", *flags[2:], cwd=tmp_path)
    assert (result.returncode, probe.read_text()) == (3, "// mine\n")
    assert "Cannot write /dev/full" in result.stderr
    assert "probe.cpp is no probe" in result.stderr
    assert (tmp_path / "html").exists()
    assert "too" in aclnn("check", "Abs", "--json", "a", "--html", "./a", cwd=tmp_path).stderr


def test_a_report_to_redirected_output_keeps_what_is_there(trace, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*COMMAND, "trace", trace, "--perfetto", "/dev/stdout"], stdout=log)
    assert (tmp_path / "log").read_text().startswith('earlier\n{"displayTimeUnit"')


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_ends(process):
    deadline = time.monotonic() + 20
    while is_running(process) and time.monotonic() < deadline:
        time.sleep(0.01)
    if is_running(process):
        os.kill(process, signal.SIGKILL)
        pytest.fail("It was left running.")


def start(*words, **options):
    def take_signals():  # a test run in the background ignores some
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    arguments = [*COMMAND, *map(str, words)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=take_signals, **options)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_to_run_alone_ends_the_program_and_its_children(number, tmp_path):
    script = "sh -c 'echo $$; exec sleep 30'; true"
    with start("run", "sh", "-c", script, env=os.environ | {"TMPDIR": str(tmp_path)}) as run:
        grandchild = int(run.stdout.readline())
        run.send_signal(number)
        assert_ends(grandchild)
        assert run.wait(20) == 128 + number
    assert not list(tmp_path.iterdir())


def test_the_keyboard_interrupts_the_program_once():
    script = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [2]); print(flush=True); "
        "s.sigwait([2]); raise SystemExit(6 if s.sigtimedwait([2], 0.3) else 5)"
    )
    terminal, inner = pty.openpty()
    arguments = ["setsid", "--ctty", "env", "--default-signal=INT", *COMMAND, "run", sys.executable]
    with subprocess.Popen([*arguments, "-c", script], stdin=inner, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        os.write(terminal, b"\x03")
        assert run.wait(20) == 5
    os.close(terminal)
    os.close(inner)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_worker_that_hangs_ends_with_check(number, tmp_path):
    pipe, cases = tmp_path / "pipe", tmp_path / "cases.py"
    os.mkfifo(pipe)
    cases.write_text(
        f"import os, time\nopen({str(pipe)!r}, 'w').write(str(os.getpid()))\ntime.sleep(30)"
    )
    with start("check", "Abs", "--cases", cases) as check:
        worker = int(pipe.read_text())
        check.send_signal(number)
        assert_ends(worker)


def test_damaged_lines_cost_only_themselves(trace, tmp_path):
    lines = trace.read_bytes().splitlines(keepends=True)
    lines[1] = b'{"v":1,"pid":7,"tid":7,"call":"acl' + lines[1]
    damage = b'{"v":1,"pi\n\0\0\xff\n' + b"[" * 100_000 + b"\n"
    (tmp_path / "cut").write_bytes(b"".join([*lines[:-1], damage, lines[-1]]))
    result = aclnn("trace", tmp_path / "cut")
    assert result.stdout == aclnn("trace", trace).stdout
    assert re.search("damaged: line 2 of .*, and 3 more", result.stderr)


def test_every_line_that_the_summary_names_gives_its_probe(trace):
    printed = aclnn("trace", trace).stdout
    named = re.findall(r"line (\d+).*?: (aclnn[A-Za-z]+?)(?:GetWorkspaceSize)?,", printed)
    assert len(named) == len(re.findall(r"line \d", printed))
    assert {name for _, name in named} == {"aclnnAbs", "aclnnEinsum", "aclnnIndexSelect"}
    assert "aclrtMalloc, 207001" in printed
    for number, name in named:
        source = aclnn("trace", trace, "--probe", number).stdout
        assert f"A traced call of {name}." in source
        assert ("\\346\\265\\213" in source) == (name == "aclnnEinsum")


@pytest.mark.parametrize("name", ["测试", 'a "b" (c)', "长" * 40])
def test_a_source_of_any_name_gets_its_lines(name, tmp_path):
    lines = ['#include "acl/acl.h"', "int main(void) {", "void *p;", "aclrtSetDevice(0);"]
    (tmp_path / f"{name}.c").write_text("\n".join([*lines, "aclrtMalloc(&p, 8, 0);", "}"]))
    words = [*COMMAND, "run", "--strict", "--trace", "t", f"{name}.c"]
    result = subprocess.run(words, cwd=tmp_path, capture_output=True, errors="replace")
    assert f"/{name}.c:5\n" in result.stderr


def test_names_in_a_trace_are_shown_as_they_were(tmp_path):
    message = "at 测试+0x1".encode().decode("latin-1")
    (tmp_path / "t").write_text(json.dumps({"v": 1, "finding": "f", "in": "g", "message": message}))
    assert "at 测试+0x1" in aclnn("trace", tmp_path / "t").stdout


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["check", "--declared"], "Abs = " + "[" * 5000 + "]" * 5000),
        (["check", "--declared"], "version" + ".a" * 1500 + " = 1"),
        (["check", "--spec"], "A = " + "{a = " * 5000 + "1" + "}" * 5000),
        (["trace"], '{"v":' + "[" * 100_000),
        (["diff", "deep"], '{"format":' + "[" * 100_000),
    ],
    ids=range(5),
)
def test_deep_nesting_is_refused(words, text, tmp_path):
    (tmp_path / "deep").write_text(text)
    result = aclnn(*words, "deep", cwd=tmp_path)
    assert (result.returncode, "Traceback" in result.stderr) == (3, False)
