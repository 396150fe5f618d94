"""Every value of the five device reports that the product starts from."""

import re

import numpy as np
import pytest
import torch
from support import HALVES, ROOT, aclnn, assert_same, bfloat16, every_value, refused

import aclnn_py as acl
from aclnn_py.vector import Mask, RoundMode

inf, nan = np.inf, np.nan
NEGATIVE_PADDINGS = [
    ((2, 5), [-1, 2], (2, 6)),
    ((1, 4, 4), [-1, 1, 1, 1], (1, 6, 4)),
    ((1, 1, 4, 5, 6), [-1, 1, 0, 2, 1, 0], (1, 1, 5, 7, 6)),
]


def cycling(shape, dtype=np.float32):
    return np.resize(np.arange(1, 8), shape).astype(dtype)


def reflection_pad(padding):
    return getattr(acl.ops, f"reflection_pad{len(padding) // 2}d")


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("shape", "padding", "padded"), [((2, 5), [1, 2], (2, 8)), ((1, 4, 4), [1] * 4, (1, 6, 6))]
)
def test_1_valid_padding_runs(shape, padding, padded, dtype):
    x = cycling(shape, dtype)
    result = reflection_pad(padding)(x, padding)
    assert result.shape == padded
    expected = torch.nn.functional.pad(torch.from_numpy(x), padding, "reflect")
    np.testing.assert_array_equal(result, expected.numpy())


@pytest.mark.parametrize(("shape", "padding", "padded"), NEGATIVE_PADDINGS)
def test_1_negative_padding_is_refused_in_phase_1(shape, padding, padded):
    with refused("padding-negative"):
        reflection_pad(padding).plan(cycling(shape), padding, out=np.zeros(padded, np.float32))


@pytest.mark.parametrize(("shape", "padding", "padded"), NEGATIVE_PADDINGS)
def test_1_the_quirk_fails_in_phase_2_and_writes_nothing(shape, padding, padded):
    out = np.zeros(padded, np.float32)
    with acl.configure(quirks="reflection-pad-late-failure"):
        plan = reflection_pad(padding).plan(cycling(shape), padding, out=out)
    with refused("replayed-defect", 561103, phase=2):
        plan.run()
    assert not out.any()


def test_1_the_other_requirements_of_phase_1():
    x = cycling((2, 5))
    assert acl.ops.reflection_pad1d(x, [4, 4]).shape == (2, 13)
    for padding in ([5, 0], [0, 5], [2**63 - 1, 2**63 - 1]):
        with refused("padding-range"):
            acl.ops.reflection_pad1d(x, padding)
    with refused("shape-mismatch"):
        acl.ops.reflection_pad1d(x, [1, 2], out=np.zeros((2, 7), np.float32))
    huge = acl.tensor(np.float32(1))
    huge = np.broadcast_to(np.asarray(huge), (1, 2**48))
    with refused("size-overflow"):
        acl.ops.reflection_pad1d.plan(huge, [1, 1])


@pytest.mark.parametrize("soc", ["A2", "A3", "950"])
def test_2_inplace_cosh_takes_six_dtypes(soc):
    with acl.configure(soc=soc):
        for dtype in (np.float32, np.float16, np.float64):
            expected = np.full(1, np.cosh(1.0), dtype)
            np.testing.assert_array_max_ulp(acl.ops.inplace_cosh(np.ones(1, dtype)), expected, 2)
        assert acl.ops.inplace_cosh(np.ones(1, bfloat16)).view(np.uint16) == 0x3FC6
        single = acl.ops.inplace_cosh(np.complex64([1 + 0.5j]))[0]
        assert f"{single:.6f}" == "1.354181+0.563421j"
        double = acl.ops.inplace_cosh(np.complex128([1 + 0.5j]))[0]
        assert f"{double:.12f}" == "1.354180656705+0.563421465231j"
        with refused("dtype-unsupported"):
            acl.ops.inplace_cosh(np.ones(1, np.int32))


def test_2_an_empty_tensor_is_checked_and_not_written():
    memory = np.ones(4, np.float32)
    plan = acl.ops.inplace_cosh.plan(memory[:0])
    assert plan.workspace_size == 0
    plan.run().numpy()
    assert memory.tolist() == [1] * 4
    with refused("dtype-unsupported"):
        acl.ops.inplace_cosh(np.ones(0, np.int32))


def test_2_overflow_is_not_clipped(isa):
    assert acl.ops.inplace_cosh(np.float16([11.78125])) == 65376
    assert acl.ops.inplace_cosh(np.array([89.5], bfloat16)) == inf
    assert acl.ops.inplace_cosh(np.float32([89.45])) == inf
    assert acl.ops.inplace_cosh(np.float32([89])) == pytest.approx(np.cosh(89.0), rel=2.4e-7)


def test_2_the_engine_is_shown():
    shown = aclnn("ops", "InplaceCosh").stdout
    assert "Engine on A2: AI Core for BFLOAT16" in shown
    assert "Engine on A2: AI CPU for COMPLEX64 COMPLEX128" in shown


def logaddexp_pairs(dtype):
    pairs = [(inf, inf), (-inf, -inf), (inf, 1), (-inf, 1), (0, 0), (1, 2), (-2, 3), (3, -2)] * 2
    a, b = np.array(pairs).T
    expected = torch.logaddexp(torch.tensor(a), torch.tensor(b)).numpy()
    return a.astype(dtype), b.astype(dtype), expected.astype(dtype).astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
def test_3_all_sixteen_are_right(dtype, isa):
    a, b, expected = logaddexp_pairs(dtype)
    with acl.configure(soc="Ascend910_9382"):
        np.testing.assert_allclose(acl.ops.logaddexp(a, b).astype(float), expected, rtol=1.2e-7)


@pytest.mark.parametrize(("dtype", "wrong"), [(np.float32, 0), (np.float16, 4), (bfloat16, 4)])
def test_3_the_quirk_spoils_four_in_16_bits(dtype, wrong):
    a, b, expected = logaddexp_pairs(dtype)
    expected[[0, 1, 8, 9][:wrong]] = nan
    with acl.configure(quirks="logaddexp-same-sign-inf"):
        np.testing.assert_allclose(acl.ops.logaddexp(a, b).astype(float), expected, rtol=1.2e-7)


@pytest.mark.parametrize("mask", [Mask.bits(0xFF), Mask.count(8)], ids=["bits", "count"])
def test_4_both_mask_forms_write_their_lanes_alone(mask, isa):
    src = np.resize(np.float32([0, -0.0, 1, -1, nan, inf, -inf, 2]), 64)
    dst = acl.vector.reciprocal(src, np.full(64, 7, np.float32), mask)
    assert_same(dst, [inf, -inf, 1, -1, nan, 0, -0.0, 0.5] + [7] * 56)
    dst = acl.vector.exp(np.ones(64, np.float32), np.full(64, 7, np.float32), mask)
    assert [f"{value:.4f}" for value in dst] == ["2.7183"] * 8 + ["7.0000"] * 56


def test_4_the_reporters_mask_selects_ten_lanes():
    mask = Mask.bits(0x820820820820820)
    assert (mask.lanes, mask.coverage) == (list(range(5, 64, 6)), 10 / 64)
    dst = acl.vector.reciprocal(np.full(64, 42, np.float32), np.zeros(64, np.float32), mask)
    assert np.flatnonzero(dst).tolist() == mask.lanes
    assert mask.compare(dst, 0.0238, atol=5e-5)
    assert len(Mask.count(64).compare(dst, 0.0238, atol=5e-5).mismatches) == 54


def test_4_cast_none_is_refused_and_the_quirk_is_silent():
    src, dst = np.full(64, 1.5, np.float32), np.full(64, 7, np.int32)
    with refused("round-mode") as caught:
        acl.vector.cast(src, dst, Mask.count(64), RoundMode.NONE)
    assert all(f"CAST_{mode.name}" in caught.value.message for mode in RoundMode)
    with acl.configure(quirks="cast-none-silent"):
        acl.vector.cast(src, dst, Mask.count(64), RoundMode.NONE)
    assert dst.tolist() == [7] * 64


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_5_the_chain_has_no_mismatch(dtype, isa, schedule):
    values = np.random.default_rng(5).standard_normal((128, 50)).astype(dtype)
    values[[0, 10, 1, 20], [0, 10, 1, 20]] = inf, inf, -inf, -inf
    mask = np.zeros((128, 50), bool)
    mask[5, 5] = True
    x = acl.tensor(values)
    acl.ops.inplace_masked_fill_scalar(x, acl.ops.logical_or(acl.ops.is_inf(x), mask), -10000)
    source = torch.from_numpy(values)
    expected = source.masked_fill(source.isinf() | torch.from_numpy(mask), -10000).numpy()
    assert (np.sum(x.numpy() != expected), expected.size, np.sum(expected == -10000)) == (
        0,
        6400,
        5,
    )


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
def test_5_abs_through_a_float_view_changes_the_sign_bit_alone(dtype, isa):
    bits = every_value(np.uint16)
    if dtype is np.float32:
        fractions = np.arange(1, 2**23, 251, dtype=np.uint32)  # subnormals, and both kinds of NaN
        tops = np.uint32([0, 0x80000000, 0x7F800000, 0xFF800000])
        bits = (tops[:, None] | fractions).ravel()
    expected = bits & np.iinfo(bits.dtype).max >> 1
    integers = acl.tensor(bits)
    acl.ops.abs(integers.view(dtype), out=integers.view(dtype))
    np.testing.assert_array_equal(integers.numpy(), expected)
    every_lane = Mask.count(256 // bits.itemsize, dtype)
    masked = acl.vector.abs(bits.view(dtype), np.zeros_like(bits).view(dtype), every_lane)
    np.testing.assert_array_equal(masked.view(bits.dtype), expected)


EXAMPLE_LINES = {
    1: ["1,2 0 / 0 0 / 0 0 / 0", "-1,2 0 / 561103 161002 161002"],
    2: ["0x3fc6 0x3fc6", "1.354181 0.563421 1.354181 0.563421", "161002 161002"],
    3: [
        "float32 inf -inf inf -inf inf -inf inf -inf",
        "bfloat16 nan nan inf -inf inf -inf nan nan",
    ],
    4: ["10 of 64 lanes", "0 of 10 selected lanes differ", "here: status 161002 in phase 1"],
    5: ["float16: right, and on the device: 0 mismatches; here: 0 of 6400", "here: 7f800000 7f8"],
}


@pytest.mark.parametrize("report", EXAMPLE_LINES)
def test_examples_print_the_right_values(report):
    (example,) = ROOT.glob(f"examples/report{report}_*.[cp]*")
    result = aclnn("run", example, ACLNN_SHIM_CHECKS="strict")
    assert result.returncode == 0
    if report == 3:  # it passes the very values that a device got wrong
        assert re.search(r"(\d+) findings?: \1 may-fail-on-device\.", result.stderr)
    else:
        assert result.stderr == ""
    for line in EXAMPLE_LINES[report]:
        assert line in " ".join(result.stdout.split())
