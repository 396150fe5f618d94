"""For each failure, a probe and a bug report that is ready to file."""

import platform
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from aclnn_py._contracts.contracts import CONTRACTS
from aclnn_py._contracts.failure import Failure
from aclnn_py._contracts.probe import BUILD, probe_source
from aclnn_py._contracts.report import Report
from aclnn_py._contracts.summary import call_text, comparison, extent_text, printable
from aclnn_py._contracts.worker import Setup


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _source(report: Report, setup: Setup, failure: Failure) -> str:
    violation = failure.violation
    return probe_source(
        failure.call,
        f"{violation.contract}: {violation.cause}, on {report.chip}.\n{call_text(failure)}",
        expectation=failure.expectation,
        refusals=failure.refusals,
        mismatches=violation.mismatches,
        shape=violation.shape,
        has_header=not setup.specs and not setup.definitions,
    )


def _markdown(report: Report, setup: Setup, failure: Failure, source: str) -> str:
    violation = failure.violation
    rows = "\n".join(f"| `{what}` | {want} | {got} |" for what, want, got in comparison(failure))
    build = BUILD.replace("-o probe", shlex.join(["-o", "probe", *map(str, setup.libraries)]))
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in report.settings.items())
    setting = [
        f"Library: {report.library}",
        f"Chip: {report.chip}",
        f"Host: {platform.system()} {platform.machine()}",
        f"Found by: aclnn-py {version('aclnn-py')}, seed {report.seed}, level {report.level}",
    ]
    sections = [
        f"# {failure.call.operator.symbol}: {violation.cause}",
        f"Contract `{violation.contract}`: {CONTRACTS[violation.contract].promise}",
        f"It failed in {extent_text(failure)}. The smallest:",
        _fenced(call_text(failure)),
        f"| | Expected | Actual |\n|---|---|---|\n{rows}",
        *([_fenced(violation.detail)] if violation.detail else []),
        "## Environment",
        _fenced("\n".join(setting)),
        "## To reproduce",
        "Save the program below as `probe.cpp`. It exits with 0 once the defect is mended.",
        _fenced(f"{build}\n{variables}./probe", "sh"),
        f"<details><summary>probe.cpp</summary>\n\n{_fenced(source, 'cpp')}\n\n</details>",
    ]
    return "\n\n".join(sections) + "\n"


def bug_reports(report: Report, setup: Setup) -> Iterator[tuple[str, str, str]]:
    """For each failure, a name for its folder, its probe and its report."""
    names: Counter[str] = Counter()
    for failure in report.failures():
        name = f"{failure.operator}-{failure.violation.contract}"
        names[name] += 1
        own = name if names[name] == 1 else f"{name}-{names[name]}"
        source = _source(report, setup, failure)
        yield own, source, _markdown(report, setup, failure, source)
