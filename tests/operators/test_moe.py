"""Whole layers of experts, held to the same layers in plain PyTorch."""

import numpy as np
import pytest
import torch

import aclnn_py as acl
from aclnn_py import ops

TOKENS, WIDTH, EXPERTS, K = 11, 16, 6, 2


def drawn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


X, LOGITS = drawn(TOKENS, WIDTH), drawn(TOKENS, EXPERTS)
WEIGHTS, GRAD = drawn(EXPERTS, WIDTH, WIDTH) / 4, drawn(1, TOKENS, WIDTH)[0]
SHARES, CHOSEN = LOGITS.softmax(1).topk(K)


def close(actual, expected, tolerance=1e-5):
    torch.testing.assert_close(torch.as_tensor(actual), expected, rtol=tolerance, atol=tolerance)


def layer(shares=SHARES):
    return torch.einsum("tk,ti,tkio->to", shares, X, WEIGHTS[CHOSEN])


def experts_of(rows, groups, form=0, weights=WEIGHTS, **more):
    return ops.grouped_matmul_v5(
        [rows],
        [weights],
        group_list=groups,
        split_item=3,
        group_type=0,
        group_list_type=form,
        **more,
    )[0][0]


def test_the_first_routing_operators_make_a_layer():
    shares, experts, numbers = ops.moe_gating_top_k_softmax(LOGITS, None, K)
    rows, places, owners = ops.moe_init_routing(X, numbers, experts, TOKENS)
    ends = torch.as_tensor(ops.moe_compute_expert_tokens(owners, EXPERTS)).long()
    close(
        ops.moe_finalize_routing(experts_of(rows, ends), None, None, None, shares, places), layer()
    )


def test_an_int8_layer_is_near_the_floating_point_one():
    steps = WEIGHTS.abs().amax(1) / 127
    codes = (WEIGHTS / steps[:, None]).round().to(torch.int8)
    rows, places, pairs, scales = ops.moe_init_routing_v3(
        X,
        CHOSEN.int(),
        expert_num=EXPERTS,
        expert_tokens_num_type=2,
        expert_tokens_num_flag=True,
        quant_mode=1,
    )
    results = experts_of(rows, pairs, 2, codes, scale=[steps], per_token_scale=[scales])
    tokens = ops.moe_finalize_routing_v2(
        results, places, scales_optional=SHARES.half(), drop_pad_mode=2
    )
    close(torch.as_tensor(tokens).float(), layer(), 0.02)


def test_an_expert_drops_its_last_tokens_past_its_capacity():
    rows, places, _, _ = ops.moe_init_routing_v3(
        X, CHOSEN.int(), expert_capacity=2, expert_num=EXPERTS, drop_pad_mode=1
    )
    queue = torch.nn.functional.one_hot(CHOSEN.flatten()).cumsum(0).gather(1, CHOSEN.view(-1, 1))
    results = torch.as_tensor(rows) @ WEIGHTS
    tokens = ops.moe_finalize_routing_v2(results, places, scales_optional=SHARES, drop_pad_mode=3)
    close(tokens, layer(SHARES * (queue.view(TOKENS, K) <= 2)))


def test_the_gates_gradient_is_autograds():
    leaf = LOGITS.clone().requires_grad_()
    options = {"norm_type": 1, "routed_scaling_factor": 2.5}
    shares, experts, scores = ops.moe_gating_top_k(LOGITS, None, K, out_flag=True, **options)
    top = leaf.sigmoid().topk(K).values
    expected = 2.5 * top / top.sum(1, keepdim=True)
    close(shares, expected)
    grad = drawn(TOKENS, K)
    close(
        ops.moe_gating_top_k_backward(scores, grad, experts, **options),
        *torch.autograd.grad(expected, leaf, grad),
    )


def test_the_gradients_of_a_permutation_and_its_inverse_are_autograds():
    x, shares = X.clone().requires_grad_(), SHARES.clone().requires_grad_()
    expected = torch.autograd.grad(x * shares.sum(1, keepdim=True), (x, shares), GRAD)
    rows, places = ops.moe_token_permute(X, CHOSEN)
    close(ops.moe_token_unpermute(rows, places, SHARES), X * SHARES.sum(1, keepdim=True))
    rows_grad, shares_grad = ops.moe_token_unpermute_grad(rows, GRAD, places, SHARES)
    close(ops.moe_token_permute_grad(rows_grad, places, K), expected[0])
    close(shares_grad, expected[1])


@pytest.mark.parametrize("is_padded", [False, True])
def test_the_gradients_of_routing_by_a_map_are_autograds(is_padded):
    chosen = torch.zeros(TOKENS, EXPERTS, dtype=torch.bool).scatter(1, CHOSEN, True)
    probs = LOGITS.softmax(1) * chosen
    x, leaf = X.clone().requires_grad_(), probs.clone().requires_grad_()
    result = x * (leaf if is_padded else leaf * chosen).sum(1, keepdim=True)
    expected = torch.autograd.grad(result, (x, leaf), GRAD)

    count, shape = TOKENS * (EXPERTS if is_padded else K), [TOKENS, WIDTH]
    rows, _, indices = ops.moe_token_permute_with_routing_map(X, chosen, None, count, is_padded)
    tokens, *saved, _ = ops.moe_token_unpermute_with_routing_map(
        rows, indices, chosen, probs, is_padded, shape
    )
    close(tokens, result)
    rows_grad, probs_grad = ops.moe_token_unpermute_with_routing_map_grad(
        GRAD, *(saved if is_padded else [indices] * 2), chosen, rows, probs, is_padded, shape
    )
    x_grad, _ = ops.moe_token_permute_with_routing_map_grad(
        rows_grad, None, indices, chosen, EXPERTS, TOKENS, is_padded
    )
    close(x_grad, expected[0])
    close(probs_grad, expected[1])


def test_tokens_from_two_ranks_are_put_in_the_order_of_their_experts():
    tokens = np.arange(6, dtype=np.int8)[:, None]
    moved, _, sources, counts = ops.moe_re_routing(tokens, np.array([[1, 2], [2, 1]], np.int32))
    assert moved.ravel().tolist() == sources.tolist() == [0, 3, 4, 1, 2, 5]
    assert counts.tolist() == [3, 3]


@pytest.mark.parametrize(("experts", "rules"), [(2048, []), (2049, ["may-fail-on-device"])])
def test_a_gate_past_the_manuals_limit_runs_and_is_reported(experts, rules):
    acl.clear_findings()
    _, chosen, _ = ops.moe_gating_top_k(np.arange(experts, dtype=np.float32)[None], None, 1)
    assert chosen.tolist() == [[experts - 1]]
    assert [finding.rule for finding in acl.findings()] == rules
    assert all("npu_moe_gating_top_k" in finding.message for finding in acl.findings())
    acl.clear_findings()
