"""What people type for the C library gets its plain meaning, or a message that names the cause."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import refused

import aclnn_py as acl

INIT = """
import ctypes, sys
lib, device = ctypes.CDLL(sys.argv[1]), ctypes.c_int(-1)
lib.aclGetRecentErrMsg.restype = ctypes.c_char_p
status = lib.aclInit(sys.argv[2].encode())
message = lib.aclGetRecentErrMsg().decode()
lib.aclrtCreateStream(ctypes.byref(ctypes.c_void_p())), lib.aclrtGetDevice(ctypes.byref(device))
print(status, device.value, message)
"""


def init(path="", **variables):
    """The status of aclInit, the device that a thread then gets, and the message."""
    command = [sys.executable, "-S", "-c", INIT, acl.home() / "lib64/libascendcl.so", path]
    environment = os.environ | {"ACLNN_SHIM_DEVICES": "4"} | variables
    output = subprocess.run(command, env=environment, capture_output=True, text=True).stdout
    status, device, message = output.split(" ", 2)
    return int(status), int(device), message


@pytest.mark.parametrize(
    ("text", "device"),
    [
        ("", -1),
        ("{}", -1),
        ('\ufeff{\r\n "defaultDevice": {"default_device" : "2"}\r\n}\r\n', 2),
        ('{"a": [1, -2.5e+3, true, null, {"b": "\\""}], "default_device": 3}', 3),
        ('{"note": "default_device", "b": "1"}', -1),
        (f'{{"padding": "{"x" * 5000}", "default_device": "1"}}', 1),
    ],
    ids=range(6),
)
def test_the_configuration_is_read_as_json(tmp_path, text, device):
    (tmp_path / "acl.json").write_bytes(text.encode())
    assert init(tmp_path / "acl.json")[:2] == (0, device)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"defaultDevice": {"default_device": "1"', "cut short on line 2"),
        ('{"default_device": null}', "default_device is null"),
        ('{"default_device": "one"}', 'default_device is "one"'),
        ('{"a": 1,\n\n}', "wrong on line 3"),
        ("{} {}", "wrong on line 1"),
        ("{}\0", "wrong on line 1"),
        ('{"a":' + "[" * 100_000, "wrong on line 1"),
    ],
    ids=range(7),
)
def test_a_bad_configuration_is_refused_by_its_cause(tmp_path, text, cause):
    (tmp_path / "acl.json").write_text(text)
    status, device, message = init(tmp_path / "acl.json")
    assert (status, device, cause in message) == (100006, -1, True), message


def test_a_configuration_that_cannot_be_read_is_refused(tmp_path):
    for path, cause in ((tmp_path / "absent.json", "No such file"), (tmp_path, "Is a directory")):
        status, _, message = init(path)
        assert (status, cause in message) == (100003, True)


@pytest.mark.parametrize("name", ["ACLNN_SHIM_SOCS", "ACLNN_SHIM_CHECK", "aclnn_shim_soc"])
def test_a_misspelt_variable_is_refused(name):
    status, _, message = init(**{name: "310P"})
    assert (status, f"{name} is no setting" in message) == (100000, True)
    assert init(**{name: ""})[0] == 0


@pytest.mark.parametrize("setting", ["trace", "findings"])
def test_a_log_is_not_appended_to_another_kind_of_file(tmp_path, setting):
    (tmp_path / "train.py").write_text("print()\n")
    with refused("setting-invalid", 100000, None):
        acl.configure(**{setting: tmp_path / "train.py"})
    assert (tmp_path / "train.py").read_text() == "print()\n"


@pytest.fixture
def profile(tmp_path):
    def use(body):
        (tmp_path / "p").write_text(f"aclnn-profile 1\n{body}\nend\n")
        return acl.configure(profile=tmp_path / "p")

    return use


@pytest.mark.parametrize(
    "line",
    [
        "aclnnInplaceCosh.selfRef FLOAT",
        "InplaceCosh.selfRef: FLOAT",
        "inplace_cosh.self_ref = [ACL_FLOAT, DT_DOUBLE]  # seen",
        "aclnnInplaceCoshGetWorkspaceSize.selfRef\tfp32,float64",
    ],
)
def test_a_profile_line_has_its_plain_meaning(profile, line):
    with profile(line):
        assert acl.ops.inplace_cosh(np.zeros(1, np.float32)) == 1
        with refused("dtype-unsupported"):
            acl.ops.inplace_cosh(np.zeros(1, np.float16))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("Cosh.input FLOAT", "Line 2: The operator has no parameter input"),
        ("Softmax.dim FLOAT", "no parameter dim with a dtype"),
        ("Cohs.self FLOAT", "no operator Cohs"),
        ("end\naclnn-profile 1\nCosh.self FLOAT", 'Line 3: It comes after "end"'),
        ("Cosh.self FLOAT\naclnnCosh.self DOUBLE", "twice"),
        ("Cosh.self" + " FLOAT" * 400, "longer than"),
    ],
    ids=range(6),
)
def test_a_profile_line_without_one_is_refused(profile, body, cause):
    with refused("setting-invalid", 100000, None) as caught:
        profile(body)
    assert cause in str(caught.value)
