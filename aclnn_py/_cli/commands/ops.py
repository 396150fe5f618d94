import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from aclnn_py._spec.catalog import fold, installed_catalog
from aclnn_py._spec.operators import (
    SCALAR_KINDS,
    Operator,
    Param,
    find_operator,
    installed_operators,
    snake_case,
)
from aclnn_py._spec.whitelist import EVIDENCE


def _verdict_lines(param: Param, soc: str) -> tuple[str, ...]:
    verdicts = param.whitelist[soc]
    groups = [(evidence, True, evidence) for evidence in EVIDENCE]
    lines = []
    for label, accepted, evidence in [*groups, ("seen refused", False, "observed")]:
        names = [n for n, v in verdicts.items() if (v.accepted, v.evidence) == (accepted, evidence)]
        lines += [f"{label}: {' '.join(names)}"] if names else []
    return tuple(lines)


def _dtype_rows(op: Operator, socs: list[str]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Parameters with equal lists share a row, and so do SoCs."""
    by_lists: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for param in op.params:
        if param.whitelist and param.kind not in SCALAR_KINDS:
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
            yield from (f"  {'' if at else label:<20}{line}" for at, line in enumerate(lines))


def _table_lines(operators: Iterable[Operator], socs: list[str]) -> Iterator[str]:
    yield "| Operator | Parameters | SoCs | Dtypes, by evidence |\n|---|---|---|---|"
    for op in operators:
        for names, label, lines in _dtype_rows(op, socs):
            yield f"| {op.symbol} | {names} | {label} | {'; '.join(lines)} |"


def _engine_lines(op: Operator, socs: list[str]) -> Iterator[str]:
    for soc in socs:
        engines = op.engines.get(soc, {})
        for engine in dict.fromkeys(engines.values()):
            dtypes = " ".join(dtype for dtype, own in engines.items() if own == engine)
            yield f"Engine on {soc}: {engine} for {dtypes}"


def _show(op: Operator, socs: list[str]) -> None:
    click.echo(f"{op.symbol}: {op.summary}\n\n#include <{op.include}>")
    for prototype in op.prototypes():
        click.echo(textwrap.fill(f"{prototype};", 100, subsequent_indent="    "))
    click.echo(f"Python: aclnn_py.ops.{snake_case(op.name)}")
    click.echo("\n".join(_dtype_lines(op, socs)))
    remarks = [*_engine_lines(op, socs), *textwrap.wrap(op.note, 100)]
    if remarks:
        click.echo("\n" + "\n".join(remarks))


@click.command("ops")
@click.argument("name", required=False)
@click.option("--soc", help="Show the dtypes of this SoC alone.")
@click.option("--table", is_flag=True, help="Print the support table, in Markdown.")
@click.option("--omitted", is_flag=True, help="List the operators that are left out, and why.")
def command(name: str | None, soc: str | None, table: bool, omitted: bool) -> None:
    """List the operators, or show one: its signature, dtypes per SoC and their evidence."""
    catalog, operators = installed_catalog(), installed_operators()
    socs = [catalog.soc(soc).name] if soc else list(catalog.socs)
    for absent, reason in catalog.omitted.items():
        if name and fold(name).removeprefix("aclnn") == fold(absent):
            raise click.ClickException(f"aclnn{absent} is left out. {reason}")
    chosen = [find_operator(name, operators)] if name else list(operators.values())
    if omitted:
        click.echo("\n".join(f"aclnn{absent}: {why}" for absent, why in catalog.omitted.items()))
    elif table:
        click.echo("\n".join(_table_lines(chosen, socs)))
    elif name:
        _show(chosen[0], socs)
    else:
        width = max(len(op.symbol) for op in chosen)
        for op in chosen:
            engines = "".join(f" [{line}]" for line in _engine_lines(op, socs))
            click.echo(f"{op.symbol:<{width}}  {op.summary}{engines}")
