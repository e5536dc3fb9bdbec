"""Axes, steps and scales that are inputs. One module must serve every value."""

import numpy as np
import pytest

from tests.graphs import END


def test_reductions(g):
    x = g.input(3, "n", 4, 5)
    one, two = g.given([0], [-1], [1]), g.given([1, 3], [2, 0], [-1, -2])
    results = [g.ReduceMean(x, one), g.ReduceLogSumExp(x, two, keepdims=0)]
    g.check(*results, g.CumSum(x, g.given(3, 0, -3), exclusive=1, reverse=1), n=[2, 1, 7])


def test_any_number_of_axes_with_kept_dimensions(g):
    axes = g.input("count", dtype=np.int64, fill=lambda shape: [2, 0, 1][: shape[0]])
    x = g.input(2, 3, 4)
    g.check(g.ReduceSum(x, axes), g.ReduceMax(x, axes, noop_with_empty_axes=1), count=[0, 1, 2])


def test_squeeze_and_unsqueeze(g):
    axes = g.given([0, 1], [4, 1], [-1, 2])
    wider = g.Unsqueeze(g.input(2, "n", 3), axes)
    g.check(wider, g.Squeeze(wider + 1.0, axes), n=[4, 1, 5])


def test_slice_and_pad(g):
    x = g.input(5, "n", 7)
    starts, ends = g.given([9, 1], [-END, -2], [2, 0]), g.given([0, END], [END, -END], [2, 99])
    axes, steps = g.given([2, 0], [0, 1], [-2, -1]), g.given([-3, 2], [1, -1], [1, 100])
    padded = g.Pad(x, [1, 0, -1, 2], 0.5, axes)
    g.check(*(g.Slice(x, starts, ends, a, steps) for a in (axes, [1, 2])), padded, n=[3, 4, 6])


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize(g, mode):
    x = g.input(2, 1, "n", 6)
    scales = g.given([1, 1, 2, 0.6], [1, 1, 0.3, 1], dtype=np.float32)
    region = g.given([0, 0, 0.1, -0.2, 1, 1, 0.9, 0.7], [0, 0, 1, 0, 1, 1, 0, 1], dtype=np.float32)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    fit = {"axes": [2, 3], "keep_aspect_ratio_policy": "not_larger"}
    g.check(
        g.Resize(x, None, scales, mode=mode),
        g.Resize(x, region, None, [2, 1, 4, 4], mode=mode, **crop),
        g.Resize(x, None, None, g.given([4, 9], [30, 12]), mode=mode, **fit),
        n=[5, 11],
        reference=True,
    )


def test_a_nan_stays_in_its_sample(g):
    x = g.given([[[1, 2]], [[np.nan, 4]]], dtype=np.float32)
    (y,) = g.run(g.Resize(x, None, g.given([1, 1, 2], dtype=np.float32), mode="linear"))
    assert y[0, 0].tolist() == [1, 1.25, 1.75, 2]


@pytest.mark.parametrize(
    ("op", "axes", "message"),
    [
        ("ReduceSum", "0,3", "an axis is out of range for rank 3"),
        ("Unsqueeze", "1,-4", "an axis is given twice"),
        ("Squeeze", "0,1", "cannot squeeze a dimension of 2"),
    ],
)
def test_bad_axes(g, tensmith, op, axes, message):
    model = g.model_file(getattr(g, op)(g.input(1, 2, 1), g.input(2, dtype=np.int64)))
    inputs = ["--input=1x2x1xf32", f"--input=2xi64={axes}"]
    assert message in tensmith("run", model, *inputs, status=1).stderr
