"""Measured whitelists, in the text format that the shim reads as ACLNN_SHIM_PROFILE."""

from pathlib import Path

from aclnn_py._contracts.dtypes import dtype_name
from aclnn_py._contracts.report import Report
from aclnn_py._spec.catalog import SpecError, require_version

MAGIC, VERSION = "aclnn-profile", 1


def profile_text(report: Report) -> str:
    rows = [
        " ".join([f"{result.name}.{param}", *dtypes])
        for result in report.results
        for param, dtypes in result.whitelists.items()
    ]
    return "\n".join([f"{MAGIC} {VERSION}", f"soc {report.chip}", *rows, "end", ""])


def parse_profile(path: Path, text: str) -> tuple[str, dict[str, set[str]]]:
    """The chip, and the dtypes of each "Operator.parameter"."""
    rows = [(number, line.split()) for number, line in enumerate(text.splitlines(), 1)]
    rows = [(number, words) for number, words in rows if words and words[0][0] != "#"]
    if not rows or len(rows[0][1]) < 2 or rows[0][1][0].lower() != MAGIC:
        raise SpecError(f'{path} is no report, and no profile: those start with "{MAGIC} 1".')
    require_version(path, rows[0][1][1], VERSION)
    chip, lists, seen = "", dict[str, set[str]](), set()
    for number, (head, *rest) in rows[1:]:
        try:
            if head.lower() == "end":
                return chip, lists
            if head.lower() == "soc":
                chip = " ".join(rest)
            elif "." not in head:
                raise SpecError(f"It starts with {head}, expected Operator.parameter.")
            elif head.lower() in seen:
                raise SpecError(f"{head} is listed twice.")
            else:
                seen.add(head.lower())
                lists[head] = set(map(dtype_name, rest))
        except SpecError as error:
            raise SpecError(f"{path}, line {number}: {error}") from None
    raise SpecError(f'{path} is cut short: it has no line "end".')
