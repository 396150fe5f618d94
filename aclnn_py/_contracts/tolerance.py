"""Holds an output's values to the reference's, within the spec's budget."""

from typing import Any

import numpy as np

from aclnn_py._contracts import dtypes
from aclnn_py._contracts.case import Result
from aclnn_py._contracts.dtypes import KIND, Array, float_info, spacing
from aclnn_py._contracts.subject import Subject


def wanted(result: Result, dtype: str) -> Array:
    """The reference's values as an output of that dtype would hold them."""
    values = result.values
    if KIND[result.dtype] <= dtypes.INTEGER:  # it wraps in its own width first
        values = dtypes.convert(values, result.dtype)
    return dtypes.convert(values, dtype)


def _ulps(subject: Subject, dtype: str) -> float:
    real = dtypes.REAL_PART.get(dtype, dtype)
    return subject.ulps.get(dtype, subject.ulps.get(real, subject.op.budget.get("ulp", 0)))


def allowance(subject: Subject, result: Result, dtype: str) -> Any:
    """How far each element may be from the reference. None means correctly rounded."""
    own = result.dtype
    if KIND[own] <= dtypes.INTEGER or KIND[dtype] <= dtypes.INTEGER:
        return result.slack
    # Without a budget of its own, a 16-bit result is computed in float32 and rounded once.
    lane = own if own in subject.ulps else dtypes.computed_in(own)
    ulps = _ulps(subject, lane)
    if ulps == 0 and own == dtype and result.slack is None:
        return None
    size = np.abs(dtypes.floating(result.values))
    magnitude = np.fmax(size, subject.op.budget.get("floor", 0))
    if result.scale is not None:
        magnitude = np.fmax(magnitude, result.scale)
    if float_info(lane)[0] == 53:  # the reference is no more precise than the result
        ulps *= 2
    total = ulps * spacing(magnitude, lane)
    if result.scale is not None:  # an intermediate value overflows
        total = np.where(result.scale > float_info(lane)[2], np.inf, total)
    if lane != own or own != dtype:
        coarsest = np.maximum(spacing(size, own), spacing(size, dtype))
        total = total + coarsest
    return total if result.slack is None else total + result.slack


def _real_misses(actual: Array, exact: Array, allowed: Any, largest: float) -> Array:
    is_right = (np.abs(actual - exact) <= allowed) & np.isfinite(exact) | (actual == exact)
    if not is_right.all():
        is_right |= np.isnan(actual) & np.isnan(exact)
        may_overflow = (np.abs(exact) + allowed > largest) & (np.sign(actual) == np.sign(exact))
        is_right |= np.isinf(actual) & may_overflow
        is_right |= np.isinf(allowed) & np.isfinite(exact)
    return np.asarray(~is_right)


def _is_unequal(actual: Array, want: Array) -> Array:
    return np.asarray((actual != want) & ((actual == actual) | (want == want)))


def misses(subject: Subject, result: Result, actual: Array, dtype: str) -> Array | None:
    """Which elements are wrong, if any."""
    want = wanted(result, dtype)
    if want.tobytes() == actual.tobytes():
        return None
    allowed = allowance(subject, result, dtype)
    wide, want = dtypes.widen(actual, dtype), dtypes.widen(want, dtype)
    if dtype == "BOOL":
        wrong = actual.view(np.uint8) != want
    elif allowed is None:
        wrong = _is_unequal(wide, want)
    elif KIND[dtype] == dtypes.INTEGER:
        wrong = np.abs(wide * 1.0 - want) > allowed
    else:
        exact = want if KIND[result.dtype] <= dtypes.INTEGER else dtypes.floating(result.values)
        narrowest = dtype if KIND[result.dtype] <= dtypes.INTEGER else result.dtype
        largest = min(float_info(dtype)[2], float_info(narrowest)[2])
        wrong = _real_misses(wide.real, np.real(exact), allowed, largest)
        if KIND[dtype] == dtypes.COMPLEX:
            wrong = wrong | _real_misses(wide.imag, np.imag(exact), allowed, largest)
    if KIND[dtype] == dtypes.FLOAT and subject.options.get("signed_zeros", subject.is_pointwise):
        wrong = wrong | (result.values == 0) & (wide == 0) & (np.signbit(wide) != np.signbit(want))
    if result.any_nonfinite is not None:
        wrong = wrong & ~(result.any_nonfinite & ~np.isfinite(wide) & ~np.isfinite(result.values))
    if result.ignore is not None:
        wrong = wrong & ~result.ignore
    return np.asarray(wrong) if wrong.any() else None
