import numpy as np
import pytest

from aclnn_py import ops


# The direct sums of the longer ones would take minutes.
@pytest.mark.parametrize("n", [*range(1, 70), 29 * 31, 2**17, 3**10, 100_003, 2 * 65_537])
def test_every_kind_of_length_has_full_precision(n):
    x = np.random.default_rng(n).normal(size=(2, n, 2)) @ [1, 1j]
    spectrum = ops.stft(x, None, n, 1, n, True, False, True)[..., 0]
    np.testing.assert_allclose(spectrum, np.fft.fft(x, norm="ortho"), rtol=0, atol=1e-14)


def test_the_ends_of_a_real_spectrum_have_no_phase():
    x = np.random.default_rng(0).normal(size=(300, 74)).astype(np.float32)
    parts = ops.rfft1d(x, 74)
    np.testing.assert_allclose(parts @ [1, 1j], np.fft.rfft(x.astype(float)), rtol=1e-6)
    assert not parts[:, [0, -1], 1].any()


@pytest.mark.parametrize("n", [1, 2, 7, 30, 74, 77, 101, 400, 1024, 2 * 29 * 31])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_rows_side_by_side_keep_to_themselves(n, axis, isa):
    x = np.random.default_rng(n).normal(size=(19, 2, n)).astype(np.float32)
    x[3] *= 1e30
    x[4] = np.nan
    x = np.moveaxis(x, 2, axis).copy()
    spectra = ops.rfft1d(x, n, axis) @ [1, 1j]
    np.testing.assert_allclose(spectra, np.fft.rfft(x.astype(float), axis=axis), rtol=2e-7)


@pytest.mark.parametrize("n", [45, 74, 400])
@pytest.mark.parametrize("factor", [1, 1 + 2j])
def test_many_frames_have_full_precision(n, factor, isa):
    rng = np.random.default_rng(n)
    x, window = rng.normal(size=(2, 1500)) * factor, rng.normal(size=n) * factor
    frames = np.lib.stride_tricks.sliding_window_view(x, n, 1)[:, ::50]
    expected = np.fft.fft(frames * window, norm="ortho").swapaxes(1, 2)
    spectra = ops.stft(x, window, n, 50, n, True, False, True)
    np.testing.assert_allclose(spectra, expected, rtol=0, atol=2e-14)
