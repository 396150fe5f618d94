import pytest

import aclnn_py as acl


@pytest.fixture(autouse=True)
def _own_findings():
    acl.clear_findings()
    yield
    acl.clear_findings()
