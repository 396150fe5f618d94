"""The time of each operator, and what went wrong."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from aclnn_py._trace.lines import PHASE_1, Line, is_legacy, is_phase_1
from aclnn_py._trace.origins import Origins
from aclnn_py._trace.probe import can_probe

SHOWN = 50


def printable(text: str) -> str:
    """A message may quote the program's strings, which must not drive the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


class Problems:
    """Those of one kind in one function count together, and the first stands for them. Its line
    is named if --probe takes it."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.counts: Counter[tuple[str, str]] = Counter()
        self._first: dict[tuple[str, str], tuple[int, str]] = {}
        self._origins: dict[int, Line | None] = {}  # of those lines

    def add(self, number: int, name: str, kind: str, message: str) -> None:
        self.counts[name, kind] += 1
        if (name, kind) not in self._first:
            self._first[name, kind] = number, message
            self._origins[number] = None

    def note_origin(self, number: int, planned: Line) -> None:
        if number in self._origins:
            self._origins[number] = planned

    def lines(self) -> Iterator[str]:
        yield f"{self.title}: {self.counts.total() or 'none'}"
        for (name, kind), count in list(self.counts.items())[:SHOWN]:
            number, message = self._first[name, kind]
            more = f", and {count - 1} more like it" if count > 1 else ""
            planned = self._origins[number]
            if planned and can_probe(planned):
                yield printable(f"  line {number}{more}: {name}, {kind}")
            else:
                yield printable(f"  {name}, {kind}{more}")
            yield printable(f"    {message}")
        if len(self.counts) > SHOWN:
            yield f"  ... and {len(self.counts) - SHOWN} more kinds"


@dataclass
class _Times:
    plans: int = 0
    runs: int = 0
    plan_ns: int = 0
    run_ns: int = 0

    @property
    def total_ns(self) -> int:
        return self.plan_ns + self.run_ns


class Summary:
    def __init__(self) -> None:
        self._calls = 0
        self._times: defaultdict[str, _Times] = defaultdict(_Times)
        self._refusals = Problems("Refusals")
        self._faults = Problems("Faults")
        self._findings = Problems("Findings")
        self._origins = Origins()

    def read(self, number: int, line: Line) -> None:
        if "finding" in line:
            self._findings.add(number, line["in"], line["finding"], line["message"])
        elif "task" in line:
            self._times[line["task"]].runs += 1
            self._times[line["task"]].run_ns += line["ns"]
            if "rule" in line:
                self._faults.add(number, line["task"], line["rule"], line["message"])
        elif "call" in line:
            self._calls += 1
            if line["status"] != 0:
                kind = f"{line['status']} {line['rule']}"
                self._refusals.add(number, line["call"], kind, line["message"])
            if is_phase_1(line) or is_legacy(line):
                times = self._times[line["call"].removesuffix(PHASE_1)]
                times.plans += 1
                times.plan_ns += line["args"].get("planningNs", line["ns"])
        for found, planned in self._origins.read(number, line):
            for problems in (self._refusals, self._faults, self._findings):
                problems.note_origin(found, planned)

    def _table(self) -> Iterator[str]:
        total = sum(times.total_ns for times in self._times.values()) or 1
        width = max(map(len, ["Operator", *self._times]))
        yield f"{'Operator':<{width}}  Planned       Run  Phase 1 ms  Kernels ms  Share"
        for name, times in sorted(self._times.items(), key=lambda row: -row[1].total_ns):
            yield printable(
                f"{name:<{width}} {times.plans:>8}  {times.runs:>8}  {times.plan_ns / 1e6:>10.3f}  "
                f"{times.run_ns / 1e6:>10.3f}  {times.total_ns / total:>5.0%}"
            )

    def lines(self) -> Iterator[str]:
        yield f"Calls: {self._calls}"
        for section in (
            self._table(),
            *(kind.lines() for kind in (self._refusals, self._faults, self._findings)),
        ):
            yield ""
            yield from section
