"""The cases that every operator gets from one of its plain, valid calls."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aclnn_py._contracts.case import Case, Place, Tensor, place_name
from aclnn_py._contracts.dtypes import Shape
from aclnn_py._contracts.evaluate import ANY_SHAPE, reevaluate, reevaluate_cut
from aclnn_py._contracts.layouts import expanded_axis
from aclnn_py._contracts.library import OBJECTS

LAYOUTS = ("stepped", "sliced", "permuted", "offset")
TAG_OF_RANK = {3: "NCL", 4: "NCHW", 5: "NCDHW"}  # as torch_npu tags every tensor


def _movable(case: Case) -> dict[Place, Tensor]:
    return {p: t for p, t in case.tensors() if not t.is_pinned and 0 not in t.shape}


def _layouts_for(case: Case) -> tuple[str, ...]:
    return (*LAYOUTS, "reversed", "misaligned") if case.subject.is_ours else LAYOUTS


def with_layout(case: Case, layout: str) -> Case:
    tensors = {place: replace(tensor, layout=layout) for place, tensor in _movable(case).items()}
    return case.with_tensors(tensors, contract="layouts", label=f"{layout} views")


def with_mixed_layouts(case: Case, rng: random.Random) -> Case:
    choices = ("dense", *_layouts_for(case))
    tensors = {p: replace(t, layout=rng.choice(choices)) for p, t in _movable(case).items()}
    return case.with_tensors(tensors, contract="layouts", label="mixed views")


def _tagged(case: Case) -> Iterator[Case]:
    tensors = {
        place: replace(tensor, format=TAG_OF_RANK[len(tensor.shape)])
        for place, tensor in _movable(case).items()
        if len(tensor.shape) in TAG_OF_RANK
    }
    if tensors:
        yield case.with_tensors(tensors, contract="layouts", label="format tags")


def _expanded(case: Case) -> Iterator[Case]:
    for place, tensor in _movable(case).items():
        axis = expanded_axis(tensor.shape)
        is_input = case.subject.params[place[0]].direction == "in" and _is_read_only(case, place)
        is_free = tensor.draw is not None and not tensor.draw.distinct
        if is_input and is_free and axis is not None and not place[1]:
            assert tensor.data is not None
            data = np.broadcast_to(tensor.data.take([0], axis), tensor.shape).copy()
            changed = case.with_tensors({place: replace(tensor, data=data, layout="expanded")})
            other = reevaluate(changed, {}, contract="layouts", label="a stride of 0")
            if other.expectation == "runs":
                yield other


def _is_read_only(case: Case, place: Place) -> bool:
    return place not in case.results


def _aliased(case: Case) -> Iterator[Case]:
    """Any library must allow it for a pointwise operator, and ours for all, even in part."""
    subject, tensors = case.subject, _movable(case)
    if not (subject.is_ours or subject.is_pointwise):
        return
    for source, under in tensors.items():
        if subject.params[source[0]].direction != "in" or source[1]:
            continue
        for place, output in tensors.items():
            is_like = (output.dtype, output.shape) == (under.dtype, under.shape)
            if output.data is None and (is_like or subject.is_ours) and not place[1]:
                for shift in (0, 1) if subject.is_ours and is_like else (0,):
                    yield case.with_tensors(
                        {place: replace(output, over=(source, shift))},
                        contract="aliasing",
                        label=f"{place_name(place)} over {place_name(source)}",
                    )


def _reshaped_outputs(case: Case) -> Iterator[Case]:
    for place, tensor in _movable(case).items():
        if case.subject.params[place[0]].same_count and tensor.data is None:
            flat = replace(tensor, shape=(1, math.prod(tensor.shape)))
            if case.subject.is_ours:
                yield case.with_tensors({place: flat}, label="an output of the same count")


def equivalents(case: Case, rng: random.Random) -> Iterator[Case]:
    """Calls that must give the same result."""
    for layout in _layouts_for(case):
        yield with_layout(case, layout)
    yield with_mixed_layouts(case, rng)
    yield from _tagged(case)
    yield from _expanded(case)
    yield from _aliased(case)
    yield from _reshaped_outputs(case)
    yield replace(case, workspace_fill=0, contract="workspace", label="a zeroed workspace")
    if not any(param.data_dependent for param in case.subject.op.params):
        yield replace(case, launches=2, contract="rerun", label="a second launch")


def _invalid(case: Case, label: str, *rules: str) -> Case:
    return replace(case, expectation="refused", rules=rules, label=label, results={})


def _nulls(case: Case) -> Iterator[Case]:
    for name, param in case.subject.params.items():
        if case.arguments[name] is None or not (param.kind in OBJECTS or param.kind == "string"):
            continue
        label = f"a null {name}"
        arguments = case.arguments | {name: None}
        if not param.optional:
            yield _invalid(replace(case, arguments=arguments), label, "null-argument")
            continue
        other = reevaluate(case, {name: None}, expectation="either", label=label)
        # Without a result its outputs are guesses, which would break a second rule.
        yield other if other.results else replace(other, arguments=arguments)


def _with_shape(case: Case, place: Place, shape: Shape, layout: str = "dense") -> Case:
    tensor = case.tensor(place)
    is_kept = tensor.data is not None and layout == "dense"
    data = np.resize(tensor.data, shape) if tensor.data is not None and is_kept else None
    return case.with_tensors({place: replace(tensor, shape=shape, data=data, layout=layout)})


def _bad_descriptors(case: Case, place: Place, tensor: Tensor) -> Iterator[Case]:
    name = place_name(place)
    nine = _with_shape(case, place, (1,) * (9 - len(tensor.shape)) + tensor.shape)
    label = f"{name} of rank 9"
    yield replace(_invalid(nine, label, "rank-limit"), expectation="either")
    if not case.subject.is_ours:
        return
    private = case.with_tensors({place: replace(tensor, format="FRACTAL_Z")})
    yield _invalid(private, f"{name} in a private format", "format")
    for shape, rule in (((2, -1), "shape-negative"), ((1 << 32, 1 << 32), "size-overflow")):
        hostile = _with_shape(case, place, shape, "unbacked")
        yield replace(_invalid(hostile, f"{name} of shape {list(shape)}", rule), launches=0)


def _wrong_output(case: Case, place: Place, tensor: Tensor) -> Iterator[Case]:
    given = case.given.get(place[0])
    if isinstance(given, list) or (given and given.shape != ANY_SHAPE) or 0 in tensor.shape:
        return
    *outer, last = tensor.shape or (1,)
    step = -1 if case.subject.params[place[0]].data_dependent else 1
    wrong = _with_shape(case, place, (*outer, last + step))
    if step > 0 or case.subject.is_ours:
        yield _invalid(wrong, f"{place_name(place)} of the wrong shape", "shape-mismatch")


def _wrong_lists(case: Case) -> Iterator[Case]:
    subject = case.subject
    lists = {
        name: members
        for name, members in case.arguments.items()
        if subject.params[name].kind.endswith("_list") and members
    }
    for name, members in lists.items():
        is_tied = len(lists) > 1 if subject.op.foreach else subject.params[name].direction == "out"
        if is_tied:
            longer = replace(case, arguments=case.arguments | {name: [*members, members[-1]]})
            yield _invalid(longer, f"one member too many in {name}", "list-length")
    if subject.op.foreach and subject.is_ours:
        empty = replace(case, arguments=case.arguments | {name: [] for name in lists})
        yield _invalid(empty, "empty lists", "list-length")


def _emptied(case: Case) -> Iterator[Case]:
    """An empty batch, or an empty last axis. The output may still have elements."""
    shapes = (tensor.shape for _, tensor in case.tensors() if tensor.data is not None)
    shape = max(shapes, key=len, default=())
    for extent in dict.fromkeys(shape[:1] + shape[-1:]):
        empty = case.with_axes_cut(extent, slice(0))
        other = reevaluate_cut(empty, expectation="either", label="an empty axis")
        if other and other.expectation == "either" and not case.given:
            yield other


def corruptions(case: Case) -> Iterator[Case]:
    """Calls that break one rule each, and calls that may be refused if they do not run."""
    yield from _nulls(case)
    for place, tensor in case.tensors():
        if not place[1]:
            yield from _bad_descriptors(case, place, tensor)
            if tensor.data is None and place in case.results:
                yield from _wrong_output(case, place, tensor)
    yield from _wrong_lists(case)
    yield from _emptied(case)
