"""What devices were seen to do, and edges that generated cases do not reach."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from support import HALVES, assert_same, bfloat16, every_value, refused, socs, spacing, widened

import aclnn_py as acl

ops = acl.ops
inf, nan = np.inf, np.nan
FLOATS = [*HALVES, np.float32, np.float64]
SIGNED = [np.int8, np.int16, np.int32, np.int64]


def test_expm1_refuses_double_and_prints_the_list_that_a_device_printed():
    with refused("dtype-unsupported") as caught:
        ops.expm1(np.ones(3))
    listed = caught.value.message.partition("[")[2].partition("]")[0].rstrip(",").split(",")
    assert set(listed) == {"DT_FLOAT", "DT_FLOAT16", "DT_INT64", "DT_BOOL", "DT_BFLOAT16"}


@pytest.mark.parametrize("soc", ["910A", "A2", "A3"])
@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.bool_])
@pytest.mark.parametrize("operator", [ops.neg, ops.inplace_neg])
def test_neg_refuses_what_a_device_refused(operator, dtype, soc):
    with acl.configure(soc=soc), refused("dtype-unsupported"):
        operator(np.ones(3, dtype))


@pytest.mark.parametrize("soc", socs(bfloat16=False))
def test_cast_refuses_bfloat16_on_either_side_where_the_soc_lacks_it(soc):
    with acl.configure(soc=soc):
        with refused("dtype-unsupported"):
            ops.cast(np.ones(3, bfloat16), np.float32)
        with refused("dtype-unsupported"):
            ops.cast(np.arange(3), bfloat16)


def upper_half_of_each_head():
    """As in rotary embeddings: shape [1, 32, 2048, 64], with rows of 128 and an offset of 64."""
    whole = np.arange(32 * 2048 * 128, dtype=np.int32).reshape(1, 32, 2048, 128)
    return whole[..., 64:]


def test_neg_takes_the_view_that_a_device_failed_on():
    view = upper_half_of_each_head()
    assert np.array_equal(ops.neg(view), -view)


def test_the_strided_view_quirk_fails_in_phase_1_and_spares_a_contiguous_copy():
    view = upper_half_of_each_head()[:, :2, :5]
    matrix = view[0, 0].copy()
    with acl.configure(quirks="strided-view-internal-error"):
        with refused("replayed-defect", 561103):
            ops.neg(view)
        with refused("dtype-unsupported"):
            ops.neg(view.view(np.uint32))
        assert np.array_equal(ops.neg(view.copy(), out=np.zeros_like(view, order="F")), -view)
        assert np.array_equal(ops.neg(matrix.T), -matrix.T)
        assert np.array_equal(ops.abs(view), view)


def test_the_strided_view_quirk_covers_the_other_operators_that_failed():
    x = np.ones((2, 3, 4), np.float32)
    with acl.configure(quirks="strided-view-internal-error"):
        with refused("replayed-defect", 561103):
            ops.silu(x[..., ::2])
        with refused("replayed-defect", 561103):
            ops.matmul(x.swapaxes(0, 1), x[0].T, cube_math_type=0)
        assert np.all(ops.matmul(x, x[0].T, cube_math_type=0) == 4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_neg_keeps_every_bit_but_the_sign(dtype, isa):
    shift = 8 * np.dtype(dtype).itemsize - 16
    bits = every_value(np.uint16).astype(f"u{np.dtype(dtype).itemsize}") << shift | 1
    assert np.array_equal(ops.neg(bits.view(dtype)).view(bits.dtype), bits ^ 0x8000 << shift)


def test_mixed_dtypes_that_llama_cpp_passes():
    for first, second, out in [
        (np.int8, np.float16, np.float32),
        (np.int32, np.float32, np.float32),
        (np.float32, np.float16, np.float32),
        (bfloat16, np.float32, bfloat16),
    ]:
        a, b = np.array([3, -100], first), np.array([0.5, 0.25], second)
        assert ops.mul(a, b, out=np.empty(2, out)).tolist() == [1.5, -25]
    a, b = np.array([3, -6], bfloat16), np.array([2, 4], np.float32)
    assert ops.sub(a, b, np.float32(1), out=np.empty_like(a)).tolist() == [1, -10]
    assert ops.div(a, b, out=a).tolist() == [1.5, -1.5]


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype).tolist()


@pytest.mark.parametrize("dtype", SIGNED)
def test_integer_division_never_traps(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    edges = [low, low + 1, -7, -2, -1, 0, 1, 2, 7, high]
    pairs = [(a, b) for a in edges for b in edges]
    a, b = np.array(pairs, dtype).T

    def expected(function):
        return wrapped([function(a, b) if b else 0 for a, b in pairs], dtype)

    assert ops.floor_divide(a, b).tolist() == expected(lambda a, b: a // b)
    assert ops.div_mod(a, b, 2).tolist() == expected(lambda a, b: a // b)
    assert ops.div_mod(a, b, 1).tolist() == expected(lambda a, b: int(Fraction(a, b)))
    if dtype in (np.int32, np.int64):
        assert ops.remainder_tensor_tensor(a, b).tolist() == expected(lambda a, b: a % b)
        assert ops.fmod_tensor(a, b).tolist() == expected(lambda a, b: a - b * int(Fraction(a, b)))
    if dtype in (np.int16, np.int32):
        assert ops.gcd(a, b).tolist() == wrapped([math.gcd(*pair) for pair in pairs], dtype)


def test_floor_divide_is_not_fooled_by_a_quotient_that_rounds_up():
    assert ops.floor_divide(np.array([1.0]), np.array([0.1])).tolist() == [9]


def test_a_scalar_is_not_rounded_to_16_bits_before_arithmetic():
    x = np.array([2.0**-10], np.float16)
    assert ops.muls(x, 2.0**20).tolist() == [2**10]
    assert ops.divs(x, 2.0**-25 / 1.5).tolist() == [1.5 * 2**15]


@pytest.mark.parametrize("dtype", [np.int32, np.uint8])
def test_integers_are_divided_in_place_as_torch_npu_averages_them_over_ranks(dtype):
    x = np.array([6, 7, 1], dtype)
    ops.inplace_divs(x, 2)
    assert x.tolist() == [3, 3, 0]


def test_a_long_list_is_summed_without_loss():
    members = [np.float16([2048]), *[np.float16([0.5])] * 400]
    assert ops.sum(members).tolist() == [2248]
    huge = np.float32([2.0**127])
    assert ops.sum([huge, huge, -huge]).tolist() == [2.0**127]


def test_scalars_that_an_integer_dtype_cannot_take_are_refused():
    x = np.int8([1, 2])
    with refused("attribute-range"):
        ops.clamp(x, None, 128)
    with refused("attribute-range"):
        ops.clamp_min(x.astype(np.uint8), -1)
    with refused("attribute-range"):
        ops.pow_tensor_scalar(x, 200)
    with refused("attribute-range"):
        ops.pow_tensor_scalar(x, -1)
    with refused("scalar-kind"):
        ops.bitwise_or_scalar(x, 1.0, out=np.empty(2, np.float32))
    with refused("scalar-kind"):
        ops.addcmul(x, x, x, 1j)
    assert ops.clamp(x, -128, 127).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("decimals", [3, 0, -1, -2, -9, -10, -18, -19, -20, -(2**63)])
def test_round_decimals_of_integers(dtype, decimals):
    values = [0, 5, 15, -25, 149, 150, 250, -251, np.iinfo(dtype).min, np.iinfo(dtype).max]
    expected = wrapped([round(value, max(decimals, -30)) for value in values], dtype)
    assert ops.round_decimals(np.array(values, dtype), decimals).tolist() == expected


def test_round_decimals_survives_a_scale_that_overflows():
    x = np.float32([3e38, -1.5, inf, nan])
    assert_same(ops.round_decimals(x, 2), x)
    assert_same(ops.round_decimals(x, 2**63 - 1), x)
    assert_same(ops.round_decimals(x, -400), [0, -0.0, inf, nan])


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_one_huge_angle_changes_no_other_result(name, isa):
    angles = np.linspace(-1e6, 1e6, 3000, dtype=np.float32)
    plain = getattr(ops, name)(angles)
    angles[1500] = 1e30
    plain[1500] = getattr(math, name)(angles[1500])
    assert getattr(ops, f"inplace_{name}")(angles).tobytes() == plain.tobytes()


@pytest.mark.parametrize(
    ("name", "dtype", "exact", "points"),
    [
        ("digamma", np.float64, mpmath.digamma, [1e-300, 0.3, 1.46, 11.9, 1e300, -0.5, -1e9 - 0.3]),
        ("digamma", np.float32, mpmath.digamma, [1.4616321, 1.4616322, -0.504083, -1.5734985]),
        ("erfinv", np.float32, mpmath.erfinv, [1e-44, 1e-9, -0.4999, 0.5, 1 - 2.0**-24]),
        ("sinc", np.float64, mpmath.sincpi, [1e-320, 1e-8, 3, 1 + 2.0**-52, 1e15 + 0.5, 1e308]),
    ],
)
def test_special_functions_where_they_are_hard(name, dtype, exact, points):
    x = np.array(points, dtype)
    with mpmath.workdps(60):
        expected = np.array([float(exact(value)) for value in widened(x).tolist()])
    assert np.all(np.abs(getattr(ops, name)(x) - expected) <= 2 * spacing(expected, dtype))


def test_complex_and_real_keep_every_bit():
    bits = np.uint32([0x7F800001, 0x80000000, 0xFF800000, 1])
    real, imaginary = bits.view(np.float32), bits[::-1].view(np.float32)
    joined = ops.complex(real, imaginary)
    assert joined.view(np.uint32).tolist() == np.stack([bits, bits[::-1]], 1).ravel().tolist()
    assert ops.real(joined).tobytes() == bits.tobytes()


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_div_into_integers_truncates_exactly(dtype):
    largest = np.iinfo(dtype).max
    a, b = np.array([7, -7, 7, largest], dtype), np.array([2, 2, -2, 1], dtype)
    assert ops.div(a, b, out=np.empty(4, dtype)).tolist() == [3, -3, -3, largest]
    assert np.asarray(ops.div(a[:3], b[:3])).tolist() == [3.5, -3.5, -3.5]
    with refused("dtype-cast"):
        ops.div(a.astype(np.float32), b, out=np.empty(4, dtype))
