"""Fixtures for pytest. Every run of pytest loads this, so it imports the library only on use, and
needs nothing of a recent pytest or pluggy."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import aclnn_py as aclnn
from aclnn_py._pytest_judge import Judge

if TYPE_CHECKING:
    from aclnn_py._contracts.pool import Pool
    from aclnn_py._contracts.worker import Setup

_PROBE_SETTINGS = "soc quirks checks schedule isa threads devices memory mute nonfinite faults"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("aclnn")
    group.addoption(
        "--aclnn-soc",
        action="append",
        metavar="SOC",
        help="A SoC for the aclnn_soc fixture, in place of all. May be repeated.",
    )
    group.addoption(
        "--aclnn-home",
        metavar="FOLDER",
        help="A toolkit to run ops, probes and contract tests on: the folder with lib64.",
    )
    group.addoption(
        "--aclnn-fail-on-advice",
        action="store_true",
        help="Findings that are advice, such as may-fail-on-device, fail a test too.",
    )


def _other_home(config: pytest.Config) -> Path | None:
    given = config.getoption("aclnn_home")
    return None if given is None else config.invocation_params.dir / Path(given).expanduser()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "aclnn(**settings): run the test under aclnn_py.configure(**settings)"
    )
    config.addinivalue_line(
        "markers", "aclnn_findings(*rules): findings of these rules, or of any, do not fail it"
    )
    if (home := _other_home(config)) and not (home / "lib64" / "libascendcl.so").exists():
        raise pytest.UsageError(f"--aclnn-home: {home} has no lib64/libascendcl.so.")
    config.pluginmanager.register(Judge(config), "aclnn-judge")


def pytest_report_header(config: pytest.Config) -> list[str]:
    home = _other_home(config)
    return [f"aclnn: ops, probes and contract tests run on {home}; lib does not"] if home else []


def _parametrized_names(mark: pytest.Mark) -> list[str]:
    names = mark.args[0] if mark.args else mark.kwargs.get("argnames", ())
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "aclnn_soc" not in metafunc.fixturenames:
        return
    from aclnn_py._spec.catalog import installed_catalog

    marks = metafunc.definition.iter_markers("parametrize")
    if not any("aclnn_soc" in _parametrized_names(mark) for mark in marks):
        socs = metafunc.config.getoption("aclnn_soc") or list(installed_catalog().socs)
        metafunc.parametrize("aclnn_soc", socs, indirect=True)


@pytest.fixture(scope="session")
def _aclnn_pool(request: pytest.FixtureRequest) -> Iterator[Callable[[Setup], Pool]]:
    """Tests with the same setup share a worker."""
    from aclnn_py._contracts.pool import Pool

    pools: dict[Setup, Pool] = {}
    with ExitStack() as stack:

        def pool_for(setup: Setup) -> Pool:
            if (other := _other_home(request.config)) and setup.home == aclnn.home():
                _skip_unless_possible(request, dict(setup.settings))
                setup = replace(setup, home=other)
            if setup not in pools:
                pools[setup] = stack.enter_context(Pool(setup))
            return pools[setup]

        yield pool_for


@pytest.fixture(scope="session", autouse=True)
def _aclnn_other_soc(request: pytest.FixtureRequest) -> Iterator[str | None]:
    """Sends `ops` to the toolkit of --aclnn-home, if there is one, and gives its SoC."""
    home = _other_home(request.config)
    if home is None:
        yield None
        return
    from aclnn_py._contracts.pool import Pool
    from aclnn_py._contracts.worker import Setup
    from aclnn_py._other_toolkit import redirecting_ops

    with Pool(Setup(home)) as pool, aclnn.configure(soc=pool.soc), redirecting_ops(pool.run):
        yield pool.soc


def _skip_unless_possible(request: pytest.FixtureRequest, settings: dict[str, Any]) -> None:
    """Another toolkit is one SoC, and replays no defect on demand."""
    if _other_home(request.config) is None:
        return
    from aclnn_py._spec.catalog import installed_catalog

    soc = request.getfixturevalue("_aclnn_other_soc")
    for variable, value in settings.items():
        name = variable.lower().removeprefix("aclnn_shim_")
        if name == "soc" and value and installed_catalog().soc(value).name != soc:
            pytest.skip(f"The toolkit's SoC is {soc}.")
        if name in ("quirks", "faults", "profile", "dtypes", "memory", "devices") and value:
            pytest.skip(f"Another toolkit has no setting {name}.")


def _settings_of(item: Any) -> Iterator[dict[str, Any]]:
    for mark in reversed(list(item.iter_markers("aclnn"))):
        if mark.args:
            raise TypeError('The aclnn mark takes settings by name, as in aclnn(soc="310P").')
        yield dict(mark.kwargs)
    # Here, since a test's own parametrize replaces the fixture.
    if hasattr(item, "callspec") and "aclnn_soc" in item.callspec.params:
        yield {"soc": item.callspec.params["aclnn_soc"]}


@pytest.fixture(autouse=True)
def _aclnn_isolation(request: pytest.FixtureRequest) -> Iterator[None]:
    judge: Any = request.config.pluginmanager.get_plugin("aclnn-judge")
    with ExitStack() as stack:
        for settings in _settings_of(request.node):
            _skip_unless_possible(request, settings)
            stack.enter_context(aclnn.configure(**settings))
        judge.begin_test()
        yield
        judge.end_test()


@pytest.fixture
def aclnn_device() -> Iterator[aclnn.Device]:
    """Device 0, made current."""
    with aclnn.Device() as device:
        yield device


@pytest.fixture
def aclnn_stream(aclnn_device: aclnn.Device) -> Iterator[aclnn.Stream]:
    """A stream of its own."""
    with aclnn.Stream() as stream:
        yield stream


@pytest.fixture
def aclnn_soc(request: pytest.FixtureRequest) -> str:
    """Runs the test once on each SoC, and gives its name."""
    return str(request.param)


@pytest.fixture
def aclnn_quirks(request: pytest.FixtureRequest) -> Iterator[Callable[..., None]]:
    """Call it with the names of quirks, which are then on until the test ends."""
    with ExitStack() as stack:

        def turn_on(*names: str) -> None:
            _skip_unless_possible(request, {"quirks": names})
            stack.enter_context(
                aclnn.configure(quirks=filter(None, [aclnn.setting("quirks"), *names]))
            )

        yield turn_on


@pytest.fixture
def aclnn_probe(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., subprocess.CompletedProcess[str]]:
    """`aclnn_probe("probe.c", *arguments)` builds a C or C++ file, runs it under the test's
    settings, and returns the finished process. A relative path starts at the test's folder. The
    test fails unless it exits with 0, or `check` is false."""
    from aclnn_py._compiler import compile_command
    from aclnn_py._home import sole_environment

    other = _other_home(request.config)
    toolkit = other or aclnn.home()

    def run(
        source: str | os.PathLike[str], *arguments: object, check: bool = True, timeout: float = 60
    ) -> subprocess.CompletedProcess[str]:
        __tracebackhide__ = True
        path = request.path.parent / source
        program = tmp_path_factory.mktemp("probe") / path.stem
        names = [] if other else [name for name in _PROBE_SETTINGS.split() if aclnn.setting(name)]
        settings = {f"ACLNN_SHIM_{name.upper()}": aclnn.setting(name) for name in names}
        options: dict[str, Any] = {"capture_output": True, "errors": "replace"}
        options["env"] = sole_environment(toolkit) | settings
        built = subprocess.run(compile_command([str(path)], program, toolkit), **options)
        if built.returncode:
            pytest.fail(f"{path} did not compile.\n{built.stderr}", pytrace=False)
        ran = subprocess.run([program, *map(str, arguments)], timeout=timeout, **options)
        if check and ran.returncode:
            pytest.fail(f"{path} exited with {ran.returncode}.\n{ran.stdout}{ran.stderr}")
        return ran

    return run
