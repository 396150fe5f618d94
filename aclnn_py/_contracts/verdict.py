"""Decides which contract, if any, the outcome of a case breaks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes, tolerance
from aclnn_py._contracts.call import Call, Mismatch, TensorView
from aclnn_py._contracts.case import Case, Place, Result, place_name
from aclnn_py._contracts.dtypes import Array
from aclnn_py._contracts.layouts import elements, lay_out
from aclnn_py._contracts.library import Outcome

NULL_STATUS, INVALID_STATUS = 161001, 161002
SHOWN = 8  # wrong elements that a violation keeps


@dataclass
class Violation:
    contract: str
    cause: str  # the same for failures that are likely to be one defect
    detail: str = ""
    mismatches: list[Mismatch] = field(default_factory=list)
    first: tuple[Place, tuple[int, ...]] | None = None  # the first wrong element
    shape: tuple[str, tuple[int, ...]] | None = None  # an output, and the shape that it must get


def right_refusals(case: Case) -> tuple[int, ...]:
    """Vendors differ on which of the two codes some arguments get."""
    if case.subject.is_ours and case.rules:
        return (NULL_STATUS if "null-argument" in case.rules else INVALID_STATUS,)
    return case.subject.refusals


def _refusal(case: Case, outcome: Outcome) -> Violation | None:
    status, is_ours = outcome.phase1, case.subject.is_ours
    if case.expectation in ("runs", "faults"):
        return Violation("valid-accepted", f"phase 1 returned {status}", outcome.message)
    if status not in right_refusals(case):
        return Violation("refusal-status", f"phase 1 returned {status}", outcome.message)
    if is_ours and case.rules and outcome.rule not in case.rules:
        cause = f"refused as {outcome.rule}, expected {' or '.join(case.rules)}"
        return Violation("refusal-status", cause, outcome.message)
    return None


def must_be_refused(case: Case) -> bool:
    if case.subject.is_ours:
        return case.expectation == "refused" or bool(case.rules)
    # Which dtypes may meet in one call is our assumption.
    return case.expectation == "refused" and not any(r.startswith("dtype-") for r in case.rules)


def _status(case: Case, outcome: Outcome) -> Violation | None:
    if outcome.crash:
        return Violation(
            "no-hang" if outcome.is_hang else "no-crash", outcome.crash, outcome.message
        )
    if outcome.phase1:
        return _refusal(case, outcome)
    if outcome.finding and case.expectation != "faults":
        return Violation("kernel-clean", *outcome.finding)
    if case.expectation == "faults":
        # A launch that waits for the stream returns the fault itself.
        if outcome.sync and outcome.phase2 in (0, outcome.sync):
            return None
        if not outcome.phase2:
            return Violation("fault-reported", "the synchronise returned 0")
    for step, status in (("phase 2", outcome.phase2), ("the synchronise", outcome.sync)):
        if status:
            cause = f"phase 1 returned 0, then {step} returned {status}"
            return Violation("phases-agree", cause, outcome.message)
    return None


def _mismatches(
    place: Place, view: TensorView, wrong: Array, actual: Array, want: Array | None, allowed: Any
) -> list[Mismatch]:
    found = []
    for index in map(tuple, np.argwhere(wrong)[:SHOWN].tolist()):
        element = view.offset + sum(i * step for i, step in zip(index, view.strides, strict=True))
        byte, bit = divmod(element * (4 if view.dtype == "INT4" else 8 * actual.itemsize), 8)
        found.append(
            Mismatch(
                place_name(place) + (str(list(index)) if index else ""),
                view.buffer or 0,
                view.start + byte,
                view.dtype,
                _number(actual, view.dtype, index),
                None if want is None else _number(want, view.dtype, index),
                0.0 if allowed is None else float(np.broadcast_to(allowed, wrong.shape)[index]),
                bit,
            )
        )
    return found


def _number(values: Array, dtype: str, index: tuple[int, ...]) -> Any:
    if dtype == "BOOL":  # a byte that is neither 0 nor 1 must show
        return values.view(np.uint8)[index].item()
    return dtypes.widen(np.asarray(values[index]), dtype).item()


def _value_cause(mismatch: Mismatch) -> str:
    actual, expected = mismatch.actual, mismatch.expected
    if expected is None:
        return "the reference's judge rejects the result"
    if actual == expected:
        return "a zero has the wrong sign"
    words = [
        "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else "finite"
        for value in (complex(actual), complex(expected))
    ]
    if words[0] == words[1]:
        return "values are outside the budget"
    return f"the result is {words[0]} where the reference is {words[1]}"


def _is_same_bytes(first: Array, second: Array) -> Array:
    raw = f"V{first.itemsize}"
    return np.asarray(first.view(raw) == second.view(raw))


class _Memory:
    """The buffers before and after a call that succeeded."""

    def __init__(
        self, case: Case, call: Call, views: Mapping[Place, TensorView], outcome: Outcome
    ) -> None:
        self.case, self.views, self.outcome = case, views, outcome
        self.before, self.after = b"".join(call.buffers), outcome.memory
        self.bases = list(accumulate(map(len, call.buffers), initial=0))
        params = case.subject.params
        self.written = [place for place in views if params[place[0]].direction != "in"]

    def read(self, memory: Any, place: Place) -> Array:
        view = self.views[place]
        if view.dtype == "INT4" and view.buffer is not None:
            start, count = self.bases[view.buffer] + view.start, view.storage
            packed = np.frombuffer(memory, np.int8, (int(np.prod(count)) + 1) // 2, start)
            return elements(np.stack([packed << 4 >> 4, packed >> 4], -1), view._replace(start=0))
        return elements(memory, view, self.bases[view.buffer or 0])

    def used(self, memory: Any, place: Place) -> Array:
        """An output's elements, without the room that a data-dependent one has left over."""
        values = self.read(memory, place)
        shape: Any = self.outcome.shapes.get(place[0], values.shape)
        if shape == values.shape:
            return values
        if values.flags.c_contiguous:  # the result is packed at the start
            return values.reshape(-1)[: int(np.prod(shape))].reshape(shape)
        return np.asarray(values[tuple(slice(extent) for extent in shape)])

    def _judged(self, result: Result, actual: Array, dtype: str) -> Array | None:
        assert result.judge
        outputs = {
            root.name: dtypes.widen(self.used(self.after, place), self.views[place].dtype)
            for root in self.case.subject.root_outputs
            if (place := (str(self.case.subject.sources[root.name]), None)) in self.views
        }
        is_right = np.asarray(result.judge(dtypes.widen(actual, dtype), outputs), bool)
        if is_right.all():
            return None
        return ~is_right if is_right.shape == actual.shape else np.ones(actual.shape, bool)

    def wrong_output(self, place: Place, result: Result) -> Violation | None:
        case, view, name = self.case, self.views[place], place_name(place)
        shape = self.outcome.shapes.get(place[0], result.values.shape)
        if shape != result.values.shape:
            detail = f"{name} has shape {list(shape)}, expected {list(result.values.shape)}."
            cause = "a data-dependent output has the wrong shape"
            return Violation(case.contract, cause, detail, shape=(name, result.values.shape))
        actual = self.used(self.after, place)
        flat = actual if actual.shape == shape else actual.reshape(shape)
        if result.keep is not None:
            old = self.read(self.before, place)
            if (changed := result.keep & ~_is_same_bytes(actual, old)).any():
                found = _mismatches(place, view, changed, actual, old, None)
                return Violation("nothing-else-written", "an unselected element changed", "", found)
        if result.judge:
            wrong = self._judged(result, flat, view.dtype)
        else:
            wrong = tolerance.misses(case.subject, result, flat, view.dtype)
        if wrong is None:
            return None
        wrong = wrong.reshape(actual.shape)
        want = allowed = None
        if not result.judge:
            want = tolerance.wanted(result, view.dtype).reshape(actual.shape)
            allowed = tolerance.allowance(case.subject, result, view.dtype)
            if allowed is not None:
                allowed = np.broadcast_to(allowed, shape).reshape(actual.shape)
        if actual.shape != view.shape:
            view = view._replace(strides=tuple(s // actual.itemsize for s in actual.strides))
        found = _mismatches(place, view, wrong, actual, want, allowed)
        first = (place, tuple(np.argwhere(wrong)[0].tolist()) if found else ())
        detail = f"Wrong elements in {name}: {int(wrong.sum())} of {wrong.size}."
        is_stale = _is_same_bytes(actual, self.used(self.before, place))
        if case.contract in ("values", "size-independent") and is_stale[wrong].all():
            cause = "the call succeeded, and output elements kept their old bytes"
            return Violation("output-written", cause, detail, found, first)
        cause = _value_cause(found[0]) if found else "the reference's judge rejects the result"
        return Violation(case.contract, cause, detail, found, first)

    def stray_write(self) -> Violation | None:
        if self.outcome.is_workspace_overrun:
            return Violation("nothing-else-written", "bytes next to the workspace changed")
        expected = bytearray(self.before)
        for place in self.written:
            view = self.views[place]
            if view.dtype == "INT4":
                view = view._replace(dtype="INT8", shape=((int(np.prod(view.shape)) + 1) // 2,))
                view = view._replace(strides=(1,))
            base = self.bases[view.buffer or 0]
            elements(expected, view, base)[...] = elements(self.after, view, base)
        if expected == self.after:
            return None
        changed = np.flatnonzero(np.frombuffer(expected, "u1") != np.frombuffer(self.after, "u1"))
        buffer = int(np.searchsorted(self.bases, changed[0], "right")) - 1
        base, end = self.bases[buffer : buffer + 2]
        place, view = next((p, v) for p, v in self.views.items() if v.buffer == buffer)
        name, size = (
            place_name(place),
            int(np.prod(view.storage)) * dtypes.NUMPY[view.dtype].itemsize,
        )
        if not 0 <= changed[0] - base - view.start < size:
            cause = "bytes next to a tensor changed"
        else:
            cause = "a gap in an output changed" if place in self.written else "an input changed"
        found = [
            Mismatch(
                f"byte {at - base - view.start} of {name}'s storage",
                *(buffer, at - base, "UINT8", self.after[at], expected[at]),
            )
            for at in changed[changed < end][:SHOWN].tolist()
        ]
        return Violation("nothing-else-written", cause, f"{changed.size} bytes changed.", found)


def read_outputs(case: Case, outcome: Outcome) -> dict[Place, Array]:
    memory = _Memory(case, *lay_out(case), outcome)
    return {place: memory.read(memory.after, place) for place in memory.written}


def judge(
    case: Case, call: Call, views: Mapping[Place, TensorView], outcome: Outcome
) -> Violation | None:
    if case.expectation == "either" and not case.results and outcome.rule == "mask-count":
        return None  # positions became a mask, whose count only phase 2 can refuse
    if violation := _status(case, outcome):
        return violation
    if outcome.phase1 or case.expectation == "faults":
        return None
    if outcome.launches and case.expectation != "refused":
        memory = _Memory(case, call, views, outcome)
        for place, result in case.results.items():
            if violation := memory.wrong_output(place, result):
                return violation
        if violation := memory.stray_write():
            return violation
    if must_be_refused(case):
        return Violation("invalid-refused", f"accepted, expected {' or '.join(case.rules)}")
    if case.subject.is_ours and outcome.launches < case.launches:
        return Violation("rerun", "the executor cannot be made repeatable")
    return None
