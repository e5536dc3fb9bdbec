"""Chooses a token from its logits."""

import numpy as np
from numpy.typing import NDArray


class Sampler:
    def __init__(self, temperature: float, top_p: float, seed: int | None) -> None:
        if not 0 <= temperature < np.inf:
            raise ValueError(f"the temperature must be finite and at least 0, got {temperature}")
        if not 0 < top_p <= 1:
            raise ValueError(f"top_p must be above 0 and at most 1, got {top_p}")
        if seed is not None and seed < 0:
            raise ValueError(f"the seed must not be negative, got {seed}")
        self._temperature, self._top_p = temperature, top_p
        self._random = np.random.default_rng(seed)

    def draw(self, logits: NDArray[np.float32]) -> int:
        if not self._temperature:
            return int(logits.argmax())
        order = np.argsort(-logits) if self._top_p < 1 else np.arange(logits.size)
        scores = (logits[order] - logits.max()).astype(np.float64)
        totals = np.cumsum(np.exp(scores / self._temperature))
        kept = totals[np.searchsorted(totals, self._top_p * totals[-1])]
        return int(order[np.searchsorted(totals, self._random.random() * kept, side="right")])
