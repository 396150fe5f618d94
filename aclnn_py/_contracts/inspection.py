"""Checks one operator: runs its cases, and groups what fails by cause."""

import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from aclnn_py._contracts import variations, whitelists
from aclnn_py._contracts.call import Call
from aclnn_py._contracts.case import Case
from aclnn_py._contracts.failure import Failure, OperatorResult
from aclnn_py._contracts.generator import LEVELS, Generator, Level
from aclnn_py._contracts.layouts import lay_out
from aclnn_py._contracts.library import Outcome
from aclnn_py._contracts.shrinking import Trial, shrink
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.verdict import Violation, judge
from aclnn_py._contracts.whitelists import Declared
from aclnn_py._spec.catalog import SpecError

TORCH_HINT = 'Its reference needs PyTorch: pip install "aclnn-py[torch]"'
MAX_CRASHES = 3  # each costs a new process, or a whole timeout

Runner = Callable[[Call], Outcome]


class _TooManyCrashes(BaseException):
    """Not an Exception, so that it passes the handlers around references."""


@contextmanager
def quiet_arithmetic() -> Iterator[None]:
    """References meet overflow and NaN on purpose."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def run_case(case: Case, runner: Runner) -> tuple[Outcome, Violation | None]:
    call, views = lay_out(case)
    outcome = runner(call)
    violation = judge(case, call, views, outcome)
    if violation and violation.first and outcome.workspace_size and case.workspace_fill:
        _, on_zeros = run_case(replace(case, workspace_fill=0), runner)
        if on_zeros is None:
            violation.contract, violation.cause = "workspace", "only a zeroed workspace works"
    return outcome, violation


def _richness(case: Case) -> tuple[int, bool, int]:
    """A call with every optional argument and several real axes has the most to vary."""
    shapes = [tensor.shape for _, tensor in case.tensors()]
    axes = sum(min(sum(extent > 1 for extent in shape), 3) for shape in shapes[:4])
    given = sum(value is not None for value in case.arguments.values())
    return given * all(0 not in shape for shape in shapes), case.size() < 2000, axes


class Inspection:
    def __init__(self, subject: Subject, runner: Runner, declared: Declared) -> None:
        self.subject = subject
        self.runner = runner
        self.declared = declared
        self.lists = whitelists.lists_to_measure(subject, declared)
        self.counts: Counter[str] = Counter()
        self.measurement = whitelists.Measurement()
        self.trials: list[Trial] = []
        self.crashes = 0

    def _run(self, case: Case) -> tuple[Outcome, Violation | None]:
        outcome, violation = run_case(case, self.runner)
        self.counts[case.dtype] += 1
        if violation:
            self.trials.append((case, outcome, violation))
        self.measurement.note(case, outcome)
        self.crashes += bool(outcome.crash)
        if self.crashes >= MAX_CRASHES:
            raise _TooManyCrashes
        return outcome, violation

    def _check_dtype(self, generator: Generator, dtype: str, level: Level) -> None:
        is_first = dtype == generator.dtypes[0]
        passed = []
        for case in generator.plain(dtype, level.first if is_first else level.others):
            if self._run(case)[1] is None and case.expectation == "runs":
                passed.append(case)
        if not passed:
            return
        rng = generator.random
        richest = max(passed, key=_richness)
        count = level.varied if is_first else level.varied // 10
        for case in [richest, *rng.choices(passed, k=count)][:count]:
            for other in variations.equivalents(case, rng):
                self._run(other)
        for case in [richest, *rng.sample(passed, len(passed) // 4)]:
            self._run(variations.with_mixed_layouts(case, rng))
        for case in generator.structured(passed, level.structured // (1 if is_first else 4)):
            self._run(case)
        if is_first:
            for other in variations.corruptions(richest):
                self._run(other)

    def run(self, seed: int, level_name: str) -> None:
        level = LEVELS[level_name]
        for round_number in range(level.rounds):
            generator = Generator(self.subject, seed + (round_number << 32), level_name == "deep")
            if not generator.valid(generator.dtypes[0]):
                raise SpecError("Its family has no valid call that this variant can make.")
            for dtype in generator.dtypes:
                self._check_dtype(generator, dtype, level)
            for _ in range(level.mixed):
                if case := generator.mixed():
                    self._run(case)
        whitelists.measure(generator, self.lists, self.measurement, lambda case: self._run(case)[0])

    def _list_failure(
        self, pair: whitelists.Pair, contract: str, word: str, is_information: bool
    ) -> Iterator[Failure]:
        """The list is wrong about that dtype, one way or the other."""
        is_taken = pair in self.measurement.accepted
        case = (self.measurement.accepted if is_taken else self.measurement.refused).get(pair)
        if case is None:
            return
        case = replace(case, results={}, label="")
        outcome = self.runner(lay_out(case)[0])
        if is_taken:
            violation = Violation(contract, f"{pair[0]} takes dtypes that are not {word}")
        else:
            cause = f"{pair[0]} refuses dtypes that are {word}"
            violation = Violation(contract, cause, outcome.message)
        failure = Failure.of(case, outcome, violation)
        expectation = "refused" if is_taken else "runs"
        yield replace(
            failure, dtypes=[pair[1]], expectation=expectation, is_information=is_information
        )

    def _list_failures(self) -> Iterator[Failure]:
        subject, accepted = self.subject, self.measurement.accepted
        for name, verdicts in self.lists.items():
            for dtype, verdict in verdicts.items():
                is_taken = (name, dtype) in accepted
                pair, is_declared = (name, dtype), name in self.declared
                if is_declared and is_taken != (dtype in self.declared[name]):
                    yield from self._list_failure(pair, "declared", "declared", False)
                if is_taken != verdict.accepted and (subject.is_ours or not is_declared):
                    is_guess = not subject.is_ours and verdict.evidence == "assumed"
                    yield from self._list_failure(pair, "whitelist", "listed", is_guess)

    def _is_about_a_list(self, trial: Trial) -> bool:
        """A refusal that a whitelist failure explains."""
        case, outcome, violation = trial
        if outcome.phase1 != 161002 or violation.contract not in (
            "valid-accepted",
            "refusal-status",
        ):
            return False
        refused = self.measurement.refused.keys() - self.measurement.accepted.keys()
        return any(pair in refused for pair in case.dtypes())

    def _shrunk(self, trial: Trial) -> Trial:
        return shrink(trial, lambda case: run_case(case, self.runner))

    def remarks(self) -> str:
        """What a user should know of a check that ran to its end."""
        return ""

    def _case_failures(self) -> Iterator[Failure]:
        groups: dict[tuple[str, str], list[Trial]] = {}
        for trial in self.trials:
            if not self._is_about_a_list(trial):
                groups.setdefault((trial[2].contract, trial[2].cause), []).append(trial)
        lead = self.subject.lead.name
        taken = [dtype for name, dtype in self.measurement.accepted if name == lead]
        for (contract, _), trials in groups.items():
            smallest = min(trials, key=lambda trial: (bool(trial[0].label), trial[0].size()))
            failure = Failure.of(*(smallest if self.crashes else self._shrunk(smallest)))
            failure.count = len(trials)
            failure.dtypes = list(dict.fromkeys(case.dtype for case, _, _ in trials))
            if contract == "values":
                wrong = {case.dtype for case, _, v in self.trials if v.contract == contract}
                failure.passing = [dtype for dtype in taken if dtype not in wrong]
            yield failure

    def failures(self, is_complete: bool) -> list[Failure]:
        merged: dict[tuple[str, bool], Failure] = {}
        for failure in self._list_failures() if is_complete else ():
            first = merged.setdefault((failure.violation.cause, failure.is_information), failure)
            if first is not failure:
                first.count += 1
                first.dtypes += failure.dtypes
        return [*self._case_failures(), *merged.values()]

    def whitelists(self) -> dict[str, list[str]]:
        """Only for parameters that some accepted call had."""
        accepted = self.measurement.accepted
        lists = {
            name: [dtype for dtype in verdicts if (name, dtype) in accepted]
            for name, verdicts in self.lists.items()
        }
        return {name: dtypes for name, dtypes in lists.items() if dtypes or not accepted}


def inspect(
    subject: Subject, runner: Runner, seed: int, level: str, declared: Declared
) -> OperatorResult:
    return carry_out(Inspection(subject, runner, declared), seed, level)


def carry_out(inspection: Inspection, seed: int, level: str) -> OperatorResult:
    subject = inspection.subject
    name, started = subject.op.name, time.perf_counter()
    if not subject.accepted[subject.lead.name]:
        return OperatorResult(name, "not-applicable", f"It takes no dtype on {subject.soc}.")
    if subject.options.get("torch") and not find_spec("torch"):
        return OperatorResult(name, "skipped", TORCH_HINT)
    result = OperatorResult(name, lead=subject.lead.name)
    with quiet_arithmetic():
        try:
            inspection.run(seed, level)
            result.whitelists = inspection.whitelists()
        except _TooManyCrashes:
            result.reason = f"Its check stopped after {MAX_CRASHES} crashes or hangs."
        except SpecError as error:
            result.state, result.reason = "error", str(error)
        except Exception:
            result.state, result.reason = "error", traceback.format_exc(-4)
        result.failures = inspection.failures(is_complete=not result.reason)
    result.reason = result.reason or inspection.remarks()
    result.cases, result.seconds = dict(inspection.counts), time.perf_counter() - started
    return result
