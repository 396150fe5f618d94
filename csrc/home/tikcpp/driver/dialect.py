"""Turns preprocessed Ascend C into C++. Every line keeps its number."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A line of the preprocessor's own, a string, a raw string or a character: text to leave alone.
_TEXT = r"""^\#.*|R"(?P<fence>\w*)\((?s:.*?)\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
_GAP = r"(?:\s|^\#.*\n)*"
_PLAIN = r"[^<>();{}]|\((?:[^();]|\([^();]*\))*\)"  # between brackets, > only compares
_ANGLES = rf"<(?:{_PLAIN}|<(?:{_PLAIN}|<(?:{_PLAIN})*>)*>)*>"
_KERNEL_NAME = re.compile(rf"(?:::)?(?:\w+(?:{_ANGLES})?::)*\w+\s*(?:{_ANGLES})?{_GAP}\Z", re.M)
_LAUNCH = re.compile(rf"{_TEXT}|<<<(?P<target>[^;]*?)>>>(?={_GAP}\()", re.M)
_DEFINITION = re.compile(
    r"\bvoid\s+(?P<name>\w+)\s*\((?P<parameters>(?:[^(){};]|\([^(){};]*\))*)\)\s*(?=\{)"
)
_QUALIFIERS = re.compile(rf"{_TEXT}|(?P<qualifier>\b__global__\b|\[aicore\](?=\s+\w))", re.M)
_LONGEST_NAME = 2000


@dataclass(frozen=True)
class Parameter:
    type: str
    name: str
    is_struct: bool

    @property
    def on_host(self) -> str:
        """Memory is passed as a void *, and a struct by its address."""
        if self.is_struct:
            return f"{self.type} *{self.name}"
        return f"void *{self.name}" if "*" in self.type else f"{self.type} {self.name}"


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: tuple[Parameter, ...]

    @property
    def launcher(self) -> str:
        own = ["uint32_t aclrt_blocks", "aclrtStream aclrt_stream"]
        parameters = ", ".join(own + [parameter.on_host for parameter in self.parameters])
        return f'extern "C" uint32_t aclrtlaunch_{self.name}({parameters})'

    @property
    def header(self) -> str:
        structs = {each.type for each in self.parameters if each.is_struct}
        return (
            '#pragma once\n#include "acl/acl_base.h"\n'
            "#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel\n"
            + "".join(f"struct {name};\n" for name in sorted(structs) if name.isidentifier())
            + f"{self.launcher};\n"
        )


def _launch(kernel: str, target: str) -> str:
    shown = "".join(re.sub(r'(?m)^#.*|["\\]', "", kernel).split())
    call = f"[=](auto... aclshim_arguments) {{ {kernel}(aclshim_arguments...); }}"
    return f'::aclshim::launcher("{shown}", {call}, ::aclshim::Target({target}))'


def rewrite_launches(source: str) -> str:
    """kernel<<<target>>>(arguments) becomes a call of the launcher in ascendc/launch.h."""
    pieces, done = [], 0
    for found in _LAUNCH.finditer(source):
        if found["target"] is None:
            continue
        start = max(done, found.start() - _LONGEST_NAME)
        kernel = _KERNEL_NAME.search(source, start, found.start())
        if kernel and not kernel[0].rstrip().endswith("operator"):
            pieces += [source[done : kernel.start()], _launch(kernel[0], found["target"])]
            done = found.end()
    return "".join([*pieces, source[done:]])


def _is_struct(ctype: str, source: str) -> bool:
    name = re.escape(ctype.rpartition("::")[2])
    return "*" not in ctype and bool(re.search(rf"(?<!enum )\b(struct|class) {name}\b", source))


def _parameters(text: str, source: str) -> tuple[Parameter, ...]:
    parameters = []
    for at, declaration in enumerate(re.findall(rf"(?:{_ANGLES}|[^,])+", text)):
        words = re.sub(r"\b(const|struct|__restrict(__)?)\b|=.*", "", declaration).strip()
        named = re.fullmatch(r"(.*[\s*])(\w+)", words, re.S)
        if words not in ("", "void"):
            ctype, name = named.groups() if named else (words, f"argument{at}")
            ctype = " ".join(ctype.split())
            parameters.append(Parameter(ctype, name, _is_struct(ctype, source)))
    return tuple(parameters)


def _defined_kernel(source: str, qualifier: re.Match[str]) -> Kernel | None:
    """Nothing for a declaration or a template."""
    start = max(source.rfind(mark, 0, qualifier.start()) for mark in ";{}") + 1
    end = source.find("{", qualifier.end()) + 1
    head = re.sub(r"(?m)^#.*", "", source[start:end])
    found = _DEFINITION.search(head)
    if not found or ";" in head or re.search(r"\btemplate\b", head):
        return None
    return Kernel(found["name"], _parameters(found["parameters"], source))


def _end_of_body(source: str, start: int) -> int:
    depth = 0
    for found in re.compile(rf"{_TEXT}|[{{}}]", re.M).finditer(source, start):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if found[0] == "}" and depth == 0:
            return found.end()
    return len(source)


def add_launchers(source: str) -> tuple[str, list[Kernel]]:
    """Defines aclrtlaunch_NAME right after each kernel, and so in its namespace."""
    pieces, kernels, done = [], [], 0
    for found in _QUALIFIERS.finditer(source):
        kernel = _defined_kernel(source, found) if found[0] == "__global__" else None
        if kernel:
            end = _end_of_body(source, found.end())
            arguments = ", ".join("*" * each.is_struct + each.name for each in kernel.parameters)
            launch = _launch(kernel.name, "aclrt_blocks, nullptr, aclrt_stream")
            exported = f'{kernel.launcher} __attribute__((visibility("default")));'
            definition = f"{kernel.launcher} {{ return {launch}({arguments}); }}"
            pieces += [source[done:end], f" {exported} {definition}"]
            kernels.append(kernel)
            done = end
    return "".join([*pieces, source[done:]]), kernels


def drop_qualifiers(source: str) -> str:
    return _QUALIFIERS.sub(lambda found: "" if found["qualifier"] else found[0], source)
