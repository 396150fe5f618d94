"""Matrix products with a collective before or after them."""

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
    Shape,
    convert,
    family,
    reference,
    spacing,
)
from aclnn_py._contracts.ranks import Seat, held_by_each, seat_of

# op-plugin's manual has 2, 4 or 8 ranks, and an inner axis of at least 256.
DOCUMENTED = [(Seat(0, 2), (4, 256, 5)), (Seat(1, 2), (2, 259, 33)), (Seat(2, 4), (8, 256, 3))]
OTHERS = [
    (Seat(0, 1), (3, 5, 4)),
    (Seat(1, 3), (6, 7, 1)),
    (Seat(3, 4), (4, 3, 17)),
    (Seat(1, 2), (0, 3, 2)),
    (Seat(0, 2), (2, 0, 2)),
]


def _call(g: Gen, seat: Seat, sizes: Shape, **stated: Any) -> Sample:
    *rows, depth, columns = sizes
    drawn = {"x1": g.tensor((*rows, depth), -1, 1), "x2": g.tensor((depth, columns), -1, 1)}
    return g.call(**drawn | {"group": str(seat)} | stated)


def _products(g: Gen) -> Samples:
    for seat, sizes in DOCUMENTED:
        yield _call(g, seat, sizes)
        yield _call(g, seat, sizes, bias=g.tensor(sizes[-1:])).shim_only()
    for seat, sizes in OTHERS:
        yield _call(g, seat, sizes, bias=g.tensor(sizes[-1:])).shim_only()
    seat, sizes = DOCUMENTED[0]
    yield _call(g, seat, sizes, x2=g.tensor((3, 5))).refused("shape-mismatch")
    yield _call(g, seat, sizes, x2=g.tensor((256,))).refused("rank-mismatch")
    yield _call(g, seat, sizes, bias=g.tensor((4,))).refused("shape-mismatch")
    yield _call(g, seat, sizes, group="nobody").refused("group-unknown").shim_only()
    if g.has("reduceOp"):
        yield _call(g, seat, sizes, reduceOp="max").refused("attribute-range")


@family(lead="x1")
def matmul_all_reduce_cases(g: Gen) -> Samples:
    yield from _products(g)
    for seat, sizes in [(Seat(1, 2), (2, 3, 8, 5)), (Seat(0, 4), (3, 16, 9))]:
        addend = g.tensor((*sizes[:-2], sizes[-1]))
        yield _call(g, seat, sizes, bias=g.tensor(sizes[-1:]))
        yield _call(g, seat, sizes, x3=addend)
        yield _call(g, seat, sizes, bias=g.tensor(sizes[-1:]), x3=addend)
        yield _call(g, seat, sizes, x3=g.tensor((1, 2))).refused("shape-mismatch")


@family(lead="x1")
def matmul_reduce_scatter_cases(g: Gen) -> Samples:
    yield from _products(g)
    yield _call(g, Seat(0, 2), (3, 256, 2)).refused("shape-mismatch")


@family(lead="x1")
def all_gather_matmul_cases(g: Gen) -> Samples:
    yield from _products(g)
    yield _call(g, *DOCUMENTED[0], gatherOut=None).shim_only()
    yield _call(g, *DOCUMENTED[0], gatherIndex=1).refused("option-unsupported").shim_only()
    yield _call(g, *DOCUMENTED[0], gatherIndex=2).refused("attribute-range")


def _seat(group: str) -> Seat:
    if seat := seat_of(group):
        return seat
    raise Refused("group-unknown")


def _summed(x1: Array, x2: Array, addends: list[Any], seat: Seat, dtype: str) -> Result:
    """Each rank rounds its own product, which may overflow where the sum does not."""
    given = [addend for addend in addends if addend is not None]
    parts = [x @ x2 + sum(given) for x in held_by_each(x1, seat)]
    scale = sum(abs(x) @ abs(x2) + sum(map(abs, given)) for x in held_by_each(x1, seat))
    overflows = [np.isfinite(part) & np.isinf(convert(part, dtype).astype(float)) for part in parts]
    rounding = sum(spacing(abs(part), dtype) / 2 for part in parts)
    return Result(sum(parts), scale=scale, slack=rounding, ignore=np.any(overflows, 0))


@reference
def matmul_all_reduce(x1: Array, x2: Array, *rest: Any, call: CallFacts) -> Result:
    bias, x3, group = rest[:3]
    return _summed(x1, x2, [bias, x3], _seat(group), call.dtype)


@reference
def matmul_reduce_scatter(x1: Array, x2: Array, *rest: Any, call: CallFacts) -> Result:
    bias, seat = rest[0], _seat(rest[1])
    if len(x1) % seat.size:
        raise Refused("shape-mismatch")
    whole = _summed(x1, x2, [bias], seat, call.dtype)
    share = len(x1) // seat.size
    own = slice(seat.rank * share, (seat.rank + 1) * share)
    return Result(whole.values[own], "", whole.scale[own], whole.slack[own], whole.ignore[own])


@reference
def all_gather_matmul(x1: Array, x2: Array, bias: Any, group: str, *rest: Any) -> Any:
    gathered = np.concatenate(held_by_each(x1, _seat(group)))
    addend = 0 if bias is None else bias
    product = Result(gathered @ x2 + addend, scale=abs(gathered) @ abs(x2) + abs(addend))
    return product, gathered
