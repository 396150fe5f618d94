import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from support import UNWATCHED

import aclnn_py as acl
from aclnn_py._home import environment


class Outcome(NamedTuple):
    printed: str
    findings: list

    @property
    def rules(self):
        return sorted({finding["finding"] for finding in self.findings})


@pytest.fixture(scope="session")
def toolkit():
    return os.environ | environment(acl.home()) | UNWATCHED


@pytest.fixture(scope="session")
def build(toolkit, tmp_path_factory):
    """With the words that op-plugin's build scripts give to `bisheng`."""

    def build(name, *flags):
        source, output = Path(__file__).with_name(name), tmp_path_factory.mktemp("built") / "built"
        words = ["-x", "asc", "--npu-arch=dav-2201", "-std=c++17", f"-Wl,-rpath,{acl.home()}/lib64"]
        subprocess.run(["bisheng", *words, *flags, source, "-o", output], env=toolkit, check=True)
        return output

    return build


@pytest.fixture
def run(toolkit, tmp_path):
    def run(*command, **settings):
        log = tmp_path / "findings.jsonl"
        log.write_text("")
        settings = {"findings": str(log), "checks": "strict"} | settings
        variables = {f"ACLNN_SHIM_{name.upper()}": value for name, value in settings.items()}
        result = subprocess.run(command, env=toolkit | variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        lines = map(json.loads, log.read_text().splitlines())
        return Outcome(result.stdout.strip(), [line for line in lines if "finding" in line])

    return run
