"""Runs a group of cases, and tells the backend's own defects from failures of the shim."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, field

from clients.llama_cpp.defects import DEFECTS, ROPE_CACHE, Defect, Overrun, cause_of
from clients.llama_cpp.suite import Finding, Run, exactly, run_group


@dataclass
class Tally:
    cases: int = 0
    passed: int = 0
    defective: Counter[Defect] = field(default_factory=Counter)
    findings: set[Finding] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)

    def columns(self) -> list[int]:
        defective = self.defective.total()
        return [self.cases, self.passed, defective, self.cases - self.passed - defective]

    def add(self, other: "Tally") -> None:
        self.cases += other.cases
        self.passed += other.passed
        self.defective += other.defective
        self.findings |= other.findings
        self.problems += other.problems


def _tally_sound(group: str, cases: list[str], defects: list[Defect]) -> Tally:
    """A case that overruns the cache of an earlier one starts a new process, with the rest."""
    tally, left = Tally(len(cases)), cases
    pattern = "^" + "".join(f"(?!{defect.cases})" for defect in defects)
    for attempt in itertools.count(1):
        run = run_group(group, pattern, {}, f"{group}-part{attempt}")
        tally.findings |= run.findings
        failed = {case for case, verdict in run.verdicts if verdict != "OK"}
        passed = {case for case, _ in run.verdicts} - failed
        tally.passed += sum(case in passed for case in left)
        left = [case for case in left if case not in passed]
        overran = not run.has_finished and ROPE_CACHE in map(cause_of, run.findings)
        if failed or not (overran and passed and left):
            break
        pattern = exactly(dict.fromkeys(left))
    if left or not run.has_finished:
        logs = run.log.with_suffix(".*")
        tally.problems.append(f"{group}: {tally.passed} of {tally.cases} cases passed. See {logs}.")
    return tally


def _tally_suspect(defect: Defect, case: str, count: int, label: str) -> Tally:
    """Such a case must pass, or fail as the defect makes it fail."""
    run = run_group(defect.group, exactly([case]), {}, label)
    tally = Tally(count, run.count("OK"), findings=run.findings)
    if tally.passed < count and re.search(defect.symptom, run.output):
        tally.defective[defect] = count - tally.passed
    elif tally.passed < count:
        tally.problems.append(f"{defect.group}({case}) failed in a new way. See {run.log}.")
    return tally


def tally_group(group: str, cases: list[str]) -> Tally:
    defects = [defect for defect in DEFECTS if defect.group == group]
    suspects = Counter(
        (defect, case)
        for case in cases
        if (defect := next((d for d in defects if re.match(d.cases, case)), None))
    )
    sound = [case for case in cases if not any(re.match(d.cases, case) for d in defects)]
    tally = _tally_sound(group, sound, defects)
    for at, ((defect, case), count) in enumerate(suspects.items()):
        tally.add(_tally_suspect(defect, case, count, f"{group}-{at}"))
    return tally


def provoke(overrun: Overrun, cases: list[str]) -> list[Run]:
    """A fault ends its process, so each case has its own, unless it takes earlier ones to fault."""
    chosen = [case for case in dict.fromkeys(cases) if re.match(overrun.cases, case)]
    patterns = [exactly([case]) for case in chosen] if overrun.is_alone else [f"^{overrun.cases}"]
    return [
        run_group(overrun.group, pattern, overrun.settings, f"overrun-{overrun.group}-{at}")
        for at, pattern in enumerate(patterns)
    ]
