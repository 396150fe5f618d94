"""How Python values become arguments, in one call and in two phases."""

import ctypes
import gc
import inspect
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from support import bfloat16, refused

import aclnn_py as acl
from aclnn_py import ffi, lib, ops
from aclnn_py._contracts import case as cases
from aclnn_py._contracts.in_process import seeded_cases
from aclnn_py._spec.operators import installed_operators, snake_case

X = np.float32([[1, -2, 3], [-4, 5, -6]])


def python_value(value, convert):
    if isinstance(value, list):
        return [python_value(member, convert) for member in value]
    if isinstance(value, cases.Scalar):
        return value.data[()]
    return convert(value.data.copy()) if isinstance(value, cases.Tensor) else value


def outcome_of(call):
    def seen(result):
        if isinstance(result, list | tuple):
            return type(result), [seen(member) for member in result]
        array = result.numpy() if isinstance(result, acl.Tensor) else result
        return None if result is None else (array.dtype, array.shape, array.tobytes())

    try:
        return seen(call())
    except acl.AclError as error:
        return str(error)


@pytest.mark.parametrize("op", installed_operators().values(), ids=lambda op: op.name)
def test_one_call_agrees_with_two_phases(op):
    wrapper = getattr(ops, snake_case(op.name))
    drawn = (case for seed in range(100) for case in seeded_cases(op.name, 1, seed))
    case = next(case for case in drawn if case.expectation == "runs")

    def given(convert):
        inputs = [case.arguments[param.name] for param in op.params if param.direction != "out"]
        return [python_value(value, convert) for value in inputs]

    with acl.configure(checks="off"):
        expected = outcome_of(lambda: wrapper.plan(*given(acl.tensor)).run())
        for convert in (acl.tensor, np.asarray, acl.tensor):  # the later ones find a kept plan
            assert outcome_of(partial(wrapper, *given(convert))) == expected


@pytest.fixture(params=["one call", "two phases"])
def call(request):
    if request.param == "one call":
        return lambda op, *args, **kwargs: op(*args, **kwargs)
    return lambda op, *args, **kwargs: op.plan(*args, **kwargs).run().numpy()


@pytest.mark.parametrize(
    "value",
    [
        X[::-1, ::-2],
        np.broadcast_to(X[0], (2, 3)),
        X.astype(bfloat16).T,
        X.astype(">f4"),
        np.rec.fromarrays([np.int8([0, 0, 0]), X[0]]).f1,
        np.ma.masked_array(X),
        X[:0],
        X[0, 1],
        X.tolist(),
        torch.from_numpy(X).T,
        -3,
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_like_an_array_is_a_tensor(call, value):
    assert np.array_equal(call(ops.abs, value), np.abs(np.asarray(value)))


@pytest.mark.parametrize("number", [3, True, 2.5, 1j, np.float16(2), np.array(2, ">i4"), 2**63])
def test_any_number_is_a_scalar(call, number):
    assert call(ops.muls, np.complex128([2]), number).tolist() == [2 * complex(number)]


@pytest.mark.parametrize("dims", [[1], (1,), 1, np.int8([1]), [np.int64(1)], range(1, 2), [True]])
def test_any_integers_are_an_int_array(call, dims):
    assert np.array_equal(call(ops.flip, X, dims), X[:, ::-1])


def test_lists_of_any_length_and_of_mixed_members(call):
    members = [X, acl.tensor(X), X.astype(">f4")] * 40
    assert np.array_equal(call(ops.cat, iter(members), np.int8(0)), np.tile(X, (120, 1)))
    pieces = ops.split_with_size(np.arange(100), [1] * 100, 0)
    assert [piece.tolist() for piece in pieces] == [[n] for n in range(100)]


def closed():
    with acl.tensor(X) as tensor:
        return tensor


MISTAKES = [
    (ops.abs, [np.array([None])], TypeError, "no dtype for object", "self"),
    (ops.abs, [closed()], ValueError, "closed", "self"),
    (ops.abs, [np.ones((1,) * 40)], acl.ArgumentError, "limit is 32", "self"),
    (ops.abs, [acl.empty((2, 5), np.uint8)[:, :4].view("f32")], ValueError, "strides", "self"),
    (ops.inplace_zero, [np.frombuffer(bytes(8), ">f4")], ValueError, "read-only", "self_ref"),
    (ops.muls, [X, "2"], TypeError, "no number", "other"),
    (ops.muls, [X, 2**64], TypeError, "no number", "other"),
    (ops.flip, [X, [0.5]], TypeError, "integer", "dims"),
    (ops.flip, [X, [2**63]], OverflowError, "too big", "dims"),
    (ops.softmax, [X, 1.0], TypeError, "integer", "dim"),
    (ops.softmax, [X, 2**63], OverflowError, "too big", "dim"),
    (ops.matmul, [X, X.T, 128], OverflowError, "int8_t", "cube_math_type"),
    (ops.cat, [[X, X, "x"], 0], TypeError, "no dtype", "tensors"),
    (ops.cat, [3, 0], TypeError, "not iterable", "tensors"),
    (ops.cast, [X, "flaot"], ValueError, "FLOAT", "dtype"),
]


@pytest.mark.parametrize(("op", "arguments", "kind", "words", "name"), MISTAKES)
def test_a_mistake_names_its_argument(call, op, arguments, kind, words, name):
    with pytest.raises(kind, match=words) as caught:
        call(op, *arguments)
    assert caught.value.__notes__ == [f"In the argument {name} of {op.symbol}."]


def test_arguments_bind_as_in_any_python_call(call):
    assert np.array_equal(call(ops.add, other=X, self=X), 2 * X)
    assert np.array_equal(call(ops.add, X, alpha=2, other=X, out=None), 3 * X)
    for arguments, keywords, words in [
        ([X], {}, "missing 1 required positional argument: 'other'"),
        ([X, X, 1, X], {}, "positional arguments but"),
        ([X, X], {"other": X}, "multiple values for argument 'other'"),
        ([X, X], {"beta": 1}, "unexpected keyword argument 'beta'"),
    ]:
        with pytest.raises(TypeError, match=words):
            call(ops.add, *arguments, **keywords)
    assert str(inspect.signature(ops.add)) == "(self, other, alpha=1, *, out=None, stream=None)"
    assert repr(ops.add) == "<operator aclnnAdd>"


def test_no_call_leaks_a_reference_a_loan_or_a_descriptor(call, schedule):
    count_live = ctypes.CDLL(str(acl.home() / "lib64/libascendcl.so")).shim_heap_live_count
    x, out, tensor, mask = X.copy(), X.astype(">f4"), acl.tensor(X), X > 0

    def use_everything():
        call(ops.add, x, tensor, np.float32(2), out=out)
        call(ops.softmax, x, 0, out=tensor)
        call(ops.masked_select, x, mask)
        call(ops.einsum, [x] * 9, ",".join(["ab"] * 9) + "->a")
        ops.foreach_abs([tensor, x], out=[x, None])
        with refused("broadcast"):
            call(ops.add, x, x.T)
        for op, arguments, kind, *_ in MISTAKES:
            with pytest.raises(kind):
                call(op, *arguments)
        acl.synchronize()
        gc.collect()
        held = [x, out, tensor, mask, X, x.dtype, np.dtype(np.uint8)]
        return count_live(), acl.Device().memory_info(), [sys.getrefcount(each) for each in held]

    with acl.configure(checks="off"):
        assert use_everything() == use_everything()


def test_a_plan_holds_its_arrays_and_a_tensor_the_array_that_it_shows():
    x, out = X.copy(), X.copy()
    watched = [weakref.ref(x), weakref.ref(out)]
    plan = ops.abs.plan(x, out=out)
    del x, out
    result = plan.run()
    del plan
    assert [each() is None for each in watched] == [True, False]
    assert np.array_equal(result.numpy(), np.abs(X))


def test_threads_get_their_own_results_and_errors():
    def work(n):
        for count in range(1, 200):
            assert (ops.adds(np.full(count % 7 + 1, n), count) == n + count).all()
            with refused("dim-range") as caught:
                ops.softmax(X, n + 2)
            assert f"dim is {n + 2}," in caught.value.message

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_other_threads_run_while_a_call_waits():
    began, may_end = threading.Event(), threading.Event()

    @ffi.callback("void(void *)")
    def callback(_):
        began.set()
        may_end.wait(60)

    def block_the_stream():
        with acl.Device():
            acl.check(lib.aclrtLaunchHostFunc(ffi.NULL, callback, ffi.NULL))

    with acl.Device(), ThreadPoolExecutor(1) as pool:
        blocker = pool.submit(block_the_stream)
        assert began.wait(60)
        threading.Timer(0.05, may_end.set).start()  # needs the GIL
        assert np.array_equal(ops.abs(X), np.abs(X))
        assert may_end.is_set()
        blocker.result()


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool])
def test_an_empty_optional_tensor_is_absent_whatever_its_dtype(dtype):
    x, placeholder = np.float32([[1, 3]]), np.empty(0, dtype)
    normalised = acl.ops.layer_norm(x, [2], placeholder, placeholder, 0.0)[0]
    assert normalised.tolist() == [[-1, 1]]
