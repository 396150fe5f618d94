"""The exported functions of catalog/functions.toml. Each takes the lock and calls api_NAME."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from aclnn_py._spec.catalog import SpecError

# The status with which a finding fails a call under strict, in each library.
LIBRARIES = {
    "ascendcl": "ACL_ERROR_INVALID_PARAM",
    "nnopbase": "ACLNN_ERR_PARAM_INVALID",
    "hccl": "HCCL_E_PARA",
}
LISTENED_TRAITS = ("submits", "waits", "owns", "allocates")
STATUS_TYPES = ("aclError", "aclnnStatus", "HcclResult")
NUMBER_TYPES = ("int", "size_t", "int32_t", "uint32_t", "int64_t", "uint64_t")


@dataclass(frozen=True)
class Function:
    returns: str
    name: str
    params: tuple[tuple[str, str], ...]  # type and name
    is_variadic: bool = False
    traits: frozenset[str] = frozenset()
    unsupported: str = ""

    def prototype(self, prefix: str = "") -> str:
        params = ", ".join(f"{ctype} {name}" for ctype, name in self.params)
        rest = ", ..." if self.is_variadic and not prefix else ""
        returns = "int" if prefix and self.returns == "HcclResult" else self.returns
        return f"{returns} {prefix}{self.name}({params or 'void'}{rest})"


def functions_of(header: str) -> Iterator[Function]:
    pattern = r"^ACL_FUNC_VISIBILITY\s+([\w\s*]+?)\s*(\w+)\(([^)]*)\);"
    for returns, name, params in re.findall(pattern, header, re.MULTILINE):
        pairs = re.findall(r"\s*([^,]+?)\s*\b(\w+)\s*(?:,|$)", params)
        yield Function(returns, name, tuple(pairs), params.endswith("..."))


class Types:
    """What the headers' type names stand for."""

    def __init__(self, text: str) -> None:
        self._pointers = set(re.findall(r"typedef \w+ \(?\*(\w+)", text))
        self._numbers = {*NUMBER_TYPES, *re.findall(r"typedef enum[^}]*} (\w+);", text)}

    def is_pointer(self, ctype: str) -> bool:
        return "*" in ctype or ctype in self._pointers

    def takes_result(self, ctype: str) -> bool:
        target = ctype.removesuffix("*").strip()
        is_simple = self.is_pointer(target) or target in self._numbers
        return target != ctype and "const" not in ctype and is_simple


def _traced(types: Types, ctype: str, name: str) -> str:
    """Adds one value to the line. A parameter that takes a result shows that, once there is one."""
    if types.takes_result(ctype):
        ctype, name = ctype.removesuffix("*").strip(), f"(outcome == 0 && {name} ? *{name} : 0)"
    if types.is_pointer(ctype):
        return f'shim_line_add("\\"0x%jx\\"", (uintmax_t)(uintptr_t){name});'
    if ctype in ("float", "double"):
        return f"shim_line_real({name});"
    if "uint" in ctype or "size_t" in ctype:
        return f'shim_line_add("%ju", (uintmax_t){name});'
    return f'shim_line_add("%jd", (intmax_t){name});'


def _trace(types: Types, function: Function) -> list[str]:
    shown = [*function.params, *[("void *", "result")] * types.is_pointer(function.returns)]
    members = [
        f'    shim_line_add("{"," * (at > 0)}\\"{name}\\":"); {_traced(types, ctype, name)}'
        for at, (ctype, name) in enumerate(shown)
    ]
    opening = ["if (call.is_traced) {", "    shim_trace_open(&call, outcome);"]
    return [*opening, *members, "    shim_trace_close();", "}"]


def _body(types: Types, function: Function) -> list[str]:
    call = f"api_{function.name}({', '.join(name for _, name in function.params)})"
    has_result = function.returns != "void"
    if "unlocked" in function.traits:
        return [f"{'return ' * has_result}{call};"]
    if function.unsupported:
        reason = f"aclnn-py has not built {function.unsupported}."
        call = f'shim_fail(RULE_FUNCTION_UNSUPPORTED, "{reason}")'
        call = call if function.returns in STATUS_TYPES else f"({call}, 0)"
    is_silent = "silent" in function.traits
    inject = f"shim_inject(INJECT_FUNCTION, {function.name}_function.name)"
    if function.returns in STATUS_TYPES:
        run = [
            f"int outcome = {0 if is_silent else inject};",
            f"outcome = outcome ? outcome : {call};",
            *["outcome = hccl_result(outcome);"] * (function.returns == "HcclResult"),
        ]
    elif types.is_pointer(function.returns) and not is_silent:
        run = [
            f"{function.returns} result = {inject} ? NULL : {call};",
            "const int outcome = result ? 0 : shim_recent_status();",
        ]
    else:
        run = [f"{f'{function.returns} result = ' * has_result}{call};", "const int outcome = 0;"]
    returned = "outcome" if function.returns in STATUS_TYPES else "result"
    return [
        *(f"(void){name};" for _, name in function.params),
        "Call call;",
        f"shim_call_begin(&call, &{function.name}_function, CALLER);",
        *run,
        *([] if is_silent else _trace(types, function)),
        "shim_call_end(&call, outcome);",
        *[f"return {returned};"] * has_result,
    ]


def _entry_point(types: Types, function: Function, strict_status: str) -> str:
    traits = [f"API_{trait.upper()}" for trait in LISTENED_TRAITS if trait in function.traits]
    row = f'{{"{function.name}", {" | ".join(traits) or 0}, {strict_status}}}'
    described = f"\nstatic const ApiFunction {function.name}_function = {row};"
    body = "".join(f"    {line}\n" for line in _body(types, function))
    return (
        described * ("unlocked" not in function.traits)
        + f"\nACL_FUNC_VISIBILITY {function.prototype()}\n{{\n{body}}}\n"
    )


def _described(name: str, row: Any, declared: Mapping[str, Function]) -> Function:
    """One that is unsupported reads no argument, and so needs no header."""
    if isinstance(row, dict):
        bare = Function(row.get("returns", "aclError"), name, ())
        return replace(declared.get(name, bare), unsupported=row["unsupported"])
    if name not in declared:
        raise SpecError(f"functions.toml has {name}, which no header declares.")
    if strangers := set(row.split()) - {*LISTENED_TRAITS, "silent", "unlocked"}:
        raise SpecError(f"functions.toml gives {name} the unknown trait {min(strangers)}.")
    return replace(declared[name], traits=frozenset(row.split()))


def _handles_header(handles: Mapping[str, Any]) -> str:
    kinds = "".join(f"    HANDLE_{row['kind'].upper()},\n" for row in handles.values())
    rows = ", ".join(f'{{"{name}", {int("pooled" in row)}}}' for name, row in handles.items())
    return (
        f"#pragma once\ntypedef enum {{\n{kinds}    HANDLE_KIND_COUNT,\n}} HandleKind;\n"
        f"#define HANDLE_ROWS {rows}\n"
    )


def render(table: Mapping[str, Any], headers: Mapping[str, str]) -> dict[str, str]:
    text = "\n".join(headers.values())
    types, declared = Types(text), {function.name: function for function in functions_of(text)}
    if missing := declared.keys() - {name for library in LIBRARIES for name in table[library]}:
        raise SpecError(f"functions.toml lacks {min(missing)}.")
    files = {"private/handles.h": _handles_header(table["handles"])}
    for library, strict_status in LIBRARIES.items():
        functions = [_described(name, row, declared) for name, row in table[library].items()]
        files[f"private/api_{library}.h"] = (
            "#pragma once\n"
            + "".join(f'#include "{name}"\n' for name in headers)
            + "".join(f"{each.prototype('api_')};\n" for each in functions if not each.unsupported)
        )
        files[f"private/api_{library}.c"] = (
            f'#include "api_{library}.h"\n#include "runtime/inject.h"\n'
            + '#include "runtime/trace.h"\n'
            + '#include "hccl/result.h"\n' * (library == "hccl")
            + "".join(_entry_point(types, function, strict_status) for function in functions)
        )
    return files
