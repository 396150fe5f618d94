"""The manual's samples run. Those of real clients run in `make llama-cpp` and `make torch-npu`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, UNWATCHED

import aclnn_py as acl
from aclnn_py import _home

# It reads the result without a synchronise if it is built as download.cpp.
PROGRAM = r"""
#include <cstring>
#include "acl/acl.h"
#include "aclnnop/aclnn_abs.h"
int main() {
    void *memory; aclrtStream stream; aclOpExecutor *executor; uint64_t size;
    int64_t length = 8, step = 1; float values[8] = {};
    if (aclrtSetDevice(0) || aclrtCreateStream(&stream)) return 1;
    if (aclrtMalloc(&memory, 1024, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;
    aclrtMemcpy(memory, 32, values, 32, ACL_MEMCPY_HOST_TO_DEVICE);
    auto x = aclCreateTensor(&length, 1, ACL_FLOAT, &step, 0, ACL_FORMAT_ND, &length, 1, memory);
    for (int i = 0; i < 30; i++)
        if (aclnnAbsGetWorkspaceSize(x, x, &size, &executor) ||
            aclnnAbs((char *)memory + 512, size, executor, stream))
            return 1;
    if (!strstr(__FILE__, "download")) aclrtSynchronizeStream(stream);
    aclrtMemcpy(values, 32, memory, 32, ACL_MEMCPY_DEVICE_TO_HOST);
    return aclDestroyTensor(x) || aclrtFree(memory) || aclrtDestroyStream(stream);
}
"""


def samples(page, languages):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [text for language, text in blocks if language in languages]


def commands(page):
    """Each command of ours, with the lines that the page shows under it."""
    for block in samples(page, ["sh", "console"]):
        lines = block.replace("\\\n", " ").splitlines()
        if block.startswith("$ "):
            yield lines[0][2:], lines[1:]
        for line in lines:
            if re.match(r'(\w+=\w+ )?aclnn |eval "\$\(aclnn', line) and "npu/" not in line:
                yield line.partition("  #")[0].strip(), []


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/findings.md"])
def test_the_python_samples_run(page):
    assert samples(page, ["python"])
    exec("".join(samples(page, ["python"])), {})


@pytest.fixture
def shell(tmp_path):
    """In a folder with the files that the samples take for granted."""
    environment = os.environ | _home.environment(acl.home()) | UNWATCHED
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

    def run(line):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(line, shell=True, cwd=tmp_path, env=environment, **output)

    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ("probe.cpp", "download.cpp"):
        (tmp_path / name).write_text(PROGRAM)
    (tmp_path / "twice.toml").write_text(samples("docs/checking.md", ["toml"])[0])
    (tmp_path / "twice.py").write_text(samples("docs/checking.md", ["python"])[1])
    toolkit = '-I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64"'
    built = run(
        f"c++ probe.cpp -o program {toolkit} -lopapi -lnnopbase -lascendcl && "
        f"cc -shared -fPIC '{ROOT}/tests/checker/twice/twice.c' -o libtwice.so "
        f"{toolkit} -lnnopbase -lm"
    )
    assert built.returncode == 0, built.stdout
    return run


PAGES = ["checking", "findings", "operators", "trace", "case-families"]


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in PAGES)])
def test_the_commands_run(page, shell):
    assert list(commands(page))
    for command, shown in commands(page):
        command = command.replace("/path/to/toolkit", '"$ASCEND_HOME_PATH"')
        if re.search(r"aclnn check($| --(soc|home))", command):
            command += " Cosh"  # every operator would take minutes
        result = shell(command)
        # The pages show the output only of commands that find a defect.
        assert result.returncode in ((1, 2) if shown else (0,)), (command, result.stdout)
        for line in shown:
            pattern = re.sub(
                r"\.\.\.|0x\w+|\d+ cases|(?<=32 of )\d+|(?<=cpp:)\d+", "\0", " ".join(line.split())
            )
            pattern = re.escape(pattern).replace("\0", ".*")
            assert re.search(pattern, " ".join(result.stdout.split())), (line, result.stdout)


def test_the_pytest_sample_passes(shell, tmp_path):
    (tmp_path / "test_sample.py").write_text(samples("docs/checking.md", ["python"])[0])
    result = shell("pytest -q test_sample.py")
    assert result.returncode == 0, result.stdout


def test_the_sample_family_checks_its_operator(shell, tmp_path):
    (tmp_path / "family.py").write_text(samples("docs/case-families.md", ["python"])[0])
    result = shell("aclnn check Softmax --level quick --cases family.py")
    assert result.returncode == 0, result.stdout
