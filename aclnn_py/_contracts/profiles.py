"""Measured whitelists, in the text format that the shim reads as ACLNN_SHIM_PROFILE."""

from pathlib import Path

from aclnn_py._contracts.dtypes import dtype_name
from aclnn_py._contracts.report import Report
from aclnn_py._spec.catalog import SpecError, fold, look_up, require_version
from aclnn_py._spec.operators import find_operator, installed_operators

MAGIC, VERSION = "aclnn-profile", 1


def profile_text(report: Report) -> str:
    rows = [
        " ".join([f"{result.name}.{param}", *dtypes])
        for result in report.results
        for param, dtypes in result.whitelists.items()
    ]
    return "\n".join([f"{MAGIC} {VERSION}", f"soc {report.chip}", *rows, "end", ""])


def _key(word: str) -> str:
    """Operator.parameter, as the spec spells it. Of a user's own operator we know no spelling."""
    name, _, param = word.rstrip(":=").partition(".")
    if not name or not param:
        raise SpecError(f"It starts with {word}, expected Operator.parameter.")
    try:
        operator = find_operator(name, installed_operators())
    except SpecError:
        return f"{name}.{param}"
    known = {fold(each.name): each.name for each in operator.params if each.whitelist}
    return f"{operator.name}.{look_up('parameter', param, fold(param), known, known.values())}"


def parse_profile(path: Path, text: str) -> tuple[str, dict[str, set[str]]]:
    """The chip, and the dtypes of each "Operator.parameter"."""
    lines = (line.partition("#")[0].replace(",", " ") for line in text.splitlines())
    rows = [(number, line.split()) for number, line in enumerate(lines, 1) if line.split()]
    if not rows or len(rows[0][1]) < 2 or rows[0][1][0].lower() != MAGIC:
        raise SpecError(f'{path} is no report, and no profile: those start with "{MAGIC} 1".')
    require_version(path, rows[0][1][1], VERSION)
    chip, lists, seen, has_ended = "", dict[str, set[str]](), set(), False
    for number, (head, *rest) in rows[1:]:
        try:
            if has_ended:
                raise SpecError('It comes after the line "end". A file holds one profile.')
            if head.lower() == "end":
                has_ended = True
            elif head.lower().rstrip(":") == "soc":
                chip = " ".join(rest)
            elif (key := _key(head)).lower() in seen:
                raise SpecError(f"{head} is listed twice.")
            else:
                seen.add(key.lower())
                lists[key] = {dtype_name(word) for word in rest if word not in (":", "=")}
        except SpecError as error:
            raise SpecError(f"{path}, line {number}: {error}") from None
    if not has_ended:
        raise SpecError(f'{path} is cut short: it has no line "end".')
    return chip, lists
