"""The family of all operators that work element by element, in whichever folder they are."""

import itertools
from typing import Any

import numpy as np

from aclnn_py._contracts.api import TAIL_SIZES, Array, Gen, Sample, Samples, Shape, family

BROADCASTS = [
    ((3, 4), (4,), (3, 1)),
    ((3, 1), (1, 4), (1,)),
    ((2, 3, 4), (3, 1), ()),
    ((5,), (), (5,)),
    ((), (5,), ()),
    ((2, 0), (1,), (2, 1)),
]
# Where exp and its kin leave the range of each floating dtype, and one step inside.
OVERFLOW_EDGES = [
    11.0,
    11.09375,
    11.78125,
    11.7890625,
    17.5,
    88.5,
    89.0,
    89.5,
    104.0,
    709.5,
    710.25,
]


def _operands(g: Gen) -> tuple[list[str], list[str]]:
    """The names of the root's tensors, and of the numbers that have a value to draw."""
    tensors = [param.name for param in g.inputs if param.kind == "tensor"]
    return tensors, [param.name for param in g.inputs if param.kind in ("scalar", "real")]


def _call(g: Gen, shapes: tuple[Shape, ...], **stated: Any) -> Sample:
    """Draws whatever is not stated, from its `domain` or its `choices`."""
    domains, choices = g.options.get("domain", {}), g.options.get("choices", {})
    tensors, numbers = _operands(g)
    takes_any = g.is_float and g.options.get("specials", True) and g.options.get("extremes", True)
    traits: dict[str, dict[str, Any]] = {
        name: {"low": domains.get(name, (None,))[0], "high": domains.get(name, (None,))[-1]}
        | {"nonzero": name in g.options.get("nonzero", ()), "unbounded": takes_any}
        for name in tensors + numbers
    }
    arguments: dict[str, Any] = {name: g.scalar(**traits[name]) for name in numbers}
    for name, shape in zip(tensors, itertools.cycle(shapes)):
        arguments[name] = g.tensor(shape, **traits[name])
    for name, values in choices.items():
        arguments[name] = g.fixed(name, g.random.choice(values))
    return g.call(**arguments | stated)


def _special_values(g: Gen, name: str, extremes: bool) -> Array:
    values = g.specials(extremes)
    if g.is_float and extremes:
        values = np.concatenate([values, OVERFLOW_EDGES[::4], -np.array(OVERFLOW_EDGES[::4])])
    if name in g.options.get("nonzero", ()):
        values = values[values != 0]
    if name in g.options.get("domain", {}) and not g.is_float and not g.is_complex:
        low, high = g.options["domain"][name]
        values = values[(values >= low) & (values <= high)]
    return values


def _special_calls(g: Gen) -> Samples:
    """Every combination of special values, in one call where the variant takes tensors."""
    tensors, _ = _operands(g)
    extremes = g.options.get("extremes", len(tensors) < 3)
    wide = [name for name in tensors if g.takes_tensor(name)]
    columns = [_special_values(g, name, extremes) for name in wide]
    if len(wide) == 1 and g.is_float and extremes:
        columns = [np.concatenate([columns[0], OVERFLOW_EDGES, -np.array(OVERFLOW_EDGES)])]
    grid = {name: axis.ravel() for name, axis in zip(wide, np.meshgrid(*columns), strict=True)}
    narrow = [name for name in tensors if name not in wide and g.fixed(name, g) is g]
    if not narrow:
        yield _call(g, ((),), **grid).always()
    for name in narrow:
        values = _special_values(g, name, False)
        chosen = g.random.randrange(max(len(values), 1))
        for at, value in enumerate(values):
            sample = _call(g, ((),), **grid, **{name: value})
            yield sample.always() if at == chosen else sample


@family(pointwise=True, promote=True)
def elementwise(g: Gen) -> Samples:
    count = len(_operands(g)[0])
    for shape in g.shapes():
        yield _call(g, (shape,))
    for size in TAIL_SIZES if g.deep else g.random.sample(TAIL_SIZES, 4):
        yield _call(g, ((size,),))
    if count > 1:
        for shapes in BROADCASTS:
            yield _call(g, shapes)
        # A random choice could break a second rule.
        usual = {
            name: g.fixed(name, each[0]) for name, each in g.options.get("choices", {}).items()
        }
        yield _call(g, ((2, 3), (4,)), **usual).refused("broadcast")
    if g.options.get("specials", True):
        yield from _special_calls(g)
