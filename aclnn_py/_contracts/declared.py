"""Reads the dtypes that a user's documentation declares. docs/checking.md has the format."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from aclnn_py._contracts.dtypes import KIND
from aclnn_py._spec.catalog import SpecError, fold, installed_catalog, read_toml, require_version
from aclnn_py._spec.operators import TENSOR_KINDS, Operator, find_operator

VERSION = 1
ANY_SOC = ""

# By operator, parameter and SoC.
Declarations = dict[tuple[str, str, str], frozenset[str]]


def _dtypes(value: Any) -> frozenset[str]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise SpecError(f'Expected dtypes such as ["FLOAT", "FLOAT16"], not {value!r}.')
    words = re.findall(r"[\w.:]+", " ".join(items))
    names = frozenset(installed_catalog().dtype(word).name for word in words)
    if untestable := names - KIND.keys():
        raise SpecError(f"The checker cannot make tensors of {min(untestable)}.")
    return names


def _entries(op: Operator, value: Any, param: str, soc: str) -> Iterator[tuple[str, str, Any]]:
    """Tables nest by parameter and by SoC, in either order, and each level may be left out."""
    if not isinstance(value, dict):
        yield param or next(p.name for p in op.params if p.kind in TENSOR_KINDS), soc, value
        return
    params = {fold(p.name): p.name for p in op.params if p.whitelist}
    for key, inner in value.items():
        if fold(key) in params and not param:
            yield from _entries(op, inner, params[fold(key)], soc)
        elif soc:
            raise SpecError(f"{key!r} is none of its parameters: {', '.join(params.values())}.")
        else:
            try:
                named = installed_catalog().soc(key).name
            except SpecError as error:
                others = "" if param else f" Its parameters are {', '.join(params.values())}."
                raise SpecError(f"{error}{others}") from None
            yield from _entries(op, inner, param, named)


def read_declared(path: Path, operators: Mapping[str, Operator]) -> Declarations:
    declared: Declarations = {}
    for name, table in read_toml(path).items():
        if name.lower() == "version":
            require_version(path, table, VERSION)
            continue
        try:
            op = find_operator(name, operators)
            for param, soc, value in _entries(op, table, "", ANY_SOC):
                dtypes = _dtypes(value)
                if declared.setdefault((op.name, param, soc), dtypes) != dtypes:
                    raise SpecError(f"{param} has two lists for {soc or 'all SoCs'}.")
        except SpecError as error:
            raise SpecError(f"{path}, [{name}]: {error}") from None
    return declared


def on_soc(declared: Declarations, soc: str) -> dict[str, dict[str, frozenset[str]]]:
    """By operator and parameter. A list for the SoC overrides one for all."""
    chosen: dict[str, dict[str, frozenset[str]]] = {}
    for (name, param, own), dtypes in sorted(declared.items()):
        if own in (ANY_SOC, soc):
            chosen.setdefault(name, {})[param] = dtypes
    return chosen
