"""What an operator's OpDef says. The built library carries it, for `aclnn check`."""

import json
import mmap
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aclnn_py._spec.catalog import SpecError, installed_catalog, require_version
from aclnn_py._spec.operators import Operator, Param, snake_case
from aclnn_py._spec.whitelist import Verdict

MARK, VERSION = "aclnn-built-operators", 1
MAX_PARAMETERS = 63  # a step has 64 tensors, and one is the workspace
_CTYPES = {
    "integer": "int64_t",
    "boolean": "bool",
    "real": "double",
    "string": "const char *",
    "int_array": "const aclIntArray *",
    "float_array": "const aclFloatArray *",
}
_KEYWORDS = (
    "auto bool break case char class const default delete do double else enum executor export "
    "float for if inline int long new operator or private public register return short signed "
    "static switch template this union unsigned using void while workspaceSize"
)


@dataclass(frozen=True)
class TensorDef:
    name: str
    option: str  # required, optional or dynamic
    dtypes: list[int]
    formats: list[int]

    def dtype(self, combination: int) -> str:
        names = {dtype.code: dtype.name for dtype in installed_catalog().dtypes.values()}
        return names[self.dtypes[combination]]


@dataclass(frozen=True)
class AttributeDef:
    name: str
    option: str
    kind: str
    numbers: list[int | str]  # its default: integers, or floats as text
    text: str

    @property
    def default(self) -> Any:
        """None if it has none."""
        if self.kind == "string":
            return self.text or None
        numbers = [float(each) if isinstance(each, str) else each for each in self.numbers]
        return (numbers if self.kind.endswith("_array") else numbers[0]) if numbers else None


def parameter_name(name: str) -> str:
    return f"{name}_" if name in _KEYWORDS.split() else name


@dataclass(frozen=True)
class Definition:
    name: str
    inputs: list[TensorDef]
    outputs: list[TensorDef]
    attributes: list[AttributeDef]
    chips: list[str]
    has_tiling: bool
    structs: Mapping[str, Any]  # by the name that each is registered for

    @property
    def tensors(self) -> list[TensorDef]:
        return self.inputs + self.outputs

    @property
    def combinations(self) -> list[dict[str, str]]:
        """Each gives the dtype of every tensor parameter."""
        return [
            {parameter_name(tensor.name): tensor.dtype(at) for tensor in self.tensors}
            for at in range(len(self.outputs[0].dtypes))
        ]

    def _tensor(self, tensor: TensorDef, direction: str) -> Param:
        verdicts = {tensor.dtype(at): Verdict("accepted") for at in range(len(tensor.dtypes))}
        whitelist = dict.fromkeys(installed_catalog().socs, verdicts)
        ctype = "aclTensor *" if direction == "inout" else "const aclTensor *"
        flags = tensor.option == "optional", False, False, False, False
        return Param(parameter_name(tensor.name), ctype, "tensor", direction, *flags, whitelist)

    @cached_property
    def operator(self) -> Operator:
        """The inputs, the attributes, and then the outputs that are not inputs too."""
        both = {each.name for each in self.inputs} & {each.name for each in self.outputs}
        params = [self._tensor(t, "inout" if t.name in both else "in") for t in self.inputs]
        for each in self.attributes:
            ctype = _CTYPES[each.kind]
            flags = each.option == "optional" and "*" in ctype, False, False, False, False
            params.append(Param(parameter_name(each.name), ctype, each.kind, "in", *flags))
        params += [self._tensor(each, "out") for each in self.outputs if each.name not in both]
        return Operator(
            name=self.name,
            summary="",
            header=f"aclnn_{snake_case(self.name)}.h",
            family=snake_case(self.name),
            params=tuple(params),
            root=self.name,
            folder="",
            arguments=tuple(param.name for param in params),
        )

    def _mistake(self) -> str:
        names = [each.name for each in self.tensors] + [each.name for each in self.attributes]
        if not self.outputs or not self.has_tiling:
            return f"has no {'tiling function' if self.outputs else 'Output'}"
        if len(names) > MAX_PARAMETERS:
            return f"has {len(names)} parameters, and the limit is {MAX_PARAMETERS}"
        for name in names:
            if not re.fullmatch(r"[A-Za-z_]\w{0,90}", name, re.ASCII):
                return f"has the parameter {name!r}, which is no name in C"
        for each in self.attributes:
            if not each.kind or names.count(each.name) > 1:
                lacking = "name of its own" if each.kind else "type"
                return f"gives the attribute {each.name} no {lacking}"
        first = self.tensors[0]
        for tensor in self.tensors:
            if tensor.option == "dynamic":
                return (
                    f"makes {tensor.name} DYNAMIC, and aclnn-py has no lists of tensors in kernels"
                )
            if not tensor.dtypes or -1 in tensor.dtypes:
                return f"gives {tensor.name} no DataType"
            if len(tensor.dtypes) != len(first.dtypes):
                return (
                    f"lists {len(first.dtypes)} dtypes for {first.name} and {len(tensor.dtypes)} "
                    f"for {tensor.name}. The lists must be equally long"
                )
        return ""

    def require_valid(self) -> None:
        if mistake := self._mistake():
            raise SpecError(f"The definition of {self.name} {mistake}.")


def parse_definitions(text: str) -> list[Definition]:
    return [
        Definition(
            **entry
            | {side: [TensorDef(**each) for each in entry[side]] for side in ("inputs", "outputs")}
            | {"attributes": [AttributeDef(**each) for each in entry["attributes"]]}
        )
        for entry in json.loads(text, strict=False)
    ]


def definitions_in(library: Path) -> list[Definition]:
    """Empty if `aclnn build` did not make it. The library is read, and none of its code runs."""
    if not library.stat().st_size:
        return []
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        start = image.find(f"{MARK} ".encode())
        if start < 0:
            return []
        record = image[start + len(MARK) + 1 : image.find(b"\0", start)]
    version, _, text = record.decode(errors="replace").partition(" ")
    require_version(library, version, VERSION)
    try:
        return parse_definitions(text)
    except (ValueError, TypeError, KeyError):
        raise SpecError(f"{library} is damaged. Build it again.") from None
