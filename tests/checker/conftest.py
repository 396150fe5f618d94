import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import aclnn_py as acl
from aclnn_py import _home
from aclnn_py._cli.main import main

TWICE = Path(__file__).parent / "twice"


@pytest.fixture
def cli(capsys):
    """Runs the command in this process, which saves starting one. Its workers are real."""

    def run(*arguments, **environment):
        argv = ["aclnn", *map(str, arguments)]
        with (
            mock.patch.dict(os.environ, environment),
            mock.patch.object(sys, "argv", argv),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def check(cli, tmp_path):
    """`aclnn check`, with its JSON report and a flat list of the failures in it."""

    def run(*arguments, **environment):
        result = cli("check", *arguments, "--json", tmp_path / "report.json", **environment)
        assert (tmp_path / "report.json").exists(), result.err
        result.report = json.loads((tmp_path / "report.json").read_text())
        result.operators = {entry["name"]: entry for entry in result.report["operators"]}
        result.failures = [
            failure | {"operator": name}
            for name, entry in result.operators.items()
            for failure in entry["failures"]
        ]
        return result

    return run


@pytest.fixture(scope="session")
def vendor_home(tmp_path_factory):
    """A toolkit with the shim's runtime and another libopapi."""
    home = tmp_path_factory.mktemp("vendor home")
    (home / "lib64").mkdir()
    (home / "include").symlink_to(acl.home() / "include")
    for name in ("libascendcl.so", "libnnopbase.so"):
        (home / "lib64" / name).symlink_to(acl.home() / "lib64" / name)
    output = ["-shared", "-fPIC", "-o", home / "lib64/libopapi.so"]
    toolkit = [f"-I{home}/include", f"-L{home}/lib64", "-lnnopbase", "-lm"]
    subprocess.run(["cc", TWICE / "twice.c", *output, *toolkit], check=True)
    return home


@pytest.fixture(scope="session")
def own_files():
    return ["--spec", TWICE / "spec.toml", "--cases", TWICE / "cases.py"]


@pytest.fixture
def build_probe():
    """Builds a probe by the line in its head. Returns a function that runs it for its exit code."""

    def build(folder, home=None):
        # The vendor's operators are host code that reads device memory.
        muted = {"ACLNN_SHIM_MUTE": "host-access"} if home else {}
        toolkit = os.environ | _home.environment(home or acl.home()) | muted
        line = (folder / "probe.cpp").read_text().split("// Build: ")[1].splitlines()[0]
        strict = line.replace("-O2", "-Wall -Wextra -Werror")
        subprocess.run(strict, shell=True, cwd=folder, env=toolkit, check=True)

        def run(**environment):
            return subprocess.run([folder / "probe"], env=toolkit | environment).returncode

        return run

    return build
