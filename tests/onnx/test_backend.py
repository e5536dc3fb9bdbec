"""`tensmith.onnx_backend`, apart from what ONNX's runner asks of it."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper
from tensmith import onnx_backend


def test_inputs_and_outputs_by_name(g):
    a, b = g.input(2), g.input(2)
    difference = a - b
    prepared = onnx_backend.prepare(g.model(difference), cache=None)
    x, y = np.float32([5, 7]), np.float32([1, 2])
    assert prepared.run({b.name: y, a.name: x})[difference.name].tolist() == [4, 5]
    with pytest.raises(TypeError, match="expected 2 inputs, got 1"):
        prepared.run(x)


def test_one_node_with_small_types():
    node = helper.make_node("Cast", ["x"], ["y"], to=TensorProto.FLOAT8E5M2)
    results = [(np.dtype(ml_dtypes.float8_e5m2), (3,))]
    x = np.array([-8, 3, 7], ml_dtypes.int4)
    (y,) = onnx_backend.run_node(node, [x], outputs_info=results, cache=None)
    assert (y.dtype, y.tolist()) == (results[0][0], [-8, 3, 7])
