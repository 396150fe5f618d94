"""`bisheng`: preprocesses each source, rewrites what is not C++, and runs $CXX.

Build scripts start it with whatever python3 they have, so it needs only the standard library.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from arguments import Command, UsageError, aicore_version, read_command
from dialect import add_launchers, drop_qualifiers, rewrite_launches

TIKCPP = Path(__file__).resolve().parents[1]
HOME = TIKCPP.parents[1]
# Tensors of different types share bytes, and a device's integers wrap.
DIALECT = ["-std=gnu++20", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-Wno-narrowing"]
UNKNOWN_NAME = re.compile(
    r"error: .(\w+). (?:is not a member of .AscendC|was not declared|has not been declared"
    r"|does not name a type|in namespace .AscendC|is not a namespace-name)"
    r"|has no member named .(\w+)"
    r"|(?:no (?:member|type|template) named|undeclared identifier|unknown type name) '(\w+)'"
    r"|fatal error: ((?:lib|kernel)[\w/]*\.h): No such file"
)


class Failure(Exception):
    """The compiler has said why."""


def run_compiler(arguments: list[str]) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    compiler = ["c++"] if Path(compiler[0]).name == "bisheng" else compiler
    result = subprocess.run([*compiler, *DIALECT, *arguments], stderr=subprocess.PIPE)
    messages = result.stderr.decode(errors="replace")
    sys.stderr.write(messages)
    if result.returncode == 0:
        return
    if found := UNKNOWN_NAME.search(messages):
        print(
            f"bisheng: If {found[found.lastindex or 0]} is part of Ascend C, aclnn-py lacks it. "
            "docs/ascend-c.md lists what it has: not the matrix unit, nor the 950's own API.",
            file=sys.stderr,
        )
    raise Failure


def preprocessor_options(command: Command) -> list[str]:
    return [
        *command.options,
        *("-isystem", str(TIKCPP / "include"), "-isystem", str(HOME / "include")),
        f"-D__CCE_AICORE__={aicore_version(command.chip)}",
        "-D__global__=__global__",  # it stays, to show where the kernels are
        *("-include", "ascendc/launch.h", "-x", "c++"),
    ]


def dependency_options(command: Command) -> list[str]:
    """Left to itself, the preprocessor would name them after its temporary file."""
    options = list(command.dependencies)
    if options and command.output and not {"-MT", "-MQ"} & {word[:3] for word in options}:
        options += ["-MQ", command.output]
    if options and command.output and not any(word.startswith("-MF") for word in options):
        options += ["-MF", str(Path(command.output).with_suffix(".d"))]
    return options


def translate(command: Command, source: str, target: Path) -> None:
    options = [*dependency_options(command), *preprocessor_options(command)]
    run_compiler(["-E", *options, source, "-o", str(target)])
    text = target.read_bytes().decode(errors="surrogateescape")
    if command.launchers:
        text, kernels = add_launchers(text)
        Path(command.launchers).mkdir(parents=True, exist_ok=True)
        for kernel in kernels:
            Path(command.launchers, f"aclrtlaunch_{kernel.name}.h").write_text(kernel.header)
    target.write_bytes(drop_qualifiers(rewrite_launches(text)).encode(errors="surrogateescape"))


def build(command: Command) -> None:
    if "-E" in command.words:
        output = ["-o", command.output] if command.output else []
        run_compiler([*preprocessor_options(command), *command.sources, *output])
        return
    with TemporaryDirectory(prefix="bisheng-") as folder:
        translated = {}
        for at, source in enumerate(command.sources):
            target = Path(folder, str(at), f"{Path(source).stem}.ii")
            target.parent.mkdir()
            translate(command, source, target)
            translated[source] = str(target)
        words = [translated.get(word, word) for word in command.words]
        has_input = command.sources or command.output
        libraries = [f"-L{HOME}/lib64", "-lascendc_runtime", "-lascendcl"]
        run_compiler(words + libraries if command.links and has_input else words)


def main() -> int:
    try:
        build(read_command(sys.argv[1:]))
    except (UsageError, OSError) as error:
        print(f"bisheng: {error}", file=sys.stderr)
        return 1
    except Failure:
        return 1
    return 0


sys.exit(main())
