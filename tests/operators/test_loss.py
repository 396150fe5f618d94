"""Losses and optimizer steps against PyTorch, where OpInfo has no samples."""

import numpy as np
import pytest
from support import assert_same

import aclnn_py as acl

torch = pytest.importorskip("torch")
functional = torch.nn.functional
ops = acl.ops


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected.detach(), rtol=1e-5, atol=1e-6)


def test_the_gradient_for_a_target():
    x, weight, positive = torch.randn(4, 3), torch.rand(4, 3), torch.rand(3)
    target = torch.rand(4, 3, requires_grad=True)
    functional.binary_cross_entropy_with_logits(x, target, weight, pos_weight=positive).backward()
    ours = ops.binary_cross_entropy_with_logits_target_backward(
        torch.ones(()), x, target.detach(), weight, positive, 1
    )
    assert_close(ours, target.grad)


def test_the_gradient_of_a_soft_margin():
    x, target = torch.randn(4, 3, requires_grad=True), torch.randn(4, 3).sign()
    functional.soft_margin_loss(x, target).backward()
    assert_close(ops.soft_margin_loss_backward(torch.ones(()), x.detach(), target, 1), x.grad)


def test_backprop_is_the_gradient_where_labels_sum_to_1():
    x, labels = torch.randn(4, 9, requires_grad=True), torch.randn(4, 9).softmax(1)
    expected = functional.cross_entropy(x, labels, reduction="none")
    expected.sum().backward()
    loss, backprop = ops.softmax_cross_entropy_with_logits(x.detach(), labels)
    assert_close(loss, expected)
    assert_close(backprop, x.grad)


def test_a_mean_of_halves_does_not_overflow_on_the_way():
    x = np.zeros(100_000, np.float16)
    x[:3125] = 1024
    assert_same(ops.mse_loss(x, np.zeros_like(x)), 32768)


def test_nll_loss_does_not_copy_the_scores():
    scores = np.zeros((50_000, 4), np.float16).T
    assert ops.nll_loss.plan(scores, np.arange(4), None).workspace_size < 1000


@pytest.mark.parametrize("zero_infinity", [False, True])
def test_ctc_with_padding_repeats_and_an_impossible_target(zero_infinity):
    logs = torch.randn(6, 4, 5, dtype=torch.float64).log_softmax(2).requires_grad_()
    targets = torch.tensor([[1, 1, 2], [3, -1, 99], [2, 2, 2], [-1, -1, -1]])
    arguments = targets, [6, 4, 4, 5], [3, 1, 3, 0]
    expected = functional.ctc_loss(logs, *arguments, reduction="none")
    functional.ctc_loss(logs, *arguments, 0, "sum", zero_infinity).backward()
    saved = ops.ctc_loss(logs.detach(), *arguments, 0, zero_infinity)
    assert_close(saved[0], expected)
    ours = ops.ctc_loss_backward(np.ones(4), logs.detach(), *arguments, *saved, 0, zero_infinity)
    assert_close(ours, logs.grad)


@pytest.mark.parametrize("amsgrad", [False, True])
@pytest.mark.parametrize("maximize", [False, True])
def test_adam_w_follows_pytorch(amsgrad, maximize):
    theirs = torch.randn(50, requires_grad=True)
    optimizer = torch.optim.AdamW([theirs], 0.01, (0.9, 0.5), amsgrad=amsgrad, maximize=maximize)
    state = [theirs.detach().clone(), *torch.zeros(3, 50)]
    for done in range(10):
        theirs.grad = torch.randn(50)
        settings = 0.01, 0.9, 0.5, 0.01, 1e-8, amsgrad, maximize
        ops.apply_adamw_v2(*state, theirs.grad, np.array(done), *settings)
        optimizer.step()
    assert_close(state[0], theirs)


def test_nll_loss_of_more_samples_than_a_tile():
    x, weight = torch.randn(1300, 7, requires_grad=True), torch.rand(7)
    labels = torch.randint(7, (1300,))
    expected = functional.nll_loss(x, labels, weight, ignore_index=3, reduction="none")
    dy = torch.randn(1300)
    losses, total = ops.nll_loss(x.detach(), labels, weight, 0, 3)
    assert_close(losses, expected)
    dx = ops.nll_loss_backward(dy, x.detach(), labels, weight, 0, 3, total)
    assert_close(dx, torch.autograd.grad(expected, x, dy)[0])


def test_a_steep_cross_entropy_keeps_the_bits_of_a_subnormal_gradient():
    grad, x, target = np.float32(1e-44), np.full(5, 1e-10, np.float32), np.ones(5, np.float32)
    actual = acl.ops.binary_cross_entropy_backward(np.array(grad), x, target, None, 1)
    np.testing.assert_allclose(actual, -float(grad) / 5 * 1e10, 1e-6)


def test_ctc_with_many_states_and_classes(isa):
    logs = torch.randn(200, 2, 150, dtype=torch.float64).log_softmax(2).requires_grad_()
    arguments = torch.randint(1, 5, (2, 70)), [200, 170], [70, 64]
    expected = functional.ctc_loss(logs, *arguments, reduction="none")
    expected.sum().backward()
    saved = ops.ctc_loss(logs.detach(), *arguments)
    np.testing.assert_allclose(saved[0], expected.detach(), rtol=1e-14)
    ours = ops.ctc_loss_backward(np.ones(2), logs.detach(), *arguments, *saved, 0, False)
    np.testing.assert_allclose(ours, logs.grad, rtol=0, atol=1e-11)


def test_the_gradient_of_a_cross_entropy_holds_over_the_range_of_float32(isa):
    logs = np.append(np.linspace(-110, 88, 200_000), [-np.inf, -1e30, 0]).astype(np.float32)
    target = np.array([len(logs) - 1])
    ours = ops.cross_entropy_loss_grad(np.ones(1, np.float32), logs[None], target)
    expected = np.exp(logs[:-1].astype(np.float64)).astype(np.float32)
    np.testing.assert_array_max_ulp(np.asarray(ours)[0, :-1], expected, 1)
