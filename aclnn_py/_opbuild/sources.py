"""The C++ that a build writes: a header, a wrapper for each kernel, and the entry points."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aclnn_py._contracts.call import FORMATS
from aclnn_py._opbuild.definition import MARK, VERSION, Definition
from aclnn_py._spec.catalog import Soc, installed_catalog
from aclnn_py._spec.operators import Param

NOTICE = "/* Written by aclnn build. */\n"
_ELEMENTS = {"FLOAT": "float", "FLOAT16": "half", "BFLOAT16": "bfloat16_t", "DOUBLE": "double"}
_ELEMENTS |= {f"{u}INT{n}": f"{u.lower()}int{n}_t" for u in ("", "U") for n in (8, 16, 32, 64)}
_ELEMENTS["BOOL"] = "bool"
_ACCESS = {"in": "ACLSHIM_READ", "out": "ACLSHIM_WRITE", "inout": "ACLSHIM_UPDATE"}
_EXPORTED = 'extern "C" __attribute__((visibility("default")))'


def header(definition: Definition) -> str:
    prototypes = "".join(f"{prototype};\n" for prototype in definition.operator.prototypes())
    return f"""{NOTICE}#pragma once

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {{
#endif

{prototypes}
#ifdef __cplusplus
}}
#endif
"""


def _structs(struct: Mapping[str, Any]) -> Iterator[str]:
    """Inner ones first. kernel_tiling.h has UnPadTiling."""
    members = ""
    for field in struct["fields"]:
        kind, length = field["type"], field["length"]
        if not isinstance(kind, str):
            yield from _structs(kind)
            kind = kind["name"]
        members += f"    {kind} {field['name']}{f'[{length}]' if length else ''};\n"
    if struct["name"] != "UnPadTiling":
        yield f"struct {struct['name']} {{\n{members}}};"


def _macros(definition: Definition, combination: int) -> Iterator[str]:
    dtypes = installed_catalog().dtypes
    for name in _ELEMENTS:
        yield f"#define DT_{name.replace('BFLOAT', 'BF')} {dtypes[name].code}"
    yield from (f"#define FORMAT_{name} {code}" for name, code in FORMATS.items())
    for name, tensor in {each.name.upper(): each for each in definition.tensors}.items():
        yield f"#define DTYPE_{name} {_ELEMENTS[tensor.dtype(combination)]}"
        yield f"#define ORIG_DTYPE_{name} {tensor.dtypes[combination]}"
        code = tensor.formats[combination : combination + 1] or [FORMATS["ND"]]
        if name not in FORMATS:
            yield f"#define FORMAT_{name} {code[0]}"


def entry_name(definition: Definition, combination: int) -> str:
    return f"aclshim_entry_{definition.name}_{combination}"


def kernel_wrapper(definition: Definition, combination: int, kernel: str) -> str:
    """The command line defines ACLSHIM_KERNEL_FILE. A kernel may have a name of libc's."""
    structs = dict.fromkeys(text for each in definition.structs.values() for text in _structs(each))
    default = definition.structs.get(definition.name)
    count = len(definition.tensors) + 2
    lines = [
        f'{NOTICE}#include "ascendc/tiling_data.h"',
        *structs,
        f"using aclshimTiling = {default['name']};" if default else "",
        *_macros(definition, combination),
        f"#define {kernel} {kernel}_kernel",
        "#include ACLSHIM_KERNEL_FILE",
        f"static_assert(std::is_invocable_v<decltype(&{kernel}){', uint8_t *' * count}>,",
        f'    "{kernel} must take {count} GM_ADDR: the inputs, the outputs, the workspace and the '
        'tiling data.");',
        f'extern "C" void {entry_name(definition, combination)}(const void *given)\n{{',
        "    const auto addresses = static_cast<uint8_t *const *>(given);",
        f"    {kernel}({', '.join(f'addresses[{at}]' for at in range(count))});\n}}\n",
    ]
    return "\n".join(lines)


def _param_row(param: Param) -> str:
    catalog = installed_catalog()
    names = next(iter(param.whitelist.values()), ())
    bits = sum(1 << catalog.dtypes[name].code for name in names)
    kind, access = f"ACLSHIM_{param.kind.upper()}", _ACCESS[param.direction]
    return f'{{"{param.name}", {kind}, {access}, {bits}u, {str(param.optional).lower()}}}'


def _value(param: Param) -> str:
    member = "pointer" if "*" in param.ctype else "real" if param.kind == "real" else "integer"
    return f"{{.{member} = {param.name}}}"


def entry_points(definition: Definition, kernel: str, socs: Sequence[Soc]) -> str:
    op, own = definition.operator, f"aclshim_{definition.name}"
    entries = [entry_name(definition, at) for at in range(len(definition.combinations))]
    chips = "".join(
        f'{{"{chip}", {soc.vector_cores}, {soc.cube_cores}, {soc.unified_buffer_kib << 10}}}, '
        for soc in socs
        for chip in soc.chips
    )
    first, second = op.prototypes()
    values = f"const aclshimValue aclshim_values[] = {{{', '.join(map(_value, op.params))}}};"
    declarations = ", ".join(param.declaration for param in op.params)
    return f"""
extern "C" aclshim::host::Entry {", ".join(entries)};
namespace {own}
{{
aclnnStatus plan(aclshimPlan *, const aclshimArgument *);
const aclshimParam params[] = {{{", ".join(map(_param_row, op.params))}}};
aclshim::host::Entry *const entries[] = {{{", ".join(entries)}}};
const fe::PlatFormInfos chips[] = {{{chips}{{}}}};
const aclshim::host::Built built = {{
    {{ACLSHIM_OPERATOR_VERSION, "{op.name}", params, {len(op.params)}, plan, true}},
    "{kernel}", entries, chips}};
aclnnStatus plan(aclshimPlan *plan, const aclshimArgument *arguments)
{{
    return aclshim::host::plan_call(built, plan, arguments);
}}
}}

{_EXPORTED} {first}
{{
    {values}
    return aclshimPlanOperator(&{own}::built.op, aclshim_values, workspaceSize, executor);
}}

{_EXPORTED} {second}
{{
    return aclshimLaunchOperator(&{own}::built.op, workspace, workspaceSize, executor, stream,
                                 ACLSHIM_CALLER);
}}

{_EXPORTED} aclnnStatus aclshimInferShapes{op.name}({declarations}, int64_t *aclshim_shapes)
{{
    {values}
    return aclshim::host::infer_shapes({own}::built, aclshim_values, aclshim_shapes);
}}
"""


def library_source(described: bytes, operators: Sequence[str]) -> str:
    """`operators` are the entry points of each, and `described` is their definitions."""
    record = "".join(f"\\{byte:03o}" for byte in f"{MARK} {VERSION} ".encode() + described)
    return (
        f'{NOTICE}#include "library/built.h"\n\n'
        f'{_EXPORTED} const char aclshimDefinitions[] = "{record}";\n{"".join(operators)}'
    )
