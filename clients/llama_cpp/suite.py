"""Runs test-backend-ops. The backend aborts on any error, so each group has its own process."""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import click

from clients.llama_cpp.workspace import LOGS, PROGRAMS, shim_environment

COLOUR = re.compile(r"\x1b\[[\d;]*m")
CASE = r"  ([A-Z_0-9]+)\((.*)\)"
VERDICT = re.compile(CASE + r": (OK|FAIL)")

# Half of the program's time would go on page faults, as it frees and allocates large vectors.
QUICKER = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:"
    f"glibc.malloc.trim_threshold={2**32}",
    "GGML_NO_BACKTRACE": "1",
}


@dataclass(frozen=True)
class Finding:
    rule: str
    call: str
    argument: str


@dataclass(frozen=True)
class Run:
    verdicts: list[tuple[str, str]]  # each case's parameters, and OK, FAIL or "not supported"
    findings: set[Finding]
    has_finished: bool
    output: str  # of both streams
    log: Path

    def count(self, verdict: str) -> int:
        return sum(own == verdict for _, own in self.verdicts)


def read_findings(path: Path) -> set[Finding]:
    records = [json.loads(line) for line in path.read_text().splitlines()]
    return {Finding(r["finding"], r["in"], r["argument"]) for r in records if "finding" in r}


def _run(log: Path, filters: list[str], settings: Mapping[str, str]) -> tuple[int, str]:
    LOGS.mkdir(parents=True, exist_ok=True)
    with log.with_suffix(".out").open("w+") as out, log.open("w") as errors:
        status = subprocess.call(
            [PROGRAMS / "test-backend-ops", "test", "-b", "CANN0", *filters],
            stdout=out,
            stderr=errors,
            env=shim_environment({**QUICKER, **settings}),
        )
        out.seek(0)
        return status, COLOUR.sub("", out.read())


def claimed_cases() -> dict[str, list[str]]:
    """The parameters of the cases that both backends claim, by group.

    The program's own listing leaves out the cases of several operators. On a device with no
    memory, though, it names every case that it tries as failed.
    """
    log = LOGS / "listing.log"
    _, output = _run(log, [], {"ACLNN_SHIM_MEMORY": "1"})
    groups = defaultdict(list)
    for group, parameters in re.findall(CASE + "\n", output.partition("Failing tests:")[2]):
        groups[group].append(parameters)
    if not groups:
        raise click.ClickException(f"test-backend-ops listed no cases. See {log}.")
    return dict(sorted(groups.items()))


def exactly(cases: Iterable[str]) -> str:
    return f"^({'|'.join(map(re.escape, cases))})$"


def run_group(group: str, pattern: str, settings: Mapping[str, str], label: str) -> Run:
    """Runs the cases of a group whose parameters match the pattern."""
    log = LOGS / f"{label}.log"
    findings = log.with_suffix(".findings")
    findings.write_text("")
    settings = {**settings, "ACLNN_SHIM_FINDINGS": str(findings)}
    status, output = _run(log, ["-o", group, "-p", pattern], settings)
    verdicts = [(parameters, verdict) for _, parameters, verdict in VERDICT.findall(output)]
    return Run(
        verdicts,
        read_findings(findings),
        status >= 0,
        output + log.read_text(errors="replace"),
        log,
    )
