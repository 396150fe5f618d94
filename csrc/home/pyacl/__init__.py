"""pyACL on aclnn-py. Addresses and handles are ints, and a call returns its outputs and then its
status. It runs in the program's own Python, however old, so it needs only the standard library."""

import ctypes
import os
from typing import NoReturn, Optional

from acl import rt, util  # noqa: F401
from acl._generated import *  # noqa: F403
from acl._library import bind, missing

_aclInit = bind("aclInit", ctypes.c_int)


def init(config_path: Optional[str] = None) -> int:
    path = b"" if config_path is None else os.fsencode(config_path)
    if b"\0" in path:
        raise ValueError("config_path holds a null character.")
    return _aclInit(path or None)


def __getattr__(name: str) -> NoReturn:
    raise missing(__name__, name)
