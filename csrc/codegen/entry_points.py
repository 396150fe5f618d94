"""The exported functions of the hand-written headers. Each takes the lock and calls api_NAME."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

BASE_HEADERS = ("aclnn/acl_meta.h", "aclnn/aclnn_base.h", "aclnn_shim/tensor.h")
POINTER_TYPES = (
    *("aclrtStream", "aclrtEvent", "aclrtContext", "aclrtDrvMemHandle", "aclmdlRI"),
    *("aclrtCallback", "aclrtHostFunc"),
)
RESULTS = (
    *("size_t", "int32_t", "uint32_t", "int64_t", "uint64_t"),
    *("aclrtStreamStatus", "aclrtEventStatus", "aclrtEventRecordedStatus"),
)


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


def _is_pointer(ctype: str) -> bool:
    return "*" in ctype or ctype in POINTER_TYPES


def _traced(ctype: str, name: str) -> tuple[str, str]:
    """A format and a value. A parameter that takes a result shows that, once there is one."""
    target = ctype.removesuffix("*").strip()
    if target != ctype and "const" not in ctype and (_is_pointer(target) or target in RESULTS):
        ctype, name = target, f"(outcome == 0 ? *{name} : 0)"
    if _is_pointer(ctype):
        return '\\"0x%jx\\"', f"(uintmax_t)(uintptr_t){name}"
    if "uint" in ctype or "size_t" in ctype:
        return "%ju", f"(uintmax_t){name}"
    return "%jd", f"(intmax_t){name}"


def _trace(function: Function) -> str:
    shown = list(function.params)
    if "*" in function.returns:
        shown.append(("void *", "result"))
    traced = {name: _traced(ctype, name) for ctype, name in shown}
    formats = ",".join(f'\\"{name}\\":{form}' for name, (form, _) in traced.items())
    values = ", ".join(value for _, value in traced.values())
    status = "result ? 0 : shim_recent_status()" if "*" in function.returns else "result"
    return f"""
    if (call.is_traced) {{
        const int outcome = {status};
        shim_trace_open(&call, outcome);
        {f'shim_line_add("{formats}", {values});' if shown else ""}
        shim_trace_close();
    }}"""


def _entry_point(function: Function) -> str:
    """Our extensions, and functions that cannot fail, are neither traced nor made to fail."""
    can_fail = function.returns.startswith("acl") and function.returns != "aclFloat16"
    is_observed = can_fail and not function.name.startswith("aclshim")
    body = f"api_{function.name}({', '.join(name for _, name in function.params)})"
    inject = f'shim_inject(INJECT_FUNCTION, "{function.name}")'
    if not is_observed:
        body = f"{function.returns} result = {body};"
    elif "*" in function.returns:
        body = f"{function.returns} result = {inject} ? NULL : {body};"
    else:
        body = f"int result = {inject};\n    result = result ? result : {body};"
    return f"""
{function.prototype()}
{{
    Call call;
    shim_call_begin(&call, "{function.name}", CALLER);
    {body}{_trace(function) if is_observed else ""}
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
            f'#include "api_{library}.h"\n#include "runtime/inject.h"\n'
            + '#include "runtime/trace.h"\n'
            + "".join(map(_entry_point, functions))
        )
    return files
