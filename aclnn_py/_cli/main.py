"""Finds the subcommand, and turns bad input into a message and exit code 3."""

import pkgutil
import sys
from importlib import import_module

import click

from aclnn_py._cli import commands
from aclnn_py._processes import unwinding_on_signals
from aclnn_py._spec.catalog import SpecError

BAD_USAGE = 3  # 1 and 2 are verdicts of `aclnn check`


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        found: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return found


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aclnn-py")
def aclnn() -> None:
    """Run and test Ascend aclnn code with no NPU."""


def main() -> None:
    try:
        with unwinding_on_signals():
            status = aclnn(prog_name="aclnn", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = BAD_USAGE
    except (SpecError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        status = BAD_USAGE
    except click.Abort:
        status = 130
    sys.exit(status)
