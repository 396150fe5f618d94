"""The report as JSON. docs/checking.md has the format."""

import json
from importlib.metadata import version
from typing import Any

from aclnn_py._contracts.failure import Failure, OperatorResult
from aclnn_py._contracts.report import Report
from aclnn_py._contracts.summary import EXPECTED, call_text, expected_text

FORMAT, VERSION = "aclnn-report", 1


def _failure(failure: Failure) -> dict[str, Any]:
    violation = failure.violation
    return {
        "contract": violation.contract,
        "cause": violation.cause,
        "information": failure.is_information,
        "cases": failure.count,
        "dtypes": failure.dtypes,
        "passing_dtypes": failure.passing,
        "call": call_text(failure),
        "expected": EXPECTED[failure.expectation],
        "statuses": failure.statuses,
        "detail": violation.detail,
        # As text, since JSON has no NaN, infinity or complex number.
        "mismatches": [
            {"where": each.where, "actual": str(each.actual), "expected": expected_text(each)}
            for each in violation.mismatches
        ],
    }


def _operator(result: OperatorResult) -> dict[str, Any]:
    return {
        "name": result.name,
        "state": result.state,
        "reason": result.reason,
        "cases": result.cases,
        "whitelists": result.whitelists,
        "failures": [_failure(failure) for failure in result.failures],
    }


def json_text(report: Report) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "checker": version("aclnn-py"),
        "library": report.library,
        "chip": report.chip,
        "soc": report.soc,
        "settings": report.settings,
        "seed": report.seed,
        "level": report.level,
        "exit_code": report.exit_code(),
        "operators": [_operator(result) for result in report.results],
    }
    return json.dumps(document, indent=1) + "\n"
