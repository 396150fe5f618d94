import numpy as np
import pytest
from support import HALVES, assert_same, every_value, rounded, widened

import aclnn_py as acl

FLOATS = [*HALVES, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.int64]


@pytest.mark.parametrize("source", HALVES)
def test_every_16_bit_value_to_every_dtype(source, isa):
    values = every_value(source)
    exact = widened(values)
    for target in FLOATS:
        assert_same(acl.ops.cast(values, target), rounded(exact, target))
    for target in (np.complex64, np.complex128):
        result = acl.ops.cast(values, target)
        assert_same(result.real, exact)
        assert not result.imag.any()
    np.testing.assert_array_equal(acl.ops.cast(values, bool), exact != 0)
    for target in INTEGERS:
        limits = np.iinfo(np.int64 if target is np.int64 else np.int32)
        whole = [min(max(int(x), limits.min), limits.max) for x in np.nan_to_num(exact)]
        np.testing.assert_array_equal(acl.ops.cast(values, target), np.array(whole).astype(target))


@pytest.mark.parametrize("target", HALVES)
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_narrowing_rounds_once_at_and_beside_every_tie(source, target, isa):
    grid = np.unique(widened(every_value(target)))[1:-2]
    grid = np.concatenate([[2 * grid[0] - grid[1]], grid, [2 * grid[-1] - grid[-2]]])
    ties = ((grid[:-1] + grid[1:]) / 2).astype(source)
    values = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    assert_same(acl.ops.cast(values, target), rounded(widened(values), target))


@pytest.mark.parametrize("target", HALVES)
def test_every_16_bit_integer(target, isa):
    values = every_value(np.int16)
    assert_same(acl.ops.cast(values, target), rounded(widened(values), target))


def test_wide_integers_round_once():
    just_past_a_tie = np.int64([2**60 + 2**52 + 1, 2**30 + 2**22 + 1])
    assert_same(acl.ops.cast(just_past_a_tie, "bf16"), [2.0**60 + 2**53, 2.0**30 + 2**23])
    assert_same(acl.ops.cast(np.int64([2**60 + 2**36 + 1]), "f32"), [2.0**60 + 2**37])


def test_the_hosts_flush_to_zero_changes_nothing(isa):
    import torch

    subnormal = np.float32([1e-40] * 100)
    expected = subnormal + subnormal
    torch.set_flush_denormal(True)
    try:
        result = acl.ops.add(subnormal, subnormal)
        assert not (subnormal + subnormal).view(np.uint32).any()  # the host's mode is back
    finally:
        torch.set_flush_denormal(False)
    np.testing.assert_array_equal(result, expected)
