"""Operator headers, argument structs and entry points."""

from collections.abc import Mapping

from aclnn_py._spec.catalog import Catalog
from aclnn_py._spec.operators import Operator, Param, snake_case
from codegen.catalog_header import c_name

MODES = {"in": "ACCESS_READ", "out": "ACCESS_WRITE", "inout": "ACCESS_UPDATE"}
# For each kind of parameter: its type in a plan function, and its member of Argument.
RESOLVED = {
    "tensor": ("const Tensor *", "tensor"),
    "scalar": ("const Tensor *", "tensor"),
    "int_array": ("IntArray ", "ints"),
    "dtype": ("aclDataType ", "integer"),
    "integer": ("int64_t ", "integer"),
    "unsigned": ("uint64_t ", "integer"),
}


def _plan_name(root: Operator) -> str:
    return root.plan or snake_case(root.name)


def _args_type(root: Operator) -> str:
    return "".join(word.capitalize() for word in _plan_name(root).split("_")) + "Args"


def _public_header(include: str, operators: list[Operator]) -> str:
    guard = include.upper().replace("/", "_").replace(".", "_")
    extra = '#include "aclnn_shim/vector_types.h"\n' if include == "aclnn_shim/vector.h" else ""
    declarations = "".join(
        f"/* {op.summary} */\n"
        + "".join(f"ACL_FUNC_VISIBILITY {prototype};\n" for prototype in op.prototypes())
        + "\n"
        for op in operators
    )
    return (
        f'#ifndef {guard}\n#define {guard}\n\n#include "aclnn/aclnn_base.h"\n{extra}\n'
        f'#ifdef __cplusplus\nextern "C" {{\n#endif\n\n{declarations}'
        "#ifdef __cplusplus\n}\n#endif\n\n#endif\n"
    )


def _plan_declaration(root: Operator) -> str:
    fields = [
        ("Tensor *" if param.direction == "out" else RESOLVED[param.kind][0]) + param.name
        for param in root.params
    ]
    fields += [f"int64_t {name}" for name in root.constants]
    fields += ["const MapKernel *kernel"] if root.plan and root.kernel else []
    body = "".join(f"    {field};\n" for field in fields)
    return (
        f"\ntypedef struct {{\n{body}}} {_args_type(root)};\n"
        f"aclnnStatus plan_{_plan_name(root)}(Plan *plan, const {_args_type(root)} *args);\n"
    )


def _elementwise_plan(root: Operator) -> str:
    """An entry with a kernel and no plan function of its own."""
    inputs = [f"args->{param.name}" for param in root.params if param.direction == "in"]
    return f"""
aclnnStatus plan_{_plan_name(root)}(Plan *plan, const {_args_type(root)} *args)
{{
    const Map map = {{ISA_PICK({root.kernel}_kernel), {len(inputs)}, {{{", ".join(inputs)}}}}};
    return plan_elementwise(plan, &map, RESULT_{root.result.upper()}, args->{root.params[-1].name});
}}
"""


def _param_row(catalog: Catalog, param: Param) -> str:
    masks = [
        hex(sum(1 << catalog.dtypes[name].code for name in param.accepted(soc)))
        for soc in param.whitelist
    ]
    return (
        f'    {{"{param.name}", PARAM_{param.kind.upper()}, {MODES[param.direction]}, '
        f"{int(param.castable)}, {int(param.data_dependent)}, {{{', '.join(masks) or 0}}}}},\n"
    )


def _planner(catalog: Catalog, op: Operator, root: Operator) -> str:
    values = [f"arguments[{at}].{RESOLVED[param.kind][1]}" for at, param in enumerate(op.params)]
    lines = []
    if len(op.params) < len(root.params):  # in place
        lines += ["Tensor out = *arguments[0].tensor;", "out.is_output = true;"]
        values.append("&out")
    values += [str(value) for value in op.constants.values()]
    values += [f"ISA_PICK({op.kernel}_kernel)"] if op.plan and op.kernel else []
    lines.append(f"const {_args_type(root)} args = {{{', '.join(values)}}};")
    for quirk in catalog.quirks.values():
        if op.name in quirk.operators:
            lines.append(f"if (shim_settings()->quirks >> QUIRK_{c_name(quirk.name)} & 1U)")
            lines.append(f"    return quirk_{c_name(quirk.name).lower()}(plan, &args);")
    lines.append(f"return plan_{_plan_name(root)}(plan, &args);")
    body = "".join(f"    {line}\n" for line in lines)
    return f"static aclnnStatus {op.name}_plan(Plan *plan, const Argument *arguments)\n{{\n{body}}}"


def _entry_points(catalog: Catalog, op: Operator, root: Operator) -> str:
    given = ", ".join(
        f"{{.handle = {param.name}}}" if "*" in param.ctype else f"{{.integer = {param.name}}}"
        for param in op.params
    )
    first, second = op.prototypes()
    return f"""
{_planner(catalog, op, root)}

static const ParamSpec {op.name}_params[] = {{
{"".join(_param_row(catalog, param) for param in op.params)}}};
static const OperatorSpec {op.name}_spec = {{
    "{op.name}", "{op.symbol}", "{op.symbol}GetWorkspaceSize",
    {len(op.params)}, {op.name}_params, {op.name}_plan}};

{first}
{{
    return operator_plan(&{op.name}_spec, (Argument[]){{{given}}}, workspaceSize, executor);
}}

{second}
{{
    return operator_launch(&{op.name}_spec, workspace, workspaceSize, executor, stream);
}}
"""


def render(catalog: Catalog, operators: Mapping[str, Operator]) -> dict[str, str]:
    by_header: dict[str, list[Operator]] = {}
    for op in operators.values():
        by_header.setdefault(op.include, []).append(op)
    roots = [op for op in operators.values() if op.root == op.name]
    quirks = "".join(
        f"aclnnStatus quirk_{c_name(quirk.name).lower()}(Plan *plan, "
        f"const {_args_type(operators[operators[quirk.operators[0]].root])} *args);\n"
        for quirk in catalog.quirks.values()
    )
    kernels = sorted({op.kernel for op in operators.values() if op.kernel})
    return {
        **{f"include/{name}": _public_header(name, ops) for name, ops in by_header.items()},
        "private/plans.h": '#pragma once\n#include "aclnn_shim/vector_types.h"\n'
        + '#include "engine/map.h"\n#include "plan/plan.h"\n'
        + "".join(map(_plan_declaration, roots))
        + f"\n{quirks}",
        "private/operators.c": "".join(f'#include "{name}"\n' for name in by_header)
        + '#include "plan/elementwise.h"\n#include "plans.h"\n\n'
        + "".join(f"ISA_DECLARE(MapKernel, {kernel}_kernel);\n" for kernel in kernels)
        + "".join(_elementwise_plan(root) for root in roots if not root.plan)
        + "".join(_entry_points(catalog, op, operators[op.root]) for op in operators.values()),
    }
