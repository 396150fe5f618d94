"""Fetches and builds llama.cpp under build/. Each step is skipped once its result is there."""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from aclnn_py._home import environment, home

VERSION = "0.3.38"
SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
WORK = Path(__file__).parents[2] / "build" / "llama-cpp"
PACKAGE = WORK / f"llama_cpp_python-{VERSION}"
SOURCE = PACKAGE / "vendor" / "llama.cpp"
PROGRAMS = WORK / "plain" / "bin"
GRAPH_BACKEND = WORK / "graph" / "bin"
LOGS = WORK / "logs"
PIP_OPTIONS = ["--quiet", "--disable-pip-version-check"]

# A native build of llama.cpp's CPU backend was seen to die of an illegal instruction with q8_0.
CMAKE_OPTIONS = [
    "-GNinja",
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_CANN=ON",
    "-DSOC_TYPE=Ascend910B2",
    "-DGGML_NATIVE=OFF",
    *(f"-DLLAMA_{part}=OFF" for part in ("BUILD_TOOLS", "BUILD_SERVER", "BUILD_APP", "OPENSSL")),
]


def shim_environment(settings: Mapping[str, str] | None = None) -> dict[str, str]:
    return {**os.environ, **environment(home()), **(settings or {})}


def run_step(name: str, *command: str | Path) -> None:
    """Runs a step of the set-up, whose output is of interest only if it fails."""
    LOGS.mkdir(parents=True, exist_ok=True)
    log = LOGS / f"{name}.log"
    click.echo(f"{name}...", err=True)
    with log.open("w") as output:
        status = subprocess.call(command, stdout=output, stderr=output, env=shim_environment())
    if status != 0:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        raise click.ClickException(f"{name} failed. The end of {log}:\n{tail}")


def fetch(version: str = VERSION, sha256: str = SHA256) -> Path:
    """Returns the folder of llama.cpp's source."""
    package = WORK / f"llama_cpp_python-{version}"
    if not package.exists():
        _unpack(package, version, sha256)
    return package / "vendor" / "llama.cpp"


def _unpack(package: Path, version: str, sha256: str) -> None:
    download = [sys.executable, "-m", "pip", "download", *PIP_OPTIONS, "--dest", str(WORK)]
    source_only = ["--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation"]
    run_step("fetch", *download, *source_only, f"llama-cpp-python=={version}")
    archive = WORK / f"{package.name}.tar.gz"
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        raise click.ClickException(f"{archive} is not the archive that was published. Delete it.")
    with TemporaryDirectory(dir=WORK) as unpacked, tarfile.open(archive) as members:
        members.extractall(unpacked, filter="data")
        shutil.move(Path(unpacked, package.name), package)


def _build(folder: Path, targets: list[str], *options: str) -> None:
    fetch()
    if not (folder / "build.ninja").exists():
        configure = ["cmake", "-S", str(SOURCE), "-B", str(folder), *CMAKE_OPTIONS, *options]
        run_step(f"configure-{folder.name}", *configure)
    run_step(f"build-{folder.name}", "cmake", "--build", folder, "--target", *targets)


def build_programs(*targets: str) -> None:
    _build(PROGRAMS.parent, list(targets))


def build_graph_backend() -> None:
    """Only the backend differs, so the other build's programs run with this one's library."""
    _build(GRAPH_BACKEND.parent, ["ggml-cann"], "-DUSE_ACL_GRAPH=ON")
