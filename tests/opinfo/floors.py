"""The least number of samples that each counterpart must get through, kept in floors.toml."""

import tomllib
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

PATH = Path(__file__).with_suffix(".toml")
HEAD = """\
# For each counterpart, the samples that agree with PyTorch, or differ for a reason that it states.
# (Which of the two may depend on the CPU. Their sum does not.) Counterparts of one OpInfo and form
# share a line. `make opinfo-floors` raises the numbers; lower one only by hand.
"""

# By file of counterparts, then by "OPINFO FORM". Each list is in falling order.
Counts = dict[str, dict[str, list[int]]]


def load() -> Counts:
    return tomllib.loads(PATH.read_text())


def tabulated(rows: list[tuple[str, str, int]]) -> Counts:
    counts: Counts = defaultdict(dict)
    for folder, key, count in sorted(rows, reverse=True):
        counts[folder].setdefault(key, []).append(count)
    return counts


def shortfalls(floors: Counts, counts: Counts) -> list[str]:
    """A counterpart that is gone counts as 0, and one that is new has no floor."""
    return [
        f"{key} ({folder}) is below its floor: {found}, and {PATH.name} has {least}."
        for folder, table in floors.items()
        for key, least in table.items()
        for found in [counts.get(folder, {}).get(key, [])]
        if any(count < floor for count, floor in zip_longest(found, least, fillvalue=0))
    ]


def raise_to(counts: Counts) -> None:
    floors, lines = load(), [HEAD.rstrip()]
    for folder in sorted(floors | counts):
        old, new = floors.get(folder, {}), counts.get(folder, {})
        lines.append(f"\n[{folder}]")
        for key in sorted(old | new):
            pairs = zip_longest(old.get(key, []), new.get(key, []), fillvalue=0)
            lines.append(f'"{key}" = {list(map(max, pairs))}')
    PATH.write_text("\n".join(lines) + "\n")
