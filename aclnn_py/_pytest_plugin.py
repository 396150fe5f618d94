"""Fixtures for pytest. Every run of pytest loads this, so it imports the library only on use."""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

import aclnn_py as acl

if TYPE_CHECKING:
    from aclnn_py._contracts.pool import Pool
    from aclnn_py._contracts.worker import Setup


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("aclnn").addoption(
        "--aclnn-soc",
        action="append",
        metavar="SOC",
        help="A SoC for the aclnn_soc fixture, in place of all five. May be repeated.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "aclnn(**settings): run the test under aclnn_py.configure(**settings)"
    )
    config.addinivalue_line(
        "markers", "aclnn_findings(*rules): findings of these rules, or of any, do not fail it"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "aclnn_soc" not in metafunc.fixturenames:
        return
    from aclnn_py._spec.catalog import installed_catalog

    for mark in metafunc.definition.iter_markers("parametrize"):
        if mark.args and "aclnn_soc" in mark.args[0]:
            return
    socs = metafunc.config.getoption("aclnn_soc") or list(installed_catalog().socs)
    metafunc.parametrize("aclnn_soc", socs, indirect=True)


def _is_loaded() -> bool:
    return "aclnn_py._library" in sys.modules


def _unexpected_findings(item: pytest.Item) -> list[str]:
    """A mistake that came with a status is left to the test, which may have made it on purpose."""
    from aclnn_py._spec.catalog import installed_catalog

    marks = list(item.iter_markers("aclnn_findings"))
    return [
        str(finding)
        for finding in acl.findings()
        if installed_catalog().rules[finding.rule].status == 0
        and not any(finding.rule in mark.args or not mark.args for mark in marks)
    ]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    yield
    if _is_loaded() and (found := _unexpected_findings(item)):
        advice = 'Mend the calls, or allow a rule with @pytest.mark.aclnn_findings("RULE").'
        pytest.fail("\n".join([*found, advice]), pytrace=False)


def _clear_faults() -> None:
    for device in range(acl.Device.count()):
        with acl.Device(device):  # leaving resets it
            pass


@pytest.fixture(autouse=True)
def _aclnn_isolation(request: pytest.FixtureRequest) -> Iterator[None]:
    with ExitStack() as stack:
        for mark in reversed(list(request.node.iter_markers("aclnn"))):
            stack.enter_context(acl.configure(**mark.kwargs))
        yield
        if _is_loaded():
            _clear_faults()
            acl.clear_findings()


@pytest.fixture
def aclnn_device() -> Iterator["acl.Device"]:
    """Device 0, made current."""
    with acl.Device() as device:
        yield device


@pytest.fixture
def aclnn_stream(aclnn_device: "acl.Device") -> Iterator["acl.Stream"]:
    """A stream of its own."""
    with acl.Stream() as stream:
        yield stream


@pytest.fixture
def aclnn_soc(request: pytest.FixtureRequest) -> Iterator[str]:
    """Runs the test once on each SoC, and gives its name."""
    with acl.configure(soc=request.param):
        yield request.param


@pytest.fixture
def aclnn_quirks() -> Iterator[Callable[..., None]]:
    """Call it with the names of quirks, which are then on until the test ends."""
    with ExitStack() as stack:

        def turn_on(*names: str) -> None:
            stack.enter_context(acl.configure(quirks=filter(None, [acl.setting("quirks"), *names])))

        yield turn_on


@pytest.fixture(scope="session")
def _aclnn_pool() -> Iterator[Callable[["Setup"], "Pool"]]:
    """Contract tests with the same setup share a worker."""
    from aclnn_py._contracts.pool import Pool

    pools: dict[Setup, Pool] = {}
    with ExitStack() as stack:

        def pool_for(setup: "Setup") -> Pool:
            if setup not in pools:
                pools[setup] = stack.enter_context(Pool(setup))
            return pools[setup]

        yield pool_for
