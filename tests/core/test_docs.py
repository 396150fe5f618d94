"""The manual's samples run, and its links lead somewhere. Those of real clients run in
`make llama-cpp` and `make torch-npu`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, UNWATCHED

import aclnn_py as aclnn
from aclnn_py import _home
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import read_specs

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
PAGES = [
    str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
]
# A sample whose first line names a file is saved, and is run by the page's commands.
FILE_NAME = re.compile(r"(?:#|/\*) (\w+\.\w+)\b")
OURS = re.compile(r'(\w+=\w+ )?(aclnn |eval "\$\(aclnn|pytest |make -C |c\+\+ |\./program)')
NEEDS_A_CLIENT = re.compile(r"npu/bin|build/bin")


def samples(page, languages):
    blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [text for language, text in blocks if language in languages]


def snippets(page):
    return [text for text in samples(page, ["python"]) if not FILE_NAME.match(text)]


def commands(page):
    """Each command of ours, with the lines that the page shows under it."""
    for block in samples(page, ["sh", "console"]):
        lines = block.replace("\\\n", " ").splitlines()
        if block.startswith("$ "):
            yield lines[0][2:], lines[1:]
        elif not NEEDS_A_CLIENT.search(block):
            yield from (
                (line.partition("  #")[0].strip(), []) for line in filter(OURS.match, lines)
            )


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)])
def test_the_python_samples_run(page):
    exec("".join(snippets(page)), {})


def run(line, folder):
    environment = os.environ | _home.environment(aclnn.home()) | UNWATCHED
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(line, shell=True, cwd=folder, env=environment, **output)


@pytest.fixture(scope="module")
def given_files(tmp_path_factory):
    """Those that the samples take for granted."""
    folder = tmp_path_factory.mktemp("given")
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("probe.cpp", "download.cpp"):
        (folder / name).write_text(PROGRAM)
    toolkit = '-I"$ASCEND_HOME_PATH/include" -L"$ASCEND_HOME_PATH/lib64"'
    built = run(
        f"c++ probe.cpp -o program {toolkit} -lopapi -lnnopbase -lascendcl && "
        f"cc -shared -fPIC '{ROOT}/tests/checker/twice/twice.c' -o libtwice.so "
        f"{toolkit} -lnnopbase -lm",
        folder,
    )
    assert built.returncode == 0, built.stdout
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands(page))])
def test_the_commands_run(page, given_files, tmp_path):
    shutil.copytree(given_files, tmp_path, dirs_exist_ok=True)
    for text in samples(page, ["c", "python", "toml"]):
        if name := FILE_NAME.match(text):
            (tmp_path / name[1]).write_text(text)
    for command, shown in commands(page):
        command = command.replace("/path/to/toolkit", '"$ASCEND_HOME_PATH"')
        command = command.replace("/usr/local/Ascend", "Ascend")
        if re.search(r"aclnn check($| --(soc|home))", command):
            command += " Cosh"  # every operator would take minutes
        result = run(command, tmp_path)
        shows_failure = any(re.search("FAIL|run fails", line) for line in shown)
        assert result.returncode in ((1, 2) if shows_failure else (0,)), (command, result.stdout)
        for line in shown:
            pattern = re.sub(
                r"\.\.\.|0x\w+|\d+ cases|(?<=32 of )\d+|(?<=cpp:)\d+", "\0", " ".join(line.split())
            )
            pattern = re.escape(pattern).replace("\0", ".*")
            assert re.search(pattern, " ".join(result.stdout.split())), (line, result.stdout)


def test_the_sample_specs_are_read(tmp_path):
    spec, whitelist = samples("docs/adding-an-operator.md", ["toml"])
    variant = '[Example]\nvariant_of = "Hypot"\n'
    (tmp_path / "spec.toml").write_text(spec + variant + whitelist)
    operators = read_specs(installed_catalog(), [tmp_path / "spec.toml"])
    assert operators["InplaceHypot"].symbol == "aclshimInplaceHypot"
    verdicts = operators["Example"].params[0].whitelist["A2"]
    assert (verdicts["BOOL"].answer, verdicts["INT32"].evidence) == ("doubtful", "client")
    assert verdicts["INT16"].is_built


def anchors(path):
    titles = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)
