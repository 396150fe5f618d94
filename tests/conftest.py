from contextlib import suppress

import pytest

import aclnn_py as acl

ISAS = ["baseline", "avx2", "avx512"]


@pytest.fixture(scope="session")
def isas():
    """The instruction sets that this CPU has, the best last."""
    found = []
    for name in ISAS:
        with suppress(acl.ArgumentError), acl.configure(isa=name):
            found.append(name)
    return found


@pytest.fixture(params=ISAS)
def isa(request, isas):
    if request.param not in isas:
        pytest.skip(f"This CPU cannot run {request.param}.")
    with acl.configure(isa=request.param):
        yield request.param


@pytest.fixture(params=["eager", "deferred"])
def schedule(request):
    with acl.configure(schedule=request.param):
        yield request.param
