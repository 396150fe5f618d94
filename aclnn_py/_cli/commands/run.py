import itertools
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from aclnn_py._cli.settings import require_valid_settings, setting_flags
from aclnn_py._home import environment, home

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")


def _execute(arguments: Sequence[str]) -> int:
    """Returns the exit code as a shell would. While it runs, signals are the child's to handle."""
    try:
        child = subprocess.Popen(arguments, env=os.environ | environment(home()), close_fds=False)
    except OSError as error:
        raise click.ClickException(f"Cannot run {arguments[0]}: {error.strerror}.") from None
    signal.signal(signal.SIGINT, lambda *_: None)  # a terminal sends it to both
    signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number))
    status = child.wait()
    if status < 0:
        click.echo(f"aclnn: {arguments[0]} was ended: {signal.strsignal(-status)}.", err=True)
    return 128 - status if status < 0 else status


def _compile(sources: Sequence[str], program: Path) -> None:
    for source in sources:
        if not Path(source).is_file():
            raise click.ClickException(f"There is no file {source}.")
    if all(source.endswith(".c") for source in sources):
        compiler = f"{os.environ.get('CC') or 'cc'} -O2 {os.environ.get('CFLAGS', '')}"
    else:
        flags = os.environ.get("CXXFLAGS", "")
        compiler = f"{os.environ.get('CXX') or 'c++'} -std=c++17 -O2 {flags}"
    paths = [str(Path(source).absolute()) if source[0] in "-@" else source for source in sources]
    toolkit = [f"-I{home()}/include", f"-L{home()}/lib64", "-lascendcl", "-lnnopbase", "-lopapi"]
    if _execute([*shlex.split(compiler), *paths, "-o", str(program), *toolkit, "-lm", "-pthread"]):
        raise click.ClickException(f"{' '.join(sources)} did not compile.")


@click.command("run", context_settings={"allow_interspersed_args": False})
@setting_flags()
@click.argument("words", nargs=-1, required=True, metavar="SOURCE...|PROGRAM [ARGS]...")
def command(words: tuple[str, ...]) -> int:
    """Run a program on the shim, and exit as it does.

    C and C++ sources are compiled first, with $CC or $CXX and $CFLAGS or $CXXFLAGS.

    \b
      aclnn run probe.cpp
      aclnn run --soc 310P -- ./program args
    """
    require_valid_settings()
    sources = list(itertools.takewhile(lambda w: w.lower().endswith(SOURCE_SUFFIXES), words))
    if not sources:
        return _execute([sys.executable, *words] if words[0].endswith(".py") else words)
    rest = words[len(sources) :]
    with tempfile.TemporaryDirectory(prefix="aclnn-run-") as folder:
        program = Path(folder) / Path(sources[0]).stem
        _compile(sources, program)
        return _execute([str(program), *rest[rest[:1] == ("--",) :]])
