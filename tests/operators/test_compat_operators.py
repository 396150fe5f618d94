"""Sizes that reach threads and BLAS, and gradients against autograd."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import aclnn_py as acl
from aclnn_py import ops


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    torch.manual_seed(0)
    with acl.configure(threads=request.param):
        yield


def assert_near(actual, expected, share):
    for ours, theirs in zip(actual, expected, strict=True):
        bound = share * theirs.abs().max().item()
        torch.testing.assert_close(torch.from_dlpack(ours).double(), theirs, rtol=0, atol=bound)


@pytest.mark.parametrize(
    "layers, bias, both, batch_first", [(1, 1, 0, 1), (2, 0, 1, 0), (3, 1, 1, 1)]
)
def test_lstm_and_its_gradients_are_pytorchs(layers, bias, both, batch_first):
    bias, both, batch_first = bool(bias), bool(both), bool(batch_first)
    model = torch.nn.LSTM(9, 70, layers, bias, batch_first, bidirectional=both)
    x = torch.randn((40, 5, 9) if batch_first else (5, 40, 9))
    hx = list(torch.randn(2, layers * (1 + both), 40, 70))
    params = [each.detach().clone() for each in model.parameters()]
    leaves = [each.double().requires_grad_() for each in (x, *hx)]
    output, finals = model.double()(leaves[0], tuple(leaves[1:]))
    grads = [torch.randn(each.shape) for each in (output, *finals)]
    options = None, bias, layers, 0.0, True, both, batch_first

    results = ops.lstm(x, params, hx, *options)
    assert_near(results[:3], (output, *finals), 1e-6)
    *of_inputs, of_params = ops.lstm_backward(x, hx, params, *grads, *results[3:], *options)
    expected = torch.autograd.grad((output, *finals), [*leaves, *model.parameters()], grads)
    assert_near([*of_inputs, *of_params], expected, 2e-6)


def test_a_packed_batch_is_pytorchs_whatever_its_padding_holds():
    model, lengths = torch.nn.LSTM(3, 5, 2, bidirectional=True), torch.tensor([6, 4, 4, 1])
    x, hx, grad = torch.randn(6, 4, 3), list(torch.randn(2, 4, 4, 5)), torch.randn(6, 4, 10)
    params = [each.detach().clone() for each in model.parameters()]
    leaves = [each.double().requires_grad_() for each in (x, *hx)]
    packed, finals = model.double()(pack_padded_sequence(leaves[0], lengths), tuple(leaves[1:]))
    outputs, grads = (pad_packed_sequence(packed)[0], *finals), (grad, *torch.randn(2, 4, 4, 5))
    expected = torch.autograd.grad(outputs, [*leaves, *model.parameters()], grads)

    x[torch.arange(6)[:, None] >= lengths] = torch.nan
    rows, options = x.flatten(0, 1), (packed.batch_sizes, True, 2, 0.0, True, True, False)
    results = ops.lstm(rows, params, hx, *options)
    assert_near(results[:3], outputs, 1e-6)
    *of_inputs, of_params = ops.lstm_backward(rows, hx, params, *grads, *results[3:], *options)
    assert_near([*of_inputs, *of_params], [expected[0].flatten(0, 1), *expected[1:]], 2e-6)


def test_an_lstm_cell_and_its_gradients_are_pytorchs():
    sums, bias, cx = torch.randn(50, 240), torch.randn(240), torch.randn(50, 60)
    leaves = [each.double().requires_grad_() for each in (sums, cx, bias)]
    weights = torch.eye(240).double(), torch.zeros(240, 60).double()
    states = torch.lstm_cell(leaves[0], (leaves[1], leaves[1]), *weights, leaves[2])
    grads = tuple(torch.randn(2, 50, 60))

    hy, cy, gates = ops.thnn_fused_lstm_cell(sums, torch.zeros_like(sums), cx, bias)
    assert_near((hy, cy), states, 3e-7)
    actual = ops.thnn_fused_lstm_cell_backward(*grads, cx, cy, gates, True)
    assert_near(actual, torch.autograd.grad(states, leaves, grads), 1e-6)


@pytest.mark.parametrize("p", [1.0, 1.5, 2.0, np.inf])
def test_cdist_and_its_gradient_over_many_points(p):
    x1, x2, grad = torch.randn(2, 37, 30), torch.randn(101, 30), torch.randn(2, 37, 101)
    leaf = x1.double().requires_grad_()
    expected = torch.cdist(leaf, x2.double(), p)
    distances = ops.cdist(x1, x2, p)
    actual = distances, ops.cdist_backward(grad, x1, x2, distances, p)
    assert_near(actual, (expected, *torch.autograd.grad(expected, leaf, grad)), 1e-7)


def test_a_distance_to_nan_is_nan():
    points = np.array([[np.nan, 5], [5, np.nan]], np.float32)
    for p in (1.0, 2.0, 3.0, np.inf):
        assert np.isnan(ops.cdist(points, np.zeros((1, 2), np.float32), p)).all()


@pytest.mark.parametrize("shape, rank", [((3, 90, 70), 70), ((40, 130), 5), ((300, 2), 1)])
def test_svd_gives_orthonormal_vectors_whatever_the_rank(shape, rank):
    factors = torch.randint(-3, 4, (*shape[:-1], rank)), torch.randint(-3, 4, (rank, shape[-1]))
    x = (factors[0] @ factors[1]).float()
    results = ops.svd(x, True)
    assert_near(results[:1], [torch.linalg.svdvals(x.double())], 1e-7)
    sigma, u, v = (torch.from_dlpack(each).double() for each in results)
    count = sigma.shape[-1]
    assert_near([u[..., :count] * sigma[..., None, :] @ v[..., :count].mT], [x.double()], 3e-7)
    for vectors in (u, v):
        identity = torch.eye(vectors.shape[-1]).double().expand_as(vectors)
        assert_near([vectors.mT @ vectors], [identity], 2e-7)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
def test_svd_of_a_matrix_that_is_not_finite_is_nan(flaw):
    x = np.stack([np.eye(3), np.eye(3)]).astype(np.float32)
    x[0, 0, 1] = flaw
    np.testing.assert_array_equal(ops.svd(x)[0], [[np.nan] * 3, [1] * 3])


def test_the_gradient_of_fast_gelu_is_autograds():
    x = torch.linspace(-60, 60, 1001)
    leaf = x.double().requires_grad_()
    y = leaf * torch.sigmoid(1.702 * leaf)
    actual = ops.fast_gelu(x), ops.fast_gelu_backward(torch.ones_like(x), x)
    assert_near(actual, (y, *torch.autograd.grad(y.sum(), leaf)), 1e-7)


def test_an_empty_offset_of_a_quantised_product_is_no_offset():
    x, empty = np.full((2, 2), 3, np.int8), np.empty(0, np.float16)
    scales = np.array([0.5, 2], np.float32)
    product = ops.quant_matmul_v5(x, x, None, scales, x1_offset=empty, y_offset=empty)
    np.testing.assert_array_equal(product, [[9, 36], [9, 36]])
