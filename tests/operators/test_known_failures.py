"""What devices were seen to do: we agree, or run the call and say that a device may not."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import torch
from support import HALVES, bfloat16, refused

import aclnn_py as acl
from aclnn_py._spec.catalog import installed_catalog

ops, lib, ffi = acl.ops, acl.lib, acl.ffi
CATALOG = installed_catalog()


def half(*shape):
    return np.ones(shape, np.float16)


def single(*shape):
    return np.ones(shape, np.float32)


def drawn(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def reported():
    """The entries that findings have quoted since the last time."""
    messages = [found.message for found in acl.findings() if found.rule == "may-fail-on-device"]
    acl.clear_findings()
    return {
        name
        for name, failure in CATALOG.known_failures.items()
        for message in messages
        if message.endswith(f"{failure.summary} Source: {CATALOG.title_of(failure.source)}.")
    }


@contextmanager
def observed(rule):
    with refused(rule) as caught:
        yield
    assert "This is observed: it rests on " in str(caught.value)


def train(q, k=None, v=None, **options):
    k = q if k is None else k
    v = k if v is None else v
    return ops.flash_attention_score.plan(
        q, k, v, head_num=q.shape[1], input_layout="BNSD", **options
    )


def infer(q, k=None, layout="BNSD", **options):
    k = q if k is None else k
    heads = {"num_heads": q.shape[1], "num_key_value_heads": k.shape[1]}
    return ops.fused_infer_attention_score_v3.plan(
        q, [k], [k], input_layout=layout, **heads, **options
    )


def packed(q, is_causal=True):
    lengths = {"actual_seq_lengths": [len(q)], "actual_seq_lengths_kv": [len(q)]}
    causal = {"atten_mask": ~np.tri(2048, dtype=bool), "sparse_mode": 3} if is_causal else {}
    return infer(q, layout="TND", **lengths, **causal)


def paged(q, cache, **options):
    pages, _, size, _ = cache.shape
    table = np.arange(pages, dtype=np.int32)[None]
    return infer(
        q,
        cache,
        block_table=table,
        block_size=size,
        actual_seq_lengths_kv=[pages * size],
        **options,
    )


def rotate(*shape, operator=ops.rotary_position_embedding, more=()):
    angles = half(1, 1, *shape[2:])
    return operator.plan(half(*shape), angles, angles, *more)


def rotate_in_place(heads, channels):
    angles = half(1, 1, 1, channels)
    return ops.apply_rotary_pos_emb_v2.plan(
        half(1, 1, heads, channels), half(1, 1, 8, channels), angles, angles
    )


def varlen(count):
    ends, q = list(range(1, count + 1)), half(count, 1, 16)
    return ops.flash_attention_var_len_score.plan(
        q, q, q, actual_seq_q_len=ends, actual_seq_kv_len=ends
    )


def delta_rule(channels):
    q, state = np.ones((1, 1, channels), bfloat16), np.ones((1, 1, channels, channels), bfloat16)
    return ops.recurrent_gated_delta_rule.plan(
        q, q, q, np.ones((1, 1), bfloat16), state, np.int32([1]), np.int32([0])
    )


def tagged(symbol, layout, shapes, *, between=(), after=(), outputs=1):
    """Phase 1 on FLOAT16 descriptors of one format, which Python would choose for itself."""
    memory, size, executor = acl.empty(256), ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    data = ffi.cast("void *", memory.address)
    with ExitStack() as stack:
        tensors = [
            lib.aclCreateTensor(
                shape, len(shape), lib.ACL_FLOAT16, ffi.NULL, 0, tag, [512], 1, data
            )
            for shape, tag in zip(shapes, layout, strict=True)
        ]
        for tensor in tensors:
            stack.callback(lib.aclDestroyTensor, tensor)
        arguments = [*tensors[:-outputs], *between, *tensors[-outputs:], *after]
        acl.check(getattr(lib, f"{symbol}GetWorkspaceSize")(*arguments, size, executor), 1)
        acl.check(lib.aclDestroyAclOpExecutor(executor[0]))


def batch_norm(tag):
    shapes = [[2, 3, 2, 2], *[[3]] * 4, [2, 3, 2, 2], [3], [3]]
    tagged(
        "aclnnBatchNorm",
        [tag, 2, 2, 2, 2, tag, 2, 2],
        shapes,
        between=(False, 0.1, 1e-5),
        outputs=3,
    )


def blocked_product(columns):
    shapes = [[2, 16], [16, columns], [2, columns]]
    tagged("aclnnMm", [2, lib.ACL_FORMAT_FRACTAL_NZ, 2], shapes, after=[0])


def prompt(operator, batches, as_list):
    q = half(batches, 1, 16)
    return operator.plan(q, [q] if as_list else q, [q] if as_list else q)


def rotate_a_slice(is_in_place):
    def view():
        return acl.tensor(drawn(1, 3, 2, 16))[..., :8]

    x, angles = view(), drawn(1, 3, 1, 8)
    expected = ops.rotary_position_embedding(x.numpy(), angles, angles)
    out = ops.rotary_position_embedding(x, angles, angles, y_out=x if is_in_place else view())
    np.testing.assert_array_equal(out.numpy(), expected)


def on_chip(operator, *arguments):
    def call(soc):
        with acl.configure(soc=soc):
            operator.plan(*arguments)

    return call


def route(tokens):
    x, indices = (acl.empty((tokens, 1), dtype) for dtype in (np.float16, np.int32))
    ops.moe_init_routing.plan(x, indices, indices, 1)


Q, CACHE = half(1, 2, 1, 16), half(5, 2, 128, 16)
# For each entry: a call, an argument for which it is reported, and one just short of that.
EDGES = {
    "equal-infinities": (lambda x: ops.log_add_exp(x, x), half(300) * np.inf, half(300)),
    "long-list": (lambda n: ops.foreach_sqrt([single(1)] * n), 51, 50),
    "long-list-by-analogy": (lambda n: ops.foreach_abs([single(1)] * n), 51, 50),
    "sliced-negation": (ops.neg, single(2, 3, 8)[..., 4:], single(2, 3, 8).swapaxes(0, 1)),
    "sliced-members": (lambda x: ops.cat([x, x], 1), single(2, 8)[:, 4:], single(4, 8)[2:]),
    "stepped-view": (ops.silu, single(4, 8)[:, ::2], single(4, 8)[:, 4:]),
    "swapped-batch-axes": (
        lambda x: ops.matmul(x, single(3, 2)),
        single(3, 3, 3).swapaxes(0, 1),
        single(3, 3, 3).swapaxes(1, 2),
    ),
    "float16-products": (lambda x: ops.mm(x, x, cube_math_type=2), single(2, 2), half(2, 2)),
    "thin-blocked-matrix": (blocked_product, 1, 2),
    "extreme-of-a-vector": (lambda x: ops.amax(x, [-1]), single(4), single(1, 4)),
    "untagged-batch": (batch_norm, lib.ACL_FORMAT_ND, lib.ACL_FORMAT_NCHW),
    "index-on-second-axis": (
        lambda first: ops.index(single(2, 3), [np.int64(first), np.int64([1])]),
        [],
        [0],
    ),
    "no-bias-sizes": (
        lambda sizes: ops.convolution_backward.plan(
            *[single(1, 1, 1)] * 3, sizes, output_mask=[True, True, False]
        ),
        [0],
        [1],
    ),
    "grouped-volumes": (
        lambda groups: ops.convolution(
            single(1, 4, 2, 2, 2), single(4, 4 // groups, 1, 1, 1), groups=groups
        ),
        2,
        4,
    ),
    "steep-shrinking": (lambda size: ops.upsample_linear1d(single(1, 9, 24000), [size]), 50, 51),
    "packed-head-size": (lambda size: packed(half(4, 2, size)), 256, 192),
    "packed-without-mask": (lambda is_causal: packed(half(4, 2, 64), is_causal), False, True),
    "paged-mask": (
        lambda shape: paged(Q, CACHE[: shape[-1] // 128], atten_mask=np.zeros(shape, bool)),
        (1, 512),
        (1, 1, 1, 512),
    ),
    "shared-shift": (lambda heads: paged(Q, CACHE, pse_shift=half(1, heads, 1, 640)), 1, 2),
    "rotary-heads-first": (lambda shape: rotate(*shape), (64, 32, 2, 72), (32, 32, 2, 64)),
    "rotary-all-heads": (lambda heads: rotate_in_place(heads, 128), 96, 64),
    "rotary-strided-in-place": (rotate_a_slice, True, False),
    "missing-on-310b": (on_chip(ops.mish, half(2)), "310B", "310P"),
    "failing-on-310b": (on_chip(ops.flip, half(2), [0]), "310B", "310P"),
    "failing-on-910a": (on_chip(ops.sinc, half(2)), "910A", "A2"),
    "repeats-on-910a": (on_chip(ops.repeat_interleave, half(2), np.int64([1, 2]), 3), "910A", "A2"),
    "training-attention-size": (lambda size: train(half(1, 1, 2, size)), 769, 768),
    "training-attention-values": (lambda size: train(Q, v=half(1, 2, 1, size)), 32, 16),
    "training-attention-sequences": (varlen, 2049, 2048),
    "training-attention-prefixes": (
        lambda n: train(
            half(n, 1, 2, 16),
            atten_mask=np.zeros((n, 1, 2, 2), bool),
            prefix=[1] * n,
            sparse_mode=5,
        ),
        33,
        32,
    ),
    "inference-attention-size": (lambda heads: infer(half(1, heads, 1, 16)), 257, 256),
    "inference-attention-unaligned": (lambda size: infer(half(129, 1, 2, size)), 8, 16),
    "inference-attention-groups": (
        lambda heads: infer(half(1, heads, 1, 16), half(1, 1, 1, 16)),
        65,
        64,
    ),
    "inference-attention-pages": (lambda size: paged(Q, half(1, 2, size, 16)), 8, 16),
    "decoding-length": (
        lambda keys: infer(half(1, 1, 1, 1), half(1, 1, keys, 1)),
        2**18 + 1,
        2**18,
    ),
    "decoding-on-310p": (lambda n: prompt(ops.incre_flash_attention_v4, n, True), 257, 256),
    "prompt-on-310p": (lambda n: prompt(ops.prompt_flash_attention_v3, n, False), 129, 128),
    "rotary-size": (lambda size: rotate(1, 1, 1, size), 896, 894),
    "rotary-gradient-size": (
        lambda n: rotate(
            n, 32, 1, 2, operator=ops.rotary_position_embedding_grad, more=[half(n, 32, 1, 2)]
        ),
        33,
        32,
    ),
    "rotary-in-place-size": (lambda size: rotate_in_place(1, size), 1026, 1024),
    "delta-rule-size": (delta_rule, 513, 512),
    "gelu-mul-size": (lambda size: ops.gelu_mul(half(2, size)), 1026, 1024),
    "short-norm-rows": (lambda size: ops.rms_norm(half(2, size), half(size)), 15, 16),
    "short-quantised-rows": (
        lambda n: ops.add_rms_norm_quant.plan(half(2, n), half(2, n), half(n), single(n)),
        31,
        32,
    ),
    "smoothing-groups": (
        lambda n: ops.dynamic_quant_v2.plan(half(n, 2), half(n, 2), np.int32(range(1, n + 1))),
        1025,
        1024,
    ),
    "routed-tokens": (route, 2**24, 2**24 - 1),
    "kept-logits": (
        lambda k: ops.apply_top_k_top_p(single(2, 1030), None, np.int32([1, k])),
        1025,
        1024,
    ),
    "empty-groups": (
        lambda eps: ops.group_norm_silu.plan(half(1, 2, 4), half(2), half(2), 1, eps),
        0.0,
        1e-5,
    ),
}


def test_every_condition_has_an_edge():
    assert EDGES.keys() == {name for name, f in CATALOG.known_failures.items() if f.when or f.watch}


@pytest.mark.parametrize("name", EDGES)
def test_an_input_is_reported_with_its_source_and_its_neighbour_is_not(name):
    call, doubtful, plain = EDGES[name]
    failure = CATALOG.known_failures[name]
    with acl.configure(soc=failure.socs[0] if failure.socs and "A2" not in failure.socs else "A2"):
        call(plain)
        assert reported() == set()
        call(doubtful)
        assert reported() == {name}
        if failure.when:
            with acl.configure(quirks="doubtful-calls-refused"), refused("doubtful-call"):
                call(doubtful)


def test_a_report_speaks_only_for_its_chips():
    with acl.configure(soc="310P"):
        ops.neg(single(2, 8)[:, 4:])
    assert reported() == set()


@pytest.mark.parametrize("dtype", HALVES)
def test_equal_infinities_are_seen_in_place_and_through_a_broadcast(dtype, schedule):
    x = acl.tensor(np.array([[1, -np.inf], [np.inf, 2]], dtype))
    ops.log_add_exp(x, np.array([-np.inf, np.inf], dtype)).numpy()
    assert reported() == set()
    ops.log_add_exp(x, np.array([-np.inf], dtype), out=x)
    assert x.numpy().tolist() == [[1, -np.inf], [np.inf, 2]]
    assert reported() == {"equal-infinities"}


def attention(q, k, v, added=None):
    q, k, v, added = (x if x is None else torch.tensor(np.float64(x)) for x in (q, k, v, added))
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, added, scale=1).numpy()


@pytest.mark.parametrize(
    ("option", "shape", "entries"),
    [
        ("atten_mask", (1, 640), {"paged-mask"}),
        ("atten_mask", (1, 1, 1, 640), {"paged-mask"}),
        ("pse_shift", (1, 1, 1, 640), {"shared-shift"}),
        ("pse_shift", (1, 2, 1, 640), set()),
    ],
)
def test_paged_decoding_honours_every_mask_and_shift(option, shape, entries):
    q, cache, given = drawn(1, 2, 1, 16), drawn(5, 2, 128, 16), drawn(*shape)
    added = np.where(given > 0, -np.inf, 0) if option == "atten_mask" else given
    out = paged(q, cache, **{option: given > 0 if option == "atten_mask" else given}).run()[0]
    keys = cache.swapaxes(0, 1).reshape(1, 2, 640, 16)
    np.testing.assert_allclose(out, attention(q, keys, keys, added), atol=4e-3)
    assert reported() == entries


@pytest.mark.parametrize("size", [64, 256])
def test_packed_attention_without_a_mask_is_no_plain_average(size):
    q = drawn(4, 2, size) / 8
    expected = attention(*[q.swapaxes(0, 1)] * 3).swapaxes(0, 1)
    np.testing.assert_allclose(packed(q, is_causal=False).run()[0], expected, atol=1e-3)


def test_true_drops_a_key_as_an_added_minus_infinity_does():
    q = drawn(1, 8, 128, 64, dtype=np.float32) / 8
    dropped = ~np.tri(128, dtype=bool) | (np.arange(128) >= 100)
    added = np.broadcast_to(np.where(dropped, -1e30, 0), (1, 8, 128, 128)).astype(np.float32)
    for options in ({"atten_mask": dropped}, {"pse": added}):
        out = train(q, **options).run()[-1]
        np.testing.assert_allclose(out, attention(q, q, q, added), atol=1e-5)


def test_a_line_shrunk_480_times_is_right():
    x = drawn(1, 9, 24000, dtype=np.float32)
    expected = torch.nn.functional.interpolate(torch.tensor(x), 50, mode="linear")
    np.testing.assert_allclose(ops.upsample_linear1d(x, [50]), expected, atol=1e-6)


def test_refusals_that_a_device_shares_say_so():
    with observed("shape-mismatch"):
        train(half(2, 3, 5, 16), atten_mask=np.zeros((2, 1, 1, 5), bool))
    with observed("broadcast"):
        ops.apply_rotary_pos_emb_v2(half(1, 4, 2, 8), half(1, 3, 2, 8), *[half(1, 2, 1, 8)] * 2)
    with observed("rank-mismatch"):
        ops.weight_quant_batch_matmul_v2(half(1, 2, 32), np.ones((32, 4), np.int8), half(4))
    with observed("shape-mismatch"):
        ops.cat([single(1, 2, 96), single(1, 2, 32)], 1)
    with observed("shape-mismatch"):
        ops.mm(single(2, 3), single(2, 3))
    with observed("padding-negative"):
        ops.reflection_pad1d(single(1, 4), [-1, 0])
    with observed("sequence-length"):
        infer(half(8, 1, 64), layout="TND", actual_seq_lengths=[5], actual_seq_lengths_kv=[8])


def test_group_norm_needs_its_statistics():
    with refused("null-argument", 161001):
        between = (1, 2, 4, 1, 1e-5)
        tagged(
            "aclnnGroupNorm",
            [2] * 4,
            [[1, 2, 4], [2], [2], [1, 2, 4]],
            between=between,
            after=[ffi.NULL] * 2,
        )


def test_a_quantised_product_ignores_an_empty_offset():
    a, b = (np.int8(drawn(16, 16 + n)[:, :16] * 4) for n in range(2))
    out = np.zeros((16, 16), np.int8)
    ops.quant_matmul_v5(a, b, None, single(16) / 8, x1_offset=np.int8([]), out=out)
    np.testing.assert_array_equal(out, np.rint(np.int32(a) @ b / 8).clip(-128, 127))


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize(
    ("call", "reference"),
    [
        (lambda x, keeps, out: ops.mean(x, [0, 1], keeps, np.float32, out=out), torch.mean),
        (lambda x, keeps, out: ops.reduce_sum(x, [], keeps, np.float32, out=out), torch.sum),
        (lambda x, keeps, out: ops.amax(x, [0, 1], keeps, out=out), torch.max),
        (lambda x, keeps, out: ops.amin(x, [0, 1], keeps, out=out), torch.min),
        (
            lambda x, keeps, out: ops.log_sum_exp(x, [0, 1], keeps, out=out),
            lambda x: x.logsumexp((0, 1)),
        ),
        (lambda x, keeps, out: ops.var_mean(x, [0, 1], 1, keeps, var_out=out), torch.var),
        (lambda x, keeps, out: ops.median(x, values_out=out), torch.median),
        (lambda x, keeps, out: ops.max_dim(x.ravel(), 0, keeps, out=out), torch.max),
    ],
)
def test_a_full_reduction_may_fill_a_vector_of_one(call, reference, keeps):
    x, out = drawn(3, 5, dtype=np.float32), single(1)
    call(x, keeps, out)
    np.testing.assert_allclose(out, [reference(torch.tensor(x))], rtol=1e-5)
    with refused("shape-mismatch"):
        call(x, keeps, single(2))


@pytest.mark.parametrize("takes_graphs", [False, True])
def test_streams_run_out_and_come_back(takes_graphs):
    handle, taken = ffi.new("void **"), []
    destroy = lib.aclmdlRIDestroy if takes_graphs else lib.aclrtDestroyStream
    with acl.Device():
        acl.check(lib.aclrtCreateStream(handle))
        stream = handle[0]

        def take():
            if not takes_graphs:
                return lib.aclrtCreateStream(handle)
            return lib.aclmdlRICaptureBegin(stream, 0) or lib.aclmdlRICaptureEnd(stream, handle)

        while (status := take()) == 0 and len(taken) < 3000:
            taken.append(handle[0])
        try:
            assert (status, 1900 < len(taken) < 2000) == (207008, True)
            assert ffi.string(lib.aclGetRecentErrMsg()).startswith(b"EL0009: ")
            acl.check(destroy(taken.pop()))
            assert take() == 0
            taken.append(handle[0])
        finally:
            for each in taken:
                destroy(each)
            lib.aclrtDestroyStream(stream)
