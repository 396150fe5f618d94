"""The Python side: the cffi module, the operator wrappers and their type stubs."""

import io
import keyword
import re
from collections.abc import Mapping
from contextlib import redirect_stdout

import cffi

from aclnn_py._spec.operators import TENSOR_KINDS, Operator, Param, snake_case
from codegen.entry_points import functions_of

PYTHON_TYPES = {
    "tensor": "TensorLike",
    "scalar": "ScalarLike",
    "tensor_list": "Sequence[TensorLike]",
    "scalar_list": "Sequence[ScalarLike]",
    "int_array": "Sequence[int]",
    "float_array": "Sequence[float]",
    "bool_array": "Sequence[bool]",
    "string": "str",
    "dtype": "DTypeLike",
    "integer": "int",
    "unsigned": "int",
    "boolean": "bool",
    "real": "float",
}
INTEGER_LIMITS = {
    "int64_t": "INT64_MIN, INT64_MAX",
    "uint64_t": "0, INT64_MAX",
    **dict.fromkeys(["int", "int32_t"], "INT32_MIN, INT32_MAX"),
}


def _in_include_order(headers: Mapping[str, str]) -> list[str]:
    ordered: list[str] = []

    def visit(name: str) -> None:
        for included in re.findall(r'#include "(.+)"', headers[name]):
            visit(included)
        if name not in ordered:
            ordered.append(name)

    for name in headers:
        visit(name)
    return ordered


def _declarations(headers: Mapping[str, str], operators: Mapping[str, Operator]) -> str:
    text = "\n".join(headers[name] for name in _in_include_order(headers))
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    text = re.sub(r"^#(?!define \w+ \d+$).*", "", text, flags=re.MULTILINE)
    text = re.sub(r"static const \w+ (\w+) = (\d+);", r"#define \1 \2", text)
    prototypes = [prototype for op in operators.values() for prototype in op.prototypes()]
    return text.replace("ACL_FUNC_VISIBILITY", "") + "".join(f"{p};\n" for p in prototypes)


def _ffi_module(declarations: str) -> str:
    builder = cffi.FFI()
    builder.cdef(declarations)
    builder.set_source("_aclnn_native.ffi", None)
    source = io.StringIO()
    with redirect_stdout(io.StringIO()):  # where it says that it is generating
        builder.emit_python_code(source)  # type: ignore[arg-type]  # cffi takes a file too
    return source.getvalue()


def _escaped(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def _library_stub(
    headers: Mapping[str, str], declarations: str, ops: Mapping[str, Operator]
) -> str:
    constants = re.findall(r"(?:^#define |^    )([A-Z][A-Z0-9_]+) (?:= )?-?\d", declarations, re.M)
    lines = ["from typing import Any", "", "class Library:"]
    lines += [f"    {name}: int" for name in constants]
    prototypes = "\n".join(
        f"ACL_FUNC_VISIBILITY {p};" for op in ops.values() for p in op.prototypes()
    )
    for function in functions_of("\n".join([*headers.values(), prototypes])):
        params = "".join(f"{_escaped(name)}: Any, " for _, name in function.params)
        returns = (
            "Any" if "*" in function.returns else "float" if function.returns == "float" else "int"
        )
        lines.append(f"    def {function.name}(_lib, {params}/) -> {returns}: ...")
    return "\n".join(lines) + "\n"


def _python_name(param: Param) -> str:
    return _escaped(snake_case(param.name))


def _leader(op: Operator) -> Param | None:
    """The argument that decides whether a call returns Tensors or arrays."""
    given = [p for p in op.params if p.kind in TENSOR_KINDS and p.direction != "out"]
    return next((p for p in given if p.direction == "inout"), given[0] if given else None)


def _signature(op: Operator, leader_type: str = "") -> str:
    """Inputs in the order of the C signature, then the outputs by keyword. `leader_type` asks for
    types."""
    by_position: list[str] = []
    by_keyword: list[str] = []
    for param in op.params:
        optional = param.optional or param.direction == "out"
        kind = PYTHON_TYPES[param.kind] + (" | None" if optional else "")
        if param is _leader(op):
            kind = kind.replace("TensorLike", leader_type)
        text = _python_name(param) + (f": {kind}" if leader_type else "")
        if optional or param.name in op.defaults:
            text += f" = {op.defaults.get(param.name)!r}"
        if param.direction == "out":
            by_keyword.append(text)
            continue
        if "=" not in text:  # a default is of no use before an argument that must be given
            by_position = [earlier.partition(" = ")[0] for earlier in by_position]
        by_position.append(text)
    return ", ".join(["_op", "/", *by_position, *(["*", *by_keyword] if by_keyword else [])])


def _with_stream(signature: str, stream: str) -> str:
    return f"{signature}, {stream}" if "*" in signature else f"{signature}, *, {stream}"


def _wrapper(index: int, op: Operator) -> str:
    def argument(param: Param) -> str:
        name = _python_name(param)
        if (param.kind, param.direction) != ("tensor_list", "out"):
            return name
        first = next(_python_name(p) for p in op.params if p.kind == "tensor_list")
        return f"[None] * ({op.out_count or f'len({first})'}) if {name} is None else {name}"

    arguments = "".join(f"{argument(param)}, " for param in op.params)
    return f'''

class _{op.name}(Operator):
    {op.summary!r}

    def plan({_signature(op)}):
        return _Plan({index}, ({arguments}))

    def __call__({_with_stream(_signature(op), "stream=None")}):
        return _both_phases({index}, ({arguments}), stream)


{snake_case(op.name)} = _{op.name}("{op.symbol}")
'''


def _param_row(param: Param) -> str:
    ctype = param.ctype.removeprefix("const ")
    limits = INTEGER_LIMITS.get(ctype, "0, INT8_MAX")
    return (
        f'{{"{_python_name(param)}", "{ctype}", KIND_{param.kind.upper()}, '
        f"DIRECTION_{param.direction.upper()}, {int(param.data_dependent)}, {limits}}}"
    )


def _table_entry(op: Operator) -> tuple[str, str]:
    """What the operator's row needs, and the row."""
    members = [
        "pointer" if "*" in p.ctype else "real" if p.kind == "real" else "integer"
        for p in op.params
    ]
    values = "".join(f"values[{at}].{member}, " for at, member in enumerate(members))
    leader = _leader(op)
    return (
        f"""
static const Param {op.name}_params[] = {{{", ".join(map(_param_row, op.params))}}};
static aclnnStatus {op.name}_plan(const Value *values, uint64_t *size, aclOpExecutor **executor)
{{
    return {op.symbol}GetWorkspaceSize({values}size, executor);
}}
""",
        f'    {{"{op.symbol}", {op.name}_plan, {op.symbol}, {op.name}_params, {len(op.params)}, '
        f"{op.params.index(leader) if leader else -1}}},\n",
    )


def _operator_table(operators: list[Operator]) -> str:
    """For the extension module. A wrapper names its operator by its place here."""
    definitions, rows = zip(*map(_table_entry, operators), strict=True)
    includes = ["python/operators.h", *sorted({op.include for op in operators})]
    return (
        "".join(f'#include "{name}"\n' for name in includes)
        + "".join(definitions)
        + f"\nconst Operator OPERATORS[] = {{\n{''.join(rows)}}};\n"
        + "const int OPERATOR_COUNT = COUNT_OF(OPERATORS);\n"
    )


def _returned(op: Operator, member: str) -> str:
    written = [p for p in op.params if p.direction != "in"]
    types = [f"list[{member}]" if p.kind == "tensor_list" else member for p in written]
    return types[0] if len(types) == 1 else f"tuple[{', '.join(types)}]"


def _wrapper_stub(op: Operator) -> str:
    def call(leader_type: str, member: str) -> str:
        signature = _with_stream(_signature(op, leader_type), "stream: Stream | None = None")
        return f"    def __call__({signature}) -> {_returned(op, member)}: ...\n"

    calls = [call("Tensor", "Tensor"), call("ArrayLike", "NDArray[Any]")]
    return (
        f"\nclass _{op.name}(Operator):\n    {op.summary!r}\n"
        f"    def plan({_signature(op, 'TensorLike')}) -> Plan[{_returned(op, 'Tensor')}]: ...\n"
        + ("".join(f"    @overload\n{text}" for text in calls) if _leader(op) else calls[1])
        + f"\n{snake_case(op.name)}: _{op.name}\n"
    )


IMPORTS = """from numpy import shape as _shape

from aclnn_py import _tensor  # connects the extension
from aclnn_py._native import calls as _calls
from aclnn_py._operator import Operator, Plan as _Plan

_both_phases = _calls.both_phases
"""
STUB_IMPORTS = """from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from aclnn_py._arguments import ScalarLike
from aclnn_py._operator import Operator, Plan
from aclnn_py._runtime import Stream
from aclnn_py._tensor import Tensor, TensorLike
"""


def render(headers: Mapping[str, str], operators: Mapping[str, Operator]) -> dict[str, str]:
    declarations = _declarations(headers, operators)
    exported = f"\n__all__ = {sorted(map(snake_case, operators))!r}\n"
    return {
        "python/__init__.py": '"""What the build made for aclnn_py. Private."""\n',
        "python/py.typed": "",
        "python/ffi.py": _ffi_module(declarations),
        "python/ffi.pyi": "from typing import Any\n\nffi: Any\n",
        "python/library.pyi": _library_stub(headers, declarations, operators),
        "python/ops.py": IMPORTS
        + exported
        + "".join(_wrapper(index, op) for index, op in enumerate(operators.values())),
        "private/operator_table.c": _operator_table(list(operators.values())),
        "python/ops.pyi": STUB_IMPORTS + exported + "".join(map(_wrapper_stub, operators.values())),
    }
