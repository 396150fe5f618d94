"""python -m benchmarks"""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import torch

from benchmarks import report, targets
from benchmarks.data import DTYPES, LAYOUTS, SIZES, Data
from benchmarks.measure import Row, keep_freed_memory, measure, using_threads
from benchmarks.workloads import WORKLOADS

THREADS = sorted({1, len(os.sched_getaffinity(0))})


def _some_of(
    flag: str, choices: tuple[str, ...]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    kind = click.Choice(choices, case_sensitive=False)
    return click.option(f"--{flag}", f"{flag}s", type=kind, multiple=True, default=choices)


@click.command()
@click.argument("pattern", default="")
@_some_of("size", SIZES)
@_some_of("dtype", DTYPES)
@_some_of("layout", LAYOUTS)
@click.option("--threads", type=click.IntRange(1), multiple=True, default=THREADS)
@click.option("--extras", is_flag=True, help="Also measure small calls, fusion and growth.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder to fill.")
def main(
    pattern: str,
    sizes: list[str],
    dtypes: list[str],
    layouts: list[str],
    threads: list[int],
    extras: bool,
    out: Path | None,
) -> None:
    """Measures the workloads whose name or family matches PATTERN, a regular expression."""
    try:
        matches = re.compile(pattern, re.IGNORECASE).search
    except re.error as error:
        raise click.BadParameter(str(error), param_hint="PATTERN") from None
    cases = [
        (workload, Data(size, dtype, layout))
        for size, workload in itertools.product(sizes, WORKLOADS.values())
        for layout, dtype in itertools.product(workload.layouts, workload.dtypes)
        if layout in layouts and dtype in dtypes
        if matches(workload.name) or matches(workload.family)
    ]
    if not cases:
        raise click.UsageError(f"No row matches. The workloads are {'; '.join(WORKLOADS)}.")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    keep_freed_memory()
    np.seterr(all="ignore")
    rows: list[Row] = []
    for row in itertools.chain.from_iterable(measure(*case, threads) for case in cases):
        click.echo(row)
        rows.append(row)
    judged = targets.of_rows(rows, bool(torch.cpu.get_capabilities().get("amx_bf16")))
    with using_threads(1):
        judged += targets.of_extras() if extras else []
    if out or extras:
        click.echo(f"\n{report.summary(rows, judged)}")
    if out:
        (out / "results.md").write_text(report.summary(rows, judged) + report.every_row(rows))
        report.plot(rows, out / "speed.png")
        click.echo(f"The table and the plot are in {out}.")


main()
