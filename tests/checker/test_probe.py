"""Probes make the call that they describe, whatever its parameters."""

import subprocess

import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py._contracts.call import Call, Mismatch, ScalarValue, TensorView
from aclnn_py._contracts.probe import probe_source
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import installed_operators, read_specs

AWKWARD = 'a"b\\n??/\n*/ é\\'
SPEC = """
[Echo]
summary = ""
header = "none.h"
family = "none"
dtypes.default = { assumed = "f32" }
dtypes.dtype = { assumed = "f16" }
params = [
  "char *text", "int64_t least", "uint64_t most", "float real", "bool flag", "int8_t small",
  "aclDataType dtype", "const aclFloatArray *floats", "const aclBoolArray *bools",
  "const aclIntArray *ints", "const aclScalarList *scalars", "optional const aclTensor *absent",
]
"""
ECHO = r"""
extern "C" aclnnStatus aclnnEcho(void *, uint64_t, aclOpExecutor *, aclrtStream) { return 1; }
extern "C" aclnnStatus aclnnEchoGetWorkspaceSize(char *text, int64_t least, uint64_t most,
    float real, bool flag, int8_t small, aclDataType dtype, const aclFloatArray *floats,
    const aclBoolArray *bools, const aclIntArray *ints, const aclScalarList *scalars,
    const aclTensor *absent, uint64_t *, aclOpExecutor **)
{
    uint64_t n[4];
    aclGetFloatArraySize(floats, n), aclGetBoolArraySize(bools, n + 1);
    aclGetIntArraySize(ints, n + 2), aclGetScalarListSize(scalars, n + 3);
    std::fprintf(stderr, "%s|%ld %lu %g %d %d %d %lu %lu %lu %lu %d", text, least, most, real, flag,
                 small, dtype, n[0], n[1], n[2], n[3], absent == nullptr);
    return 161002;
}
"""


def test_every_kind_of_argument_arrives(build_probe, tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    op = read_specs(installed_catalog(), [tmp_path / "spec.toml"])["Echo"]
    values = [AWKWARD, -(2**63), 2**64 - 1, -np.inf, True, -3, "BFLOAT16", [np.nan, 0.5], [True]]
    values += [[], [ScalarValue("INT8", b"\1")] * 3, None]
    call = Call(op, dict(zip((param.name for param in op.params), values, strict=True)), [])
    source = probe_source(call, f"{AWKWARD}\n#error", expectation="refused", has_header=False)
    (tmp_path / "probe.cpp").write_text(source + ECHO)
    assert build_probe(tmp_path)() == 0
    libraries = {"LD_LIBRARY_PATH": acl.home() / "lib64", "ACLNN_SHIM_CHECKS": "off"}
    said = subprocess.run([tmp_path / "probe"], capture_output=True, env=libraries).stderr.decode()
    assert said == f"{AWKWARD}|{-(2**63)} {2**64 - 1} -inf 1 -3 27 2 1 0 3 1"


@pytest.mark.parametrize(("count", "code"), [(1, 0), (2, 1)])
def test_complex_parts_and_a_data_dependent_shape(build_probe, tmp_path, count, code):
    def view(dtype, buffer):
        return TensorView(dtype, (2,), (1,), 0, 2, (2,), buffer)

    arguments = {"self": view("FLOAT", 0), "mask": view("BOOL", 1), "out": view("FLOAT", 2)}
    buffers = [np.float32([3, 1.5]).tobytes(), b"\0\1", bytes(8)]
    call = Call(installed_operators()["MaskedSelect"], arguments, buffers)
    again = [
        Mismatch("self", 0, 0, "COMPLEX64", 0j, 3 + 1.5j),
        Mismatch("out", 2, 0, "FLOAT", 0, 1.5),
    ]
    source = probe_source(call, "", mismatches=again, shape=("out", (count,)))
    (tmp_path / "probe.cpp").write_text(source)
    assert build_probe(tmp_path)() == code
