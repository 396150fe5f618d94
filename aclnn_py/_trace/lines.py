"""A trace, one line at a time: it may be far larger than memory."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aclnn_py._spec.catalog import SpecError, require_version

FORMAT_VERSION = 1
PHASE_1 = "GetWorkspaceSize"

Line = dict[str, Any]

# What comes of using JSON that is not as the format says.
LINE_ERRORS = ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError

_START = re.compile(rb'\{"v":\d+,"pid":')
_HIGH_BYTE = re.compile(rb"\\u00[89a-fA-F]|[\x80-\xff]")
_TRIED_LINES = 100  # a file with no line of a trace among its first is none


def is_phase_1(line: Line) -> bool:
    return bool(line.get("call", "").endswith(PHASE_1))


def is_legacy(line: Line) -> bool:
    """A call of a legacy operator whose type is known. It is both phases in one."""
    return bool(line.get("call", "").startswith("aclopCompileAndExecute("))


def is_phase_2(line: Line) -> bool:
    return "call" in line and "workspace" in line["args"] and not is_phase_1(line)


def _as_text(value: Any) -> Any:
    """The format has a code point for each byte of a string."""
    if isinstance(value, str) and max(value, default="") <= "\xff":
        return value.encode("latin-1").decode(errors="surrogateescape")
    if isinstance(value, dict):
        return {key: _as_text(member) for key, member in value.items()}
    return list(map(_as_text, value)) if isinstance(value, list) else value


def _parse(raw: bytes) -> Line | None:
    try:
        line = json.loads(raw.decode("utf-8-sig"))
        if not isinstance(line, dict):
            return None
        return dict(_as_text(line)) if _HIGH_BYTE.search(raw) else line
    except (ValueError, RecursionError):
        return None


def parse_line(raw: bytes) -> tuple[Line | None, bool]:
    """Also says whether it was whole. One that was cut runs into the next, which is kept."""
    if (line := _parse(raw)) is not None:
        return line, True
    starts = [match.start() for match in _START.finditer(raw)]
    return _parse(raw[starts[-1] :]) if starts else None, False


def read_trace(path: Path, reader: Callable[[int, Line], None]) -> list[int]:
    """Gives the reader every line and its number. Returns the numbers of the damaged ones."""
    count, damaged = 0, list[int]()
    with path.open(encoding="latin-1") as file:  # as bytes, with any line ending
        for number, text in enumerate(file, 1):
            raw = text.encode("latin-1")
            if not raw.strip(b" \t\r\n\xef\xbb\xbf"):
                continue
            line, is_whole = parse_line(raw)
            if not is_whole:
                damaged.append(number)
            if line is not None:
                _hand_over(path, number, line, reader)
                count += 1
            elif count == 0 and len(damaged) == _TRIED_LINES:
                break
    if count == 0 and damaged:
        raise SpecError(
            f"Line {damaged[0]} of {path} is no line of a trace, which is one JSON object in UTF-8."
        )
    if count == 0:
        raise SpecError(f"{path} is empty: the traced program made no call.")
    return damaged


def _hand_over(path: Path, number: int, line: Line, reader: Callable[[int, Line], None]) -> None:
    try:
        require_version(path, line["v"], FORMAT_VERSION)
        reader(number, line)
    except SpecError:
        raise
    except LINE_ERRORS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SpecError(f"Line {number} of {path} is no line of a trace: {cause}") from None
