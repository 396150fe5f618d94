"""The checker finds each replayed defect from generated cases alone, and nothing else."""

import pytest
from support import ROOT

from aclnn_py._spec.catalog import installed_catalog

BYSTANDERS = ["Cosh", "LogAddExp", "ReflectionPad2d", "VectorCast", "VectorExp"]
# Operators that the quirk touches, the contract, a part of the cause, and the exit code.
FOUND = {
    "reflection-pad-late-failure": (
        ["ReflectionPad1d", "ReflectionPad2d", "ReflectionPad3d"],
        "phases-agree",
        "phase 2 returned 561103",
        2,
    ),
    "logaddexp-same-sign-inf": (["LogAddExp"], "values", "NaN where the reference is infinite", 1),
    "cast-none-silent": (["VectorCast"], "output-written", "kept their old bytes", 1),
    "foreach-first-50": (["ForeachMulList", "ForeachSqrt"], "output-written", "old bytes", 1),
    "strided-view-internal-error": (["Neg"], "valid-accepted", "phase 1 returned 561103", 2),
    "reduced-precision-matmul": (["Convolution", "Mm"], "values", "outside the budget", 1),
}


def test_every_quirk_is_covered():
    quirks = installed_catalog().quirks
    assert FOUND.keys() == {name for name in quirks if quirks[name].operators}


@pytest.mark.parametrize("quirk", FOUND)
def test_a_quirk_is_found_and_its_probe_reproduces_it(check, build_probe, tmp_path, quirk):
    operators, contract, cause, code = FOUND[quirk]
    flags = ["--level", "quick", "--seed", 5, "--repro", tmp_path]
    result = check(*operators, *BYSTANDERS, *flags, ACLNN_SHIM_QUIRKS=quirk)
    assert [(f["operator"], f["contract"]) for f in result.failures] == [
        (operator, contract) for operator in operators
    ]
    assert all(cause in failure["cause"] for failure in result.failures)
    assert result.code == code

    folder = tmp_path / f"{operators[0]}-{contract}"
    probe = build_probe(folder)
    assert (probe(ACLNN_SHIM_QUIRKS=quirk), probe()) == (code, 0)
    bug_report = (folder / "report.md").read_text()
    assert (folder / "probe.cpp").read_text() in bug_report
    assert f"ACLNN_SHIM_QUIRKS={quirk} ./probe" in bug_report


def test_the_16_bit_path_is_called_out(check):
    (failure,) = check("LogAddExp", "--quirks", "logaddexp-same-sign-inf").failures
    assert failure["dtypes"] == ["FLOAT16", "BFLOAT16"]
    assert failure["passing_dtypes"] == ["FLOAT", "DOUBLE"]
    assert failure["mismatches"] == [{"where": "out[0]", "actual": "nan", "expected": "inf"}]


def test_the_example_shows_three_undocumented_dtypes(check):
    declared = ["--declared", ROOT / "examples/report2_declared.toml"]
    result = check(*declared)
    (failure,) = result.failures
    assert (result.code, failure["contract"]) == (2, "declared")
    assert failure["dtypes"] == ["COMPLEX64", "COMPLEX128", "BFLOAT16"]
    assert check(*declared, "--soc", "A3").code == 0
