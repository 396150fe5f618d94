"""Runs checks in worker processes, so that a crash or a hang is a finding and the run goes on."""

import mmap
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any, Self

from aclnn_py._contracts.call import Call
from aclnn_py._contracts.failure import OperatorResult
from aclnn_py._contracts.library import LibraryError, Outcome
from aclnn_py._contracts.report import Report
from aclnn_py._contracts.worker import BUSY, CALLS, PULSE_SIZE, UNUSABLE_DEVICE, Setup, Task
from aclnn_py._home import home, sole_environment

_PROGRAM = "from aclnn_py._contracts.worker import main; main()"
_SHOWN_SETTINGS = [
    f"ACLNN_SHIM_{name}" for name in ("SOC", "QUIRKS", "PROFILE", "DTYPES", "ISA", "SCHEDULE")
]
_STARTUP_SECONDS = 120  # a device can take long to open


def _environment(setup: Setup) -> dict[str, str]:
    variables = sole_environment(setup.home) | dict(setup.settings)
    # The checker passes bad arguments on purpose, and workers are the parallelism.
    defaults = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    own = {"ACLNN_SHIM_CHECKS": "off"}
    if setup.definitions:  # findings inside their kernels are failures, and only that
        own = {"ACLNN_SHIM_CHECKS": "warn", "ACLNN_SHIM_FINDINGS": "", "ACLNN_SHIM_VERDICT": ""}
    return defaults | variables | own


class _Worker:
    def __init__(self, setup: Setup) -> None:
        self.timeout = setup.timeout
        self.task: Task | None = None
        self.is_ready = False
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.channel, theirs = Pipe()
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(PULSE_SIZE)
            self.pulse = memoryview(mmap.mmap(shared.fileno(), PULSE_SIZE)).cast("q")
            files = theirs.fileno(), shared.fileno()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, files)],
                stdin=subprocess.DEVNULL,
                stdout=self.log,
                stderr=self.log,
                pass_fds=files,
                env=_environment(setup),
            )
        self._seen, self._since = (0, 0), time.monotonic()
        self.send(setup)

    def send(self, message: object) -> None:
        with suppress(OSError):  # it has ended, which the next read shows
            self.channel.send(message)

    def is_stuck(self) -> bool:
        state = self.pulse[CALLS], self.pulse[BUSY]
        if state != self._seen or not state[BUSY]:
            self._seen, self._since = state, time.monotonic()
        limit = self.timeout if self.is_ready else max(self.timeout, _STARTUP_SECONDS)
        return time.monotonic() - self._since > limit

    def end(self, grace: float = 0) -> str:
        """Returns the last of what it printed."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(grace)
        self.process.kill()
        self.process.wait()
        self.channel.close()
        with self.log:
            self.log.seek(max(self.log.seek(0, os.SEEK_END) - 2000, 0))
            return self.log.read().decode(errors="replace").strip()

    def ending(self) -> str:
        code = self.process.returncode
        if code < 0:
            return f"the process was ended by signal {-code} ({signal.strsignal(-code)})"
        return (
            "the device became unusable" if code == UNUSABLE_DEVICE else f"exit({code}) was called"
        )


class Pool:
    """It starts one worker at once, which tells the chip. Others start when there is work."""

    def __init__(self, setup: Setup, jobs: int = 1) -> None:
        self.setup = setup
        self.jobs = jobs
        self.chip = self.soc = ""
        self._workers: list[_Worker] = []
        self._queue: deque[Task] = deque()

    def __enter__(self) -> Self:
        try:
            self._workers.append(_Worker(self.setup))
            while not self.chip and not self.soc:
                list(self._poll())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._workers:
            self._workers.pop().end()

    def new_report(self) -> Report:
        is_shim = self.setup.home == home()
        library = f"aclnn-py {version('aclnn-py')}" if is_shim else str(self.setup.home)
        library = " with ".join([library, *(path.name for path in self.setup.libraries)])
        variables = os.environ | dict(self.setup.settings)
        settings = {name: variables[name] for name in _SHOWN_SETTINGS if variables.get(name)}
        return Report(library, self.chip, self.soc, self.setup.seed, self.setup.level, settings)

    def _lost(self, worker: _Worker, is_hang: bool) -> Iterator[OperatorResult]:
        self._workers.remove(worker)
        log = worker.end(0 if is_hang else 5)
        how = f"no return within {worker.timeout:g} s" if is_hang else worker.ending()
        if not worker.is_ready:
            raise LibraryError(
                f"A worker did not start on {self.setup.home}: {how}.\n{log}".strip()
            )
        if (task := worker.task) and worker.pulse[BUSY]:
            task.fatal[worker.pulse[CALLS]] = Outcome(crash=how, is_hang=is_hang, message=log)
            self._queue.appendleft(task)
        elif task:
            yield OperatorResult(task.name, "error", f"Outside the library, {how}.\n{log}".strip())

    def _receive(self, worker: _Worker, message: Any) -> Iterator[OperatorResult]:
        if isinstance(message, str):
            self._workers.remove(worker)
            raise LibraryError(f"{message}\n{worker.end(5)}".strip())
        if worker.is_ready:
            worker.task = None
            yield message
        else:
            worker.is_ready = True
            self.chip, self.soc = message

    def _poll(self) -> Iterator[OperatorResult]:
        ready = wait([worker.channel for worker in self._workers], min(self.setup.timeout / 4, 0.5))
        for worker in list(self._workers):
            if worker.channel in ready:
                try:
                    message = worker.channel.recv()
                except (EOFError, OSError):
                    yield from self._lost(worker, False)
                else:
                    yield from self._receive(worker, message)
            elif worker.is_stuck():
                yield from self._lost(worker, True)

    def run(self, call: Call) -> Outcome:
        """One call, which is not judged."""
        (answer,) = self.check([Task(call.operator.name, call=call)])
        if not isinstance(answer, Outcome):
            raise LibraryError(f"{call.operator.symbol} on {self.setup.home}: {answer.reason}")
        return answer

    def check(self, tasks: Iterable[Task]) -> Iterator[OperatorResult]:
        """Yields each result as it comes."""
        self._queue.extend(tasks)
        while self._queue or any(worker.task for worker in self._workers):
            for worker in self._workers:
                if worker.is_ready and not worker.task and self._queue:
                    worker.task = self._queue.popleft()
                    worker.send(worker.task)
            starting = sum(not worker.is_ready for worker in self._workers)
            for _ in range(min(self.jobs - len(self._workers), len(self._queue) - starting)):
                self._workers.append(_Worker(self.setup))
            yield from self._poll()
