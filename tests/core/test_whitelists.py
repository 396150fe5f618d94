"""The three answers for a dtype, and the setting that widens or narrows a list."""

import re

import ml_dtypes
import numpy as np
import pytest
from support import aclnn, bfloat16, refused

import aclnn_py as acl
from aclnn_py import ops
from aclnn_py._spec.catalog import installed_catalog

SHORTS = np.int16([1, -2])


def doubts():
    return [each for each in acl.findings() if each.rule == "may-fail-on-device"]


@pytest.mark.parametrize(
    ("operator", "x", "soc", "basis"),
    [
        (ops.neg, SHORTS, "A2", "observed: it rests on a client's public remarks"),
        (ops.exp, SHORTS, "A2", "documented: it rests on the comments of the CANN 8.1"),
        (ops.neg, np.ones(2, bfloat16), "310B", "assumed: no source that we know lists it"),
        (ops.neg, SHORTS, "950", "assumed"),  # it was seen on another SoC
    ],
)
def test_a_refusal_gives_its_basis_and_a_setting_that_works(operator, x, soc, basis):
    with acl.configure(soc=soc):
        with refused("dtype-unsupported") as caught:
            operator(x)
        message = caught.value.message
        assert re.search(
            rf"EZ1001.*should be in dtype support list \[.*,\]\. This is {basis}", message
        )
        with acl.configure(dtypes=re.search(r"set ACLNN_SHIM_DTYPES=(\S+)\.", message)[1]):
            result = np.asarray(operator(x))
        expected = np.exp(x) if operator is ops.exp else -x
        np.testing.assert_allclose(result.astype(float), expected.astype(float), rtol=1e-6)
        with refused("dtype-unsupported"):  # and no plan was kept
            operator(x)


def test_no_setting_adds_a_dtype_that_has_no_kernel():
    x = np.ones(2, np.complex64)
    with acl.configure(dtypes="all:+all"), refused("dtype-unsupported") as caught:
        ops.erf(x)
    assert "aclnn-py has no such kernel" in caught.value.message
    with acl.configure(dtypes="Erf:+c64"), refused("option-unsupported") as caught:
        ops.erf(x)
    assert "aclnn-py has not built this: DT_COMPLEX64 as self of Erf" in caught.value.message


def test_what_we_lack_is_never_given_as_a_list_of_the_device():
    with refused("option-unsupported") as lacking:
        ops.adaptive_avg_pool2d(np.ones((1, 2, 2)), [1, 1])
    with acl.configure(soc="950"), refused("option-unsupported") as narrow:
        ops.neg(acl.tensor(np.ones(2, ml_dtypes.float8_e5m2)))
    for caught in (lacking, narrow):
        assert "aclnn-py has not built this" in caught.value.message
        assert "support list" not in caught.value.message


@pytest.mark.parametrize(
    "text",
    ["Neg:+int16", " aclnnNeg : +DT_INT16\r\n", "neg.self:+i16, NEG.out:+torch.int16", "all:+all",
     "Abs:-all;Neg:+u8+short", "all:-i16 Neg:+all"],
)  # fmt: skip
def test_spellings_of_one_widening(text):
    with acl.configure(dtypes=text):
        assert np.asarray(ops.neg(SHORTS)).tolist() == [-1, 2]


@pytest.mark.parametrize("text", ["Abs:+i16", "InplaceNeg:+i16", "Neg:+u8", "Neg:+i16-i16", "none"])
def test_a_change_reaches_only_what_it_names(text):
    with acl.configure(dtypes=text), refused("dtype-unsupported"):
        ops.neg(SHORTS)


def test_a_list_can_be_narrowed():
    with acl.configure(dtypes="all:-f64"), refused("dtype-unsupported") as caught:
        ops.neg(np.ones(2))
    assert "ACLNN_SHIM_DTYPES removes it" in caught.value.message
    assert "DT_DOUBLE," not in caught.value.message.partition("[")[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Nge:+i16", "no operator Nge"),
        ("Neg.x:+i16", "no parameter x"),
        ("Neg:+int17", "unknown dtype int17"),
        ("Neg:" + "+i8" * 33, "at most 32"),
        *((text, "entries such as") for text in ("Neg", "Neg:i16", "Neg:+", ":+i16", "all.x:+i8")),
        ("Neg Abs:+i16", "entries such as"),
    ],
)
def test_a_bad_setting_names_its_cause(text, cause):
    with pytest.raises(acl.AclError, match=cause):
        acl.configure(dtypes=text)


DOUBTFUL = [
    (lambda: ops.cumsum(np.array([True, False, True]), 0, np.int64), [1, 1, 2], "Ascend 910"),
    (lambda: ops.log(np.int64([1, 0])), [0, -np.inf], "tests that torch_npu turns off"),
]


@pytest.mark.aclnn_findings("may-fail-on-device")
@pytest.mark.parametrize(("call", "expected", "source"), DOUBTFUL)
def test_a_doubtful_dtype_runs_and_is_reported_with_its_source(call, expected, source):
    with acl.configure(dtypes="all:+bool+i64"):  # the user knows better
        call()
    assert not doubts()
    assert np.asarray(call()).tolist() == expected
    assert [source in doubt.message for doubt in doubts()] == [True]
    with acl.configure(quirks="doubtful-calls-refused"), refused("doubtful-call"):
        call()


@pytest.mark.aclnn_findings("may-fail-on-device")
def test_a_doubt_holds_for_the_socs_of_its_source_unless_a_profile_settles_it(tmp_path):
    x, profile = np.int64([1, 2]), tmp_path / "profile"
    profile.write_text("aclnn-profile 1\nLtTensor.self INT64\nend\n")
    for settings, count in [
        ({}, 0),
        ({"soc": "310B", "profile": profile}, 0),
        ({"soc": "310B"}, 1),
    ]:
        with acl.configure(**settings):
            ops.lt_tensor(x, x)
        assert len(doubts()) == count


def test_the_checker_can_try_every_widened_dtype():
    counts = []
    for flags in ([], ["--widened"]):
        result = aclnn("check", "Neg", "Erf", "--level", "quick", *flags)
        assert result.returncode == 0, result.stdout
        counts.append(int(re.search(r"([\d,]+) cases", result.stdout)[1].replace(",", "")))
    assert counts[0] < counts[1]


@pytest.mark.parametrize(
    ("name", "chip", "generation"),
    [
        ("Ascend910B", "Ascend910B", "910A"),
        ("910B", "Ascend910B2", "A2"),
        ("Ascend 910B", "Ascend910B2", "A2"),
        ("310b", "Ascend310B1", "310B"),
        ("Ascend310P7", "Ascend310P7", "310P"),
        ("910_9363", "Ascend910_9363", "A3"),
    ],
)
def test_the_library_and_the_catalog_read_a_chip_alike(name, chip, generation):
    assert installed_catalog().soc(name).name == generation
    with acl.configure(soc=name):
        assert acl.soc_name() == chip
