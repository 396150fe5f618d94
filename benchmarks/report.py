"""Writes the results as Markdown and as a plot."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from benchmarks.data import SIDES
from benchmarks.measure import Row
from benchmarks.rows import KINDS

COLOURS = dict(zip(KINDS, ("#0072b2", "#e69f00", "#009e73"), strict=True))
SLOW = 0.8


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()} "
        f"({torch.backends.cpu.get_cpu_capability()}), PyTorch {torch.__version__}, "
        f"{date.today()}"
    )


def _table(header: Sequence[str], lines: Iterable[Sequence[object]], labels: int) -> str:
    rule = ["---"] * labels + ["--:"] * (len(header) - labels)
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in [header, rule, *lines])


def _line(name: str, rows: Sequence[Row]) -> list[object]:
    speedups = [row.speedup for row in rows]
    return [
        name,
        len(rows),
        f"{statistics.geometric_mean(speedups):.2f}",
        f"{statistics.median(speedups):.2f}",
        f"{sum(each >= SLOW for each in speedups) / len(rows):.1%}",
        f"{min(speedups):.2f}",
    ]


def _extra_line(name: str, ratios: Mapping[str, float]) -> list[object]:
    low, *_, high = [
        f"{ratios[key]:.2f} ({key})" for key in sorted(ratios, key=ratios.__getitem__)
    ] * 2
    return [name, f"{statistics.median(ratios.values()):.2f}", low, high]


def summary(rows: Sequence[Row], extras: Mapping[str, Mapping[str, float]]) -> str:
    groups = {"All": rows}
    for name in (*KINDS, *SIDES, *sorted({row.folder for row in rows})):
        groups[name] = [row for row in rows if name in (row.kind, row.size, row.folder)]
    header = ["Rows", "Count", "Geometric mean", "Median", f"At least {SLOW}", "Lowest"]
    table = _table(header, (_line(*group) for group in groups.items() if group[1]), 1)
    count = len({row.name for row in rows})
    text = f"# Times PyTorch's speed\n\n{count} operators. {machine()}\n\n{table}\n"
    if extras:
        lines = (_extra_line(*extra) for extra in extras.items())
        text += _table(["Other ratios", "Median", "Lowest", "Highest"], lines, 1) + "\n"
    return text


def slow_and_all_rows(rows: Sequence[Row]) -> str:
    def table(chosen: Iterable[Row]) -> str:
        lines = (
            [row.name, row.kind, row.size, row.form, f"{row.ours * 1e6:.1f}", f"{row.speedup:.2f}"]
            for row in chosen
        )
        return _table(["Operator", "dtype", "Size", "Form", "µs", "Times PyTorch"], lines, 4)

    slow = sorted((row for row in rows if row.speedup < SLOW), key=lambda row: row.speedup)
    return f"## Under {SLOW}\n\n{table(slow)}\n## Every row\n\n{table(rows)}"


def plot(rows: Sequence[Row], path: Path) -> None:
    folders = sorted({row.folder for row in rows}, reverse=True)
    figure = Figure(figsize=(8, 1.2 + 0.3 * len(folders)), layout="constrained")
    panel, jitter = figure.subplots(), np.random.default_rng(0).uniform
    for place, (kind, colour) in enumerate(COLOURS.items()):
        own = [row for row in rows if row.kind == kind]
        heights = [folders.index(row.folder) + (1 - place + jitter(-0.3, 0.3)) / 4 for row in own]
        panel.scatter(
            [row.speedup for row in own], heights, 6, colour, alpha=0.6, linewidths=0, label=kind
        )
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set(xscale="log", xlabel="Times PyTorch's speed. Each dot is a row.")
    ticks = [0.5, 1, 2, 5, 10, 50]
    panel.set_xticks(ticks, map(str, ticks))
    panel.set_yticks(range(len(folders)), folders)
    panel.grid(axis="x", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), markerscale=3, frameon=False)
    figure.savefig(path, dpi=100)
