"""The three levels of the Python package."""

import ctypes
import gc
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import bfloat16, refused

import aclnn_py as acl


def test_arrays_in_give_arrays_out_without_a_copy():
    out = np.empty(3, bfloat16)
    assert acl.ops.cosh(np.ones(3, bfloat16), out=out) is out
    assert out.view(np.uint16).tolist() == [0x3FC6] * 3


def test_a_plan_states_its_output_and_runs_once():
    plan = acl.ops.reflection_pad1d.plan(np.float32([[1, 2, 3]]), [1, 2])
    assert plan.output_layouts == [((1, 6), np.float32)]
    with acl.Stream() as stream:
        result = plan.run(stream)
    assert isinstance(result, acl.Tensor)
    assert result.numpy().tolist() == [[2, 1, 2, 3, 2, 1]]
    with acl.configure(checks="off"), pytest.raises(acl.ArgumentError) as caught:
        plan.run()
    assert caught.value.phase == 2


def test_a_repeatable_plan_runs_again():
    x = acl.tensor(np.int32([0]))
    with acl.ops.inplace_adds.plan(x, 2).make_repeatable() as plan:
        assert [plan.run().numpy()[0] for _ in range(3)] == [2, 4, 6]


def test_ctypes_has_argtypes_and_takes_tensors():
    library, x = acl.ctypes_library(), acl.tensor(np.float32([-2]))
    size, executor = ctypes.c_uint64(), ctypes.c_void_p()
    assert library.aclnnAbsGetWorkspaceSize(x, x, ctypes.byref(size), ctypes.byref(executor)) == 0
    assert library.aclnnAbs(None, size, executor, None) == 0
    assert x.numpy() == 2
    assert library.aclrtGetSocName() == b"Ascend910B2"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.bool, torch.complex64])
def test_dlpack_shares_memory_both_ways(dtype):
    source = torch.arange(6).reshape(2, 3).to(dtype).T
    back = torch.from_dlpack(acl.from_dlpack(source))
    assert (back.data_ptr(), back.dtype, back.stride()) == (source.data_ptr(), dtype, (1, 3))


def test_an_array_keeps_its_tensors_memory_alive():
    view = np.asarray(acl.tensor(np.arange(10**6)))
    gc.collect()
    acl.tensor(np.zeros(10**6, np.int64))
    assert view[-1] == 10**6 - 1


def test_swapped_and_unaligned_arrays_are_copied_in_and_out():
    swapped = np.array([-1, -2], np.dtype(np.float32).newbyteorder())
    unaligned = np.zeros(9, np.uint8)[1:].view(np.float32)
    acl.ops.abs(swapped, out=unaligned)
    acl.ops.inplace_adds(swapped, 5)
    assert (unaligned.tolist(), swapped.tolist()) == ([1, 2], [4, 3])


def test_errors_are_typed_and_survive_pickling():
    with refused("broadcast") as caught:
        acl.ops.add(np.ones(2), np.ones(3))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copy, acl.ArgumentError | ValueError)
    assert (copy.status, copy.phase, copy.rule) == (161002, 1, "broadcast")
    assert "[2]" in str(copy)
    assert "[3]" in str(copy)


def test_an_operator_is_a_value_like_any_other():
    class Model:
        activation = acl.ops.relu

    for relu in Model().activation, pickle.loads(pickle.dumps(acl.ops.relu)):
        assert relu(np.float32([-1, 2])).tolist() == [0, 2]
        assert relu.plan(np.float32([-1, 2])).run().numpy().tolist() == [0, 2]
        assert relu.symbol == "aclnnRelu"


def test_mistakes_in_python_name_their_cause():
    with pytest.raises(ValueError, match="read-only"):
        acl.ops.abs(np.ones(3), out=np.broadcast_to(np.ones(1), 3))
    with pytest.raises(TypeError, match=r"(?s)no dtype for.*argument self of aclnnAbs"):
        acl.ops.abs(np.array(["text"]))
    with pytest.raises(AttributeError, match="cosh"):
        _ = acl.ops.coshh
    with acl.tensor([1]) as closed:
        pass
    with pytest.raises(ValueError, match="closed"):
        closed.numpy()


def test_one_bad_setting_applies_none():
    with refused("setting-invalid", 100000, None):
        acl.configure(soc="310P", schedule="sometime")
    assert acl.soc_name() == "Ascend910B2"


def test_a_call_loads_neither_torch_nor_ml_dtypes():
    script = "import sys, aclnn_py; aclnn_py.ops.cosh([1.0]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "numpy" in modules
    assert not {"torch", "ml_dtypes"} & set(modules)


def test_a_plan_that_another_thread_runs_while_it_allocates_returns_what_it_wrote(monkeypatch):
    plan = acl.ops.neg.plan(acl.tensor(np.full(64, 3, np.float32))).make_repeatable()
    results = []
    initialise = acl.Tensor.__init__

    def interrupted(*arguments):
        monkeypatch.undo()
        with ThreadPoolExecutor(1) as other:
            results.append(other.submit(plan.run).result())
        initialise(*arguments)

    monkeypatch.setattr(acl.Tensor, "__init__", interrupted)
    results.append(plan.run())
    assert [result.numpy().tolist() for result in results] == [[-3] * 64] * 2


def test_sorts_and_extremes_have_pytorchs_defaults():
    x = np.array([[3, 1, 2], [0, 5, 4]], np.float32)
    assert acl.ops.sort(x)[0].tolist() == [[1, 2, 3], [0, 4, 5]]
    assert acl.ops.topk(x, 1)[0].tolist() == [[3], [5]]
    assert acl.ops.arg_max(x, 1).tolist() == [0, 1]
