"""Structured data for a valid call: what uniform random values never are.

Only tensors that the family left open get it, and only as far as their range and traits allow.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Case, Place, Tensor
from aclnn_py._contracts.dtypes import KIND, Array
from aclnn_py._contracts.evaluate import reevaluate
from aclnn_py._contracts.samples import Draw

Rng = np.random.Generator

# Powers of two. A square leaves float16's range, and a fourth power float32's. Float64 values lie
# outside float32's range, yet far enough inside their own for a float64 reference to be right.
_EXPONENTS = {"FLOAT16": 12, "DOUBLE": 200, "COMPLEX128": 200}
_OTHER_EXPONENT = 40


def _exponent(dtype: str) -> int:
    return _EXPONENTS.get(dtype, _OTHER_EXPONENT)


def _constant(values: Array, _dtype: str, rng: Rng) -> Array:
    return np.full_like(values, rng.choice(values.ravel()))


def _zeros(values: Array, _dtype: str, _rng: Rng) -> Array:
    return np.zeros_like(values)


def _repeated(values: Array, dtype: str, rng: Rng) -> Array:
    """Zero and two round values, which tie with each other and with thresholds."""
    few = rng.choice(values.ravel(), 2)
    few = np.round(few * 2) / 2 if KIND[dtype] >= dtypes.FLOAT else few
    return np.asarray(rng.choice(np.insert(few, 0, 0), values.shape))


def _rank_deficient(values: Array, _dtype: str, rng: Rng) -> Array:
    """Rows or columns are copies of the first half of them."""
    if not values.ndim:
        return values
    axis = -1 - int(rng.integers(min(values.ndim, 2)))
    extent = values.shape[axis]
    return np.asarray(values.take(rng.integers(max(extent // 2, 1), size=extent), axis))


def _ascending(values: Array, _dtype: str, _rng: Rng) -> Array:
    return np.sort(values, axis=None).reshape(values.shape)


def _descending(values: Array, dtype: str, rng: Rng) -> Array:
    return np.flip(_ascending(values, dtype, rng))


def _tiny(values: Array, dtype: str, _rng: Rng) -> Array:
    return np.asarray(values * 2.0 ** -_exponent(dtype))


def _at_range_end(values: Array, dtype: str, exponent: int) -> Array:
    """Float64 is left out, since its reference would leave the range as well."""
    return values if dtypes.float_info(dtype)[0] == 53 else np.asarray(values * 2.0**exponent)


def _subnormal(values: Array, dtype: str, _rng: Rng) -> Array:
    return _at_range_end(values, dtype, dtypes.float_info(dtype)[1] - 3)


def _enormous(values: Array, dtype: str, _rng: Rng) -> Array:
    """Sums stay in range, and squares do not."""
    return _at_range_end(values, dtype, -dtypes.float_info(dtype)[1] * 3 // 4)


def _large(values: Array, _dtype: str, _rng: Rng) -> Array:
    """Where exp overflows float32, and its kin saturate."""
    return np.asarray(values * 32)


def _huge(values: Array, dtype: str, rng: Rng) -> Array:
    if KIND[dtype] == dtypes.INTEGER:
        low, high = dtypes.integer_range(dtype)
        return np.asarray(rng.integers(low, high, values.shape, values.dtype, endpoint=True))
    return np.asarray(values * 2.0 ** _exponent(dtype))


def _offset(values: Array, _dtype: str, rng: Rng) -> Array:
    """A mean far larger than the spread, which a variance by E[x²] - E[x]² does not survive."""
    return np.asarray(values + rng.choice((-1000, 1000)))


def _scattered(*specials: float) -> Callable[[Array, str, Rng], Array]:
    """Few enough that most results stay finite, so that one that spreads too far shows."""

    def scatter(values: Array, _dtype: str, rng: Rng) -> Array:
        changed = values.copy()
        places = rng.integers(values.size, size=rng.integers(1, 3))
        changed.flat[places] = rng.choice(specials, places.size)
        return changed

    return scatter


class Structure(NamedTuple):
    name: str
    change: Callable[[Array, str, Rng], Array]  # takes widened values
    kinds: Sequence[int] = (dtypes.BOOL, dtypes.INTEGER, dtypes.FLOAT, dtypes.COMPLEX)
    is_alone: bool = False  # one argument at a time gets it, beside ordinary others
    floor: float = 0  # the least magnitude at which a budget's ULP are measured


_INEXACT = (dtypes.FLOAT, dtypes.COMPLEX)
STRUCTURES = (
    Structure("constant", _constant),
    Structure("zero", _zeros, is_alone=True),
    Structure("repeated", _repeated),
    Structure("rank-deficient", _rank_deficient),
    Structure("ascending", _ascending),
    Structure("descending", _descending),
    Structure("tiny", _tiny, _INEXACT, is_alone=True),
    # Intermediate values lose bits in any float32 kernel. Flushing them to zero still fails.
    Structure("subnormal", _subnormal, _INEXACT, is_alone=True, floor=2.0**-118),
    Structure("enormous", _enormous, _INEXACT, is_alone=True),
    Structure("large", _large, _INEXACT),
    Structure("huge", _huge, (dtypes.INTEGER, *_INEXACT), is_alone=True),
    Structure("offset", _offset, _INEXACT, is_alone=True),
    # Libraries disagree on complex infinities.
    Structure("infinite", _scattered(np.inf, -np.inf), (dtypes.FLOAT,), is_alone=True),
    Structure("NaN", _scattered(np.nan), (dtypes.FLOAT,), is_alone=True),
)


def _in_domain(values: Array, draw: Draw) -> Array:
    """Which values the family could have meant. NaN lies within no bound."""
    allowed: Any = np.ones(values.shape, bool)
    if draw.low is not None and not draw.unbounded:
        allowed &= values.real >= draw.low
    if draw.high is not None and not draw.unbounded:
        allowed &= values.real <= draw.high
    if draw.nonzero:
        allowed &= values != 0
    if draw.whole and dtypes.kind_of(values) >= dtypes.FLOAT:
        allowed &= np.isfinite(values) & (values == np.rint(values))
    return np.asarray(allowed)


def _restructured(tensor: Tensor, structure: Structure, rng: Rng) -> Tensor | None:
    """None if the structure does not suit the tensor, or leaves it as it is."""
    draw, dtype = tensor.draw, tensor.dtype
    if draw is None or tensor.data is None or 0 in tensor.shape:
        return None
    if KIND[dtype] not in structure.kinds:
        return None
    old = dtypes.widen(tensor.data, dtype)
    new = dtypes.widen(dtypes.convert(structure.change(old, dtype, rng), dtype), dtype)
    new = np.where(_in_domain(new, draw), new, old)
    data = dtypes.convert(new, dtype)
    has_ties = draw.distinct and np.unique(new).size < new.size
    if has_ties or data.tobytes() == tensor.data.tobytes():
        return None
    return replace(tensor, data=data)


def with_structure(case: Case, structure: Structure, rng: Rng) -> Iterator[Case]:
    """No case if the call has no tensor that can take it."""
    groups: dict[str, dict[Place, Tensor]] = {}
    for place, tensor in case.tensors():
        if changed := _restructured(tensor, structure, rng):
            where = f" in {place[0]}" if structure.is_alone else ""
            groups.setdefault(f"{structure.name} values{where}", {})[place] = changed
    for label, tensors in groups.items():
        other = reevaluate(case.with_tensors(tensors), {}, label=label)
        for result in other.results.values() if structure.floor else ():
            result.scale = np.fmax(structure.floor, 0 if result.scale is None else result.scale)
        if case.subject.is_ours or other.expectation != "faults":  # a device need not survive it
            yield other


def structured(
    cases: Sequence[Case], structures: Sequence[Structure], count: int, rng: Rng
) -> Iterator[Case]:
    """Each structure in `count` of the calls that can take it. Calls of some size come first."""
    for structure in structures:
        shuffled = [cases[at] for at in rng.permutation(len(cases))]
        left = count
        for case in sorted(shuffled, key=lambda case: not 12 <= case.size() <= 20_000):
            if not left:
                break
            made = list(with_structure(case, structure, rng))
            left -= bool(made)
            yield from made
