"""Tiny models for the tests of the command line."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture(autouse=True)
def _always(in_scratch_directory):
    """These tests name their files by relative paths."""


def save_model(path, nodes, inputs, outputs, weights=()):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info(*value) for value in inputs],
        [helper.make_tensor_value_info(*value) for value in outputs],
        weights,
    )
    opset = helper.make_opsetid("", 17)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=8), path)
    return path


@pytest.fixture
def add_sub():
    """sum, difference = a + b, a - b, each of shape n x 2."""
    a, b, total, difference = (
        (name, TensorProto.FLOAT, ["n", 2]) for name in ("a", "b", "sum", "difference")
    )
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum"]),
        helper.make_node("Sub", ["a", "b"], ["difference"]),
    ]
    return save_model("add_sub.onnx", nodes, [a, b], [total, difference])


@pytest.fixture
def dense():
    """y = relu(x @ w), from 4 x 32 to 4 x 16."""
    weight = np.random.default_rng(0).standard_normal((32, 16), np.float32)
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["h"], name="projection"),
        helper.make_node("Relu", ["h"], ["y"], name="activation"),
    ]
    x, y = ("x", TensorProto.FLOAT, [4, 32]), ("y", TensorProto.FLOAT, [4, 16])
    return save_model("dense.onnx", nodes, [x], [y], [numpy_helper.from_array(weight, "w")])


@pytest.fixture
def identity():
    """`identity(dtype, shape)` saves a model that returns its input `x` as `y`."""

    def save(dtype, shape):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        node = helper.make_node("Identity", ["x"], ["y"])
        x, y = ((name, element, list(shape)) for name in "xy")
        return save_model("identity.onnx", [node], [x], [y])

    return save


@pytest.fixture
def launch(bin_directory):
    """`launch(tool, *args, **options)` is `subprocess.run`, for tests that set up the process."""

    def run(tool, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.run([bin_directory / tool, *args], timeout=300, **pipes | options)

    return run


@pytest.fixture
def bin_directory(tensmith):
    return Path(tensmith("--version").args[0]).parent
