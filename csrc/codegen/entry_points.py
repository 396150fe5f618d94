"""The exported functions of the hand-written headers. Each takes the lock and calls api_NAME."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

BASE_HEADERS = ("aclnn/acl_meta.h", "aclnn/aclnn_base.h", "aclnn_shim/tensor.h")


@dataclass(frozen=True)
class Function:
    returns: str
    name: str
    params: tuple[tuple[str, str], ...]  # type and name

    def prototype(self, prefix: str = "") -> str:
        params = ", ".join(f"{ctype} {name}" for ctype, name in self.params)
        return f"{self.returns} {prefix}{self.name}({params or 'void'})"


def functions_of(header: str) -> Iterator[Function]:
    pattern = r"^ACL_FUNC_VISIBILITY\s+([\w\s*]+?)\s*(\w+)\(([^)]*)\);"
    for returns, name, params in re.findall(pattern, header, re.MULTILINE):
        pairs = re.findall(r"\s*([^,]+?)\s*\b(\w+)\s*(?:,|$)", params)
        yield Function(returns, name, tuple(pairs))


def _entry_point(function: Function) -> str:
    arguments = ", ".join(name for _, name in function.params)
    return f"""
{function.prototype()}
{{
    Call call;
    shim_call_begin(&call, "{function.name}");
    {function.returns} result = api_{function.name}({arguments});
    shim_call_end(&call);
    return result;
}}
"""


def render(headers: Mapping[str, str]) -> dict[str, str]:
    files = {}
    for library in ("runtime", "base"):
        own = [name for name in headers if (name in BASE_HEADERS) == (library == "base")]
        functions = [function for name in own for function in functions_of(headers[name])]
        files[f"private/api_{library}.h"] = (
            "#pragma once\n"
            + "".join(f'#include "{name}"\n' for name in own)
            + "".join(f"{function.prototype('api_')};\n" for function in functions)
        )
        files[f"private/api_{library}.c"] = (
            f'#include "api_{library}.h"\n#include "runtime/call.h"\n'
            + "".join(map(_entry_point, functions))
        )
    return files
