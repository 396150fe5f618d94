"""What all legacy calls share: descriptions, attributes, checks, captures, faults and the trace."""

import json

import numpy as np
import pytest
from legacy_calls import Described, execute, host
from support import aclnn, refused

import aclnn_py as acl
from aclnn_py import ffi, lib

PROGRAM = """
#include <acl/acl.h>
#include <acl/acl_op_compiler.h>
int main(void) {
    float values[2] = {-1, 2};
    void *data;
    aclInit(0), aclrtSetDevice(0), aclrtMalloc(&data, 8, 0);
    aclrtMemcpy(data, 8, values, 8, ACL_MEMCPY_HOST_TO_DEVICE);
    const aclTensorDesc *desc = aclCreateTensorDesc(ACL_FLOAT, 1, (int64_t[]){2}, ACL_FORMAT_ND);
    aclDataBuffer *buffer = aclCreateDataBuffer(data, 8);
    const char *types[] = {"Relu", "Add", "Stranger"};
    for (int i = 0; i < 3; i++)
        aclopCompileAndExecute(types[i], 1, &desc, (const aclDataBuffer **)&buffer, 1, &desc,
                               &buffer, 0, ACL_ENGINE_SYS, ACL_COMPILE_SYS, 0, 0);
    aclrtSynchronizeDevice();
    aclrtMemcpy(values, 8, data, 8, ACL_MEMCPY_DEVICE_TO_HOST);
    aclDestroyTensorDesc(desc), aclDestroyDataBuffer(buffer), aclrtFree(data);
    return values[0] != 0 || values[1] != 2;
}
"""
X = np.arange(6, dtype="f4").reshape(2, 3)


def values(tensor):
    acl.synchronize()
    return tensor.numpy()


@pytest.mark.parametrize("entry", ["aclopCompileAndExecute", "aclopCompileAndExecuteV2"])
def test_identity_copies(entry, schedule):
    x, y = acl.tensor(X), acl.empty((2, 3))
    execute("Identity", [x], [y], entry=entry)
    np.testing.assert_array_equal(values(y), X)


@pytest.mark.parametrize("claimed", [(7,), (-1,), (2**62, 4)])
def test_a_shape_that_does_not_fit_its_buffer_is_refused(claimed):
    y = acl.tensor(np.zeros(6, "f4"))
    with refused("runtime-argument", 100000, None):
        execute("Identity", [Described(X, shape=claimed)], [y])
    assert not values(y).any()


def test_identity_keeps_the_dtype():
    with refused("dtype-mismatch", 161002, None):
        execute("Identity", [X], [acl.empty(6, "i4")])


def test_an_unknown_type_is_refused_by_name():
    with refused("legacy-operator", 100024, None) as caught:
        execute("Stranger", [X], [acl.empty(6)])
    assert "Stranger" in str(caught.value)


@pytest.mark.parametrize("attributes", [{}, {"dst_type": "half"}, {"dst_type": [1, 1]}])
def test_an_attribute_that_is_missing_or_of_another_kind_is_refused(attributes):
    with refused("runtime-argument", 100000, None) as caught:
        execute("Cast", [X], [acl.empty(6, "f2")], **attributes)
    assert "dst_type" in str(caught.value)


@pytest.mark.parametrize("place", ["host", "const"])
def test_constants_are_read_at_the_call_and_tell_plans_apart(place, schedule):
    x, y = acl.tensor(X), acl.empty((2, 3))
    for addend in [1, 1, 1, 2, [1, 2, 3], [1, 2, 3], [1, 2, 3], [1, 2, 4]]:
        execute("Add", [x, Described(np.array(addend, "f4"), place)], [y])
        np.testing.assert_array_equal(values(y), X + addend)


def test_axes_on_the_device_wait_for_the_work_that_makes_them(schedule):
    x, axes, y = acl.tensor(X), acl.tensor(np.int32([0])), acl.empty(2)
    execute("OnesLike", [axes], [axes])
    execute("ReduceSum", [x, axes], [y])
    np.testing.assert_array_equal(values(y), X.sum(1))


def test_an_output_on_the_host_is_refused():
    with refused("option-unsupported", 161002, None):
        execute("Relu", [X], [host(X)])


def test_descriptions_and_buffers_tell_what_they_hold():
    desc = lib.aclCreateTensorDesc(lib.ACL_FLOAT16, 2, [3, 5], lib.ACL_FORMAT_ND)
    buffer = lib.aclCreateDataBuffer(ffi.cast("void *", 64), 30)
    assert (lib.aclGetTensorDescElementCount(desc), lib.aclGetTensorDescSize(desc)) == (15, 30)
    assert lib.aclGetDataBufferAddr(buffer) == ffi.cast("void *", 64)
    assert lib.aclGetDataBufferSizeV2(buffer) == 30
    with refused("runtime-argument", 100000, None):
        acl.check(lib.aclSetTensorPlaceMent(desc, 3))
    lib.aclDestroyTensorDesc(desc)
    acl.check(lib.aclDestroyDataBuffer(buffer))


def test_findings_name_the_type_and_its_argument():
    x = acl.tensor(np.ones(8, "f4"))
    with acl.configure(checks="strict"):
        for rule, given, out in [
            ("read-unwritten", acl.empty(8), x),
            ("output-overlap", x[:4], x[2:6]),
        ]:
            with pytest.raises(acl.AclError, match=r"aclopCompileAndExecute\(Relu\)") as caught:
                execute("Relu", [given], [out])
            assert caught.value.rule == rule
    acl.clear_findings()


@pytest.mark.parametrize(
    "fault", ["ReduceMean:phase1", "ReduceMean:phase2", "aclopCompileAndExecute"]
)
def test_faults_on_demand(fault):
    y = acl.tensor(np.zeros(2, "f4"))
    with acl.configure(faults=fault), pytest.raises(acl.AclError) as caught:
        execute("ReduceMean", [X, host([1])], [y])
    assert (caught.value.rule, values(y).any()) == ("fault-injected", False)


def test_a_captured_call_keeps_its_constants_and_its_workspace():
    x, y, graph = acl.tensor(X), acl.tensor(np.zeros((2, 3), "f4")), ffi.new("aclmdlRI *")
    with acl.Stream() as stream:
        acl.check(lib.aclmdlRICaptureBegin(stream.handle, 0))
        execute("Add", [y, host([1, 2, 3], "f4")], [y], stream=stream.handle)
        execute("Add", [y, x], [y], stream=stream.handle)
        acl.check(lib.aclmdlRICaptureEnd(stream.handle, graph))
        for _ in range(2):
            acl.check(lib.aclmdlRIExecuteAsync(graph[0], stream.handle))
        np.testing.assert_array_equal(values(y), 2 * (X + np.float32([1, 2, 3])))
        acl.check(lib.aclmdlRIDestroy(graph[0]))


def test_a_program_that_links_no_operator_runs_and_is_traced(tmp_path):
    (tmp_path / "legacy.c").write_text(PROGRAM)
    trace = tmp_path / "trace.jsonl"
    result = aclnn("run", "--strict", "--trace", trace, tmp_path / "legacy.c")
    assert (result.returncode, result.stderr) == (0, "")
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    (relu,) = (line for line in lines if line.get("call") == "aclopCompileAndExecute(Relu)")
    assert relu["args"]["x"]["shape"] == [2]
    summary = aclnn("trace", trace).stdout
    assert ["aclopCompileAndExecute(Relu)", "1", "1"] in [
        row.split()[:3] for row in summary.splitlines()
    ]
    assert "x2 is missing" in summary
    assert "Stranger was called" in summary
    assert "not judged: 2" in aclnn("trace", trace, "--soc", "310P").stdout


def test_the_command_lists_the_types():
    listing = aclnn("ops", "--legacy").stdout
    assert "Conv2D(x, filter, bias?) -> y" in listing
    assert "data_format: only NCHW" in aclnn("ops", "--legacy", "conv2d").stdout


@pytest.mark.parametrize(("epsilon", "rules"), [(1e-5, []), (0.5, ["may-fail-on-device"])])
def test_an_epsilon_that_the_gradient_cannot_know_is_reported(epsilon, rules):
    inputs = [acl.tensor(X), acl.tensor(X[0]), acl.tensor(X[1])]
    outputs = [acl.empty(shape) for shape in ((2, 3), (2, 1), (2, 1))]
    execute("LayerNorm", inputs, outputs, begin_norm_axis=1, begin_params_axis=1, epsilon=epsilon)
    assert [finding.rule for finding in acl.findings()] == rules
