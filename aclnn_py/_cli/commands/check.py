import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from aclnn_py._cli.settings import setting_flags
from aclnn_py._files import require_replaceable, write_atomically
from aclnn_py._spec.catalog import SpecError

if TYPE_CHECKING:  # the checker loads NumPy, which `aclnn --help` should not wait for
    from aclnn_py._contracts.report import Report
    from aclnn_py._contracts.worker import Setup

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_KINDS = {
    "json": "JSON report",
    "junit": "JUnit report",
    "html": "HTML report",
    "save_profile": "profile",
}


def _writable(context: click.Context, flag: click.Parameter, path: Path | None) -> Path | None:
    """Found out now, and not after the run."""
    if path and not path.exists():
        parents = path.absolute().parents
        folder = next(p for p in parents if p.exists()) if flag.name == "repro" else parents[0]
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise click.BadParameter(f"{folder} is no folder that can be written to.")
    if path and flag.name in _KINDS:
        require_replaceable(path, _KINDS[flag.name])
    if path and (path.is_file() or not path.exists()):
        other = context.meta.setdefault(f"output {os.path.realpath(path)}", flag)
        if other is not flag:
            raise click.BadParameter(f"{other.opts[0]} writes to {path} too.")
    return path


def _output(flag: str, help: str, is_folder: bool = False) -> Callable[[Any], Any]:
    path = click.Path(file_okay=not is_folder, dir_okay=is_folder, writable=True, path_type=Path)
    return click.option(flag, type=path, callback=_writable, help=help)


def _run(setup: "Setup", names: list[str], declared: Path | None, jobs: int) -> "Report":
    """With `declared` and no names, it checks the operators that are declared."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from aclnn_py._contracts.declared import on_soc, read_declared
    from aclnn_py._contracts.pool import Pool
    from aclnn_py._contracts.worker import Task

    started = time.monotonic()
    declarations = read_declared(declared, setup.operators) if declared else {}
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with Pool(setup, jobs) as pool, progress:
        lists = on_soc(declarations, pool.soc)
        names = names or list(lists)
        if declared and not lists.keys() & set(names):
            raise click.ClickException(f"{declared} declares nothing to check on {pool.soc}.")
        report, failed = pool.new_report(), 0
        bar = progress.add_task("Checking", total=len(names))
        for result in pool.check(Task(name, lists.get(name, {})) for name in names):
            report.results.append(result)
            failed += bool(result.defects())
            progress.update(bar, advance=1, description=f"Checking, {failed} failed")
    report.results.sort(key=lambda result: result.name)
    report.seconds = time.monotonic() - started
    return report


@contextmanager
def _collecting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, SpecError) as error:
        errors.append(str(error))


def _save(report: "Report", setup: "Setup", paths: dict[str, Path | None]) -> None:
    """A file that cannot be written costs no other."""
    from aclnn_py._contracts.bug_report import bug_reports
    from aclnn_py._contracts.html_report import html_text
    from aclnn_py._contracts.json_report import json_text
    from aclnn_py._contracts.junit_report import junit_text
    from aclnn_py._contracts.profiles import profile_text

    writers = {"json": json_text, "junit": junit_text, "html": html_text}
    if any(result.whitelists for result in report.results):
        writers["save_profile"] = profile_text
    errors: list[str] = []
    for flag, text in writers.items():
        if path := paths[flag]:
            with _collecting(errors):
                write_atomically(path, text(report), _KINDS[flag])
    if folder := paths["repro"]:
        count = 0
        for name, source, markdown in bug_reports(report, setup):
            with _collecting(errors):
                (folder / name).mkdir(parents=True, exist_ok=True)
                require_replaceable(folder / name / "report.md", "bug report")
                write_atomically(folder / name / "probe.cpp", source, "probe")
                write_atomically(folder / name / "report.md", markdown, "bug report")
                count += 1
        click.echo(f"Probes and bug reports written to {folder}: {count}.")
    elif report.failures():
        click.echo("--repro DIR writes a C++ probe and a bug report for each failure.")
    if paths["save_profile"] and "save_profile" not in writers:
        click.echo("No whitelist was measured, so no profile was saved.", err=True)
    if errors:
        raise click.ClickException("\n".join(errors))


@click.command("check")
@click.argument("names", nargs=-1)
@click.option("--folder", multiple=True, metavar="NAME", help="Add a group, such as reduce.")
@click.option(
    "--home",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A toolkit to check in place of the shim: the folder with lib64.",
)
@click.option("--declared", type=FILE, help="A TOML file of documented dtypes to compare with.")
@click.option("--spec", type=FILE, multiple=True, help="Specs of your own, in place of ours.")
@click.option("--library", type=FILE, multiple=True, help="A library with your own operators.")
@click.option("--cases", type=FILE, multiple=True, help="Python families and references for them.")
@click.option(
    "--reference",
    default="",
    metavar="FUNCTION",
    help="For an operator of aclnn build: numpy.logaddexp, or FILE.py:function.",
)
@click.option(
    "--ulp",
    type=click.FloatRange(0),
    help="For such an operator: its allowed error, in units in the last place.",
)
@click.option(
    "--level",
    type=click.Choice(["quick", "default", "deep"], case_sensitive=False),
    default="default",
    help="How many cases each operator gets.",
)
@click.option(
    "--widened", is_flag=True, help="Check every dtype that ACLNN_SHIM_DTYPES can add too."
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Chooses the cases.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), default=1, help="Worker processes.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60,
    metavar="SECONDS",
    help="When one call counts as a hang. The default is 60.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show every operator and every failure.")
@_output("--repro", "Write a C++ probe and a bug report for each failure.", is_folder=True)
@_output("--json", "Write the report as JSON.")
@_output("--junit", "Write the report as JUnit XML.")
@_output("--html", "Write the report as one page.")
@_output("--save-profile", "Record the dtypes that the library really takes.")
@setting_flags("soc", "quirks", "isa", "threads", "schedule")
def command(names: tuple[str, ...], **flags: Any) -> int:
    """Hold operators to the contracts: all of them, or NAMES such as Cosh or 'Foreach*'.

    Exits with 0 if all hold, 1 for a wrong value, 2 for a wrong status, a crash or a hang, and 3
    for bad usage or if nothing was checked.
    """
    from aclnn_py._contracts.selection import select
    from aclnn_py._contracts.worker import Setup
    from aclnn_py._home import home

    if flags["widened"] and (flags["home"] or flags["spec"]):
        raise click.UsageError("--widened is for our own library, and takes no --home or --spec.")
    setup = Setup(
        home=(flags["home"] or home()).absolute(),
        libraries=flags["library"],
        specs=flags["spec"],
        case_files=flags["cases"],
        seed=flags["seed"],
        level=flags["level"],
        timeout=flags["timeout"],
        settings=(("ACLNN_SHIM_DTYPES", "all:+all"),) if flags["widened"] else (),
        is_widened=flags["widened"],
        reference=flags["reference"],
        ulp=flags["ulp"],
    )
    if not setup.definitions and (setup.reference or setup.ulp is not None):
        raise click.UsageError(
            "--reference and --ulp need a --library of aclnn build, and no --spec."
        )
    if setup.definitions and (flags["home"] or flags["declared"] or flags["widened"]):
        raise click.UsageError("A library of aclnn build takes no --home, --declared or --widened.")
    is_left_to_file = flags["declared"] and not names and not flags["folder"]
    chosen = [] if is_left_to_file else select(setup.operators, names, flags["folder"])
    if setup.reference and len(chosen) > 1:
        raise click.UsageError(f"--reference is for one operator. Name one of {', '.join(chosen)}.")
    report = _run(setup, chosen, flags["declared"], flags["jobs"])
    try:
        click.echo("\n".join(report.lines(flags["verbose"])))
    finally:  # a closed pipe must not cost the files
        _save(report, setup, flags)
    return report.exit_code()
