"""One traced call of an operator as a standalone program."""

from collections.abc import Iterator
from typing import Any

from aclnn_py._contracts.call import Call, ScalarValue, TensorView
from aclnn_py._contracts.probe import REFUSALS, probe_source
from aclnn_py._spec.catalog import SpecError, installed_catalog
from aclnn_py._spec.operators import Operator, find_operator, installed_operators
from aclnn_py._trace.lines import LINE_ERRORS, PHASE_1, Line
from aclnn_py._trace.origins import Origins

MAX_BYTES = 2**32
ALIGNMENT = 512  # of a block, so that a misaligned pointer stays misaligned

Described = dict[str, Any]


def _tensors(operator: Operator, arguments: Line) -> Iterator[Described]:
    for param in operator.params:
        value = arguments[param.name]
        if param.kind in ("tensor", "tensor_list"):
            members = value if isinstance(value, list) else [value]
            yield from (member for member in members if member and "shape" in member)


def _extent(tensor: Described) -> tuple[int, int]:
    """The bytes that it needs, counted from its data pointer."""
    if 0 in tensor["shape"]:
        return 0, 1
    size = max(installed_catalog().dtypes[tensor["dtype"]].size, 1)
    axes = zip(tensor["shape"], tensor["strides"], strict=True)
    reaches = [(extent - 1) * stride for extent, stride in axes]
    first = tensor["offset"] + sum(reach for reach in reaches if reach < 0)
    last = tensor["offset"] + sum(reach for reach in reaches if reach > 0)
    return min(first * size, 0), max((last + 1) * size, 1)


def _place(tensors: list[Described]) -> list[int]:
    """Gives each its "buffer" and "start", and returns the sizes. Those that overlapped share."""
    sizes: list[int] = []
    base = 0
    spans = [(int(tensor["data"], 16), *_extent(tensor), tensor) for tensor in tensors]
    for address, low, high, tensor in sorted(spans, key=lambda s: (not s[0], s[0] + s[1])):
        if not sizes or not address or address + low >= base + sizes[-1]:
            base = (address + low) // ALIGNMENT * ALIGNMENT
            sizes.append(0)
        sizes[-1] = max(sizes[-1], address + high - base)
        tensor["buffer"], tensor["start"] = len(sizes) - 1, address - base
    if sum(sizes) > MAX_BYTES:
        raise SpecError(f"The call's tensors span {sum(sizes)} bytes, and a probe's limit is 2^32.")
    return sizes


def _plain(value: Any, stand_in: Described | None) -> Any:
    if isinstance(value, list):
        return [_plain(item, stand_in) for item in value]
    if isinstance(value, dict) and value.get("open"):
        value = stand_in
    if not isinstance(value, dict):
        return value
    if value.get("invalid"):
        raise SpecError("The call was given a handle that was not live, which no probe can repeat.")
    if "bytes" in value:
        return ScalarValue(_dtype(value["dtype"]), bytes.fromhex(value["bytes"]))
    shape, strides, storage = (
        tuple(map(int, value[key])) for key in ("shape", "strides", "storage")
    )
    layout = strides, int(value["offset"]), int(value["format"]), storage
    place = value.get("buffer"), value.get("start", 0)
    return TensorView(_dtype(value["dtype"]), shape, *layout, *place)


def _dtype(name: str) -> str:
    """It goes into source code, so only a known name will do."""
    return name if name == "UNDEFINED" else installed_catalog().dtype(name).name


def _argument(kind: str, value: Any, stand_in: Described | None) -> Any:
    if value is None:
        return None
    if kind == "string":
        return str(value)
    if kind == "dtype":
        return _dtype(value)
    if kind in ("real", "float_array"):
        return float(value) if kind == "real" else list(map(float, value))
    return _plain(value, stand_in)


def _call(planned: Line) -> tuple[Operator, dict[str, Any], list[int]]:
    """The operator, its arguments and the sizes of its buffers."""
    operator = find_operator(planned["call"].removesuffix(PHASE_1), installed_operators())
    was_refused = planned["status"] != 0
    tensors = list(_tensors(operator, planned["args"]))
    sizes = [] if was_refused else _place(tensors)
    # An output that phase 1 was to describe has no layout if it refused, or if none was wanted.
    stand_in = tensors[0] if was_refused and tensors else None
    arguments = {
        param.name: _argument(param.kind, planned["args"][param.name], stand_in)
        for param in operator.params
    }
    return operator, arguments, sizes


def can_probe(planned: Line) -> bool:
    try:
        _call(planned)
    except LINE_ERRORS:
        return False
    return True


def _probe(planned: Line) -> str:
    operator, arguments, sizes = _call(planned)
    was_refused, buffers = planned["status"] != 0, list(map(bytes, sizes))
    outcome = f"refused: {planned['message']}" if was_refused else "accepted."
    is_refusal = planned["status"] in REFUSALS and planned["rule"] != "fault-injected"
    return probe_source(
        Call(operator, arguments, buffers, launches=0 if was_refused else 1),
        f"A traced call of {operator.symbol}. As {planned['soc']} it was {outcome}\n"
        "A trace holds no tensor data, so all memory starts as zeros.",
        expectation="refused" if is_refusal else "either" if was_refused else "runs",
    )


class ProbeWriter:
    """Takes the line of either phase, of its task, or of one of its findings."""

    def __init__(self, wanted: int) -> None:
        self._wanted = wanted
        self._origins = Origins()
        self._source: str | None = None

    def read(self, number: int, line: Line) -> None:
        for found, planned in self._origins.read(number, line):
            if found == self._wanted:
                self._source = _probe(planned)

    def text(self) -> str:
        if self._source is None:
            raise SpecError(
                f"Line {self._wanted} is no call of an operator whose phase 1 is traced."
            )
        return self._source
