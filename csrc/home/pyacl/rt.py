"""Devices, contexts, memory, streams and events."""

import ctypes
import itertools
from typing import Any, Callable, NoReturn

from acl._generated_rt import *  # noqa: F403
from acl._library import bind, checked, missing

_aclrtLaunchCallback = bind("aclrtLaunchCallback", ctypes.c_int)
_tickets = itertools.count(1)
_pending = {}  # each queued callback and its argument, by ticket


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _run_callback(ticket: int) -> None:
    function, user_data = _pending.pop(ticket)
    function(user_data)


def launch_callback(fn: Callable[[Any], Any], user_data: Any, block_type: int, stream: int) -> int:
    """Queues fn(user_data) for the thread that calls process_report."""
    if not callable(fn):
        raise TypeError(f"fn is a {type(fn).__name__}, expected a function.")
    where = (
        checked("block_type", block_type, ctypes.c_int),
        checked("stream", stream, ctypes.c_void_p),
    )
    ticket = next(_tickets)
    _pending[ticket] = fn, user_data
    status = _aclrtLaunchCallback(_run_callback, ctypes.c_void_p(ticket), *where)
    if status != 0:
        _pending.pop(ticket, None)
    return status


def __getattr__(name: str) -> NoReturn:
    raise missing(__name__, name)
