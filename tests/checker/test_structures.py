"""Every operator gets structured data, within what its family allows."""

import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py._contracts.case import Result
from aclnn_py._contracts.generator import Generator
from aclnn_py._contracts.inspection import inspect, quiet_arithmetic
from aclnn_py._contracts.library import Library
from aclnn_py._contracts.registry import Entry
from aclnn_py._contracts.structures import STRUCTURES
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.tolerance import misses
from aclnn_py._spec.operators import installed_operators


def subject_of(name, **traits):
    """With traits, its family is one call on a matrix that has them."""
    operators = installed_operators()
    subject = Subject(operators[name], operators, "A2", True)
    if traits:
        subject.family = Entry(lambda g: [g.call(g.tensor((6, 6), **traits))], {}, __name__)
    return subject


def structured_inputs(dtype="FLOAT", **traits):
    generator = Generator(subject_of("Neg", layout="", **traits), 0)
    with quiet_arithmetic():
        cases = generator.structured(list(generator.plain(dtype, 1)), 1)
        return {case.label.split()[0]: case.arguments["self"].data for case in cases}


def test_an_open_tensor_gets_every_structure():
    data = structured_inputs()
    assert list(data) == [structure.name for structure in STRUCTURES]
    assert np.ptp(data["constant"]) == 0
    assert not data["zero"].any()
    assert len(np.unique(data["repeated"])) <= 3
    assert np.linalg.matrix_rank(data["rank-deficient"]) <= 3
    assert (np.diff(data["ascending"].ravel()) > 0).all()
    assert (np.diff(data["descending"].ravel()) < 0).all()
    assert 0 < np.abs(data["tiny"]).max() < 1e-11
    assert 0 < np.abs(data["subnormal"]).max() < np.finfo(np.float32).tiny
    assert 1e20 < np.abs(data["enormous"]).max() < 1e30
    assert 89 < np.abs(data["large"]).max() < 1e11 < np.abs(data["huge"]).max() < np.inf
    assert abs(data["offset"].mean()) > 100 * data["offset"].std()
    assert 1 <= np.isinf(data["infinite"]).sum() <= 2
    assert 1 <= np.isnan(data["NaN"]).sum() <= 2


@pytest.mark.parametrize("dtype", ["FLOAT", "FLOAT16", "INT32"])
@pytest.mark.parametrize(
    ("traits", "holds"),
    [
        ({"low": 1, "high": 7}, lambda x: ((x >= 1) & (x <= 7)).all()),
        ({"low": 0}, lambda x: (x >= 0).all()),
        ({"nonzero": True}, lambda x: (x != 0).all()),
        ({"whole": True}, lambda x: (x % 1 == 0).all()),
        ({"distinct": True}, lambda x: np.unique(x).size == x.size),
    ],
)
def test_a_tensor_keeps_its_range_and_traits(dtype, traits, holds):
    data = structured_inputs(dtype, **traits)
    assert "ascending" in data
    assert [name for name, values in data.items() if not holds(values)] == []


def test_an_unbounded_range_holds_only_random_values():
    data = structured_inputs(low=1, high=7, unbounded=True)
    assert 1 <= data["ascending"].min() < data["ascending"].max() <= 7
    assert np.isnan(data["NaN"]).any()


def check_with_reference(name, function, level="quick"):
    subject = subject_of(name)
    subject.reference = Entry(function, {}, __name__)
    with acl.configure(checks="off"):
        return inspect(subject, Library(acl.home()).run, 0, level, {})


@pytest.mark.parametrize(
    ("is_special", "label"),
    [
        (lambda x: x.size > 9 and np.ptp(x) == 0 and x.all(), "constant values"),
        (lambda x: x.dtype == float and 1e9 < np.abs(x).max() < 1e15, "huge values in self"),
    ],
)
def test_a_fault_on_structured_data_alone_is_found_at_the_quick_level(is_special, label):
    result = check_with_reference("Neg", lambda x: x if x.size and is_special(x) else -x)
    assert label in [failure.label for failure in result.failures]


def test_a_reference_that_fails_on_mixed_dtypes_is_an_error():
    def gather(x, dim, index, *, call):
        assert call.dtypes["index"] == "INT64" or call.dtype == "INT32", "a narrow index"
        return np.take(x, index, dim)

    result = check_with_reference("GatherV2", gather, "default")
    assert result.state == "error"
    assert "a narrow index" in result.reason


def test_any_nonfinite_value_is_still_no_finite_one():
    result = Result(np.array([np.inf, np.inf, np.nan, 1]), "FLOAT", any_nonfinite=True)
    actual = np.array([np.nan, 3e38, -np.inf, np.nan], np.float32)
    with quiet_arithmetic():
        wrong = misses(subject_of("Neg"), result, actual, "FLOAT")
    assert wrong.tolist() == [False, True, False, True]
