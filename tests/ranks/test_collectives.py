"""All ranks in one process, against NumPy."""

import ctypes
from ctypes import byref, c_int, c_uint64, c_void_p
from functools import reduce

import numpy as np
import pytest
from support import assert_same, bfloat16

import aclnn_py as acl

TYPES = {
    **dict(zip(["i1", "i2", "i4", "f2", "f4", "i8"], range(6), strict=True)),
    **dict(zip(["u8", "u1", "u2", "u4", "f8", bfloat16], range(6, 12), strict=True)),
}
INT32 = TYPES["i4"]
OPERATIONS = [np.add, np.multiply, np.maximum, np.minimum]
PIECE = 256 << 10

hccl = ctypes.CDLL(str(acl.home() / "lib64/libhccl.so"))


def argument(value):
    if isinstance(value, np.ndarray):
        return c_void_p(value.ctypes.data)
    return c_uint64(value) if isinstance(value, int) else value


@pytest.fixture(params=[1, 2, 5])
def ranks(request, schedule):
    """Calls a function on each rank, with what `arguments(rank)` gives, and waits for all."""
    size = request.param
    communicators = (c_void_p * size)()

    def call(name, buffers, arguments):
        for buffer in buffers:
            assert hccl.aclshimBorrowMemory(argument(buffer), argument(buffer.nbytes)) == 0
        for rank in range(size):
            assert hccl.aclrtSetDevice(rank) == 0
            words = map(argument, given := arguments(rank))
            assert hccl[name](*words, c_void_p(communicators[rank]), None) == 0, given
        for rank in reversed(range(size)):
            assert hccl.aclrtSetDevice(rank) == hccl.aclrtSynchronizeDevice() == 0
        for buffer in buffers:
            assert hccl.aclshimReturnMemory(argument(buffer), argument(buffer.nbytes)) == 0

    call.size = size
    with acl.configure(devices=size):
        assert hccl.HcclCommInitAll(size, (c_int * size)(*range(size)), byref(communicators)) == 0
        yield call
        assert [hccl.HcclCommDestroy(c_void_p(each)) for each in communicators] == [0] * size


def any_bits(shape, dtype):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_reduction_goes_in_rank_order_and_gives_every_rank_the_same_bytes(ranks, dtype):
    is_half = dtype in ("f2", bfloat16)
    for code, operation in enumerate(OPERATIONS):
        sent = any_bits((ranks.size, 1031), dtype)
        with np.errstate(all="ignore"):
            expected = reduce(operation, sent.astype("f4") if is_half else sent).astype(dtype)
        got = np.zeros_like(sent)
        words = [1031, TYPES[dtype], code]
        ranks("HcclAllReduce", [sent, got], lambda r: [sent[r], got[r], *words])  # noqa: B023
        assert {row.tobytes() for row in got} == {got[0].tobytes()}
        (np.testing.assert_array_equal if got.dtype.kind in "iu" else assert_same)(got[0], expected)


@pytest.mark.parametrize("count", [0, 1, PIECE // 4, 9 * PIECE // 4 + 3])
@pytest.mark.parametrize("shift", [0, 1, None], ids=["in place", "shifted", "apart"])
def test_all_reduce_at_each_size_and_overlap(ranks, count, shift):
    memory = any_bits((ranks.size, 2 * count + 1), "i4")
    got = memory[:, count if shift is None else shift :][:, :count]
    expected = memory[:, :count].sum(0, "i4")
    with acl.configure(checks="off"):
        ranks("HcclAllReduce", [memory], lambda r: [memory[r], got[r], count, INT32, 0])
    np.testing.assert_array_equal(got, np.broadcast_to(expected, got.shape))


@pytest.mark.parametrize("count", [3, PIECE // 4 + 1])
def test_each_collective(ranks, count):
    size, root = ranks.size, ranks.size // 2
    sent = any_bits((size, size, count), "i4")
    total = sent.sum(0, "i4")

    def result(name, *words, source=None, target=lambda got, r: got[r]):
        got = sent.copy() if source else np.zeros_like(sent)
        send = source or (lambda _, r: sent[r])
        ranks(name, [sent, got], lambda r: [send(got, r), target(got, r), count, INT32, *words])
        return got

    def own(got, rank):
        return got[rank, rank]

    def whole(got, rank):
        return got[rank]

    reduced = result("HcclReduce", 0, root)
    assert (reduced[root, 0] == total[0]).all()
    assert not np.delete(reduced, root, 0).any()
    assert (result("HcclScatter", root)[:, 0] == sent[root]).all()
    assert (result("HcclAllGather") == sent[:, 0]).all()
    assert (result("HcclAllGather", source=own) == sent.diagonal().T).all()
    assert (result("HcclReduceScatter", 0)[:, 0] == total).all()
    in_place = result("HcclReduceScatter", 0, source=whole, target=own).diagonal().transpose()
    assert (in_place == total).all()

    got = sent.copy()
    ranks("HcclAlltoAll", [got], lambda r: [got[r], count, INT32, got[r], count, INT32])
    assert (got == sent.swapaxes(0, 1)).all()
    got = sent.copy()
    ranks("HcclBroadcast", [got], lambda r: [got[r], size * count, INT32, root])
    assert (got == sent[root]).all()


def test_the_uneven_forms(ranks):
    size, room = ranks.size, PIECE // 4 + 9
    counts = np.random.default_rng(1).choice([0, 1, 7, room], (size, size)).astype("u8")
    taken = counts.T.copy()
    offsets = np.arange(size, dtype="u8")[::-1] * room
    sent = any_bits((size, size, room), "i4")
    first, is_used = counts[0], np.arange(room) < counts[..., None]

    def result(name, arguments):
        got = np.zeros_like(sent)
        ranks(name, [sent, got], lambda r: [sent[r], *arguments(r, got[r])])
        return got

    got = result(
        "HcclAlltoAllV", lambda r, to: [counts[r], offsets, INT32, to, taken[r], offsets, INT32]
    )
    assert (got[:, ::-1] == (sent[:, ::-1] * is_used).swapaxes(0, 1)).all()
    got = result("HcclAllGatherV", lambda r, to: [int(first[r]), to, first, offsets, INT32])
    assert (got[:, ::-1] == sent[:, 0] * is_used[0]).all()
    got = result("HcclReduceScatterV", lambda r, to: [first, offsets, to, int(first[r]), INT32, 0])
    assert (got[:, 0] == sent.sum(0, "i4")[::-1] * is_used[0]).all()
