"""Writes the results as Markdown and as a plot."""

import itertools
import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.data import DTYPES, LAYOUTS, SIZES
from benchmarks.measure import Row
from benchmarks.targets import Target

COLOURS = dict(zip(DTYPES, ("#0072b2", "#e69f00", "#009e73"), strict=True))
MARKERS = dict(zip(LAYOUTS, "o^s", strict=True))


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}), PyTorch {torch.__version__}, "
        f"NumPy {np.__version__}, {date.today()}"
    )


def _table(header: Sequence[str], lines: Iterable[Sequence[object]], labels: int) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [header, rule, *lines])


def _target_line(target: Target) -> list[str]:
    values = sorted(target.values.values())
    spread = f" ({values[0]:.2f} to {values[-1]:.2f})" if len(values) > 1 else ""
    return [
        target.text,
        f"{'≤' if target.is_ceiling else '≥'} {target.limit:.2g}",
        f"{statistics.median(values):.2f}{spread}",
        f"{len(values) - len(target.misses)} of {len(values)}",
    ]


def _means(rows: Sequence[Row]) -> str:
    columns = sorted({(SIZES.index(row.size), row.threads) for row in rows})
    lines = []
    for dtype, layout in itertools.product(DTYPES, LAYOUTS):
        own = [row for row in rows if (row.dtype, row.layout) == (dtype, layout)]
        cells = [
            [row.speedup for row in own if (row.size, row.threads) == (SIZES[size], threads)]
            for size, threads in columns
        ]
        means = [f"{statistics.geometric_mean(cell):.2f}" if cell else "" for cell in cells]
        lines += [[dtype, layout, *means]] if own else []
    header = [f"{SIZES[size]}, {threads} thread{'s' * (threads > 1)}" for size, threads in columns]
    return _table(["dtype", "Layout", *header], lines, 2)


def summary(rows: Sequence[Row], targets: Sequence[Target]) -> str:
    misses = [
        f"- {target.text}: {name}: {value:.2f}\n"
        for target in targets
        for name, value in target.misses.items()
    ]
    header = ["Target", "Limit", "Median (range)", "Met"]
    return (
        f"# Benchmarks\n\n{machine()}\n\n## Geometric means, times PyTorch\n\n{_means(rows)}\n"
        f"## Targets\n\n{_table(header, map(_target_line, targets), 1)}\n"
        f"## Misses\n\n{''.join(misses) or 'None.'}\n"
    )


def _row_line(row: Row) -> list[object]:
    ratios = [f"{t / row.ours:.2f}" if t else "" for t in (row.torch, row.numpy, row.memcpy)]
    case = row.name, row.dtype, row.layout, row.size, row.threads
    return [*case, f"{row.ours * 1e6:.2f}", *ratios, row.workspace]


def every_row(rows: Sequence[Row]) -> str:
    case = ["Workload", "dtype", "Layout", "Size", "Threads"]
    header = [*case, "µs", "Times PyTorch", "Times NumPy", "Times memcpy", "Workspace"]
    return f"## Every row\n\n{_table(header, map(_row_line, rows), 3)}"


def plot(rows: Sequence[Row], path: Path) -> None:
    rows = [row for row in rows if row.threads == min(each.threads for each in rows)]
    names = list(dict.fromkeys(row.name for row in rows))
    sizes = list(dict.fromkeys(row.size for row in rows))
    figure = Figure(figsize=(3 + 2.6 * len(sizes), 1.5 + 0.17 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharex=True, sharey=True, squeeze=False)[0]
    for panel, size in zip(panels, sizes, strict=True):
        for dtype, layout in itertools.product(DTYPES, LAYOUTS):
            own = [r for r in rows if (r.size, r.dtype, r.layout) == (size, dtype, layout)]
            points = [row.speedup for row in own], [names.index(row.name) for row in own]
            style = {"color": COLOURS[dtype], "marker": MARKERS[layout], "alpha": 0.75}
            panel.plot(*points, linestyle="", markersize=4, label=f"{dtype}, {layout}", **style)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=f"{size} elements", xscale="log", xlabel="times PyTorch's speed")
        panel.set_xticks([0.5, 1, 2, 5, 10, 50], ["0.5", "1", "2", "5", "10", "50"])
        panel.grid(linewidth=0.3)
    panels[0].set_yticks(range(len(names)), names, fontsize=8)
    panels[0].set_ylim(len(names), -1)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, fontsize=8, frameon=False)
    figure.savefig(path, dpi=100)
