"""Holds the measurements to the project's targets."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks import extras
from benchmarks.data import DTYPES, LAYOUTS
from benchmarks.measure import Row

# Times PyTorch at 64K and at 16M, for contiguous operands: what prototypes showed to be reachable.
HALVES = DTYPES[1:]
GOALS: list[tuple[str, Sequence[str], float, float]] = [
    ("Cosh", DTYPES[:1], 4, 2),
    ("Cosh", HALVES, 5, 3),
    ("LogAddExp", DTYPES, 2.3, 1.5),
    ("Exp", HALVES, 1.5, 1),
    (extras.CHAIN, DTYPES, 10, 4),
]
AT_PARITY = ("Add", "Cast", "ReflectionPad", "ReduceSum", "Softmax", "Mm")


@dataclass(frozen=True)
class Target:
    text: str
    limit: float
    values: Mapping[str, float]
    is_ceiling: bool = False

    @property
    def misses(self) -> dict[str, float]:
        sign = -1 if self.is_ceiling else 1
        ranked = sorted(self.values.items(), key=lambda item: sign * item[1])
        return {name: value for name, value in ranked if sign * value < sign * self.limit}


def _each(rows: Sequence[Row], ratio: Callable[[Row], float]) -> dict[str, float]:
    return {f"{row.name}, {row.dtype}, {row.layout}, {row.size}": ratio(row) for row in rows}


def _speedups(rows: Sequence[Row]) -> dict[str, float]:
    return _each(rows, lambda row: row.speedup)


def _mean(values: Mapping[str, float]) -> dict[str, float]:
    return {"mean": statistics.geometric_mean(values.values())} if values else {}


def _overall(rows: Sequence[Row]) -> Iterator[Target]:
    faster = _each(rows, lambda row: min(row.torch, row.numpy or row.torch) / row.ours)
    yield Target("64K: geometric mean, times PyTorch", 2, _mean(_speedups(rows)))
    yield Target("64K: the same, times the faster of PyTorch and NumPy", 1.3, _mean(faster))
    yield Target("64K: each row, times PyTorch", 0.8, _speedups(rows))


def _bandwidth(rows: Sequence[Row]) -> Iterator[Target]:
    for layout in LAYOUTS:
        bound = [row for row in rows if row.size == "16M" and row.memcpy and row.layout == layout]
        shares = _each(bound, lambda row: (row.memcpy or 0) / row.ours)
        yield Target(f"16M, memory-bound, {layout}: share of memcpy's bandwidth", 0.85, shares)


def _products(rows: Sequence[Row], torch_has_amx: bool) -> Iterator[Target]:
    rows = [row for row in rows if row.bound == "product"]
    for dtype, limit in zip(DTYPES, (0.9, 0.9, 0.6 if torch_has_amx else 1), strict=True):
        chosen = [row for row in rows if row.dtype == dtype]
        yield Target(f"Products and convolutions, {dtype}, times PyTorch", limit, _speedups(chosen))
    vectors = [row for row in rows if row.name == "Mm of one row" and row.dtype in HALVES]
    yield Target("16-bit matrix times vector, times PyTorch", 2, _speedups(vectors))


def _goals(rows: Sequence[Row]) -> Iterator[Target]:
    rows = [row for row in rows if row.layout == "contiguous"]
    for name, dtypes, *limits in GOALS:
        for size, limit in zip(("64K", "16M"), limits, strict=True):
            chosen = [r for r in rows if (r.name, r.size) == (name, size) and r.dtype in dtypes]
            kind = "" if dtypes == DTYPES else ", 16-bit" if dtypes == HALVES else f", {dtypes[0]}"
            yield Target(f"{name}{kind}, {size}, times PyTorch", limit, _speedups(chosen))
    plain = [row for row in rows if row.name.startswith(AT_PARITY)]
    yield Target("Add, Cast, pads, sums, Softmax and Mm, times PyTorch", 0.8, _speedups(plain))


def _threading(rows: Sequence[Row]) -> Iterator[Target]:
    large = [row for row in rows if row.size == "16M" and row.bound != "memory"]
    alone = _each([row for row in large if row.threads == 1], lambda row: row.ours)
    paired = _each([row for row in large if row.threads == 2], lambda row: row.ours)
    gains = {name: alone[name] / paired[name] for name in paired if name in alone}
    yield Target("16M, compute-bound: two threads over one", 1.7, gains)


def of_rows(rows: Sequence[Row], torch_has_amx: bool) -> list[Target]:
    alone = [row for row in rows if row.threads == 1 and row.size != "8"]
    targets = [
        *_overall([row for row in alone if row.size == "64K"]),
        *_bandwidth(alone),
        *_products(alone, torch_has_amx),
        *_goals(alone),
        *_threading(rows),
    ]
    return [target for target in targets if target.values]


def of_extras() -> Iterator[Target]:
    text = "8 elements, both phases from C: share of the time of PyTorch's call"
    yield Target(text, 1 / 3, extras.small_calls_from_c(), is_ceiling=True)
    shares = extras.small_call_from_python()
    text = "`aclnn.ops.cosh(a, out=b)`, 8 elements: share of PyTorch's time"
    yield Target(f"{text} on the same arrays", 2, {"cosh": shares["arrays"]}, is_ceiling=True)
    yield Target(f"{text} on tensors", 1 / 1.2, {"cosh": shares["tensors"]}, is_ceiling=True)
    text = "The same through the C helper alone"
    yield Target(text, 1 / 1.2, {"cosh": shares["helper"]}, is_ceiling=True)
    yield Target("16M: a fused graph over its separate launches", 1.5, extras.fusion_gains())
    times, workspaces = extras.growth()
    yield Target("Ten times the elements: time", 12, times, is_ceiling=True)
    yield Target("Ten times the elements: workspace", 10, workspaces, is_ceiling=True)
