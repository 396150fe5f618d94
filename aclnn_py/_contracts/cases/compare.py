"""Families and references for csrc/ops/compare."""

from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, CallFacts, Gen, Samples, family, reference
from aclnn_py._contracts.cases.elementwise import in_dtype, of_reals, on_rounded_scalars
from aclnn_py._contracts.cases.elementwise_family import elementwise

ORDERINGS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}

reference.add({"eq": on_rounded_scalars(np.equal), "ne": on_rounded_scalars(np.not_equal)})
reference.add({name: on_rounded_scalars(of_reals(order)) for name, order in ORDERINGS.items()})
reference.add(
    {name: getattr(np, name) for name in ("isinf", "isfinite", "isposinf", "isneginf", "signbit")}
)
reference.add(
    {f"logical_{name}": getattr(np, f"logical_{name}") for name in ("and", "or", "xor", "not")},
    promote=False,
)

BOTH = [False, True]


@family(
    pointwise=True, choices={"rtol": [0, 1e-5, 0.5, 2], "atol": [0, 1e-8, 1, 3], "equal_nan": BOTH}
)
def isclose_cases(g: Gen) -> Samples:
    yield from elementwise(g)
    for rtol, atol in [(-1, 0), (0, -1e-9), (np.nan, 0)]:
        yield g.call(g.tensor((2,)), g.tensor((2,)), rtol, atol).refused("attribute-range")


@reference
def isclose(a: Array, b: Array, rtol: float, atol: float, equal_nan: bool) -> Any:
    a, b = a * 1.0, b * 1.0
    # As in PyTorch, a difference that overflows is never close.
    return np.isclose(a, b, rtol, atol, equal_nan) & ~np.isinf(a - b)


@family(promote=True)
def equal_cases(g: Gen) -> Samples:
    for shape in g.shapes():
        values = g.rng.integers(0, 2, shape)
        yield g.call(values, values)
        yield g.call(g.tensor(shape), g.tensor(shape))
        if values.size:
            changed = values.copy()
            changed.flat[g.random.choice([0, -1])] ^= 1
            yield g.call(values, changed)
    yield g.call(np.ones((2, 3)), np.ones((1, 3)))
    yield g.call(np.ones((2, 0)), np.ones((0, 2)))
    yield g.call(g.specials(), g.specials()).always()


reference.add({"equal": lambda a, b: np.array([np.array_equal(a, b)])})


@family(promote=True)
def membership(g: Gen) -> Samples:
    for shape in g.shapes():
        for invert in BOTH:
            yield g.call(
                g.scalar(0, 5, whole=True), g.tensor(shape, 0, 5, whole=True), False, invert
            )
    for value in g.specials(False):
        yield g.call(value, g.specials(), True, False)


def _is_in(elements: Array, tests: Array, _unique: bool, invert: bool, *, call: CallFacts) -> Array:
    return np.isin(in_dtype(elements, call.dtype), in_dtype(tests, call.dtype), invert=invert)


reference.add({"is_in_scalar_tensor": _is_in})
reference.add(
    {"is_in_tensor_scalar": _is_in},
    choices={"testElement": [0, 1, 2, 0.5, np.inf, np.nan], "assumeUnique": BOTH, "invert": BOTH},
)
