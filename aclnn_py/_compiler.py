"""Building C and C++ sources against a toolkit."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


def compile_command(sources: Sequence[str], program: Path, toolkit: Path) -> list[str]:
    """With $CC and $CFLAGS if all are C, and else with $CXX and $CXXFLAGS."""
    if all(source.endswith(".c") for source in sources):
        compiler = f"{os.environ.get('CC') or 'cc'} -O2 -g1 {os.environ.get('CFLAGS', '')}"
    else:
        flags = os.environ.get("CXXFLAGS", "")
        compiler = f"{os.environ.get('CXX') or 'c++'} -std=c++17 -O2 -g1 {flags}"
    paths = [str(Path(source).absolute()) if source[0] in "-@" else source for source in sources]
    folders = [f"-I{toolkit}/include", f"-L{toolkit}/lib64"]
    libraries = ["-lascendcl", "-lnnopbase", "-lopapi", "-lm", "-pthread"]
    return [*shlex.split(compiler), *paths, "-o", str(program), *folders, *libraries]
