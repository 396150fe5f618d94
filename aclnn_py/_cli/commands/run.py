import itertools
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from aclnn_py._cli.settings import require_valid_settings, setting_flags, was_flag
from aclnn_py._home import environment, home

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


def _execute(arguments: Sequence[str]) -> int:
    """Returns the exit code as a shell would. While it runs, signals are the child's to handle."""
    try:
        child = subprocess.Popen(arguments, env=os.environ | environment(home()), close_fds=False)
    except OSError as error:
        raise click.ClickException(f"Cannot run {arguments[0]}: {error.strerror}.") from None
    signal.signal(signal.SIGINT, lambda *_: None)  # a terminal sends it to both
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    status = child.wait()
    if status < 0:
        click.echo(f"aclnn: {arguments[0]} was ended: {signal.strsignal(-status)}.", err=True)
    return 128 - status if status < 0 else status


def _compile(sources: Sequence[str], program: Path) -> None:
    for source in sources:
        if not Path(source).is_file():
            raise click.ClickException(f"There is no file {source}.")
    if all(source.endswith(".c") for source in sources):
        compiler = f"{os.environ.get('CC') or 'cc'} -O2 -g1 {os.environ.get('CFLAGS', '')}"
    else:
        flags = os.environ.get("CXXFLAGS", "")
        compiler = f"{os.environ.get('CXX') or 'c++'} -std=c++17 -O2 -g1 {flags}"
    paths = [str(Path(source).absolute()) if source[0] in "-@" else source for source in sources]
    toolkit = [f"-I{home()}/include", f"-L{home()}/lib64", "-lascendcl", "-lnnopbase", "-lopapi"]
    if _execute([*shlex.split(compiler), *paths, "-o", str(program), *toolkit, "-lm", "-pthread"]):
        raise click.ClickException(f"{' '.join(sources)} did not compile.")


def _shared_file(name: str, default: Path | None = None) -> Path | None:
    """The file that all processes of the run append to. One from a variable may be an outer
    run's, so only a flag empties it."""
    variable = f"ACLNN_SHIM_{name.upper()}"
    given = os.environ.get(variable, "").strip()
    path = Path(given).absolute() if given else default
    if path:
        os.environ[variable] = str(path)
        if was_flag(name) or not given:
            path.write_bytes(b"")
    return path


def _print_source_lines(program: Path, findings: str) -> None:
    """A program that was compiled here is gone after the run, and its offsets with it."""
    offsets = list(dict.fromkeys(re.findall(rf'[" ]{re.escape(program.name)}\+(0x\w+)', findings)))
    if not offsets or not shutil.which("addr2line"):
        return
    places = subprocess.run(
        ["addr2line", "-s", "-e", program, *offsets], capture_output=True, text=True
    ).stdout
    for offset, place in zip(offsets, places.splitlines(), strict=False):
        click.echo(f"aclnn: {program.name}+{offset} is {place.split(' (')[0]}", err=True)


def _background_failure(findings: str) -> str | None:
    lines = (line for line in findings.splitlines() if '"finding":"background-failure"' in line)
    return next((json.loads(line)["message"] for line in lines), None)


def _command_line(words: tuple[str, ...], folder: Path) -> Sequence[str]:
    sources = list(itertools.takewhile(lambda w: w.lower().endswith(SOURCE_SUFFIXES), words))
    if not sources:
        return [sys.executable, *words] if words[0].endswith(".py") else words
    rest = words[len(sources) :]
    program = folder / "program" / Path(sources[0]).stem
    program.parent.mkdir()
    _compile(sources, program)
    return [str(program), *rest[rest[:1] == ("--",) :]]


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--strict", is_flag=True, help="All checks; exit with 1 if any has a finding.")
@setting_flags()
@click.argument("words", nargs=-1, required=True, metavar="SOURCE...|PROGRAM [ARGS]...")
def command(words: tuple[str, ...], strict: bool) -> int:
    """Run a program on the shim, and exit as it does.

    C and C++ sources are compiled first, with $CC or $CXX and $CFLAGS or $CXXFLAGS.

    \b
      aclnn run probe.cpp
      aclnn run --strict --soc 310P -- ./program args
    """
    if strict:
        os.environ["ACLNN_SHIM_CHECKS"] = "strict"
    require_valid_settings()
    strict = os.environ.get("ACLNN_SHIM_CHECKS", "").strip().lower() == "strict"
    with tempfile.TemporaryDirectory(prefix="aclnn-run-") as name:
        folder = Path(name)
        arguments = _command_line(words, folder)
        _shared_file("trace")
        log = _shared_file("findings", folder / "findings")
        assert log
        if strict and not log.is_file():
            raise click.ClickException(f"Under strict, findings need a regular file, not {log}.")
        earlier = log.stat().st_size
        status = _execute(arguments)
        findings = log.read_bytes()[earlier:].decode(errors="replace") if log.is_file() else ""
        if Path(arguments[0]).is_relative_to(folder):
            _print_source_lines(Path(arguments[0]), findings)
        if failure := _background_failure(findings):
            click.echo(f"aclnn: The run fails, and its results may be wrong. {failure}", err=True)
            return status or 1
        if status == 0 and strict and findings:
            click.echo("aclnn: The run fails, because it had findings under strict.", err=True)
            return 1
        return status
