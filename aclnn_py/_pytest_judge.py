"""Fails a test for the mistakes that the library found, and that nothing else would show."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

import pytest

import aclnn_py as aclnn
from aclnn_py._spec.catalog import fold, installed_catalog
from aclnn_py._verdict import Channel, counts

_FAULT = 507035


def _is_loaded() -> bool:
    return "aclnn_py._library" in sys.modules


def _is_strict() -> bool:
    return _is_loaded() and aclnn.setting("checks").lower() == "strict"


def _is_allowed(rule: str, item: pytest.Item) -> bool:
    for mark in item.iter_markers("aclnn_findings"):
        if mark.kwargs:
            raise TypeError('The mark takes rules by position: aclnn_findings("stream-race").')
        if not mark.args or fold(rule) in map(fold, mark.args):
            return True
    return False


class Judge:
    """A test is judged after its body, and again after its fixtures, which may release things. One
    that has failed is not judged."""

    def __init__(self, config: pytest.Config) -> None:
        self._with_advice = config.getoption("aclnn_fail_on_advice")
        self._channel = Channel()
        self._has_passed = self._was_strict = False
        self._unread_faults = 0  # before this test
        config.add_cleanup(self._channel.close)

    def begin_test(self) -> None:
        if not _is_loaded():
            return
        if aclnn.setting("verdict") != str(self._channel.folder):  # for the children of a fork
            aclnn.configure(verdict=self._channel.folder)
        aclnn.lib.aclshimMarkLeaks()

    def end_test(self) -> None:
        if not _is_loaded():
            return
        for device in range(aclnn.Device.count()):
            with aclnn.Device(device):  # leaving finishes its work, and clears its fault
                pass
        if self._has_passed and self._was_strict:
            from aclnn_py._native import calls

            with aclnn.configure(checks="strict"):
                calls.report_leaks()

    def _mistakes(self) -> Iterator[tuple[str, str]]:
        """One that came with a status is left to the test, which may have made it on purpose. What
        another process did with its statuses is not known."""
        for found in self._channel.read():
            is_own = found.process == os.getpid()
            if not is_own or not (_is_loaded() or installed_catalog().rules[found.rule].status):
                yield found.rule, str(found)
        for finding in aclnn.findings() if _is_loaded() else ():
            status = installed_catalog().rules[finding.rule].status
            if status == 0:
                yield finding.rule, str(finding)
            elif status == _FAULT and aclnn.lib.aclshimGetUnreadFaultCount() > self._unread_faults:
                yield finding.rule, f"{finding} No call returned this fault to the test."

    def _judge(self, item: pytest.Item) -> None:
        self._has_passed = False
        found = [
            text
            for rule, text in self._mistakes()
            if counts(rule, self._with_advice) and not _is_allowed(rule, item)
        ]
        if found:
            advice = 'Mend the calls, or allow a rule with @pytest.mark.aclnn_findings("RULE").'
            pytest.fail("\n".join([*found, advice]), pytrace=False)
        self._has_passed = True

    # Neither of these two is reached if pytest's own has raised.
    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        self._was_strict = _is_strict()
        self._judge(item)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if self._has_passed:
            self._judge(item)

    def pytest_runtest_logfinish(self) -> None:
        self._has_passed = False
        self._channel.read()
        if _is_loaded():
            aclnn.clear_findings()
            self._unread_faults = aclnn.lib.aclshimGetUnreadFaultCount()
