"""Turns a family's sample for the root into a case for one of its variants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Case, Scalar, Tensor
from aclnn_py._contracts.evaluate import ANY_SHAPE, evaluate
from aclnn_py._contracts.samples import Draw, Sample, draw_values
from aclnn_py._contracts.subject import Subject
from aclnn_py._spec.catalog import SpecError
from aclnn_py._spec.operators import SCALAR_KINDS, TENSOR_KINDS, Param

_NUMBERS: dict[str, Any] = {"boolean": bool, "integer": int, "unsigned": int, "real": float}
_ITEMS: dict[str, Any] = {"int_array": int, "float_array": float, "bool_array": bool}
_ABSENT: Any = object()


def as_draw(value: Any) -> Draw:
    if type(value) is Draw:
        return value
    array = np.asarray(value)
    return Draw(array.shape, array)


def _is_single(subject: Subject, root: Param, param: Param) -> bool:
    """Whether the variant has room for only one value where the root takes a tensor."""
    is_tensor = param.kind == "tensor_list" if subject.op.foreach else param.kind in TENSOR_KINDS
    return root.kind == "tensor" and not is_tensor


def fits(subject: Subject, sample: Sample) -> bool:
    """Whether the variant can make this call. Open values give way to what the variant fixes."""
    if sample.is_shim_only and not subject.is_ours and sample.expectation != "runs":
        return False
    if subject.op is subject.root:
        return True
    is_valid = sample.expectation == "runs"
    seen = set()
    for root in subject.root.params:
        value, param = sample.arguments.get(root.name, _ABSENT), subject.target(root.name)
        is_open = type(value) is Draw and value.values is None
        if value is _ABSENT:
            continue
        if param is None:
            literal = subject.sources[root.name]
            if is_open and (is_valid or not value.shape):
                continue
            plain: Any = value.values if type(value) is Draw else value
            if literal is None:
                if not (plain is None and not is_open) and not _is_empty_array(root, plain):
                    return False
            elif np.size(plain) != 1 or np.ravel(plain)[0] != literal:
                return False
        elif value is None:
            if not param.optional:
                return False
        elif param.name in seen:
            if not is_valid or not is_open:
                return False
        elif _is_single(subject, root, param):
            if as_draw(value).shape and not (is_open and is_valid):
                return False
        elif root.kind in _ITEMS and param.kind in _NUMBERS and len(value) != 1:
            return False
        if param:
            seen.add(param.name)
    return True


def _is_empty_array(root: Param, value: Any) -> bool:
    return root.kind in _ITEMS and len(value) == 0


class Binder:
    """`chosen` fixes the dtypes of some parameters, whatever the family said."""

    def __init__(
        self,
        subject: Subject,
        dtype: str,
        rng: np.random.Generator,
        chosen: Mapping[str, str] | None = None,
    ) -> None:
        self.subject = subject
        self.dtype = dtype
        self.rng = rng
        self.chosen = chosen or {}

    def _dtype_for(self, param: Param, draw: Draw, is_number: bool) -> str:
        if fixed := self.chosen.get(param.name) or draw.dtype:
            return fixed
        wanted = self.dtype
        if param is self.subject.lead:
            return wanted
        if draw.whole and wanted != "INT32":
            wanted = "INT64"
        if is_number:
            kind = dtypes.KIND[wanted] if draw.values is None else dtypes.kind_of(draw.values)
            if param.kind in SCALAR_KINDS or kind > dtypes.KIND[wanted]:
                is_large = draw.values is not None and draw.values.dtype == np.uint64
                wanted = "UINT64" if is_large else dtypes.WIDEST[kind]
        return self.subject.pick(param.name, wanted)

    def _tensor(self, param: Param, value: Any, is_number: bool = False) -> Tensor:
        draw = as_draw(value)
        dtype = self._dtype_for(param, draw, is_number)
        return Tensor(
            dtype,
            draw.shape,
            draw_values(draw, dtype, self.rng),
            draw.layout or "dense",
            draw.format or "ND",
            is_pinned=bool(draw.layout or draw.format) or dtype == "INT4",
            draw=draw if draw.values is None else None,
        )

    def _scalar(self, param: Param, value: Any) -> Scalar:
        draw = as_draw(value)
        draw = replace(draw, shape=()) if draw.shape else draw
        dtype = self._dtype_for(param, draw, True)
        # An open value is drawn to suit the tensors, so that no negative one meets an unsigned.
        is_narrow = draw.values is None and dtypes.KIND[self.dtype] == dtypes.INTEGER
        values = draw_values(
            draw, self.dtype if is_narrow and dtype == "INT64" else dtype, self.rng
        )
        return Scalar(dtype, dtypes.convert(values, dtype))

    def _number(self, param: Param, value: Any) -> Any:
        if type(value) is Draw:
            drawn_as = {"real": "DOUBLE", "boolean": "BOOL", "unsigned": "UINT32"}
            draw = replace(value, shape=())
            value = draw_values(draw, drawn_as.get(param.kind, "INT64"), self.rng)
        elif isinstance(value, list | tuple):
            (value,) = value
        number = _NUMBERS[param.kind](np.real(value))
        return float(np.float32(number)) if param.ctype.endswith("float") else number

    def _argument(self, param: Param, value: Any, root_kind: str) -> Any:
        kind = param.kind
        if value is None or kind == "string":
            return value
        if kind == "tensor":
            if root_kind == "tensor_list":
                (value,) = value
            return self._tensor(param, value, root_kind not in TENSOR_KINDS)
        if kind == "scalar":
            return self._scalar(param, value)
        if kind == "dtype":
            named = dtypes.dtype_name(value) if isinstance(value, str) else value
            return self.chosen.get(param.name, named)
        if kind in _NUMBERS:
            return self._number(param, value)
        if kind == "float_array":
            return [float(np.float32(item)) for item in value]
        if kind in _ITEMS:
            return [_ITEMS[kind](item) for item in value]
        single = self._tensor if kind == "tensor_list" else self._scalar
        return [single(param, member) for member in value]

    def _unstated(self, param: Param, name: str) -> Any:
        for defaults in (self.subject.op.defaults, self.subject.root.defaults):
            if name in defaults:
                return defaults[name]
        if param.kind == "dtype":
            return self.subject.pick(param.name, self.dtype)
        if param.optional:
            return None
        if param.name not in self.subject.sources.values() and param.kind in _NUMBERS:
            return 0
        raise SpecError(f"The family gives no value for {name}.")

    def _stated(self, sample: Sample) -> dict[str, tuple[Any, str]]:
        """For each input of the variant: the sample's value, and the kind that it was meant as."""
        subject, stated = self.subject, dict[str, tuple[Any, str]]()
        written = {subject.sources[root.name] for root in subject.root_outputs}
        pairs = [(root, subject.target(root.name)) for root in subject.root_inputs]
        pairs += [(param, param) for param in subject.op.params if param.name not in written]
        for root, param in pairs:
            if param and param.name not in stated and (param.direction != "out" or root != param):
                value = sample.arguments.get(root.name, _ABSENT)
                if value is _ABSENT:
                    value = self._unstated(param, root.name)
                stated[param.name] = value, root.kind
        return stated

    def _described_outputs(self, sample: Sample, case: Case) -> dict[str, Any]:
        given: dict[str, Any] = {}
        subject = self.subject
        for root in subject.root_outputs:
            param = subject.target(root.name)
            if not param or param.name in case.arguments:
                continue
            value = sample.arguments.get(root.name, _ABSENT)
            if value is None:
                case.arguments[param.name] = None
                continue
            dtype = self.chosen.get(param.name, "")
            draws = [_output_draw(v) for v in (value if isinstance(value, list) else [value])]
            if dtype or param is subject.lead:
                draws = [replace(d, dtype=dtype or d.dtype or self.dtype) for d in draws]
            if value is not _ABSENT or draws[0].dtype:
                given[param.name] = draws if isinstance(value, list) else draws[0]
        return given

    def _members(self, samples: Sequence[Sample]) -> dict[str, Any]:
        """A Foreach form: each sample gives one member of every list, and the first the rest."""
        rows = [self._stated(sample) for sample in samples]
        arguments: dict[str, Any] = {}
        for name, (first, root_kind) in rows[0].items():
            param = self.subject.params[name]
            values = [row[name][0] for row in rows]
            if param.kind == "tensor_list":
                arguments[name] = [self._tensor(param, value) for value in values]
            elif param.kind == "scalar_list":
                arguments[name] = [self._scalar(param, value) for value in values]
            elif param.kind == "tensor":
                head = self._scalar(param, first)
                each = values[1:] if "ScalarList" in self.subject.op.name else []
                rest = [self._scalar(param, replace(as_draw(v), dtype=head.dtype)) for v in each]
                data = np.stack([scalar.data for scalar in (head, *rest)])
                arguments[name] = Tensor(head.dtype, data.shape, data)
            else:
                arguments[name] = self._argument(param, first, root_kind)
        return arguments

    def bind(self, samples: Sequence[Sample]) -> Case:
        """Takes one sample, or for a Foreach form one for each member."""
        subject, sample = self.subject, samples[0]
        if subject.op.foreach:
            arguments = self._members(samples)
        else:
            arguments = {
                name: self._argument(subject.params[name], value, root_kind)
                for name, (value, root_kind) in self._stated(sample).items()
            }
        lead = arguments.get(subject.lead.name)
        lead = lead[0] if isinstance(lead, list) and lead else lead
        dtype = getattr(lead, "dtype", self.chosen.get(subject.lead.name, self.dtype))
        case = Case(subject, dtype, arguments, sample.expectation, sample.rules)
        case.given = self._described_outputs(sample, case)
        evaluate(case)
        if not subject.is_ours and any(each.is_shim_only for each in samples):
            case.expectation, case.results = "either", {}  # it still shows which dtypes run
        return case


def _output_draw(value: Any) -> Draw:
    """An output is described by a tensor, a shape or a dtype."""
    if value is _ABSENT or isinstance(value, str):
        return Draw(ANY_SHAPE, dtype="" if value is _ABSENT else dtypes.dtype_name(value))
    return value if type(value) is Draw else Draw(tuple(map(int, value)))
