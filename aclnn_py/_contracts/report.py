"""The results of a whole run."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from aclnn_py._contracts.contracts import CONTRACTS
from aclnn_py._contracts.failure import Failure, OperatorResult
from aclnn_py._contracts.summary import failure_lines

NOT_CHECKED = 3  # the exit code of bad usage


@dataclass
class Report:
    library: str
    chip: str
    soc: str
    seed: int
    level: str
    settings: dict[str, str] = field(default_factory=dict)
    results: list[OperatorResult] = field(default_factory=list)
    seconds: float = 0.0

    def failures(self, with_information: bool = False) -> list[Failure]:
        found = [failure for result in self.results for failure in result.failures]
        return [failure for failure in found if with_information or not failure.is_information]

    def in_state(self, state: str) -> list[OperatorResult]:
        return [result for result in self.results if result.state == state]

    def case_count(self) -> int:
        return sum(sum(result.cases.values()) for result in self.results)

    def exit_code(self) -> int:
        if codes := [CONTRACTS[f.violation.contract].exit_code for f in self.failures()]:
            return max(codes)
        return NOT_CHECKED if self.in_state("error") or not self.case_count() else 0

    def headline(self) -> str:
        checked = self.in_state("checked")
        failed = sum(bool(result.defects()) for result in checked)
        counts = {
            "passed": len(checked) - failed,
            "failed": failed,
            "skipped": len(self.in_state("skipped")),
            "not applicable": len(self.in_state("not-applicable")),
            "could not be checked": len(self.in_state("error")),
        }
        parts = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
        cases = f"{self.case_count():,} cases on {self.chip} in {self.seconds:.1f} s"
        verdict = "" if self.case_count() else " Nothing was checked."
        return f"Operators: {parts}. {cases}, seed {self.seed}.{verdict}"

    def lines(self, is_verbose: bool = False) -> Iterator[str]:
        """Failures by cause. Unless it is verbose, only the first few of each are in full."""
        for result in self.in_state("checked") if is_verbose else ():
            yield f"{result.name}: {sum(result.cases.values())} cases, {result.seconds:.2f} s"
        groups: dict[tuple[bool, str, str], list[Failure]] = {}
        for failure in self.failures(with_information=True):
            key = not failure.is_information, failure.violation.contract, failure.violation.cause
            groups.setdefault(key, []).append(failure)
        for (is_failure, contract, cause), failures in sorted(groups.items()):
            yield f"{'FAIL' if is_failure else 'INFO'} {contract}: {cause}"
            shown = len(failures) if is_verbose else 3 * is_failure
            for failure in failures[:shown]:
                yield from (f"  {line}" for line in failure_lines(failure))
            if rest := failures[shown:]:
                names = [
                    f.operator if is_failure else f"{f.operator} ({' '.join(f.dtypes)})"
                    for f in rest
                ]
                yield f"  {'also ' * is_failure}{_some(names)}"
            yield ""
        reasons: dict[tuple[str, str], list[str]] = {}
        for result in self.results:
            if result.reason:
                reasons.setdefault((result.state, result.reason), []).append(result.name)
        words = {"checked": "NOTE", "skipped": "SKIP", "not-applicable": "N/A", "error": "ERROR"}
        for (state, reason), names in reasons.items():
            yield f"{words[state]} {_some(names)}: {reason.strip()}"
        yield self.headline()


def _some(names: list[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
