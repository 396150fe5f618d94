"""Matrix factorisations."""

import numpy as np
import pytest
import torch
from support import assert_share_of_largest

import aclnn_py as acl
from aclnn_py import ops


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    torch.manual_seed(0)
    with acl.configure(threads=request.param):
        yield


@pytest.mark.parametrize("shape, rank", [((3, 90, 70), 70), ((40, 130), 5), ((300, 2), 1)])
def test_svd_gives_orthonormal_vectors_whatever_the_rank(shape, rank):
    factors = torch.randint(-3, 4, (*shape[:-1], rank)), torch.randint(-3, 4, (rank, shape[-1]))
    x = (factors[0] @ factors[1]).float()
    results = ops.svd(x, True)
    assert_share_of_largest(results[:1], [torch.linalg.svdvals(x.double())], 1e-7)
    sigma, u, v = (torch.from_dlpack(each).double() for each in results)
    count = sigma.shape[-1]
    assert_share_of_largest(
        [u[..., :count] * sigma[..., None, :] @ v[..., :count].mT], [x.double()], 3e-7
    )
    for vectors in (u, v):
        identity = torch.eye(vectors.shape[-1]).double().expand_as(vectors)
        assert_share_of_largest([vectors.mT @ vectors], [identity], 2e-7)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
def test_svd_of_a_matrix_that_is_not_finite_is_nan(flaw):
    x = np.stack([np.eye(3), np.eye(3)]).astype(np.float32)
    x[0, 0, 1] = flaw
    np.testing.assert_array_equal(ops.svd(x)[0], [[np.nan] * 3, [1] * 3])
