"""The caller's mistakes that the library has found, as data."""

import itertools
from dataclasses import dataclass, fields
from typing import Any

from aclnn_py._library import lib, text
from aclnn_py._verdict import where


@dataclass(frozen=True)
class Finding:
    """What one rule found in one argument, at one place of the program, `count` times.

    `begin` and `end` count bytes from `address`, where an allocation of `size` bytes starts that
    came from `origin`. docs/findings.md has the details.
    """

    rule: str
    call: str
    site: str
    argument: str
    origin: str
    message: str
    address: int
    size: int
    begin: int
    end: int
    count: int
    stack: str = ""
    origin_stack: str = ""

    def __str__(self) -> str:
        repeats = f" ({self.count} times)" if self.count > 1 else ""
        return f"{self.rule} in {self.call}{repeats}: {self.message}{where(self.stack)}"


def _value(member: Any) -> Any:
    return member if isinstance(member, int) else text(member)


def findings() -> list[Finding]:
    """Those of the whole process since `clear_findings`, oldest first."""
    found = itertools.takewhile(bool, map(lib.aclshimGetFinding, itertools.count()))
    return [
        Finding(**{field.name: _value(getattr(one, field.name)) for field in fields(Finding)})
        for one in found
    ]


def clear_findings() -> None:
    """Forgets them, so that they are neither listed nor summed up at exit."""
    lib.aclshimClearFindings()
