"""Which dtypes a parameter takes on each SoC, and how we know."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from aclnn_py._spec.catalog import Catalog, Source, SpecError

EVIDENCE = ("observed", "client", "documented", "assumed")  # strongest first
ANSWERS = ("accepted", "doubtful", "refused", "not-built")  # the most welcoming first

GROUPS = {
    "floats": "f16 f32 f64",
    "ints": "i8 i16 i32 i64 u8",
    "uints": "u16 u32 u64",
    "complex": "c64 c128",
}


@dataclass(frozen=True)
class Verdict:
    answer: str
    evidence: str = "assumed"
    source: str = ""  # its name in the catalog
    is_built: bool = False  # it is not accepted, but would run if a user widened the list

    @property
    def accepted(self) -> bool:
        return self.answer in ("accepted", "doubtful")

    @property
    def has_kernel(self) -> bool:
        return self.accepted or self.is_built


# By SoC, then by dtype name. Every dtype that kernels compute in has a verdict.
Whitelist = dict[str, dict[str, Verdict]]
Claim = tuple[str, Source, tuple[str, ...]]  # an answer, who gives it, and for which dtypes

_BY_GRADE = {
    grade: Source("", "", grade, is_exhaustive=grade == "documented") for grade in EVIDENCE
}
_KEYS = ("refused", "doubtful", "built", "not_built")


@cache
def dtype_names(catalog: Catalog, words: str) -> tuple[str, ...]:
    """Reads a blank-separated list of dtypes and groups."""
    return tuple(
        catalog.dtype(name).name
        for word in words.split()
        for name in GROUPS.get(word, word).split()
    )


def _listed(catalog: Catalog, key: str, words: Any) -> tuple[str, ...]:
    if not isinstance(words, str):
        raise SpecError(f'{key} must be one string, such as "f16 f32".')
    return dtype_names(catalog, words)


def _source(catalog: Catalog, name: str) -> Source:
    return _BY_GRADE.get(name) or catalog.source(name)


def _claims(catalog: Catalog, table: Mapping[str, Any]) -> Iterator[Claim]:
    for key, value in table.items():
        if key in ("built", "not_built"):
            yield key.replace("_", "-"), _BY_GRADE["assumed"], _listed(catalog, key, value)
        elif key in ("refused", "doubtful"):
            uncited = "observed" if key == "refused" else "assumed"
            for name, words in (value if isinstance(value, dict) else {uncited: value}).items():
                yield key, _source(catalog, name), _listed(catalog, key, words)
        else:
            yield "accepted", _source(catalog, key), _listed(catalog, key, value)


def _verdicts(claims: list[Claim], answer: str, soc: str) -> dict[str, Verdict]:
    """The strongest claim to that answer for each dtype. A source speaks for its own SoCs alone."""
    found = []
    for own, source, names in claims:
        if own != answer:
            continue
        if source.speaks_for(soc):
            found.append((Verdict(answer, source.evidence, source.name), names))
        elif answer != "refused" and (source.assumed_on is None or soc in source.assumed_on):
            cited = source.name if answer == "doubtful" else ""
            found.append((Verdict(answer, "assumed", cited), names))
    found.sort(key=lambda pair: EVIDENCE.index(pair[0].evidence))
    return {name: verdict for verdict, names in reversed(found) for name in names}


def _omission(claims: list[Claim], soc: str) -> Verdict:
    """A list that we added to says nothing about what it leaves out."""
    sources = [source for answer, source, _ in claims if answer == "accepted"]
    full = [source for source in sources if source.is_exhaustive and source.speaks_for(soc)]
    if not full or _BY_GRADE["assumed"] in sources:
        return Verdict("refused")
    return Verdict("refused", full[0].evidence, full[0].name)


def _on_soc(
    catalog: Catalog, soc: str, common: list[Claim], own: list[Claim]
) -> dict[str, Verdict]:
    verdicts = dict.fromkeys(catalog.computed_dtypes, _omission(common, soc))
    verdicts |= _verdicts(common, "accepted", soc) | _verdicts(common, "doubtful", soc)
    half, brain = verdicts["FLOAT16"], verdicts["BFLOAT16"]
    has_bfloat16 = catalog.socs[soc].bfloat16
    if not has_bfloat16 and (brain.accepted or half.accepted):
        verdicts["BFLOAT16"] = Verdict("refused")
    elif half.accepted and not brain.accepted:
        verdicts["BFLOAT16"] = Verdict("accepted")
    verdicts |= _verdicts(own, "accepted", soc) | _verdicts(own, "doubtful", soc)
    both = common + own
    return verdicts | _verdicts(both, "refused", soc) | _verdicts(both, "not-built", soc)


def kernels(whitelist: Whitelist) -> set[str]:
    """Kernels are the same for every SoC, so each can be widened to what another accepts."""
    return {name for row in whitelist.values() for name, own in row.items() if own.has_kernel}


def with_kernels(whitelist: Whitelist, built: set[str]) -> Whitelist:
    """Marks the refused dtypes that would run if a user widened the list."""
    result = {soc: dict(row) for soc, row in whitelist.items()}
    for row in result.values():
        for name in sorted(built):
            old = row.get(name, Verdict("refused"))
            if old.answer == "refused" and not old.is_built:
                row[name] = Verdict("refused", old.evidence, old.source, is_built=True)
    return result


def _with_claimed_kernels(whitelist: Whitelist, claims: list[Claim]) -> Whitelist:
    built = {name for answer, _, names in claims if answer == "built" for name in names}
    return with_kernels(whitelist, built | kernels(whitelist))


def read_whitelist(catalog: Catalog, table: Mapping[str, Any]) -> Whitelist:
    """`table` lists dtypes by source, and may add a table of the same form for any SoC."""
    by_soc = {key for key, row in table.items() if key not in _KEYS and isinstance(row, dict)}
    common = list(_claims(catalog, {key: row for key, row in table.items() if key not in by_soc}))
    own = {catalog.soc(key).name: list(_claims(catalog, table[key])) for key in by_soc}
    whitelist = {soc: _on_soc(catalog, soc, common, own.get(soc, [])) for soc in catalog.socs}
    return _with_claimed_kernels(whitelist, common)


def _with_shown(old: Verdict, shown: Verdict) -> Verdict:
    if old.answer == "refused" and old.evidence == "observed":  # the sources conflict
        return Verdict("doubtful", old.evidence, old.source)
    is_stronger = EVIDENCE.index(shown.evidence) < EVIDENCE.index(old.evidence)
    return shown if old.answer == "refused" or (old.answer == "accepted" and is_stronger) else old


def extended(catalog: Catalog, whitelist: Whitelist, table: Mapping[str, Any]) -> Whitelist:
    """Adds further claims, in the form of a list, to one that has been read."""
    claims = list(_claims(catalog, table))
    result = {soc: dict(row) for soc, row in whitelist.items()}
    for soc, row in result.items():
        for name, shown in _verdicts(claims, "accepted", soc).items():
            row[name] = _with_shown(row.get(name, Verdict("refused")), shown)
        row |= _verdicts(claims, "doubtful", soc) | _verdicts(claims, "refused", soc)
        lacking = _verdicts(claims, "not-built", soc)
        row |= {n: own for n, own in lacking.items() if not row.get(n, own).has_kernel}
    return _with_claimed_kernels(result, claims)


def widened(whitelist: Whitelist) -> Whitelist:
    return {
        soc: {name: Verdict("accepted") if own.is_built else own for name, own in row.items()}
        for soc, row in whitelist.items()
    }


def any_dtype(catalog: Catalog) -> Whitelist:
    """The default for a scalar, whose dtype only says how its value is passed."""
    return {
        soc: dict.fromkeys(catalog.computed_dtypes, Verdict("accepted")) for soc in catalog.socs
    }


def intersect(first: Whitelist, second: Whitelist) -> Whitelist:
    """For a tensor that is both an input and the output."""

    def both(a: Verdict, b: Verdict) -> Verdict:
        worse = max(a, b, key=lambda v: (ANSWERS.index(v.answer), EVIDENCE.index(v.evidence)))
        return (
            replace(worse, is_built=False)
            if worse.is_built and not (a.has_kernel and b.has_kernel)
            else worse
        )

    return {
        soc: {
            dtype: both(verdict, second[soc].get(dtype, Verdict("refused")))
            for dtype, verdict in verdicts.items()
        }
        for soc, verdicts in first.items()
    }
