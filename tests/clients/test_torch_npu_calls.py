"""Calls that op-plugin's tests make through torch_npu."""

import numpy as np

from aclnn_py import ops


def test_ceil_leaves_integers_as_they_are():
    values = np.int64([-3, 2**62 + 1])
    assert ops.ceil(values).tolist() == values.tolist()


def test_dtypes_that_the_documented_lists_lack():
    assert ops.gcd(np.int64([3 * 2**40]), np.int64([2**41])).tolist() == [2**40]
    assert ops.fmod_tensor(np.uint8([200]), np.float16([7.5])).tolist() == [5]


def test_shifts_past_the_width():
    counts = np.int8([1, 7, 8, -1])
    assert ops.left_shift(np.int8([-3] * 4), counts).tolist() == [-6, -128, 0, 0]
    assert ops.right_shift(np.int8([-3] * 4), counts).tolist() == [-2, -1, -1, -1]
