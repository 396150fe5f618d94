"""Checks against the fact tables, which are kept outside the repository.

They run only when asked for: `ACLNN_SHARED=FOLDER pytest tests/shared`. They also read the
torch_npu wheel that `make torch-npu-quick` installs, or the one in TORCH_NPU_VENV.
"""

import json
import os
import re
from pathlib import Path

import pytest
from support import ROOT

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


@pytest.fixture(scope="session")
def torch_npu_names():
    """Every name of the API that torch_npu's libraries link to or look up."""
    venv = ROOT / os.environ.get("TORCH_NPU_VENV", "build/torch-npu")
    libraries = list(venv.glob("lib/*/site-packages/torch_npu/lib/*.so"))
    assert libraries, f"torch_npu is not installed in {venv}."
    found = (re.findall(rb"(?:acl|mspti)\w+", path.read_bytes()) for path in libraries)
    return {name.decode() for names in found for name in names}
