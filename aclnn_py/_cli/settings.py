"""The ACLNN_SHIM_* settings as flags."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

FLAGS = {
    "soc": "The chip or generation to model, such as 310P, A3 or Ascend910B2.",
    "quirks": "Defects of real devices to replay, separated by commas.",
    "checks": "warn, off or strict.",
    "schedule": "eager runs a launch at once, and deferred as late as it may.",
    "isa": "The instruction set of the kernels: baseline, avx2 or avx512.",
    "threads": "Threads for large operators.",
    "devices": "How many devices there are.",
    "memory": "The capacity of each device, such as 512M.",
    "profile": "A file of whitelists that were measured on a device.",
    "dtypes": "Dtypes to add to whitelists or to remove, such as Neg:+int16,Add:-bf16.",
    "mute": "Rules whose findings are not wanted, separated by commas.",
    "nonfinite": "on reports operators that make a NaN or an infinity out of finite inputs.",
    "faults": "Calls that are to fail, such as malloc@3 or Add:phase2=561103.",
    "findings": "A file to write the findings to, as JSON lines.",
    "trace": "A file to write every call to, for aclnn trace.",
}


def _export(context: click.Context, flag: click.Parameter, value: str | None) -> None:
    if value is not None:
        os.environ[f"ACLNN_SHIM_{str(flag.name).upper()}"] = value
        context.meta[f"flag {flag.name}"] = value


def was_flag(name: str) -> bool:
    return f"flag {name}" in click.get_current_context().meta


def setting_flags(*names: str) -> Callable[[Command], Command]:
    """Adds those flags, or all. Each sets its variable, for this process and its children."""

    def decorate(command: Command) -> Command:
        for name in reversed(names or FLAGS):
            option = click.option(
                f"--{name}", help=FLAGS[name], callback=_export, expose_value=False
            )
            command = option(command)
        return command

    return decorate


def require_valid_settings() -> None:
    """Loads the library, which prints what is wrong with a variable."""
    from aclnn_py._cli.main import BAD_USAGE
    from aclnn_py._library import ffi, lib

    status = 0
    for name in ("trace", "faults"):  # meant for the program, not for the command that starts it
        value = os.environ.get(f"ACLNN_SHIM_{name.upper()}", "")
        status |= lib.aclshimSetSetting(name.encode(), os.fsencode(value))
        lib.aclshimSetSetting(name.encode(), ffi.NULL)
    if status or lib.aclnnInit(ffi.NULL) != 0:
        raise SystemExit(BAD_USAGE)
