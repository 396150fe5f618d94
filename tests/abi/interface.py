"""Reads what programs are compiled and linked against from a toolkit's headers and libraries."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from pycparser import CParser, c_ast
from pycparser.c_generator import CGenerator

Items = dict[str, str]

UNDECLARED = "undeclared"  # exported, and in no header
STANDARD_TYPES = "size_t uintptr_t intptr_t " + " ".join(
    f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
)
PHASE_1 = re.compile(r"aclnnStatus (\(.*), uint64_t \*, aclOpExecutor \*\*\)")
PHASE_2 = "aclnnStatus (void *, uint64_t, aclOpExecutor *, aclrtStream)"


def _type_text(node: c_ast.Node) -> str:
    """Erases the names that it declares, which are no part of the ABI."""

    def erase(each: c_ast.Node) -> None:
        if isinstance(each, c_ast.TypeDecl):
            each.declname = None
        for child in each:
            erase(child)

    erase(node)
    return " ".join(CGenerator().visit(node).split()).replace("_Bool", "bool")


def _output(*command: str | Path, source: str | None = None) -> str:
    return subprocess.check_output(command, input=source, text=True)


def _preprocessed(include: Path, source: str) -> tuple[list[c_ast.Node], list[str]]:
    """Our declarations, and the names of our macros that stand for a number."""
    text = _output("cc", "-E", "-dD", "-std=c11", f"-I{include}", "-xc", "-", source=source)
    _, *pieces = re.split(r'^# \d+ "(.*)".*$', text, flags=re.MULTILINE)
    ours = ""
    for file, piece in zip(pieces[::2], pieces[1::2], strict=True):
        if file.startswith(str(include)):
            ours += f'\n# 1 "{file}"{piece}'
    macros = re.findall(r"^#define (\w+) (?!__)[^\s\"]", ours, re.MULTILINE)
    ours = re.sub(r"^#(define|undef).*|__attribute__\(\(.*?\)\)\)?", "", ours, flags=re.MULTILINE)
    prelude = "".join(f"typedef int {name};" for name in STANDARD_TYPES.split())
    return CParser().parse(prelude + ours).ext[len(STANDARD_TYPES.split()) :], macros


def _members(name: str, struct: c_ast.Node, path: str = "") -> Iterator[tuple[str, str, str]]:
    for member in struct.decls:
        inner = getattr(member.type, "type", None) if member.name else member.type
        field = path + (member.name or "")
        if getattr(inner, "decls", None):
            yield from _members(name, inner, f"{field}." if member.name else path)
        else:
            words = f"{_type_text(member.type)} at "
            yield f"{name}.{field}", words, f"offsetof({name}, {field})"


def _numbers(node: c_ast.Node) -> Iterator[tuple[str, str, str]]:
    """What the compiler must work out: an item's name, its leading words, and a C expression."""
    inner = getattr(node.type, "type", None) if node.name else node.type
    name = node.name or f"{type(inner).__name__.lower()} {inner.name}"
    if getattr(inner, "values", None):
        if node.name or inner.name:
            yield name, "enum of size ", f"sizeof({name})"
        for each in inner.values.enumerators:
            yield each.name, "", each.name
    elif getattr(inner, "decls", None):
        yield name, f"{type(inner).__name__.lower()} of size ", f"sizeof({name})"
        yield from _members(name, inner)
    elif getattr(node, "init", None):
        yield name, "", name


def _evaluated(include: Path, source: str, numbers: list[tuple[str, str, str]]) -> Items:
    prints = "".join(f'printf("%lld\\n", (long long)({each}));\n' for _, _, each in numbers)
    source += f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{prints}}}\n"
    with TemporaryDirectory() as folder:
        _output("cc", f"-I{include}", "-o", f"{folder}/values", "-xc", "-", source=source)
        values = _output(f"{folder}/values").split()
    return {name: words + value for (name, words, _), value in zip(numbers, values, strict=True)}


def _exports(library: Path, prototypes: Items, headers: Items) -> Items:
    """An operator's two functions are one item. Symbols that start with shim_ are private."""
    listing = _output("nm", "-DP", "--defined-only", library)
    names = re.findall(r"^(?!shim_)(\w+) [A-Z] ", listing, re.MULTILINE)
    items = {name: prototypes.get(name, UNDECLARED) for name in names}
    for name in names:
        first = PHASE_1.fullmatch(items.get(f"{name}GetWorkspaceSize", ""))
        if first and items[name] == PHASE_2:
            del items[f"{name}GetWorkspaceSize"]
            items[name] = f"{headers[name]} {first[1].replace('aclTensor *', 'Tensor')})"
    return items


def read_interface(home: Path) -> dict[str, Items]:
    """The items of each file of the snapshot."""
    include = home / "include"
    files = sorted(str(path.relative_to(include)) for path in include.rglob("*.h"))
    source = "".join(f'#include "{name}"\n' for name in files)
    nodes, macros = _preprocessed(include, source)
    prototypes, headers, types = {}, {}, {}
    numbers = [(name, "", name) for name in macros]
    for node in nodes:
        if isinstance(node, c_ast.FuncDef):
            continue  # inline, so compiled into the caller
        if isinstance(node, c_ast.Decl) and isinstance(node.type, c_ast.FuncDecl):
            prototypes[node.name] = _type_text(node.type)
            headers[node.name] = str(Path(node.coord.file).relative_to(include))
        elif found := list(_numbers(node)):
            numbers += found
        elif isinstance(node, c_ast.Typedef):
            types[node.name] = _type_text(node.type)
    values = _evaluated(include, source, numbers)
    types |= {name: values.pop(name) for name, words, _ in numbers if words}
    libraries = sorted(home.glob("lib64/*.so"))
    exports = {path.stem: _exports(path, prototypes, headers) for path in libraries}
    others = sorted(set(files) - {name for name in headers.values() if name.startswith("aclnnop/")})
    shipped = dict.fromkeys(others, "header") | {path.name: "library" for path in libraries}
    tables = {"files": shipped, "types": types, "constants": values, **exports}
    return {name: items for name, items in tables.items() if items}
