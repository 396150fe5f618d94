"""Comparisons where the dtype decides the answer."""

import numpy as np
import pytest
from support import HALVES, refused

import aclnn_py as acl

ops = acl.ops


@pytest.mark.parametrize("dtype", [*HALVES, np.float32])
def test_a_scalar_is_rounded_to_the_tensors_dtype_as_in_pytorch(dtype):
    x = np.array([0.1], dtype)
    assert ops.eq_scalar(x, 0.1).tolist() == ops.is_in_tensor_scalar(x, 0.1).tolist() == [True]
    assert ops.lt_scalar(x, 0.1).tolist() == ops.gt_scalar(x, 0.1).tolist() == [False]


def test_a_fractional_scalar_is_not_truncated_for_integers():
    assert ops.ge_scalar(np.int32([1, 2]), 1.5).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_compare_exactly(dtype, isa):
    top = np.iinfo(dtype).max
    a, b = np.array([top - 1, top, 1], dtype), np.array([top, 1, top], dtype)
    assert ops.gt_tensor(a, b).tolist() == ops.ge_tensor(a, b).tolist() == [False, True, False]
    assert ops.ne_tensor(a, b).tolist() == [True] * 3


def test_outputs_that_llama_cpp_passes():
    x = np.float32([-1, 0, 2])
    assert ops.gt_scalar(x, np.float32(0), out=np.empty_like(x)).tolist() == [0, 0, 1]
    a, b = np.int32([1, 2, 3]), np.int32([1, 0, 3])
    assert ops.eq_tensor(a, b, out=a).tolist() == [1, 0, 1]


def test_any_byte_but_zero_is_true():
    a, b = np.uint8([2, 2, 0]).view(bool), np.uint8([1, 0, 0]).view(bool)
    assert ops.eq_tensor(a, b).view(np.uint8).tolist() == [1, 0, 1]
    assert ops.logical_and(a, b).view(np.uint8).tolist() == [1, 0, 0]
    assert ops.logical_xor(a, b).view(np.uint8).tolist() == [0, 1, 0]
    assert ops.bitwise_and_tensor(a, b).view(np.uint8).tolist() == [1, 0, 0]


def test_complex_numbers_have_no_order():
    with refused("scalar-kind"):
        ops.lt_scalar(np.float32([1]), 1j)
