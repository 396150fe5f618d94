"""Phase 1 keeps the plan of a call that comes twice. No call may show a trace of another."""

import json

import numpy as np
import pytest
from support import bfloat16, refused

import aclnn_py as acl
from aclnn_py import ops


def test_calls_that_differ_in_one_detail_get_their_own_results():
    memory = np.arange(32, dtype=np.int32)
    square = memory[:16].reshape(4, 4)
    views = [square, square.T, square[::-1], square[:, :2]]
    views += [memory[16:].reshape(4, 4), memory.reshape(4, 8)[:, ::2], square.view(np.float32)]
    for _ in range(3):
        for x in views:
            for dim in (0, 1):
                assert np.array_equal(ops.flip(x, [dim]), np.flip(x, dim))
                assert np.array_equal(ops.cat([x, x[::-1]], dim), np.concatenate([x, x[::-1]], dim))
            assert np.array_equal(ops.flip(x, [0, 1]), np.flip(x))
            assert np.array_equal(ops.cat([x, x, x], 0), np.concatenate([x, x, x]))
        for number in (2, 3, 2.5, True, 2 + 1j, 2 + 2j):
            assert np.array_equal(ops.muls(np.complex64([1, 2]), number), [number, 2 * number])
        for equation in ("abcdefgh->bacdefgh", "abcdefgh->bacdefhg"):
            x = memory[:16].astype(np.float32).reshape(2, 2, 1, 1, 1, 1, 2, 2)
            assert np.array_equal(ops.einsum([x], equation), np.einsum(equation, x))


def test_two_executors_of_one_call_keep_their_own_addresses(schedule):
    plans = [ops.neg.plan(acl.tensor(np.float32([n]))) for n in range(3)]
    results = [plan.run() for plan in plans]
    results.append(ops.neg(acl.tensor(np.float32([3]))))
    assert [result.numpy()[0] for result in results] == [0, -1, -2, -3]


def test_being_repeatable_is_not_inherited():
    x = acl.tensor(np.float32([1]))
    for _ in range(3):
        ops.inplace_adds.plan(x, 1).make_repeatable().close()
    plan = ops.inplace_adds.plan(x, 1)
    plan.run()
    with acl.configure(checks="off"), refused("executor-stale", phase=2):
        plan.run()


def test_a_change_of_settings_applies_to_a_call_made_before():
    x = np.ones(2, bfloat16)
    ops.abs(x), ops.abs(x)
    with acl.configure(soc="310P"), refused("dtype-unsupported"):
        ops.abs(x)
    assert [ops.abs.plan(x).workspace_size for _ in range(2)] == [0, 0]
    with acl.configure(checks="strict"):
        assert ops.abs.plan(x).workspace_size > 0


def test_a_quirk_and_an_instruction_set_apply_to_a_call_made_before():
    x = np.float16([np.inf])
    for _ in range(3):
        assert ops.log_add_exp(x, x) == np.inf
        with acl.configure(quirks="logaddexp-same-sign-inf"):
            assert np.isnan(ops.log_add_exp(x, x))
    values = np.linspace(-9, 9, 1001, dtype=np.float32)  # last bits differ without FMA
    ops.cosh(values), ops.cosh(values)
    with acl.configure(isa="baseline"):
        assert ops.cosh(values).tobytes() == ops.cosh(values[None]).tobytes()


def test_a_live_repeatable_executor_keeps_its_addresses():
    first, second = acl.tensor(np.float32([1])), acl.tensor(np.float32([10]))
    with ops.inplace_adds.plan(first, 1).make_repeatable() as plan:
        for _ in range(3):
            plan.run()
            ops.inplace_adds(second, 1)
    assert (first.numpy()[0], second.numpy()[0]) == (4, 13)


@pytest.mark.aclnn_findings
def test_each_repeat_is_traced_checked_and_counted_for_faults(tmp_path):
    x = np.float32([100])
    settings = {"faults": "Exp:phase1@3", "nonfinite": True, "checks": "warn"}
    with acl.configure(trace=tmp_path / "trace", **settings):
        ops.exp(x), ops.exp(x)
        with refused("fault-injected"):
            ops.exp(x)
        ops.exp(x)
    lines = map(json.loads, (tmp_path / "trace").read_text().splitlines())
    planned = [line for line in lines if line.get("call") == "aclnnExpGetWorkspaceSize"]
    assert [line["status"] for line in planned] == [0, 0, 161002, 0]
    counts = [(found.rule, found.count) for found in acl.findings()]
    assert counts == [("nonfinite-result", 2), ("nonfinite-result", 1)]  # one for each line


def test_more_calls_than_are_kept_and_calls_too_large_to_keep():
    values = np.arange(1200, dtype=np.float32)
    for count in [*np.repeat(range(1200), 2), *range(1200)]:
        assert np.array_equal(ops.neg(values[:count]), -values[:count])
    for count in np.repeat([*range(12, 48), 300], 3):
        assert np.array_equal(ops.cat(list(values[:count, None]), 0), values[:count])
