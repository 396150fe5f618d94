"""Families and references for csrc/ops/fft."""

import numpy as np

from aclnn_py._contracts.api import Array, Gen, Result, Samples, family, reference

# Each radix, mixed ones, and lengths with a large prime factor.
_LENGTHS = (8, 1, 2, 3, 5, 7, 12, 30, 31, 37, 64, 74, 121, 400, 509)


@family
def rfft_cases(g: Gen) -> Samples:
    for n in _LENGTHS:
        yield g.call(g.tensor((2, n)), n, -1, g.random.randint(1, 3))
    for shape in g.shapes(min_rank=1, max_rank=7):
        for dim in g.dims(shape):
            yield g.call(g.tensor(shape), g.random.randint(1, 9), dim, g.random.randint(1, 3))
    x = g.tensor((2, 4))
    yield g.call(x, 0, 0, 1).refused("attribute-range")
    yield g.call(x, 4, 0, 4).refused("attribute-range")
    yield g.call(x, 4, 2, 1).refused("dim-range")
    yield g.call(g.tensor((1,) * 8), 4, 0, 1).refused("rank-mismatch")


def _result(spectrum: Array, scale: Array, is_complex: bool = False) -> Result:
    """Which bins of its own transform a non-finite sample spoils depends on the factorisation."""
    if not is_complex:
        spectrum, scale = np.stack([spectrum.real, spectrum.imag], -1), scale[..., None]
    return Result(spectrum, scale=scale, ignore=~np.isfinite(scale))


@reference
def rfft(x: Array, n: int, dim: int, norm: int) -> Result:
    x = np.pad(x, [(0, int(axis == dim % x.ndim)) for axis in range(x.ndim)])  # never empty
    spectrum = np.fft.rfft(x, n, dim) / (1, n, n**0.5)[norm - 1]
    return _result(spectrum, np.abs(spectrum).max(dim, keepdims=True))


@family
def stft_cases(g: Gen) -> Samples:
    def flag() -> bool:
        return g.random.random() < 0.5

    for n in _LENGTHS:
        for leading in ((2,), ()):
            width, hop = g.random.choice((n, g.random.randint(1, n))), g.random.randint(1, n + 1)
            x = g.tensor((*leading, n + g.random.randint(0, 3 * hop)))
            window = g.tensor((width,)) if leading or flag() else None
            yield g.call(x, window, n, hop, width, flag(), flag() and not g.is_complex, flag())
    x, flags = g.tensor((2, 8)), (False, False, False)
    yield g.call(g.tensor((0, 8)), None, 4, 2, 4, *flags)
    for sizes in ((9, 2, 4), (0, 2, 4), (4, 0, 4), (4, 2, 5), (4, 2, 0)):
        yield g.call(x, None, *sizes, *flags).refused("attribute-range")
    yield g.call(x, g.tensor((3,)), 4, 2, 4, *flags).refused("shape-mismatch")
    yield g.call(g.tensor((1, 2, 8)), None, 4, 2, 4, *flags).refused("rank-mismatch")
    if g.is_complex:
        yield g.call(x, None, 4, 2, 4, False, True, True).refused("attribute-range")


@reference
def stft(x: Array, window: Array | None, n: int, hop: int, width: int, *flags: bool) -> Result:
    normalises, is_onesided, is_complex = flags
    left = (n - width) // 2
    window = np.pad(np.ones(width) if window is None else window, (left, n - width - left))
    frames = np.lib.stride_tricks.sliding_window_view(x, n, -1)[..., ::hop, :] * window
    spectrum = np.fft.fft(frames, norm="ortho" if normalises else None).swapaxes(-1, -2)
    scale = np.abs(spectrum).max(-2, keepdims=True)
    spectrum = spectrum[..., : n // 2 + 1 if is_onesided else n, :]
    return _result(spectrum, scale, is_complex)
