"""Cdist at sizes that reach threads."""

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
def test_cdist_and_its_gradient_over_many_points(p):
    x1, x2, grad = torch.randn(2, 37, 30), torch.randn(101, 30), torch.randn(2, 37, 101)
    leaf = x1.double().requires_grad_()
    expected = torch.cdist(leaf, x2.double(), p)
    distances = ops.cdist(x1, x2, p)
    actual = distances, ops.cdist_backward(grad, x1, x2, distances, p)
    assert_share_of_largest(actual, (expected, *torch.autograd.grad(expected, leaf, grad)), 1e-7)


def test_a_distance_to_nan_is_nan():
    points = np.array([[np.nan, 5], [5, np.nan]], np.float32)
    for p in (1.0, 2.0, 3.0, np.inf):
        assert np.isnan(ops.cdist(points, np.zeros((1, 2), np.float32), p)).all()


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
def test_the_gradient_of_what_is_not_finite_is_that_of_pytorch(p, point, grad, expected):
    x1, x2 = np.array([point], np.float32), np.ones((1, 3), np.float32)
    actual = ops.cdist_backward(np.full((1, 1), grad, np.float32), x1, x2, ops.cdist(x1, x2, p), p)
    np.testing.assert_array_equal(actual, [expected])
