"""aclnn run -- python -m clients.torch_npu.compare [WORKLOAD]..."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import torch
from torch import Tensor

from clients.torch_npu import legacy
from clients.torch_npu.workloads import WORKLOADS

# Those that download a model or take long. CI runs every other.
NOT_QUICK = {"gpt2"}
KNOWN = WORKLOADS | legacy.WORKLOADS  # the legacy ones run only by name, since each suits some SoCs


def error_of(actual: Tensor | str, expected: Tensor | str) -> float:
    """The largest error as a share of the largest value. What is no float must be equal."""
    if isinstance(actual, str) or isinstance(expected, str):
        return 0 if actual == expected else math.inf
    actual, expected = actual.detach().cpu(), expected.detach()
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return math.inf
    if torch.equal(actual, expected):
        return 0
    error = (actual.float() - expected.float()).abs().max() / expected.float().abs().max()
    return float(error) if expected.is_floating_point() and not error.isnan() else math.inf


@contextmanager
def counting_operators() -> Iterator[Counter[str]]:
    """Counts those that ran in our kernels meanwhile, by the trace."""
    counts: Counter[str] = Counter()
    with Path(os.environ["ACLNN_SHIM_TRACE"]).open("rb") as trace:
        trace.seek(0, os.SEEK_END)
        yield counts
        torch.get_device_module("npu").synchronize()
        tasks = (
            json.loads(line)["task"] for line in trace if re.search(rb'"task":"acl(nn|op)', line)
        )
        counts.update(task.removeprefix("aclnn") for task in tasks)


def compare(name: str) -> bool:
    workload = KNOWN[name]
    expected = workload.run("cpu")
    with counting_operators() as ran:
        actual = workload.run("npu")
    errors = {key: error_of(actual[key], expected[key]) for key in expected}
    problems = [
        f"{key} differs by {error:.1e}" if error < math.inf else f"{key} is {actual[key]}"
        for key, error in errors.items()
        if error > workload.tolerance
    ]
    problems += [f"{each} did not run" for each in workload.operators.split() if not ran[each]]
    click.echo(
        f"{name:<10} {'FAILED' if problems else 'ok':<6} error {max(errors.values()):7.1e} of "
        f"{workload.tolerance:.0e} allowed; {ran.total():>5} launches of {len(ran)} operators"
    )
    for problem in problems:
        click.echo(f"    {problem}")
    return not problems


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(KNOWN)))
@click.option("--quick", is_flag=True, help="Leave out what downloads a model or takes long.")
def main(names: tuple[str, ...], quick: bool) -> None:
    """Runs each workload on "cpu" and on "npu", and compares the results."""
    if not os.environ.get("ACLNN_SHIM_TRACE"):
        raise click.ClickException("Start this with `aclnn run --trace FILE`.")
    chosen = [name for name in names or WORKLOADS if not (quick and name in NOT_QUICK)]
    if failed := [name for name in chosen if not compare(name)]:
        raise click.ClickException(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
