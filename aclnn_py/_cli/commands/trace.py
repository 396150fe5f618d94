from collections.abc import Callable
from pathlib import Path

import click

from aclnn_py._cli.settings import require_valid_settings
from aclnn_py._files import require_replaceable, write_atomically
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._trace.lines import Line, read_trace
from aclnn_py._trace.probe import ProbeWriter
from aclnn_py._trace.summary import Summary
from aclnn_py._trace.timeline import Timeline


def _read(file: Path, reader: Callable[[int, Line], None]) -> None:
    if damaged := read_trace(file, reader):
        more = f", and {len(damaged) - 1} more" if damaged[1:] else ""
        problem = f"line {damaged[0]} of {file}{more}"
        click.echo(f"aclnn: Left out as cut short or damaged: {problem}.", err=True)


def _compare(file: Path, soc_name: str) -> int:
    soc = installed_catalog().soc(soc_name)
    require_valid_settings()
    from aclnn_py._settings import configure
    from aclnn_py._trace.replan import Replanner

    configure(soc=soc.name, checks="off")
    replanner = Replanner(f"Accepted calls that {soc.name} would refuse")
    _read(file, replanner.read)
    click.echo("\n".join(replanner.refusals.lines()))
    if replanner.legacy_count:
        click.echo(f"Calls of legacy operators, which are not judged: {replanner.legacy_count}")
    return 1 if replanner.refusals.counts else 0


@click.command("trace")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--soc", help="List the calls that this SoC would refuse; exit with 1 if any.")
@click.option(
    "--perfetto",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a timeline for Perfetto to this file.",
)
@click.option(
    "--probe",
    type=click.IntRange(min=1),
    metavar="LINE",
    help="Print the operator call behind this line of FILE as a C++ program.",
)
def command(file: Path, soc: str | None, perfetto: Path | None, probe: int | None) -> int:
    """Show a trace: the time of each operator, the refusals, faults and findings.

    \b
      aclnn run --trace run.jsonl -- ./program
      aclnn trace run.jsonl
      aclnn trace run.jsonl --probe 42 > probe.cpp
    """
    if sum(option is not None for option in (soc, perfetto, probe)) > 1:
        raise click.UsageError("Give only one of --soc, --perfetto and --probe.")
    if soc is not None:
        return _compare(file, soc)
    if perfetto:
        require_replaceable(perfetto, "timeline")
        _read(file, (timeline := Timeline()).read)
        write_atomically(perfetto, timeline.text(), "timeline")
    elif probe:
        _read(file, (writer := ProbeWriter(probe)).read)
        click.echo(writer.text(), nl=False)
    else:
        _read(file, (summary := Summary()).read)
        click.echo("\n".join(summary.lines()))
    return 0
