"""Fused operators against PyTorch, and what their generated cases cannot show."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import aclnn_py as acl
from aclnn_py import ops


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def assert_close(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(np.asarray(mine), other.detach().numpy(), rtol=1e-5, atol=1e-5)


def with_gradients(function, *inputs):
    """The result, a random gradient of it, and the gradients of the inputs."""
    leaves = [each.clone().requires_grad_() for each in inputs]
    result = function(*leaves)
    grad = torch.randn_like(result)
    return result, grad, torch.autograd.grad(result, leaves, grad)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0.0, 0.2])
def test_cross_entropy_is_pytorchs(reduction, smoothing):
    x, target, weight = torch.randn(4, 7), torch.tensor([1, -100, 4, 0]), torch.rand(7)
    options = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    expected, grad, grads = with_gradients(
        lambda x: functional.cross_entropy(x, target, **options).reshape(-1), x
    )
    loss, logs, *_ = ops.cross_entropy_loss(x, target, **options)
    ours = ops.cross_entropy_loss_grad(grad, logs, target, **options)
    assert_close([loss, ours], [expected, *grads])


def test_group_norm_swish_is_pytorchs():
    def swished(x, gamma, beta):
        norm = functional.group_norm(x, 2, gamma, beta)
        return norm * torch.sigmoid(1.5 * norm)

    inputs = torch.randn(2, 6, 5), torch.randn(6), torch.randn(6)
    expected, grad, grads = with_gradients(swished, *inputs)
    out, mean, rstd = ops.group_norm_swish(*inputs, 2, swish_scale=1.5)
    ours = ops.group_norm_swish_grad(grad, mean, rstd, *inputs, 2, swish_scale=1.5)
    assert_close([out, *ours], [expected, *grads])


@pytest.mark.parametrize("includes_self", [True, False])
@pytest.mark.parametrize(
    ("code", "name"), list(enumerate(["sum", "prod", "amax", "amin", "mean"], 1))
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
def test_scatter_reduce_is_pytorchs(dtype, code, name, includes_self):
    x, source = (torch.randn(2, 4) * 9).to(dtype), (torch.randn(2, 3) * 9).to(dtype)
    index = torch.tensor([[0, 1, 0], [2, 2, 2]])
    expected = x.scatter_reduce(1, index, source, name, include_self=includes_self)
    assert_close([ops.scatter_reduce(x, 1, index, source, code, includes_self)], [expected])


def test_gradients_of_repeats_and_windows_are_pytorchs():
    x, repeats = torch.randn(3, 7, 2), torch.tensor([2, 0, 3])
    _, grad, expected = with_gradients(lambda x: x.repeat_interleave(repeats, 0), x)
    assert_close([ops.repeat_interleave_grad(grad, repeats, 0)], expected)
    _, grad, expected = with_gradients(lambda x: x.unfold(1, 3, 2), x)
    assert_close([ops.unfold_grad(grad, list(x.shape), 1, 3, 2)], expected)


def test_indexing_and_rearranging_are_pytorchs():
    x, index, edges = torch.randn(3, 4), torch.tensor([0, 2, 0]), torch.tensor([-1.0, 0, 1])
    pairs = [
        (ops.index_add_v2(x, 0, index, x, 2), x.index_add(0, index, x, alpha=2)),
        (ops.gather_v3(x, 1, index), x.index_select(1, index)),
        (
            ops.bucketize(x.round(), edges, right=True),
            torch.bucketize(x.round(), edges, right=True),
        ),
        (ops.chunk_cat([x, edges], 0, 2), torch._chunk_cat([x, edges], 0, 2)),
        (ops.confusion_transpose(x, [1, 0], [2, 6], True), x.T.reshape(2, 6)),
        (ops.masked_scale(x, (x > 0).byte(), 1.5), 1.5 * x.relu()),
        (ops.square(x), x.square()),
    ]
    assert_close(*zip(*pairs, strict=True))


def test_splitting_heads_is_pytorchs():
    inputs = torch.randn(2, 3, 24), torch.randn(24), 2
    assert_close(
        ops.transform_bias_rescale_qkv(*inputs), torch._transform_bias_rescale_qkv(*inputs)
    )


def test_coalescing_is_pytorchs():
    coordinates, values = torch.tensor([[0, 1], [2, 1], [0, 1], [1, 0]]), torch.randn(4, 3)
    distinct, places = (coordinates @ torch.tensor([2, 1])).unique(return_inverse=True)
    expected = torch.sparse_coo_tensor(coordinates.T, values, check_invariants=True).coalesce()
    ours = ops.coalesce_sparse(distinct.int(), places.int(), coordinates.int(), values)
    assert_close(ours, [expected.indices().T, expected.values()])


@pytest.mark.parametrize("nesterov", [False, True])
def test_sgd_is_pytorchs(nesterov):
    theirs = torch.randn(5, requires_grad=True)
    ours, buffer = acl.tensor(theirs.detach().clone()), acl.tensor(torch.zeros(5))
    options = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.2, "nesterov": nesterov}
    options |= {"dampening": 0.0 if nesterov else 0.3, "maximize": not nesterov}
    optimizer = torch.optim.SGD([theirs], **options)
    for step in range(3):
        theirs.grad = torch.randn(5)
        ops.fused_sgd(
            [ours], [acl.tensor(theirs.grad)], [buffer], None, **options, is_first_step=step == 0
        )
        optimizer.step()
    assert_close([ours], [theirs])


def test_attention_draws_the_mask_of_dropout_gen_mask_from_its_seed():
    *inputs, dy = torch.randn(4, 2, 2, 8, 8)
    mask = ops.dropout_gen_mask([2, 2, 8, 8], 0.25, seed=7, offset=4)
    results = []
    for source in [{"seed": 7, "offset": 4}, {"drop_mask": mask}, {"seed": 8, "offset": 4}]:
        options = {"keep_prob": 0.75, "head_num": 2, "input_layout": "BNSD"} | source
        peak, total, *_, out = ops.flash_attention_score_v4(*inputs, **options)
        saved = {"softmax_max": peak, "softmax_sum": total, "attention_in": out}
        grads = ops.flash_attention_score_grad_v4(*inputs, dy, **options | saved)
        results.append(np.stack([np.asarray(each) for each in (out, *grads[:3])]))
    np.testing.assert_array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])


def test_the_workspace_of_a_cache_write_follows_the_tokens():
    def workspace(blocks):
        cache = acl.tensor(np.zeros((blocks, 16, 1, 8), np.float32))
        key, slots = np.ones((2, 1, 8), np.float32), np.array([0, 5], np.int32)
        return ops.scatter_pa_cache.plan(key, cache, slots).workspace_size

    assert workspace(1000) == workspace(1)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("uniform", (0, 1)), ("normal", (0, 1)), ("random", (0, 99)), ("random_without_from_to", ())],
)
def test_a_seed_in_a_tensor_fills_as_the_same_seed_in_a_number(name, settings):
    plain, stored = np.zeros((2, 300), np.float32)
    getattr(ops, f"inplace_{name}")(plain, *settings, 7, 12)
    getattr(ops, f"inplace_{name}_tensor")(stored, *settings, np.array([7]), np.array([8]), 4)
    assert plain.any()
    np.testing.assert_array_equal(stored, plain)


def test_a_seed_in_a_tensor_draws_the_same_samples_and_mask():
    weights, state = np.ones(50, np.float32), (np.array([7]), np.array([8]), 4)
    samples = ops.multinomial_tensor(weights, 9, True, *state)
    np.testing.assert_array_equal(samples, ops.multinomial(weights, 9, True, 7, 12))
    mask = ops.dropout_gen_mask_v2_tensor([300], 0.5, *state, "f32")
    np.testing.assert_array_equal(mask, np.asarray(ops.dropout_gen_mask([300], 0.5, 7, 12)))
