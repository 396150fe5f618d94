"""What the references of attention share. They hold each sequence's whole matrix of scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aclnn_py._contracts.api import Array, Gen

Shape = tuple[int, ...]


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

    @classmethod
    def of(cls, query: Array, key: Array, scale: float, bias: Any, hidden: Array) -> "Scores":
        values = np.where(hidden, -np.inf, scale * query @ key.mT + bias)
        sizes = abs(scale) * np.abs(query) @ np.abs(key).mT + np.abs(bias)
        reach = np.where(np.isfinite(values), sizes, 0).max(-1, keepdims=True, initial=0)
        return cls(values, 1 + reach)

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
