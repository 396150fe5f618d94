"""A built operator, with whatever family and reference its user has given."""

import pkgutil
import runpy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aclnn_py._contracts import registry
from aclnn_py._contracts.case import Undefined
from aclnn_py._contracts.subject import Subject
from aclnn_py._opbuild.definition import Definition, parameter_name
from aclnn_py._spec.catalog import SpecError

TILING_STATUS = 561002
DEFAULT_ULP = {"ulp": 64, "FLOAT16": 8, "BFLOAT16": 4}
_PLAIN_VALUES = {
    "integer": 1,
    "boolean": False,
    "real": 0.5,
    "string": "",
    "int_array": [1, 1],
    "float_array": [1.0, 1.0],
}


def _no_family(_generator: Any) -> Iterator[Any]:
    yield from ()


def _no_reference(*_operands: Any) -> None:
    raise Undefined


def load_reference(name: str) -> registry.Entry:
    """From a module's function, such as numpy.logaddexp, or from FILE.py:function."""
    file, _, member = name.rpartition(":")
    try:
        is_file = file.lower().endswith(".py")
        function = runpy.run_path(file)[member] if is_file else pkgutil.resolve_name(name)
    except Exception as error:
        raise SpecError(f"Cannot load the reference {name}: {error!r}") from None
    if not callable(function):
        raise SpecError(f"The reference {name} is no function.")
    return registry.Entry(function, {"torch": name.startswith("torch.")}, "")


class TiledSubject(Subject):
    """A kernel computes in its tensors' own dtype, so the budget is wider than for our own."""

    refusals = (*Subject.refusals, TILING_STATUS)

    def __init__(self, definition: Definition, soc: str, reference: str, ulp: float | None) -> None:
        self.definition = definition
        self._named_reference = load_reference(reference) if reference else None
        ulps = DEFAULT_ULP if ulp is None else dict.fromkeys(DEFAULT_ULP, ulp)
        defaults = {
            parameter_name(each.name): _PLAIN_VALUES[each.kind]
            if each.default is None
            else each.default
            for each in definition.attributes
        }
        budget = {**ulps, "scale": "inputs", "floor": 1}
        op = replace(definition.operator, budget=budget, defaults=defaults)
        super().__init__(op, {op.name: op}, soc, is_ours=False)
        self.has_family = self.family.function is not _no_family
        self.has_reference = self.reference.function is not _no_reference

    def _find(self, table: registry.Table, name: str) -> registry.Entry:
        """Never one of ours: an operator of the same name may mean something else."""
        if table is registry.family:
            return table.find_foreign(name) or registry.Entry(_no_family, {}, "")
        found = self._named_reference or table.find_foreign(name)
        return found or registry.Entry(_no_reference, {}, "")
