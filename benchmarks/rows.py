"""Derives the rows from the specs: an operator's call, and the same work in PyTorch."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import aclnn_py as aclnn
import benchmarks.recipes  # noqa: F401
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.operators import Operator, Param, installed_operators
from benchmarks.data import AXES, DOMAINS, Data
from benchmarks.driver import Call, in_aclnn
from benchmarks.recipes.registry import OMITTED, RECIPES, Recipe

SOC = "A2"
# The first of each kind that the operator takes.
KINDS = {
    "float32": {"FLOAT": torch.float32},
    "16-bit": {"BFLOAT16": torch.bfloat16, "FLOAT16": torch.float16},
    "integer": {"INT32": torch.int32, "INT64": torch.int64},
}
AXIS_NAMES = ("dim", "dims", "axis")
MEMBERS = 4  # of a Foreach list


class NoCounterpart(Exception):
    """PyTorch lacks the dtype, or the operator refuses this use of it."""


@dataclass
class Work:
    call: Call
    pytorch: Callable[[], Any]
    outputs: list[Tensor]
    updated: list[Tensor]  # inputs that a call changes
    compared: Callable[..., Any]


def _entry(table: Mapping[str, Any], op: Operator) -> Any:
    return next((table[name] for name in (op.name, op.root, op.family) if name in table), None)


def omitted(op: Operator) -> str | None:
    reason: str | None = _entry(OMITTED, op)
    return reason


def measured_operators() -> list[Operator]:
    operators = installed_operators().values()
    return [op for op in operators if op.meaning == "pytorch" and not omitted(op)]


@cache
def _subject(name: str) -> Subject:
    return Subject(installed_operators()[name], installed_operators(), SOC, is_ours=True)


def _recipe(op: Operator) -> Recipe:
    return _entry(RECIPES, op) or Recipe()


def forms(op: Operator) -> list[str]:
    takes_axis = any(param.name in AXIS_NAMES for param in op.params)
    return list(_recipe(op).forms or (AXES if takes_axis else [""]))


def dtypes(op: Operator) -> Iterator[tuple[str, torch.dtype]]:
    subject = _subject(op.name)
    for kind, choices in KINDS.items():
        taken = [
            (kind, choices[name]) for name in choices if name in subject.accepted[subject.lead.name]
        ]
        yield from taken[:1]


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


@cache
def _pytorch_functions(in_place: bool) -> dict[str, Any]:
    """Direct bindings come last, and so win: `torch.ops` adds some microseconds."""
    names = {
        name[6:].split(".")[0]
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    }
    return {
        _folded(name): getattr(space, name)
        for space in (
            torch.ops.aten,
            torch._C._nn,
            vars(torch._C)["_linalg"],
            vars(torch._C)["_fft"],
            torch,
            *[Tensor] * in_place,
        )
        for name in sorted(names)
        if name.endswith("_") == in_place and not name.startswith("__") and hasattr(space, name)
    }


def _bound(op: Operator, /, *ordered: Any, **named: Any) -> Callable[[], Any]:
    """A variant that works in place, or on lists, gets PyTorch's form that does."""
    own = [] if _subject(op.name).is_pointwise else [op.name]
    affixes = r"^(Inplace|Foreach)|(Tensor|Scalar|List|Dim|Inplace|V\d)+$"
    names = [_recipe(op).function or re.sub(affixes, "", name) for name in (*own, op.root)]
    for in_place, name in itertools.product(("Inplace" in op.name, False), names):
        if function := _pytorch_functions(in_place).get(_folded("foreach" * op.foreach + name)):
            return partial(function, *ordered, **named)
    raise LookupError(f"PyTorch has no {names[0]}. Give {op.name} a recipe.")


def _usual(data: Data, op: Operator, root: Operator, param: Param) -> Any:
    if param.name in AXIS_NAMES:
        return [data.axis] if param.kind == "int_array" else data.axis
    if param.name in root.defaults:
        return root.defaults[param.name]
    if param.optional:
        return None
    if param.kind == "tensor":
        return data.tensor()
    if param.kind == "dtype":
        return data.dtype
    return (
        _number(data) if param.kind in ("scalar", "real") else {"boolean": False}.get(param.kind, 0)
    )


def _number(data: Data) -> float:
    return 0.75 if data.dtype.is_floating_point else 3


def _inputs(op: Operator, data: Data) -> dict[str, Any]:
    """By the names of the root's, in the form in which this variant passes them."""
    subject, given = _subject(op.name), _recipe(op).inputs(data)
    if not isinstance(given, Mapping):
        given = dict(zip((param.name for param in subject.root_inputs), given, strict=False))
    inputs = {}
    for param in subject.root_inputs:
        value = given[param.name] if param.name in given else _usual(data, op, subject.root, param)
        target = subject.target(param.name)
        if target is None:
            value = subject.sources[param.name]
        elif (
            isinstance(value, Tensor) and value.ndim and op.foreach and target.kind == "tensor_list"
        ):
            value = list(data.holding(value).chunk(MEMBERS))
        elif isinstance(value, Tensor) and (op.foreach or target.kind != "tensor"):
            value = _number(data)
        if target and target.kind == "scalar_list":
            value = [value] * MEMBERS
        inputs[param.name] = tree_map_only(Tensor, data.holding, value)
    return inputs


def _in_pytorch(op: Operator, inputs: list[Any]) -> Callable[[], Any]:
    how = _recipe(op).pytorch
    return how(partial(_bound, op), *inputs) if callable(how) else _bound(op, *inputs[:how])


def _argument(op: Operator, data: Data, param: Param, value: Any) -> Any:
    """Some variants take numbers as a tensor."""
    if param.kind != "tensor" or value is None or isinstance(value, Tensor):
        return value
    count = MEMBERS if op.name.endswith("ScalarList") else 1
    dtype = torch.float32 if op.foreach and data.dtype == torch.bfloat16 else data.dtype
    dtype = torch.int8 if param.accepted(SOC) == ["INT8"] else dtype
    return data.holding(torch.full((count,) if op.foreach else (), value, dtype=dtype))


def _work(op: Operator, data: Data) -> Work:
    subject, inputs = _subject(op.name), _inputs(op, data)
    pytorch = _in_pytorch(op, list(inputs.values()))
    own = {target.name: inputs[name] for name in inputs if (target := subject.target(name))}
    arguments = {
        param.name: _argument(
            op, data, param, own[param.name] if param.name in own else _usual(data, op, op, param)
        )
        for param in op.params
        if param.direction != "out"
    }
    written = [param for param in op.params if param.direction != "in"]
    results = in_aclnn(op.name, *tree_map_only(Tensor, Tensor.clone, list(arguments.values())))
    for param, result in zip(written, results, strict=True):
        if param.data_dependent:
            room = [data.count if n == max(result.shape) else n for n in result.shape]
            result = data.empty(tuple(room), result.dtype).zero_()
        arguments.setdefault(param.name, tree_map_only(Tensor, data.holding, result))

    def tensors(*directions: str) -> list[Tensor]:
        values = [arguments[param.name] for param in written if param.direction in directions]
        return [leaf for leaf in tree_leaves(values) if leaf is not None]

    call = op.name, *(arguments[param.name] for param in op.params)
    return Work(
        call, pytorch, tensors("out") + tensors("inout"), tensors("inout"), _recipe(op).compared
    )


def build(op: Operator, side: int, dtype: torch.dtype, form: str, growth: int = 1) -> Work:
    """With the first domain in which PyTorch's result has no NaN."""
    for domain in DOMAINS:
        torch.manual_seed(0)
        try:
            work = _work(op, Data(side, dtype, form, domain, growth, op.name, op.constants))
            saved = [tensor.clone() for tensor in work.updated]
            first = tree_leaves(work.pytorch())[0]
        except (RuntimeError, TypeError, aclnn.ArgumentError) as error:
            if dtype == torch.float32:
                raise
            failure = error
            continue
        has_nan = isinstance(first, Tensor) and bool(first.isnan().any())
        for tensor, before in zip(work.updated, saved, strict=True):
            tensor.copy_(before)
        if not has_nan:
            return work
        failure = RuntimeError("PyTorch gives NaN.")
    raise NoCounterpart(str(failure).splitlines()[0])
