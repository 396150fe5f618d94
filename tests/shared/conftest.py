"""Checks against the fact tables, which are kept outside the repository.

They run only when asked for: `ACLNN_SHARED=FOLDER pytest tests/shared`.
"""

import json
import os
from pathlib import Path

import pytest

collect_ignore_glob = [] if os.environ.get("ACLNN_SHARED") else ["test_*.py"]


@pytest.fixture(scope="session")
def shared():
    return Path(os.environ["ACLNN_SHARED"])


@pytest.fixture(scope="session")
def operator_table(shared):
    rows = map(json.loads, (shared / "api/operators.jsonl").read_text().splitlines())
    return {row["name"]: row for row in rows}


@pytest.fixture(scope="session")
def runtime_table(shared):
    return json.loads((shared / "api/runtime.json").read_text())
