"""Failures and results as text."""

from collections.abc import Iterable, Iterator

from aclnn_py._contracts.call import Mismatch
from aclnn_py._contracts.failure import Failure

STEPS = {"phase1": "phase 1", "phase2": "phase 2", "sync": "synchronise"}
EXPECTED = {
    "runs": "every step returns 0, and the result is right",
    "refused": "phase 1 returns 161001 or 161002",
    "either": "phase 1 returns 161001 or 161002, or else the call runs and is right",
    "faults": "both phases return 0, and the synchronise reports a fault",
}


def expected_text(mismatch: Mismatch) -> str:
    if mismatch.expected is None:
        return "another value"
    is_shown = mismatch.allowed and mismatch.expected - mismatch.expected == 0
    return f"{mismatch.expected}{f' ± {mismatch.allowed:.2g}' if is_shown else ''}"


def call_text(failure: Failure) -> str:
    arguments = ", ".join(f"{name}={text}" for name, text in failure.arguments.items())
    return f"{failure.call.operator.symbol}({arguments})"


def statuses_text(failure: Failure) -> str:
    return ", ".join(f"{STEPS[step]}: {status}" for step, status in failure.statuses.items())


def extent_text(failure: Failure) -> str:
    text = f"{failure.count} case{'s' * (failure.count != 1)} in {', '.join(failure.dtypes)}"
    return f"{text}; right in {', '.join(failure.passing)}" if failure.passing else text


def printable(text: str) -> str:
    """A library's messages can hold anything."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def comparison(failure: Failure) -> list[tuple[str, str, str]]:
    """Rows of what was looked at, what was expected, and what came."""
    violation = failure.violation
    rows = [("status", EXPECTED[failure.expectation], statuses_text(failure) or violation.cause)]
    return rows + [(m.where, expected_text(m), str(m.actual)) for m in violation.mismatches]


def failure_lines(failure: Failure) -> Iterator[str]:
    violation = failure.violation
    yield f"{failure.operator}: {extent_text(failure)}"
    yield f"  {call_text(failure)}" + (f"  ({failure.label})" if failure.label else "")
    if failure.statuses and not violation.mismatches:
        yield f"  {statuses_text(failure)}"
    yield from (f"  {line}" for line in printable(violation.detail).splitlines()[-6:])
    for mismatch in violation.mismatches[:3]:
        yield f"  {mismatch.where} is {mismatch.actual}, expected {expected_text(mismatch)}"


def failures_text(failures: Iterable[Failure]) -> str:
    return "\n\n".join(
        "\n".join([f"{each.violation.contract}: {each.violation.cause}", *failure_lines(each)])
        for each in failures
    )
