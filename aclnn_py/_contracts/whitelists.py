"""Measures which dtypes each parameter really takes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Case, Scalar, Tensor
from aclnn_py._contracts.generator import Generator
from aclnn_py._contracts.library import Outcome
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.catalog import SpecError
from aclnn_py._spec.operators import SCALAR_KINDS
from aclnn_py._spec.whitelist import Verdict

Pair = tuple[str, str]  # a parameter and a dtype
Declared = Mapping[str, frozenset[str]]  # the dtypes of some parameters
Lists = dict[str, dict[str, Verdict]]  # by parameter and dtype

LIST_RULES = {"refused": "dtype-unsupported", "not-built": "option-unsupported"}


@dataclass
class Measurement:
    accepted: dict[Pair, Case] = field(default_factory=dict)  # with a call that shows it
    refused: dict[Pair, Case] = field(default_factory=dict)  # one that was tried in vain

    def note(self, case: Case, outcome: Outcome) -> None:
        is_repeat = case.contract != "values"  # of a call that was noted, in another layout
        if outcome.phase1 == 0 and not outcome.crash and not is_repeat:
            for pair in case.dtypes():
                if not _is_absent(case, pair[0]):
                    self.accepted.setdefault(pair, case)


def _is_absent(case: Case, name: str) -> bool:
    """An empty optional tensor may count as null, whatever its dtype."""
    value = case.arguments[name]
    return case.subject.params[name].optional and type(value) is Tensor and 0 in value.shape


def lists_to_measure(subject: Subject, declared: Declared) -> Lists:
    """The spec's verdicts, with any further dtypes that a user declared."""
    lists = {}
    for name, param in subject.params.items():
        verdicts = param.whitelist.get(subject.soc, {})
        takes_any = param.kind in SCALAR_KINDS and all(v.accepted for v in verdicts.values())
        if name in declared or (verdicts and not takes_any):
            further = dict.fromkeys(sorted(declared.get(name, ())), Verdict("refused"))
            known = further | verdicts
            lists[name] = {dtype: known[dtype] for dtype in dtypes.KIND if dtype in known}
    return lists


def _converted(value: Any, dtype: str) -> Any:
    if isinstance(value, list):
        return [_converted(member, dtype) for member in value]
    if not isinstance(value, Tensor | Scalar):
        return dtype
    if value.data is None:
        return replace(value, dtype=dtype)
    data = dtypes.convert(dtypes.widen(value.data, value.dtype), dtype)
    return replace(value, dtype=dtype, data=data)


def _unlisted_calls(base: Case, name: str, dtype: str) -> Iterator[Case]:
    """The shim names the rule, so one call is enough. Another library might be refusing a mix."""
    subject, own = base.subject, dict(base.dtypes())
    groups: list[tuple[str, ...]] = [(name,)]
    if not subject.is_ours:
        alike = tuple(other for other in own if own[other] == own[name])
        direction = subject.params[name].direction
        groups += [alike, tuple(n for n in alike if subject.params[n].direction == direction)]
    for group in dict.fromkeys(groups):
        arguments = base.arguments | {n: _converted(base.arguments[n], dtype) for n in group}
        yield replace(
            base,
            dtype=dtype if subject.lead.name in group else base.dtype,
            arguments=arguments,
            expectation="either",
            results={},
            label=f"{name} in {dtype}",
        )


def _listed_calls(generator: Generator, name: str, dtype: str) -> Iterator[Case]:
    """Calls that may be valid with that dtype there, the likeliest first."""
    subject = generator.subject
    if name == subject.lead.name:
        leads = [dtype]
    else:
        leads = sorted(
            generator.dtypes,
            key=lambda lead: (lead != dtype, dtypes.KIND[lead] != dtypes.KIND[dtype]),
        )
    roots = [root for root, source in subject.sources.items() if source == name]
    is_input = subject.params[name].optional and subject.params[name].direction == "in"
    for lead in leads:
        samples = [
            sample
            for sample in generator.valid(lead)
            if all(sample.arguments.get(r, None if is_input else r) is not None for r in roots)
        ]
        plain = [sample for sample in samples if not sample.is_always_run] or samples
        for sample in plain[:: max(len(plain) // 2, 1)]:
            case = generator.retyped(sample, lead, {name: dtype})
            if case and (name, dtype) in case.dtypes():
                yield case


def measure(
    generator: Generator, lists: Lists, measurement: Measurement, attempt: Callable[[Case], Outcome]
) -> None:
    """Tries every dtype that no call so far has shown to run. `attempt` notes what it sees."""
    subject = generator.subject
    for name, verdicts in lists.items():
        shown = [case for (other, _), case in measurement.accepted.items() if other == name]
        for dtype, verdict in verdicts.items():
            if (name, dtype) in measurement.accepted:
                continue
            if verdict.accepted:
                calls = _listed_calls(generator, name, dtype)
            else:
                calls = _unlisted_calls(shown[0], name, dtype) if shown else iter(())
            for case in calls:
                outcome = attempt(case)
                if (name, dtype) in measurement.accepted:
                    break
                is_by_list = outcome.rule == LIST_RULES.get(verdict.answer)
                if verdict.accepted or not subject.is_ours or is_by_list:
                    measurement.refused.setdefault((name, dtype), case)
            is_tried = (name, dtype) in measurement.accepted or (name, dtype) in measurement.refused
            if shown and verdict.accepted and not is_tried:
                raise SpecError(f"Its family and reference give no call with {name} in {dtype}.")
