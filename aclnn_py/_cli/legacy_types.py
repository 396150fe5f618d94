"""What `aclnn ops --legacy` prints."""

import textwrap
from collections.abc import Iterator

from aclnn_py._spec.catalog import fold, installed_catalog, look_up
from aclnn_py._spec.legacy import LegacyParam, LegacyType, legacy_types


def _side(row: LegacyType, source: str) -> str:
    return ", ".join(
        param.name + "..." * (param.kind == "list") + "?" * (not param.is_required)
        for param in row.params
        if param.source == source
    )


def _signature(row: LegacyType) -> str:
    return f"{row.name}({_side(row, 'input')}) -> {_side(row, 'output') or 'nothing'}"


def _attribute(param: LegacyParam) -> str:
    values = f"only {' or '.join(param.built)}" if param.built else param.kind
    need = "required" if param.is_required else f"{param.default} by default"
    return f"  {param.name}: {values}" + f", {need}" * (len(param.built) != 1)


def legacy_lines(name: str | None) -> Iterator[str]:
    """Every type, or one in full."""
    types = legacy_types(installed_catalog())
    if not name:
        yield from map(_signature, types.values())
        return
    known = {fold(row.name): row for row in types.values()}
    row = look_up("legacy type", name, fold(name), known, types)
    yield _signature(row)
    yield from (_attribute(param) for param in row.params if param.source == "attribute")
    if row.call:
        yield f"It runs as aclnn{row.call}."
    yield from textwrap.wrap(row.note, 100)
