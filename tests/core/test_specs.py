"""The spec format, and what our own specs must cite."""

import pytest
from support import aclnn

from aclnn_py._spec.catalog import SpecError, installed_catalog
from aclnn_py._spec.operators import MEANINGS, SCALAR_KINDS, installed_operators, read_specs
from aclnn_py._spec.whitelist import Verdict

CATALOG, OPERATORS = installed_catalog(), installed_operators()
TWICE = """[Twice]
summary = "2 * self."
header = "aclnn_twice.h"
family = "elementwise"
params = ["const aclTensor *self", "out aclTensor *out"]
dtypes.out = "self"
"""


@pytest.fixture
def read(tmp_path):
    def reading(lines, start=""):
        path = tmp_path / "twice.toml"
        path.write_text(f"{start}\n{TWICE}{lines}")
        return read_specs(CATALOG, [path])

    return reading


@pytest.mark.parametrize("start", ["", "version = 1", "version = 2"])
def test_a_list_of_version_1_reads_as_before(read, start):
    lines = """[Twice.dtypes.self]
        documented = "f16"
        client = "f32"
        A2 = { observed = "f64", refused = "i32" }"""
    lists = read(lines, start)["Twice"].params[0].whitelist
    assert lists["A2"]["DOUBLE"] == Verdict("accepted", "observed")
    assert lists["A2"]["INT32"] == Verdict("refused", "observed")
    assert lists["A2"]["BFLOAT16"] == Verdict("accepted", "assumed")
    assert lists["310P"]["FLOAT"] == Verdict("accepted", "client")
    assert lists["310P"]["INT32"] == Verdict("refused", "documented")


@pytest.mark.parametrize(
    ("start", "lines", "cause"),
    [
        ("version = 3", "", "version 3.*Upgrade"),
        ("", 'dtypes.self = { documneted = "f32" }', "Did you mean documented"),
        ("", 'dtypes.self = { assumed = "f32" }\nmeaning = "torch"', "one of pytorch"),
        ("", 'dtypes.self = { assumed = "f32" }\nalso.built = { x = "f64" }', "also names x"),
    ],
)
def test_a_bad_spec_names_its_cause(read, start, lines, cause):
    with pytest.raises(SpecError, match=cause):
        read(lines, start)


def test_a_source_speaks_only_for_its_socs(read):
    lines = (
        'dtypes.self = { llama-cpp = "f32", op-plugin-tests = "f64", refused.report-cosh = "i8" }'
    )
    lists = read(lines)["Twice"].params[0].whitelist
    assert lists["A2"]["FLOAT"] == Verdict("accepted", "client", "llama-cpp")
    assert lists["A2"]["INT8"] == Verdict("refused", "observed", "report-cosh")
    assert lists["310B"]["FLOAT"] == lists["950"]["DOUBLE"] == Verdict("accepted", "assumed")
    assert lists["310B"]["INT8"] == Verdict("refused", "assumed")
    assert lists["310B"]["DOUBLE"] == Verdict("refused", "assumed", is_built=True)


def test_what_is_shown_of_one_operator_does_not_pass_to_its_variants(read):
    operators = read("""dtypes.self = { headers = "f32", refused.report-cosh = "i8" }
        also.op-plugin-tests = { "self out" = "f64 i8" }
        [Thrice]
        variant_of = "Twice"
        """)
    own, inherited = (operators[name].params[1].whitelist["A2"] for name in ("Twice", "Thrice"))
    assert own["DOUBLE"] == Verdict("accepted", "client", "op-plugin-tests")
    assert own["INT8"] == Verdict("doubtful", "observed", "report-cosh")
    assert not inherited["DOUBLE"].accepted


@pytest.mark.parametrize(
    ("line", "is_built"), [("", True), ("also.built = {}", False), ("constants.n = 3", False)]
)
def test_a_variant_has_the_kernels_of_its_root_unless_it_differs(read, line, is_built):
    operators = read(f"""dtypes.self = {{ headers = "f32" }}
        also.built = {{ "self out" = "f64" }}
        [Thrice]
        variant_of = "Twice"
        {line}""")
    assert operators["Thrice"].params[0].whitelist["A2"]["DOUBLE"].is_built == is_built


def verdicts(op, soc):
    listed = [param for param in op.params if param.whitelist and param.kind not in SCALAR_KINDS]
    return [verdict for param in listed for verdict in param.whitelist[soc].values()]


def test_our_specs_grade_their_meaning():
    assert [op.name for op in OPERATORS.values() if op.meaning not in MEANINGS] == []


def test_our_specs_cite_a_source_for_all_that_is_not_assumed():
    uncited = {
        op.name
        for op in OPERATORS.values()
        for soc in CATALOG.socs
        for verdict in verdicts(op, soc)
        if not verdict.source and (verdict.evidence != "assumed" or verdict.answer == "doubtful")
    }
    assert not uncited


def test_what_was_seen_names_its_socs():
    for source in CATALOG.sources.values():
        assert source.socs or source.evidence == "documented", source.name
        assert {*(source.socs or ()), *(source.assumed_on or ())} <= CATALOG.socs.keys()


def test_ops_reports_the_share_that_is_assumed_and_credits_the_manual():
    taken = [own for op in OPERATORS.values() for own in verdicts(op, "A2") if own.accepted]
    assumed = sum(own.evidence == "assumed" for own in taken)
    shown = " ".join(aclnn("ops", "--evidence", "--soc", "A2").stdout.split())
    assert f"assumed {assumed} ({assumed / len(taken):.1%})" in shown
    assert assumed / len(taken) <= 0.35
    assert "CC BY 4.0" in shown


def test_ops_shows_meaning_doubts_sources_and_what_can_be_widened():
    shown = " ".join(aclnn("ops", "Log", "--soc", "A2").stdout.split())
    assert "Meaning: PyTorch settles it" in shown
    assert "INT64 BOOL (torch-npu-disabled-tests)" in shown.partition("may fail on a device:")[2]
    assert "can be widened to: UINT16" in shown
    assert "test/unsupported_test_cases, BSD-3-Clause" in shown
