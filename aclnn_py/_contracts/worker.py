"""A process that loads the library and checks the operators that it is sent, one at a time."""

import mmap
import os
import resource
import runpy
import signal
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path

from aclnn_py._contracts.call import Call
from aclnn_py._contracts.failure import OperatorResult
from aclnn_py._contracts.inspection import carry_out, inspect
from aclnn_py._contracts.library import Library, LibraryError, Outcome
from aclnn_py._contracts.registry import import_cases
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.tiled.hunt import Hunt
from aclnn_py._contracts.tiled.subject import TiledSubject
from aclnn_py._contracts.whitelists import Declared
from aclnn_py._opbuild.definition import Definition, definitions_in
from aclnn_py._processes import die_with_parent
from aclnn_py._spec.catalog import SpecError, installed_catalog
from aclnn_py._spec.operators import Operator, installed_operators, read_specs

UNUSABLE_DEVICE = 97  # an exit code
# Two numbers that the parent can read even after a crash: how many calls the current operator
# has begun, and whether one is under way.
PULSE_SIZE, CALLS, BUSY = 16, 0, 1


@dataclass(frozen=True)
class Setup:
    """What is the same for every operator of a run."""

    home: Path
    libraries: tuple[Path, ...] = ()
    specs: tuple[Path, ...] = ()
    case_files: tuple[Path, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()  # variables, on top of this process's
    seed: int = 0
    level: str = "default"
    timeout: float = 60.0
    reference: str = ""  # this and the budget are for built operators
    ulp: float | None = None

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        """Of the operators that `aclnn build` made, unless specs take their place."""
        libraries = () if self.specs else reversed(self.libraries)
        return {each.name: each for path in libraries for each in definitions_in(path)}

    is_widened: bool = False  # the settings then widen every list

    @cached_property
    def operators(self) -> dict[str, Operator]:
        if self.is_widened:
            return {name: op.widened() for name, op in installed_operators().items()}
        if self.definitions:
            return {name: each.operator for name, each in self.definitions.items()}
        if not self.specs:
            return installed_operators()
        return read_specs(installed_catalog(), self.specs)


@dataclass
class Task:
    name: str
    declared: Declared = field(default_factory=dict)
    # Cases are the same on every attempt, so a call that ended a process is known by its number.
    fatal: dict[int, Outcome] = field(default_factory=dict)
    call: Call | None = None  # made in place of the cases, and answered with its Outcome


class _Watched:
    def __init__(self, library: Library, pulse: memoryview, fatal: Mapping[int, Outcome]) -> None:
        self.library, self.pulse, self.fatal = library, pulse, fatal
        self.is_noisy = os.environ.get("ACLNN_SHIM_CHECKS") != "off"
        pulse[CALLS] = 0

    def __call__(self, call: Call) -> Outcome:
        self.pulse[CALLS] += 1
        if known := self.fatal.get(self.pulse[CALLS]):
            return known
        if self.is_noisy:  # a crash is shown with what was printed, which earlier calls would fill
            os.ftruncate(2, os.lseek(2, 0, os.SEEK_SET))
        self.pulse[BUSY] = 1
        try:
            outcome = self.library.run(call)
        except LibraryError as error:
            print(error, file=sys.stderr)
            raise SystemExit(UNUSABLE_DEVICE) from None
        finally:
            self.pulse[BUSY] = int(isinstance(sys.exception(), SystemExit))
        return outcome


def _check(
    setup: Setup, library: Library, soc: str, task: Task, pulse: memoryview
) -> OperatorResult | Outcome:
    op = setup.operators[task.name]
    if reason := library.lacks(op):
        return OperatorResult(op.name, "not-applicable", reason)
    runner = _Watched(library, pulse, task.fatal)
    if task.call:
        return runner(task.call)
    try:
        if definition := setup.definitions.get(op.name):
            built = TiledSubject(definition, soc, setup.reference, setup.ulp)
            return carry_out(Hunt(built, runner), setup.seed, setup.level)
        subject = Subject(op, setup.operators, soc, not setup.specs and library.is_ours(op))
    except SpecError as error:
        return OperatorResult(op.name, "error", str(error))
    return inspect(subject, runner, setup.seed, setup.level, task.declared)


def _start(setup: Setup, pulse: memoryview) -> tuple[Library, str]:
    try:
        if not setup.definitions:  # each crash starts a worker, and these are most of its cost
            import_cases()
        for path in setup.case_files:
            runpy.run_path(str(path), run_name=path.stem)
    except Exception:
        raise SpecError(f"Cannot load the cases.\n{traceback.format_exc(-2)}") from None
    pulse[BUSY] = 1
    library = Library(setup.home, setup.libraries)
    pulse[BUSY] = 0
    try:
        return library, installed_catalog().soc(library.chip()).name
    except SpecError as error:
        if named := os.environ.get("ACLNN_SHIM_SOC"):
            return library, installed_catalog().soc(named).name
        raise SpecError(f"{error} Name the device's generation with --soc.") from None


def serve(channel: Connection, pulse: memoryview) -> None:
    setup: Setup = channel.recv()
    try:
        library, soc = _start(setup, pulse)
    except (LibraryError, SpecError) as error:
        channel.send(str(error))
        return
    channel.send((library.chip(), soc))
    while task := channel.recv():
        channel.send(_check(setup, library, soc, task, pulse))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    die_with_parent()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    channel, pulse = map(int, sys.argv[1:])
    serve(Connection(channel), memoryview(mmap.mmap(pulse, PULSE_SIZE)).cast("q"))
