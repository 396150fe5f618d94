"""The report as one self-contained page."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from string import Template

from aclnn_py._contracts.contracts import CONTRACTS
from aclnn_py._contracts.dtypes import CODE
from aclnn_py._contracts.failure import Failure, OperatorResult
from aclnn_py._contracts.report import Report
from aclnn_py._contracts.summary import call_text, comparison, extent_text

VERSION = 1


def _anchor(result: OperatorResult, failure: Failure) -> str:
    return escape(f"{result.name}-{result.failures.index(failure) + 1}")


def _facts(name: str, failures: Sequence[Failure], dtypes: Iterable[str], is_failed: bool) -> str:
    """The attributes that the filters read."""
    contracts = " ".join(failure.violation.contract for failure in failures)
    return (
        f'data-operator="{escape(name)}" data-contracts="{contracts}" '
        f'data-dtypes="{" ".join(dtypes)}"{" data-failed" * is_failed}'
    )


def _taken(result: OperatorResult) -> list[str]:
    return result.whitelists.get(result.lead, list(result.cases))


def _cell(result: OperatorResult, dtype: str) -> str:
    failures = [failure for failure in result.failures if dtype in failure.dtypes]
    if failures:
        worst = min(failures, key=lambda failure: failure.is_information)
        style, mark = ("info", "i") if worst.is_information else ("fail", "✗")
        title = escape(f"{worst.violation.contract}: {worst.violation.cause}")
        link = f'<a href="#{_anchor(result, worst)}" title="{title}">{mark}</a>'
        return f'<td class="{style}">{link}</td>'
    if dtype in _taken(result):
        return f'<td class="pass">{result.cases.get(dtype, "")}</td>'
    return f"<td>{'·' * (dtype in result.cases)}</td>"


def _row(result: OperatorResult, columns: Sequence[str]) -> str:
    if result.state == "checked":
        cells = "".join(_cell(result, dtype) for dtype in columns)
    else:
        cells = f'<td colspan="{len(columns)}">{result.state}: {escape(result.reason)}</td>'
    dtypes = [*_taken(result), *(dtype for f in result.failures for dtype in f.dtypes)]
    is_failed = bool(result.defects()) or result.state == "error"
    facts = _facts(result.name, result.failures, dtypes, is_failed)
    return f'<tr {facts}><th scope="row">{escape(result.name)}</th>{cells}</tr>'


def _article(result: OperatorResult, failure: Failure) -> str:
    violation = failure.violation
    facts = _facts(result.name, [failure], failure.dtypes, bool(result.defects()))
    rows = "".join(
        f"<tr><th>{escape(what)}</th><td>{escape(expected)}</td><td>{escape(actual)}</td></tr>"
        for what, expected, actual in comparison(failure)
    )
    promise = escape(CONTRACTS[violation.contract].promise)
    style = ' class="information"' * failure.is_information
    return f"""<article id="{_anchor(result, failure)}" {facts}{style}>
<h3>{escape(result.name)}: {escape(violation.cause)}</h3>
<p class="soft"><code>{violation.contract}</code>: {promise}</p>
<p>{escape(extent_text(failure))}. The smallest:</p>
<pre>{escape(call_text(failure))}</pre>
<table><tr><td></td><th>Expected</th><th>Actual</th></tr>{rows}</table>
{f"<pre>{escape(violation.detail)}</pre>" if violation.detail else ""}
</article>"""


def html_text(report: Report) -> str:
    results, failures = report.results, report.failures(with_information=True)
    seen = {dtype for result in results for dtype in result.cases}
    seen |= {dtype for failure in failures for dtype in failure.dtypes}
    columns = [dtype for dtype in CODE if dtype in seen]
    broken = {failure.violation.contract for failure in failures}
    settings = [f"{name}={value}" for name, value in report.settings.items()]
    template = resources.files(__package__).joinpath("report.html.in").read_text(encoding="utf-8")
    return Template(template).substitute(
        version=VERSION,
        verdict="failed" if report.failures() else "incomplete" if report.exit_code() else "passed",
        headline=escape(report.headline()),
        setup=escape(", ".join([report.library, f"level {report.level}", *settings])),
        contracts="".join(f"<option>{name}</option>" for name in CONTRACTS if name in broken),
        dtypes="".join(f"<option>{dtype}</option>" for dtype in columns),
        checked=" checked" * (bool(report.failures()) and len(results) > 25),
        columns="".join(f'<th scope="col">{dtype}</th>' for dtype in columns),
        rows="\n".join(_row(result, columns) for result in results),
        failures="\n".join(_article(r, failure) for r in results for failure in r.failures),
    )
