"""Dtypes, SoCs, sources, rules and quirks, and the many ways in which people spell them."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_MAX_NESTING = 32
SEE_OMITTED = "`aclnn ops --omitted` lists what aclnn-py has not built, and why."


class SpecError(ValueError):
    """A name or a spec file that cannot be understood."""


def fold(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return re.sub(r"[^a-z0-9]", "", name.lower())


def look_up(what: str, name: str, key: str, known: Mapping[str, T], shown: Iterable[str]) -> T:
    """Finds `key`, the folded `name`, or suggests something from `shown`."""
    if key in known:
        return known[key]
    choices = {fold(choice): choice for choice in shown}
    close = [choices[match] for match in difflib.get_close_matches(key, choices)]
    if close or len(choices) > 30:
        hint = f" Did you mean {' or '.join(close)}?" if close else ""
    else:
        hint = f" The choices are {', '.join(choices.values())}."
    raise SpecError(f"There is no {what} {name!r}.{hint}")


def _require_shallow(document: Any) -> None:
    level = [document]
    for _ in range(_MAX_NESTING):
        nested = (node for node in level if isinstance(node, dict | list))
        level = [v for node in nested for v in (node.values() if isinstance(node, dict) else node)]
    if level:
        raise RecursionError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _require_shallow(document)
    except RecursionError:
        raise SpecError(f"Cannot read {path}: it nests more than {_MAX_NESTING} deep.") from None
    except (OSError, ValueError) as error:
        raise SpecError(f"Cannot read {path}: {error}") from None
    return document


def require_version(path: Path, found: object, known: int, oldest: int | None = None) -> None:
    if str(found) not in map(str, range(oldest or known, known + 1)):
        is_newer = str(found).isdecimal() and int(str(found)) > known
        raise SpecError(
            f"{path} has format version {found or repr(found)}, and this release reads {known}."
            + " Upgrade aclnn-py." * is_newer
        )


@dataclass(frozen=True)
class Dtype:
    name: str
    code: int
    size: int
    kind: str = "other"
    numpy: str = ""
    aliases: str = ""


@dataclass(frozen=True)
class Soc:
    name: str
    chips: list[str]
    aliases: list[str]
    memory_gib: int
    aicore: int
    unified_buffer_kib: int
    vector_cores: int
    cube_cores: int
    bfloat16: bool
    multiplies_float: bool
    mixes_norm_dtypes: bool
    narrow_floats: bool
    default: bool = False


@dataclass(frozen=True)
class Source:
    name: str
    title: str
    evidence: str
    credit: str = ""
    link: str = ""
    socs: list[str] | None = None
    assumed_on: list[str] | None = None
    is_exhaustive: bool = False

    def speaks_for(self, soc: str) -> bool:
        return self.socs is None or soc in self.socs


@dataclass(frozen=True)
class Rule:
    name: str
    status: int
    summary: str
    advice: str
    advisory: bool = False  # as a finding it fails no call, and a run only on request


@dataclass(frozen=True)
class Quirk:
    name: str
    operators: list[str]
    summary: str
    details: str


@dataclass(frozen=True)
class KnownFailure:
    name: str
    summary: str
    source: str
    codes: Sequence[str] = ()
    operators: Sequence[str] = ()
    excepted: Sequence[str] = ()
    socs: Sequence[str] = ()
    argument: str = ""
    when: str = ""
    watch: str = ""


class Catalog:
    """The tables under `root`/catalog."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def _load(self, table: str, record: type[T]) -> dict[str, T]:
        """A table is one file, or a folder of them."""
        folder = self.root / "catalog"
        paths = sorted([*folder.glob(f"{table}.toml"), *folder.glob(f"{table}/*.toml")])
        rows = {name: row for path in paths for name, row in read_toml(path).items()}
        return {name: record(**{"name": name, **row}) for name, row in rows.items()}

    @cached_property
    def dtypes(self) -> dict[str, Dtype]:
        return self._load("dtypes", Dtype)

    @cached_property
    def socs(self) -> dict[str, Soc]:
        return self._load("socs", Soc)

    @cached_property
    def soc_spellings(self) -> dict[str, tuple[str, Soc]]:
        """Each name, and the chip that it selects. A chip's lacks "Ascend", unless it would then
        be an alias."""
        aliases = {alias for soc in self.socs.values() for alias in soc.aliases}
        spellings: dict[str, tuple[str, Soc]] = {}
        for soc in self.socs.values():
            spellings |= dict.fromkeys([soc.name, *soc.aliases], (soc.chips[0], soc))
            for chip in soc.chips:
                bare = chip.removeprefix("Ascend")
                spellings[chip if bare in aliases else bare] = chip, soc
        return spellings

    @cached_property
    def computed_dtypes(self) -> list[str]:
        """Those that kernels compute in."""
        return [dtype.name for dtype in self.dtypes.values() if dtype.kind != "other"]

    @cached_property
    def sources(self) -> dict[str, Source]:
        return self._load("sources", Source)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return self._load("rules", Rule)

    @cached_property
    def quirks(self) -> dict[str, Quirk]:
        return self._load("quirks", Quirk)

    @cached_property
    def known_failures(self) -> dict[str, KnownFailure]:
        return self._load("known_failures", KnownFailure)

    def failures_of(self, operator: str) -> list[KnownFailure]:
        return [
            failure
            for failure in self.known_failures.values()
            if any(fnmatchcase(operator, pattern) for pattern in failure.operators)
            and not any(fnmatchcase(operator, pattern) for pattern in failure.excepted)
        ]

    def title_of(self, source: str) -> str:
        """A source that sources.toml does not name describes itself."""
        return self.sources[source].title if source in self.sources else source

    def why_absent(self, symbol: str) -> str:
        """For an operator in any spelling. Empty unless it is one that we leave out."""
        key = fold(symbol).removeprefix("aclnn").removesuffix("getworkspacesize")
        for name, reason in self.omitted.items():
            if fold(name) == key:
                why = reason.removeprefix("We have not built it. ")
                return f"aclnn-py has not built aclnn{name}. {why} {SEE_OMITTED}"
        return ""

    @cached_property
    def omitted(self) -> dict[str, str]:
        """Operators that are not exported, each with the reason."""
        paths = sorted(self.root.glob("catalog/omitted/*.toml"))
        return {name: reason for path in paths for name, reason in read_toml(path).items()}

    @cached_property
    def _dtype_spellings(self) -> dict[str, Dtype]:
        return {
            fold(spelling): dtype
            for dtype in self.dtypes.values()
            for spelling in f"{dtype.name} {dtype.numpy} {dtype.aliases}".split()
        }

    def dtype(self, name: str) -> Dtype:
        """Takes FLOAT, ACL_FLOAT, DT_FLOAT, float32, fp32, torch.float32 and so on."""
        bare = re.sub(r"(?i)^(acl_|(ge::)?dt_|(torch|np|numpy|ml_dtypes)\.)", "", name.strip())
        return look_up("dtype", name, fold(bare), self._dtype_spellings, self.dtypes)

    def source(self, name: str) -> Source:
        if name in self.sources:
            return self.sources[name]
        known = {fold(source.name): source for source in self.sources.values()}
        shown = ["observed", "client", "documented", "assumed", *self.sources]
        return look_up("source", name, fold(name), known, shown)

    def soc(self, name: str) -> Soc:
        """Takes a generation or a chip: A2, Atlas A2, 910B, Ascend910B2."""
        known = {fold(word): soc for word, (_, soc) in self.soc_spellings.items()}
        exact = name.strip().lower()
        key = exact if exact in known else re.sub("^(ascend|atlas)", "", fold(name))
        return look_up("SoC", name, key, known, self.socs)


def native_folder() -> Path:
    """Where the build put the libraries, the headers and the tables."""
    return Path(str(import_module("_aclnn_native").__file__)).parent


@cache
def installed_catalog() -> Catalog:
    return Catalog(native_folder() / "share")
