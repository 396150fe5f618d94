"""Families and references for packed sign bits."""

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Samples, family, reference


@family
def sign_bits_pack_cases(g: Gen) -> Samples:
    for length, size in ((16, 2), (1, 1), (8, 1), (17, 3), (33, 1), (600, 5), (0, 2)):
        yield g.call(g.tensor((length,), special=length > 16), size)
    yield g.call(g.tensor((17,)), 2).refused("attribute-range")
    yield g.call(g.tensor((8,)), 0).refused("attribute-range")
    yield g.call(g.tensor((2, 8)), 1).refused("rank-mismatch")


@reference
def sign_bits_pack(x: Array, size: int) -> Array:
    return np.packbits(~(x < 0), bitorder="little").reshape(size, (len(x) + 7) // 8 // size)


@family
def sign_bits_unpack_cases(g: Gen) -> Samples:
    for length, size in ((2, 2), (1, 1), (3, 6), (100, 5), (0, 2)):
        for dtype in ("f32", "f16"):
            yield g.call(g.tensor((length,), 0, 255), size, dtype)
    yield g.call(g.tensor((2,)), 3, "f32").refused("attribute-range")
    yield g.call(g.tensor((2, 8)), 1, "f32").refused("rank-mismatch")


@reference
def sign_bits_unpack(x: Array, size: int, dtype: str) -> Result:
    bits = np.unpackbits(x.astype(np.uint8), bitorder="little")
    return Result(np.where(bits, 1.0, -1.0).reshape(size, bits.size // size), dtype=dtype)
