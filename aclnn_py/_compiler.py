"""Building C and C++ sources against a toolkit."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from aclnn_py._spec.catalog import SEE_OMITTED, installed_catalog

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".asc")
_ASCEND_C = re.compile(rb"\b(__aicore__|__global__|kernel_operator\.h|tikicpulib\.h)\b|<<<.*>>>")
# As GCC, Clang and their linkers say it.
_MISSING_NAME = re.compile(
    r"\b(acl[\w/]*\.h)(?:: No such file|' file not found)"
    r"|(?:undefined reference to|undefined symbol:|undeclared \w+|declaration of function)"
    r" \W?(acl\w+)"
    r"|\b(acl\w+)\W (?:was not declared|undeclared)"
)


def kernel_compiler(toolkit: Path) -> list[str]:
    """The toolkit's `bisheng`, on this Python. It takes a C++ compiler's words, and runs $CXX."""
    return [sys.executable, "-I", "-B", str(toolkit / "compiler/tikcpp/driver")]


def _is_ascend_c(source: str) -> bool:
    return source.lower().endswith(".asc") or bool(_ASCEND_C.search(Path(source).read_bytes()))


def compile_command(sources: Sequence[str], program: Path, toolkit: Path) -> list[str]:
    """With $CC and $CFLAGS if all are C, and else with $CXX and $CXXFLAGS."""
    if all(source.endswith(".c") for source in sources):
        compiler = f"{os.environ.get('CC') or 'cc'} -O2 -g1 {os.environ.get('CFLAGS', '')}"
    elif any(map(_is_ascend_c, sources)):
        words = [*kernel_compiler(toolkit), "-O2", "-g1"]
        if any(b"aclrtlaunch_" in Path(source).read_bytes() for source in sources):
            words += [f"--launch-headers={program}.headers", f"-I{program}.headers"]
            sources = sorted(sources, key=_is_ascend_c, reverse=True)  # these make the headers
        compiler = f"{shlex.join(words)} {os.environ.get('CXXFLAGS', '')}"
    else:
        flags = os.environ.get("CXXFLAGS", "")
        compiler = f"{os.environ.get('CXX') or 'c++'} -std=c++17 -O2 -g1 {flags}"
    paths = [str(Path(source).absolute()) if source[0] in "-@" else source for source in sources]
    folders = [f"-I{toolkit}/include", f"-L{toolkit}/lib64"]
    hccl = ["-lhccl"] * (toolkit / "lib64/libhccl.so").exists()
    libraries = ["-lascendcl", "-lnnopbase", "-lopapi", *hccl, "-lm", "-pthread"]
    return [*shlex.split(compiler), *paths, "-o", str(program), *folders, *libraries]


def hints_on_missing_names(diagnostics: str) -> list[str]:
    """For each of the toolkit's headers and symbols that a compiler did not find."""
    names = ("".join(groups) for groups in _MISSING_NAME.findall(diagnostics))
    hints = (
        installed_catalog().why_absent(Path(name).stem) or f"{name} was not found. {SEE_OMITTED}"
        for name in names
    )
    return list(dict.fromkeys(hints))
