"""Operators that several ranks run together. A case's `group` says "rank 1 of 4": that rank is
judged. Each other gets the same arguments, but its first tensor is rotated along the last axis by
the difference in rank, so that a reference knows what every rank holds."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from aclnn_py._contracts.call import Call, TensorView
from aclnn_py._contracts.dtypes import Array
from aclnn_py._spec.catalog import installed_catalog
from aclnn_py._spec.operators import Operator

MOST_RANKS = 4


class Seat(NamedTuple):
    rank: int
    size: int

    def __str__(self) -> str:
        return f"rank {self.rank} of {self.size}"


def takes_group(op: Operator) -> bool:
    return any(param.name == "group" and param.kind == "string" for param in op.params)


def seat_of(group: object) -> Seat | None:
    """Any other value goes to the library as it is."""
    match = re.fullmatch(r"rank (\d) of (\d)", group) if isinstance(group, str) else None
    seat = Seat(*map(int, match.groups())) if match else None
    return seat if seat and seat.rank < seat.size <= MOST_RANKS else None


def held_by_each(first: Array, seat: Seat) -> list[Array]:
    return [np.roll(first, rank - seat.rank, -1) for rank in range(seat.size)]


def call_of_rank(call: Call, rank: int, seat: Seat, group: str) -> Call:
    arguments = {**call.arguments, "group": group}
    name = call.operator.params[0].name
    view = arguments[name]
    if rank != seat.rank and isinstance(view, TensorView) and view.buffer is not None:
        size = installed_catalog().dtypes[view.dtype].size
        with suppress(ValueError):  # an invalid view is passed on as it is
            start = view.start + view.offset * size
            strides = [stride * size for stride in view.strides]
            first = np.ndarray(view.shape, f"V{size}", call.buffers[view.buffer], start, strides)
            own = np.ascontiguousarray(held_by_each(first, seat)[rank])
            arguments[name] = view._replace(
                strides=tuple(stride // size for stride in own.strides),
                offset=0,
                storage=view.shape,
                buffer=0,
                start=len(call.buffers[0]),
            )
            padded = own.tobytes().ljust(-(-own.nbytes // 512) * 512, b"\0")
            call = call._replace(buffers=[call.buffers[0] + padded, *call.buffers[1:]])
    return call._replace(arguments=arguments)
