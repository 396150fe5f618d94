import os
import shlex
from pathlib import Path

import click

from aclnn_py import _link


def _undo(prefix: Path) -> None:
    left = _link.undo(prefix)
    if left is None:
        click.echo(f"There is nothing to undo: {prefix} has no {_link.MANIFEST}.")
        return
    click.echo(f"Removed what aclnn link made under {prefix}.")
    for path in left:
        click.echo(f"Left {path}: it was changed, or holds something else.")


@click.command("link")
@click.option("--undo", is_flag=True, help="Remove what this command made there.")
@click.argument("prefix", type=click.Path(file_okay=False))
def command(prefix: str, undo: bool) -> None:
    """Lay the toolkit out under PREFIX, for programs that look nowhere else.

    It makes links to this installation, and touches nothing that it did not make.

    \b
      aclnn link /usr/local/Ascend
      aclnn link --undo /usr/local/Ascend
    """
    if not prefix.strip():
        raise click.UsageError("PREFIX is empty.")
    folder = Path(os.path.realpath(prefix))
    try:
        if undo:
            _undo(folder)
            return
        _link.link(folder)
    except OSError as error:
        raise click.ClickException(f"Cannot change {folder}: {error}") from None
    click.echo(f"aclnn-py now stands in for a toolkit at {folder / _link.TOOLKIT}.")
    click.echo(f"To undo it: aclnn link --undo {shlex.quote(str(folder))}")
