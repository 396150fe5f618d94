"""A trace in the Trace Event format, which Perfetto opens."""

import json
from typing import Any

from aclnn_py._trace.lines import Line

FIRST_STREAM_TRACK = 2**23  # above every thread id of Linux


class Timeline:
    """Each host thread gets a track for its calls, and each stream one for its tasks. The ranks of
    one machine share a clock."""

    def __init__(self) -> None:
        self._events: list[str] = []
        self._tracks: set[tuple[int, int]] = set()
        self._ranks: set[int] = set()  # the processes that have been named

    def _add(self, **event: Any) -> None:
        self._events.append(json.dumps(event, separators=(",", ":")))

    def read(self, number: int, line: Line) -> None:
        if "t" not in line:
            return
        pid, track, title = line["pid"], line["tid"], f"thread {line['tid']}"
        if "rank" in line and pid not in self._ranks:
            self._ranks.add(pid)
            self._add(ph="M", name="process_name", pid=pid, args={"name": f"rank {line['rank']}"})
            self._add(ph="M", name="process_sort_index", pid=pid, args={"sort_index": line["rank"]})
        if "task" in line:
            track = FIRST_STREAM_TRACK + line["stream"]
            title = f"device {line['device']} stream {line['stream']}"
        if (pid, track) not in self._tracks:
            self._tracks.add((pid, track))
            self._add(ph="M", name="thread_name", pid=pid, tid=track, args={"name": title})
        details = {key: line[key] for key in ("seq", "status", "message", "args") if key in line}
        self._add(
            ph="X",
            name=line.get("task") or line["call"],
            pid=pid,
            tid=track,
            ts=line["t"] / 1000,
            dur=line["ns"] / 1000,
            args={"line": number, **details},
        )

    def text(self) -> str:
        return '{"displayTimeUnit":"ns","traceEvents":[\n' + ",\n".join(self._events) + "\n]}\n"
