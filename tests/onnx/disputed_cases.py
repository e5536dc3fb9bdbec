"""Node tests whose expected values do not follow from the specification.

Each function checks the results against what does follow, and shows the fault of the expected ones.
"""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator


def agree(actual, expected):
    """At the tolerance of ONNX's runner."""
    return np.allclose(actual, expected, rtol=1e-3, atol=1e-7)


def bernoulli(model, inputs, results, expected):
    """It expects the draws of NumPy's generator. test_random.py checks the distributions."""
    assert "may not produce the same values" in onnx.defs.get_schema("Bernoulli").doc
    assert set(results[0]) <= {0, 1}


def dropout(model, inputs, results, expected):
    """It expects the mask that NumPy draws, and the specification names no generator."""
    x, ratio, _ = inputs
    np.testing.assert_array_equal(
        expected[0] != 0, np.random.RandomState(0).uniform(size=x.shape) >= ratio
    )
    kept = results[1] if len(results) > 1 else results[0] != 0
    assert 0 < kept.mean() < 1
    assert agree(results[0], x * kept / (1 - ratio))


def inverse_transform(model, inputs, results, expected):
    """It expects NumPy's rounding error in f32, 2e-7, where the exact result is 0."""
    exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    exact = np.stack([exact.real, exact.imag], axis=-1)
    assert not agree(exact, expected[0])
    assert np.abs(results[0] - exact).max() <= np.finfo(np.float32).eps * np.abs(exact).max()


def average(model, inputs, results, expected):
    """The node has no padding to count, yet it expects taps beyond the input to be counted.

    ONNX Runtime does not count them either, nor does PyTorch, which the specification cites.
    """
    uncounted = onnx.ModelProto.FromString(model.SerializeToString())
    attributes = {attribute.name: attribute for attribute in uncounted.graph.node[0].attribute}
    assert not {"pads", "auto_pad"} & attributes.keys()
    attributes["count_include_pad"].i = 0
    (right,) = ReferenceEvaluator(uncounted).run(None, {"x": inputs[0]})
    assert not agree(right, expected[0])
    assert agree(results[0], right)


DISPUTED = {
    "bernoulli*": bernoulli,
    "training_dropout training_dropout_mask training_dropout_default*": dropout,
    "dft_inverse*": inverse_transform,
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": average,
}
