"""An operator on one SoC, with its family and its reference."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from aclnn_py._contracts import registry
from aclnn_py._contracts.dtypes import KIND, dtype_name
from aclnn_py._spec.operators import TENSOR_KINDS, Operator, Param, snake_case

_PREFERRED = ("FLOAT", "FLOAT16", "INT64", "BOOL", "INT32", "COMPLEX64")


class Subject:
    """`is_ours` says that the shim implements it, so that rule ids and our own promises apply."""

    refusals: tuple[int, ...] = (161001, 161002)  # the statuses with which phase 1 may refuse

    def __init__(
        self, op: Operator, operators: Mapping[str, Operator], soc: str, is_ours: bool
    ) -> None:
        self.op = op
        self.root = _per_member(operators[op.root])
        self.soc = soc
        self.is_ours = is_ours
        self.params = {param.name: param for param in op.params}
        self.sources = dict(zip((p.name for p in self.root.params), op.arguments, strict=True))
        self.root_inputs = [param for param in self.root.params if param.direction != "out"]
        self.root_outputs = [param for param in self.root.params if param.direction != "in"]
        self.family = self._find(registry.family, op.family)
        self.reference = self._find(registry.reference, op.reference or snake_case(op.root))
        self.options = {**self.family.options, **self.reference.options}
        self.is_pointwise = bool(self.options.get("pointwise"))
        self.accepted = {
            param.name: sorted((d for d in param.accepted(soc) if d in KIND), key=_preference)
            for param in op.params
            if param.whitelist
        }

    def _find(self, table: registry.Table, name: str) -> registry.Entry:
        return table.find(name, self.root.folder)

    def target(self, root_name: str) -> Param | None:
        """The parameter that stands for one of the root's, unless a literal or null does."""
        source = self.sources[root_name]
        return self.params[source] if isinstance(source, str) else None

    @cached_property
    def lead(self) -> Param:
        """The parameter whose dtypes the family is run for."""
        if "lead" in self.options and (chosen := self.target(self.options["lead"])):
            return chosen
        tensors = [param for param in self.op.params if param.kind in TENSOR_KINDS]
        inputs = [
            param
            for root in self.root_inputs
            if root.kind in TENSOR_KINDS and (param := self.target(root.name)) in tensors
            if param and not param.optional
        ]
        return max(inputs or tensors, key=lambda param: len(self.accepted[param.name]))

    @cached_property
    def promoted(self) -> list[str]:
        """The root's operands that meet in one dtype."""
        operands = [p.name for p in self.root_inputs if p.whitelist and p.kind != "dtype"]
        chosen = self.options.get("promote", False)
        if isinstance(chosen, bool):
            return operands if chosen else []
        return operands[:chosen] if isinstance(chosen, int) else list(chosen)

    @cached_property
    def ulps(self) -> dict[str, float]:
        """The budgets that the spec gives for single dtypes."""
        general = ("ulp", "scale", "floor")
        return {dtype_name(key): ulp for key, ulp in self.op.budget.items() if key not in general}

    def pick(self, name: str, wanted: str) -> str:
        """The dtype that a parameter takes which is most like the wanted one."""
        accepted = self.accepted[name]
        if wanted in accepted or not accepted:
            return wanted
        return next((dtype for dtype in accepted if KIND[dtype] == KIND[wanted]), accepted[0])


def _per_member(root: Operator) -> Operator:
    """A root that is a Foreach form itself has its family and reference written for one member."""
    if not root.foreach:
        return root
    kinds = {"tensor_list": "tensor", "scalar_list": "scalar", "tensor": "scalar"}
    params = tuple(replace(param, kind=kinds.get(param.kind, param.kind)) for param in root.params)
    return replace(root, params=params)


def _preference(dtype: str) -> int:
    return _PREFERRED.index(dtype) if dtype in _PREFERRED else len(_PREFERRED)
