"""Families and references for csrc/ops/shape."""

import numpy as np

from aclnn_py._contracts.api import Array, CallFacts, Gen, Result, Samples, family, reference
from aclnn_py._contracts.cases.elementwise import converted


@family
def copy_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.tensor(shape))
        yield g.call(g.tensor(shape), g.tensor(shape[1:]))
    yield g.call(g.tensor(g.specials().shape), g.specials()).always()
    yield g.call(g.tensor((3,)), g.tensor((2, 3))).refused("broadcast")


@reference
def copy(target: Array, source: Array, *, call: CallFacts) -> Result:
    return converted(np.broadcast_to(source, target.shape), call.dtype)


@family
def pad(g: Gen) -> Samples:
    axes = g.constants["axes"]
    for rank in (axes + 1, axes + 2):
        for shape in (g.shape(rank), g.shape(rank, 2, 4), (0, *g.shape(rank - 1))):
            largest = [extent - 1 for extent in shape[: -axes - 1 : -1] for _ in range(2)]
            for padding in (largest, [0] * 2 * axes, [g.random.randint(0, n) for n in largest]):
                yield g.call(g.tensor(shape), padding)
    x = g.tensor((2,) + (4,) * axes)
    for at in range(2 * axes):
        edges = [[value if i == at else 1 for i in range(2 * axes)] for value in (-1, 4, 2**63 - 1)]
        yield g.call(x, edges[0]).either("padding-negative")
        yield g.call(x, edges[1]).refused("padding-range")
        yield g.call(x, edges[2]).refused("padding-range")
    for length in (0, 2 * axes - 1, 2 * axes + 2):
        yield g.call(x, [1] * length).refused("array-length")
    for rank in (axes, axes + 3):
        yield g.call(g.tensor((2,) * rank), [1] * 2 * axes).refused("rank-mismatch")


@reference
def reflection_pad(x: Array, padding: list[int]) -> Array:
    """A negative padding crops, as in PyTorch."""
    for pair, (before, after) in enumerate(zip(padding[::2], padding[1::2], strict=True)):
        last = x.shape[-1 - pair] - 1
        x = x.take(last - np.abs(last - np.abs(np.arange(-before, last + 1 + after))), -1 - pair)
    return x
