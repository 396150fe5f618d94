"""A finding names the Python file and line, by whichever way the call came."""

import json
import sys

import pytest
from support import aclnn, has_protection_keys, text_at

SCRIPT = """
import ctypes, threading
import numpy as np
import acl as pyacl
import aclnn_py
from aclnn_py import ffi, lib, ops

raw = ctypes.CDLL("libascendcl.so")
raw.aclrtSetDevice(0)
raw.aclrtFree(ctypes.c_void_p(8))  # free-invalid
raw.aclrtFree(ctypes.c_void_p(8))  # free-invalid
lib.aclrtFree(ffi.cast("void *", 8))  # free-invalid
pyacl.rt.free(8)  # free-invalid
x = aclnn_py.tensor(np.ones(4, "f4"))

def shifted():
    try:
        ops.abs(x[:3], out=x[1:])  # output-overlap
    except aclnn_py.AclError:
        pass

shifted()
thread = threading.Thread(target=shifted)
thread.start()
thread.join()
np.asarray(x)[0] = 2

def allocate():
    return pyacl.rt.malloc(64, 0)[0]  # memory-leak

one = allocate()
other = allocate()
pyacl.rt.memset(one, 128, 0, 128)  # copy-past-end
ctypes.memset(one, 0, 4)  # host-access
(ctypes.c_int * 1).from_address(other)[0] = 3  # host-access
"""


@pytest.mark.parametrize("checks", ["warn", "strict"])
def test_each_mistake_has_its_own_line(tmp_path, checks):
    script, log = tmp_path / "my script.py", tmp_path / "findings.jsonl"
    script.write_text(SCRIPT)
    result = aclnn("run", "--checks", checks, "--findings", log, sys.executable, script)
    findings = [json.loads(line) for line in log.read_text().splitlines()]
    expected = [*["free-invalid"] * 4, *["output-overlap"] * 2, "copy-past-end"]
    expected += ["host-access"] * 2 * has_protection_keys()
    expected += ["memory-leak"] * 2 * (checks == "strict")
    assert [found["finding"] for found in findings] == expected, result.stderr
    for found in findings:
        assert text_at(found["site"]).endswith(f"# {found['finding']}")
        assert f"{found['finding']} in {found['in']} at {found['site']}\n" in result.stderr

    def callers(stack):
        return [text_at(frame) for frame in stack.splitlines()[1:]]

    assert callers(findings[4]["stack"]) == ["shifted()"]
    assert callers(findings[6]["origin_stack"]) == ["one = allocate()"]
    leaks = [callers(found["stack"]) for found in findings if found["finding"] == "memory-leak"]
    assert sorted(leaks) == [["one = allocate()"], ["other = allocate()"]] * (checks == "strict")
