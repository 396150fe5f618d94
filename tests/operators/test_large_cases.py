"""Every operator on tensors that are large enough to be shared out between threads.

These need no reference, so that they are quick under the sanitizers. Each family's own tests
check the values of large results.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pytest

import aclnn_py as acl
from aclnn_py._contracts.case import Case
from aclnn_py._contracts.in_process import seeded_cases
from aclnn_py._contracts.inspection import quiet_arithmetic, run_case
from aclnn_py._contracts.library import Library
from aclnn_py._spec.operators import installed_operators

ELEMENTS = 2 * 65536 + 1  # parallel_for shares work out from twice PARALLEL_GRAIN
CALLS = 3  # one for each instruction set


def stretched(case: Case, extent: int) -> Case:
    """Repeats the data along each axis of that extent, since such axes are usually tied."""
    factor = min(
        math.ceil((ELEMENTS / math.prod(tensor.shape)) ** (1 / tensor.shape.count(extent)))
        for _, tensor in case.tensors()
        if extent in tensor.shape
    )
    tensors = {}
    for place, tensor in case.tensors():
        repeats = [factor if length == extent else 1 for length in tensor.shape]
        shape = tuple(length * count for length, count in zip(tensor.shape, repeats, strict=True))
        data = None if tensor.data is None else np.tile(tensor.data, repeats)
        tensors[place] = replace(tensor, shape=shape, data=data)
    large = case.with_tensors(tensors, results={}, expectation="either")
    for name, value in case.arguments.items():  # a size that is given as numbers
        if type(value) is list and any(tuple(value) == t.shape for _, t in case.tensors()):
            large.arguments[name] = [n * factor if n == extent else n for n in value]
    return large


def candidates(name: str) -> Iterator[Case]:
    for case in seeded_cases(name, 16, 0):
        tensors = [tensor for _, tensor in case.tensors()]
        if case.expectation == "runs" and not any(0 in t.shape or t.over for t in tensors):
            extents = dict.fromkeys(extent for tensor in tensors for extent in tensor.shape)
            yield from (stretched(case, extent) for extent in extents if extent > 1)


@pytest.fixture(scope="module")
def library():
    return Library(acl.home())


@pytest.mark.parametrize("name", installed_operators())
def test_a_large_call_stays_in_bounds_and_has_the_same_bytes_on_any_threads(name, library, isas):
    def memory_after(case, **settings):
        with acl.configure(checks="off", **settings), quiet_arithmetic():
            outcome, violation = run_case(case, library.run)
        if outcome.phase1 == 161002 or outcome.sync == 507035:
            return None  # the stretched shapes, or the indices among the data, do not fit
        assert violation is None, case
        return outcome.memory

    ran = 0
    for case in candidates(name):
        isa = isas[-1 - ran % len(isas)]
        if (alone := memory_after(case, threads=1, isa=isa)) is None:
            continue
        is_same = alone == memory_after(case, threads=4, isa=isa)  # a diff would take minutes
        assert is_same, (case, isa)
        if (ran := ran + 1) == CALLS:
            break
    if not ran:
        pytest.skip("None of its calls stays valid when an axis is stretched.")
