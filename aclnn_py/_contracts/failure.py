"""What a check leaves behind. These records hold plain data, so that they can leave a worker."""

from dataclasses import dataclass, field

from aclnn_py._contracts.call import Call
from aclnn_py._contracts.case import Case, describe
from aclnn_py._contracts.layouts import lay_out
from aclnn_py._contracts.library import Outcome
from aclnn_py._contracts.verdict import Violation, must_be_refused, right_refusals


@dataclass
class Failure:
    """All the cases of one operator that broke one contract for one cause, and the smallest."""

    operator: str
    violation: Violation
    call: Call
    arguments: dict[str, str]
    label: str
    expectation: str
    refusals: tuple[int, ...]
    statuses: dict[str, int]
    count: int = 1
    dtypes: list[str] = field(default_factory=list)
    passing: list[str] = field(default_factory=list)  # dtypes in which nothing of the kind failed
    is_information: bool = False  # it differs only from an assumption of ours

    @classmethod
    def of(cls, case: Case, outcome: Outcome, violation: Violation) -> "Failure":
        steps = {"phase1": outcome.phase1, "phase2": outcome.phase2, "sync": outcome.sync}
        expectation: str = "either" if case.expectation == "refused" else case.expectation
        # Where a right value would do too, another library may mend it in either way.
        if must_be_refused(case) and (not case.results or violation.contract == "invalid-refused"):
            expectation = "refused"
        return cls(
            case.subject.op.name,
            violation,
            lay_out(case)[0],
            {name: describe(value) for name, value in case.arguments.items()},
            case.label,
            expectation,
            right_refusals(case),
            {} if outcome.crash else {k: v for k, v in steps.items() if v is not None},
            dtypes=[case.dtype],
        )


@dataclass
class OperatorResult:
    name: str
    state: str = "checked"  # or "skipped", "not-applicable", "error"
    reason: str = ""
    cases: dict[str, int] = field(default_factory=dict)  # by the lead parameter's dtype
    failures: list[Failure] = field(default_factory=list)
    lead: str = ""
    whitelists: dict[str, list[str]] = field(default_factory=dict)  # as measured
    seconds: float = 0.0

    def defects(self) -> list[Failure]:
        return [failure for failure in self.failures if not failure.is_information]
