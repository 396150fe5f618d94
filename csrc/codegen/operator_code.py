"""Operator headers, argument structs and entry points."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from aclnn_py._spec.catalog import Catalog, Quirk, SpecError
from aclnn_py._spec.operators import FLAGS, Operator, Param, Source, snake_case
from codegen import known_failures, whitelist_code
from codegen.catalog_header import c_name

MODES = {"in": "ACCESS_READ", "out": "ACCESS_WRITE", "inout": "ACCESS_UPDATE"}
# For each kind of parameter: its type in a plan function, and its member of Argument.
RESOLVED = {
    "tensor": ("const Tensor *", "tensor"),
    "scalar": ("const Tensor *", "tensor"),
    "tensor_list": ("TensorList ", "list"),
    "scalar_list": ("TensorList ", "list"),
    "int_array": ("IntArray ", "ints"),
    "float_array": ("FloatArray ", "floats"),
    "bool_array": ("BoolArray ", "bools"),
    "string": ("const char *", "string"),
    "dtype": ("aclDataType ", "integer"),
    "integer": ("int64_t ", "integer"),
    "unsigned": ("uint64_t ", "integer"),
    "boolean": ("bool ", "integer"),
    "real": ("double ", "real"),
}


def _plan_name(root: Operator) -> str:
    return root.plan or snake_case(root.name)


def _args_type(root: Operator) -> str:
    return "".join(word.capitalize() for word in _plan_name(root).split("_")) + "Args"


def _as_planned(root: Operator) -> Operator:
    """The plan function of a foreach root sees one member of each list."""
    if not root.foreach:
        return root
    members = tuple(replace(p, kind=p.kind.removesuffix("_list")) for p in root.params)
    return replace(root, params=members)


def _quirk_root(quirk: Quirk, operators: Mapping[str, Operator]) -> str | None:
    """The root that all its operators share. Without one, a quirk wraps whole planners."""
    roots = {operators[name].root if name in operators else None for name in quirk.operators}
    return roots.pop() if len(roots) == 1 else None


def _quirk_hook(quirk: Quirk, arguments: str) -> list[str]:
    return [
        f"if (shim_settings()->quirks >> QUIRK_{c_name(quirk.name)} & 1U)",
        f"    return quirk_{c_name(quirk.name).lower()}(plan, {arguments});",
    ]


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
        ("Tensor *" if (p.kind, p.direction) == ("tensor", "out") else RESOLVED[p.kind][0]) + p.name
        for p in root.params
    ]
    fields += [f"int64_t {name}" for name in root.constants]
    fields += ["const MapKernel *kernel"] if root.plan and root.kernel else []
    body = "".join(f"    {field};\n" for field in fields)
    return (
        f"\ntypedef struct {{\n{body}}} {_args_type(root)};\n"
        f"aclnnStatus plan_{_plan_name(root)}(Plan *plan, const {_args_type(root)} *args);\n"
    )


def _scalar(name: str, value: Source, is_whole: bool = False) -> str:
    """Declares a scalar operand. `value` is a literal, or a C expression."""
    is_whole |= isinstance(value, int)
    dtype, ctype = ("ACL_INT64", "int64_t") if is_whole else ("ACL_DOUBLE", "double")
    literal = int(value) if isinstance(value, int) else value
    arguments = f'plan, "{name}", {dtype}, &({ctype}){{{literal}}}, &{name}'
    return f"Tensor {name}; TRY(plan_scalar({arguments}));"


def _elementwise_plan(root: Operator) -> str:
    """An entry with a kernel and no plan function of its own."""
    inputs = [param for param in root.params if param.direction == "in"]
    numbers = [param.name for param in inputs if "*" not in param.ctype]
    operands = [f"&{p.name}" if p.name in numbers else f"args->{p.name}" for p in inputs]
    return f"""
aclnnStatus plan_{_plan_name(root)}(Plan *plan, const {_args_type(root)} *args)
{{
    {" ".join(_scalar(name, f"args->{name}") for name in numbers)}
    const Map map = {{ISA_PICK({root.kernel}_kernel), {len(inputs)}, {{{", ".join(operands)}}}}};
    return plan_elementwise(plan, &map, RESULT_{root.result.upper()}, args->{root.params[-1].name});
}}
"""


def _param_row(catalog: Catalog, param: Param) -> str:
    flags = ", ".join(str(int(getattr(param, flag))) for flag in FLAGS)
    return (
        f'    {{"{param.name}", PARAM_{param.kind.upper()}, {MODES[param.direction]}, '
        f"{flags}, {whitelist_code.fields(catalog, param)}}},\n"
    )


def _root_argument(op: Operator, wanted: Param, source: Source, lines: list[str]) -> str:
    """The C value of one of the root's parameters. It adds what that needs to `lines`."""
    if source is None:
        return "{0}" if wanted.kind.endswith(("_list", "_array")) else "0"
    if not isinstance(source, str):
        if wanted.kind in ("tensor", "scalar"):
            lines.append(_scalar(wanted.name, source))
            return f"&{wanted.name}"
        return str(source).lower()
    at, param = next((at, param) for at, param in enumerate(op.params) if param.name == source)
    kind = param.kind.removesuffix("_list") if op.foreach else param.kind
    value = f"arguments[{at}].{RESOLVED[kind][1]}"
    if wanted.kind in ("tensor", "scalar") and "*" not in param.ctype:
        lines.append(_scalar(wanted.name, value, param.kind != "real"))
    elif (wanted.kind, param.kind) == ("int_array", "integer"):
        return f"{{&{value}, 1}}"
    elif (wanted.kind, param.kind) == ("tensor_list", "tensor"):
        return f"{{{value}, 1}}"
    elif RESOLVED[kind][1] != RESOLVED[wanted.kind][1]:
        raise SpecError(f"[{op.name}]: {source} is a {kind}, and stands for a {wanted.kind}.")
    elif (wanted.kind, wanted.direction, param.direction) == ("tensor", "out", "inout"):
        lines.append(f"Tensor {wanted.name} = tensor_as_output({value});")
    else:
        return value
    return f"&{wanted.name}"


def _planner(catalog: Catalog, op: Operator, operators: Mapping[str, Operator]) -> str:
    root = _as_planned(operators[op.root])
    quirks = [
        quirk
        for quirk in catalog.quirks.values()
        if any(fnmatchcase(op.name, pattern) for pattern in quirk.operators)
    ]
    wrapping = [quirk for quirk in quirks if not _quirk_root(quirk, operators)]
    lines: list[str] = []
    values = [
        _root_argument(op, wanted, source, lines)
        for wanted, source in zip(root.params, op.arguments, strict=True)
    ]
    values += [str(int(op.constants[name])) for name in root.constants]
    values += [f"ISA_PICK({op.kernel}_kernel)"] if op.plan and op.kernel else []
    lines.append(f"const {_args_type(root)} args = {{{', '.join(values)}}};")
    lines += [line for q in quirks if q not in wrapping for line in _quirk_hook(q, "&args")]
    lines.append(f"TRY(plan_{_plan_name(root)}(plan, &args));")
    lines += [*known_failures.lines(catalog, op, root), "return ACLNN_SUCCESS;"]

    # Each layer calls the one before it, and the last is the operator's planner.
    layers = [lines]
    if op.foreach:
        layers.append([f"return plan_foreach(plan, arguments, {op.name}_layer0);"])
    for quirk in wrapping:
        inner = f"{op.name}_layer{len(layers) - 1}"
        hook = _quirk_hook(quirk, f"arguments, {inner}")
        layers.append([*hook, f"return {inner}(plan, arguments);"])
    suffixes = [*(f"layer{depth}" for depth in range(len(layers) - 1)), "plan"]
    return "".join(
        f"static aclnnStatus {op.name}_{suffix}(Plan *plan, const Argument *arguments)\n{{\n"
        + "".join(f"    {line}\n" for line in body)
        + "}\n"
        for suffix, body in zip(suffixes, layers, strict=True)
    )


def _max_workspace_alias(op: Operator) -> str:
    """An update changes only lengths, and the workspace depends on the shapes alone."""
    phase1 = f"{op.symbol}GetWorkspaceSize"
    return (
        f"ACL_FUNC_VISIBILITY __typeof__({phase1}) {op.symbol}GetMaxWorkspaceSize\n"
        f'    __attribute__((alias("{phase1}")));\n'
    )


def _entry_points(catalog: Catalog, op: Operator, operators: Mapping[str, Operator]) -> str:
    given = ", ".join(
        f"{{.{'handle' if '*' in param.ctype else RESOLVED[param.kind][1]} = {param.name}}}"
        for param in op.params
    )
    first, second = op.prototypes()
    return f"""
{_planner(catalog, op, operators)}

static const ParamSpec {op.name}_params[] = {{
{"".join(_param_row(catalog, param) for param in op.params)}}};
static const OperatorSpec {op.name}_spec = {{
    .name = "{op.name}",
    .phase1 = PHASE("{op.symbol}GetWorkspaceSize"),
    .phase2 = PHASE("{op.symbol}"),
    .param_count = {len(op.params)},
    .params = {op.name}_params,
    .planner = {op.name}_plan}};

{first}
{{
    return operator_plan(&{op.name}_spec, (Argument[]){{{given}}}, workspaceSize, executor,
                         CALLER);
}}

{second}
{{
    return operator_launch(&{op.name}_spec, workspace, workspaceSize, executor, stream, CALLER);
}}
{_max_workspace_alias(op) if op.max_workspace else ""}"""


def _registration(operators: list[Operator]) -> str:
    specs = "".join(f"&{op.name}_spec, " for op in operators)
    return f"""
__attribute__((constructor)) static void on_load(void)
{{
    static const OperatorSpec *const specs[] = {{{specs}}};
    registry_add_built_in(specs, COUNT_OF(specs));
}}
"""


def _family_files(
    catalog: Catalog, operators: Mapping[str, Operator], folder: str
) -> dict[str, str]:
    """One pair of files for each folder, so that a change rebuilds only its own."""
    own = [op for op in operators.values() if op.folder == folder]
    roots = {op.name: _as_planned(op) for op in own if op.root == op.name}
    plans = {_plan_name(root): root for root in roots.values()}  # roots may share a plan function
    for root in roots.values():
        other = plans[_plan_name(root)]
        if [RESOLVED[p.kind] for p in root.params] != [RESOLVED[p.kind] for p in other.params]:
            raise SpecError(f"{root.name} and {other.name} share a plan, and not their parameters.")
    quirks = "".join(
        f"aclnnStatus quirk_{c_name(quirk.name).lower()}(Plan *plan, "
        f"const {_args_type(hooked)} *args);\n"
        for quirk in catalog.quirks.values()
        if (hooked := roots.get(_quirk_root(quirk, operators) or ""))
    )
    includes = {op.include for op in own} | {f"plans/{operators[op.root].folder}.h" for op in own}
    kernels = sorted({op.kernel for op in own if op.kernel})
    return {
        f"private/plans/{folder}.h": '#pragma once\n#include "aclnn_shim/vector_types.h"\n'
        + '#include "engine/map.h"\n#include "plan/plan.h"\n'
        + "".join(map(_plan_declaration, plans.values()))
        + f"\n{quirks}",
        f"private/plans/{folder}.c": '#include "ops/quirks/quirks.h"\n'
        + '#include "executor/registry.h"\n#include "plan/elementwise.h"\n'
        + "".join(f'#include "{name}"\n' for name in sorted(includes))
        + "".join(f"ISA_DECLARE(MapKernel, {kernel}_kernel);\n" for kernel in kernels)
        + "".join(_elementwise_plan(root) for root in roots.values() if not root.plan)
        + whitelist_code.tables(catalog, [param for op in own for param in op.params])
        + "".join(_entry_points(catalog, op, operators) for op in own)
        + _registration(own),
    }


def render(catalog: Catalog, operators: Mapping[str, Operator]) -> dict[str, str]:
    by_header: dict[str, list[Operator]] = {}
    for op in operators.values():
        by_header.setdefault(op.include, []).append(op)
    files = {f"include/{name}": _public_header(name, ops) for name, ops in by_header.items()}
    for folder in {op.folder for op in operators.values()}:
        files |= _family_files(catalog, operators, folder)
    return files
