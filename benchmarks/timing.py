"""Times candidates against each other."""

import time
from collections.abc import Callable, Sequence

Candidate = Callable[[int], object]  # does its work that many times

LAP, TURN, BUDGET = 5e-4, 3e-3, 0.25  # seconds


def repeating(function: Callable[[], object]) -> Candidate:
    def candidate(times: int) -> None:
        for _ in range(times):
            function()

    return candidate


def _seconds(candidate: Candidate, times: int) -> float:
    start = time.perf_counter()
    candidate(times)
    return (time.perf_counter() - start) / times


def best_times(candidates: Sequence[Candidate], threads: int = 1) -> list[float]:
    """The shortest time of each. They take turns, so that the machine's drift reaches all alike.
    A slow one drops out when its budget is spent."""
    best = [float("inf")] * len(candidates)
    spent = [0.0] * len(candidates)
    for _ in range(8 if threads == 1 else 4):
        for i, candidate in enumerate(candidates):
            if spent[i] > BUDGET:
                continue
            if threads > 1:
                time.sleep(0.01)  # until the last one's idle threads have stopped spinning
            start = time.perf_counter()
            while time.perf_counter() < start + TURN:
                best[i] = min(best[i], _seconds(candidate, max(1, round(LAP / best[i]))))
            spent[i] += time.perf_counter() - start
    return best


def best_cold_time(candidate: Candidate, flush: Callable[[], object]) -> float:
    best = float("inf")
    for _ in range(8):
        flush()
        best = min(best, _seconds(candidate, 1))
    return best
