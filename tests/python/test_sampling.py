"""The parts of `tensmith.generate` that need neither PyTorch nor a model."""

import runpy
import sys

import numpy as np
import pytest
from tensmith._sampling import Sampler

CHANCES = np.array([0.1, 0.5, 0, 0.15, 0.25])


def draws(count, temperature, top_p, seed=0):
    sampler = Sampler(temperature, top_p, seed)
    with np.errstate(divide="ignore"):
        logits = np.log(CHANCES).astype(np.float32) + 100
    return [sampler.draw(logits) for _ in range(count)]


@pytest.mark.parametrize(
    ("temperature", "top_p", "weights"),
    [
        (0, 1, [0, 1, 0, 0, 0]),
        (1e-30, 1, [0, 1, 0, 0, 0]),
        (1, 1, CHANCES),
        (0.5, 1, CHANCES**2),
        (1, 0.7, [0, 2, 0, 0, 1]),
        (1, 1e-9, [0, 1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_proportion(temperature, top_p, weights):
    shares = np.bincount(draws(5000, temperature, top_p), minlength=5) / 5000
    np.testing.assert_allclose(shares, np.divide(weights, sum(weights)), 0.2)


def test_a_seed_fixes_the_draws():
    assert draws(50, 1, 1, seed=1) == draws(50, 1, 1, seed=1) != draws(50, 1, 1, seed=2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((-1, 1, 0), "temperature"),
        ((np.nan, 1, 0), "temperature"),
        ((1, 0, 0), "top_p"),
        ((1, 1, -1), "seed"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        Sampler(*settings)


def test_the_command_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "tensmith._generator", raising=False)
    monkeypatch.delitem(sys.modules, "tensmith.generate", raising=False)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(SystemExit, match=r"pip install \"tensmith\[generate]\""):
        runpy.run_module("tensmith.generate", run_name="__main__")
