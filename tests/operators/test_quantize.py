import numpy as np
import pytest
import torch
from support import refused

from aclnn_py import ops

X = torch.arange(-3000, 3000).reshape(3, -1) / 8  # many ties, and both ends of the range
SCALES, ZERO_POINTS = torch.tensor([0.25, 0.3, 2]), torch.tensor([3, 0, 8], dtype=torch.int32)


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize(("name", "dtype"), [("int8", torch.qint8), ("uint8", torch.quint8)])
def test_quantize_has_pytorchs_codes(name, dtype):
    expected = torch.quantize_per_channel(X, SCALES, ZERO_POINTS, 0, dtype).int_repr()
    assert torch.equal(torch.from_dlpack(ops.quantize(X, SCALES, ZERO_POINTS, name, 0)), expected)


def test_fake_quantisation_has_pytorchs_values_and_its_mask_is_the_gradient():
    leaf = X.clone().requires_grad_()
    expected = torch.fake_quantize_per_channel_affine(leaf, SCALES, ZERO_POINTS, 0, -128, 127)
    out, mask = ops.fake_quant_per_channel_affine_cachemask(X, SCALES, ZERO_POINTS, 0, -128, 127)
    assert torch.equal(torch.from_dlpack(out), expected)
    assert torch.equal(torch.from_dlpack(mask).float(), *torch.autograd.grad(expected.sum(), leaf))


def test_four_bit_codes_come_back_in_order():
    x, one = np.arange(-8, 8, dtype=np.float32), np.ones(1, np.float32)
    words = ops.ascend_quant(x, one, None, False, "round", 3)
    assert words.view(np.uint32).tolist() == [0xFEDCBA98, 0x76543210]
    assert ops.ascend_anti_quant(words, one, None).tolist() == x.tolist()


def test_a_long_int8_product_is_summed_exactly():
    x1, x2 = np.full((1, 4001), 127, np.int8), np.full((4001, 1), 127, np.int8)
    bias = np.array([3 - 4001 * 127**2], np.int32)
    scale = ops.trans_quant_param_v2(np.array([0.5], np.float32), None)
    assert ops.quant_matmul_v3(x1, x2, scale, None, bias).tolist() == [[1.5]]


def test_a_float16_scale_is_refused_as_on_a_device():
    codes, scale = np.ones((2, 2), np.int8), np.ones(2, np.float16)
    with refused("dtype-unsupported") as caught:
        ops.quant_matmul_weight_nz(codes, codes, None, scale, *[None] * 5)
    listed = str(caught.value).partition("support list")[2]
    assert all(name in listed for name in ("DT_UINT64", "DT_BFLOAT16", "DT_INT64", "DT_FLOAT,"))


def test_an_empty_offset_of_a_quantised_product_is_no_offset():
    x, empty = np.full((2, 2), 3, np.int8), np.empty(0, np.float16)
    scales = np.array([0.5, 2], np.float32)
    product = ops.quant_matmul_v5(x, x, None, scales, x1_offset=empty, y_offset=empty)
    np.testing.assert_array_equal(product, [[9, 36], [9, 36]])


def test_an_int8_result_takes_an_offset_once_if_it_is_also_in_the_scale():
    x1, x2 = np.array([[10], [127]], np.int8), np.array([[3, -3]], np.int8)
    offset = np.array([7, -2], np.float32)
    scale = ops.trans_quant_param_v2(np.array([0.5], np.float32), offset)
    result = ops.quant_matmul_v3(x1, x2, scale, offset, None)
    assert (result.dtype, result.tolist()) == (np.int8, [[22, -17], [127, -128]])
