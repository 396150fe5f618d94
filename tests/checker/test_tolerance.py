"""What counts as a right value."""

from dataclasses import replace

import numpy as np
import pytest

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Result
from aclnn_py._contracts.inspection import quiet_arithmetic
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.tolerance import misses
from aclnn_py._spec.operators import installed_operators

INF, NAN, ULP = np.inf, np.nan, 2.0**-23
LARGEST = float(np.finfo(np.float32).max)


def is_right(budget, dtype, exact, actual, **fields):
    operators = installed_operators()
    subject = Subject(replace(operators["Abs"], budget=budget), operators, "A2", True)
    with quiet_arithmetic():
        result = Result(np.array([exact]), dtype, **fields)
        return misses(subject, result, dtypes.convert([actual], dtype), dtype) is None


@pytest.mark.parametrize(
    ("budget", "dtype", "exact", "right", "wrong"),
    [
        ({}, "FLOAT", 1 + ULP / 2, 1, 1 + ULP),  # a tie goes to even
        ({}, "BFLOAT16", 1 + 2**-8 + 2**-40, 1 + 2**-7, 1),  # rounded once
        ({}, "FLOAT16", 65520.0, INF, 65504),
        ({}, "FLOAT", -0.0, -0.0, 0.0),
        ({}, "INT8", 130, -126, 127),
        ({}, "INT64", 2**62 + 1, 2**62 + 1, 2**62),
        ({"ulp": 2}, "FLOAT", 1.0, 1 + 2 * ULP, 1 + 3 * ULP),
        ({"ulp": 2}, "FLOAT", NAN, -NAN, INF),
        ({"ulp": 2}, "FLOAT", INF, INF, LARGEST),
        ({"ulp": 2}, "FLOAT", LARGEST, INF, -INF),
        ({"ulp": 2}, "FLOAT", 1e38, 1e38, INF),
        ({"ulp": 2}, "FLOAT", 1.0, 1.0, NAN),
        ({"ulp": 72}, "FLOAT16", 1.0, 1 + 2**-10, 1 + 2**-9),
        ({"ulp": 1, "f16": 2}, "FLOAT16", 1.0, 1 + 2**-9, 1 + 3 * 2**-10),
        ({"ulp": 1}, "DOUBLE", 1.0, 1 + 2**-51, 1 + 3 * 2**-52),
        ({"ulp": 1, "floor": 1}, "FLOAT", 1e-9, ULP, 2 * ULP),
        ({"ulp": 1}, "COMPLEX64", 1 + 0j, 1 + ULP * 1j, 1 + 2j * ULP),
    ],
)
def test_the_edge_of_a_budget(budget, dtype, exact, right, wrong):
    assert is_right(budget, dtype, exact, right)
    assert not is_right(budget, dtype, exact, wrong)


def test_scale_slack_and_ignore():
    assert is_right({"ulp": 1}, "FLOAT", 0.0, 1024 * ULP, scale=np.array(1024.0))
    assert not is_right({"ulp": 1}, "FLOAT", 0.0, 2048 * ULP, scale=np.array(1024.0))
    assert not is_right({"ulp": 1}, "FLOAT", INF, NAN, scale=np.array(INF))
    assert is_right({}, "INT8", 5, 6, slack=np.array(1))
    assert not is_right({}, "INT8", 5, 7, slack=np.array(1))
    assert is_right({}, "INT8", 5, 7, ignore=np.array([True]))


def test_promotion_is_pytorchs():
    torch = pytest.importorskip("torch")
    names = "BOOL UINT8 INT8 INT16 INT32 INT64 FLOAT16 BFLOAT16 FLOAT DOUBLE COMPLEX64 COMPLEX128"
    own = {name: getattr(torch, dtypes.NUMPY[name].name) for name in names.split()}
    for first, a in own.items():
        x = torch.empty(1, dtype=a)
        for second, b in own.items():
            number = torch.zeros((), dtype=b).item()
            for ours, other in [
                (dtypes.promote([first, second], [], []), torch.empty(1, dtype=b)),
                (dtypes.promote([first], [second], []), torch.empty((), dtype=b)),
                (dtypes.promote([first], [], [second]), number),
            ]:
                theirs = torch.result_type(x, other)
                assert own[ours] == (torch.complex64 if theirs == torch.complex32 else theirs)
