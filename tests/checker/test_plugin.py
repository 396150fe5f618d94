"""The pytest plugin, as a user's project meets it."""

import numpy as np
import pytest
from support import run_pytest

import aclnn_py as acl
from aclnn_py.testing import assert_phases_agree, assert_refused

X = np.arange(10, dtype=np.float32).reshape(2, 5)

PROJECT = """
import numpy as np, pytest
import aclnn_py as acl
from aclnn_py.testing import contract_tests

X = np.ones(3, np.float32)

def test_faults_and_leaves_it():
    with pytest.raises(acl.DeviceFault):
        acl.ops.index_select(X, 0, np.array([7]))

def test_after_a_fault(aclnn_stream):
    assert acl.ops.abs(-X, stream=aclnn_stream).sum() == 3

def test_on_each(aclnn_soc):
    assert acl.setting("soc") == aclnn_soc

@pytest.mark.aclnn(soc="310P", quirks="cast-none-silent")
def test_marked(aclnn_quirks):
    aclnn_quirks("logaddexp-same-sign-inf")
    assert acl.soc_name() == "Ascend310P3"
    assert acl.setting("quirks") == "cast-none-silent,logaddexp-same-sign-inf"

def test_settings_are_back():
    assert (acl.setting("soc"), acl.setting("quirks")) == ("", "")

def overlapping_call():
    x = np.ones(4, np.float32)
    acl.ops.abs(x[:3], out=x[1:])

def test_with_a_finding():
    overlapping_call()

@pytest.mark.aclnn_findings("output-overlap")
def test_with_an_allowed_finding():
    overlapping_call()

test_contracts = contract_tests("Abs", "LogAddExp", quirks=["logaddexp-same-sign-inf"])
"""


def test_fixtures_and_contract_items(tmp_path):
    outcomes, output = run_pytest(tmp_path, PROJECT)
    assert outcomes.pop("test_contracts[LogAddExp]") == "FAILED", output
    assert "out[0] is nan, expected inf" in output
    assert outcomes.pop("test_with_a_finding") == "FAILED", output
    assert "output-overlap in aclnnAbs" in output
    assert list(outcomes.values()) == ["PASSED"] * 12, output


def test_items_spread_over_xdist_workers(tmp_path):
    pytest.importorskip("xdist")
    chosen = ["-k", "contracts or each", "--aclnn-soc", "A3"]
    outcomes, output = run_pytest(tmp_path, PROJECT, "-n", "2", *chosen)
    assert outcomes == {
        "test_on_each[A3]": "PASSED",
        "test_contracts[Abs]": "PASSED",
        "test_contracts[LogAddExp]": "FAILED",
    }, output


def test_other_projects_do_not_load_the_library(tmp_path):
    source = "import sys\ndef test(): assert 'aclnn_py._library' not in sys.modules"
    assert run_pytest(tmp_path, source)[0] == {"test": "PASSED"}


PARAMETERS = """
import pytest, aclnn_py as acl

@pytest.mark.parametrize(argnames="aclnn_soc", argvalues=["310P"], indirect=True)
def test_by_keyword(aclnn_soc):
    assert acl.soc_name() == "Ascend310P3"

@pytest.mark.parametrize("n, aclnn_soc", [(1, "310P")])
def test_direct(n, aclnn_soc):
    assert acl.soc_name() == "Ascend310P3"

@pytest.mark.parametrize("aclnn_soc_hint", [1])
def test_longer_name(aclnn_soc, aclnn_soc_hint):
    assert acl.setting("soc") == "A3"

@pytest.mark.aclnn("310P")
def test_nameless_setting():
    pass
"""


def test_parameters_and_marks_are_read_as_written(tmp_path):
    outcomes, output = run_pytest(tmp_path, PARAMETERS, "--aclnn-soc", "A3")
    assert list(outcomes.values()) == ["PASSED"] * 3 + ["ERROR"], output


def test_no_hook_needs_a_recent_pluggy(request):
    """Pluggy 1.0 has no `wrapper=True`."""
    manager = request.config.pluginmanager
    ours = [
        hook
        for caller in vars(manager.hook).values()
        for hook in caller.get_hookimpls()
        if hook.plugin_name.startswith("aclnn")
    ]
    assert ours
    assert not any(hook.wrapper for hook in ours)


def test_assert_refused():
    pad = acl.ops.reflection_pad1d
    assert assert_refused(pad, X, [-1, 2], rule="padding-negative").status == 161002
    with pytest.raises(AssertionError, match="Expected the rule broadcast"):
        assert_refused(pad, X, [-1, 2], rule="broadcast")
    with pytest.raises(AssertionError, match="Expected 161001 from phase 1"):
        assert_refused(pad, X, [-1, 2], status=161001)
    with pytest.raises(AssertionError, match="accepted the call"):
        assert_refused(pad, X, [1, 2])


def test_assert_phases_agree(aclnn_quirks):
    pad = acl.ops.reflection_pad1d
    result = assert_phases_agree(pad, X, [1, 2])
    np.testing.assert_array_equal(result, np.pad(X, [(0, 0), (1, 2)], "reflect"))
    assert assert_phases_agree(pad, X, [-1, 2], may_refuse=True) is None
    with pytest.raises(AssertionError, match="Nothing ran"):
        assert_phases_agree(pad, X, [-1, 2])
    with pytest.raises(AssertionError, match="507035"):
        assert_phases_agree(acl.ops.index_select, X, 0, np.array([7]))
    acl.reset_device()
    aclnn_quirks("reflection-pad-late-failure")
    with pytest.raises(AssertionError, match="561103 in phase 2"):
        assert_phases_agree(pad, X, [-1, 2])
