"""A trace, one line at a time: it may be far larger than memory."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aclnn_py._spec.catalog import SpecError, require_version

FORMAT_VERSION = 1
PHASE_1 = "GetWorkspaceSize"

Line = dict[str, Any]


def is_phase_1(line: Line) -> bool:
    return bool(line.get("call", "").endswith(PHASE_1))


def is_phase_2(line: Line) -> bool:
    return "call" in line and "workspace" in line["args"] and not is_phase_1(line)


def read_trace(path: Path, reader: Callable[[int, Line], None]) -> bool:
    """Gives the reader every line and its number. Returns whether the last one was cut short."""
    count = 0
    with path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            try:
                text = raw.decode("utf-8-sig").strip()
                if not text:
                    continue
                line = json.loads(text)
                require_version(path, line["v"], FORMAT_VERSION)
                reader(number, line)
                count += 1
            except SpecError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
                if count and isinstance(error, json.JSONDecodeError) and not raw.endswith(b"\n"):
                    return True
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise SpecError(f"Line {number} of {path} is no line of a trace: {cause}") from None
    if count == 0:
        raise SpecError(f"{path} is empty: the traced program made no call.")
    return False
