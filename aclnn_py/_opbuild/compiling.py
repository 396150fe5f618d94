"""Runs compilers side by side, and skips the objects that are up to date."""

import hashlib
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


class BuildError(OSError):
    pass


def run(what: str, command: Sequence[str | Path]) -> str:
    """Returns what it printed."""
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise BuildError(f"Cannot {what}: {command[0]}: {error.strerror}.") from None
    printed = result.stdout.decode(errors="replace").strip()
    if result.returncode:
        raise BuildError(f"Cannot {what}.\n{printed or f'It ended with {result.returncode}.'}")
    return printed


def write_if_changed(path: Path, text: str) -> Path:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
    return path


@dataclass(frozen=True)
class Unit:
    """One object file."""

    title: str
    command: Sequence[str]  # with the source, but without -c and -o
    target: Path
    entry: str = ""  # if it has one, that is the only symbol that other objects may see

    def _inputs(self) -> list[Path]:
        rule = os.fsdecode(self.target.with_suffix(".d").read_bytes()).replace("\\\n", " ")
        words = re.findall(r"(?:\\[ #]|\S)+", rule.partition(":")[2])
        return [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]

    def _fingerprint(self) -> str:
        stats = [path.stat() for path in (self.target, *self._inputs())]
        facts = [self.command, os.environ.get("CXX"), *((s.st_mtime_ns, s.st_size) for s in stats)]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def is_current(self) -> bool:
        try:
            return self.target.with_suffix(".stamp").read_text() == self._fingerprint()
        except OSError:
            return False

    def _rename_symbols(self) -> None:
        """Each combination of dtypes defines the same classes, and the linker would keep one."""
        what, table = f"rename the symbols of {self.title}", self.target.with_suffix(".names")
        listed = run(what, ["nm", "--defined-only", "-P", self.target])
        names = {line.split()[0] for line in listed.splitlines()} - {self.entry}
        suffix = self.target.stem.replace("-", "_")
        table.write_text(
            "".join(f"{name} {name}.{suffix}\n" for name in names if name[0] not in ".$")
        )
        run(what, ["objcopy", f"--redefine-syms={table}", self.target])

    def compile(self) -> None:
        stamp = self.target.with_suffix(".stamp")
        stamp.write_text("")
        started = stamp.stat().st_mtime_ns
        listing: list[str | Path] = ["-MD", "-MT", "object", "-MF", self.target.with_suffix(".d")]
        run(f"compile {self.title}", [*self.command, *listing, "-c", "-o", self.target])
        if self.entry:
            self._rename_symbols()
        if all(path.stat().st_mtime_ns <= started for path in self._inputs()):  # none was edited
            stamp.write_text(self._fingerprint())


def compile_all(units: Sequence[Unit], jobs: int, announce: Callable[[str], None]) -> None:
    """All are tried. Of those that fail in the same words, the first is reported."""

    def attempt(unit: Unit) -> str:
        announce(f"Compiling {unit.title}")
        try:
            unit.compile()
        except BuildError as error:
            return str(error)
        return ""

    pool = ThreadPoolExecutor(jobs)
    try:
        errors = list(pool.map(attempt, [unit for unit in units if not unit.is_current()]))
    finally:
        pool.shutdown(cancel_futures=True)
    by_cause: dict[str, str] = {}
    for error in filter(None, errors):
        by_cause.setdefault("".join(re.findall(r".*error: .*", error)[:1]) or error, error)
    if by_cause:
        raise BuildError("\n\n".join(by_cause.values()))
