"""The ACLNN_SHIM_* settings, from Python."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack

from aclnn_py._library import check, lib, text

Value = str | int | os.PathLike[str] | Iterable[str] | None


def _encoded(value: Value) -> bytes:
    if isinstance(value, int):
        value = str(int(value))  # a bool too
    elif not isinstance(value, str | os.PathLike):
        value = ",".join(value or ())
    if "\0" in os.fspath(value):
        raise ValueError(f"A setting cannot hold a NUL character: {value!r}.")
    return os.fsencode(value)


def _apply(name: str, value: Value) -> None:
    check(lib.aclshimSetSetting(name.encode(), _encoded(value)))


def setting(name: str) -> str:
    """A setting's value as it was given, or "" for the default."""
    value = lib.aclshimGetSetting(name.encode())
    if not value:
        check(lib.aclrtPeekAtLastError(lib.ACL_RT_THREAD_LEVEL))
    return text(value)


def configure(**settings: Value) -> AbstractContextManager[object]:
    """Changes settings for the whole process: `configure(soc="310P", quirks=["cast-none-silent"])`.

    The names are those of the ACLNN_SHIM_ variables, and None restores a default. If one value is
    bad, none is applied. In a `with` statement, the old values come back at its end.
    """
    with ExitStack() as undo:
        for name, value in settings.items():
            previous = setting(name)
            _apply(name, value)
            undo.callback(_apply, name, previous)
        return undo.pop_all()


def soc_name() -> str:
    """The chip that is modelled, as aclrtGetSocName gives it."""
    return text(lib.aclrtGetSocName())
