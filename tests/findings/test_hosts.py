"""Guarding device memory does not disturb the host's signals, threads, debugger or sanitizer."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import UNWATCHED, build_program, has_protection_keys, text_at

SOURCE = Path(__file__).with_name("hosts.c")
needs_keys = pytest.mark.skipif(
    not has_protection_keys(), reason="This CPU has no protection keys."
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("hosts") / "hosts", [SOURCE], "-g")


@pytest.fixture
def run(program, tmp_path):
    def run(case, checks, command=(program,), **variables):
        log = tmp_path / "findings.jsonl"
        log.write_text("")
        variables |= {"ACLNN_SHIM_CHECKS": checks, "ACLNN_SHIM_FINDINGS": str(log)}
        result = subprocess.run(
            [*command, case],
            env=os.environ | UNWATCHED | variables,
            capture_output=True,
            text=True,
            timeout=60,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
        )
        result.findings = [json.loads(line) for line in log.read_text().splitlines()]
        result.outcome = result.returncode, [finding["finding"] for finding in result.findings]
        return result

    return run


def are_at_marked_lines(findings):
    return all("/* HERE */" in text_at(found["stack"].splitlines()[0]) for found in findings)


@needs_keys
@pytest.mark.parametrize("checks", ["warn", "strict"])
@pytest.mark.parametrize("case", ["plain", "forks"])
def test_an_access_is_reported_and_goes_on(run, case, checks):
    assert run(case, checks).outcome == (0, ["host-access"])


@needs_keys
@pytest.mark.parametrize("case", ["handler_first", "handler_later"])
def test_the_hosts_handler_gets_its_own_faults_and_only_strict_steps_in_front(run, case):
    assert run(case, "warn").outcome == (0, [])
    assert run(case, "strict").outcome == (0, ["host-access"])


@pytest.mark.parametrize("checks", ["warn", "strict"])
@pytest.mark.parametrize("case", ["crash", "sent_signal", "crash_behind_a_handler"])
def test_a_crash_stays_a_crash(run, case, checks):
    is_passed_on_to_us = has_protection_keys() or case != "crash_behind_a_handler"
    assert run(case, checks).outcome == (-signal.SIGSEGV if is_passed_on_to_us else 77, [])


@needs_keys
@pytest.mark.parametrize(
    ("case", "status", "count", "words"),
    [
        ("wrong_free", -signal.SIGABRT, 1, "free()"),
        ("prints_it", 0, 1, "The host"),
        ("three_blocks", 0, 4, "device memory"),
        ("own_thread_pool", 0, 1, "device memory"),
    ],
)
def test_each_access_is_found_at_its_line(run, case, status, count, words):
    result = run(case, "warn")
    assert result.outcome == (status, ["host-access"] * count), result.stderr
    assert are_at_marked_lines(result.findings)
    assert all(words in finding["message"] for finding in result.findings)


@pytest.mark.parametrize("case", ["plain", "handler_first", "own_thread_pool"])
def test_without_keys_nothing_is_seen_and_all_works(run, case):
    assert run(case, "strict", NO_KEYS="1").outcome == (0, [])


def test_the_symbolizer_is_no_child_of_the_hosts(run):
    result = run("has_no_children", "warn")
    assert result.outcome == (0, ["free-invalid"])
    assert are_at_marked_lines(result.findings)


def test_without_a_symbolizer_the_stack_has_offsets(run):
    [finding] = run("has_no_children", "warn", PATH="/nowhere").findings
    frames = finding["stack"].splitlines()
    assert (len(frames), frames[0]) == (2, finding["site"])
    assert all(frame.startswith("hosts+0x") for frame in frames)


def test_leaks_through_one_helper_are_told_apart(run):
    first, second = run("leaks_twice", "strict").findings
    assert (first["message"][:2], second["message"][:2]) == ("3 ", "2 ")
    one, other = (finding["stack"].splitlines() for finding in (first, second))
    assert one[:2] == other[:2]
    assert one[2] != other[2]
    assert text_at(one[2]).strip() == text_at(other[2]).strip() == "leak();"


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed.")
def test_a_debugger_stops_only_under_strict_and_at_the_access(run, program):
    gdb = ["gdb", "-nx", "-batch", "-readnever", "-ex=run", "-ex=continue", "--args", program]
    for case, checks in ("right", "strict"), ("plain", "warn"):
        output = run(case, checks, gdb).stdout
        assert ("exited normally" in output, "SIGSEGV" in output) == (True, False), output
    if has_protection_keys():
        result = run("plain", "strict", gdb)
        assert "in touch_and_free" in result.stdout
        assert ("exited normally" in result.stdout, len(result.findings)) == (True, 1)


def test_address_sanitizer_keeps_its_reports(run, tmp_path):
    sanitized = [build_program(tmp_path / "sanitized", [SOURCE], "-g", "-fsanitize=address")]
    options = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0"}
    assert run("plain", "warn", sanitized, **options).outcome == (0, [])
    result = run("three_blocks", "strict", sanitized, **options)
    assert result.outcome == (0, ["host-access"] * 4 * has_protection_keys())
    assert are_at_marked_lines(result.findings)
    assert "AddressSanitizer: SEGV" in run("crash", "strict", sanitized, **options).stderr
