"""Each contract can fail, and does so alone, on a library that breaks only it."""

import pytest

from aclnn_py._contracts.contracts import CONTRACTS

# The defect, the contract that it breaks, and a part of the cause.
DEFECTS = [
    ("late-failure", "phases-agree", "phase 2 returned 561103"),
    ("stream-failure", "phases-agree", "the synchronise returned 507035"),
    ("refuses-rank-3", "valid-accepted", "161002"),
    ("any-output", "invalid-refused", "shape-mismatch"),
    ("internal-code", "refusal-status", "561103"),
    ("takes-int8", "whitelist", "takes dtypes that are not listed"),
    ("lacks-double", "whitelist", "refuses dtypes that are listed"),
    ("no-fault", "fault-reported", "returned 0"),
    ("crash", "no-crash", "signal 11"),
    ("exit", "no-crash", "exit(0)"),
    ("stuck-device", "no-crash", "unusable"),
    ("hang", "no-hang", "no return"),
    ("one-ulp", "values", "outside the budget"),
    ("unsigned-zero", "values", "wrong sign"),
    ("skips-last", "output-written", "kept their old bytes"),
    ("overruns-output", "nothing-else-written", "next to a tensor"),
    ("overruns-workspace", "nothing-else-written", "next to the workspace"),
    ("changes-input", "nothing-else-written", "an input changed"),
    ("fills-gap", "nothing-else-written", "a gap"),
    ("ignores-strides", "layouts", "outside the budget"),
    ("clears-output", "aliasing", "outside the budget"),
    ("dirty-workspace", "workspace", "zeroed workspace"),
    ("second-launch", "rerun", "outside the budget"),
]
NOT_PROBED = {"hang", "exit", "stuck-device", "lacks-double", "changes-input", "stream-failure"}


@pytest.fixture
def vendor(check, vendor_home, own_files):
    def run(*arguments, defect=""):
        return check("--home", vendor_home, *own_files, *arguments, DEFECT=defect)

    return run


def test_every_contract_has_a_defect():
    assert {contract for _, contract, _ in DEFECTS} | {"declared"} == CONTRACTS.keys()


def test_the_library_passes_without_a_defect(vendor):
    result = vendor("--level", "deep", "-j", 2)
    assert (result.code, result.failures) == (0, [])
    lists = {"self": ["FLOAT", "DOUBLE"], "out": ["FLOAT", "DOUBLE"]}
    assert [entry["whitelists"] for entry in result.operators.values()] == [lists, lists]


@pytest.mark.parametrize(("defect", "contract", "cause"), DEFECTS)
def test_a_defect_breaks_its_contract_alone(
    vendor, vendor_home, build_probe, tmp_path, defect, contract, cause
):
    chosen = ["Root", "--level", "deep"] if defect == "no-fault" else ["Twice"]
    timeout = ["--timeout", 1] if defect == "hang" else []
    result = vendor(*chosen, *timeout, "--repro", tmp_path, defect=defect)
    assert {failure["contract"] for failure in result.failures} == {contract}
    assert any(cause in failure["cause"] for failure in result.failures)
    assert result.code == CONTRACTS[contract].exit_code
    if defect not in NOT_PROBED:
        probe = build_probe(tmp_path / f"{chosen[0]}-{contract}", vendor_home)
        assert probe(DEFECT=defect) == (-11 if defect == "crash" else result.code)
        assert probe(DEFECT="") == 0


def test_a_declaration_can_fail_on_a_sound_library(vendor, tmp_path):
    (tmp_path / "docs.toml").write_text('twice = "fp32, fp16, float8_e5m2"')
    result = vendor("--declared", tmp_path / "docs.toml")
    assert result.code == 2
    assert [(f["contract"], f["cause"], f["dtypes"]) for f in result.failures] == [
        ("declared", "self refuses dtypes that are declared", ["FLOAT16", "FLOAT8_E5M2"]),
        ("declared", "self takes dtypes that are not declared", ["DOUBLE"]),
    ]


def test_a_crash_does_not_end_the_run(vendor):
    result = vendor(defect="crash")
    assert result.operators["Root"]["failures"] == []
    assert result.operators["Twice"]["cases"]["DOUBLE"] > 0


def test_a_failure_is_shrunk_and_its_dtype_called_out(vendor):
    (failure,) = vendor("Twice", defect="one-ulp").failures
    assert failure["detail"] == "Wrong elements in out: 1 of 1."
    assert (failure["dtypes"], failure["passing_dtypes"]) == (["FLOAT"], ["DOUBLE"])


def test_an_assumed_list_is_information(vendor):
    result = vendor("Root", defect="takes-int8")
    assert result.code == 0
    assert [(f["information"], f["dtypes"]) for f in result.failures] == [(True, ["INT8"])] * 2
    assert "INFO whitelist" in result.out


def test_checking_nothing_is_no_pass(check, vendor_home):
    result = check("--home", vendor_home, "Cosh", "VectorExp")
    assert result.code == 3
    assert {entry["state"] for entry in result.operators.values()} == {"not-applicable"}
    assert "Nothing was checked" in result.out


def test_a_library_beside_the_shim(check, vendor_home, own_files):
    library = ["--library", vendor_home / "lib64/libopapi.so"]
    assert check(*library, *own_files).code == 0
    assert check(*library, *own_files, DEFECT="one-ulp").code == 1


def test_a_home_does_not_borrow_from_the_shim(cli, vendor_home, tmp_path):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libopapi.so").write_bytes((vendor_home / "lib64/libopapi.so").read_bytes())
    result = cli("check", "--home", tmp_path, LD_LIBRARY_PATH=f"{vendor_home}/lib64")
    assert result.code == 3
    assert "libascendcl.so" in result.err
