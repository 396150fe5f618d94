"""examples/custom_operator, built against the installed package alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, UNWATCHED

import aclnn_py as acl
from aclnn_py._home import environment


@pytest.fixture
def make(tmp_path):
    shutil.copytree(ROOT / "examples/custom_operator", tmp_path, dirs_exist_ok=True)
    variables = os.environ | UNWATCHED | environment(acl.home())
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    options = {"cwd": tmp_path, "env": variables, "capture_output": True, "text": True}
    return lambda target: subprocess.run(["make", "--silent", "-B", target], **options)


def test_it_gets_a_workspace_a_capture_a_finding_and_a_trace(make, tmp_path):
    result = make("run")
    assert result.stdout == "-0.750 0.000 0.500\n-0.429 0.000 0.333\n"
    assert "sync-missing in aclrtMemcpy" in result.stderr
    assert f"while aclnnMySoftsign at {tmp_path}/main.c:" in result.stderr
    assert "1 finding: " in result.stderr
    lines = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    [planned] = [line for line in lines if line.get("call") == "aclnnMySoftsignGetWorkspaceSize"]
    assert (planned["args"]["self"]["shape"], planned["args"]["workspaceSize"]) == ([3], 12)
    assert [line["task"] for line in lines if "task" in line] == ["aclnnMySoftsign"] * 2


def test_it_passes_the_checker(make):
    result = make("check")
    assert result.returncode == 0, result.stdout + result.stderr
