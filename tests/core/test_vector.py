import numpy as np
import pytest
from support import assert_same, bfloat16, every_value, refused, rounded, widened

import aclnn_py as acl
from aclnn_py.vector import Mask, RoundMode

TO_WHOLE = {
    RoundMode.RINT: np.rint,
    RoundMode.FLOOR: np.floor,
    RoundMode.CEIL: np.ceil,
    RoundMode.ROUND: lambda x: np.trunc(x + np.copysign(0.5, x)),
    RoundMode.TRUNC: np.trunc,
}


@pytest.mark.parametrize(("dtype", "lanes"), [(np.float32, 64), (np.float16, 128), (bfloat16, 128)])
def test_a_mask_repeats_every_256_bytes_and_other_lanes_keep_their_bytes(dtype, lanes):
    size = 2 * lanes + 5
    before = np.random.default_rng(0).integers(0, 256, size * np.dtype(dtype).itemsize, np.uint8)
    expected = before.copy().view(dtype)
    expected[[2, lanes - 1, lanes + 2, 2 * lanes - 1, 2 * lanes + 2]] = 3
    mask = Mask.bits(1 << 2 | 1 << lanes - 1, dtype)
    result = acl.vector.abs(np.full(size, -3, dtype), before.view(dtype), mask)
    assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize("mode", TO_WHOLE)
def test_round_modes_into_int32(mode):
    values = np.float32([-2.5, -1.5, -0.5, -0.4, 0.49999997, 0.5, 1.5, 2.5, 2.6, 8388607.5])
    result = acl.vector.cast(values, np.zeros(10, np.int32), Mask.count(64), mode)
    np.testing.assert_array_equal(result, TO_WHOLE[mode](widened(values)))


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_round_modes_into_16_bits(dtype):
    grid = np.unique(widened(every_value(dtype)))[1:-2]
    below, above = grid[:-1], grid[1:]
    values = ((below + above) / 2).astype(np.float32)
    expected = {
        RoundMode.NONE: rounded(widened(values), dtype),
        RoundMode.RINT: rounded(widened(values), dtype),
        RoundMode.FLOOR: below,
        RoundMode.CEIL: above,
        RoundMode.ROUND: np.where(values > 0, above, below),
        RoundMode.TRUNC: np.where(values > 0, below, above),
    }
    for mode in RoundMode:
        result = acl.vector.cast(values, np.zeros(values.size, dtype), Mask.count(64), mode)
        np.testing.assert_array_equal(widened(result), expected[mode])


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("name", ["exp", "reciprocal"])
def test_every_16_bit_input_is_correctly_rounded(name, dtype, isa):
    values = every_value(dtype)
    with np.errstate(all="ignore"):
        expected = rounded(getattr(np, name)(widened(values)), dtype)
    result = getattr(acl.vector, name)(values, np.zeros_like(values), Mask.count(128, dtype))
    assert_same(result, expected)


def test_masks_that_do_not_fit_are_refused():
    x = np.ones(64, np.float32)
    with refused("mask-range"):
        acl.ops.vector_abs(x, acl.lib.ACLSHIM_MASK_COUNT, 65, 0, x)
    with refused("mask-range"):
        acl.ops.vector_abs(x, acl.lib.ACLSHIM_MASK_BITS, 1, 1, x)
    with pytest.raises(ValueError, match="64 lanes"):
        Mask.bits(1 << 64)
    with pytest.raises(ValueError, match="made for 128 lanes"):
        acl.vector.abs(x, x, Mask.count(1, np.float16))


def test_a_comparison_tells_zeros_apart_and_lets_nan_match():
    comparison = Mask.bits(0b0111).compare([np.nan, 0.0, 1, 5], [np.nan, -0.0, 1, 6])
    assert (bool(comparison), comparison.compared, comparison.mismatches) == (False, 3, (1,))
