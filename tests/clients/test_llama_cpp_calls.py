"""Calls as llama.cpp's backend makes them, its mistakes included. They need no llama.cpp."""

from importlib import import_module

import numpy as np
import pytest
from support import ROOT, aclnn

import aclnn_py as acl
from aclnn_py import ffi, lib, ops

RNG = np.random.default_rng(0)


def rules_found():
    rules = {finding.rule for finding in acl.findings()}
    acl.clear_findings()
    return rules


@pytest.fixture
def defects(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("clients.llama_cpp.defects")


def causes_found(defects):
    causes = {defects.cause_of(finding) for finding in acl.findings()}
    acl.clear_findings()
    return causes


def test_its_own_declarations_agree_with_the_headers(tmp_path):
    source = tmp_path / "declarations.cpp"
    source.write_text("""
        #include <aclnnop/aclnn_grouped_matmul_v3.h>
        #include <aclnnop/aclnn_recurrent_gated_delta_rule.h>
        #include <aclnnop/aclnn_rotary_position_embedding.h>
        extern "C" aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor *,
            const aclTensor *, const aclTensor *, int64_t, const aclTensor *, uint64_t *,
            aclOpExecutor **);
        template <class T, int (*destroy)(const T *)> struct Deleter {};
        Deleter<aclTensor, aclDestroyTensor> tensors;
        Deleter<aclTensorList, aclDestroyTensorList> lists;
        int main() { return sizeof(aclDataType) == 4 && ACL_FORMAT_ND == 2 ? 0 : 1; }
    """)
    done = aclnn("run", source)
    assert done.returncode == 0, done.stderr


def test_a_view_whose_storage_leaves_out_its_offset_is_read_and_reported():
    codes, out = acl.tensor(np.int8([1, -2])), acl.empty(2, np.float32)
    scales = acl.tensor(np.float16([9, 9, 0.5, 0.25]))
    address = ffi.cast("void *", scales.address)
    view = lib.aclCreateTensor([2], 1, lib.ACL_FLOAT16, [1], 2, lib.ACL_FORMAT_ND, [2], 1, address)
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    acl.check(lib.aclnnMulGetWorkspaceSize(codes.handle, view, out.handle, size, executor))
    acl.check(lib.aclnnMul(ffi.NULL, size[0], executor[0], ffi.NULL))
    lib.aclDestroyTensor(view)
    acl.check(lib.aclrtSynchronizeDevice())
    assert out.numpy().tolist() == [0.5, -0.5]
    assert rules_found() == {"view-past-storage"}


def test_group_norm_is_right_though_its_statistics_overlap():
    x = RNG.standard_normal((1, 8, 3)).astype(np.float32)
    room = acl.empty((1, 5), np.float32)
    statistics = {"mean_out": room[:, :4], "rstd_out": room[:, 1:]}
    out = ops.group_norm(acl.tensor(x), None, None, 1, 8, 3, 4, 1e-5, **statistics)[0]
    groups = x.reshape(4, 6)
    expected = (groups.T - groups.mean(1)) / np.sqrt(groups.var(1) + 1e-5)
    np.testing.assert_allclose(out.numpy().reshape(4, 6), expected.T, atol=1e-5)
    assert rules_found() == {"output-overlap"}


def test_the_id_of_a_skipped_expert_is_a_fault_that_names_it(defects):
    with pytest.raises(acl.DeviceFault, match="Index -1 out of range"):
        ops.index_select(np.ones((3, 2), np.int8), 0, np.int32([-1, 2]))
    assert causes_found(defects) == {defects.SKIPPED_EXPERT}
    acl.reset_device()


def test_doubtful_calls_are_traced(defects):
    x = np.ones((3, 3, 8), np.float32)
    ops.mm(x[0], np.ones((8, 2), np.float16), cube_math_type=2)
    ops.matmul(x.swapaxes(0, 1), x[0].T)
    ops.cat([x[..., :4], x], 2)
    ops.neg(x[..., :4])
    keys = [("Mm", "cubeMathType"), ("Matmul", ""), ("Cat", "tensors"), ("Neg", "self")]
    assert causes_found(defects) == {defects.DOUBTS[key] for key in keys}


def test_a_missing_executor_is_not_blamed_on_the_backend(defects):
    assert lib.aclnnIndexSelect(ffi.NULL, 0, ffi.NULL, ffi.NULL) == 161001
    assert causes_found(defects) == {None}
