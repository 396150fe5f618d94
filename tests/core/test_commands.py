import subprocess
import sys

import pytest
from support import aclnn

import aclnn_py as acl

SOC_PROBE = """#include <cstdio>
#include "acl/acl.h"
int main(int count, char **words) { std::printf("%s %s", aclrtGetSocName(), words[1]); return 7; }
"""


def test_env_sets_up_a_shell():
    script = f'eval "$({sys.executable} -m aclnn_py env)"; echo $ASCEND_HOME_PATH $LD_LIBRARY_PATH'
    home, libraries = subprocess.check_output(["sh", "-uc", script], text=True).split()
    assert home == str(acl.home())
    assert libraries.split(":")[0] == f"{home}/lib64"


def test_run_compiles_passes_arguments_and_exits_as_the_program_does(tmp_path):
    probe = tmp_path / "my probe; 1.cpp"
    probe.write_text(SOC_PROBE)
    result = aclnn("run", "--soc", "310p3", probe, "--word")
    assert (result.returncode, result.stdout) == (7, "Ascend310P3 --word")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "absent.cpp"], "no file absent.cpp"),
        (["run", "--", "./absent"], "Cannot run ./absent"),
        (["run", "--quirks", "typo", "true"], "cast-none-silent"),
        (["ops", "Coshh"], "Cosh"),
        (["ops", "--soc", "310"], "310P"),
        (["explain", "paddin-negative"], "padding-negative"),
    ],
)
def test_bad_usage_exits_3_and_names_the_cause(arguments, cause):
    result = aclnn(*arguments)
    assert result.returncode == 3
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_ops_shows_a_signature_and_evidence():
    shown = " ".join(aclnn("ops", "inplace_cosh", "--soc", "910B2").stdout.split())
    assert "aclnnInplaceCoshGetWorkspaceSize(aclTensor *selfRef," in shown
    assert "observed: COMPLEX64 COMPLEX128 BFLOAT16" in shown
    assert "seen refused: INT32" in shown


@pytest.mark.parametrize(
    ("topic", "words"),
    [("561103", "quirk"), ("Padding_Negative", "161002"), ("cast-none-silent", "910B3")],
)
def test_explain(topic, words):
    assert words in aclnn("explain", topic).stdout


def test_the_support_table_has_every_operator():
    rows = [line.split(" | ") for line in aclnn("ops", "--table").stdout.splitlines()[2:]]
    assert len({row[0] for row in rows}) == len(acl.ops.__all__)
    assert ["| aclnnLogAddExp", "self, other", "910A 310P 310B"] in [row[:3] for row in rows]


def test_an_omitted_operator_has_a_reason():
    name, reason = aclnn("ops", "--omitted").stdout.splitlines()[0].split(": ", 1)
    assert reason in aclnn("ops", name).stderr
