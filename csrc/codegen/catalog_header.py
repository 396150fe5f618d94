"""The catalog as C enums and table rows."""

from collections.abc import Iterable
from dataclasses import fields

from aclnn_py._spec.catalog import Catalog, Soc


def c_name(name: str) -> str:
    return name.upper().replace("-", "_")


def _macro(name: str, rows: Iterable[str]) -> str:
    return f"#define {name} \\\n    " + ", \\\n    ".join(rows) + "\n"


def _enum(name: str, members: Iterable[str]) -> str:
    prefix = name.upper()
    body = "".join(f"    {prefix}_{c_name(member)},\n" for member in [*members, "count"])
    return f"typedef enum {{\n{body}}} {name};\n"


def _soc_traits(socs: list[Soc]) -> str:
    """Each trait has a bit for each SoC that has it."""
    traits = [own.name for own in fields(Soc) if own.type is bool and own.name != "default"]
    body = "".join(
        f"    TRAIT_{c_name(trait)} = "
        f"{sum(getattr(soc, trait) << at for at, soc in enumerate(socs)):#x},\n"
        for trait in traits
    )
    return f"typedef enum {{\n{body}}} SocTrait;\n"


def render(catalog: Catalog) -> str:
    dtypes, socs, rules = catalog.dtypes.values(), catalog.socs.values(), catalog.rules.values()
    default = next(soc for soc in socs if soc.default)
    return "\n".join(
        [
            "#pragma once\n",
            f"enum {{ DTYPE_LIMIT = {max(dtype.code for dtype in dtypes) + 1} }};\n",
            _macro(
                "DTYPE_ROWS",
                (
                    f'[{dtype.code}] = {{"DT_{dtype.name}", {dtype.size}, '
                    f"KIND_{dtype.kind.upper()}, {int(dtype.name.startswith('UINT'))}}}"
                    for dtype in dtypes
                ),
            ),
            _macro("DTYPE_PRINT_ORDER", (str(dtype.code) for dtype in dtypes)),
            _enum("Soc", catalog.socs),
            _soc_traits(list(socs)),
            f'#define DEFAULT_CHIP "{default.chips[0]}"\n',
            _macro(
                "SOC_NAME_ROWS",
                (
                    f'{{"{name}", "{chip}", SOC_{soc.name}}}'
                    for name, (chip, soc) in catalog.soc_spellings.items()
                ),
            ),
            _macro("SOC_MEMORY_BYTES", (f"{soc.memory_gib << 30}ULL" for soc in socs)),
            _macro("SOC_UNIFIED_BUFFER_BYTES", (str(soc.unified_buffer_kib << 10) for soc in socs)),
            _enum("Rule", ["none", *catalog.rules]),
            _macro(
                "RULE_ROWS",
                ['{"", 0, 0}', *(f'{{"{r.name}", {r.status}, {int(r.advisory)}}}' for r in rules)],
            ),
            _enum("Quirk", catalog.quirks),
            _macro("QUIRK_NAMES", (f'"{name}"' for name in catalog.quirks)),
        ]
    )
