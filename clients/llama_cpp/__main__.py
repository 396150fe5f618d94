"""python -m clients.llama_cpp ops overruns kernels gpt2 speed"""

import os
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence

import click
from rich import box
from rich.console import Console
from rich.table import Table

from clients.llama_cpp.defects import OVERRUNS, cause_of
from clients.llama_cpp.generation import CPU, GRAPH, SHIM, generate
from clients.llama_cpp.kernels import GROUPS, build_kernel_tests, run_dup_kernels, run_kernel_group
from clients.llama_cpp.models import gpt2
from clients.llama_cpp.suite import Finding, claimed_cases
from clients.llama_cpp.tally import Tally, provoke, tally_group
from clients.llama_cpp.workspace import build_graph_backend, build_programs

SPEED_TOKENS, SPEED_ROUNDS = 64, 3
THREADS = min(len(os.sched_getaffinity(0)), 4)  # llama-simple asks for 4


def show(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*heads, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, highlight=False, width=120).print(table)


def show_findings(findings: set[Finding]) -> list[str]:
    """Returns a problem for each finding that has not been traced to llama.cpp's source."""
    kinds = sorted({(f.rule, f.call, cause_of(f) or "NOT TRACED") for f in findings})
    if kinds:
        show(["Finding", "In", "Cause in llama.cpp"], kinds)
    return [f"{finding} has no known cause." for finding in findings if not cause_of(finding)]


@click.group(chain=True)
def main() -> None:
    """Runs llama.cpp's CANN backend on the shim. Commands fetch and build what they need."""


@main.result_callback()
def conclude(outcomes: list[list[str]]) -> None:
    if problems := [problem for outcome in outcomes for problem in outcome]:
        raise click.ClickException("\n".join(problems))


@main.command()
@click.option("--group", "wanted", multiple=True, help="Only this group, such as ROPE.")
def ops(wanted: tuple[str, ...]) -> list[str]:
    """Runs test-backend-ops, and prints a row for each group."""
    build_programs("test-backend-ops")
    cases = claimed_cases()
    if strangers := {group.upper() for group in wanted} - cases.keys():
        raise click.ClickException(f"{min(strangers)} is none of {', '.join(cases)}.")
    row = "{:<22}{:>7}{:>8}{:>17}{:>8}".format
    click.echo(row("Group", "Cases", "Passed", "Backend defects", "Failed"))
    total = Tally()
    for group in [group.upper() for group in wanted] or cases:
        tally = tally_group(group, cases[group])
        click.echo(row(group, *tally.columns()))
        total.add(tally)
    click.echo(row("Total", *total.columns()))
    by_defect = Counter[tuple[str, str]]()
    for defect, count in total.defective.items():
        by_defect[defect.function, defect.cause] += count
    if by_defect:
        show(["Defect in", "Cause", "Cases"], [(*key, count) for key, count in by_defect.items()])
    return total.problems + show_findings(total.findings)


@main.command()
def overruns() -> list[str]:
    """Provokes the backend's known overruns, each of which must give its finding."""
    build_programs("test-backend-ops")
    cases = claimed_cases()
    rows, problems, findings = [], [], set[Finding]()
    for overrun in OVERRUNS:
        runs = provoke(overrun, cases[overrun.group])
        found = [run for run in runs if any(map(overrun.is_shown_by, run.findings))]
        findings.update(*(run.findings for run in runs))
        settings = " ".join(map("=".join, overrun.settings.items()))
        rows.append([overrun.group, settings, overrun.call, f"{len(found)} of {len(runs)}"])
        problems += [] if found else [f"No overrun was found in {overrun.group}."]
    show(["Group", "With", "Overrun in", "Processes"], rows)
    return problems + show_findings(findings)


@main.command()
def kernels() -> list[str]:
    """Runs the tests of an older backend's own Ascend C kernels."""
    program = build_kernel_tests()
    runs = {group: run_kernel_group(program, group) for group in GROUPS}
    runs["Rows, against NumPy"] = run_dup_kernels(program)
    rows = [
        (group, run.passed, len(run.failed), " ".join(sorted(run.kernels)))
        for group, run in runs.items()
    ]
    show(["Group", "Passed", "Failed", "Kernels that ran"], rows)
    return [problem for run in runs.values() for problem in run.problems]


@main.command("gpt2")
def generate_text() -> list[str]:
    """Compares GPT-2's greedy text on the shim with that of llama.cpp's CPU backend."""
    build_programs("llama-simple")
    build_graph_backend()
    runs = {
        (weights, backend): generate(gpt2(weights), backend, tokens=32, threads=1)
        for weights in ("f16", "q8_0")
        for backend in (CPU, SHIM, GRAPH)
    }
    show(["Weights", "Backend", "Text"], [(*key, repr(run.text)) for key, run in runs.items()])
    # With q8_0 the CPU backend quantises the activations too, and so may choose other words.
    pairs = [("f16", CPU), ("f16", GRAPH), ("q8_0", GRAPH)]
    problems = [
        f"With {weights}, the {backend} backend's text is not the shim's."
        for weights, backend in pairs
        if runs[weights, backend].text != runs[weights, SHIM].text
    ]
    return problems + show_findings(set().union(*(run.findings for run in runs.values())))


@main.command()
def speed() -> list[str]:
    """Measures GPT-2's tokens a second on both backends, taking turns."""
    build_programs("llama-simple")
    rows = []
    for weights in ("f16", "q8_0"):
        rounds = [
            [
                generate(gpt2(weights), on, SPEED_TOKENS, THREADS).tokens_a_second
                for on in (CPU, SHIM)
            ]
            for _ in range(SPEED_ROUNDS)
        ]
        cpu, shim = map(statistics.median, zip(*rounds, strict=True))
        rows.append([weights, f"{cpu:.1f}", f"{shim:.1f}", f"{shim / cpu:.2f}"])
    click.echo(f"Tokens a second on {THREADS} threads, median of {SPEED_ROUNDS} runs")
    show(["Weights", "CPU backend", "Shim", "Ratio"], rows)
    return []


if __name__ == "__main__":
    main()
