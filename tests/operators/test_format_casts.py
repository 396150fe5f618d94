"""A format cast moves no data here, so its result must not be read as blocks."""

import ctypes
from contextlib import ExitStack

import numpy as np
from support import refused

import aclnn_py as acl
from aclnn_py import ffi, lib

EXPERTS, DEPTH, WIDTH = 7, 48, 64
MATRICES = [EXPERTS, DEPTH, WIDTH]
BLOCKS = [EXPERTS, WIDTH // 32, DEPTH // 16, 16, 32]


def describe_a_cast():
    """What torch_npu says of the output of npu_format_cast."""
    library = ctypes.CDLL(str(acl.home() / "lib64/libascendcl.so"))
    library.aclCreateTensorDesc.restype = ctypes.c_void_p
    shape, storage = ((ctypes.c_int64 * len(dims))(*dims) for dims in (MATRICES, BLOCKS))
    desc = ctypes.c_void_p(library.aclCreateTensorDesc(lib.ACL_INT8, 3, shape, lib.ACL_FORMAT_ND))
    assert library.aclSetTensorFormat(desc, lib.ACL_FORMAT_FRACTAL_NZ) == 0
    assert library.aclSetTensorShape(desc, 5, storage) == 0
    library.aclDestroyTensorDesc(desc)


def plan_product(weight_shape, tag):
    memory = acl.empty(MATRICES, np.int8)
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    with ExitStack() as stack:

        def tensor(shape, dtype, tag=lib.ACL_FORMAT_ND):
            data = ffi.cast("void *", memory.address)
            made = lib.aclCreateTensor(
                shape, len(shape), dtype, ffi.NULL, 0, tag, shape, len(shape), data
            )
            stack.callback(lib.aclDestroyTensor, made)
            return made

        status = lib.aclnnGroupedMatmulSwigluQuantWeightNZGetWorkspaceSize(
            tensor([2, DEPTH], lib.ACL_INT8), tensor(weight_shape, lib.ACL_INT8, tag),
            ffi.NULL, ffi.NULL, tensor([EXPERTS, WIDTH], lib.ACL_FLOAT), tensor([2], lib.ACL_FLOAT),
            tensor([EXPERTS], lib.ACL_INT64), tensor([2, WIDTH // 2], lib.ACL_INT8),
            tensor([2], lib.ACL_FLOAT), ffi.NULL, size, executor,
        )  # fmt: skip
        acl.check(status, 1)
        acl.check(lib.aclDestroyAclOpExecutor(executor[0]))


def test_blocks_are_refused_only_where_a_cast_may_have_made_them():
    with acl.configure(checks="off"):
        for _ in range(3):  # so that the plan is kept
            plan_product(BLOCKS, lib.ACL_FORMAT_FRACTAL_NZ)
        describe_a_cast()
        with refused("option-unsupported") as caught:
            plan_product(BLOCKS, lib.ACL_FORMAT_FRACTAL_NZ)
        assert "format cast" in caught.value.message
        plan_product(MATRICES, lib.ACL_FORMAT_FRACTAL_NZ)
        plan_product(BLOCKS, lib.ACL_FORMAT_ND)
