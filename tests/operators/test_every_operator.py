"""Seeded properties that hold for all operators. ACLNN_TEST_SEED draws other cases."""

import ctypes
import itertools
import math
import os
import random
from dataclasses import replace

import pytest
from support import socs

import aclnn_py as acl
from aclnn_py._contracts.evaluate import reevaluate
from aclnn_py._contracts.in_process import assert_case_holds, seeded_cases
from aclnn_py._contracts.inspection import quiet_arithmetic
from aclnn_py._contracts.layouts import lay_out
from aclnn_py._contracts.library import Library
from aclnn_py._contracts.ranks import takes_group
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.verdict import judge
from aclnn_py._spec.operators import installed_operators

SEED = int(os.environ.get("ACLNN_TEST_SEED", "0"))
OPERATORS = installed_operators()
INTEGERS = [
    -(2**63),
    -(2**62),
    -(2**31) - 1,
    -(2**31),
    -2,
    -1,
    0,
    2**31 - 1,
    2**32,
    2**62,
    2**63 - 1,
]
REALS = [math.nan, math.inf, -math.inf, -1.0, 0.0, 1e-300, 1e30]


@pytest.fixture(scope="module")
def library():
    return Library(acl.home())


@pytest.fixture(autouse=True)
def _quietly():
    with acl.configure(checks="off"), quiet_arithmetic():
        yield


def valid_cases(name):
    cases = [case for case in seeded_cases(name, 24, SEED) if case.expectation == "runs"]
    return sorted(cases, key=lambda case: any(0 in t.shape for _, t in case.tensors()))


def cases_with_a_valid_one(name, seed):
    for count in (8, 32, 128):
        cases = seeded_cases(name, count, seed)
        if not cases or any(case.expectation == "runs" for case in cases):
            return cases
    pytest.fail(f"None of {count} cases is valid.")


@pytest.mark.parametrize("name", OPERATORS)
def test_valid_calls_are_right_and_invalid_ones_refused_on_every_soc_and_isa(name, isas):
    draw = random.Random(f"{name} {SEED}").choice
    for at, soc in enumerate(socs()):
        with acl.configure(soc=soc, schedule=draw(["eager", "deferred"])):
            cases = cases_with_a_valid_one(name, SEED * len(socs()) + at)
            for case in cases:
                for isa in isas if case.expectation != "refused" else isas[:1]:
                    with acl.configure(isa=isa):
                        assert_case_holds(case)
        lead = Subject(OPERATORS[name], OPERATORS, soc, True).lead
        assert bool(cases) == bool(lead.accepted(soc))  # only a SoC that lacks it has none


def extreme_values(param, value):
    if param.kind in ("integer", "unsigned", "dtype"):
        return INTEGERS
    if param.kind == "real":
        return REALS
    if param.kind == "string":
        return ["", "?" * 4096]
    if not param.kind.endswith("_array") or value is None:
        return []
    items = {"int_array": INTEGERS, "float_array": REALS}.get(param.kind, [])
    one_changed = [
        [*value[:at], item, *value[at + 1 :]] for item in items for at in (0, len(value) - 1)
    ]
    return [
        [],
        value[1:],
        [*value, 1],
        [1] * 100,
        *([item] * len(value) for item in items),
        *one_changed,
    ]


def has_attributes(op):
    return any(extreme_values(param, [0]) for param in op.params)


@pytest.mark.parametrize("name", [name for name, op in OPERATORS.items() if has_attributes(op)])
def test_an_extreme_attribute_is_refused_or_runs_within_bounds(name, library):
    for valid in valid_cases(name)[:2]:
        for param in OPERATORS[name].params:
            for value in extreme_values(param, valid.arguments[param.name]):
                case = replace(valid, arguments=valid.arguments | {param.name: value}, results={})
                call, views = lay_out(case)
                planned = library.run(call._replace(launches=0))
                assert planned.phase1 in (0, 161001, 161002), case
                assert planned.workspace_size < 2**28, case
                if planned.phase1 == 0 and (outcome := library.run(call)).sync != 507035:
                    assert judge(case, call, views, outcome) is None, case


@pytest.mark.parametrize("name", OPERATORS)
def test_running_out_of_host_memory_at_any_point_leaks_nothing(name, library, monkeypatch):
    heap = ctypes.CDLL(str(acl.home() / "lib64/libascendcl.so"))
    failures = []

    def after_every_failure(phase):
        def call(*arguments):
            for nth in itertools.count(1):
                live = heap.shim_heap_live_count()
                heap.shim_heap_fail_at(ctypes.c_int64(nth), True)
                status = phase(*arguments)
                heap.shim_heap_fail_at(ctypes.c_int64(0), False)
                if status != 207001:
                    return status
                failures.append(heap.shim_heap_live_count() - live)

        return call

    phases = tuple(map(after_every_failure, library._phases(OPERATORS[name])))
    monkeypatch.setattr(library, "_phases", lambda op: phases)
    case = valid_cases(name)[0]
    if takes_group(OPERATORS[name]):  # the threads of other ranks would allocate meanwhile
        case = reevaluate(case, {"group": "rank 0 of 1"})
    call, views = lay_out(case)
    assert judge(case, call, views, library.run(call)) is None
    assert set(failures) == {0}
