"""Each dtype that ACLNN_SHIM_DTYPES can add runs, and gives the reference's values.
`aclnn check --widened` runs more cases of each."""

import pytest

import aclnn_py as acl
from aclnn_py._contracts import whitelists
from aclnn_py._contracts.failure import Failure
from aclnn_py._contracts.generator import Generator
from aclnn_py._contracts.inspection import quiet_arithmetic, run_case
from aclnn_py._contracts.library import Library
from aclnn_py._contracts.subject import Subject
from aclnn_py._contracts.summary import failures_text
from aclnn_py._spec.operators import installed_operators
from aclnn_py._spec.whitelist import Verdict

SOC = "A2"
WIDENED = {name: op.widened() for name, op in installed_operators().items()}


def additions(op):
    lists = {
        param.name: {d: Verdict("accepted") for d, v in param.whitelist[SOC].items() if v.is_built}
        for param in op.params
        if param.whitelist
    }
    return {name: dtypes for name, dtypes in lists.items() if dtypes}


ADDITIONS = {name: own for name, op in installed_operators().items() if (own := additions(op))}


@pytest.fixture(scope="module")
def library():
    return Library(acl.home())


@pytest.mark.parametrize("name", ADDITIONS)
def test_every_dtype_that_can_be_added_runs_and_is_right(name, library):
    generator = Generator(Subject(WIDENED[name], WIDENED, SOC, True), 0)
    lists, measurement = ADDITIONS[name], whitelists.Measurement()

    def attempt(case):
        outcome, violation = run_case(case, library.run)
        assert not violation, failures_text([Failure.of(case, outcome, violation)])
        measurement.note(case, outcome)
        return outcome

    with acl.configure(soc=SOC, dtypes="all:+all", checks="off"), quiet_arithmetic():
        for dtype in lists.get(generator.subject.lead.name, ()):
            for sample in generator.choose(generator.valid(dtype), 2):
                attempt(generator.case(sample, dtype))
        whitelists.measure(generator, lists, measurement, attempt)
    assert {(p, dtype) for p in lists for dtype in lists[p]} <= measurement.accepted.keys()
