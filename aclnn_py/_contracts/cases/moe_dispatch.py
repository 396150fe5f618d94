"""Families and references of the operators that hand tokens to experts, and gather them again."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Sample,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases.quantize import held

_SIZES = ((3, 4, 2), (9, 33, 3), (1, 5, 1), (0, 3, 2))  # tokens, columns, copies of each
_EXPERTS = 5


def _tokens(g: Gen, size: tuple[int, int, int], mode: int, experts: int) -> tuple[Any, ...]:
    """x, its experts, and a scale and an offset for that quantMode."""
    tokens, width, k = size
    inputs = g.tensor((tokens, width)), g.index((tokens, k), _EXPERTS + 1)
    if mode == 0:
        return *inputs, g.tensor((1,), 10, 50), g.tensor((1,))
    shapes = [(experts, width), (1, width)] if mode == 1 else [(tokens,)]
    shape = g.random.choice([None, *shapes]) if g.takes_tensor("scaleOptional") else None
    return *inputs, shape and g.tensor(shape), None


@family(lead="x")
def init_routing_v3_cases(g: Gen) -> Samples:
    def call(mode: int = -1, size: tuple[int, int, int] = _SIZES[0], **more: Any) -> Sample:
        span = more.get("activeExpertRangeOptional", [0, _EXPERTS])
        usual = {"expertNum": _EXPERTS, "expertTokensNumFlag": True, "quantMode": mode}
        return g.call(*_tokens(g, size, mode, abs(span[-1] - span[0])), **usual | more)

    yield call()
    yield call(expertTokensNumFlag=False)
    if g.is_float:
        inputs = g.tensor((1, 2)), np.array([[1]]), np.array([[np.inf, 1]])
        yield g.call(*inputs, expertCapacity=1, expertNum=2, dropPadMode=1, quantMode=1)
    for size in _SIZES:
        for mode in (-1, 0, 1) if g.is_float else (-1,):
            for form in range(3):
                options = {
                    "activeNum": g.random.choice((-1, 0, 4)),
                    "rowIdxType": g.random.randint(0, 1),
                    "activeExpertRangeOptional": g.random.choice(([0, 5], [1, 4])),
                }
                yield call(mode, size, expertTokensNumType=form, **options)
            yield call(mode, size, dropPadMode=1, expertCapacity=2, expertTokensNumType=1)
    wrong: list[dict[str, Any]] = [{"dropPadMode": 1}, {"dropPadMode": 2}, {"rowIdxType": 2}]
    wrong += [{"activeExpertRangeOptional": span} for span in ([0, 6], [3, 2], [-1, 2])]
    wrong += [{"expertNum": -1}, {"activeNum": -2}, {"expertTokensNumType": 3}]
    for attributes in wrong:
        yield call(**attributes).refused("attribute-range")
    yield call(activeExpertRangeOptional=[1]).refused("array-length")
    yield call(2).refused("option-unsupported").shim_only()
    yield (
        call(dropPadMode=1, expertCapacity=2, rowIdxType=1)
        .refused("option-unsupported")
        .shim_only()
    )
    x = g.tensor((2, 3))
    yield g.call(x, g.index((3, 1), 2), expertNum=2).refused("shape-mismatch")
    outputs = {"expandedXOut": g.tensor((2, 3), dtype="i8"), "expandedRowIdxOut": (2,)}
    yield g.call(x, g.index((2, 1), 2), expertNum=2, quantMode=0, **outputs).refused(
        "null-argument"
    )


def _dispatch(
    inputs: tuple[Any, ...], mode: int, span: range, active: int, capacity: int
) -> tuple[Result, list[int], Array, Result | None]:
    """The copies, which one is in each row (or -1), each expert's count, and the rows' scales."""
    x, experts, scale, offset = inputs
    if mode == 0 and (scale is None or offset is None):
        raise Refused("null-argument")
    if mode == 1 and scale is not None and len(scale) not in (1, len(span)):
        raise Refused("shape-mismatch")
    queues = [np.flatnonzero(experts == expert).tolist() for expert in span]
    counts = np.array([len(queue) for queue in queues], int)
    if capacity:
        queues = [(queue + [-1] * capacity)[:capacity] for queue in queues]
    order = [copy for queue in queues for copy in queue]
    length = len(order) if capacity else min(active, experts.size) if active > 0 else experts.size
    copies = np.array((order + [-1] * length)[:length], int)
    is_real = copies >= 0
    tokens = copies[is_real] // experts.shape[1]
    rows, scales = np.zeros((length, x.shape[1]), x.dtype), np.zeros(length)
    values = x[tokens].astype(np.float32)
    if mode == -1:
        rows[is_real], scales[is_real] = x[tokens], 0 if scale is None else scale[tokens]
    elif mode == 0:
        rows[is_real] = held(values * np.float32(scale[0]) + np.float32(offset[0]), -128, 127)
    else:
        if scale is not None:
            owners = experts.ravel()[copies[is_real]] - span.start
            values *= (scale if len(scale) == 1 else scale[owners]).astype(np.float32)
        steps = np.abs(values).max(1) / 127
        rows[is_real], scales[is_real] = held(values / steps[:, None], -128, 127), steps
    is_spare = ~is_real & (not capacity)
    shape = (len(span), capacity, x.shape[1]) if capacity else rows.shape
    expanded = Result(
        (rows if mode == -1 else rows.astype(int)).reshape(shape),
        dtype="" if mode == -1 else "i8",
        ignore=np.broadcast_to(is_spare[:, None], rows.shape).reshape(shape),
    )
    has_scales = mode == 1 or (mode == -1 and scale is not None and len(scale) > 0)
    return (
        expanded,
        order,
        counts,
        Result(scales, dtype="f32", ignore=is_spare) if has_scales else None,
    )


def _rows_of_copies(order: list[int], count: int) -> Array:
    return np.array([order.index(copy) if copy in order else -1 for copy in range(count)], int)


@reference
def init_routing_v3(*arguments: Any) -> tuple[Any, ...]:
    active, capacity, total, is_padded, form, has_counts, mode, span, lists_copies = arguments[4:]
    span, count = range(*span) if span else range(total), arguments[1].size
    expanded, order, counts, scales = _dispatch(
        arguments[:4], mode, span, active, capacity if is_padded else 0
    )
    index = Result(_rows_of_copies(order, count))
    if lists_copies:
        padded = np.array((order + [0] * count)[:count], int)
        index = Result(padded, ignore=np.arange(count) >= len(order))
    listed = Result(counts if form or is_padded else np.cumsum(counts))
    if form == 2:
        pairs = [(expert, size) for expert, size in zip(span, counts, strict=True) if size]
        table = np.array((pairs + [(0, 0)] * total)[:total], int)
        listed = Result(table, ignore=np.indices(table.shape)[0] > len(pairs))
    return expanded, index, listed if has_counts else None, scales


@family(lead="x")
def init_routing_v2_cases(g: Gen) -> Samples:
    modes = (0, 1) if g.takes_tensor("scaleOptional") else (-1,)

    def call(*options: Any, mode: int = modes[-1], size: Any = _SIZES[0]) -> Sample:
        return g.call(*_tokens(g, size, mode, _EXPERTS), *options, quantMode=mode)

    for size in _SIZES:
        for mode in modes:
            for flag in range(3):
                yield call(g.random.choice((0, 4)), 0, _EXPERTS, 0, flag, mode=mode, size=size)
            yield call(0, 2, _EXPERTS, 1, 0, g.random.random() < 0.7, mode=mode, size=size)
    yield call(0, 0, 0, mode=modes[0])
    for options in ((0, 0, 0, 0, 1), (0, 0, 5, 1), (0, 1, 5, 2), (0, 0, 5, 0, 3)):
        yield call(*options).refused("attribute-range")
    if len(modes) > 1:
        yield call(0, 0, 5, mode=-1).refused("attribute-range")


@reference
def init_routing_v2(*arguments: Any) -> tuple[Any, ...]:
    active, capacity, total, is_padded, flag, has_counts, mode = arguments[4:]
    experts = arguments[1]
    span = range(total or experts.max(initial=0) + 1)
    expanded, order, counts, scales = _dispatch(
        arguments[:4], mode, span, active, capacity if is_padded else 0
    )
    listed = (None, np.cumsum(counts), counts)[0 if is_padded else flag]
    before = counts if is_padded and has_counts else None
    return expanded, _rows_of_copies(order, experts.size), listed, before, scales


@family(lead="x")
def init_routing_cases(g: Gen) -> Samples:
    for tokens, width, k in _SIZES:
        numbers = np.arange(tokens * k).reshape(k, tokens).T
        for active in (tokens, 2, 99):
            yield g.call(g.tensor((tokens, width)), numbers, g.index((tokens, k), 4), active)
    x, numbers = g.tensor((2, 3)), np.array([[0], [1]])
    outputs = {"expandedXOut": (2, 3), "expandedRowIdxOut": (2,), "expandedExpertIdxOut": (2,)}
    yield g.call(x, numbers + 1, numbers, 2, **outputs).faults()
    yield g.call(x, numbers.T, numbers, 2).refused("shape-mismatch")
    yield g.call(x, numbers, numbers, -1).refused("attribute-range")


@reference
def init_routing(x: Array, numbers: Array, experts: Array, active: int) -> tuple[Array, ...]:
    copies = numbers.ravel()[np.argsort(experts, None, kind="stable")]
    tokens = copies[: active * numbers.shape[1]] % max(len(x), 1)
    return x[tokens], np.argsort(copies), np.sort(experts, None)


@family
def expert_ends_cases(g: Gen) -> Samples:
    for length, experts in ((6, 3), (200, 31), (3, 40), (0, 2)):
        yield g.call(np.sort(g.rng.integers(0, experts + 1, length)), experts)
    yield g.call(np.arange(3), 0).refused("attribute-range")
    yield g.call(np.zeros((2, 2), int), 2).refused("rank-mismatch")


@reference
def expert_ends(experts: Array, count: int) -> Array:
    return np.searchsorted(experts, np.arange(count), "right")


@family(lead="tokens")
def re_routing_cases(g: Gen) -> Samples:
    for shape, most in (((2, 3), 3), ((4, 5), 4), ((1, 1), 2), ((2, 2), 0)):
        table = g.rng.integers(0, most + 1, shape)
        rows = int(table.sum())
        yield g.call(g.tensor((rows, 7)), g.values(table, "i32"), g.tensor((rows,)))
        yield g.call(g.tensor((rows, 2)), g.values(table, "i64"))
    tokens = g.tensor((3, 2))
    outputs = {"permuteTokenIdxOut": (3,), "expertTokenNumOut": g.tensor((2,), dtype="i32")}
    for sizes in ([[1, 1]], [[2, 2]], [[-1, 4]]):
        yield g.call(tokens, g.values(sizes, "i32"), **outputs).faults()
    table = np.array([[1, 2]])
    yield g.call(tokens, table[0]).refused("rank-mismatch")
    yield g.call(tokens, table, idxType=1).refused("option-unsupported").shim_only()
    yield g.call(tokens, table, expertTokenNumType=2).refused("attribute-range")


@reference
def re_routing(
    tokens: Array, table: Array, scales: Array | None, *_: int, call: CallFacts
) -> tuple[Any, ...]:
    experts = np.repeat(np.indices(table.shape)[1], table.ravel())
    order = np.argsort(experts, kind="stable")
    moved = None if scales is None or not len(scales) else Result(scales[order], dtype="f32")
    counts = Result(table.sum(0), dtype=call.dtypes["expertTokenNumPerRank"])
    return tokens[order], moved, order, counts


@family(lead="expandedX")
def combine_cases(g: Gen) -> Samples:
    def call(size: tuple[int, int, int] = _SIZES[0], mode: int = 0, /, **more: Any) -> Sample:
        tokens, width, k = size
        rows = (3, 2, width) if mode % 2 else (tokens * k, width)
        usual = {
            "expandedRowIdx": g.tensor((tokens * k,), -(mode % 2), max(np.prod(rows[:-1]) - 1, 0)),
            "x1Optional": g.tensor((tokens, width)),
            "x2Optional": g.tensor((tokens, width)),
            "biasOptional": g.tensor((3, width)),
            "scalesOptional": g.tensor((tokens, k)),
            "expertIdxOptional": g.index((tokens, k), 3),
        }
        return g.call(g.tensor(rows), **usual | more, dropPadMode=mode)

    bare = dict.fromkeys(("x1Optional", "x2Optional", "biasOptional", "expertIdxOptional"))
    for size in _SIZES:
        for mode in range(4):
            yield call(size, mode)
            yield call(size, mode, **bare)
            yield call(size, mode, x2Optional=None, scalesOptional=None, k=size[2])
    yield call(expandedRowIdx=np.arange(1, 7), out=(3, 4)).faults()
    yield call(expertIdxOptional=np.full((3, 2), 3), out=(3, 4)).faults()
    for name in ("x1Optional", "expertIdxOptional"):
        yield call(**{name: None}, out=(3, 4)).refused("null-argument")
    for name in ("x1Optional", "biasOptional", "scalesOptional"):
        yield call(**{name: g.tensor((3, 5))}, out=(3, 4)).refused("shape-mismatch")
    yield call(_SIZES[0], 4).refused("attribute-range")
    yield call(reserved1Optional=g.tensor((1,))).refused("option-unsupported").shim_only()
    yield call(range1Optional=[0, 1]).refused("option-unsupported").shim_only()


@reference
def combine(rows: Array, index: Array, *rest: Any) -> Result:
    first, second, bias, scales, experts = rest[:5]
    mode, k = rest[9], rest[13] if scales is None else scales.shape[1]
    places = index.reshape(-1, k) if mode >= 2 else index.reshape(k, -1).T
    shapes = [each.shape[0] for each in (first, second) if each is not None]
    if any(length != len(places) for length in shapes) or (second is not None and first is None):
        raise Refused
    if bias is not None and places.size and (experts is None or experts.shape != places.shape):
        raise Refused
    weights = (np.ones(places.shape) if scales is None else scales)[..., None]
    copies = rows.reshape(-1, rows.shape[-1])[places]
    terms = [np.where(places[..., None] < 0, 0, weights * copies)]
    terms += [] if bias is None or experts is None else [weights * bias[experts]]
    terms += [residual[:, None] for residual in (first, second) if residual is not None]
    joined = np.concatenate(terms, 1)
    return Result(joined.sum(1), scale=np.abs(joined).sum(1))
