"""Operator specs. docs/adding-an-operator.md describes their keys."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from aclnn_py._spec.catalog import Catalog, SpecError, fold, installed_catalog, look_up, read_toml
from aclnn_py._spec.whitelist import Whitelist, any_dtype, dtype_names, intersect, read_whitelist

KINDS = {
    "aclTensor *": "tensor",
    "aclScalar *": "scalar",
    "aclIntArray *": "int_array",
    "aclDataType": "dtype",
    "int64_t": "integer",
    "uint64_t": "unsigned",
    "aclshimMaskMode": "integer",
    "aclshimRoundMode": "integer",
}
HAS_DTYPE = ("tensor", "scalar", "dtype")
MODIFIERS = ("out", "inout", "castable", "data_dependent")


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@dataclass(frozen=True)
class Param:
    name: str
    ctype: str
    kind: str
    direction: str  # in, out or inout
    castable: bool
    data_dependent: bool
    whitelist: Whitelist = field(default_factory=dict, repr=False)

    @property
    def declaration(self) -> str:
        return f"{self.ctype}{'' if self.ctype.endswith('*') else ' '}{self.name}"

    def accepted(self, soc: str) -> list[str]:
        return [dtype for dtype, verdict in self.whitelist[soc].items() if verdict.accepted]


@dataclass(frozen=True)
class Operator:
    name: str
    summary: str
    header: str
    family: str
    params: tuple[Param, ...]
    root: str  # the entry at the top of its variant_of chain
    prefix: str = "aclnn"
    plan: str = ""
    kernel: str = ""
    result: str = "promoted"
    constants: Mapping[str, int] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    reference: str = ""
    budget: Mapping[str, Any] = field(default_factory=dict)
    engines: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by SoC, then dtype
    note: str = ""

    @property
    def symbol(self) -> str:
        return self.prefix + self.name

    @property
    def include(self) -> str:
        if "/" in self.header:
            return self.header
        return f"{'aclnn_shim' if self.prefix == 'aclshim' else 'aclnnop'}/{self.header}"

    def prototypes(self) -> tuple[str, str]:
        declarations = ", ".join(param.declaration for param in self.params)
        return (
            f"aclnnStatus {self.symbol}GetWorkspaceSize({declarations}, "
            "uint64_t *workspaceSize, aclOpExecutor **executor)",
            f"aclnnStatus {self.symbol}(void *workspace, uint64_t workspaceSize, "
            "aclOpExecutor *executor, aclrtStream stream)",
        )


def _read_param(text: str) -> Param:
    words = text.replace("*", " * ").split()
    modifiers = {word for word in words[:-1] if word in MODIFIERS}
    ctype = " ".join(word for word in words[:-1] if word not in MODIFIERS)
    kind = KINDS.get(ctype.removeprefix("const "))
    if kind is None or not re.fullmatch(r"[A-Za-z_]\w*", words[-1], re.ASCII):
        raise SpecError(f"The parameter {text!r} needs a name and one of {', '.join(KINDS)}.")
    direction = "out" if "out" in modifiers else "inout" if "inout" in modifiers else "in"
    return Param(
        words[-1], ctype, kind, direction, "castable" in modifiers, "data_dependent" in modifiers
    )


def _inherited_whitelist(params: list[Param], at: int, base: Operator | None) -> Whitelist | None:
    """A variant's parameters match its base's by position. In place, the first is the output."""
    if base is None or at >= len(base.params) or base.params[at].kind != params[at].kind:
        return None
    if at == 0 and len(params) < len(base.params):
        return intersect(base.params[0].whitelist, base.params[-1].whitelist)
    return base.params[at].whitelist


def _read_params(catalog: Catalog, entry: Mapping[str, Any], base: Operator | None) -> list[Param]:
    if "params" in entry or base is None:
        params = [_read_param(text) for text in entry["params"]]
    else:
        params = list(base.params)
    tables = entry.get("dtypes", {})
    if strangers := tables.keys() - {param.name for param in params if param.kind in HAS_DTYPE}:
        raise SpecError(f"dtypes names {min(strangers)}, which is no parameter with a dtype.")
    for at, param in enumerate(params):
        if param.kind not in HAS_DTYPE:
            continue
        table = tables.get(param.name)
        if isinstance(table, str):  # the same as another parameter
            table = tables.get(table)
        whitelist = read_whitelist(catalog, table) if isinstance(table, dict) else None
        whitelist = whitelist or _inherited_whitelist(params, at, base)
        if whitelist is None and param.kind != "scalar":
            raise SpecError(f"dtypes.{param.name} is missing.")
        params[at] = replace(param, whitelist=whitelist or any_dtype(catalog))
    return params


def _read_operator(
    catalog: Catalog, name: str, entry: Mapping[str, Any], known: Mapping[str, Operator]
) -> Operator:
    base = find_operator(entry["variant_of"], known) if "variant_of" in entry else None
    fields = {key: value for key, value in entry.items() if key not in ("variant_of", "dtypes")}
    if strangers := fields.keys() - (Operator.__dataclass_fields__.keys() - {"name", "root"}):
        raise SpecError(f"{min(strangers)} is no key of a spec.")
    if not re.fullmatch(r"\w+", entry.get("prefix", "") + name, re.ASCII):
        raise SpecError("Its prefix and name must make a C identifier.")
    fields["params"] = tuple(_read_params(catalog, entry, base))
    if "engines" in entry:
        fields["engines"] = {
            catalog.soc(soc).name: {
                dtype: engine
                for engine, words in engines.items()
                for dtype in dtype_names(catalog, words)
            }
            for soc, engines in entry["engines"].items()
        }
    if base is not None:
        return replace(base, name=name, **fields)
    if missing := {"summary", "header", "family"} - fields.keys():
        raise SpecError(f"{min(missing)} is missing.")
    return Operator(name=name, root=name, **fields)


def read_specs(catalog: Catalog, paths: Iterable[Path]) -> dict[str, Operator]:
    operators: dict[str, Operator] = {}
    for path in paths:
        for name, entry in read_toml(path).items():
            try:
                if name in operators:
                    raise SpecError("It is defined twice.")
                operators[name] = _read_operator(catalog, name, entry, operators)
            except KeyError as error:
                raise SpecError(f"{path}, [{name}]: {error.args[0]} is missing.") from None
            except (SpecError, TypeError, AttributeError) as error:
                raise SpecError(f"{path}, [{name}]: {error}") from None
    return operators


def own_operators(catalog: Catalog) -> dict[str, Operator]:
    return read_specs(catalog, sorted(catalog.root.glob("ops/*/*.toml")))


@cache
def installed_operators() -> dict[str, Operator]:
    return own_operators(installed_catalog())


def find_operator(name: str, operators: Mapping[str, Operator]) -> Operator:
    """Takes InplaceCosh, aclnnInplaceCosh, inplace_cosh, aclnnInplaceCoshGetWorkspaceSize..."""
    if name in operators:
        return operators[name]
    known = {fold(spelling): op for op in operators.values() for spelling in (op.name, op.symbol)}
    return look_up("operator", name, fold(name).removesuffix("getworkspacesize"), known, operators)
