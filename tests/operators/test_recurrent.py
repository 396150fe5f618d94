"""Sizes that reach threads and BLAS, and gradients against autograd."""

import pytest
import torch
from support import assert_share_of_largest
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import aclnn_py as acl
from aclnn_py import ops


@pytest.fixture(params=[1, 3], autouse=True)
def threads(request):
    torch.manual_seed(0)
    with acl.configure(threads=request.param):
        yield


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
    assert_share_of_largest(results[:3], (output, *finals), 1e-6)
    *of_inputs, of_params = ops.lstm_backward(x, hx, params, *grads, *results[3:], *options)
    expected = torch.autograd.grad((output, *finals), [*leaves, *model.parameters()], grads)
    assert_share_of_largest([*of_inputs, *of_params], expected, 2e-6)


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
    assert_share_of_largest(results[:3], outputs, 1e-6)
    *of_inputs, of_params = ops.lstm_backward(rows, hx, params, *grads, *results[3:], *options)
    assert_share_of_largest(
        [*of_inputs, *of_params], [expected[0].flatten(0, 1), *expected[1:]], 2e-6
    )


def test_an_lstm_cell_and_its_gradients_are_pytorchs():
    sums, bias, cx = torch.randn(50, 240), torch.randn(240), torch.randn(50, 60)
    leaves = [each.double().requires_grad_() for each in (sums, cx, bias)]
    weights = torch.eye(240).double(), torch.zeros(240, 60).double()
    states = torch.lstm_cell(leaves[0], (leaves[1], leaves[1]), *weights, leaves[2])
    grads = tuple(torch.randn(2, 50, 60))

    hy, cy, gates = ops.thnn_fused_lstm_cell(sums, torch.zeros_like(sums), cx, bias)
    assert_share_of_largest((hy, cy), states, 3e-7)
    actual = ops.thnn_fused_lstm_cell_backward(*grads, cx, cy, gates, True)
    assert_share_of_largest(actual, torch.autograd.grad(states, leaves, grads), 1e-6)


def test_the_gates_of_a_cell_hold_over_the_range_of_float32(isa):
    sizes = torch.cat([torch.logspace(-44, 38, 3000), torch.linspace(0, 110, 3000)])
    sums = torch.cat([sizes, -sizes, torch.tensor([torch.inf, -torch.inf, torch.nan])])
    gates = sums.repeat(1, 4)
    opened = ops.thnn_fused_lstm_cell(gates, torch.zeros_like(gates), torch.zeros(1, len(sums)))[2]
    sigmoid, tanh = sums.double().sigmoid(), sums.double().tanh()
    expected = torch.cat([sigmoid, sigmoid, tanh, sigmoid]).float()
    torch.testing.assert_close(
        torch.from_dlpack(opened)[0], expected, rtol=2**-23, atol=2**-149, equal_nan=True
    )
