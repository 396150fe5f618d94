"""Asks the reference what a call must give, and adds the output tensors that this needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Case, Fault, Place, Refused, Result, Scalar, Tensor, Undefined
from aclnn_py._contracts.dtypes import KIND, Array, Shape
from aclnn_py._contracts.samples import Draw
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.catalog import SpecError
from aclnn_py._spec.operators import Param

ANY_SHAPE = (-1,) * 10  # of an output that is described by its dtype alone


@dataclass(frozen=True)
class CallFacts:
    """What a reference gets through a keyword-only parameter named `call`."""

    name: str
    soc: str
    dtype: str  # that of the promoted operands, or else of the lead parameter
    dtypes: Mapping[str, str]  # of each input tensor and scalar, and each described output
    shapes: Mapping[str, Shape]  # of each output that the family described
    numbers: Mapping[str, Any]  # each scalar's own value, before any promotion


def _root_arguments(case: Case, member: int | None) -> dict[str, Any]:
    subject, arguments = case.subject, {}
    for root in subject.root_inputs:
        param = subject.target(root.name)
        value: Any = case.arguments[param.name] if param else subject.sources[root.name]
        if member is not None and param and value is not None:
            if param.kind.endswith("_list"):
                value = value[member]
            elif param.kind == "tensor":
                value = Scalar(value.dtype, value.data.reshape(-1)[member % value.data.size, ...])
        if root.kind in ("tensor", "scalar") and isinstance(value, int | float):
            number = np.asarray(value)
            value = Scalar(dtypes.WIDEST[dtypes.kind_of(number)], number)
        elif root.kind.endswith(("_array", "_list")) and not isinstance(value, list | None):
            value = [value]
        elif root.kind == "boolean":
            value = bool(value)
        elif root.kind == "dtype" and not param:
            value = next((name for name, code in dtypes.CODE.items() if code == value), None)
        arguments[root.name] = value
    return arguments


def _working_dtype(case: Case, arguments: Mapping[str, Any]) -> str:
    groups: tuple[list[str], list[str], list[str]] = [], [], []
    for name in case.subject.promoted:
        value = arguments[name]
        for operand in value if type(value) is list else [value]:
            if operand is not None:
                group = 2 if type(operand) is Scalar else 0 if operand.shape else 1
                groups[group].append(operand.dtype)
    if case.subject.op.result == "tensors":
        groups[2].clear()
    dtype = dtypes.promote(*groups) or case.dtype
    return "FLOAT" if case.subject.op.result == "float" and KIND[dtype] < dtypes.FLOAT else dtype


def _widened(value: Any, dtype: str, as_number: bool) -> Any:
    """`dtype`, if any, is what the operand is cast to first."""
    if type(value) is list:
        return [_widened(member, dtype, as_number) for member in value]
    if type(value) not in (Tensor, Scalar):
        return value
    data, own = value.data, value.dtype
    if dtype and dtype != own:
        own = dtypes.computed_in(dtype) if type(value) is Scalar else dtype
        data = dtypes.convert(dtypes.widen(data, value.dtype), own)
    wide = dtypes.widen(data, own)
    return wide.reshape(())[()] if as_number and wide.size == 1 else wide


def _to_torch(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_torch(member) for member in value]
    if isinstance(value, np.ndarray):
        return import_module("torch").from_numpy(value)
    return value.item() if isinstance(value, np.generic) else value


def _array(value: Any) -> Array:
    return np.asarray(value.numpy(force=True) if hasattr(value, "numpy") else value)


def _ask(case: Case, arguments: Mapping[str, Any], dtype: str) -> tuple[list[Any], list[Any]]:
    """The reference's answer for each output of the root, and the operands that it was given."""
    subject = case.subject
    operands = [
        _widened(
            arguments[root.name],
            dtype if root.name in subject.promoted else "",
            root.kind.startswith("scalar"),
        )
        for root in subject.root_inputs
    ]
    constants = subject.op.constants
    keywords: dict[str, Any] = {
        k: constants[k] for k in subject.reference.keywords if k in constants
    }
    if "call" in subject.reference.keywords:
        given = {r.name: case.given.get(str(subject.sources[r.name])) for r in subject.root_outputs}
        firsts: dict[str, Any] = {
            name: value[0] if isinstance(value, list) and value else value
            for name, value in (*given.items(), *arguments.items())
        }
        known = {name: v.dtype for name, v in firsts.items() if getattr(v, "dtype", "")}
        shapes = {n: d.shape for n, d in given.items() if type(d) is Draw and d.shape != ANY_SHAPE}
        numbers = {n: _widened(v, "", True) for n, v in arguments.items() if type(v) is Scalar}
        keywords["call"] = CallFacts(subject.op.name, subject.soc, dtype, known, shapes, numbers)
    passed = _to_torch(operands) if subject.options.get("torch") else operands
    answer = subject.reference.function(*passed, **keywords)
    answers = [answer] if len(subject.root_outputs) == 1 else list(answer)
    if len(answers) != len(subject.root_outputs):
        raise SpecError(
            f"The reference gave {len(answers)} of {len(subject.root_outputs)} outputs."
        )
    return answers, operands


def _result_dtype(subject: Subject, param: Param, kind: int, working: str) -> str:
    """The dtype of a result of that kind, where the reference names none."""
    if kind == dtypes.FLOAT and working in dtypes.REAL_PART:
        wanted = dtypes.REAL_PART[working]
    elif kind == KIND[working] or (subject.promoted and dtypes.BOOL < kind < KIND[working]):
        wanted = working
    else:
        wanted = (dtypes.WIDEST if working == "DOUBLE" else dtypes.DEFAULT)[kind]
    if subject.promoted:
        return wanted
    accepted = subject.accepted[param.name]
    if working in accepted and all(KIND[dtype] != kind for dtype in accepted):
        return working
    return subject.pick(param.name, wanted)


def _inputs_scale(operands: list[Any], shape: Shape) -> Array:
    fitting: list[Any] = [x for x in operands if isinstance(x, np.ndarray | np.generic)]
    sizes = [np.abs(dtypes.floating(x)) for x in fitting]
    sizes = [np.where(np.isfinite(size), size, 0) for size in sizes]
    try:
        return np.broadcast_to(reduce(np.maximum, sizes), shape)
    except ValueError:
        return np.asarray(max(size.max(initial=0) for size in sizes))


def _settle(case: Case, param: Param, place: Place, answer: Any, working: str) -> Tensor:
    """Records one result. Returns the tensor that takes it."""
    subject = case.subject
    result = replace(answer) if isinstance(answer, Result) else Result(answer)
    values = result.values = _array(result.values)
    for name in ("scale", "slack", "ignore", "any_nonfinite", "keep"):
        if getattr(result, name) is not None:
            setattr(result, name, _array(getattr(result, name)))
    given = _given(case, place)
    held = case.tensor(place) if _holds_input(case, param) else None
    if result.dtype:
        result.dtype = dtypes.dtype_name(result.dtype)
    elif held and not subject.promoted:
        result.dtype = held.dtype
    elif (
        given
        and given.dtype
        and (param is subject.lead or not (subject.promoted or param.castable))
    ):
        result.dtype = given.dtype
    else:
        result.dtype = _result_dtype(subject, param, dtypes.kind_of(values), working)
    shape = values.shape if result.capacity is None else tuple(map(int, result.capacity))
    tensor = held or _blank(given, _output_dtype(subject, param, result.dtype), shape)
    case.results[place] = result
    if param.castable and KIND[tensor.dtype] < KIND[result.dtype]:
        _refuse(case, "dtype-cast")
    elif not param.castable and tensor.dtype != result.dtype:
        _refuse(case, "dtype-mismatch")
    elif held and held.shape != shape:
        if param.same_count and np.prod(held.shape) == values.size:
            result.values = values.reshape(held.shape)
        else:
            _refuse(case, "shape-mismatch", "broadcast")
    return tensor


def _refuse(case: Case, *rules: str) -> None:
    """Keeps the rules of a call that is refused already, since either may be met first."""
    is_decided = case.expectation == "refused" or bool(case.rules)
    case.rules = (*case.rules, *rules) if is_decided else rules
    case.expectation = "refused"


def _output_dtype(subject: Subject, param: Param, dtype: str) -> str:
    accepted = subject.accepted[param.name]
    able = [other for other in accepted if KIND[other] >= KIND[dtype]]
    return dtype if dtype in accepted else (able or accepted or [dtype])[0]


def _holds_input(case: Case, param: Param) -> bool:
    value = case.arguments.get(param.name)
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, Tensor) and first.data is not None


def _given(case: Case, place: Place) -> Draw | None:
    given = case.given.get(place[0])
    found: Draw | None = given[place[1] or 0] if isinstance(given, list) else given
    return found


def _blank(given: Draw | None, dtype: str, shape: Shape) -> Tensor:
    if not given:
        return Tensor(dtype, shape)
    return Tensor(
        given.dtype or dtype,
        shape if given.shape == ANY_SHAPE else given.shape,
        layout=given.layout or "dense",
        format=given.format or "ND",
        is_pinned=bool(given.layout or given.format),
    )


def _guess_outputs(case: Case) -> None:
    """For a call that has no result, and for outputs that the reference left out."""
    subject = case.subject
    model = next((tensor for _, tensor in case.tensors()), Tensor(case.dtype, (1,)))
    for param in subject.op.params:
        if param.name in case.arguments:
            continue
        given, dtype = case.given.get(param.name), subject.pick(param.name, case.dtype)
        if param.kind == "tensor_list" and isinstance(given, list):
            case.arguments[param.name] = [_blank(draw, dtype, model.shape) for draw in given]
        elif param.kind == "tensor_list":
            models = case.arguments[subject.lead.name] if subject.op.foreach else [model]
            case.arguments[param.name] = [_blank(given, dtype, each.shape) for each in models]
        else:
            case.arguments[param.name] = _blank(given, dtype, model.shape)


def _member_count(case: Case) -> int:
    return next(len(value) for value in case.arguments.values() if isinstance(value, list))


def _outputs(case: Case, member: int | None) -> Iterator[tuple[str, Any]]:
    """Records the results of the call, or of one member of it. Yields the output arguments."""
    subject = case.subject
    arguments = _root_arguments(case, member)
    working = _working_dtype(case, arguments)
    answers, operands = _ask(case, arguments, working)
    if not subject.promoted:
        named = (arguments[root.name] for root in subject.root_inputs if root.kind == "dtype")
        working = next((dtype for dtype in named if dtype in KIND), working)
    for root, answer in zip(subject.root_outputs, answers, strict=True):
        param = subject.target(root.name)
        if not param or case.arguments.get(param.name, True) is None:
            continue
        name = param.name
        if answer is None:
            if name not in case.given and name not in case.arguments:
                dtype = subject.pick(name, working)
                empty: Any = [] if param.kind == "tensor_list" else Tensor(dtype, (0,))
                yield name, None if param.optional else empty
        elif root.kind == "tensor_list":
            parts = enumerate(answer)
            yield name, [_settle(case, param, (name, at), part, working) for at, part in parts]
        else:
            tensor = _settle(case, param, (name, member), answer, working)
            result = case.results[name, member]
            if result.scale is None and subject.op.budget.get("scale") == "inputs":
                result.scale = _inputs_scale(operands, result.values.shape)
            yield name, tensor


def _add_results(case: Case) -> None:
    if not case.subject.op.foreach:
        case.arguments.update(list(_outputs(case, None)))
        return
    members = [dict(_outputs(case, member)) for member in range(_member_count(case))]
    for name in members[0] if members else ():
        case.arguments[name] = [outputs[name] for outputs in members]


def evaluate(case: Case) -> Case:
    """Completes a case that has only its inputs, and nulls for outputs that are left out."""
    if case.expectation in ("runs", "either"):
        try:
            _add_results(case)
        except Refused as refusal:
            _refuse(case, *refusal.args)
        except Fault:
            case.expectation = "faults"
        except Undefined:
            case.expectation, case.results = "either", {}
    if len(case.arguments) < len(case.subject.params):
        _guess_outputs(case)
    case.arguments = {name: case.arguments[name] for name in case.subject.params}
    return case


def reevaluate(case: Case, changes: Mapping[str, Any], **fields: Any) -> Case:
    """The case with other arguments."""
    inputs = {
        name: value
        for name, value in case.arguments.items()
        if value is None or name not in case.subject.accepted or not _is_blank(case, name)
    }
    given = {name: value for name, value in case.given.items() if changes.get(name, 0) is not None}
    arguments = inputs | dict(changes)
    return evaluate(replace(case, arguments=arguments, given=given, results={}, **fields))


def reevaluate_cut(case: Case, **fields: Any) -> Case | None:
    """For inputs that were cut blindly. None if their shapes no longer make a call."""
    try:
        return reevaluate(case, {}, **fields)
    except Exception:  # a reference is written for valid shapes, and may fail in any way on others
        return None


def _is_blank(case: Case, name: str) -> bool:
    param = case.subject.params[name]
    return param.direction != "in" and not _holds_input(case, param)
