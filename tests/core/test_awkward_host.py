"""The library neither ends its host, nor hangs it, nor writes into its files."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support import UNWATCHED, build_program

from aclnn_py._home import blas_environment


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).with_name("awkward_host.c")
    return build_program(tmp_path_factory.mktemp("host") / "host", [source])


@pytest.fixture
def survives(program, tmp_path):
    def run(case):
        result = subprocess.run(
            [program, case],
            cwd=tmp_path,
            env=os.environ | UNWATCHED | blas_environment(),
            capture_output=True,
            text=True,
            timeout=30,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


@pytest.mark.parametrize("case", ["small_stack", "coroutine", "cancelled_threads"])
def test_the_host_goes_on_in_silence(survives, case):
    assert survives(case) == ""


def test_a_data_buffer_is_a_handle(survives):
    assert "double-destroy in aclDestroyDataBuffer" in survives("destroys_twice")


@pytest.mark.parametrize(
    ("case", "cause"), [("file_size_limit", "File too large"), ("closed_pipe", "Broken pipe")]
)
def test_a_trace_that_cannot_grow_is_named_once(survives, case, cause):
    assert survives(case) == f"aclnn-py: The trace is incomplete: {cause}.\n"


def test_a_reused_descriptor_is_left_alone(survives, tmp_path):
    survives("daemon_closes_all")
    assert (tmp_path / "data").read_text() == "mine" * 8
    assert json.loads((tmp_path / "findings.jsonl").read_text())["finding"] == "free-invalid"
    assert '"call":"aclrtFree"' in (tmp_path / "trace.jsonl").read_text()


def test_a_constructor_plans_while_another_thread_loads_openblas(survives, tmp_path):
    source = "void in_a_constructor(void);\n"
    source += "__attribute__((constructor)) static void on_load(void) { in_a_constructor(); }"
    compiler = ["cc", "-shared", "-fPIC", "-o", tmp_path / "plugin.so", "-xc", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
    assert survives("loads_a_plugin") == ""
