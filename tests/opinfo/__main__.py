"""python tests/opinfo [FOLDER | OPINFO NAME]...: prints the counts and every disagreement."""

import sys
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path

import harness
import torch

import aclnn_py as acl
from aclnn_py._operator import Operator
from aclnn_py._spec.operators import installed_operators

warnings.simplefilter("ignore")
torch.set_num_threads(1)
acl.configure(checks="off")

called = set()
plan = Operator._plan
Operator._plan = lambda self, values: called.add(self.symbol) or plan(self, values)

folders = sorted(path.stem for path in Path(__file__).parent.glob("counterparts/*.py"))
chosen = [folder for folder in folders if folder in sys.argv] or folders
names = set(sys.argv[1:]) - set(folders)
for folder in chosen:
    import_module(f"counterparts.{folder}")
pairs = [pair for pair in harness.COUNTERPARTS if not names or pair.info in names]

totals, deliberate = Counter(), {}
for pair in pairs:
    harness.run(pair)
    totals += pair.cases + Counter({"disagree unexpectedly": len(pair.disagreements)})
    for outcome in +pair.cases:
        if outcome.startswith("differ"):
            deliberate.setdefault(outcome, set()).add(pair.info)
    for text in pair.disagreements[:3]:
        print(f"{pair.info} ({pair.form}; {len(pair.disagreements)} in all): {text}")

print(f"{totals.total()} cases through {len(called)} operators")
for outcome, count in totals.most_common():
    where = f" [{' '.join(sorted(deliberate[outcome]))}]" if outcome in deliberate else ""
    print(f"{count:8} {outcome}{where}")
if not names:
    own = [op for op in installed_operators().values() if op.folder in chosen]
    print("Without a counterpart:", *(op.name for op in own if op.symbol not in called))
sys.exit(bool(totals["disagree unexpectedly"]) or not pairs)
