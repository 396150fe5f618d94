"""The functions of pyACL that follow from a prototype: inputs are the arguments, and the result is
the outputs and then the status. csrc/home/pyacl has the rest."""

import keyword
import re
from collections.abc import Mapping
from typing import Any

from aclnn_py._spec.operators import snake_case
from codegen.entry_points import Function, functions_of

# The functions of the package itself. All other aclrt functions go to acl.rt.
TOP_LEVEL = {
    "aclFinalize": "finalize",
    "aclrtGetVersion": "get_version",
    "aclrtGetSocName": "get_soc_name",
    "aclGetRecentErrMsg": "get_recent_err_msg",
    "aclDataTypeSize": "data_type_size",
}
IRREGULAR = {
    "aclrtSetCurrentContext": "set_context",
    "aclrtGetCurrentContext": "get_context",
    "aclrtUnSubscribeReport": "unsubscribe_report",
    "aclrtMemcpy2d": "memcpy2d",
    "aclrtMemcpy2dAsync": "memcpy2d_async",
}
CTYPES = {
    "aclError": "c_int",
    "int": "c_int",
    "float": "c_float",
    "size_t": "c_size_t",
    "void *": "c_void_p",
    "const void *": "c_void_p",
    **{f"{u}int{bits}_t": f"c_{u}int{bits}" for u in ("", "u") for bits in (32, 64)},
}
IMPORTS = "import ctypes\n\nfrom acl._library import bind, checked\n"


def _ctypes_of(text: str) -> dict[str, str]:
    enums = re.findall(r"typedef enum[^}]*} (\w+);", text)
    handles = re.findall(r"typedef void \*(\w+);", text)
    return CTYPES | dict.fromkeys(enums, "c_int") | dict.fromkeys(handles, "c_void_p")


def _wrapper(function: Function, name: str, ctypes: Mapping[str, str]) -> str | None:
    """None for a function that takes a structure, an array or a callback."""
    returns = "c_char_p" if function.returns == "const char *" else ctypes.get(function.returns)
    if not returns:
        return None
    inputs, outputs, arguments, lines = [], [], [], []
    for ctype, c_name in function.params:
        param = snake_case(c_name) + "_" * keyword.iskeyword(c_name)
        if kind := ctypes.get(ctype):
            inputs.append(param)
            arguments.append(f'checked("{param}", {param}, ctypes.{kind})')
        elif kind := ctypes.get(ctype.removesuffix("*").strip()):
            lines.append(f"{param} = ctypes.{kind}()")
            outputs.append(f"{param}.value" + " or 0" * (kind == "c_void_p"))
            arguments.append(f"ctypes.byref({param})")
        else:
            return None
    lines.append(f"_result = _{function.name}({', '.join(arguments)})")
    result = '_result and _result.decode(errors="replace")' if returns == "c_char_p" else "_result"
    lines.append(f"return {', '.join([*outputs, result])}")
    return (
        f'\n\n_{function.name} = bind("{function.name}", ctypes.{returns})\n\n\n'
        f'def {name}({", ".join(inputs)}):\n    """{function.prototype()}"""\n'
        + "".join(f"    {line}\n" for line in lines)
    )


def _module(names: Mapping[str, str], text: str) -> str:
    ctypes = _ctypes_of(text)
    wrappers = {
        name: wrapper
        for function in functions_of(text)
        if (name := names.get(function.name)) and (wrapper := _wrapper(function, name, ctypes))
    }
    return f"{IMPORTS}\n__all__ = {sorted(wrappers)!r}\n{''.join(wrappers.values())}"


def render(table: Mapping[str, Any], headers: Mapping[str, str]) -> dict[str, str]:
    text = "\n".join(headers.values())
    runtime = {
        name: IRREGULAR.get(name) or snake_case(name.removeprefix("aclrt"))
        for name, traits in table["ascendcl"].items()
        if name.startswith("aclrt") and name not in TOP_LEVEL and "unsupported" not in traits
    }
    return {
        "pyacl/_generated.py": _module(TOP_LEVEL, text),
        "pyacl/_generated_rt.py": _module(runtime, text),
    }
