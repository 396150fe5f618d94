"""Distances at sizes that reach threads."""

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


@pytest.mark.parametrize("p", [1.0, 1.5, 2.0, np.inf])
def test_cdist_and_its_gradient_over_many_points(p, isa):
    x1, x2, grad = torch.randn(2, 37, 30), torch.randn(557, 30), torch.randn(2, 37, 557)
    x2[3] = x1[0, 5]
    leaf = x1.double().requires_grad_()
    expected = torch.cdist(leaf, x2.double(), p, "donot_use_mm_for_euclid_dist")
    distances = ops.cdist(x1, x2, p)
    actual = distances, ops.cdist_backward(grad, x1, x2, distances, p)
    assert_share_of_largest(actual, (expected, *torch.autograd.grad(expected, leaf, grad)), 1e-7)


@pytest.mark.parametrize("p", [0.0, 1.0, 1.5, 2.0, np.inf])
def test_pdist_over_many_points(p, isa):
    points = torch.randn(571, 5)
    assert_share_of_largest([ops.pdist(points, p)], [torch.pdist(points.double(), p)], 1e-7)


@pytest.mark.parametrize("others", [1, 48])
def test_a_distance_to_nan_is_nan(others, isa):
    points = np.array([[np.nan, 5], [5, np.nan]], np.float32)
    for p in (1.0, 2.0, 3.0, np.inf):
        assert np.isnan(ops.cdist(points, np.zeros((others, 2), np.float32), p)).all()


@pytest.mark.parametrize(
    ("p", "point", "grad", "expected"),
    [
        (0.0, [3, 2, 1], np.nan, [0, 0, 0]),
        (0.5, [2, 1, 1], np.inf, [np.inf, 0, 0]),
        (2.0, [1, 1, 1], np.nan, [0, 0, 0]),
        (1.0, [np.nan, 2, 1], 1, [np.nan, 1, 0]),
        (2.0, [np.nan, 2, 1], 1, [np.nan] * 3),
        (3.0, [np.nan, 2, 1], 1, [np.nan] * 3),
        (np.inf, [np.inf, 2, 1], 1, [np.nan, 0, 0]),
    ],
)
@pytest.mark.parametrize("others", [1, 32])
def test_the_gradient_of_what_is_not_finite_is_that_of_pytorch(p, point, grad, expected, others):
    x1, x2 = np.array([point], np.float32), np.ones((others, 3), np.float32)
    grads = np.full((1, others), grad / others, np.float32)
    actual = ops.cdist_backward(grads, x1, x2, ops.cdist(x1, x2, p), p)
    np.testing.assert_array_equal(actual, [expected])
