"""Families and references for the operators that change the dtype."""

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    family,
    reference,
)
from aclnn_py._contracts.cases.elementwise import converted


@family(pointwise=True)
def cast_cases(g: Gen) -> Samples:
    for dtype in g.accepted("dtype"):
        yield g.call(g.tensor(g.shape(2), -300, 300), dtype)
        yield g.call(g.specials(), dtype)
    for shape in g.shapes():
        yield g.call(g.tensor(shape), g.random.choice(g.accepted("dtype")))
    yield g.call(g.tensor((3,)), "f32", out="f16").refused("dtype-mismatch")


reference.add({"cast": converted, "real": np.real})


def _joined(real: Array, imaginary: Array, call: CallFacts) -> Result:
    """Not real + 1j * imaginary, in which an infinity would spoil the other part."""
    dtypes = {dtype for name, dtype in call.dtypes.items() if name != "out"}
    if len(dtypes) > 1:
        raise Refused("dtype-mismatch")
    values = np.empty(np.broadcast(real, imaginary).shape, np.complex128)
    values.real, values.imag = real, imaginary
    return Result(values, "COMPLEX128" if "DOUBLE" in dtypes else "COMPLEX64")


@reference
def complex_(real: Array, imaginary: Array, *, call: CallFacts) -> Result:
    return _joined(real, imaginary, call)


@reference
def polar(size: Array, angle: Array, *, call: CallFacts) -> Result:
    return _joined(size * np.cos(angle), size * np.sin(angle), call)
