import itertools
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import click

from aclnn_py._cli.settings import require_valid_settings, setting_flags, was_flag
from aclnn_py._compiler import SOURCE_SUFFIXES, compile_command, hints_on_missing_names
from aclnn_py._files import empty_file, require_replaceable
from aclnn_py._home import environment, home
from aclnn_py._processes import supervise
from aclnn_py._verdict import Channel, Found, counts


def _execute(arguments: Sequence[str], errors: IO[bytes] | None = None) -> tuple[int, int]:
    """The exit code, as a shell would give it, and the signal that asked for the end, or 0."""
    try:
        status, ending = supervise(arguments, os.environ | environment(home()), errors)
    except OSError as error:
        raise click.ClickException(f"Cannot run {arguments[0]}: {error.strerror}.") from None
    if status < 0:
        with suppress(OSError):  # the terminal may have hung up
            click.echo(f"aclnn: {arguments[0]} was ended: {signal.strsignal(-status)}.", err=True)
    return 128 - status if status < 0 else status, ending


def _compile(sources: Sequence[str], program: Path) -> None:
    for source in sources:
        if not Path(source).is_file():
            raise click.ClickException(f"There is no file {source}.")
    with tempfile.TemporaryFile() as errors:
        status, ending = _execute(compile_command(sources, program, home()), errors)
        errors.seek(0)
        printed = errors.read()
    click.echo(printed, err=True, nl=False)
    if ending:
        raise SystemExit(128 + ending)
    if status:
        hints = hints_on_missing_names(printed.decode(errors="replace"))
        raise click.ClickException("\n".join([f"{' '.join(sources)} did not compile.", *hints]))


def _files_to_empty() -> list[Path]:
    """All processes of the run append to these. One from a variable may be an outer run's, so
    only a flag empties it."""
    kinds: dict[Path, list[str]] = {}
    for name, kind in (("trace", "trace"), ("findings", "file of findings")):
        variable = f"ACLNN_SHIM_{name.upper()}"
        if given := os.environ.get(variable, "").strip():
            os.environ[variable] = str(path := Path(given).absolute())
            if was_flag(name):
                kinds.setdefault(path, []).append(kind)
    for path, allowed in kinds.items():
        require_replaceable(path, *allowed)
    return list(kinds)


def _print_sum_of_ranks(findings: Sequence[Found]) -> None:
    """Each process sums up only its own, and a launcher may kill it before it does."""
    ranks = {found.process: found.fields["rank"] for found in findings if "rank" in found.fields}
    by_rule: dict[str, set[int]] = {}
    for found in findings:
        if found.process in ranks:
            by_rule.setdefault(found.rule, set()).add(ranks[found.process])
    for rule, own in sorted(by_rule.items()):
        listed = ", ".join(map(str, sorted(own)))
        click.echo(f"aclnn: {rule} was found on rank{'s' * (len(own) > 1)} {listed}.", err=True)


def _command_line(words: tuple[str, ...], folder: Path) -> Sequence[str]:
    sources = list(itertools.takewhile(lambda w: w.lower().endswith(SOURCE_SUFFIXES), words))
    if not sources:
        is_script = words[0].lower().endswith(".py")
        folders = environment(home())["PATH"]
        if not (Path(words[0]).exists() if is_script else shutil.which(words[0], path=folders)):
            raise click.ClickException(f"Cannot run {words[0]}: there is no such program.")
        return [sys.executable, *words] if is_script else words
    rest = words[len(sources) :]
    program = folder / "program" / Path(sources[0]).stem
    program.parent.mkdir()
    _compile(sources, program)
    return [str(program), *rest[rest[:1] == ("--",) :]]


def _objection(findings: Sequence[Found], is_strict: bool, with_advice: bool) -> str | None:
    """Why the run fails, whatever the program says."""
    for found in findings:
        if found.rule == "background-failure":
            message = found.fields.get("message", "A call failed in the background.")
            return f"The run fails, and its results may be wrong. {message}"
    counted = {found.rule for found in findings if counts(found.rule, with_advice)}
    if counted and is_strict:
        return "The run fails, because it had findings under strict."
    if advice := sorted(rule for rule in counted if not counts(rule, with_advice=False)):
        return f"The run fails, because it had advice: {', '.join(advice)}."
    return None


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--strict", is_flag=True, help="All checks; exit with 1 if any has a finding.")
@click.option("--fail-on-advice", is_flag=True, help="Exit with 1 for may-fail-on-device too.")
@setting_flags()
@click.argument("words", nargs=-1, required=True, metavar="SOURCE...|PROGRAM [ARGS]...")
def command(words: tuple[str, ...], strict: bool, fail_on_advice: bool) -> int:
    """Run a program on the shim, and exit as it does.

    C, C++ and Ascend C sources are compiled first, with $CC or $CXX and $CFLAGS or $CXXFLAGS.

    \b
      aclnn run probe.cpp
      aclnn run --strict --soc 310P -- ./program args
    """
    if strict:
        os.environ["ACLNN_SHIM_CHECKS"] = "strict"
    files = _files_to_empty()
    require_valid_settings()
    strict = os.environ.get("ACLNN_SHIM_CHECKS", "").strip().lower() == "strict"
    with tempfile.TemporaryDirectory(prefix="aclnn-run-") as name:
        folder = Path(name)
        arguments = _command_line(words, folder)
        for path in files:
            empty_file(path)
        with Channel() as channel:
            status, _ = _execute(arguments)
            findings = channel.read()
    _print_sum_of_ranks(findings)
    if objection := _objection(findings, strict, fail_on_advice):
        click.echo(f"aclnn: {objection}", err=True)
        return status or 1
    return status
