"""What the generated cases of attention cannot show."""

import numpy as np
import pytest
import torch
from support import refused

import aclnn_py as acl
from aclnn_py import ops

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float16):
    return RNG.standard_normal(shape).astype(dtype)


def sdpa(query, key, value, **options):
    wide = [torch.from_numpy(x).double() for x in (query, key, value)]
    return torch.nn.functional.scaled_dot_product_attention(*wide, **options).numpy()


def infer(query, key, value, **options):
    named = {"num_heads": query.shape[1], "input_layout": "BNSD", "scale_value": 0.25} | options
    return ops.fused_infer_attention_score_v3(query, [key], [value], **named)[0]


def test_packed_lengths_that_stop_short_of_the_query_are_refused():
    x = normal(8, 2, 16)
    with refused("sequence-length") as caught:
        infer(x, x, x, input_layout="TND", actual_seq_lengths=[2, 5], actual_seq_lengths_kv=[2, 8])
    assert "actualSeqLengths[1] is 5" in str(caught.value)


def test_nine_key_lengths_for_sixteen_batches_are_refused():
    x = normal(16, 1, 4, 16)
    with refused("array-length") as caught:
        infer(x, x, x, actual_seq_lengths_kv=[4] * 9)
    assert "expected 1 or at least 16" in str(caught.value)


@pytest.mark.parametrize("mode", [0, 1])
def test_rotating_a_strided_view_onto_itself_reads_the_old_values(mode):
    view = normal(1, 3, 2, 12, dtype=np.float32)[..., :8]
    cos, sin = normal(2, 1, 3, 1, 8, dtype=np.float32)
    expected = ops.rotary_position_embedding(view.copy(), cos, sin, mode)
    ops.rotary_position_embedding(view, cos, sin, mode, y_out=view)
    np.testing.assert_array_equal(view, expected)


def test_a_mask_of_infinities_can_come_as_a_bias_that_repeats_over_heads():
    query, key, value = normal(1, 4, 5, 16), normal(1, 2, 300, 16), normal(1, 2, 300, 16)
    bias = np.where(np.tri(5, 300, 3), 0, -np.inf).astype(np.float16)
    expected = sdpa(
        query, key, value, attn_mask=torch.from_numpy(bias).double(), scale=0.25, enable_gqa=True
    )
    key[:, :, 8:] = value[:, :, 8:] = np.nan  # a cache's unused end may hold anything
    bias = np.broadcast_to(bias, (1, 4, 5, 300))
    out = infer(query, key, value, pse_shift=bias, num_key_value_heads=2)
    np.testing.assert_allclose(out, expected, rtol=1e-3, atol=1e-5)


def test_a_nan_in_a_key_that_is_seen_reaches_only_the_rows_that_see_it():
    query, key, value = normal(3, 1, 1, 4, 8)
    key[0, 0, 2, 0] = np.nan
    out = infer(query, key, value, atten_mask=~np.tri(4, dtype=bool))
    assert np.isnan(out).all(-1).ravel().tolist() == [False, False, True, True]


def test_scores_past_the_range_of_float16_do_not_overflow():
    query, key, value = normal(1, 1, 3, 8) * 300, normal(1, 1, 600, 8) * 300, normal(1, 1, 600, 8)
    np.testing.assert_allclose(infer(query, key, value), sdpa(query, key, value, scale=0.25), 2e-3)


def workspace_sizes(length):
    x = np.broadcast_to(np.float32(0), (1, 2, length, 64))
    named = {"head_num": 2, "input_layout": "BNSD"}
    statistics = acl.empty((1, 2, length, 8), np.float32)
    saved = {"softmax_max": statistics, "softmax_sum": statistics, "attention_in": x}
    return np.array(
        [
            ops.flash_attention_score.plan(x, x, x, **named).workspace_size,
            ops.flash_attention_score_grad.plan(x, x, x, x, **saved, **named).workspace_size,
        ]
    )


def test_the_workspace_does_not_grow_with_the_product_of_the_lengths():
    short, long = workspace_sizes(2**13), workspace_sizes(2**17)
    assert long[0] == short[0]
    assert long[1] <= 16 * short[1]


def forward_and_backward(query, key, value, dy, **named):
    peak, total, _, out = ops.flash_attention_score(query, key, value, **named)
    saved = {"softmax_max": peak, "softmax_sum": total, "attention_in": out}
    return [out, *ops.flash_attention_score_grad(query, key, value, dy, **saved, **named)]


def test_gradients_with_a_bias_a_mask_and_dropout_agree_with_autograd_on_any_thread_count():
    shapes = [(2, 4, 150, 16), (2, 2, 300, 16), (2, 2, 300, 8), (1, 4, 150, 300)]
    inputs = [normal(*shape, dtype=np.float32) for shape in shapes]
    dy, kept = normal(2, 4, 150, 8, dtype=np.float32), RNG.random((2, 4, 150, 300)) < 0.8
    hidden = ~np.tri(150, 300, 150, bool)

    q, k, v, pse = leaves = [torch.tensor(x, dtype=float, requires_grad=True) for x in inputs]
    scores = (q @ k.repeat_interleave(2, 1).mT + pse) / 4
    shares = scores.masked_fill(torch.from_numpy(hidden), -np.inf).softmax(-1)
    out = shares * torch.from_numpy(kept) / 0.8 @ v.repeat_interleave(2, 1)
    expected = [out.detach(), *torch.autograd.grad(out, leaves, torch.from_numpy(dy).double())]

    named = {"pse": inputs[3], "atten_mask": hidden, "scale_value": 0.25, "keep_prob": 0.8}
    named |= {"drop_mask": np.packbits(kept, bitorder="little"), "head_num": 4}
    runs = []
    for threads in (1, 3):
        with acl.configure(threads=threads):
            runs.append(forward_and_backward(*inputs[:3], dy, input_layout="BNSD", **named))
    for alone, shared, right in zip(*runs, expected, strict=True):
        np.testing.assert_array_equal(alone, shared)
        np.testing.assert_allclose(alone, right, rtol=1e-4, atol=2e-6)


def test_an_option_that_is_left_out_is_refused_by_name():
    x = normal(1, 1, 2, 8)
    with refused("option-unsupported") as caught:
        infer(x, x, x, kv_padding_size=np.int64([1]))
    assert "kvPaddingSize" in str(caught.value)


def test_an_int8_output_is_pytorchs_result_scaled_by_channel_and_rounded():
    query, key, value = normal(2, 3, 5, 8), normal(2, 3, 7, 8), normal(2, 3, 7, 8)
    scale, offset = 90 * normal(1, 3, 1, 8, dtype=np.float32), normal(1, 3, 1, 8, dtype=np.float32)
    codes = np.asarray(infer(query, key, value, quant_scale2=scale, quant_offset2=offset))
    exact = sdpa(query, key, value, scale=0.25) * scale + offset
    assert codes.dtype == np.int8
    np.testing.assert_allclose(codes, exact.clip(-128, 127), rtol=0, atol=0.501)


def test_the_mean_of_many_equal_values_does_not_drift():
    query, key = np.zeros((1, 1, 70, 8), np.float32), np.ones((1, 1, 256, 8), np.float32)
    row = np.linspace(1, 2, 64, endpoint=False, dtype=np.float32) * np.float32(1 + 1e-3)
    value = np.tile(row, (1, 1, 256, 1))
    out = ops.flash_attention_score(query, key, value, head_num=1, input_layout="BNSD")[-1]
    np.testing.assert_array_max_ulp(np.asarray(out), value[:, :, :70], 20)
