import pytest

import aclnn_py as acl


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def isa(request):
    try:
        setting = acl.configure(isa=request.param)
    except acl.ArgumentError:
        pytest.skip(f"This CPU cannot run {request.param}.")
    with setting:
        yield request.param


@pytest.fixture(params=["eager", "deferred"])
def schedule(request):
    with acl.configure(schedule=request.param):
        yield request.param
