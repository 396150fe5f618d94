"""A sound library raises no false alarm when it is treated as a vendor's."""

import pytest

import aclnn_py as acl
from aclnn_py._contracts.inspection import inspect
from aclnn_py._contracts.library import Library
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.operators import installed_operators

# Between them: scalars, a dtype, lists, several outputs, a data-dependent shape and a fault.
NAMES = ["InplaceAdds", "Cast", "ForeachAddScalarList", "Sort", "MaskedSelect", "IndexSelect"]


@pytest.mark.aclnn(checks="off")
@pytest.mark.parametrize("name", NAMES)
def test_the_measured_lists_are_the_specs(name):
    operators = installed_operators()
    subject = Subject(operators[name], operators, "A2", is_ours=False)
    result = inspect(subject, Library(acl.home()).run, 0, "quick", {})
    assert (result.state, result.failures) == ("checked", [])
    assert result.whitelists
    for param, dtypes in result.whitelists.items():
        assert set(dtypes) == set(subject.accepted[param])
