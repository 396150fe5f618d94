import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from aclnn_py._cli.legacy_types import legacy_lines
from aclnn_py._spec.catalog import SEE_OMITTED, Source, SpecError, installed_catalog
from aclnn_py._spec.operators import (
    MEANINGS,
    SCALAR_KINDS,
    Operator,
    Param,
    find_operator,
    installed_operators,
    snake_case,
)
from aclnn_py._spec.whitelist import ANSWERS, EVIDENCE, Verdict


def _rank(verdict: Verdict) -> tuple[int, int]:
    return ANSWERS.index(verdict.answer), EVIDENCE.index(verdict.evidence)


def _label(verdict: Verdict) -> str:
    """Empty for a dtype that is only left out of the list."""
    if verdict.answer == "refused":
        return "seen refused" if verdict.evidence == "observed" else ""
    labels = {"doubtful": "may fail on a device", "not-built": "aclnn-py has not built"}
    return labels.get(verdict.answer, verdict.evidence)


def _listed(op: Operator) -> list[Param]:
    """A scalar's dtype only says how its value is passed."""
    return [param for param in op.params if param.whitelist and param.kind not in SCALAR_KINDS]


def _verdicts(operators: Iterable[Operator], socs: list[str]) -> Iterator[Verdict]:
    for op in operators:
        for param in _listed(op):
            yield from (verdict for soc in socs for verdict in param.whitelist[soc].values())


def _verdict_lines(param: Param, soc: str) -> tuple[str, ...]:
    groups: dict[tuple[str, str], list[str]] = {}
    for name, verdict in sorted(param.whitelist[soc].items(), key=lambda item: _rank(item[1])):
        if label := _label(verdict):
            groups.setdefault((label, verdict.source), []).append(name)
    lines = [
        f"{label}: {' '.join(names)}{f' ({source})' if source else ''}"
        for (label, source), names in groups.items()
    ]
    widened = [name for name, verdict in param.whitelist[soc].items() if verdict.is_built]
    return (*lines, *([f"can be widened to: {' '.join(widened)}"] if widened else []))


def _dtype_rows(op: Operator, socs: list[str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Parameters with equal lists share a row, and so do SoCs."""
    by_lists: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for param in _listed(op):
        lists = tuple(_verdict_lines(param, soc) for soc in socs)
        by_lists.setdefault(lists, []).append(param.name)
    for lists, names in by_lists.items():
        for lines in dict.fromkeys(lists):
            label = " ".join(soc for soc, own in zip(socs, lists, strict=True) if own == lines)
            yield ", ".join(names), label, lines or ("nothing",)


def _dtype_lines(op: Operator, socs: list[str]) -> Iterator[str]:
    for names, rows in groupby(_dtype_rows(op, socs), lambda row: row[0]):
        yield f"\n{names}"
        for _, label, lines in rows:
            yield from (f"  {'' if at else label:<26}{line}" for at, line in enumerate(lines))


def _table_lines(operators: Iterable[Operator], socs: list[str]) -> Iterator[str]:
    yield "| Operator | Parameters | SoCs | Dtypes, by evidence | Meaning |\n|---|---|---|---|---|"
    for op in operators:
        for names, label, lines in _dtype_rows(op, socs):
            yield f"| {op.symbol} | {names} | {label} | {'; '.join(lines)} | {op.meaning} |"


def _engine_lines(op: Operator, socs: list[str]) -> Iterator[str]:
    for soc in socs:
        engines = op.engines.get(soc, {})
        for engine in dict.fromkeys(engines.values()):
            dtypes = " ".join(dtype for dtype, own in engines.items() if own == engine)
            yield f"Engine on {soc}: {engine} for {dtypes}"


def _citation(source: Source) -> str:
    parts = (f"{source.name}: {source.title}.", source.credit and f"{source.credit}.", source.link)
    return textwrap.fill(" ".join(parts), 100, subsequent_indent="    ", break_on_hyphens=False)


def _citations(operators: list[Operator], socs: list[str]) -> list[str]:
    cited = {verdict.source for verdict in _verdicts(operators, socs)}
    return [_citation(own) for own in installed_catalog().sources.values() if own.name in cited]


def _shares(counts: Counter[str], names: Iterable[str]) -> str:
    total = counts.total() or 1
    return ", ".join(f"{name} {counts[name]} ({counts[name] / total:.1%})" for name in names)


def _evidence_lines(operators: list[Operator], socs: list[str]) -> Iterator[str]:
    yield "Accepted dtypes by evidence, counted once for each parameter that is not a scalar:"
    for soc in socs:
        verdicts = _verdicts(operators, [soc])
        grades = Counter(verdict.evidence for verdict in verdicts if verdict.accepted)
        yield f"  {soc:<6}{_shares(grades, EVIDENCE)}"
    yield "\nOperators by what settles their meaning:"
    yield f"  {_shares(Counter(op.meaning for op in operators), MEANINGS)}\n"
    yield from _citations(operators, socs)


def _failure_lines(op: Operator, socs: list[str]) -> Iterator[str]:
    catalog = installed_catalog()
    for failure in catalog.failures_of(op.name):
        if set(failure.socs or socs) & set(socs):
            where = " or ".join(failure.socs) or "a device"
            source = catalog.title_of(failure.source)
            text = f"May fail on {where}: {failure.summary} Source: {source}."
            yield textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False)


def _find(name: str) -> Operator:
    try:
        return find_operator(name, installed_operators())
    except SpecError as error:
        raise SpecError(installed_catalog().why_absent(name) or f"{error} {SEE_OMITTED}") from None


def _show(op: Operator, socs: list[str]) -> None:
    click.echo(f"{op.symbol}: {op.summary}\n\n#include <{op.include}>")
    for prototype in op.prototypes():
        click.echo(textwrap.fill(f"{prototype};", 100, subsequent_indent="    "))
    click.echo(f"Python: aclnn_py.ops.{snake_case(op.name)}")
    click.echo(f"Meaning: {MEANINGS.get(op.meaning, 'not graded')}.")
    click.echo("\n".join(_dtype_lines(op, socs)))
    remarks = [*_engine_lines(op, socs), *textwrap.wrap(op.note, 100)]
    for lines in filter(None, (remarks, [*_failure_lines(op, socs)], _citations([op], socs))):
        click.echo("\n" + "\n".join(lines))


@click.command("ops")
@click.argument("name", required=False)
@click.option("--soc", help="Show the dtypes of this SoC alone.")
@click.option("--table", is_flag=True, help="Print the support table, in Markdown.")
@click.option("--omitted", is_flag=True, help="List the operators that are left out, and why.")
@click.option("--evidence", is_flag=True, help="Count dtypes by evidence, and credit the sources.")
@click.option("--legacy", is_flag=True, help="List the types that aclopCompileAndExecute runs.")
def command(
    name: str | None, soc: str | None, table: bool, omitted: bool, evidence: bool, legacy: bool
) -> None:
    """List the operators, or show one: its signature, dtypes per SoC and their evidence."""
    if legacy:
        click.echo("\n".join(legacy_lines(name)))
        return
    catalog, operators = installed_catalog(), installed_operators()
    socs = [catalog.soc(soc).name] if soc else list(catalog.socs)
    chosen = [_find(name)] if name else list(operators.values())
    if omitted:
        click.echo("\n".join(f"aclnn{absent}: {why}" for absent, why in catalog.omitted.items()))
    elif evidence:
        click.echo("\n".join(_evidence_lines(chosen, socs)))
    elif table:
        click.echo("\n".join(_table_lines(chosen, socs)))
    elif name:
        _show(chosen[0], socs)
    else:
        width = max(len(op.symbol) for op in chosen)
        for op in chosen:
            engines = "".join(f" [{line}]" for line in _engine_lines(op, socs))
            click.echo(f"{op.symbol:<{width}}  {op.summary}{engines}")
