"""Writes one call as a standalone C++ program."""

import math
from collections.abc import Iterator, Sequence
from importlib import resources
from string import Template
from textwrap import wrap
from typing import Any

from aclnn_py._contracts.call import FORMATS, Call, Mismatch, ScalarValue, TensorView
from aclnn_py._spec.operators import Param

BUILD = (
    'g++ -std=c++17 -O2 probe.cpp -o probe -I"$ASCEND_HOME_PATH/include" '
    '-L"$ASCEND_HOME_PATH/lib64" -lopapi -lnnopbase -lascendcl'
)
REFUSALS = (161001, 161002)

_ARRAYS = {"int_array": "Int", "float_array": "Float", "bool_array": "Bool"}
_ITEM_TYPES = {"int_array": "int64_t", "float_array": "float", "bool_array": "bool"}
_FORMAT_NAMES = {code: f"ACL_FORMAT_{name}" for name, code in FORMATS.items()}
_PARTS = {"COMPLEX64": ("FLOAT", 4), "COMPLEX128": ("DOUBLE", 8)}


def _string(text: str) -> str:
    plain = b" []_.,:-'"
    encoded = text.encode(errors="surrogateescape")
    parts = (chr(b) if bytes([b]).isalnum() or b in plain else f"\\{b:03o}" for b in encoded)
    return f'"{"".join(parts)}"'


def _comment(text: str) -> str:
    """A backslash or its trigraph at the end of a line would carry the comment on."""
    lines = [
        part for line in text.replace("??/", "?? /").splitlines() for part in wrap(line, 97) or [""]
    ]
    shown = ("".join(c if c.isprintable() else " " for c in line).rstrip(" \\") for line in lines)
    return "\n".join(f"// {line}".rstrip() for line in shown)


def _number(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return "INT64_MIN" if value == -(2**63) else f"{value}{'ULL' * (value >= 2**63)}"
    if math.isnan(value):
        return "NAN"
    return repr(value).replace("inf", "INFINITY")


def _list(values: Sequence[Any]) -> str:
    return f"{{{', '.join(map(_number, values))}}}"


def _dtype(dtype: str | int) -> str:
    if isinstance(dtype, int):
        return f"static_cast<aclDataType>({dtype})"
    return {"BFLOAT16": "ACL_BF16", "UNDEFINED": "ACL_DT_UNDEFINED"}.get(dtype, f"ACL_{dtype}")


def _buffer(data: bytes) -> str:
    """Guards and untouched outputs are runs of one byte, which are not spelled out."""
    fill = data[:1] or b"\0"
    start = len(data) - len(data.lstrip(fill))
    head = f"Buffer({max(len(data), 1)}, 0x{fill.hex()}"
    if start == len(data):
        return f"\n        {head}),"
    digits = data[start:].rstrip(fill).hex()
    rows = (f'"{digits[at : at + 80]}"' for at in range(0, len(digits), 80))
    return f"\n        {head}, {start}, " + "\n               ".join(rows) + "),"


def _object(value: TensorView | ScalarValue | None) -> str:
    if value is None:
        return "nullptr"
    if isinstance(value, ScalarValue):
        return f'Scalar("{value.data.hex()}", {_dtype(value.dtype)})'
    tag = _FORMAT_NAMES.get(value.format, f"static_cast<aclFormat>({value.format})")
    data = "nullptr" if value.buffer is None else f"buffers[{value.buffer}].device + {value.start}"
    return (
        f"Tensor({_list(value.shape)}, {_dtype(value.dtype)}, {_list(value.strides)}, "
        f"{_number(value.offset)}, {tag}, {_list(value.storage)}, {data})"
    )


def _declarations(param: Param, value: Any) -> Iterator[str]:
    name, kind, ctype = f"arg_{param.name}", param.kind, param.ctype.removeprefix("const ")
    if value is None or kind in ("tensor", "scalar"):
        yield f"{ctype}{name} = {_object(value)};"
    elif kind == "string":
        yield f"char {name}[] = {_string(value)};"
    elif kind == "dtype":
        yield f"const aclDataType {name} = {_dtype(value)};"
    elif kind in _ARRAYS:
        yield f"const {_ITEM_TYPES[kind]} items_{param.name}[] = {_list(value or [0])};"
        yield f"auto *{name} = aclCreate{_ARRAYS[kind]}Array(items_{param.name}, {len(value)});"
    elif kind.endswith("_list"):
        member = kind.removesuffix("_list").capitalize()
        yield f"const acl{member} *const items_{param.name}[] = {{"
        yield from (f"    {_object(item)}," for item in value or [None])
        yield "};"
        yield f"auto *{name} = aclCreate{member}List(items_{param.name}, {len(value)});"
    else:
        yield f"const auto {name} = static_cast<{ctype}>({_number(value)});"


def _reading(mismatch: Mismatch) -> str:
    buffer, dtype = f"buffers[{mismatch.buffer}]", mismatch.dtype
    if dtype in ("FLOAT16", "BFLOAT16"):
        return f"{buffer}.Half({mismatch.byte}, {5 if dtype == 'FLOAT16' else 8})"
    if dtype == "INT4":
        byte = f"static_cast<int>({buffer}.At<uint8_t>({mismatch.byte}))"
        return f"(({byte} >> {mismatch.bit} & 15) ^ 8) - 8"
    ctype = {"FLOAT": "float", "DOUBLE": "double", "BOOL": "uint8_t"}.get(dtype)
    return f"{buffer}.At<{ctype or f'{dtype.lower()}_t'}>({mismatch.byte})"


def _checks(mismatch: Mismatch) -> Iterator[str]:
    actual, expected, where = mismatch.actual, mismatch.expected, _string(mismatch.where)
    if mismatch.dtype in _PARTS:
        dtype, size = _PARTS[mismatch.dtype]
        for at, part in enumerate(("real", "imag")):
            own = getattr(actual, part), getattr(expected, part, None)
            if own[0] != own[1]:
                place = f"{mismatch.where}.{part}", mismatch.buffer, mismatch.byte + at * size
                yield from _checks(Mismatch(*place, dtype, *own, mismatch.allowed))
    elif expected is None:
        yield f"ExpectOther({where}, {_reading(mismatch)}, {_number(actual)})"
    else:
        allowed = mismatch.allowed if math.isfinite(expected) else 0
        sign = ", true" * (actual == expected)
        bounds = f"{_number(expected)}, {_number(allowed)}{sign}"
        yield f"Expect({where}, {_reading(mismatch)}, {bounds})"


def probe_source(
    call: Call,
    comment: str,
    *,
    expectation: str = "runs",
    refusals: Sequence[int] = REFUSALS,
    mismatches: Sequence[Mismatch] = (),
    shape: tuple[str, Sequence[int]] | None = None,
    has_header: bool = True,
) -> str:
    """`expectation` is "runs", "refused", "either" or "faults", and decides the exit code. The
    program reads each of `mismatches` again, and holds a data-dependent output to `shape`."""
    op = call.operator
    prototypes = "\n".join(f'extern "C" {prototype};' for prototype in op.prototypes())
    checks = [check for mismatch in mismatches for check in _checks(mismatch)]
    if shape:
        checks.append(f"ExpectShape({_string(shape[0])}, arg_{shape[0]}, {_list(shape[1])})")
    lines = (line for p in op.params for line in _declarations(p, call.arguments[p.name]))
    is_refusal = " || ".join(f"planned == {status}" for status in refusals)
    repeat = 'Require(aclSetAclOpExecutorRepeatable(executor), "aclSetAclOpExecutorRepeatable");'
    template = resources.files(__package__).joinpath("probe.cpp.in").read_text()
    return Template(template).substitute(
        comment=_comment(comment),
        build=BUILD,
        declarations=f'#include "{op.include}"'
        if has_header
        else f'#include "aclnn/acl_meta.h"\n\n{prototypes}',
        symbol=op.symbol,
        buffers="".join(map(_buffer, call.buffers)) + "\n    " * bool(call.buffers),
        arguments="\n".join(f"    {line}" for line in lines),
        names=", ".join(f"arg_{param.name}" for param in op.params),
        after_planning=f"    {repeat}\n" * (call.launches > 1),
        fill=f"0x{call.workspace_fill:02x}",
        launches=call.launches,
        checks="".join(f"    isRight &= {check};\n" for check in checks),
        on_refusal=f"{is_refusal} ? 0 : 2" if expectation in ("refused", "either") else "2",
        on_failure="synchronised != 0 ? 0 : 2" if expectation == "faults" else "2",
        on_success="2" if expectation in ("refused", "faults") else "isRight ? 0 : 1",
    )
