"""Each rule is triggered alone by a faulty program, whose corrected twin is silent."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path
from typing import NamedTuple

import pytest
from support import ROOT, build_program, has_protection_keys, text_at

pytestmark = pytest.mark.aclnn_findings

SOURCES = sorted(Path(__file__).with_name("programs").glob("*.c"))
PROGRAMS = [
    f"{rule}__{variant}"
    for source in SOURCES
    for rule, variant in re.findall(r"^PROGRAM\((\w+), (\w+)\)", source.read_text(), re.M)
]
RULES = tomllib.loads((ROOT / "csrc/catalog/rules/findings.toml").read_text())
STRICT_ONLY = ("read_unwritten", "memory_leak", "handle_leak", "pinned_in_flight__target")
STRICT_ONLY += tuple(program for program in PROGRAMS if "__token" in program)
# These are found too late, or too deep inside a call, to fail it.
FAIL_THE_RUN_ONLY = (
    *("memory_leak", "handle_leak", "nonfinite_result", "double_destroy__before_its_list"),
    *("stream_race__inside_a_capture", "stream_race__with_a_graph"),
    *("host_access", "pinned_", "free_in_flight"),
    "launch_without_context__on_a_new_thread",  # its status stays on that thread
)


class Outcome(NamedTuple):
    status: int
    findings: list
    printed: str


def rule_of(program):
    return program.partition("__")[0].replace("_", "-")


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    return build_program(tmp_path_factory.mktemp("programs") / "programs", SOURCES, "-g")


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
    if rule == "host-access" and not has_protection_keys():
        assert strict == (0, [], "")
        return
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


@pytest.mark.parametrize(
    "program",
    [name for name in PROGRAMS if name.startswith(("host_access", "pinned_in", "free_in_"))]
    + ["pinned_overrun__of_whole_pages"],
)
def test_a_mistake_of_the_host_is_found_at_its_line(run, program):
    if program.startswith("host_access") and not has_protection_keys():
        pytest.skip("This CPU has no memory protection keys.")
    [finding] = run(program, checks="strict").findings
    assert "/* HERE */" in text_at(finding["stack"].splitlines()[0])


def test_a_finding_has_the_stacks_of_the_call_and_of_the_allocation(run):
    result = run("output_overlap__shifted")
    [finding] = result.findings
    calls = [
        [re.search(r"(\w+)\(", text_at(frame).removeprefix("    if"))[1] for frame in frames]
        for frames in (finding["stack"].splitlines(), finding["origin_stack"].splitlines())
    ]
    assert calls == [["aclnnAbs", "launch_abs", "program"], ["aclrtMalloc", "allocate", "filled"]]
    first, second, _ = finding["stack"].splitlines()
    assert f" in aclnnAbs at {first}\n        called from {second}\n" in result.printed


def test_a_race_names_both_sides(run):
    [finding] = run("sync_missing__before_a_download").findings
    assert (finding["in"], finding["argument"]) == ("aclrtMemcpy", "src")
    assert re.search(r"aclnnAbs at \S+/main.c:\d+ on stream 1 writes it as out", finding["message"])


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
