"""The table of legacy operator types, and a planner for each."""

import re
from collections.abc import Iterator, Mapping

from aclnn_py._spec.catalog import Catalog, SpecError
from aclnn_py._spec.legacy import LegacyParam, LegacyType, legacy_types
from aclnn_py._spec.operators import Operator, Param
from aclnn_py._spec.whitelist import dtype_names
from codegen.operator_code import RESOLVED

KINDS = {
    **dict.fromkeys(["tensor", "updated", "unused"], "tensor"),
    "list": "tensor_list",
    "scalar": "scalar",
    "ints": "int_array",
    "int": "integer",
    "bool": "boolean",
    "real": "real",
    "string": "string",
}


def _is_choice(param: LegacyParam) -> bool:
    return param.kind == "string" and bool(param.built)


def _is_passed(param: LegacyParam) -> bool:
    return param.kind != "unused" and len(param.built) != 1


def _field(param: LegacyParam) -> str:
    if param.source == "output":
        return f"Tensor *{param.name}"
    return RESOLVED["integer" if _is_choice(param) else KINDS[param.kind]][0] + param.name


def _args_type(row: LegacyType) -> str:
    return f"Legacy{row.plan.title().replace('_', '')}Args"


def _declaration(row: LegacyType) -> str:
    fields = "".join(f"    {_field(param)};\n" for param in row.params if _is_passed(param))
    fields += "".join(f"    int {name};\n" for name in row.constants)
    return (
        f"\ntypedef struct {{\n{fields}}} {_args_type(row)};\n"
        f"aclnnStatus plan_legacy_{row.plan}(Plan *plan, const {_args_type(row)} *args);\n"
    )


def _value(row: LegacyType, param: LegacyParam) -> str:
    at = row.params.index(param)
    if _is_choice(param):
        return f"choice{at}"
    return f"arguments[{at}].{RESOLVED[KINDS[param.kind]][1]}"


def _checks(row: LegacyType) -> Iterator[str]:
    for at, param in enumerate(row.params):
        value = _value(row, param)
        if _is_choice(param):
            choices = "".join(f'"{choice}", ' for choice in param.built)
            given = f"arguments[{at}].string, (const char *const[]){{{choices}NULL}}"
            yield f'int64_t {value}; TRY(legacy_choose("{param.name}", {given}, &{value}));'
        elif param.built:
            yield f'TRY(legacy_require("{param.name}", (double){value}, {param.default}));'


def _callee_argument(row: LegacyType, wanted: Param, word: str, lines: list[str]) -> str:
    """A word is a parameter, `NAME.dtype`, scratch or a literal. What it needs joins `lines`."""
    name, _, member = word.partition(".")
    param = next((param for param in row.params if param.name == name), None)
    value = _value(row, param) + f"->{member}" * bool(member) if param else word
    if word == "scratch":
        return "TENSOR(&OPEN_SCRATCH)"
    if wanted.kind in ("scalar", "tensor") and (not param or param.source == "attribute"):
        is_whole = not param and word.isdecimal()
        dtype, ctype = ("ACL_INT64", "int64_t") if is_whole else ("ACL_DOUBLE", "double")
        scalar = f'plan, "{wanted.name}", {dtype}, &({ctype}){{{value}}}, &{wanted.name}'
        lines.append(f"Tensor {wanted.name}; TRY(plan_scalar({scalar}));")
        return f"TENSOR(&{wanted.name})"
    if param and (wanted.kind, param.kind) == ("integer", "ints"):
        lines.append(f'TRY(legacy_require_single("{name}", {value}));')
        value += ".values[0]"
    return f"{{.{RESOLVED[wanted.kind][1]} = {value}}}"


def _call(row: LegacyType, operators: Mapping[str, Operator]) -> list[str]:
    name, *words = re.findall(r"[\w.-]+", row.call)
    if name not in operators or len(words) != len(operators[name].params):
        raise SpecError(f"The legacy type {row.name} calls {row.call}, which fits no operator.")
    lines: list[str] = []
    pairs = zip(operators[name].params, words, strict=True)
    arguments = ", ".join(_callee_argument(row, wanted, word, lines) for wanted, word in pairs)
    return [*lines, f'return CALL(plan, "{name}", {arguments});']


def _planner(row: LegacyType, operators: Mapping[str, Operator]) -> str:
    lines = [*_checks(row), "TRY(legacy_stage_constants(plan, arguments));"]
    if row.plan:
        values = ", ".join(f".{p.name} = {_value(row, p)}" for p in row.params if _is_passed(p))
        values += "".join(f", .{name} = {value}" for name, value in row.constants.items())
        lines.append(f"return plan_legacy_{row.plan}(plan, &({_args_type(row)}){{{values}}});")
    else:
        lines += _call(row, operators)
    body = "".join(f"    {line}\n" for line in lines)
    return (
        f"static aclnnStatus {row.name}_plan(Plan *plan, const Argument *arguments)\n{{\n{body}}}\n"
    )


def _whitelist(catalog: Catalog, words: str) -> str:
    """As in an operator's spec, BFLOAT16 follows FLOAT16 on the SoCs that have it."""
    masks = []
    for soc in catalog.socs.values():
        if words == "any":
            names = {dtype.name for dtype in catalog.dtypes.values() if dtype.size}
        else:
            names = set(dtype_names(catalog, words) or catalog.computed_dtypes) - {"BFLOAT16"}
            names |= {"BFLOAT16"} if soc.bfloat16 and "FLOAT16" in names else set()
        masks.append(hex(sum(1 << catalog.dtypes[name].code for name in names)))
    return ", ".join(masks)


def _param_spec(param: LegacyParam, whitelist: str) -> str:
    mode = "WRITE" if param.source == "output" else "UPDATE" if param.kind == "updated" else "READ"
    return (
        f'    {{.name = "{param.name}", .kind = PARAM_{KINDS[param.kind].upper()}, '
        f".mode = ACCESS_{mode}, .is_same_count = {int(param.source == 'output')}, "
        f".is_optional = {int(not param.is_required or param.kind == 'unused')}, "
        f".dtypes = {{{whitelist}}}}},\n"
    )


def _fallback(param: LegacyParam) -> str:
    if not param.default:
        return "{0}"
    if param.kind == "ints":
        return f"INTS(((const int64_t[]){{{param.default}}}), {len(param.default.split(','))})"
    literal = f'"{param.default}"' if param.kind == "string" else param.default
    return f"{{.{RESOLVED[KINDS[param.kind]][1]} = {literal}}}"


def _definitions(catalog: Catalog, row: LegacyType, operators: Mapping[str, Operator]) -> str:
    whitelist = _whitelist(catalog, row.dtypes)
    specs = "".join(_param_spec(param, whitelist) for param in row.params)
    sources = "".join(
        f"    {{FROM_{p.source.upper()}, {int(p.kind == 'unused')}, {int(p.is_required)}, "
        f"{_fallback(p)}}},\n"
        for p in row.params
    )
    return (
        f"\n{_planner(row, operators)}static const ParamSpec {row.name}_params[] = {{\n{specs}}};\n"
        f"static const LegacyParam {row.name}_sources[] = {{\n{sources}}};\n"
    )


def _table_row(row: LegacyType) -> str:
    return (
        f'    {{{{.name = "{row.name}", .phase2 = PHASE("aclopCompileAndExecute({row.name})"), '
        f".param_count = {len(row.params)}, .params = {row.name}_params, "
        f".planner = {row.name}_plan, .owns_workspace = true}}, {row.name}_sources}},\n"
    )


def render(catalog: Catalog, operators: Mapping[str, Operator]) -> dict[str, str]:
    rows = legacy_types(catalog).values()
    # Rows that share a plan function leave out some parameters of the longest.
    by_length = sorted(rows, key=lambda row: sum(map(_is_passed, row.params)))
    plans = {row.plan: row for row in by_length if row.plan}
    return {
        "private/legacy_types.h": '#pragma once\n#include "plan/plan.h"\n'
        + "".join(map(_declaration, plans.values())),
        "private/legacy_types.c": '#include "legacy_types.h"\n#include "ops/legacy/type.h"\n'
        + "".join(_definitions(catalog, row, operators) for row in rows)
        + f"\nconst LegacyType legacy_types[] = {{\n{''.join(map(_table_row, rows))}}};\n"
        + "const int legacy_type_count = COUNT_OF(legacy_types);\n",
    }
