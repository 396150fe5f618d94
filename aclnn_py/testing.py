"""Assertions and contract tests for pytest, and the means to give an operator its own cases.

docs/pytest.md and docs/case-families.md describe them.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from aclnn_py._contracts.api import (
    CallFacts,
    Fault,
    Gen,
    Refused,
    Result,
    Samples,
    Undefined,
    family,
    reference,
)
from aclnn_py._errors import AclError

__all__ = [
    "CallFacts",
    "Fault",
    "Gen",
    "Refused",
    "Result",
    "Samples",
    "Undefined",
    "assert_phases_agree",
    "assert_refused",
    "contract_tests",
    "family",
    "reference",
]

_REFUSALS = (161001, 161002)
_Path = str | os.PathLike[str]


def assert_refused(
    operator: Any,
    /,
    *arguments: Any,
    rule: str | None = None,
    status: int | None = None,
    **keywords: Any,
) -> AclError:
    """Phase 1 of `aclnn.ops.NAME` must return that status, by default 161001 or 161002, and by that
    rule if one is given. Another toolkit names no rules, and is held to the status alone."""
    __tracebackhide__ = True
    wanted = _REFUSALS if status is None else (status,)
    try:
        operator.plan(*arguments, **keywords).close()
    except AclError as error:
        if error.phase != 1 or error.status not in wanted:
            statuses = " or ".join(map(str, wanted))
            raise AssertionError(f"Expected {statuses} from phase 1, and got {error}") from None
        if error.rule and rule not in (None, error.rule):
            raise AssertionError(f"Expected the rule {rule}, and got {error}") from None
        return error
    raise AssertionError(f"{operator.symbol} accepted the call in phase 1.")


def assert_phases_agree(
    operator: Any, /, *arguments: Any, may_refuse: bool = False, **keywords: Any
) -> Any:
    """Phase 1, phase 2 and the synchronise must succeed, and this returns the result. With
    `may_refuse`, phase 1 may also refuse the call, and then this returns None."""
    from aclnn_py._runtime import synchronize

    __tracebackhide__ = True
    try:
        plan = operator.plan(*arguments, **keywords)
    except AclError as error:
        if error.status not in _REFUSALS:
            raise AssertionError(f"Expected 0, 161001 or 161002, and got {error}") from None
        if may_refuse:
            return None
        raise AssertionError(f"Nothing ran (may_refuse=True allows that): {error}") from None
    try:
        with plan:
            result = plan.run()
            synchronize()
    except AclError as error:
        raise AssertionError(f"Phase 1 accepted the call, and then came {error}") from None
    return result


def _paths(given: _Path | Iterable[_Path]) -> tuple[Path, ...]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(Path(path).resolve() for path in paths)


def contract_tests(
    *names: str,
    level: str = "default",
    seed: int = 0,
    soc: str | None = None,
    quirks: str | Iterable[str] | None = None,
    home: _Path | None = None,
    spec: _Path | Iterable[_Path] = (),
    library: _Path | Iterable[_Path] = (),
    cases: _Path | Iterable[_Path] = (),
    timeout: float = 60,
) -> Callable[..., None]:
    """`aclnn check` as a test function with one item for each operator. Give it a test's name:

    test_contracts = contract_tests("Cosh", "Foreach*", level="quick")
    """
    import pytest

    from aclnn_py import _home
    from aclnn_py._contracts.generator import LEVELS
    from aclnn_py._contracts.selection import select
    from aclnn_py._contracts.summary import failures_text
    from aclnn_py._contracts.worker import Setup, Task

    if level not in LEVELS:
        raise ValueError(f"There is no level {level!r}. The choices are {', '.join(LEVELS)}.")
    joined = quirks if isinstance(quirks, str | None) else ",".join(quirks)
    settings = {"ACLNN_SHIM_SOC": soc, "ACLNN_SHIM_QUIRKS": joined}
    setup = Setup(
        Path(home or _home.home()).absolute(),
        _paths(library),
        _paths(spec),
        _paths(cases),
        tuple((name, value) for name, value in settings.items() if value is not None),
        seed,
        level,
        timeout,
    )

    def test(operator: str, _aclnn_pool: Any) -> None:
        (result,) = _aclnn_pool(setup).check([Task(operator)])
        if result.defects() or result.state == "error":
            pytest.fail(
                f"{failures_text(result.defects())}\n{result.reason}".strip(), pytrace=False
            )
        if result.state != "checked":
            pytest.skip(result.reason)

    pytest.mark.parametrize("operator", select(setup.operators, names))(test)
    return test
