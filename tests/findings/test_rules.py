"""Each rule is triggered alone by a faulty program, whose corrected twin is silent."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from support import ROOT

import aclnn_py as acl

pytestmark = pytest.mark.aclnn_findings

SOURCES = sorted(Path(__file__).with_name("programs").glob("*.c"))
PROGRAMS = [
    f"{rule}__{variant}"
    for source in SOURCES
    for rule, variant in re.findall(r"^PROGRAM\((\w+), (\w+)\)", source.read_text(), re.M)
]
RULES = tomllib.loads((ROOT / "csrc/catalog/rules/findings.toml").read_text())
STRICT_ONLY = ("read_unwritten", "memory_leak", "handle_leak", "workspace_missing__token")
# These are found too late, or too deep inside a call, to fail it.
FAIL_THE_RUN_ONLY = (
    *("memory_leak", "handle_leak", "nonfinite_result", "double_destroy__before_its_list"),
    *("stream_race__inside_a_capture", "stream_race__with_a_graph"),
)


class Outcome(NamedTuple):
    status: int
    findings: list
    printed: str


def rule_of(program):
    return program.partition("__")[0].replace("_", "-")


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    path, home = tmp_path_factory.mktemp("programs") / "programs", acl.home()
    flags = ["-g", "-Wall", "-Werror", "-D_GNU_SOURCE", "-rdynamic", f"-I{home}/include"]
    libraries = [f"-L{home}/lib64", f"-Wl,-rpath,{home}/lib64", "-lopapi", "-lnnopbase"]
    subprocess.run(["cc", *flags, *SOURCES, "-o", path, *libraries, "-lascendcl"], check=True)
    return path


@pytest.fixture
def run(executable, tmp_path):
    def run(program, twin="faulty", **settings):
        log = tmp_path / "findings.jsonl"
        log.write_text("")
        settings = {"devices": "2", "nonfinite": "on", "findings": str(log)} | settings
        variables = {f"ACLNN_SHIM_{name.upper()}": value for name, value in settings.items()}
        result = subprocess.run(
            [executable, program, twin], env=os.environ | variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        findings = [json.loads(line) for line in log.read_text().splitlines()]
        return Outcome(int(result.stdout), findings, result.stderr)

    return run


def test_every_rule_has_a_program():
    assert set(map(rule_of, PROGRAMS)) == {rule for rule in RULES if "advisory" not in RULES[rule]}


def test_only_findings_have_status_0():
    others = set((ROOT / "csrc/catalog/rules").glob("*.toml"))
    for path in others - set(ROOT.glob("csrc/catalog/rules/*findings.toml")):
        assert all(rule["status"] for rule in tomllib.loads(path.read_text()).values()), path


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/findings.md").read_text()
    assert [rule for rule in RULES if f"`{rule}`" not in manual] == []


@pytest.mark.parametrize("schedule_name", ["eager", "deferred"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_fault_is_found_alone_and_its_twin_is_silent(run, program, schedule_name):
    rule = rule_of(program)
    own_status = 0 if program == "double_destroy__before_its_list" else RULES[rule]["status"]
    assert run(program, "right", checks="strict", schedule=schedule_name) == (0, [], "")

    strict = run(program, checks="strict", schedule=schedule_name)
    assert {finding["finding"] for finding in strict.findings} == {rule}
    if own_status or program.startswith(FAIL_THE_RUN_ONLY):
        assert strict.status == own_status
    else:
        assert strict.status in (161002, 100000)

    default = run(program, checks="warn", schedule=schedule_name)
    if program.startswith(STRICT_ONLY):
        assert default == (0, [], "")
    else:
        assert {finding["finding"] for finding in default.findings} == {rule}
        assert default.status == own_status
        assert f"aclnn-py: {rule} in " in default.printed
        assert re.search(rf"aclnn-py: \d+ findings?: \d+ {rule}\. .*\n$", default.printed)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_muted_rule_is_silent_and_fails_no_call(run, program):
    rule = rule_of(program)
    muted = run(program, checks="strict", mute=f" {rule.upper()},")
    assert muted[1:] == ([], "")
    assert muted == run(program, checks="off")


def source_line(executable, site):
    module, offset = site.split("+")
    assert module == executable.name
    place = subprocess.check_output(["addr2line", "-e", executable, offset], text=True)
    path, number = place.split()[0].split(":")
    return Path(path).read_text().splitlines()[int(number) - 1]


def test_a_finding_names_the_call_the_bytes_and_their_origin(run, executable):
    [finding] = run("output_overlap__shifted").findings
    assert (finding["in"], finding["argument"]) == ("aclnnAbs", "out")
    assert (finding["begin"], finding["end"], finding["size"]) == (4, 32, 32)
    maker, _, site = finding["origin"].partition(" at ")
    assert maker == "aclrtMalloc"
    assert "aclrtMalloc(" in source_line(executable, site)
    assert "aclnnAbs(" in source_line(executable, finding["site"])


def test_a_race_names_both_sides(run):
    [finding] = run("sync_missing__before_a_download").findings
    assert (finding["in"], finding["argument"]) == ("aclrtMemcpy", "src")
    assert re.search(r"aclnnAbs at \S+ on stream 1 writes it as out", finding["message"])


def test_leaks_are_grouped_by_origin(run):
    [memory] = run("memory_leak__in_a_loop", checks="strict").findings
    assert (memory["in"], memory["message"][:19]) == ("aclrtMalloc", "3 blocks (96 bytes)")
    handles = run("handle_leak__of_lists", checks="strict").findings
    assert sorted((finding["in"], finding["message"][:2]) for finding in handles) == [
        ("aclCreateTensor", "3 "),
        ("aclCreateTensorList", "3 "),
    ]


def test_only_the_operator_that_made_the_infinity_is_named(run):
    assert [finding["in"] for finding in run("nonfinite_result__by_overflow").findings] == [
        "aclnnExp"
    ]
    assert run("nonfinite_result__by_overflow", nonfinite="off", checks="strict").findings == []
