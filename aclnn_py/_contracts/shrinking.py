"""Makes a failing case smaller and plainer, for as long as it fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts.case import Case, Tensor
from aclnn_py._contracts.dtypes import Array
from aclnn_py._contracts.evaluate import reevaluate_cut
from aclnn_py._contracts.library import Outcome
from aclnn_py._contracts.verdict import Violation

Trial = tuple[Case, Outcome, Violation]
MAX_TRIALS = 200


def _redone(original: Case, changed: Case) -> Iterator[Case]:
    """With outputs to suit the new inputs, laid out as the old ones were."""
    case = reevaluate_cut(changed)
    if case and case.expectation == original.expectation:
        old = dict(original.tensors())
        outputs = {
            place: replace(old[place], shape=tensor.shape)
            for place, tensor in case.tensors()
            if tensor.data is None and place in old
        }
        case = case.with_tensors(outputs)
        if all(not t.over or case.tensor(t.over[0]).shape == t.shape for _, t in case.tensors()):
            yield case


def _plainer(case: Case) -> Iterator[Case]:
    for place, tensor in case.tensors():
        if not tensor.is_pinned and (tensor.layout, tensor.format) != ("dense", "ND"):
            yield case.with_tensors({place: replace(tensor, layout="dense", format="ND")})


def _fewer_members(case: Case) -> Iterator[Case]:
    count = next(len(value) for value in case.arguments.values() if isinstance(value, list))

    def part(value: Any, kept: slice) -> Any:
        if isinstance(value, Tensor) and value.data is not None and value.shape == (count,):
            return replace(value, data=value.data[kept], shape=value.data[kept].shape)
        return value[kept] if isinstance(value, list) else value

    steps = [count >> shift for shift in range(1, count.bit_length())]
    for kept in [cut for step in steps for cut in (slice(count - step), slice(step, None))]:
        arguments = {name: part(value, kept) for name, value in case.arguments.items()}
        yield from _redone(case, replace(case, arguments=arguments))


def _one_element(case: Case, violation: Violation) -> Iterator[Case]:
    if case.subject.op.foreach:
        if any(
            t.data is not None and t.data.size > 1 for p, t in case.tensors() if p[1] is not None
        ):
            lists = {
                place: replace(tensor, shape=(1,), data=tensor.data.reshape(-1)[:1])
                for place, tensor in case.tensors()
                if tensor.data is not None and tensor.data.size and place[1] is not None
            }
            yield from _redone(case, case.with_tensors(lists))
    elif violation.first and (shape := case.tensor(violation.first[0]).shape) not in ((), (1,)):
        index = violation.first[1]

        def pick(data: Array) -> Array:
            return np.broadcast_to(data, shape)[(*index, None)] if data.ndim else data

        try:
            yield from _redone(case, case.with_data(pick))
        except ValueError:  # the output was given another shape than the inputs have
            return


def _smaller_axes(case: Case) -> Iterator[Case]:
    extents = {n for _, t in case.tensors() if t.data is not None for n in t.shape if n > 1}
    for extent in sorted(extents, reverse=True):
        for kept in (slice(extent // 2), slice(extent // 2, None), slice(extent - 1)):
            yield from _redone(case, case.with_axes_cut(extent, kept))


def _candidates(case: Case, violation: Violation) -> Iterator[Case]:
    yield from _plainer(case)
    # A smaller call may break a rule: its refusal would be no failure, or it would break two.
    is_about_rules = violation.contract == "valid-accepted" or (case.rules and not violation.first)
    if not case.results or (is_about_rules and not case.subject.is_pointwise):
        return
    if case.subject.op.foreach:
        yield from _fewer_members(case)
    if case.subject.is_pointwise:
        yield from _one_element(case, violation)
    yield from _smaller_axes(case)


def shrink(trial: Trial, run: Callable[[Case], tuple[Outcome, Violation | None]]) -> Trial:
    kind = trial[2].contract, trial[2].cause
    candidates = _candidates(trial[0], trial[2])
    for _ in range(MAX_TRIALS):
        case = next(candidates, None)
        if case is None:
            break
        outcome, violation = run(case)
        if outcome.crash:  # each costs a new process
            break
        if violation and (violation.contract, violation.cause) == kind:
            trial = case, outcome, violation
            candidates = _candidates(case, violation)
    return trial
