"""How a run or a test learns of the findings of all its processes, and which of them count."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._trace.lines import parse_line

_VARIABLE = "ACLNN_SHIM_VERDICT"
_LINES = "findings.jsonl"


def counts(rule: str, with_advice: bool) -> bool:
    """Whether a finding of the rule can fail a run or a test."""
    known = installed_catalog().rules.get(rule)
    return with_advice or not (known and known.advisory)


def where(stack: str) -> str:
    """The innermost frame of a finding's stack, to follow its message."""
    return f" At {stack.splitlines()[0]}" if stack else ""


@dataclass(frozen=True)
class Found:
    rule: str
    process: int
    fields: dict[str, Any] = field(default_factory=dict)  # empty if its line could not be written

    def __str__(self) -> str:
        details = f" in {self.fields.get('in')}: {self.fields.get('message')}" * bool(self.fields)
        return f"{self.rule}{details} (process {self.process}){where(self.fields.get('stack', ''))}"


class Channel:
    """A private folder. Each process makes an empty file RULE.PID there, which a full disk cannot
    stop, and appends its findings as lines. The folder of a run within a run lies in the outer
    one's, which so sees its findings too."""

    def __init__(self) -> None:
        self._outer = os.environ.get(_VARIABLE, "")
        self._is_nested = os.access(self._outer, os.W_OK)
        parent = self._outer if self._is_nested else None
        self.folder = Path(tempfile.mkdtemp(prefix="aclnn-verdict-", dir=parent))
        self._offsets: dict[Path, int] = {}
        self._seen: set[tuple[str, int]] = set()
        os.environ[_VARIABLE] = str(self.folder)

    def _new_lines(self, path: Path) -> Iterator[Found]:
        with path.open("rb") as file:
            start = file.seek(self._offsets.get(path, 0))
            data = file.read()
        end = data.rfind(b"\n") + 1  # the rest may still be coming
        self._offsets[path] = start + end
        for line, _ in map(parse_line, data[:end].splitlines()):
            if line and "finding" in line:
                yield Found(line["finding"], line["pid"], line)

    def read(self) -> list[Found]:
        """Those since the last time."""
        paths = [Path(folder, name) for folder, _, names in os.walk(self.folder) for name in names]
        found = [each for path in paths if path.name == _LINES for each in self._new_lines(path)]
        self._seen.update((each.rule, each.process) for each in found)
        markers = {
            (path.stem, int(path.suffix[1:])) for path in paths if path.suffix[1:].isdecimal()
        }
        found += [Found(*marker) for marker in sorted(markers - self._seen)]
        self._seen |= markers
        return found

    def close(self) -> None:
        if self._outer:
            os.environ[_VARIABLE] = self._outer
        else:
            os.environ.pop(_VARIABLE, None)
        if not self._is_nested:
            shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
