"""Fails a test for the mistakes that the library found, and that nothing else would show."""

from __future__ import annotations

import sys

import pytest

import aclnn_py as acl


def _is_loaded() -> bool:
    return "aclnn_py._library" in sys.modules


class Judge:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def begin_test(self) -> None:
        pass

    def end_test(self) -> None:
        if _is_loaded():
            for device in range(acl.Device.count()):
                with acl.Device(device):  # leaving resets it
                    pass
            acl.clear_findings()

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        if not _is_loaded():
            return
        from aclnn_py._spec.catalog import installed_catalog

        marks = list(item.iter_markers("aclnn_findings"))
        found = [
            str(finding)
            for finding in acl.findings()
            if installed_catalog().rules[finding.rule].status == 0
            and not getattr(installed_catalog().rules[finding.rule], "advisory", False)
            and not any(finding.rule in mark.args or not mark.args for mark in marks)
        ]
        if found:
            advice = 'Mend the calls, or allow a rule with @pytest.mark.aclnn_findings("RULE").'
            pytest.fail("\n".join([*found, advice]), pytrace=False)
