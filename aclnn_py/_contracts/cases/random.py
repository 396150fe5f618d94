"""Families and references for csrc/ops/random. No library's sequence is assumed: a result must lie
in its distribution's support, and pass a test of fit."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from aclnn_py._contracts.api import (
    Array,
    CallFacts,
    Gen,
    Refused,
    Result,
    Samples,
    Shape,
    convert,
    family,
    integer_range,
    reference,
    spacing,
)
from aclnn_py._contracts.cases.activation import normal_cdf

LARGE = (3, 1500)  # enough to tell a wrong distribution
KOLMOGOROV_LIMIT = 3.3  # a right one passes it with a probability of 7e-10
BAD_PROBABILITIES = (-0.25, 1.25, math.nan)

Cdf = Callable[[Array], Array]


def is_uniform(units: Array) -> bool:
    ordered = np.sort(units, None)
    distance = np.abs(ordered - (np.arange(ordered.size) + 0.5) / max(ordered.size, 1))
    return bool(distance.max(initial=0) * math.sqrt(ordered.size) < KOLMOGOROV_LIMIT)


def fits(below: Array, up_to: Array) -> Array:
    """Takes the probabilities of being below each drawn value, and of being at most that. A point
    picked between the two is uniform, whether the distribution is continuous or not."""
    between = np.random.default_rng(0).uniform(size=np.shape(below))
    return np.asarray((up_to > below) & is_uniform(below + (up_to - below) * between))


def follows(cdf: Cdf, drawn: Array, dtype: str) -> Array:
    """For a continuous distribution, whose values were converted to the dtype."""
    if "INT" in dtype:
        return fits(cdf(drawn - 1.0 * (drawn <= 0)), cdf(drawn + 1.0 * (drawn >= 0)))
    reach = np.maximum(spacing(np.abs(drawn), dtype) / 2, 1e-9)
    return fits(cdf(drawn - reach), cdf(drawn + reach))


def _judged(like: Array, judge: Callable[[Array], Any], dtype: str = "") -> Result:
    return Result(like, dtype, judge=lambda drawn, _outputs: judge(drawn))


def _is_near(actual: Array, exact: Array, ulps: int, dtype: str) -> Array:
    is_same = (actual == convert(exact, dtype)) | np.isnan(actual) & np.isnan(exact)
    return np.asarray(is_same | (np.abs(actual - exact) <= ulps * spacing(np.abs(exact), dtype)))


def _stream(g: Gen) -> dict[str, int]:
    return {"seed": g.random.getrandbits(63), "offset": 4 * g.random.getrandbits(20)}


def _shapes(g: Gen) -> list[Shape]:
    return [*g.shapes(), LARGE]


@family
def filled(g: Gen) -> Samples:
    """A tensor that is overwritten, and two parameters."""
    valid: list[tuple[float, float]]
    invalid: list[tuple[float, float]]
    if g.root == "InplaceNormal":
        valid, invalid = [(60, 4), (30, 0)], [(0, -1), (0, math.nan)]
        valid += [] if g.dtype == "UINT8" else [(0, 1), (-3, 0.5)]
    elif g.root == "InplaceUniform":
        valid, invalid = [(0, 1), (1, 100), (2, 2)], [(1, 0), (math.nan, 1), (0, math.inf)]
        valid += [] if g.dtype in ("UINT8", "BOOL") else [(-7.5, 3.25)]
        invalid += [(-1e5, 0)] if g.dtype == "FLOAT16" else []
    else:
        low, high = (-256, 256) if g.is_float else (0, 1) if g.is_bool else integer_range(g.dtype)
        valid, invalid = [(0, 2), (1, 2), (low, min(high + 1, 2**63 - 1))], [(1, 1), (1, 0)]
        invalid += [] if g.is_float or g.dtype == "INT64" else [(low - 1, 1), (0, high + 2)]
    for shape in g.shapes():
        yield g.call(g.tensor(shape), *g.random.choice(valid), **_stream(g))
    for parameters in valid:
        yield g.call(g.tensor(LARGE), *parameters, **_stream(g)).always()
    for wrong in invalid:
        yield g.call(g.tensor((3,)), *wrong, **_stream(g)).refused("attribute-range")


def _uniform_cdf(low: float, high: float) -> Cdf:
    return lambda x: np.clip((x - low) / (high - low), 0, 1)


@reference
def inplace_uniform(x: Array, low: float, high: float, *_seeds: int, call: CallFacts) -> Result:
    if call.dtype == "BOOL":
        return Result(np.ones_like(x))
    if low == high:
        return Result(np.full_like(x, low))
    return _judged(x, lambda y: (y < high) & follows(_uniform_cdf(low, high), y, call.dtype))


@reference
def inplace_random(x: Array, low: int, high: int, *_seeds: int) -> Result:
    def judge(drawn: Array) -> Array:
        below = (drawn * 1.0 - low) / (high - low)
        is_inside = (drawn * 1 >= low) & (drawn * 1 < high) & (drawn * 1.0 % 1 == 0)
        return np.asarray(is_inside & fits(below, below + max(1 / (high - low), 1e-12)))

    return _judged(x, judge)


def _is_normal(drawn: Array, mean: Any, std: Any, dtype: str) -> Array:
    if "COMPLEX" in dtype:
        part = "FLOAT" if dtype == "COMPLEX64" else "DOUBLE"
        parts = np.stack([drawn.real, drawn.imag])
        return np.asarray(_is_normal(parts, mean, std / math.sqrt(2), part).all(0))
    if np.all(std == 0):
        return np.asarray(drawn == mean)
    return follows(lambda x: normal_cdf((x - mean) / std), drawn, dtype)


@reference
def inplace_normal(x: Array, mean: float, std: float, *_seeds: int, call: CallFacts) -> Result:
    return _judged(x, lambda drawn: _is_normal(drawn, mean, std, call.dtype))


@family
def normal(g: Gen) -> Samples:
    for shape in _shapes(g):
        yield g.call(g.tensor(shape), g.tensor(shape, 0.5, 3), **_stream(g))
    yield g.call(g.tensor((3, 1)), g.tensor((1500,), 0.5, 3), **_stream(g)).always()
    yield g.call(g.tensor((2, 3)), g.tensor((4,), 1, 2), **_stream(g)).refused("broadcast")
    if g.takes_tensor("std"):
        yield g.call(g.scalar(), np.array([1.0, -1.0]), out=(2,), **_stream(g)).faults().shim_only()
    else:
        yield g.call(g.tensor((2,)), -1.0, **_stream(g)).refused("attribute-range")


@reference
def normal_tensor_tensor(mean: Array, std: Array, *_seeds: int, call: CallFacts) -> Result:
    dtype = call.dtypes["std" if call.name == "NormalFloatTensor" else "mean"]

    def judge(drawn: Array) -> Array:
        """The output may be narrower than the result, and its values show how much."""
        held = (name for name in ("BFLOAT16", "FLOAT16", "FLOAT") if _holds(name, drawn))
        held_as = next(held, "DOUBLE")
        means, stds, _ = np.broadcast_arrays(mean, std, drawn)
        # Around a huge mean, float64 is too coarse for a test of fit.
        is_fine = np.isfinite(means) & (spacing(np.abs(means), "DOUBLE") < 1e-6)
        is_right = np.array(_is_near(drawn, means, 1, held_as) | (abs(drawn - means) <= 8 * stds))
        is_right[is_fine] = _is_normal(drawn[is_fine], means[is_fine], stds[is_fine], held_as)
        return is_right

    return _judged(np.asarray(mean + std), judge, dtype)


def _holds(dtype: str, values: Array) -> bool:
    values = values[np.isfinite(values)]
    return bool(np.all(values % spacing(np.abs(values), dtype) == 0))


@family
def bernoulli(g: Gen) -> Samples:
    for shape in _shapes(g):
        yield g.call(g.tensor(shape), g.tensor(shape, 0, 1), **_stream(g))
    for chance in (0.0, 0.125, 1.0):
        yield g.call(g.tensor(LARGE), chance, **_stream(g)).always()
    yield g.call(g.tensor((2, 3)), g.tensor((3,), 0, 1), **_stream(g))
    yield g.call(g.tensor((3,)), g.tensor((2, 3), 0, 1), **_stream(g)).refused("broadcast")
    for chance in BAD_PROBABILITIES:
        sample = g.call(g.tensor((3,)), chance, **_stream(g))
        is_data = g.takes_tensor("prob")
        yield sample.faults().shim_only() if is_data else sample.refused("attribute-range")


def _is_bernoulli(drawn: Array, chance: Any) -> Array:
    is_one = drawn == 1
    fit = fits(np.where(is_one, 1 - chance, 0), np.where(is_one, 1, 1 - chance))
    return np.asarray(fit & (is_one | (drawn == 0)))


@reference
def bernoulli_tensor(x: Array, chance: Array, *_seeds: int) -> Result:
    if np.iscomplexobj(chance):
        raise Refused("scalar-kind")
    return _judged(x, lambda drawn: _is_bernoulli(drawn, chance))


@family(lead="self")
def rrelu(g: Gen) -> Samples:
    def call(shape: Shape, noise: Shape, *rest: Any) -> Any:
        return g.call(g.tensor(shape), g.tensor(noise), *rest, **_stream(g))

    yield call((3, 4), (3, 4), 0.0, 1.0, True)  # bounds that a scalar of any dtype holds
    for shape in _shapes(g):
        for is_training in (True, False):
            yield call(shape, shape, 0.125, 0.375, is_training)
    yield call((3,), (3,), 0.5, 0.25, True).refused("attribute-range")
    yield call((3,), (2,), 0.25, 0.5, True).refused("shape-mismatch")


@reference
def r_relu_with_noise(
    x: Array, noise: Array, low: Any, high: Any, is_training: bool, *_seeds: int, call: CallFacts
) -> tuple[Result, Result]:
    if np.iscomplexobj([low, high]):
        raise Refused("scalar-kind")
    low, high = float(low), float(high)
    if low > high:
        raise Refused("attribute-range")
    if call.dtypes["noise"] != call.dtypes["self"]:
        raise Refused("dtype-mismatch")
    if not is_training:
        return Result(noise), Result(np.where(x > 0, x, x * (low + high) / 2))

    def are_slopes(drawn: Array) -> bool:
        slopes = drawn[x <= 0]
        fit = follows(_uniform_cdf(low, high), slopes, call.dtype) if low < high else slopes == low
        return bool(fit.all() and np.all(drawn[~(x <= 0)] == 1))

    def is_scaled(out: Array, outputs: Mapping[str, Array]) -> Array:
        return _is_near(out, x * outputs["noise"], 1, call.dtype)

    return _judged(noise, are_slopes), Result(x, judge=is_scaled)


def _mask_bytes(shape: Shape | list[int]) -> int:
    return -(-math.prod(shape) // 128) * 16


def _bits(mask: Array, shape: Shape | list[int]) -> Array:
    unpacked = np.unpackbits(mask.astype(np.uint8).ravel(), bitorder="little")
    return unpacked[: math.prod(shape)].reshape(shape)


@family
def mask(g: Gen) -> Samples:
    for shape in g.shapes():
        yield g.call(list(shape), g.scalar(0, 1), **_stream(g))
    for chance in (0.0, 0.1, 1.0):
        yield g.call(list(LARGE), chance, **_stream(g))
    for chance in BAD_PROBABILITIES:
        yield g.call([3], chance, out=(16,), **_stream(g)).refused("attribute-range")
    for extents, rule in [
        ([-1], "shape-negative"),
        ([2**40] * 2, "size-overflow"),
        ([1] * 9, "rank-limit"),
    ]:
        yield g.call(extents, 0.5, out=(16,), **_stream(g)).refused(rule)


@reference
def dropout_gen_mask(shape: list[int], chance: float, *_seeds: int) -> Result:
    blank = np.zeros(_mask_bytes(shape), np.uint8)
    return _judged(blank, lambda mask: _is_bernoulli(_bits(mask, shape), 1 - chance).all(), "u8")


@family
def masked(g: Gen) -> Samples:
    for shape in _shapes(g):
        size = g.random.choice([_mask_bytes(shape), -(-math.prod(shape) // 8)])
        yield g.call(g.tensor(shape), g.tensor((size,), 0, 255), g.scalar(0, 1))
    yield g.call(g.tensor((40,), special=True), g.tensor((16,), 0, 255), 0.1).always()
    yield g.call(g.tensor((17,)), g.tensor((2,), 0, 255), 0.5).refused("shape-mismatch")
    for chance in BAD_PROBABILITIES if g.has("prob") else ():
        yield g.call(g.tensor((3,)), g.tensor((16,), 0, 255), chance).refused("attribute-range")


@reference
def dropout_backward(x: Array, mask: Array, scale: float) -> Array:
    return np.asarray(x * _bits(mask, x.shape) * scale)


@reference
def dropout_do_mask(x: Array, mask: Array, chance: float) -> Array:
    return dropout_backward(x, mask, 0 if chance == 1 else 1 / (1 - chance))


@family
def dropout_cases(g: Gen) -> Samples:
    for shape in _shapes(g):
        for is_training in (True, False):
            yield g.call(g.tensor(shape), g.scalar(0, 1), is_training, **_stream(g))
    for chance in BAD_PROBABILITIES:
        yield g.call(g.tensor((3,)), chance, True, **_stream(g)).refused("attribute-range")


@reference
def dropout(
    x: Array, chance: float, is_training: bool, *_seeds: int, call: CallFacts
) -> tuple[Result, Result]:
    chance *= is_training

    def is_masked(out: Array, outputs: Mapping[str, Array]) -> Array:
        exact = dropout_do_mask(x, outputs["maskOut"], chance)
        return _is_near(out, exact, 2, call.dtype)

    return Result(x, judge=is_masked), dropout_gen_mask(list(x.shape), chance)


@family
def randperm_cases(g: Gen) -> Samples:
    for count in (5, 0, 1, 2, 128):
        yield g.call(count, **_stream(g))
    too_many = {"INT8": 129, "UINT8": 257, "BFLOAT16": 258, "FLOAT16": 2050}
    for count in (-1, too_many.get(g.dtype, 2**62)):
        yield g.call(count, out=(1,), **_stream(g)).refused("attribute-range")


@reference
def randperm(count: int, *_seeds: int) -> Result:
    def judge(drawn: Array) -> bool:
        rises = np.count_nonzero(drawn[1:] > drawn[:-1])  # their variance is (count + 1) / 12
        is_mixed = abs(rises - (count - 1) / 2) <= 6 * math.sqrt((count + 1) / 12)
        return bool(is_mixed and np.array_equal(np.sort(drawn), np.arange(count)))

    return _judged(np.arange(count), judge)


@family
def multinomial_cases(g: Gen) -> Samples:
    def call(weights: Any, count: int, replaces: bool, **rest: Any) -> Any:
        return g.call(weights, count, replaces, **rest, **_stream(g))

    for shape in [(3, 5), (6,), (1,), (2, 300), (0, 4)]:
        for count in sorted({1, min(2, shape[-1]), shape[-1]}):
            for replaces in (False, True):
                yield call(g.tensor(shape, 0.25, 4), count, replaces)
    uneven = np.array([0, 1, 0, 8, 3, 0.5, 0])
    yield call(uneven, 4000, True).always()
    yield call(np.tile(uneven, (1000, 1)), 3, False).always()
    for count, replaces in [(0, True), (-1, False), (4, False)]:
        yield call(g.tensor((3,), 1, 2), count, replaces).refused("attribute-range")
    for shape, rule in [
        ((), "rank-mismatch"),
        ((2, 2, 2), "rank-mismatch"),
        ((2, 0), "empty-axis"),
    ]:
        yield call(g.tensor(shape, 1, 2), 1, True).refused(rule)
    for wrong in (0, -1, math.inf, math.nan):
        yield call(np.array([[1, 1], [0, wrong]]), 1, True, out=(2, 1)).faults().shim_only()


@reference
def multinomial(weights: Array, count: int, replaces: bool, *_seeds: int) -> Result:
    def judge(drawn: Array) -> bool:
        if not np.all((drawn >= 0) & (drawn < weights.shape[-1])):
            return False
        left, below, up_to = weights.copy(), [], []
        for picks in [drawn] if replaces else np.split(drawn, count, -1):
            shares = left / left.sum(-1, keepdims=True)
            up_to.append(np.take_along_axis(shares.cumsum(-1), picks, -1))
            below.append(up_to[-1] - np.take_along_axis(shares, picks, -1))
            np.put_along_axis(left, picks, 0, -1)
        return bool(fits(np.stack(below), np.stack(up_to)).all())

    return _judged(np.zeros((*weights.shape[:-1], count), np.int64), judge)
