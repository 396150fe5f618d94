"""Every unary operator, on all 16-bit inputs and on a dense sample of float32."""

from functools import cache

import numpy as np
import pytest
import torch
from support import HALVES, assert_same, every_value, rounded, spacing, widened

import aclnn_py as acl
from aclnn_py._contracts.api import Result
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.operators import installed_operators

OPERATORS = installed_operators()
UNARY = [
    op.name
    for op in OPERATORS.values()
    if op.root == op.name
    and [(p.kind, p.direction) for p in op.params] == [("tensor", "in"), ("tensor", "out")]
    and "FLOAT16" in op.params[0].accepted("A2")
    and op.family == "elementwise"
]


def float32_sample():
    """Every exponent and sign, and more where most inputs lie."""
    patterns = np.arange(0, 2**32, 16411, dtype=np.uint64).astype(np.uint32).view(np.float32)
    ordinary = np.random.default_rng(0).uniform(-1, 1, (3, 2**16)) * [[2], [12], [110]]
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 88.7, 89, 89.45]
    return np.concatenate([patterns, np.float32([*ordinary.flat, *special])])


@cache
def inputs_and_exact_results(name, dtype):
    values = float32_sample() if dtype is np.float32 else every_value(dtype)
    subject = Subject(OPERATORS[name], OPERATORS, "A2", is_ours=True)
    wide = torch.from_numpy(widened(values)) if subject.options.get("torch") else widened(values)
    keywords = {"call": None} if "call" in subject.reference.keywords else {}
    with np.errstate(all="ignore"):
        exact = subject.reference.function(wide, **keywords)
    return values, widened(exact.values if isinstance(exact, Result) else exact)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("name", UNARY)
def test_every_16_bit_input_is_correctly_rounded(name, dtype, isa):
    values, exact = inputs_and_exact_results(name, dtype)
    operator = getattr(acl.ops, name)
    assert_same(operator(values[::97]), rounded(exact[::97], dtype))  # too few for a table
    assert_same(operator(values), rounded(exact, dtype))


@pytest.mark.parametrize("name", UNARY)
def test_float32_is_within_2_ulp(name, isa):
    values, exact = inputs_and_exact_results(name, np.float32)
    actual, nearest = widened(getattr(acl.ops, name)(values)), rounded(exact, np.float32)
    is_special = ~np.isfinite(nearest) | (exact == 0)
    assert_same(actual[is_special], nearest[is_special])
    values, actual, exact = (each[~is_special] for each in (values, actual, exact))
    errors = np.abs(actual - exact) / spacing(exact, np.float32)
    assert errors.max(initial=0) <= 2, values[errors.argmax()]
