import torch
from harness import counterpart, require

from aclnn_py import ops

SDPA = "nn.functional.scaled_dot_product_attention"


def with_small_scores(sample):
    """The samples' scores reach 100, where float32's rounding of a score alone exceeds the
    tolerance. Whether two results agreed would depend on each CPU's order of summation."""
    sample.input, sample.args = sample.input / 8, tuple(each / 8 for each in sample.args)
    return sample


def arguments(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, enable_gqa=False):
    """As torch_npu passes them, but that an added mask goes in as pse."""
    require(dropout_p == 0 and query.dim() == key.dim() == value.dim() == 4)
    require(enable_gqa or query.shape[:2] == key.shape[:2])
    require(attn_mask is None or not is_causal)
    scale = query.shape[-1] ** -0.5
    scores = (*query.shape[:3], key.shape[2])
    hidden = ~torch.ones(scores[2:], dtype=bool).tril() if is_causal else None
    if attn_mask is not None:
        require(attn_mask.dtype == torch.bool or attn_mask.dtype == query.dtype)
        require(torch.broadcast_shapes(attn_mask.shape, scores) == scores)
        is_bool = attn_mask.dtype == torch.bool
        require(is_bool or ((attn_mask == 0) | attn_mask.isinf()).all() or scale in (0.25, 0.5))
        hidden = ~attn_mask.expand(scores) if is_bool else None
    added = None if attn_mask is None or hidden is not None else attn_mask.expand(scores) / scale
    named = {"pse": added, "atten_mask": hidden, "scale_value": scale}
    return named | {"head_num": query.shape[1], "input_layout": "BNSD"}


@counterpart(SDPA, prepare=with_small_scores)
def _(query, key, value, **options):
    return ops.flash_attention_score(query, key, value, **arguments(query, key, value, **options))[
        3
    ]


@counterpart(SDPA, prepare=with_small_scores)
def _(query, key, value, **options):
    named = arguments(query, key, value, **options)
    require(named["pse"] is None)
    return ops.prompt_flash_attention_v3(
        query,
        key,
        value,
        atten_mask=named["atten_mask"],
        num_heads=query.shape[1],
        num_key_value_heads=key.shape[1],
        scale_value=named["scale_value"],
        input_layout="BNSD",
    )


@counterpart(SDPA, form="gradient", prepare=with_small_scores)
def _(grad, _out, query, key, value, **options):
    require(query.dtype == torch.float32)  # in 16 bits, the saved output is too coarse
    named = arguments(query, key, value, **options)
    peak, total, _, out = ops.flash_attention_score(query, key, value, **named)
    saved = {"softmax_max": peak, "softmax_sum": total, "attention_in": out}
    return ops.flash_attention_score_grad(query, key, value, grad, **saved, **named)[:3]
