"""Runs each traced phase 1 again, under the current settings. It needs no data."""

import json
from contextlib import ExitStack
from functools import lru_cache
from typing import Any

from aclnn_py._library import ffi, lib, text
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import find_operator, installed_operators
from aclnn_py._trace.lines import PHASE_1, Line, is_legacy, is_phase_1
from aclnn_py._trace.summary import Problems


def _code(dtype: str) -> int:
    known = installed_catalog().dtypes.get(dtype)
    return known.code if known else lib.ACL_DT_UNDEFINED


def _single(value: Any) -> Any:
    if value is None:
        return ffi.NULL
    if value.get("open"):
        return lib.aclshimCreateOutputTensor()
    dtype = _code(value["dtype"])
    if "bytes" in value:
        return lib.aclCreateScalar(ffi.new("char[16]", bytes.fromhex(value["bytes"])), dtype)
    shape, strides, storage = value["shape"], value["strides"], value["storage"]
    if len(strides) != len(shape):
        raise ValueError("a tensor has more or fewer strides than axes")
    layout = strides, value["offset"], value["format"], storage, len(storage)
    return lib.aclCreateTensor(shape, len(shape), dtype, *layout, ffi.NULL)


def _argument(kind: str, value: Any, owner: ExitStack) -> Any:
    if value is None:
        return ffi.NULL
    if kind == "string":
        return value.encode(errors="surrogateescape")
    if kind == "dtype":
        return _code(value)
    if not kind.startswith(("tensor", "scalar")) and not kind.endswith("_array"):
        return float(value) if kind == "real" else value
    c_name = kind.title().replace("_", "")
    if kind in ("tensor", "scalar"):
        handle = _single(value)
    else:
        convert: Any = float if kind == "float_array" else _single if "list" in kind else int
        handle = getattr(lib, f"aclCreate{c_name}")(list(map(convert, value)), len(value))
    owner.callback(getattr(lib, f"aclDestroy{c_name}"), handle)
    return handle


@lru_cache(maxsize=4096)
def _refusal(function: str, arguments: str) -> tuple[str, str] | None:
    operator = find_operator(function.removesuffix(PHASE_1), installed_operators())
    given = json.loads(arguments)
    size, executor = ffi.new("uint64_t *"), ffi.new("aclOpExecutor **")
    with ExitStack() as owner:
        values = [_argument(param.kind, given[param.name], owner) for param in operator.params]
        if status := getattr(lib, function)(*values, size, executor):
            return f"{status} {text(lib.aclshimGetRecentRule())}", text(lib.aclGetRecentErrMsg())
        lib.aclDestroyAclOpExecutor(executor[0])
    return None


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        kept = (
            key for key in value if key != "executor" and (key != "data" or "dtype" not in value)
        )
        return {key: _without_addresses(value[key]) for key in kept}
    return list(map(_without_addresses, value)) if isinstance(value, list) else value


class Replanner:
    """Collects the calls that were accepted then and are refused now."""

    def __init__(self, title: str) -> None:
        self.refusals = Problems(title)
        self.legacy_count = 0  # those cannot be planned without being run

    def read(self, number: int, line: Line) -> None:
        self.legacy_count += is_legacy(line)
        if not is_phase_1(line) or line["status"] != 0:
            return
        if refusal := _refusal(line["call"], json.dumps(_without_addresses(line["args"]))):
            self.refusals.add(number, line["call"], *refusal)
            self.refusals.note_origin(number, line)
