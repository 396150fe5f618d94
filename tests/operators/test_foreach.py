"""Long lists, which a device cut short, and scalars that come as tensors."""

import numpy as np
import pytest
from support import HALVES, bfloat16, refused

import aclnn_py as acl

ops = acl.ops
# Each takes a list and its outputs, and gives this for an element of 4.
CALLS = {
    "mul": (lambda x, out: ops.foreach_mul_scalar_v2(x, 3, out=out), 12),
    "add": (lambda x, out: ops.foreach_add_list_v2(x, x, 2, out=out), 12),
    "addcmul": (lambda x, out: ops.foreach_addcmul_scalar_v2(x, x, x, 2, out=out), 36),
    "lerp": (lambda x, out: ops.foreach_lerp_scalar(x, x, 0.5, out=out), 4),
    "sqrt": (lambda x, out: ops.foreach_sqrt(x, out=out), 2),
}


def members(count, value, dtype=np.float32):
    return [np.full(65536 if at == count - 1 else 8, value, dtype) for at in range(count)]


def values_of(tensors):
    return [value for tensor in tensors for value in np.unique(tensor.astype(float)).tolist()]


@pytest.mark.parametrize("dtype", [*HALVES, np.float32])
@pytest.mark.parametrize("name", CALLS)
def test_every_member_of_a_long_list_is_processed(name, dtype):
    call, expected = CALLS[name]
    assert values_of(call(members(300, 4, dtype), members(300, -1, dtype))) == [expected] * 300


@pytest.mark.parametrize("count", [50, 51, 120])
@pytest.mark.parametrize("name", CALLS)
def test_the_quirk_leaves_members_after_the_50th_alone(name, count):
    call, expected = CALLS[name]
    with acl.configure(quirks="foreach-first-50"):
        out = call(members(count, 4), members(count, -1))
    assert values_of(out) == [expected] * 50 + [-1] * (count - 50)


def test_the_quirk_refuses_a_long_scalar_list():
    x = members(51, 1)
    assert values_of(ops.foreach_mul_scalar_list(x, range(51))) == list(range(51))
    with acl.configure(quirks="foreach-first-50"):
        assert values_of(ops.foreach_mul_scalar_list(x[:50], range(50))) == list(range(50))
        with refused("list-length"):
            ops.foreach_mul_scalar_list(x, range(51))
        with refused("list-length"):
            ops.foreach_addcmul_scalar_list(x, x, x, np.ones(51, np.float32))


@pytest.mark.parametrize(
    "operator", [ops.foreach_addcdiv_scalar_list, ops.foreach_addcmul_scalar_list]
)
def test_float_scalars_for_float16_lists_are_refused_as_on_a_device(operator):
    x = members(2, 1, np.float16)
    with refused("dtype-mismatch"):
        operator(x, x, x, np.float32([2, 3]))
    assert values_of(operator(x, x, x, np.float16([2, 3]))) == [3, 4]
    x = members(2, 1, bfloat16)
    assert values_of(operator(x, x, x, np.float32([2, 3]))) == [3, 4]


def test_a_scalar_tensor_is_read_in_phase_2():
    x, alpha = [np.float32([1, 2])], np.float32([1])
    with ops.foreach_add_list.plan(x, x, alpha) as plan:
        alpha[0] = 10
        assert plan.run()[0].numpy().tolist() == [11, 22]


def test_a_float_alpha_tensor_for_integers_is_refused():
    x = [np.int32([1, 2])]
    with refused("scalar-kind"):
        ops.foreach_sub_list(x, x, np.float32([2]))


def test_outputs_may_be_the_inputs_in_another_order():
    x = [np.float32([1, 2]), np.float32([3, 4])]
    ops.foreach_neg(x, out=x[::-1])
    assert [member.tolist() for member in x] == [[-3, -4], [-1, -2]]


def test_an_unknown_round_mode_is_refused_or_faults():
    x, out = [np.float32([1.5])], [np.float32([7])]
    with refused("attribute-range"):
        ops.foreach_round_off_number_v2(x, 4)
    try:
        with pytest.raises(acl.DeviceFault) as caught:
            ops.foreach_round_off_number(x, np.int8([4]), out=out)
    finally:
        acl.reset_device()
    assert (caught.value.rule, out[0].tolist()) == ("mode-in-tensor", [7])
