"""Values keep their meaning on the way in and out of Python, up to the end of the process."""

import array
import copy
import ctypes
import pickle
import sys

import numpy as np
import pytest
import torch
from support import aclnn, bfloat16

import aclnn_py as acl
from aclnn_py import ffi, lib, ops

X = np.float32([[1, -2, 3], [-4, 5, -6]])


@pytest.mark.parametrize("name", ["i8", "u8", "<i8", "i1", "i2", "i4", "f2", "f8", "c16", "int"])
def test_a_name_that_numpy_knows_is_numpys(name):
    made = acl.tensor([100], name), acl.empty(1, name), acl.empty(16, np.uint8).view(name)
    assert {tensor.dtype for tensor in made} == {np.dtype(name)}
    assert name == "u8" or ops.cast(X, name).dtype == np.dtype(name)


@pytest.mark.parametrize(
    ("name", "dtype"), [("float", "f4"), ("f16", "f2"), ("i32", "i4"), ("ACL_INT8", "i1")]
)
def test_other_names_are_aclnns(name, dtype):
    assert acl.empty(np.int64(1), name).dtype == dtype


@pytest.mark.parametrize("dtype", ["uint64", None])
def test_large_integers_keep_every_bit(dtype):
    values = [2**53 + 1, 2**63]
    assert acl.tensor(values, dtype).numpy().tolist() == values


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([300], "uint8"), (-1, "uint32"), ([np.nan], "int32"), ([1j], "f4"), ([-1, 2**63], None)],
)
def test_values_that_do_not_fit_are_refused(values, dtype):
    with pytest.raises((OverflowError, ValueError, TypeError)):
        acl.tensor(values, dtype)


@pytest.mark.parametrize(
    "write",
    [
        lambda: ops.abs([-1.0], out=[0.0]),
        lambda: ops.abs.plan([-1.0], out=(0.0,)),
        lambda: ops.inplace_adds([1.0], 1),
        lambda: ops.inplace_adds(np.float32(1), 1),
        lambda: ops.foreach_abs([X[0]], out=[[0.0] * 3]),
        lambda: acl.from_dlpack([1.0]),
    ],
)
def test_what_cannot_be_written_is_refused(write):
    with pytest.raises(TypeError, match="no memory to share or write to"):
        write()


def test_a_buffer_is_written():
    out = array.array("f", [0, 0, 0])
    ops.abs(X[0], out=out)
    assert out.tolist() == [1, 2, 3]


def test_pytorchs_lazy_signs_are_read_and_never_shared():
    conjugate = torch.tensor([1 + 2j, 3 - 4j]).conj()
    negative = conjugate.imag
    assert acl.tensor(negative).numpy().tolist() == [-2, 4]
    assert ops.adds(negative, negative[0]).tolist() == [-4, 2]
    assert ops.cat([conjugate], 0).tolist() == [1 - 2j, 3 + 4j]
    for share in (acl.from_dlpack, ops.inplace_zero, lambda out: ops.abs(X[0, :2], out=out)):
        with pytest.raises(ValueError, match="resolve_neg"):
            share(negative)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda: ops.flip(X, [np.float32(1.5)]), TypeError),
        (lambda: ops.max_dim(X, 1, "False"), TypeError),
        (lambda: ops.max_dim(X, 1, [0]), TypeError),
        (lambda: ops.nan_to_num(X, np.complex64(1j), 1.0, 1.0), TypeError),
        (lambda: ops.nan_to_num(X, 0.0, 1e39, 1.0), OverflowError),
        (lambda: ops.einsum([X], "ab->a\0b"), ValueError),
    ],
)
def test_an_attribute_is_not_bent_to_fit(call, kind):
    with pytest.raises(kind):
        call()


def test_a_plan_reads_a_swapped_array_when_it_runs(schedule):
    swapped = np.array([1], ">f4")
    plan = ops.inplace_adds.plan(swapped, 1).make_repeatable()
    for start in (10, 20):
        swapped[0] = start
        plan.run()
        assert swapped[0] == start + 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_clone_is_in_device_memory_of_its_own(clone, schedule):
    original = ops.abs(acl.tensor(X, bfloat16)).transpose()
    assert original.handle
    with acl.configure(checks="strict"):
        doubled = ops.inplace_muls(clone(original), 2)
    assert np.array_equal(doubled.numpy(), 2 * np.abs(X.T))
    assert np.array_equal(original.numpy(), np.abs(X.T))


def test_a_shallow_copy_has_its_own_descriptor_and_a_stream_has_no_copy():
    original = acl.tensor(X)
    handle = original.handle
    copy.copy(original).close()
    assert lib.aclGetDataType(handle, ffi.new("aclDataType *")) == 0
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(acl.Stream())


def test_a_tensor_is_a_whole_pointer_without_argtypes():
    library, code = ctypes.CDLL(str(acl.home() / "lib64/libnnopbase.so")), ctypes.c_int()
    assert library.aclGetDataType(acl.tensor([1], "i4"), ctypes.byref(code)) == 0
    assert code.value == lib.ACL_INT32


def test_a_single_bool_is_as_true_as_its_value():
    assert [bool(acl.tensor([value])) for value in (False, True, 0)] == [False, True, True]


def test_lanes_of_int64_are_compared_exactly():
    mask = acl.vector.Mask.count(1, np.int64)
    assert not mask.compare(np.int64([2**53]), np.int64([2**53 + 1]))


@pytest.mark.parametrize("read", [acl.Tensor.numpy, np.asarray, copy.deepcopy])
def test_a_read_waits_for_every_stream_that_writes(read, schedule):
    ones, x = acl.tensor([1.0]), acl.tensor(np.zeros(4))
    streams = [acl.Stream(), None, acl.Stream(), acl.Stream()]
    for at, stream in enumerate(streams):
        ops.adds(ones, at, out=x[at : at + 1], stream=stream)
    assert np.asarray(read(x)).tolist() == [1, 2, 3, 4]


def test_a_read_waits_for_a_write_through_another_tensor(schedule):
    ones, x, stream = acl.tensor([1.0]), acl.tensor([0.0]), acl.Stream()
    alias = acl.from_dlpack(x)
    ops.neg(ones, out=alias, stream=stream)
    assert x.numpy() == -1


AT_EXIT = """
import atexit

@atexit.register  # before the import, so it runs after any handler of the package
def save():
    event.record(stream).synchronize()
    print(x.numpy().sum(), acl.ops.abs(lent, stream=stream).numpy(), plan.run().numpy().sum())

import threading, numpy as np, aclnn_py as acl
x, lent = acl.tensor(np.ones(2**20, "i4")), acl.from_dlpack(np.float32([-2]))
stream, event, plan = acl.Stream(), acl.Event(), acl.ops.neg.plan(x)

class Last:
    def __del__(self):
        print(self.x.numpy()[-1])

last = Last()
last.x = x

import ctypes
for never_collected in (acl.Stream(), acl.Event(), acl.ops.abs.plan(x), lent, lent.handle):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(never_collected))
"""


def test_everything_works_in_exit_handlers_and_nothing_leaks():
    result = aclnn("run", "--strict", sys.executable, "-c", AT_EXIT)
    assert (result.stdout, result.stderr) == ("1048576 [2.] -1048576\n1\n", "")
