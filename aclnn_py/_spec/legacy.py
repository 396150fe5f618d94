"""The operator types that aclopCompileAndExecute runs: the rows of csrc/catalog/legacy.

A row lists its `inputs` and `outputs` in order. Each is a tensor, unless a suffix says otherwise:
    bias?      It may be left out.
    x:list     All the tensors of that side.
    axes:ints  Its values are read on the host. So are those of `:int`, `:real` and `:scalar`.
    x:updated  An input that is written.
    y:unused   It is neither read nor written.
Each of its `attributes` is a kind (bool, int, ints, real or string), a name, and perhaps
    = VALUE            its default,
    == VALUE           the only value that is built, or
    = VALUE of A B C   a default and the strings that are built. The plan gets a position.
The kind `device` is the id of the stream's device, which no caller sets.

The work is a `call` of an aclnn operator, or `plan`, a function plan_legacy_NAME in csrc/ops.
A call may pass `scratch` for a result that nobody wants. A plan gets the row's `constants` too.
`dtypes` narrows those of its tensors, `like` takes another row's keys, and `note` is for users.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aclnn_py._spec.catalog import Catalog, SpecError, read_toml

_TENSOR = re.compile(r"(\w+)(?::(list|ints|int|real|scalar|updated|unused))?(\?)?")
_ATTRIBUTE = re.compile(r"(bool|int|ints|real|string|device) (\w+)(?: (==?) (\S+)(?: of (.+))?)?")


@dataclass(frozen=True)
class LegacyParam:
    name: str
    source: str  # input, output, attribute or device
    kind: str
    is_required: bool
    default: str = ""
    built: tuple[str, ...] = ()  # the only values that are, if any are named


@dataclass(frozen=True)
class LegacyType:
    name: str
    params: tuple[LegacyParam, ...]
    call: str = ""
    plan: str = ""
    constants: Mapping[str, int] = field(default_factory=dict)
    dtypes: str = ""
    note: str = ""


def _match(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    if not (match := pattern.fullmatch(text)):
        raise SpecError(f"A legacy type has the parameter {text!r}, which cannot be read.")
    return match.groups("")


def _tensor(source: str, text: str) -> LegacyParam:
    name, kind, mark = _match(_TENSOR, text)
    return LegacyParam(name, source, kind or "tensor", is_required=not mark)


def _attribute(text: str) -> LegacyParam:
    kind, name, sign, default, choices = _match(_ATTRIBUTE, text)
    if kind == "device":
        return LegacyParam(name, "device", "int", is_required=False)
    built = (default,) if sign == "==" else tuple(choices.split())
    return LegacyParam(name, "attribute", kind, not sign, default, built)


def _type(name: str, row: dict[str, Any]) -> LegacyType:
    params = (
        *(_tensor("input", word) for word in row.pop("inputs", "").split()),
        *(_tensor("output", word) for word in row.pop("outputs", "y").split()),
        *map(_attribute, row.pop("attributes", ())),
    )
    row.pop("like", None)
    return LegacyType(name, params, **row)


def _with_inherited(rows: dict[str, Any], name: str) -> dict[str, Any]:
    row: dict[str, Any] = rows[name]
    return (_with_inherited(rows, row["like"]) if "like" in row else {}) | row


def legacy_types(catalog: Catalog) -> dict[str, LegacyType]:
    """Sorted by name."""
    paths = sorted(catalog.root.glob("catalog/legacy/*.toml"))
    rows = {name: row for path in paths for name, row in read_toml(path).items()}
    return {name: _type(name, _with_inherited(rows, name)) for name in sorted(rows)}
