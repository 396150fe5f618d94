"""Hunts for calls that an operator's tiling function accepts and its kernel gets wrong."""

import math
import random
import traceback
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.binding import Binder
from aclnn_py._contracts.case import OUTPUT_FILL, Case, Place, Result, Tensor, place_name
from aclnn_py._contracts.dtypes import Array, Shape
from aclnn_py._contracts.evaluate import ANY_SHAPE
from aclnn_py._contracts.inspection import MAX_CRASHES, Inspection, Runner, run_case
from aclnn_py._contracts.layouts import lay_out
from aclnn_py._contracts.library import Outcome
from aclnn_py._contracts.samples import Gen, Sample
from aclnn_py._contracts.shrinking import Trial
from aclnn_py._contracts.tiled import shapes
from aclnn_py._contracts.tiled.subject import TiledSubject
from aclnn_py._contracts.verdict import Violation, judge, read_outputs
from aclnn_py._spec.catalog import SpecError

Combination = Mapping[str, str]  # the dtype of each tensor
Table = dict[Place, Array]  # the elements of each input, and what they gave in each output

_LARGEST_SHRUNK = 200_000  # elements
_FAMILY_HINT = "If it needs other shapes or attributes, give it a family with --cases."


class Hunt(Inspection):
    subject: TiledSubject

    def __init__(self, subject: TiledSubject, runner: Runner) -> None:
        super().__init__(subject, runner, {})
        self.lists = {}  # the definition's lists are what phase 1 checks
        self.rng = np.random.default_rng()
        self.crashes_by_kind: Counter[str] = Counter()
        self.reference_error = ""
        self.right_calls = 0
        self.ran: list[Combination] = []
        self.refused: list[tuple[Combination, Case, Outcome]] = []

    def _inputs(self, combination: Combination) -> dict[str, str]:
        params = self.subject.params
        return {
            name: dtype for name, dtype in combination.items() if params[name].direction != "out"
        }

    def _record(self, case: Case, outcome: Outcome, violation: Violation | None) -> None:
        self.counts[case.dtype] += 1
        self.measurement.note(case, outcome)
        self.crashes += bool(outcome.crash)
        self.crashes_by_kind[case.label] += MAX_CRASHES if outcome.is_hang else bool(outcome.crash)
        if violation:
            self.trials.append((case, outcome, violation))

    def _bind(self, combination: Combination, sample: Sample, kind: str) -> Case | None:
        """Nothing if the reference cannot take it."""
        binder = Binder(self.subject, combination[self.subject.lead.name], self.rng, combination)
        try:
            case = binder.bind([sample])
        except SpecError:
            raise
        except Exception:
            self.reference_error = self.reference_error or traceback.format_exc(-2)
            return None
        if not self.subject.has_reference:
            case.expectation = sample.expectation
        case.label = kind
        case.output_fill = b"\0" if self.subject.options.get("zeroed") else OUTPUT_FILL
        return case

    def _with_inferred_shapes(self, case: Case) -> Case | None:
        """Nothing if the operator's own code reads an axis that these inputs lack."""
        call, views = lay_out(case)
        outcome = self.runner(call._replace(asks_shapes=True))
        if outcome.crash:
            self._record(case, outcome, judge(case, call, views, outcome))
            return None
        if outcome.phase1 and not self.subject.has_family:
            return None
        outputs: dict[Place, Tensor] = {
            (name, None): replace(case.arguments[name], shape=shape)
            for name, shape in outcome.shapes.items()
            if name in case.given and case.given[name].shape == ANY_SHAPE
            if (name, None) not in case.results
        }
        is_sane = all(math.prod(each.shape) <= 1 << 26 for each in outputs.values())
        return case.with_tensors(outputs) if is_sane else None

    def _case(self, combination: Combination, sample: Sample, kind: str) -> Case | None:
        if self.crashes_by_kind[kind] >= MAX_CRASHES:
            return None
        case = self._bind(combination, sample, kind)
        for result in case.results.values() if case else ():
            if (
                case and result.scale is not None and result.values.size
            ):  # as errors add up in a sum
                longest = max(math.prod(tensor.shape) for _, tensor in case.tensors())
                result.scale = result.scale * math.sqrt(max(longest / result.values.size, 1))
        return self._with_inferred_shapes(case) if case else None

    def _drawn(
        self, combination: Combination, shape: Shape, kind: str, data: Mapping[str, Any]
    ) -> Case | None:
        arguments = shapes.plain_data(self._inputs(combination), shape) | dict(data)
        return self._case(combination, Sample(arguments, "either"), kind)

    def _unwritten(self, case: Case, outcome: Outcome) -> Violation | None:
        """With no reference, an element is unwritten if it keeps two different fills."""

        def kept(case: Case, outcome: Outcome) -> Table:
            return {
                place: values == np.frombuffer(case.output_fill * values.itemsize, values.dtype)[0]
                for place, values in read_outputs(case, outcome).items()
                if case.tensor(place).data is None
            }

        suspects = kept(case, outcome)
        if case.output_fill != OUTPUT_FILL or not any(each.any() for each in suspects.values()):
            return None
        other = replace(case, output_fill=b"\0")
        again, violation = run_case(other, self.runner)
        for place, mask in {} if violation else kept(other, again).items():
            if (both := mask & suspects[place]).any():
                first = np.argwhere(both)[0].tolist()
                return Violation(
                    "output-written",
                    "the call succeeded, and output elements kept their old bytes",
                    f"Unwritten elements in {place_name(place)}: {int(both.sum())} of {both.size}, "
                    f"the first at {first}.",
                )
        return None

    def _try(self, combination: Combination, case: Case | None) -> None:
        if case is None:
            return
        outcome, violation = run_case(case, self.runner)
        if outcome.phase1:
            self.refused.append((combination, case, outcome))
        else:
            self.ran.append(combination)
            if not violation and not case.results and outcome.sync == 0:
                violation = self._unwritten(case, outcome)
            self.right_calls += not violation
        self._record(case, outcome, violation)

    def _from_table(
        self, combination: Combination, shape: Shape, kind: str, table: Table
    ) -> Case | None:
        """Its elements are picked from the table, which so says what they must give."""
        picked = self.rng.integers(shapes.EVEN_SIZES[0], size=shape)
        inputs = {name: table[name, 0][picked] for name in self._inputs(combination)}
        case = self._drawn(combination, shape, kind, inputs)
        for place, tensor in case.tensors() if case else ():
            if case and place in table and tensor.shape == shape:
                values = dtypes.widen(np.asarray(table[place][picked]), tensor.dtype)
                case.results[place] = Result(values, tensor.dtype)
                case.contract = "size-independent"
        return case

    def _learn_table(self, combination: Combination, rank: int) -> Table:
        """An elementwise operator is its own reference. It shows that it is one if other elements
        around them, in a tensor of another size, leave the results the same. Inputs are at 0."""
        first, second = (shapes.even_shape(rank, size) for size in shapes.EVEN_SIZES)
        case = self._drawn(combination, first, "whole blocks", {})
        if not case or any(tensor.shape != first for _, tensor in case.tensors()):
            return {}
        outcome, violation = run_case(case, self.runner)
        if violation or outcome.phase1 or self._unwritten(case, outcome):
            return {}
        table = {place: values.ravel() for place, values in read_outputs(case, outcome).items()}
        for (name, _), tensor in case.tensors():
            if tensor.data is not None:
                table[name, 0] = dtypes.widen(tensor.data, tensor.dtype).ravel()
        other = self._from_table(combination, second, "whole blocks", table)
        if not other or not other.results:
            return {}
        outcome, violation = run_case(other, self.runner)
        return {} if violation or outcome.phase1 else table

    def _hunt(self, combination: Combination, level: str, rng: random.Random) -> None:
        trials = {
            rank: self._drawn(combination, shapes.even_shape(rank, 2048), f"{rank} axes", {})
            for rank in shapes.RANKS
        }
        # A tiling function may refuse a rank, or only this size.
        fitting = {rank: case for rank, case in trials.items() if case}
        accepted = [rank for rank, case in fitting.items() if self._is_accepted(case)]
        if not (ranks := accepted or list(fitting)):
            return
        table = {} if self.subject.has_reference else self._learn_table(combination, ranks[0])
        for kind, shape in shapes.hunted_shapes(ranks, level, rng):
            if table:
                self._try(combination, self._from_table(combination, shape, kind, table))
            else:
                self._try(combination, self._drawn(combination, shape, kind, {}))
        if self.subject.has_reference:
            shape = shapes.even_shape(ranks[0], shapes.EVEN_SIZES[0])
            data = shapes.special_data(self._inputs(combination), shape, level == "deep")
            self._try(combination, self._drawn(combination, shape, "special values", data))

    def _is_accepted(self, case: Case) -> bool:
        return not self.runner(lay_out(replace(case, launches=0))[0]).phase1

    def run(self, seed: int, level_name: str) -> None:
        self.rng = np.random.default_rng(seed)
        subject, combinations = self.subject, self.subject.definition.combinations
        for combination in {tuple(each.values()): each for each in combinations}.values():
            if not subject.has_family:
                self._hunt(combination, level_name, random.Random(seed))
                continue
            gen = Gen(subject, combination[subject.lead.name], self.rng, level_name == "deep")
            for sample in subject.family.function(gen):
                self._try(combination, self._case(combination, sample, "from its family"))
        if not self.ran and not self.trials:
            if self.reference_error:
                raise SpecError(f"Its reference fails. {_FAMILY_HINT}\n{self.reference_error}")
            raise SpecError(f"It accepts no call that was tried. {_FAMILY_HINT}")
        never_run = {
            tuple(combination.values()): (case, outcome)
            for combination, case, outcome in reversed(self.refused)
            if self.ran and combination not in self.ran
        }
        for case, outcome in never_run.values():
            cause = "every call is refused in dtypes that the definition lists"
            violation = Violation("whitelist", cause, outcome.message)
            self.trials.append((replace(case, expectation="runs", results={}), outcome, violation))

    def _shrunk(self, trial: Trial) -> Trial:
        is_worth_it = self.subject.has_reference and trial[0].size() <= _LARGEST_SHRUNK
        return super()._shrunk(trial) if is_worth_it else trial

    def remarks(self) -> str:
        ended = [kind for kind, count in self.crashes_by_kind.items() if count >= MAX_CRASHES]
        remarks = [
            f"After crashes or a hang, some calls were left out: {', '.join(ended)}."
        ] * bool(ended)
        if self.reference_error:
            last_line = self.reference_error.strip().splitlines()[-1]
            remarks.append(f"Calls on which its reference fails were left out: {last_line}")
        if not self.right_calls and not self.subject.has_family:
            remarks.append(f"No call was right. {_FAMILY_HINT}")
        if not self.subject.has_reference:
            remarks.append("Its values were compared with no reference. Give one with --reference.")
        return " ".join(remarks)
