"""The shapes and data at which tiling functions and kernels come to disagree."""

import math
import random
from collections.abc import Iterator, Mapping

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.dtypes import KIND, Array, Shape
from aclnn_py._contracts.samples import TAIL_SIZES, Draw

RANKS = range(1, 6)
# Whole blocks, repeats and tiles on 8, 32 or 48 cores: what a tiling function gets right first.
EVEN_SIZES = (16384, 49152)
_TINY = 48  # fewer elements than the chip has cores
_LONG_TAILS = (2049, 3071, 3073, 4097, 12289, 16383, 16385, 16400)
_WHOLE_BLOCKS = (32, 64, 256, 2048, 2080)
_MANY_TILES = {"quick": (), "default": (1_000_003,), "deep": (1_000_003, 1 << 20, 5_000_011)}
_RANDOM_SIZES = {"quick": 0, "default": 4, "deep": 200}


def even_shape(rank: int, size: int) -> Shape:
    return (size,) if rank == 1 else (size // 64 >> rank - 2, *[2] * (rank - 2), 64)


def _with_size(rank: int, size: int) -> Iterator[Shape]:
    """Operators split either the rows or each row."""
    if rank == 1:
        yield (size,)
        return
    middle = [1] * (rank - 2)
    yield (3, *middle, size)
    yield (size // 16 if size > _LONG_TAILS[-1] else size, *middle, 16)


def hunted_shapes(ranks: list[int], level: str, rng: random.Random) -> Iterator[tuple[str, Shape]]:
    """Each with the kind of call that it makes. `ranks` are those that the operator is for."""
    sizes = [*TAIL_SIZES, *_LONG_TAILS][:: 3 if level == "quick" else 1]
    sizes += [int(2 ** rng.uniform(6, 17)) for _ in range(_RANDOM_SIZES[level])]
    kinds = {
        "whole blocks": (*EVEN_SIZES, *_WHOLE_BLOCKS),
        "a tail": [size for size in sizes if size >= _TINY],
        "more cores than elements": [size for size in sizes if size < _TINY],
        "many tiles for each core": _MANY_TILES[level],
        "an empty tensor": (0,),
    }
    for kind, chosen in kinds.items():
        yield from ((kind, shape) for size in chosen for shape in _with_size(ranks[0], size))
    for rank in ranks[1:]:
        yield "more axes", even_shape(rank, 2048)
        yield "more axes", (5, 3, 2, 3, 7)[-rank:]
    if ranks[0] == 1:
        yield "no axis", ()


def plain_data(inputs: Mapping[str, str], shape: Shape) -> dict[str, Draw]:
    """`inputs` gives each one's dtype. Integers beside floats may be indices, so they fit."""
    has_floats = any(KIND[dtype] == dtypes.FLOAT for dtype in inputs.values())
    last_index = max(min(shape, default=1) - 1, 0)
    return {
        name: Draw(shape, low=0, high=last_index)
        if has_floats and KIND[dtype] == dtypes.INTEGER
        else Draw(shape)
        for name, dtype in inputs.items()
    }


def special_data(inputs: Mapping[str, str], shape: Shape, extremes: bool) -> dict[str, Array]:
    """Every pair of zeros, infinities and NaN meets in the first two floating inputs."""
    floats = {name: dtype for name, dtype in inputs.items() if KIND[dtype] == dtypes.FLOAT}
    places, data = np.arange(math.prod(shape)).reshape(shape), {}
    for at, (name, dtype) in enumerate(floats.items()):
        values = dtypes.special_values(dtype, extremes)
        data[name] = values[places // len(values) ** (at % 3) % len(values)]
    return data
