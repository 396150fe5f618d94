"""Descriptors, workspaces and executors, through the raw bindings."""

import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py import ffi, lib


def pointer(tensor):
    return ffi.cast("void *", tensor.address)


def describe(memory, shape, strides=ffi.NULL, offset=0, dtype=lib.ACL_FLOAT, layout=2):
    data, storage = (pointer(memory), memory.shape) if memory else (ffi.NULL, [0])
    return lib.aclCreateTensor(shape, len(shape), dtype, strides, offset, layout, storage, 1, data)


def phase_1(name, *arguments):
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    status = getattr(lib, f"aclnn{name}GetWorkspaceSize")(*arguments, size, executor)
    assert (status == 0) == (executor[0] != ffi.NULL)
    return status, size[0], executor[0]


def rule():
    return ffi.string(lib.aclshimGetRecentRule()).decode()


def read_dims(getter, handle):
    dims, rank = ffi.new("int64_t **"), ffi.new("uint64_t *")
    acl.check(getter(handle, dims, rank))
    return list(dims[0][0 : rank[0]])


def test_a_descriptor_gives_back_what_it_was_given():
    memory = acl.empty(40)
    handle = describe(memory, [2, 3], [10, 2], 5, lib.ACL_INT32, lib.ACL_FORMAT_NCHW)
    assert read_dims(lib.aclGetViewShape, handle) == [2, 3]
    assert read_dims(lib.aclGetViewStrides, handle) == [10, 2]
    assert read_dims(lib.aclGetStorageShape, handle) == [40]
    for getter, ctype, expected in [
        (lib.aclGetViewOffset, "int64_t *", 5),
        (lib.aclGetDataType, "aclDataType *", lib.ACL_INT32),
        (lib.aclGetFormat, "aclFormat *", lib.ACL_FORMAT_NCHW),
        (lib.aclGetRawTensorAddr, "void **", pointer(memory)),
    ]:
        assert (getter(handle, value := ffi.new(ctype)), value[0]) == (0, expected)
    acl.check(lib.aclInitTensor(handle, [7], 1, lib.ACL_BOOL, [1], 0, 2, [7], 1, ffi.NULL))
    assert read_dims(lib.aclGetViewShape, handle) == [7]
    assert lib.aclDestroyTensor(handle) == 0


@pytest.mark.parametrize("kind", ["IntArray", "FloatArray", "BoolArray"])
def test_arrays_know_their_size(kind):
    handle = getattr(lib, f"aclCreate{kind}")([1, 0, 1], 3)
    assert (getattr(lib, f"aclGet{kind}Size")(handle, size := ffi.new("uint64_t *")), size[0]) == (
        0,
        3,
    )
    assert getattr(lib, f"aclDestroy{kind}")(handle) == 0
    assert getattr(lib, f"aclCreate{kind}")([1], 2**40) == ffi.NULL
    assert rule() == "limit-exceeded"


def test_phase_1_needs_no_data_and_phase_2_faults_without_it():
    x = describe(None, [4])
    status, size, executor = phase_1("Abs", x, x)
    with acl.Device(), acl.configure(checks="off"):
        assert (status, lib.aclnnAbs(pointer(acl.empty(1024)), size, executor, ffi.NULL)) == (0, 0)
        assert lib.aclrtSynchronizeStream(ffi.NULL) == 507035
    lib.aclDestroyTensor(x)


def test_a_refused_phase_2_writes_nothing_and_keeps_the_executor(schedule):
    x, out = acl.tensor(np.zeros((2, 4), np.float16)), acl.tensor(np.zeros((2, 4), np.float16))
    status, size, executor = phase_1("Softmax", x.handle, 0, out.handle)
    assert status == 0
    assert size > 0
    workspace = acl.empty(size, np.uint8)
    assert (lib.aclnnSoftmax(ffi.NULL, size, executor, ffi.NULL), rule()) == (
        161001,
        "workspace-missing",
    )
    assert (lib.aclnnSoftmax(pointer(workspace), size - 1, executor, ffi.NULL), rule()) == (
        161002,
        "workspace-short",
    )
    assert not out.numpy().any()
    assert lib.aclnnSoftmax(pointer(workspace), size, executor, ffi.NULL) == 0
    assert (out.numpy() == 0.5).all()


@pytest.mark.parametrize("prefix", ["acl", "Acl"])
@pytest.mark.parametrize("side", ["", "Input", "Output"])
def test_rebinding_with_no_executor_moves_the_descriptor(prefix, side):
    old, new = acl.empty(4), acl.empty(4)
    handle, address = describe(old, [4]), ffi.new("void **")
    assert getattr(lib, f"{prefix}Set{side}TensorAddr")(ffi.NULL, 7, handle, pointer(new)) == 0
    assert (lib.aclGetRawTensorAddr(handle, address), address[0]) == (0, pointer(new))
    members = lib.aclCreateTensorList([handle], 1)
    dynamic = getattr(lib, f"{prefix}SetDynamic{side}TensorAddr")
    assert dynamic(ffi.NULL, 0, 0, members, pointer(old)) == 0
    assert (lib.aclGetRawTensorAddr(handle, address), address[0]) == (0, pointer(old))
    assert (dynamic(ffi.NULL, 0, 1, members, pointer(old)), rule()) == (161002, "rebind-index")
    assert lib.aclDestroyTensorList(members) == 0


def test_rebinding_counts_tensors_alone_and_adds_the_offset(schedule):
    a, b, c, out, other_out = (acl.tensor(np.full(4, 10.0**n, np.float32)) for n in range(5))
    handles = [describe(memory, [2], offset=1) for memory in (a, b, out)]
    alpha = lib.aclCreateScalar(ffi.new("float *", 2), lib.ACL_FLOAT)
    _, _, executor = phase_1("Add", *handles[:2], alpha, handles[2])
    assert lib.aclDestroyScalar(alpha) == lib.aclSetAclOpExecutorRepeatable(executor) == 0
    assert lib.aclnnAdd(ffi.NULL, 0, executor, ffi.NULL) == 0
    assert lib.aclSetInputTensorAddr(executor, 1, handles[1], pointer(c)) == 0
    assert lib.aclSetOutputTensorAddr(executor, 0, handles[2], pointer(other_out)) == 0
    assert lib.aclnnAdd(ffi.NULL, 0, executor, ffi.NULL) == 0
    assert lib.aclSetInputTensorAddr(executor, 2, handles[1], pointer(c)) == 161002
    assert rule() == "rebind-index"
    assert lib.aclDestroyAclOpExecutor(executor) == 0  # queued launches keep what they need
    assert out.numpy().tolist() == [1000, 21, 21, 1000]
    assert other_out.numpy().tolist() == [10000, 201, 201, 10000]
    assert [lib.aclDestroyTensor(handle) for handle in handles] == [0] * 3


def test_a_data_dependent_output_rewrites_the_callers_descriptor(schedule):
    x, mask, out = acl.tensor(np.float32([1, 2, 3])), acl.tensor([True, False, True]), acl.empty(3)
    _, size, executor = phase_1("MaskedSelect", x.handle, mask.handle, out.handle)
    workspace = acl.empty(size + 1, np.uint8)
    assert lib.aclnnMaskedSelect(pointer(workspace), size, executor, ffi.NULL) == 0
    assert read_dims(lib.aclGetViewShape, out.handle) == [2]
    assert out.numpy()[:2].tolist() == [1, 3]


def test_a_misaligned_view_is_right():
    values = np.float64([-1.5, -2.5, 3.5])
    memory = acl.tensor(np.concatenate([np.uint8([9]), values.view(np.uint8)]))
    x = describe(memory[1:], [3], dtype=lib.ACL_DOUBLE)
    assert lib.aclnnAbs(ffi.NULL, 0, phase_1("Abs", x, x)[2], ffi.NULL) == 0
    assert memory.numpy().tobytes() == b"\x09" + np.abs(values).tobytes()
    lib.aclDestroyTensor(x)
