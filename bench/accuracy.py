"""The rule that a model's results must pass before they are timed."""

import math
from collections.abc import Sequence

import numpy as np

from bench.models.inputs import Array

TOLERANCE = 1e-3


def relative_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest difference over the largest expected value, for the worst of the results.

    A NaN, or results of another shape or type, count as infinitely wrong.
    """
    if [(a.shape, a.dtype) for a in actual] != [(e.shape, e.dtype) for e in expected]:
        return math.inf
    errors = [np.abs(a - e).max() / np.abs(e).max() for a, e in zip(actual, expected, strict=True)]
    return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max())


def rms_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The same by the root mean square, since any one result of a quantized model may be off."""
    if [a.shape for a in actual] != [e.shape for e in expected]:
        return math.inf
    pairs = [(a.astype(float), e.astype(float)) for a, e in zip(actual, expected, strict=True)]
    errors = [np.linalg.norm(a - e) / (np.linalg.norm(e) or 1) for a, e in pairs]
    return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max())
