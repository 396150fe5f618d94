"""Each rule is broken alone by a kernel, whose right twin is silent."""

import re
import tomllib
from pathlib import Path

import pytest
from support import ROOT

SOURCE = Path(__file__).with_name("faults.asc").read_text()
RULES = tomllib.loads((ROOT / "csrc/catalog/rules/kernel_findings.toml").read_text())
MARKED_LINES = {
    f"{found[1]}__{found[2]}": SOURCE.count("\n", 0, found.end()) + 1
    for found in re.finditer(r"^CASE\((\w+), (\w+),.*?// here", SOURCE, re.M | re.S)
}


def rule_of(case):
    return "kernel-" + case.partition("__")[0].replace("_", "-")


@pytest.fixture(scope="module")
def faults(build):
    return build("faults.asc")


def test_every_rule_has_a_kernel_and_is_in_the_manual():
    assert set(map(rule_of, MARKED_LINES)) == RULES.keys()
    manual = (ROOT / "docs/ascend-c.md").read_text()
    assert [rule for rule in RULES if f"`{rule}`" not in manual] == []


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("case", MARKED_LINES)
def test_a_fault_is_found_alone_and_its_twin_is_silent(run, faults, case, threads):
    faulty = run(faults, case, "faulty", threads=threads)
    assert faulty.rules == [rule_of(case)]
    assert any(
        re.match(rf"faults.asc:{MARKED_LINES[case]}, block \d+: ", finding["message"])
        for finding in faulty.findings
    )
    status, _, stray_elements = faulty.printed.split()
    assert (int(status), stray_elements) == (RULES[rule_of(case)]["status"], "0")
    right = run(faults, case, "right", threads=threads)
    assert (right.findings, right.printed.split()[0]) == ([], "0")


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    ("case", "total"),
    [("block_race__not_atomic", 40), ("block_race__no_barrier", 63), ("block_race__no_signal", 21)],
)
def test_blocks_work_together_on_fewer_threads(run, faults, case, total, threads):
    assert run(faults, case, "right", threads=threads).printed == f"0 {total} 0"


@pytest.mark.parametrize("checks", ["warn", "off"])
def test_a_copy_that_leaves_its_allocation_writes_nothing(run, faults, checks):
    assert run(faults, "global_range__write", "faulty", checks=checks).printed == "507035 0 0"


def test_a_race_is_found_although_the_result_is_right(run, faults):
    outcome = run(faults, "pipe_race__no_queue", "faulty")
    assert outcome.printed == "0 64 0"
    earlier = MARKED_LINES["pipe_race__no_queue"] - 5
    assert f"Adds at faults.asc:{earlier} writes" in outcome.findings[0]["message"]
    assert "(V_MTE3)" in outcome.findings[0]["message"]


def test_an_unwritten_value_names_the_instruction_that_read_it(run, faults):
    (finding,) = run(faults, "unwritten__summed", "faulty").findings
    assert f"ReduceSum at faults.asc:{MARKED_LINES['unwritten__summed'] - 1}" in finding["message"]


def test_the_lowest_block_that_faults_is_named(run, faults):
    (finding,) = run(faults, "assert__own", "faulty", threads="3").findings
    assert ", block 1: " in finding["message"]


@pytest.mark.parametrize(
    "settings",
    [{"quirks": "cast-none-silent"}, {"mute": "kernel-instruction"}, {"checks": "off"}],
    ids=str,
)
def test_on_request_cast_none_does_nothing_as_on_a_device(run, faults, settings):
    assert run(faults, "instruction__cast_none", "faulty", **settings) == ("0 7 0", [])


def test_the_chip_decides_what_is_there(run, faults):
    assert run(faults, "buffer_full__queue", "faulty", soc="950").rules == []
    assert run(faults, "block_race__tails_overlap", "right", soc="310P").rules == [
        "kernel-instruction"
    ]
