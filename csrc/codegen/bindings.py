"""The Python side: the cffi module, the operator wrappers and their type stubs."""

import io
import keyword
import re
from collections.abc import Mapping

import cffi

from aclnn_py._spec.operators import Operator, Param, snake_case
from codegen.entry_points import functions_of

PYTHON_TYPES = {
    "tensor": "TensorLike",
    "scalar": "ScalarLike",
    "int_array": "Sequence[int]",
    "dtype": "DTypeLike",
    "integer": "int",
    "unsigned": "int",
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
    builder.cdef(declarations + "void free(void *pointer);")
    builder.set_source("_aclnn_native.ffi", None)
    source = io.StringIO()
    builder.emit_python_code(source)  # type: ignore[arg-type]  # cffi takes a file too
    return source.getvalue()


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
        params = "".join(f"{name}: Any, " for _, name in function.params)
        returns = (
            "Any" if "*" in function.returns else "float" if function.returns == "float" else "int"
        )
        lines.append(f"    def {function.name}(_lib, {params}/) -> {returns}: ...")
    return "\n".join(lines) + "\n"


def _python_name(param: Param) -> str:
    name = snake_case(param.name)
    return f"{name}_" if keyword.iskeyword(name) else name


def _signature(op: Operator, first_tensor: str = "") -> str:
    """Inputs in the order of the C signature, then the outputs by keyword. `first_tensor` asks
    for types, and gives the one that decides what is returned."""
    leader = next((p for p in op.params if p.direction == "inout"), op.params[0])
    inputs, outputs = [], []
    for param in op.params:
        kind = first_tensor if param is leader else PYTHON_TYPES[param.kind]
        text = _python_name(param) + (f": {kind}" if first_tensor else "")
        if param.direction == "out":
            outputs.append(text + (" | None = None" if first_tensor else "=None"))
        elif param.name in op.defaults:
            inputs.append(f"{text} = {op.defaults[param.name]!r}")
        else:
            inputs.append(text)
    return ", ".join(["_op", "/", *inputs, *(["*", *outputs] if outputs else [])])


def _with_stream(signature: str, stream: str) -> str:
    return f"{signature}, {stream}" if "*" in signature else f"{signature}, *, {stream}"


def _wrapper(op: Operator) -> str:
    names = "".join(f"{_python_name(param)}, " for param in op.params)
    params = tuple((_python_name(p), p.kind, p.direction, p.data_dependent) for p in op.params)
    return f'''

class _{op.name}(Operator):
    """{op.summary}"""

    def plan({_signature(op)}):
        return _op._plan(({names}))

    def __call__({_with_stream(_signature(op), "stream=None")}):
        return _op._call(({names}), stream)


{snake_case(op.name)} = _{op.name}("{op.symbol}", {params!r})
'''


def _wrapper_stub(op: Operator) -> str:
    stream = "stream: Stream | None = None"
    return f'''
class _{op.name}(Operator):
    """{op.summary}"""
    def plan({_signature(op, "TensorLike")}) -> Plan: ...
    @overload
    def __call__({_with_stream(_signature(op, "Tensor"), stream)}) -> Tensor: ...
    @overload
    def __call__({_with_stream(_signature(op, "ArrayLike"), stream)}) -> NDArray[Any]: ...

{snake_case(op.name)}: _{op.name}
'''


STUB_IMPORTS = """from collections.abc import Sequence
from typing import Any, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from aclnn_py._operator import Operator, Plan, ScalarLike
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
        "python/ops.py": "from aclnn_py._operator import Operator\n"
        + exported
        + "".join(map(_wrapper, operators.values())),
        "python/ops.pyi": STUB_IMPORTS + exported + "".join(map(_wrapper_stub, operators.values())),
    }
