"""What programs look for in a toolkit: headers, libraries, variables, versions and npu-smi."""

import ctypes
import os
import re
import subprocess
import sys

import pytest
from support import UNWATCHED, aclnn

import aclnn_py as acl
from aclnn_py import _home, ffi, lib
from aclnn_py._spec.catalog import installed_catalog

HOME = acl.home()
OPAPI_PARTS = ["opapi_nn", "opapi_math", "aclnn_ops_infer", "aclnn_math"]


def npu_smi(*words, **environment):
    variables = os.environ | UNWATCHED | environment
    return subprocess.run(
        [HOME / "bin/npu-smi", *words], capture_output=True, text=True, env=variables
    )


def test_every_operator_header_is_under_level2_too():
    folder = HOME / "include/aclnnop"
    names = [path.name for path in folder.glob("*.h")]
    assert "aclnn_fused_infer_attention_score.h" in names
    source = "".join(f'#include "aclnnop/level2/{name}"\n' for name in names)
    source += "void *used[] = {aclnnAdd, aclnnConvolutionGetWorkspaceSize};"
    command = ["cc", "-xc", "-fsyntax-only", "-Werror", f"-I{folder.parent}", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize("name", OPAPI_PARTS)
def test_a_part_of_libopapi_leads_to_the_one_library(name):
    part, whole = (ctypes.CDLL(str(HOME / f"lib64/lib{stem}.so")) for stem in (name, "opapi"))
    for symbol in ("aclnnAdd", "aclnnMatmulGetWorkspaceSize", "aclCreateTensor"):
        assert bytes(part[symbol]) == bytes(whole[symbol])


def test_a_wheel_can_hold_the_toolkit():
    assert [path for path in HOME.rglob("*") if path.is_symlink()] == []


def test_a_cmake_project_finds_the_driver_without_a_link(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.18)
project(client NONE)
find_library(HAL libascend_hal.so "$ENV{ASCEND_HOME}/../../driver/lib64/driver" REQUIRED)""")
    result = aclnn("run", "cmake", "-B", "build", ".", cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("chosen", "spin_count"),
    [({}, "3000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, None)],
)
def test_the_script_and_the_command_set_the_same_variables(chosen, spin_count):
    def variables(setup):
        command = ["bash", "-c", f"{setup}; env", "", HOME, sys.executable]
        given = {"PATH": os.defpath, "PYTHONPATH": ":/mine", "ACLNN_SHIM_BLAS": "none"}
        given |= {"ACLNN_SHIM_ZMQ": "none", **chosen}
        return dict(
            line.split("=", 1)
            for line in subprocess.check_output(command, env=given, text=True).splitlines()
        )

    sourced = variables('. "$1/set_env.sh"')
    assert sourced == variables('eval "$("$2" -m aclnn_py env)"')
    assert sourced["ASCEND_HOME"] == str(HOME)
    assert sourced.get("GOMP_SPINCOUNT") == spin_count
    assert sourced["PATH"] == f"{HOME}/bin:{os.defpath}"
    assert sourced["PYTHONPATH"] == f"{HOME}/python/site-packages::/mine"


def test_another_toolkit_gets_none_of_our_folders(tmp_path, monkeypatch):
    for name, value in _home.environment(HOME).items():
        monkeypatch.setenv(name, value)
    variables = _home.sole_environment(tmp_path)
    assert [name for name in _home.environment(HOME) if str(HOME) in variables.get(name, "")] == []


@pytest.mark.parametrize("package", [b"CANN", b"runtime", b"ops_nn", b"Driver"])
def test_a_package_has_the_toolkits_version(package):
    text, number = ffi.new("char[]", lib.ACL_PKG_VERSION_MAX_SIZE), ffi.new("int32_t *")
    acl.check(lib.aclsysGetVersionStr(package, text))
    acl.check(lib.aclsysGetVersionNum(package, number))
    assert (ffi.string(text).decode(), number[0]) == (_home.TOOLKIT_VERSION, 90100000)


def test_a_version_needs_a_known_package_and_somewhere_to_go():
    for function, ctype in (lib.aclsysGetVersionStr, "char"), (lib.aclsysGetVersionNum, "int32_t"):
        out = ffi.new(f"{ctype}[128]")
        for package, target, cause in [
            (b"cuda", out, '"cuda"'),
            (ffi.NULL, out, "pkgName"),
            (b"CANN", ffi.NULL, "version"),
        ]:
            with pytest.raises(acl.AclError, match=cause):
                acl.check(function(package, target))
        assert not any(bytes(ffi.buffer(out)))


@pytest.mark.parametrize("soc", installed_catalog().socs.values(), ids=lambda soc: soc.name)
def test_scripts_read_the_chip_from_npu_smi(soc):
    lines = npu_smi("info", ACLNN_SHIM_SOC=soc.name).stdout.splitlines()
    assert f"Ascend{lines[6].split()[2]}" == soc.chips[0]  # where llama.cpp looks
    assert next(line for line in lines if re.match(r"\W*\d", line)) == lines[6]
    assert "No NPU is in use" in lines[-1]


def test_npu_smi_is_on_the_path_of_a_run_and_leaves_no_mark(tmp_path):
    trace = tmp_path / "trace.jsonl"
    words = "run", "--strict", "--trace", trace, "npu-smi", "info"
    result = aclnn(*words, ACLNN_SHIM_DEVICES="3", ACLNN_SHIM_MEMORY="2G")
    assert (result.returncode, result.stderr, trace.read_text()) == (0, "", "")
    assert re.findall(r"^\| (\d) +910B2", result.stdout, re.M) == ["0", "1", "2"]
    assert result.stdout.count("/ 2048 ") == 3


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        ("-l", r"Total Count +: 2\n"),
        ("-m", r"1 +0 +1 +Ascend 910B2\n"),
        ("-t board -i 1 -c 0", r"\A\tNPU ID +: 1\n(.*\n)*\tChip Name +: 910B2\n"),
        ("-t common -i 0", r"Aicore Count +: 3\n"),
    ],
)
def test_the_other_reports_of_npu_smi(words, pattern):
    result = npu_smi("info", *words.split(), ACLNN_SHIM_DEVICES="2", ACLNN_SHIM_THREADS="3")
    assert re.search(pattern, result.stdout)


@pytest.mark.parametrize(
    ("words", "soc", "cause"),
    [
        ("", "", "only command is info"),
        ("set -t reset", "", "only command is info"),
        ("info -t power", "", "type power"),
        ("info -i 1", "", "no device 1"),
        ("info -i x", "", "no device x"),
        ("info watch", "", "watch is not expected"),
        ("info", "H100", "ACLNN_SHIM_SOC"),
    ],
)
def test_npu_smi_refuses_what_it_cannot_answer(words, soc, cause):
    result = npu_smi(*words.split(), ACLNN_SHIM_SOC=soc)
    assert (result.returncode, result.stdout, cause in result.stderr) == (1, "", True)
