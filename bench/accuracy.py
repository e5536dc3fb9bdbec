"""The rule that a model's results must pass before they are timed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.models.inputs import Array

TOLERANCE = 1e-3


def _worst(
    actual: Sequence[Array], expected: Sequence[Array], norm: Callable[[Array], Any]
) -> float:
    errors = []
    for ours, theirs in zip(actual, expected, strict=True):
        wide = np.result_type(theirs, np.float32)
        # An infinity, as a mask leaves, must be matched, and says nothing of the scale.
        counts = ~(np.isinf(theirs) & (ours == theirs))
        wanted = theirs[counts].astype(wide)
        with np.errstate(invalid="ignore", over="ignore"):
            errors.append(float(norm(ours[counts].astype(wide) - wanted) / (norm(wanted) or 1)))
    return max((math.inf if math.isnan(error) else error for error in errors), default=0.0)


def relative_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest difference over the largest expected value, for the worst of the results.

    A NaN, another index or token, or results of another shape or type, count as infinitely wrong.
    """
    if [(a.shape, a.dtype) for a in actual] != [(e.shape, e.dtype) for e in expected]:
        return math.inf
    pairs = zip(actual, expected, strict=True)
    if any(e.dtype.kind in "iu" and e.itemsize >= 4 and not np.array_equal(a, e) for a, e in pairs):
        return math.inf
    return _worst(actual, expected, lambda values: np.abs(values).max(initial=0))


def rms_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The same by the root mean square, since any one result of a quantized model may be off."""
    if [a.shape for a in actual] != [e.shape for e in expected]:
        return math.inf
    return _worst(actual, expected, np.linalg.norm)
