"""Child processes that do not outlive the command that started them."""

import ctypes
import os
import signal
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SI_KERNEL = 0x80
_GRACE_SECONDS = 2
_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_ENDING = {*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP}
_FORWARDED = {*_ENDING, signal.SIGUSR1, signal.SIGUSR2}

_libc = ctypes.CDLL(None)


def die_with_parent() -> None:
    """Even if that is killed, and this process hangs in a call."""
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """SIGTERM and SIGHUP end the process by an exception, so that it cleans up."""

    def leave(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def _descendants() -> list[int]:
    children = defaultdict(list)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, ValueError):  # it has ended
            state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children[int(parent)].append(int(stat.parent.name))
    found = children.pop(os.getpid(), [])
    for process in found:
        found += children.pop(process, [])
    return found


def _send(number: int, processes: Sequence[int]) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(process, number)


def _end_orphans() -> None:
    _send(signal.SIGTERM, _descendants())
    deadline = time.monotonic() + _GRACE_SECONDS
    while (left := _descendants()) and time.monotonic() < deadline:
        time.sleep(0.02)
    _send(signal.SIGKILL, left)


def _reap(child: "subprocess.Popen[bytes]") -> None:
    """Adopted orphans too, which would pile up as zombies."""
    while child.poll() is None and (
        ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    ):
        if ended.si_pid != child.pid:
            os.waitpid(ended.si_pid, 0)


def supervise(
    arguments: Sequence[str], environment: Mapping[str, str], errors: IO[bytes] | None = None
) -> tuple[int, int]:
    """Runs a program and passes signals on to it. Returns its `returncode`, and the signal that
    asked it to end, or 0. After such a signal, what it leaves running is ended too."""
    awaited = {n for n in _FORWARDED if signal.getsignal(n) != signal.SIG_IGN} | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare() -> None:
        die_with_parent()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        child = subprocess.Popen(
            arguments, env=environment, stderr=errors, close_fds=False, preexec_fn=prepare
        )
        ending = 0
        while child.returncode is None:
            received = signal.sigtimedwait(awaited, 1)
            number = received.si_signo if received else signal.SIGCHLD
            ending = number if number in _ENDING else ending
            if number == signal.SIGCHLD:
                _reap(child)
            elif number not in _FROM_KEYBOARD:
                _send(number, [child.pid])
            elif received and received.si_code != _SI_KERNEL:  # or else the terminal told them all
                _send(number, _descendants())
        if ending:
            _end_orphans()
        return child.returncode, ending
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
