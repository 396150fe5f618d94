"""Times candidates against each other."""

import time
from collections.abc import Callable, Sequence

Candidate = Callable[[int], object]  # does its work that many times

LAP, TURN, BUDGET = 5e-4, 2e-3, 0.1  # seconds
TURNS = 5


def repeating(function: Callable[[], object]) -> Candidate:
    def candidate(times: int) -> None:
        for _ in range(times):
            function()

    return candidate


def _seconds(candidate: Candidate, times: int) -> float:
    start = time.perf_counter()
    candidate(times)
    return (time.perf_counter() - start) / times


def best_times(candidates: Sequence[Candidate]) -> list[float]:
    """The shortest time of each, in laps of many calls. They take turns, so that the machine's
    drift reaches all alike."""
    best = [float("inf")] * len(candidates)
    for _ in range(TURNS):
        for i, candidate in enumerate(candidates):
            start = time.perf_counter()
            while time.perf_counter() < start + TURN:
                best[i] = min(best[i], _seconds(candidate, max(1, round(LAP / best[i]))))
    return best


def best_single_times(
    functions: Sequence[Callable[[], object]], prepare: Callable[[], object]
) -> list[float]:
    """The same for single calls, each after `prepare`. A slow function gets fewer turns."""
    best = [float("inf")] * len(functions)
    for turn in range(TURNS):
        for i, function in enumerate(functions):
            if turn and turn * best[i] > BUDGET:
                continue
            now = time.perf_counter()
            end = now + TURN
            while now < end:
                prepare()
                start = time.perf_counter()
                function()
                now = time.perf_counter()
                best[i] = min(best[i], now - start)
    return best


def best_cold_time(candidate: Candidate, *preparations: Callable[[], object]) -> float:
    best = float("inf")
    for _ in range(TURNS):
        for prepare in preparations:
            prepare()
        best = min(best, _seconds(candidate, 1))
    return best
