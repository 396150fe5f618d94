"""Each contract can fail, and does so alone, on a library that breaks only it."""

import pytest

from aclnn_py._contracts.bug_report import bug_reports
from aclnn_py._contracts.contracts import CONTRACTS
from aclnn_py._contracts.pool import Pool
from aclnn_py._contracts.worker import Setup, Task

# The defect, the contract that it breaks, and a part of the cause.
DEFECTS = [
    ("late-failure", "phases-agree", "phase 2 returned 561103"),
    ("stream-failure", "phases-agree", "the synchronise returned 507035"),
    ("refuses-rank-3", "valid-accepted", "161002"),
    ("any-output", "invalid-refused", "shape-mismatch"),
    ("internal-code", "refusal-status", "561103"),
    ("takes-int8", "whitelist", "takes dtypes that are not listed"),
    ("lacks-double", "whitelist", "refuses dtypes that are listed"),
    ("crash", "no-crash", "signal 11"),
    ("exit", "no-crash", "exit(0)"),
    ("stuck-device", "no-crash", "unusable"),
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
# One for each way in which a probe decides.
PROBED = {"late-failure", "any-output", "internal-code", "one-ulp", "unsigned-zero"}
PROBED |= {"overruns-workspace", "fills-gap", "clears-output", "dirty-workspace", "second-launch"}


@pytest.fixture(scope="module")
def defect_file(tmp_path_factory):
    return tmp_path_factory.mktemp("defect") / "name"


@pytest.fixture(scope="module")
def pool(vendor_home, own_files, defect_file):
    files = {"specs": (own_files[1],), "case_files": (own_files[3],)}
    settings = (("DEFECT_FILE", str(defect_file)),)
    with Pool(Setup(vendor_home, **files, settings=settings)) as pool:
        yield pool


@pytest.fixture
def vendor(check, vendor_home, own_files, defect_file):
    def run(*arguments, defect=""):
        defect_file.write_text(defect)
        return check("--home", vendor_home, *own_files, *arguments, DEFECT_FILE=str(defect_file))

    return run


def test_every_contract_has_a_defect():
    # Each has a test of its own.
    others = {"declared", "fault-reported", "no-hang", "kernel-clean", "size-independent"}
    assert {contract for _, contract, _ in DEFECTS} | others == CONTRACTS.keys()


def test_the_library_passes_without_a_defect(vendor):
    result = vendor("--level", "deep")
    assert (result.code, result.failures) == (0, [])
    lists = {"self": ["FLOAT", "DOUBLE"], "out": ["FLOAT", "DOUBLE"]}
    assert [entry["whitelists"] for entry in result.operators.values()] == [lists, lists]


@pytest.mark.parametrize(("defect", "contract", "cause"), DEFECTS)
def test_a_defect_breaks_its_contract_alone(
    pool, defect_file, build_probe, tmp_path, defect, contract, cause
):
    defect_file.write_text(defect)
    report = pool.new_report()
    report.results += pool.check([Task("Twice")])
    assert {failure.violation.contract for failure in report.failures()} == {contract}
    assert any(cause in failure.violation.cause for failure in report.failures())
    assert report.exit_code() == CONTRACTS[contract].exit_code
    if defect in PROBED:
        for name, source, _ in bug_reports(report, pool.setup):
            (tmp_path / name).mkdir()
            (tmp_path / name / "probe.cpp").write_text(source)
        probe = build_probe(tmp_path / f"Twice-{contract}", pool.setup.home)
        assert (probe(DEFECT_FILE=defect_file), probe()) == (report.exit_code(), 0)


def test_bad_data_must_fault(vendor, vendor_home, defect_file, build_probe, tmp_path):
    result = vendor("Root", "--level", "deep", "--repro", tmp_path, defect="no-fault")
    assert (result.code, [f["contract"] for f in result.failures]) == (2, ["fault-reported"])
    probe = build_probe(tmp_path / "Root-fault-reported", vendor_home)
    assert (probe(DEFECT_FILE=defect_file), probe()) == (2, 0)


def test_a_hang_does_not_end_the_run(vendor):
    result = vendor("--timeout", 1, "--level", "quick", defect="hang")
    assert (result.code, [f["contract"] for f in result.failures]) == (2, ["no-hang"])
    assert result.operators["Twice"]["cases"]["DOUBLE"] > 0


def test_a_declaration_can_fail_on_a_sound_library(vendor, tmp_path):
    (tmp_path / "docs.toml").write_text('twice = "fp32, fp16, float8_e5m2"')
    result = vendor("--declared", tmp_path / "docs.toml")
    assert result.code == 2
    assert [(f["contract"], f["cause"], f["dtypes"]) for f in result.failures] == [
        ("declared", "self refuses dtypes that are declared", ["FLOAT16", "FLOAT8_E5M2"]),
        ("declared", "self takes dtypes that are not declared", ["DOUBLE"]),
    ]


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


def test_a_library_beside_the_shim(check, vendor_home, own_files, defect_file):
    defect_file.write_text("one-ulp")
    library = ["--library", vendor_home / "lib64/libopapi.so"]
    result = check(*library, *own_files, DEFECT_FILE=str(defect_file))
    assert (result.code, [failure["operator"] for failure in result.failures]) == (1, ["Twice"])


def test_a_home_does_not_borrow_from_the_shim(cli, vendor_home, tmp_path):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libopapi.so").write_bytes((vendor_home / "lib64/libopapi.so").read_bytes())
    result = cli("check", "--home", tmp_path, LD_LIBRARY_PATH=f"{vendor_home}/lib64")
    assert result.code == 3
    assert "libascendcl.so" in result.err
