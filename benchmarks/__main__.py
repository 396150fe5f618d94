"""python -m benchmarks"""

import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import click
import torch

import aclnn_py as aclnn
from aclnn_py._spec.operators import Operator
from benchmarks import extras, report, rows
from benchmarks.data import SIDES
from benchmarks.measure import Row, checked_times, keep_freed_memory


def _some_of(
    flag: str, choices: Iterable[str]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    kind = click.Choice(list(choices), case_sensitive=False)
    return click.option(f"--{flag}", f"{flag}s", type=kind, multiple=True, default=list(choices))


def _measure(op: Operator, sizes: list[str], kinds: list[str]) -> Iterator[Row]:
    for (kind, dtype), size, form in itertools.product(rows.dtypes(op), sizes, rows.forms(op)):
        if kind not in kinds:
            continue
        try:
            work = rows.build(op, SIDES[size], dtype, form)
        except rows.NoCounterpart:
            continue
        yield Row(op.name, op.folder, kind, size, form, *checked_times(work, dtype))


@click.command()
@click.argument("pattern", default="")
@_some_of("size", SIDES)
@_some_of("dtype", rows.KINDS)
@click.option("--threads", type=click.IntRange(1), default=1, help="For us and for PyTorch.")
@click.option("--extras", "has_extras", is_flag=True, help="Also small calls, fusion and growth.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder to fill.")
def main(
    pattern: str,
    sizes: list[str],
    dtypes: list[str],
    threads: int,
    has_extras: bool,
    out: Path | None,
) -> None:
    """Times the operators whose whole name or folder matches PATTERN, a regular expression."""
    try:
        matches = re.compile(pattern or ".*", re.IGNORECASE).fullmatch
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="PATTERN") from None
    chosen = [op for op in rows.measured_operators() if matches(op.name) or matches(op.folder)]
    if out:
        out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    torch.set_num_threads(threads)
    warnings.simplefilter("ignore")  # PyTorch's, about functions that it means to retire
    measured: list[Row] = []
    with aclnn.configure(threads=threads, mute=["may-fail-on-device"]):
        for row in itertools.chain.from_iterable(_measure(op, sizes, dtypes) for op in chosen):
            click.echo(row)
            measured.append(row)
        if not measured:
            raise click.UsageError("No row matches. `aclnn ops` lists the operators.")
        summary = report.summary(measured, extras.measure(chosen) if has_extras else {})
    click.echo(f"\n{summary}")
    if out:
        (out / "results.md").write_text(summary + report.slow_and_all_rows(measured))
        report.plot(measured, out / "speed.png")
        click.echo(f"The table and the plot are in {out}.")


main()
