"""What the references of attention share. They hold each sequence's whole matrix of scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result
from aclnn_py._contracts.cases.weighted_sums import finite_size, product_scale, reaches

Shape = tuple[int, ...]

# Shares near the end of float32's range are flushed to zero. At this size, one is an ULP.
_NEGLIGIBLE = np.exp(-80) * 2**24


def _letters(layout: str) -> str:
    return layout.replace("T", "S").replace("H", "ND")


def to_heads(array: Array, layout: str, heads: int) -> Array:
    """From a layout to batch, head, position and channel."""
    if "H" in layout:
        array = array.reshape(*array.shape[:-1], heads, array.shape[-1] // heads)
    letters = _letters(layout)
    if "B" not in letters:
        array, letters = array[None], "B" + letters
    return array.transpose([letters.index(letter) for letter in "BNSD"])


def from_heads(array: Array, layout: str) -> Array:
    letters = _letters(layout)
    ordered = np.einsum(f"BNSD->{letters}", array)
    return np.asarray(ordered.reshape(shape_in(layout, *array.shape)))


def result_in(parts: Array, layout: str) -> Result:
    """From values, scales and marks of what is undefined, each by batch, head and position."""
    values, scale, undefined = (from_heads(part, layout) for part in parts)
    # An infinite value meets a share that underflows in float32, or does not.
    return Result(values, scale=scale, ignore=undefined > 0, any_nonfinite=np.isinf(values))


def shape_in(layout: str, batches: int, heads: int, positions: int, channels: int) -> Shape:
    sizes = {"B": batches, "N": heads, "S": positions, "T": positions, "D": channels}
    return tuple(sizes.get(letter, heads * channels) for letter in layout)


def spans(lengths: list[int] | None, batches: int, room: int, is_packed: bool) -> list[slice]:
    """Where each sequence lies on the axis of positions."""
    if is_packed and lengths:
        ends = np.maximum.accumulate(lengths).tolist()
        return [slice(first, end) for first, end in zip([0, *ends], ends, strict=False)]
    ends = list(lengths or [room])
    return [slice(0, end) for end in (ends * batches)[:batches]]


def hidden_pairs(
    shape: Shape, mask: Array | None, mode: int, before: int, after: int, prefix: int = 0
) -> Array:
    """Which scores of one sequence do not count. `mask` is that sequence's, with a head axis."""
    queries, keys = shape[-2:]
    if mask is None:
        return np.zeros(shape, bool)
    key = np.arange(keys)
    distance = key - np.arange(queries)[:, None] - (keys - queries if mode >= 3 else 0)
    if mode in (0, 4):
        hidden = (-distance > before) | (distance > after)
    else:
        hidden = (distance > 0) & (key >= prefix) & (mode != 1)
    if mode in (0, 1, 5):
        hidden = hidden | (mask[..., :queries, :keys] != 0)
    return np.broadcast_to(hidden, shape)


def mask_of(mask: Array | None, batch: int) -> Array | None:
    return mask if mask is None or mask.ndim == 2 else mask[batch % len(mask)]


@dataclass
class Scores:
    values: Array
    reach: Array  # for each row: rounding moves a score by about this many units in the last place
    hidden: Array
    hides_nonfinite: Array  # for each row

    @classmethod
    def of(cls, query: Array, key: Array, scale: float, bias: Any, hidden: Array) -> "Scores":
        products, hidden = scale * query @ key.mT, hidden | (bias == -np.inf)
        values = np.where(hidden, -np.inf, products + bias)
        sizes = abs(scale) * np.abs(query) @ np.abs(key).mT + np.abs(bias)
        reach = np.where(np.isfinite(values), sizes, 0).max(-1, keepdims=True, initial=0)
        is_spoiled = hidden & ~(np.isfinite(products) & (bias < np.inf))
        return cls(values, 1 + reach, hidden, is_spoiled.any(-1, keepdims=True))

    def attended(self, shares: Array, value: Array) -> Array:
        """The output, its scale, and where it is undefined.

        PyTorch's plain attention adds -inf to a hidden score and multiplies its value by zero, and
        its tiled ones skip whole blocks. So what is hidden and not finite may or may not spread.
        """
        undefined = self.hides_nonfinite | reaches(self.values == -np.inf, ~np.isfinite(value))
        out, sizes = shares @ value, self.reach * ((shares + _NEGLIGIBLE) @ finite_size(value))
        return np.stack([out, product_scale(out, sizes, value.shape[-2], 4), undefined])

    def statistics(self, sink: Any = -np.inf) -> tuple[Array, Array]:
        peak = np.maximum(self.values.max(-1, keepdims=True, initial=-np.inf), sink)
        base = np.where(peak == -np.inf, 0, peak)
        return peak, np.exp(self.values - base).sum(-1, keepdims=True) + np.exp(sink - base)

    def shares(self, peak: Array, total: Array) -> Array:
        weights = np.exp(self.values - np.where(peak == -np.inf, 0, peak))
        return np.asarray(weights / np.where(total == 0, 1, total))


def random_mask(g: Gen, shape: Shape) -> Array:
    """It hides a third of the scores, and all of the first row."""
    mask = g.rng.random(shape) < 0.3
    mask[..., :1, :] |= shape[-2] > 1
    return mask


def compressed_mask(mode: int) -> Array:
    triangle = ~np.tri(2048, dtype=bool)
    return (
        np.vstack([triangle, np.tile(np.arange(2048) >= 1024, (1024, 1))])
        if mode == 6
        else triangle
    )
