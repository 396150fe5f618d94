import time

import click

from aclnn_py._cli.settings import setting_flags


@click.command("check")
@click.argument("names", nargs=-1)
@setting_flags("soc", "quirks", "isa", "threads", "schedule", "profile")
@click.option("--level", type=click.Choice(["quick", "default", "deep"]), default="default")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option("--folder", "folders", multiple=True, help="All operators of that spec folder.")
@click.option("-v", "--verbose", is_flag=True)
def command(
    names: tuple[str, ...], level: str, seed: int, folders: tuple[str, ...], verbose: bool
) -> int:
    """Check operators against the contracts."""
    from aclnn_py._contracts.pool import Pool
    from aclnn_py._contracts.report import Report
    from aclnn_py._contracts.worker import Setup, Task
    from aclnn_py._home import home
    from aclnn_py._spec.operators import find_operator

    setup = Setup(home(), seed=seed, level=level)
    chosen = [find_operator(name, setup.operators).name for name in names]
    chosen += [op.name for op in setup.operators.values() if op.folder in folders]
    started = time.monotonic()
    with Pool(setup) as pool:
        report = Report("aclnn-py", pool.chip, pool.soc, seed, level)
        report.results = list(
            pool.check(map(Task, chosen if names or folders else setup.operators))
        )
    report.seconds = time.monotonic() - started
    for result in report.results if verbose else ():
        click.echo(f"{result.name}: {sum(result.cases.values())} cases, {result.seconds:.2f} s")
    click.echo("\n".join(report.lines(1000 if verbose else 3)))
    return report.exit_code()
