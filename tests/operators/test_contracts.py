"""Every operator against the contracts. `aclnn check` runs more cases of each."""

from aclnn_py.testing import contract_tests

test_contracts = contract_tests(level="quick")
