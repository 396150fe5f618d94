"""Which operators a run checks."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from aclnn_py._spec.catalog import SpecError, fold, look_up
from aclnn_py._spec.operators import Operator, find_operator


def select(
    operators: Mapping[str, Operator], names: Sequence[str], folders: Sequence[str] = ()
) -> list[str]:
    """Names may be patterns such as Foreach*. With no name or folder, it is every operator."""
    chosen: list[str] = []
    for name in (part for word in names for part in word.replace(",", " ").split() or [word]):
        if not any(mark in name for mark in "*?["):
            chosen.append(find_operator(name, operators).name)
            continue
        pattern = name.lower()
        matches = [
            op.name
            for op in operators.values()
            if fnmatchcase(op.name.lower(), pattern) or fnmatchcase(op.symbol.lower(), pattern)
        ]
        if not matches:
            raise SpecError(f"No operator matches {name!r}.")
        chosen += matches
    known = {fold(op.folder): op.folder for op in operators.values()}
    for folder in folders:
        found = look_up("spec folder", folder, fold(folder), known, known.values())
        chosen += [op.name for op in operators.values() if op.folder == found]
    if not operators:
        raise SpecError("The spec files define no operator.")
    return sorted(set(chosen) or operators)
