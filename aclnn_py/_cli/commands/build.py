import os
from pathlib import Path

import click

from aclnn_py._cli.settings import setting_flags
from aclnn_py._opbuild.project import LIBRARY, Project
from aclnn_py._spec.catalog import installed_catalog

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command("build")
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The folder for the results. The default is aclnn_build in the first folder.",
)
@click.option("-I", "includes", multiple=True, type=FOLDER, help="Search it for headers too.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), help="Compilers at once.")
@setting_flags("soc")
def command(
    folders: tuple[Path, ...], output: Path | None, includes: tuple[Path, ...], jobs: int | None
) -> None:
    """Build Ascend C operators into libcust_opapi.so.

    Each of FOLDERS has op_host and op_kernel, or subfolders that have them.
    """
    catalog, chip = installed_catalog(), os.environ.get("ACLNN_SHIM_SOC")
    soc = catalog.soc(chip) if chip else next(soc for soc in catalog.socs.values() if soc.default)
    output = output or folders[0] / "aclnn_build"
    jobs = jobs or len(os.sched_getaffinity(0))
    project = Project(folders, includes, output, soc, jobs, lambda line: click.echo(line, err=True))
    symbols = [definition.operator.symbol for definition in project.build()]
    click.echo(f"{output / LIBRARY} has {', '.join(symbols)}.")
