"""Reads a command line that was written for the vendor's compiler."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence  # noqa: UP035

SOURCE_SUFFIXES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
_TAKES_A_VALUE = re.compile(
    r"-([IDULlux]|o|M[FTQ]|include|imacros|isystem|iquote|idirafter|Xlinker|mllvm)"
)
_ARCHITECTURES = {"2201": "910B", "c220": "910B", "3510": "950", "c310": "950"}
_ARCHITECTURES.update({"2002": "310P", "m200": "310P", "m300": "310B", "c100": "910A"})


class UsageError(Exception):
    pass


@dataclass
class Command:
    words: list[str] = field(default_factory=list)  # for the C++ compiler, in order
    options: list[str] = field(default_factory=list)  # those that the preprocessor needs too
    dependencies: list[str] = field(default_factory=list)  # -MD and its like
    sources: list[str] = field(default_factory=list)
    output: str = ""
    chip: str = ""
    launchers: str = ""  # the folder for the headers of aclrtlaunch_NAME

    @property
    def links(self) -> bool:
        return not {"-c", "-S", "-E", "-fsyntax-only"} & set(self.words)


def _chip_of(architecture: str) -> str:
    name = re.sub(r"^dav-|-(vec|cube)$", "", architecture.lower())
    if name not in _ARCHITECTURES:
        choices = ", ".join(f"dav-{each}" for each in _ARCHITECTURES)
        raise UsageError(f"There is no architecture {architecture}. The choices are {choices}.")
    return _ARCHITECTURES[name]


def aicore_version(chip: str) -> int:
    """What __CCE_AICORE__ is: for the chip, or else for that of ACLNN_SHIM_SOC."""
    chip = chip or os.environ.get("ACLNN_SHIM_SOC", "")
    versions: dict[str, int] = json.loads(Path(__file__).with_name("aicore.json").read_text())
    name = re.sub(r"^ascend", "", re.sub(r"[^a-z0-9]", "", chip.lower()))
    if name not in versions:
        raise UsageError(f"There is no chip {chip}.")
    return versions[name]


def read_command(arguments: Sequence[str]) -> Command:
    command, rest = Command(), iter(arguments)
    for word in rest:
        pair = [word, next(rest, "")] if _TAKES_A_VALUE.fullmatch(word) else [word]
        name, _, value = word.partition("=")
        if name in ("--npu-arch", "--cce-aicore-arch"):
            command.chip = _chip_of(value)
        elif name in ("--npu-soc", "--cce-soc-version"):
            command.chip = value
        elif name == "--launch-headers":
            command.launchers = value
        elif re.match(r"-x|-mllvm|--cce-|--asc-|-std=(c|gnu)\+\+1[147]", word):
            continue  # these steer the device's compiler, and the dialect needs C++20
        elif word.startswith("-M"):
            command.dependencies += pair
        else:
            command.words += pair
            if word.startswith("-o"):
                command.output = "".join(pair)[2:]
            elif word.startswith(("-", "@")):
                command.options += [] if word in ("-c", "-S") else pair
            elif word.lower().endswith(SOURCE_SUFFIXES):
                command.sources.append(word)
    return command
