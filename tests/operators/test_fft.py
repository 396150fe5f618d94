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
