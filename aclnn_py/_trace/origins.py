"""The phase 1 that a line of a trace goes back to."""

from collections import defaultdict

from aclnn_py._trace.lines import Line, is_phase_1, is_phase_2


class Origins:
    """A finding comes before the line of its call or task, and a task that ran inside its launch
    comes before that. So a line may have to wait for a later one."""

    def __init__(self) -> None:
        self._plans: dict[tuple[int, str], Line] = {}  # by process and slot
        self._launches: dict[tuple[int, int], Line] = {}  # by process and seq, until they have run
        self._captured: set[tuple[int, int]] = set()  # those may run again and again
        self._captures: defaultdict[int, int] = defaultdict(int)  # how many a process has open
        # By process and thread: a line's number, its function, and its task's seq.
        self._waiting: defaultdict[tuple[int, int], list[tuple[int, str, int | None]]]
        self._waiting = defaultdict(list)

    def read(self, number: int, line: Line) -> list[tuple[int, Line]]:
        """The lines whose phase 1 is known now, each with that."""
        thread = line.get("pid", 0), line.get("tid", 0)
        if "finding" in line:
            self._waiting[thread].append((number, line["in"], None))
        elif "task" in line:
            return self._task(number, line, thread)
        elif "call" in line:
            return self._call(number, line, thread)
        return []

    def _task(self, number: int, line: Line, thread: tuple[int, int]) -> list[tuple[int, Line]]:
        waiting, launch = self._waiting[thread], (line["pid"], line["seq"])
        numbers = [number]
        while waiting and waiting[-1][1:] == (line["task"], None):
            numbers.append(waiting.pop()[0])
        if planned := self._launches.get(launch):
            if launch not in self._captured:
                del self._launches[launch]
            return [(each, planned) for each in numbers]
        waiting += [(each, line["task"], line["seq"]) for each in numbers]
        return []

    def _call(self, number: int, line: Line, thread: tuple[int, int]) -> list[tuple[int, Line]]:
        name, process = line["call"], thread[0]
        waiting = self._waiting.pop(thread, [])
        if name == "aclmdlRICaptureBegin" and line["status"] == 0:
            self._captures[process] += 1
        elif name == "aclmdlRICaptureEnd":
            self._captures[process] = max(self._captures[process] - 1, 0)
        planned = self._plan(line)
        if planned is None:
            return []
        own = [entry for entry in waiting if entry[1] == name and entry[2] in (None, line["seq"])]
        has_run = any(seq is not None for _, _, seq in own)
        if planned is not line and line["status"] == 0 and not has_run:
            self._launches[process, line["seq"]] = planned
            if self._captures[process]:
                self._captured.add((process, line["seq"]))
        return [(each, planned) for each in (number, *(entry[0] for entry in own))]

    def _plan(self, line: Line) -> Line | None:
        if not (is_phase_1(line) or is_phase_2(line)):
            return None
        executor = line["args"].get("executor") or ""
        # A handle's slot is its low 28 bits. Only the latest executor in a slot can be live.
        slot = line["pid"], executor[-7:]
        if is_phase_1(line):
            if line["status"] == 0:
                self._plans[slot] = line
            return line
        planned = self._plans.get(slot)
        return planned if planned and planned["args"].get("executor") == executor else None
