"""Which dtypes a parameter takes on each SoC, and how we know."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aclnn_py._spec.catalog import Catalog, SpecError

EVIDENCE = ("observed", "client", "documented", "assumed")  # strongest first

GROUPS = {
    "floats": "f16 f32 f64",
    "ints": "i8 i16 i32 i64 u8",
    "uints": "u16 u32 u64",
    "complex": "c64 c128",
}


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    evidence: str


# By SoC, then by dtype name. Every dtype that kernels compute in has a verdict.
Whitelist = dict[str, dict[str, Verdict]]


def dtype_names(catalog: Catalog, words: str) -> list[str]:
    """Reads a blank-separated list of dtypes and groups."""
    return [
        catalog.dtype(name).name
        for word in words.split()
        for name in GROUPS.get(word, word).split()
    ]


def _listed(catalog: Catalog, table: Mapping[str, Any], key: str) -> list[str]:
    words = table.get(key, "")
    if not isinstance(words, str):
        raise SpecError(f'{key} must be one string, such as "f16 f32".')
    return dtype_names(catalog, words)


def read_whitelist(catalog: Catalog, table: Mapping[str, Any]) -> Whitelist:
    """`table` lists dtypes by evidence, and may add a table of the same form for any SoC."""
    keys = (*EVIDENCE, "refused")
    overrides = {catalog.soc(key).name: row for key, row in table.items() if key not in keys}
    # A list that we added to says nothing about what it leaves out.
    omission = "documented" if "documented" in table and "assumed" not in table else "assumed"
    computed = [dtype.name for dtype in catalog.dtypes.values() if dtype.kind != "other"]
    whitelist = {}
    for soc in catalog.socs.values():
        own = overrides.get(soc.name, {})
        if not isinstance(own, dict) or own.keys() - set(keys):
            raise SpecError(f"The table for {soc.name} takes the keys {', '.join(keys)}.")
        verdicts = dict.fromkeys(computed, Verdict(False, omission))
        for evidence in reversed(EVIDENCE):
            verdicts |= dict.fromkeys(_listed(catalog, table, evidence), Verdict(True, evidence))
        if not soc.bfloat16 and (verdicts["BFLOAT16"].accepted or verdicts["FLOAT16"].accepted):
            verdicts["BFLOAT16"] = Verdict(False, "assumed")
        elif verdicts["FLOAT16"].accepted and not verdicts["BFLOAT16"].accepted:
            verdicts["BFLOAT16"] = Verdict(True, "assumed")
        for evidence in reversed(EVIDENCE):
            verdicts |= dict.fromkeys(_listed(catalog, own, evidence), Verdict(True, evidence))
        refused = _listed(catalog, table, "refused") + _listed(catalog, own, "refused")
        whitelist[soc.name] = verdicts | dict.fromkeys(refused, Verdict(False, "observed"))
    return whitelist


def any_dtype(catalog: Catalog) -> Whitelist:
    """The default for a scalar, whose dtype only says how its value is passed."""
    computed = [dtype.name for dtype in catalog.dtypes.values() if dtype.kind != "other"]
    return {soc: dict.fromkeys(computed, Verdict(True, "assumed")) for soc in catalog.socs}


def intersect(first: Whitelist, second: Whitelist) -> Whitelist:
    """For a tensor that is both an input and the output."""

    def both(a: Verdict, b: Verdict) -> Verdict:
        if a.accepted != b.accepted:
            return b if a.accepted else a
        return max(a, b, key=lambda verdict: EVIDENCE.index(verdict.evidence))

    return {
        soc: {dtype: both(verdict, second[soc][dtype]) for dtype, verdict in verdicts.items()}
        for soc, verdicts in first.items()
    }
