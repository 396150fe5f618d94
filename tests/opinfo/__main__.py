"""python tests/opinfo [--raise-floors] [FOLDER | OPINFO NAME]...

Prints the counts, every disagreement, and every counterpart that is below its floor.
"""

import os
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import floors
import harness
import torch

import aclnn_py as acl
from aclnn_py._spec.operators import installed_operators

warnings.simplefilter("ignore")
torch.set_num_threads(1)
acl.configure(checks="off", threads=1)

called = set()


def noting(method):
    return lambda op, /, *args, **kwargs: called.add(op.symbol) or method(op, *args, **kwargs)


for wrapper in [type(getattr(acl.ops, name)) for name in acl.ops.__all__]:
    wrapper.plan, wrapper.__call__ = noting(wrapper.plan), noting(wrapper.__call__)

folders = sorted(path.stem for path in Path(__file__).parent.glob("counterparts/*.py"))
chosen = [folder for folder in folders if folder in sys.argv] or folders
names = set(sys.argv[1:]) - {*folders, "--raise-floors"}
pairs, homes = [], []
for folder in chosen:
    harness.COUNTERPARTS.clear()
    import_module(f"counterparts.{folder}")
    pairs += [pair for pair in harness.COUNTERPARTS if not names or pair.info in names]
    homes += [folder] * (len(pairs) - len(homes))


def outcome_of(at):
    harness.run(pairs[at])
    return pairs[at].cases, pairs[at].disagreements, pairs[at].excused, called


totals, deliberate, reached = Counter(), {}, []
with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("fork")) as pool:
    outcomes = list(pool.map(outcome_of, range(len(pairs))))
for pair, home, (cases, disagreements, excused, symbols) in zip(
    pairs, homes, outcomes, strict=True
):
    reached.append((home, f"{pair.info} {pair.form}", cases[harness.AGREED] + excused))
    called |= symbols
    totals += cases + Counter({"disagree unexpectedly": len(disagreements)})
    for outcome in +cases:
        if outcome.startswith("differ"):
            deliberate.setdefault(outcome, set()).add(pair.info)
    for text in disagreements[:3]:
        print(f"{pair.info} ({pair.form}; {len(disagreements)} in all): {text}")

print(f"{totals.total()} cases through {len(called)} operators")
for outcome, count in totals.most_common():
    where = f" [{' '.join(sorted(deliberate[outcome]))}]" if outcome in deliberate else ""
    print(f"{count:8} {outcome}{where}")
if not names:
    own = [op for op in installed_operators().values() if op.folder in chosen]
    print("Without a counterpart:", *(op.name for op in own if op.symbol not in called))

counts = floors.tabulated(reached)
applying = {
    folder: {key: least for key, least in table.items() if not names or key.split()[0] in names}
    for folder, table in floors.load().items()
    if folder in chosen or chosen == folders
}
shortfalls = floors.shortfalls(applying, counts)
print("\n".join(shortfalls) or "No counterpart is below its floor.")
if "--raise-floors" in sys.argv:
    floors.raise_to(counts)
sys.exit(bool(totals["disagree unexpectedly"] or shortfalls) or not pairs)
