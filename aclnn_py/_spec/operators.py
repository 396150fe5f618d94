"""Operator specs. docs/adding-an-operator.md describes their keys."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from pathlib import Path
from typing import Any

from aclnn_py._spec.catalog import (
    Catalog,
    SpecError,
    fold,
    installed_catalog,
    look_up,
    read_toml,
    require_version,
)
from aclnn_py._spec.whitelist import (
    Whitelist,
    any_dtype,
    dtype_names,
    extended,
    intersect,
    kernels,
    read_whitelist,
    widened,
    with_kernels,
)

VERSION = 2  # of spec files. It only adds optional keys to version 1.
MEANINGS = {
    "pytorch": "PyTorch settles it, and our results are compared with PyTorch's",
    "client": "a client's test or example settles it",
    "reading": "only our reading of its signature and description",
}
KINDS = {
    "aclTensor *": "tensor",
    "aclScalar *": "scalar",
    "aclTensorList *": "tensor_list",
    "aclScalarList *": "scalar_list",
    "aclIntArray *": "int_array",
    "aclFloatArray *": "float_array",
    "aclBoolArray *": "bool_array",
    "char *": "string",
    "aclDataType": "dtype",
    "bool": "boolean",
    "uint64_t": "unsigned",
    **dict.fromkeys(["double", "float"], "real"),
    **dict.fromkeys(["int64_t", "int", "int32_t", "int8_t"], "integer"),
    **dict.fromkeys(["aclshimMaskMode", "aclshimRoundMode"], "integer"),
}
TENSOR_KINDS = ("tensor", "tensor_list")
SCALAR_KINDS = ("scalar", "scalar_list")
HAS_DTYPE = (*TENSOR_KINDS, *SCALAR_KINDS, "dtype")
FLAGS = ("optional", "castable", "same_count", "data_dependent", "nz")
MODIFIERS = ("out", "inout", *FLAGS)

# What a variant passes for one parameter of its root: a parameter's name, a literal or null.
Source = str | int | float | None


def snake_case(name: str) -> str:
    name = re.sub(r"(?<=\d)D(?![a-z])", "d", name).replace("AdamW", "Adamw")
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


@dataclass(frozen=True)
class Param:
    name: str
    ctype: str
    kind: str
    direction: str  # in, out or inout
    optional: bool
    castable: bool
    same_count: bool
    data_dependent: bool
    nz: bool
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
    folder: str  # where its spec file is
    arguments: tuple[Source, ...]  # one for each parameter of the root
    foreach: bool = False  # the root runs once for each member of its lists
    out_count: str = ""  # a Python expression for the length of its output list
    max_workspace: bool = False  # it also has GetMaxWorkspaceSize, for updates of a graph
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
    meaning: str = ""  # what settles its result: one of MEANINGS
    signature: str = ""  # the client whose calls give it, if no header that we may read does

    @property
    def symbol(self) -> str:
        return self.prefix + self.name

    @property
    def include(self) -> str:
        if "/" in self.header:
            return self.header
        return f"{'aclnn_shim' if self.prefix == 'aclshim' else 'aclnnop'}/{self.header}"

    def widened(self) -> "Operator":
        """As it is when every list has been widened as far as there are kernels."""
        params = (replace(param, whitelist=widened(param.whitelist)) for param in self.params)
        return replace(self, params=tuple(params))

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
    flags: dict[str, Any] = {flag: flag in modifiers for flag in FLAGS}
    return Param(words[-1], ctype, kind, direction, **flags)


def _sources(entry: Mapping[str, Any], params: list[Param], base: Operator) -> dict[str, Source]:
    """What a variant passes for each parameter of its base. By default they match by position,
    and in place the first is the output too."""
    names = [param.name for param in params]
    default = names + names[:1] if params[0].direction == "inout" else names
    given = entry.get("arguments", default[: len(base.params)])
    if len(given) != len(base.params):
        raise SpecError(f"arguments needs a value for each of {base.name}'s parameters.")
    if strangers := {value for value in given if isinstance(value, str)} - {*names, "null"}:
        raise SpecError(f"arguments names {min(strangers)}, which is no parameter.")
    pairs = zip(base.params, given, strict=True)
    return {param.name: None if value == "null" else value for param, value in pairs}


def _lists_behind(
    param: Param, base: Operator | None, sources: Mapping[str, Source]
) -> list[Whitelist]:
    """Those of the base's parameters that it stands for."""
    return [
        other.whitelist
        for other in (base.params if base else ())
        if sources[other.name] == param.name
        and other.whitelist
        and (other.kind in SCALAR_KINDS) == (param.kind in SCALAR_KINDS)
    ]


def _with_whitelist(
    catalog: Catalog, param: Param, tables: Mapping[str, Any], behind: list[Whitelist]
) -> Param:
    if param.kind not in HAS_DTYPE:
        return param
    table = tables.get(param.name, tables.get("default") if param.kind in TENSOR_KINDS else None)
    if isinstance(table, str):  # the same as another parameter
        table = tables.get(table)
    if isinstance(table, dict):
        return replace(param, whitelist=read_whitelist(catalog, table))
    if not behind and param.kind not in SCALAR_KINDS:
        raise SpecError(f"dtypes.{param.name} is missing.")
    return replace(param, whitelist=reduce(intersect, behind) if behind else any_dtype(catalog))


def _read_signature(
    catalog: Catalog, entry: Mapping[str, Any], base: Operator | None
) -> tuple[tuple[Param, ...], tuple[Source, ...]]:
    if "params" in entry or base is None:
        params = [_read_param(text) for text in entry["params"]]
    else:
        params = list(base.params)
    tables = entry.get("dtypes", {})
    with_dtype = {param.name for param in params if param.kind in HAS_DTYPE}
    if strangers := tables.keys() - with_dtype - {"default"}:
        raise SpecError(f"dtypes names {min(strangers)}, which is no parameter with a dtype.")
    sources = _sources(entry, params, base) if base else {}
    listed = tuple(
        _with_whitelist(catalog, param, tables, _lists_behind(param, base, sources))
        for param in params
    )
    if base is None:
        return listed, tuple(param.name for param in params)
    return listed, tuple(sources[s] if isinstance(s, str) else s for s in base.arguments)


def _read_operator(
    catalog: Catalog, name: str, folder: str, entry: Mapping[str, Any], base: Operator | None
) -> Operator:
    read_apart = ("variant_of", "dtypes", "also")
    fields = {key: value for key, value in entry.items() if key not in read_apart}
    keys = Operator.__dataclass_fields__.keys() - {"name", "root", "folder"}
    if strangers := fields.keys() - keys:
        raise SpecError(f"{min(strangers)} is no key of a spec.")
    if not re.fullmatch(r"\w+", entry.get("prefix", "") + name, re.ASCII):
        raise SpecError("Its prefix and name must make a C identifier.")
    if entry.get("meaning", "reading") not in MEANINGS:
        raise SpecError(f"meaning is {entry['meaning']!r}, expected one of {', '.join(MEANINGS)}.")
    fields["params"], fields["arguments"] = _read_signature(catalog, entry, base)
    if "engines" in entry:
        fields["engines"] = {
            catalog.soc(soc).name: {
                dtype: engine
                for engine, words in engines.items()
                for dtype in dtype_names(catalog, words)
            }
            for soc, engines in entry["engines"].items()
        }
    fields.setdefault("max_workspace", False)
    if base is not None and entry.get("foreach"):
        fields.setdefault("summary", f"{base.name}, for each member of the lists.")
        fields.setdefault("header", f"aclnn_{snake_case(name)}.h")
        fields.setdefault("note", "")
        fields.setdefault("engines", {})
    if base is not None:
        return replace(base, name=name, folder=folder, **fields)
    if missing := {"summary", "header", "family"} - fields.keys():
        raise SpecError(f"{min(missing)} is missing.")
    return Operator(name=name, root=name, folder=folder, **fields)


def _by_param(also: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The part of `also` that names a parameter, in the form of a list."""
    table: dict[str, Any] = {}
    for key, rows in also.items():
        if key in ("doubtful", "refused"):
            part: Any = _by_param(rows, name)
        else:
            part = " ".join(words for names, words in rows.items() if name in names.split())
        table |= {key: part} if part else {}
    return table


def _named_in(also: Mapping[str, Any]) -> set[str]:
    return {
        name
        for key, value in also.items()
        for name in (_named_in(value) if isinstance(value, dict) else key.split())
    }


def _with_also(catalog: Catalog, op: Operator, also: Mapping[str, Any]) -> Operator:
    """What is known of this very operator, and so does not pass to its variants."""
    if strangers := _named_in(also) - {param.name for param in op.params if param.whitelist}:
        raise SpecError(f"also names {min(strangers)}, which is no parameter with a dtype.")
    params = (
        replace(param, whitelist=extended(catalog, param.whitelist, table))
        if (table := _by_param(also, param.name))
        else param
        for param in op.params
    )
    return replace(op, params=tuple(params))


def _with_kernels_of(root: Operator, op: Operator) -> Operator:
    """A variant runs its root's plan, and so has its kernels, unless constants choose others."""
    if op is root or op.constants != root.constants:
        return op
    sources = dict(zip((param.name for param in root.params), op.arguments, strict=True))
    params = []
    for param in op.params:
        behind = [kernels(whitelist) for whitelist in _lists_behind(param, root, sources)]
        built = set.intersection(*behind) if behind else set()
        params.append(replace(param, whitelist=with_kernels(param.whitelist, built)))
    return replace(op, params=tuple(params))


def read_specs(catalog: Catalog, paths: Iterable[Path]) -> dict[str, Operator]:
    entries: dict[str, tuple[Path, Any]] = {}
    for path in paths:
        for name, entry in read_toml(path).items():
            if name.lower() == "version" and not isinstance(entry, dict):
                require_version(path, entry, VERSION, oldest=1)
                continue
            if name in entries or not isinstance(entry, dict):
                raise SpecError(f"{path}, [{name}]: It must be a table, and defined once.")
            entries[name] = path, entry
    operators: dict[str, Operator] = {}  # as their variants see them
    finished: dict[str, Operator] = {}
    while entries:  # each round reads those whose base is known
        known = (None, *operators)
        ready = [name for name, (_, entry) in entries.items() if entry.get("variant_of") in known]
        for name in ready or list(entries):
            path, entry = entries.pop(name)
            try:
                base = (
                    find_operator(entry["variant_of"], operators) if "variant_of" in entry else None
                )
                operators[name] = _read_operator(catalog, name, path.parent.name, entry, base)
                also = entry.get("also", {})
                op = finished[name] = _with_also(catalog, operators[name], also)
                if "built" not in also:
                    finished[name] = _with_kernels_of(finished[op.root], op)
            except KeyError as error:
                raise SpecError(f"{path}, [{name}]: {error.args[0]} is missing.") from None
            except (SpecError, TypeError, AttributeError, IndexError) as error:
                raise SpecError(f"{path}, [{name}]: {error}") from None
    return dict(sorted(finished.items()))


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
