"""A parameter's whitelist in C: its sets of dtypes, and the grounds that messages give."""

import json
from collections.abc import Iterable
from hashlib import sha256

from aclnn_py._spec.catalog import Catalog
from aclnn_py._spec.operators import Param
from codegen.catalog_header import c_name


def _mask(catalog: Catalog, names: Iterable[str]) -> str:
    return hex(sum(1 << catalog.dtypes[name].code for name in set(names)))


def _grounds(catalog: Catalog, param: Param) -> tuple[str, str]:
    """A table's name and rows. A refusal that no source speaks of needs no row."""
    socs: dict[tuple[str, str, str, str], int] = {}
    for at, verdicts in enumerate(param.whitelist.values()):
        alike: dict[tuple[str, str, str], list[str]] = {}
        for name, own in verdicts.items():
            if own.answer == "not-built" or (own.answer != "accepted" and own.source):
                alike.setdefault((own.answer, own.evidence, own.source), []).append(name)
        for ground, names in alike.items():
            key = (_mask(catalog, names), *ground)
            socs[key] = socs.get(key, 0) | 1 << at
    rows = "".join(
        f"    {{{dtypes}, {bits:#x}, DTYPE_{c_name(answer)}, "
        + (f'"{evidence}", {json.dumps(catalog.sources[source].title)}' if source else "0, 0")
        + "},\n"
        for (dtypes, answer, evidence, source), bits in socs.items()
    )
    return f"grounds_{sha256(rows.encode()).hexdigest()[:16]}", rows


def tables(catalog: Catalog, params: Iterable[Param]) -> str:
    """Parameters with equal grounds share a table."""
    distinct = dict(_grounds(catalog, param) for param in params)
    return "".join(
        f"static const DtypeGround {name}[] = {{\n{rows}    {{0}}}};\n"
        for name, rows in distinct.items()
    )


def fields(catalog: Catalog, param: Param) -> str:
    """The members of a ParamSpec from `dtypes` on."""
    verdicts = [pair for row in param.whitelist.values() for pair in row.items()]
    lists = ", ".join(_mask(catalog, param.accepted(soc)) for soc in param.whitelist)
    built = _mask(catalog, (name for name, own in verdicts if own.has_kernel))
    doubtful = _mask(catalog, (name for name, own in verdicts if own.answer == "doubtful"))
    return f"{{{lists or 0}}}, {built}, {doubtful}, {_grounds(catalog, param)[0]}"
