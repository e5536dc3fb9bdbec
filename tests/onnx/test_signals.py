"""Fourier transforms against NumPy's, at the lengths that take different algorithms."""

import numpy as np
import pytest

from tests.graphs import assert_close


def as_signal(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


def check_transforms(g, length, calls):
    x = g.input(2, length, 2)
    results = [g.DFT(x), g.DFT(x, inverse=1), g.DFT(x, 9, inverse=1, onesided=1)]
    module = g.tensmith.compile(g.model(*results))
    for n in calls:
        feeds = g.feeds(n=n)
        z = feeds[x.name].astype(np.float64) @ [1, 1j]
        reals = np.fft.irfft(z, 9)[..., None].astype(np.float32)
        expected = [as_signal(np.fft.fft(z)), as_signal(np.fft.ifft(z)), reals]
        assert_close(g.tensmith.run(module, feeds, outputs=3), expected, 2e-6, f"at {n}")


@pytest.mark.parametrize("length", [400, 2 * 131])
def test_a_fixed_length(g, length):
    check_transforms(g, length, [length])


def test_any_length(g):
    """A quadratic algorithm would need 10^10 steps for the last, which is prime."""
    check_transforms(g, "n", [1, 2, 3, 64, 65, 100_003])


def test_a_spectrogram_in_mels(g):
    spectrum = g.STFT(g.input(2, "n", 1), 160, g.HannWindow(400))
    power = g.ReduceSumSquare(spectrum, [-1], keepdims=0)
    g.check(power @ g.MelWeightMatrix(80, 400, 16000, 20.0, 7600.0), n=[400, 1999], tolerance=2e-4)


def test_stft_of_a_signal_with_no_last_axis(g):
    g.check(g.STFT(g.input(2, "n"), 5, g.array(20), 20), n=[20, 63], tolerance=2e-4)
