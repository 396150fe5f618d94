"""python -m benchmarks"""

import itertools
import os
import re
import statistics

import click
import numpy as np

from benchmarks.data import DTYPES, LAYOUTS, SIZES, Data
from benchmarks.measure import Row, keep_freed_memory, measure
from benchmarks.workloads import WORKLOADS


@click.command()
@click.argument("pattern", default="")
@click.option("--size", "sizes", type=click.Choice(SIZES, False), multiple=True, default=SIZES)
@click.option("--dtype", "dtypes", type=click.Choice(DTYPES, False), multiple=True, default=DTYPES)
@click.option(
    "--layout", "layouts", type=click.Choice(LAYOUTS, False), multiple=True, default=LAYOUTS
)
@click.option(
    "--threads",
    type=click.IntRange(1),
    multiple=True,
    default=sorted({1, len(os.sched_getaffinity(0))}),
)
def main(
    pattern: str, sizes: list[str], dtypes: list[str], layouts: list[str], threads: list[int]
) -> None:
    """Measures the workloads whose name or family matches PATTERN."""
    keep_freed_memory()
    np.seterr(all="ignore")
    rows: list[Row] = []
    for size, workload in itertools.product(sizes, WORKLOADS.values()):
        if not any(re.search(pattern, each, re.I) for each in (workload.name, workload.family)):
            continue
        for layout, dtype in itertools.product(workload.layouts, workload.dtypes):
            if layout in layouts and dtype in dtypes:
                for row in measure(workload, Data(size, dtype, layout), threads):
                    click.echo(row)
                    rows.append(row)
    if rows:
        mean = statistics.geometric_mean(row.speedup for row in rows)
        click.echo(f"Geometric mean: {mean:.2f} times PyTorch")


main()
