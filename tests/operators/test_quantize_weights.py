"""Quantised weights as llama.cpp and torch_npu lay them out."""

import numpy as np
import pytest
from support import bfloat16, refused

import aclnn_py as acl
from aclnn_py import ffi, lib, ops

RNG = np.random.default_rng(0)


def product_with_int4(x, codes, scale, group, weight_format):
    """Two codes share a byte along K, the even one low, and the strides count codes."""
    depth, columns = codes.shape
    lines = codes.T.astype(np.uint8) & 15
    packed = acl.tensor(lines[:, ::2] | lines[:, 1::2] << 4)
    address = ffi.cast("void *", packed.address)
    weight = lib.aclCreateTensor(
        codes.shape, 2, lib.ACL_INT4, [1, depth], 0, weight_format, [codes.size], 1, address
    )
    x, scale, y = acl.tensor(x), acl.tensor(scale), acl.empty((len(x), columns), np.float16)
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    status = lib.aclnnWeightQuantBatchMatmulV2GetWorkspaceSize(
        x.handle, weight, scale.handle, *[ffi.NULL] * 4, group, y.handle, size, executor
    )
    lib.aclDestroyTensor(weight)
    acl.check(status, 1)
    workspace = acl.empty(size[0], np.uint8)
    room = ffi.cast("void *", workspace.address)
    acl.check(lib.aclnnWeightQuantBatchMatmulV2(room, size[0], executor[0], ffi.NULL))
    acl.check(lib.aclrtSynchronizeDevice())
    return y.numpy()


def operands(rows, depth, columns, group):
    """Small whole numbers and powers of two, so that float32 sums are exact."""
    x = RNG.integers(-3, 4, (rows, depth)).astype(np.float16)
    codes = RNG.integers(-8, 8, (depth, columns))
    scale = (2.0 ** RNG.integers(-3, 1, (depth // group, columns))).astype(np.float16)
    return x, codes, scale, (x @ (codes * np.repeat(scale, group, 0))).astype(np.float16)


@pytest.mark.parametrize("rows", [1, 20])
def test_int4_is_twos_complement_with_the_even_code_in_the_low_bits(rows):
    x, codes, scale, expected = operands(rows, 96, 5, 32)
    y = product_with_int4(x, codes, scale, 32, lib.ACL_FORMAT_ND)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("rows", [1, 3, 5, 20])
@pytest.mark.parametrize(("depth", "group"), [(32, 32), (4320, 96), (768, 32), (104, 64), (160, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("bits", [4, 8])
def test_every_panel_finds_its_own_factors(rows, depth, group, order, bits, isa):
    columns, span = 136 if order == "C" else 135, group or depth
    x = RNG.integers(-1, 2, (rows, depth)).astype(np.float16)
    codes = RNG.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (depth, columns), np.int8)
    scale = (2.0 ** RNG.integers(-5, -2, (-(-depth // span), columns))).astype(np.float16, order)
    weight = np.asarray(codes, order=order)
    if bits == 4:
        turn = np.transpose if order == "F" else np.asarray
        weight = turn(ops.convert_weight_to_int4_pack(turn(codes).astype(np.int32)))
    for offset in (None, RNG.integers(-3, 4, scale.shape).astype(np.float16)):
        shifts = 0.0 if offset is None else np.repeat(offset, span, 0)[:depth].astype(float)
        expected = x @ ((codes + shifts) * np.repeat(scale, span, 0)[:depth].astype(float))
        y = ops.weight_quant_batch_matmul_v2(x, weight, scale, offset, antiquant_group_size=group)
        np.testing.assert_array_equal(y, expected.astype(np.float16))


def test_one_row_gives_what_scaling_each_weight_would(isa):
    codes = np.full((32, 3), 64, np.int8, "F")
    codes[0, 1] = 0
    x = np.full((1, 32), 2.0**125, bfloat16)
    scale = np.array([[2.0**-20, np.inf, np.inf]], bfloat16)
    y = ops.weight_quant_batch_matmul_v2(x, codes, scale, antiquant_group_size=32)
    np.testing.assert_array_equal(y.astype(float), [[2.0**116, np.nan, np.inf]])


def test_int4_in_fractal_nz_takes_groups_of_128_and_refuses_256():
    x, codes, scale, expected = operands(2, 512, 64, 128)
    y = product_with_int4(x, codes, scale, 128, lib.ACL_FORMAT_FRACTAL_NZ)
    np.testing.assert_array_equal(y, expected)
    with refused("attribute-range") as caught:
        product_with_int4(x, codes, scale[:2], 256, lib.ACL_FORMAT_FRACTAL_NZ)
    assert "64 or 128" in str(caught.value)


def test_one_group_may_span_the_whole_depth():
    x, codes, scale, expected = operands(2, 32, 3, 32)
    y = ops.weight_quant_batch_matmul_v2(x, codes.astype(np.int8), scale, antiquant_group_size=32)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_packed_weights_give_the_product_of_the_unpacked(is_transposed):
    x, codes, scale, expected = operands(3, 64, 16, 32)
    turn = np.transpose if is_transposed else np.asarray
    packed = turn(ops.convert_weight_to_int4_pack(turn(codes).astype(np.int32)))
    y = ops.weight_quant_batch_matmul_v2(x, packed, scale, antiquant_group_size=32)
    np.testing.assert_array_equal(y, expected)
