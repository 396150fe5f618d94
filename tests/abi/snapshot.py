"""Adds new items to the snapshot: `make abi`. To change or remove one, edit the file by hand.

Each line is `name: description`. In libopapi.txt an operator has its header, and the parameters of
phase 1 without the last two; Tensor stands for `aclTensor *`. observed.txt has the dtypes that
a device was seen to accept or refuse.
"""

from collections import defaultdict
from pathlib import Path

from interface import UNDECLARED, Items, read_interface

import aclnn_py as acl
from aclnn_py._spec.operators import installed_operators

FOLDER = Path(__file__).with_name("snapshots")
OBSERVED = "observed"


def observations() -> Items:
    dtypes = defaultdict(list)
    for op in installed_operators().values():
        for param in op.params:
            for soc, verdicts in param.whitelist.items():
                for dtype, verdict in verdicts.items():
                    if verdict.evidence == "observed":
                        dtypes[f"{op.name}.{param.name} {soc} {verdict.answer}"].append(dtype)
    return {name: " ".join(sorted(each)) for name, each in dtypes.items()}


def current() -> dict[str, Items]:
    return read_interface(acl.home()) | {OBSERVED: observations()}


def recorded() -> dict[str, Items]:
    return {
        path.stem: dict(line.split(": ", 1) for line in path.read_text().splitlines())
        for path in FOLDER.glob("*.txt")
    }


def _is_kept(table: str, old: str, new: str | None) -> bool:
    if new is None:
        return False
    return set(old.split()) <= set(new.split()) if table == OBSERVED else old in (new, UNDECLARED)


def differences(old: dict[str, Items], new: dict[str, Items]) -> list[str]:
    """What was changed or removed. An addition is no difference."""
    return [
        f"{table}.txt: {name} was `{text}`, and is {f'`{now}`' if now else 'gone'}."
        for table, items in old.items()
        for name, text in items.items()
        if not _is_kept(table, text, now := new.get(table, {}).get(name))
    ]


def main() -> None:
    tables = current()
    if broken := differences(recorded(), tables):
        raise SystemExit("\n".join([*broken, "Nothing was written."]))
    for table, items in tables.items():
        lines = [f"{name}: {text}\n" for name, text in sorted(items.items())]
        (FOLDER / f"{table}.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
