"""Declarations, profiles, reports, and what becomes of bad input."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from support import ROOT, refused

import aclnn_py as acl
from aclnn_py._contracts.declared import on_soc, read_declared
from aclnn_py._files import write_atomically
from aclnn_py._spec.catalog import SpecError
from aclnn_py._spec.operators import installed_operators

PROFILE = "aclnn-profile 1\nsoc Ascend910B2\nCosh.self FLOAT FLOAT16\nend\n"


def declared(tmp_path, text, soc="A2"):
    (tmp_path / "docs.toml").write_bytes(text.encode())
    return on_soc(read_declared(tmp_path / "docs.toml", installed_operators()), soc)


@pytest.mark.parametrize(
    "text",
    [
        'InplaceCosh = ["FLOAT", "BFLOAT16"]',
        '\ufeffVersion = 1\r\n\r\n[aclnnInplaceCosh]\r\n"Atlas A2" = "fp32, bf16"\r\n',
        '[inplace_cosh.self_ref]\n910b = ["ACL_FLOAT", "DT_BF16"]\nA3 = "f16"',
        '[aclnnInplaceCoshGetWorkspaceSize.Ascend910B3]\nselfRef = "FLOAT32、BFLOAT16"',
        '[InplaceCosh]\nA2 = "torch.float32 / torch.bfloat16"\nselfRef = "f64"',
    ],
)
def test_spellings_of_a_declaration(tmp_path, text):
    assert declared(tmp_path, text) == {"InplaceCosh": {"selfRef": {"FLOAT", "BFLOAT16"}}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Cosj = "f32"', "Did you mean Cos"),
        ('Cosh = "flaot"', r"\[Cosh\]: There is no dtype 'flaot'"),
        ("Cosh = [1]", "Expected dtypes"),
        ('Cosh.input = "f32"', "Its parameters are self, out"),
        ('Cosh.A2.input = "f32"', "none of its parameters"),
        ('Cosh.A2 = "f32"\ncosh.910B = "f16"', "two lists for A2"),
        ('Cosh = "string"', "cannot make tensors of STRING"),
        ("version = 2", "version 2.*Upgrade"),
        ("[Cosh", "Cannot read"),
    ],
)
def test_a_bad_declaration_is_named(tmp_path, text, message):
    with pytest.raises(SpecError, match=message):
        declared(tmp_path, text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Cosj"], "Did you mean"),
        (["Zz*"], "No operator matches"),
        ([""], "There is no operator"),
        (["--folder", "reduse"], "Did you mean reduce"),
        (["Cosh", "--soc", "Z80"], "Z80"),
        (["Cosh", "--json", "missing/report.json"], "no folder"),
        (["--declared", ROOT / "examples/report2_declared.toml", "--soc", "310P"], "nothing"),
    ],
)
def test_bad_usage(cli, arguments, message):
    result = cli("check", *arguments)
    assert result.code == 3
    assert message in result.err


def test_a_faulty_family_is_an_error_and_no_pass(cli, vendor_home, own_files, tmp_path):
    cases = tmp_path / "mine.py"
    cases.write_text(own_files[3].read_text().replace("2 * x", "x.doubled"))
    result = cli("check", "--home", vendor_home, *own_files[:3], cases)
    assert result.code == 3
    assert "ERROR Twice" in result.out
    assert "doubled" in result.out
    assert "1 passed, 1 could not be checked" in result.out


def test_without_pytorch_its_references_are_skipped(cli, vendor_home, own_files, tmp_path):
    cases = tmp_path / "mine.py"
    text = own_files[3].read_text().replace("@reference", "@reference(torch=True)")
    cases.write_text(f"import sys\nsys.modules['torch'] = None\n{text}")
    result = cli("check", "--home", vendor_home, *own_files[:3], cases)
    assert result.code == 0
    assert 'pip install "aclnn-py[torch]"' in result.out
    assert "1 passed, 1 skipped" in result.out


def test_a_measured_profile_makes_the_shim_refuse_likewise(cli, tmp_path):
    narrow, measured, whole = (tmp_path / name for name in ("narrow", "measured", "whole"))
    narrow.write_text(PROFILE)
    cli("check", "Cosh", "--save-profile", measured, ACLNN_SHIM_PROFILE=str(narrow))
    assert "\nCosh.self FLOAT16 FLOAT\n" in measured.read_text()
    with acl.configure(profile=measured):
        assert acl.ops.cosh(np.zeros(1, np.float32)) == 1
        with refused("dtype-unsupported"):
            acl.ops.cosh(np.zeros(1))

    assert cli("check", "Cosh", "Abs", "--save-profile", whole).code == 0
    result = cli("diff", whole, measured)
    assert result.code == 1
    assert "Cosh.self: -DOUBLE -INT8" in result.out
    assert "1 in this file alone" in result.out
    assert cli("diff", narrow, measured).code == 0


def test_reports_are_seeded_and_can_be_compared(cli, tmp_path):
    good, bad, again, junit = (tmp_path / name for name in ("good", "bad", "again", "junit"))
    quirk = ["--quirks", "logaddexp-same-sign-inf"]
    cli("check", "LogAddExp", "--json", good)
    cli("check", "LogAddExp", "Abs", "--json", bad, "--junit", junit, *quirk)
    cli("check", "Abs", "LogAddExp", "--json", again, "-j", 2, *quirk)
    assert bad.read_text() == again.read_text()
    assert "LogAddExp: new in FLOAT16 BFLOAT16: values" in cli("diff", good, bad).out
    assert "LogAddExp: mended in" in cli("diff", bad, good).out
    assert cli("diff", bad, again).code == 0

    suite = ElementTree.parse(junit).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert "expected inf" in suite.find("testcase[@name='LogAddExp']/failure").text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no profile"),
        (PROFILE.replace("profile 1", "profile 2"), "Upgrade"),
        (PROFILE.removesuffix("end\n"), "cut short"),
        (PROFILE.replace("FLOAT16", "FLOAT17"), "line 3"),
        (PROFILE.replace("\nend", "\ncosh.SELF\nend"), "twice"),
        (PROFILE + PROFILE, "line 5: It comes after"),
        (PROFILE.replace(".self", ".slef"), "Did you mean self"),
        (PROFILE.replace("Cosh", "Abs"), "no operator in common"),
        (json.dumps({"format": "aclnn-report", "version": 2}), "Upgrade"),
        (json.dumps({"format": "aclnn-report", "version": 1}), "lacks 'chip'"),
        (json.dumps({"format": "aclnn-report", "version": 1, "chip": "", "operators": 3}), "damag"),
        ('{"format": "aclnn-rep', "damaged"),
    ],
)
def test_diff_names_what_is_wrong_with_a_file(cli, tmp_path, text, message):
    (tmp_path / "a").write_text(PROFILE)
    (tmp_path / "b").write_text(text)
    result = cli("diff", tmp_path / "a", tmp_path / "b")
    assert result.code == 3
    assert message in result.err


def test_a_profile_saved_on_windows_is_the_same(cli, tmp_path):
    (tmp_path / "a").write_text(PROFILE)
    (tmp_path / "b").write_text("\ufeff# note\n\n" + PROFILE.lower(), "utf-8", newline="\r\n")
    assert cli("diff", tmp_path / "a", tmp_path / "b").code == 0


@pytest.mark.parametrize("head", ["aclnnCosh.self", "Cosh.self:", "cosh.SELF ="])
def test_a_profiles_line_is_compared_however_it_is_typed(cli, tmp_path, head):
    (tmp_path / "a").write_text(PROFILE)
    (tmp_path / "b").write_text(PROFILE.replace("Cosh.self FLOAT", head))
    assert "Cosh.self: -FLOAT\n" in cli("diff", tmp_path / "a", tmp_path / "b").out


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(path, text, **_):
        path.write_bytes(text[:1].encode())
        raise OSError("No space left on device")

    (tmp_path / "report").write_text(PROFILE)
    monkeypatch.setattr(Path, "write_text", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "report", "new", "profile")
    assert [path.read_text() for path in tmp_path.iterdir()] == [PROFILE]
