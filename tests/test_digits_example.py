"""The model that `make demo` runs."""

import numpy as np

from bench.paths import ROOT

MODEL = ROOT / "examples/digits/digits.onnx"
SAMPLE = ROOT / "examples/digits/sample.npy"


def test_reads_the_sample_as_a_three(tensmith):
    digit, confidence = tensmith.run(tensmith.compile(MODEL), [np.load(SAMPLE)], outputs=2)
    assert digit.tolist() == [3]
    assert confidence[0] > 0.9


def test_agrees_with_onnx_runtime_on_a_batch(tensmith, oracle):
    images = np.random.default_rng(0).random((37, 1, 8, 8), np.float32)
    digits, confidences = tensmith.run(MODEL, [images], outputs=2)
    expected_digits, expected_confidences = oracle(MODEL, [images])
    np.testing.assert_array_equal(digits, expected_digits, strict=True)
    np.testing.assert_allclose(confidences, expected_confidences, atol=1e-4, strict=True)
