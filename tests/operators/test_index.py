"""What generated cases cannot show about the index operators."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import HALVES, assert_same, refused, rounded, widened

import aclnn_py as acl
from aclnn_py import ops


def test_index_refuses_complex64_as_a_910b_does():
    with acl.configure(soc="Ascend910B3"), refused("dtype-unsupported"):
        ops.index.plan(np.zeros(3, np.complex64), [np.int64([0])])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("placeholder", [np.float32, np.int64])
def test_index_leaves_a_leading_axis_whole(dtype, placeholder):
    x = np.arange(12, dtype=dtype).reshape(3, 4)
    assert_array_equal(ops.index(x, [np.zeros(0, placeholder), np.int64([3, -4])]), x[:, [3, 0]])


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("rank", [1, 2])
def test_the_indices_of_a_mask_that_is_all_false_pick_nothing(dtype, rank):
    x = np.ones((3, 4), dtype)
    mask = np.zeros(x.shape[:rank], bool)
    indices = list(ops.nonzero_v2(mask))
    assert ops.index(x, indices, out=x[mask]).shape == x[mask].shape
    ops.index_put_impl(x, indices, np.zeros((), dtype))
    assert x.all()


def test_masked_select_returns_an_earlier_fault():
    with acl.Device():
        ops.take.plan(np.float32([1]), np.int64([1])).run()
        with refused("index-range", 507035, 2):
            ops.masked_select.plan(np.float32([1]), np.array([True])).run()
        acl.reset_device()


WEIGHT = np.ones((2, 3), np.float32)


@pytest.mark.parametrize(
    ("rule", "op", "arguments"),
    [
        ("index-range", ops.index_select, (WEIGHT[:0], 1, [3])),
        ("source-short", ops.inplace_masked_scatter, (WEIGHT, WEIGHT > 0, WEIGHT[0] * 2)),
        ("repeats-total", ops.repeat_interleave_tensor, ([1, 2], 4)),
        ("index-range", ops.inplace_index_copy, (WEIGHT, 0, [0, 2], WEIGHT * 2)),
        (
            "bag-offsets",
            ops.embedding_bag,
            (WEIGHT, [0, 1], [0, 2, 1], False, 0, False, None, False, -1),
        ),
    ],
)
def test_bad_data_is_a_fault_and_writes_nothing(rule, op, arguments):
    with acl.Device():
        op.plan(*arguments).run()
        with refused(rule, 507035, None):
            acl.synchronize()
        acl.reset_device()
    assert (WEIGHT == 1).all()


@pytest.mark.aclnn_findings("output-overlaps-itself")
def test_a_scatter_in_place_costs_only_its_updates():
    # Any pass over this cache, or a copy of it, would not end.
    rows = np.zeros(4, np.float32)
    cache = np.lib.stride_tricks.as_strided(rows, (2**40, 4), (0, 4))
    index, update = np.int64([2**40 - 1]), np.float32([[1, 2, 3, 4]])
    ops.inplace_index_copy(cache, 0, index, update)
    ops.index_put_impl(cache, [index], update, True)
    assert_array_equal(rows, [2, 4, 6, 8])
    assert_array_equal(ops.embedding(cache, index), [rows])


@pytest.mark.parametrize("dtype", [*HALVES, np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 40])
def test_many_small_updates_are_not_lost(dtype, width):
    large = 2.0 ** {2: 12, 4: 25, 8: 54}[np.dtype(dtype).itemsize]  # adding 1 changes nothing
    x, ones = np.full((1, width), large, dtype), np.ones((1024, width), dtype)
    assert_array_equal(ops.index_add(x, 0, np.zeros(1024, np.int32), ones), x + dtype(1024))


@pytest.mark.parametrize("threads", [1, 3])
def test_large_scatters_keep_their_order_on_any_number_of_threads(threads):
    rng = np.random.default_rng(0)
    index = rng.integers(0, 50, (300, 700))
    src = rng.integers(-99, 99, index.shape).astype(np.float32)
    x = np.zeros((300, 50), np.float32)
    places = np.arange(300)[:, None], index
    last, total = x.copy(), x.copy()
    last[places] = src
    np.add.at(total, places, src)
    with acl.configure(threads=threads):
        assert_array_equal(ops.scatter(x, 1, index, src), last)
        assert_array_equal(ops.scatter_add(x, 1, index, src), total)
        assert_array_equal(ops.gather(total, 1, index), total[places])


def test_an_expanded_index_gives_what_its_copy_gives():
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    for index in (np.int64([[2], [0], [2]]), np.int64([[1, 0, 2, 1]])):
        expanded = np.broadcast_to(index, (3, 4))
        for dim in (0, 1):
            assert_array_equal(ops.gather(x, dim, expanded), np.take_along_axis(x, expanded, dim))
            for reduce in range(3):
                expected = ops.scatter(x, dim, expanded.copy(), x, reduce)
                assert_array_equal(ops.scatter(x, dim, expanded, x, reduce), expected)


def test_embedding_bag_takes_the_outputs_that_torch_npu_allocates():
    offset2bag, max_indices, sizes = np.zeros(0, int), np.zeros(0, int), np.full(3, 9)
    arguments = WEIGHT, [0, 1, 1], [0, 1, 3], False, 0, False, None, True, -1
    pooled = ops.embedding_bag(
        *arguments, offset2bag=offset2bag, bag_size=sizes, max_indices=max_indices
    )[0]
    assert_array_equal(pooled, [[1] * 3, [2] * 3])
    assert_array_equal(sizes, [1, 2, 0])


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [*((90, n) for n in (1, 2, 3, 4, 7, 8, 9, 33)), (4500, 1001)])
def test_rows_of_any_length_move_in_their_order(shape, order):
    rng = np.random.default_rng(0)
    table = np.arange(np.prod(shape), dtype=np.float32).reshape(shape).copy(order)
    index = rng.integers(0, shape[0], shape[0])
    actual, expected = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    expected[index] = table
    with acl.configure(threads=3):
        assert_array_equal(ops.embedding(table, index), table[index])
        ops.inplace_index_copy(actual, 0, index, table)
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", [*HALVES, np.float32])
@pytest.mark.parametrize("width", [1, 5, 32, 75, 600])
def test_lone_and_repeated_updates_are_rounded_once(width, dtype, isa):
    rng = np.random.default_rng(0)
    x, terms = rng.normal(size=(2, 60, width)).astype(dtype)
    index = rng.integers(0, 60, 60)
    total = widened(x)
    np.add.at(total, index, widened(terms))
    assert_same(ops.index_add(x, 0, index, terms), rounded(total, dtype))
    total = np.zeros(x.shape)
    np.add.at(total, index, widened(terms))
    total[index[0]] = 0
    gradient = ops.embedding_dense_backward(terms, index, 60, int(index[0]), False)
    assert_same(gradient, rounded(total, dtype))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_first_stray_among_many_indices_is_named(dtype, isa):
    index = np.full(200_003, -2, dtype)
    assert (ops.take(WEIGHT[0, :2], index) == 1).all()
    for stray in (2, -3, np.iinfo(dtype).min, np.iinfo(dtype).max):
        index[[150_001, -1]] = stray
        with acl.configure(threads=3), acl.Device():
            ops.take.plan(WEIGHT[0, :2], index).run()
            with refused("index-range", 507035, None) as caught:
                acl.synchronize()
            acl.reset_device()
        assert f"Index {stray} out of range[-2 2)! It is element 150001 " in str(caught.value)


def masked_key(rng, shape):
    """A key as NumPy takes it, with at least one mask, and the same as a list of indices."""
    key, members, axis = [], [], 0
    while axis < len(shape) and (rng.random() < 0.7 or not any(m.dtype == bool for m in members)):
        kind = rng.choice(["mask", "mask", "index", "whole"] if axis < len(shape) - 1 else ["mask"])
        if kind == "mask":
            covered = shape[axis : axis + rng.integers(1, 3)]
            member = rng.random(covered) < rng.choice([0, 0.3, 0.6, 1])
        elif kind == "index":
            member = rng.integers(-shape[axis], shape[axis], rng.choice([1, 2], rng.integers(3)))
        else:
            member = np.zeros(0, np.float32)
        key.append(slice(None) if kind == "whole" else member)
        members.append(np.asarray(member))
        axis += member.ndim if kind == "mask" else 1
    return tuple(key), members


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("values_rank", [0, 1, 8])
def test_masks_pick_what_numpy_picks(accumulate, values_rank):
    rng, compared = np.random.default_rng(values_rank), 0
    for _ in range(200):
        x = rng.integers(-9, 9, rng.integers(1, 4, rng.integers(1, 5))).astype(np.float32)
        key, members = masked_key(rng, x.shape)
        try:
            picked = x[key]
        except IndexError:  # the counts do not broadcast
            with pytest.raises((acl.ArgumentError, acl.DeviceFault)):
                ops.index_put_impl(x, members, np.float32(1), accumulate)
            acl.reset_device()
            continue
        assert_array_equal(ops.index(x, members, out=np.empty_like(picked)), picked)
        values = rng.integers(10, 99, picked.shape[::-1][:values_rank][::-1]).astype(np.float32)
        expected = x.copy()
        if accumulate:
            np.add.at(expected, key, np.broadcast_to(values, picked.shape))
        else:
            expected[key] = values
        ops.index_put_impl(x, members, values, accumulate)
        assert_array_equal(x, expected)
        compared += 1
    assert compared > 100


def test_a_mask_that_selects_another_count_than_values_has_writes_nothing():
    x = np.zeros(4, np.float32)
    with pytest.raises(acl.DeviceFault, match="selects 3 elements, expected 2"):
        ops.index_put_impl(x, [np.array([True, False, True, True])], np.ones(2, np.float32))
    assert not x.any()


def test_index_by_a_mask_needs_its_output():
    with refused("shape-mismatch"):
        ops.index(np.zeros(2, np.float32), [np.array([True, False])])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32, np.int8])
@pytest.mark.parametrize(
    ("shape", "axis"), [((70, 300), 1), ((900, 7), 1), ((2, 5000), 1), ((300, 70), 0)]
)
def test_many_updates_are_merged_along_either_axis(shape, axis, dtype):
    rng = np.random.default_rng(0)
    x, terms = rng.choice([-2, -1, 1], (2, *shape)).astype(dtype)
    index = rng.integers(shape[axis], size=shape)
    places = list(np.indices(shape))
    places[axis] = index
    for reduce, function in enumerate([np.add, np.multiply, np.maximum, np.minimum], 1):
        expected = x.copy()
        function.at(expected, tuple(places), terms)
        assert_array_equal(ops.scatter_reduce(x, axis, index, terms, reduce), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize("shape", [(70_001,), (3, 5, 701), (2000, 3)])
@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_long_masks_select_place_and_list(shape, share, dtype, isa):
    rng = np.random.default_rng(0)
    x, source = rng.integers(100, size=(2, *shape)).astype(dtype)
    mask = rng.random(shape) < share
    assert_array_equal(ops.masked_select(x, mask), x[mask])
    assert_array_equal(ops.nonzero(mask), np.argwhere(mask))
    expected = x.copy()
    expected[mask] = source.ravel()[: mask.sum()]
    for target in (x.copy(), np.asfortranarray(x)):
        ops.inplace_masked_scatter(target, mask, source)
        assert_array_equal(target, expected)


@pytest.mark.parametrize("dtype", [np.float32, *HALVES])
@pytest.mark.parametrize("order", ["C", "F"])
def test_wide_bags_are_pooled(dtype, order, isa):
    rng = np.random.default_rng(0)
    weight = np.asarray(rng.normal(size=(20, 1043)).astype(dtype), order=order)
    index = rng.integers(20, size=12)
    rows = widened(weight)[index].reshape(3, 4, -1)
    for mode, pool in enumerate([np.sum, np.mean, np.max]):
        out = ops.embedding_bag(weight, index, [0, 4, 8], False, mode, False, None, False, -1)[0]
        assert_same(out, rounded(pool(rows, 1), dtype))
