import shlex

import click

from aclnn_py._home import environment, home


@click.command("env")
def command() -> None:
    """Print the variables for building and running by hand.

    Use it as: eval "$(aclnn env)"
    """
    for name, value in environment(home()).items():
        click.echo(f"export {name}={shlex.quote(value)}")
