"""Ops that choose among boxes, against LiteRT."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

from tests.tflite.models import OPTIMIZED, Q, call, invoke, litert

f32, i32, u8 = np.float32, np.int32, np.uint8


def test_non_max_suppression(m):
    boxes, scores = m.input(f32(m.random.random((40, 4)))), m.input(f32(m.random.random(40)))
    for count, least in [(5, 0.1), (50, 0.6)]:
        m.op("NON_MAX_SUPPRESSION_V4", boxes, scores, count, 0.2, least, out=[i32, i32])
        m.op("NON_MAX_SUPPRESSION_V5", boxes, scores, count, 0.2, least, 0.0, out=[i32, f32, i32])
    m.check()
    m.op("NON_MAX_SUPPRESSION_V5", boxes, scores, 5, 0.2, 0.1, 0.5, out=[i32, f32, i32])
    assert "soft suppression is not supported" in m.refusal()


@pytest.mark.parametrize(
    ("by_class", "each", "least", "quantized"),
    [
        (False, 1, 0.3, False),
        (False, 2, 0.95, False),
        (False, 1, 0.5, True),
        (True, 1, 0.3, False),
        (True, 1, 0.97, False),
        (True, 1, 0.5, True),
    ],
)
def test_detection_post_process(m, by_class, each, least, quantized):
    count = 60
    if quantized:
        encoded = m.input((1, count, 4), Q(u8, 0.02, 128))
        scores = m.input((1, count, 4), Q(u8, 2**-8))
        anchors = m.constant(m.random.integers(40, 200, (count, 4), u8), Q(u8, 2**-8))
    else:
        encoded, scores = m.input((1, count, 4)), m.input(f32(m.random.random((1, count, 4))))
        anchors = m.constant(f32(m.random.uniform(0.15, 0.8, (count, 4))))
    options = {"max_detections": 10, "max_classes_per_detection": each, "num_classes": 3}
    options |= {"nms_score_threshold": least, "nms_iou_threshold": 0.3, "detections_per_class": 6}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    custom = flexbuffers.Dumps(options | {"use_regular_nms": by_class})
    m.op("TFLite_Detection_PostProcess", encoded, scores, anchors, out=[f32] * 4, custom=custom)
    *expected, [found] = invoke(litert(m.content(), OPTIMIZED), m.feeds)
    *results, [total] = call(m.load(), m.feeds)
    assert total == found > 2
    # LiteRT does not always clear the places after the last detection.
    filled = int(found) * each
    for got, want in zip(results, expected, strict=True):
        assert got.shape == want.shape
        np.testing.assert_allclose(got[0, :filled], want[0, :filled], atol=1e-6)
        assert not got[0, filled:].any()
    m.graph.operators[0].customOptions = list(flexbuffers.Dumps(options | {"num_classes": 1e30}))
    assert "num_classes must be at most 2147483647, got 1e+30" in m.refusal()
