"""Each op of the C++ builder against NumPy, or ONNX Runtime where NumPy has none."""

import subprocess

import numpy as np
import onnx
import pytest
import tensmith

from bench.paths import BUILD


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("builder") / "ops.tsm"
    subprocess.run([BUILD / "unit/every_op", path], check=True)
    return tensmith.load(path)


@pytest.mark.parametrize("batch", [1, 3])
def test_every_op(model, oracle, batch):
    random = np.random.default_rng(batch)
    x, w = (random.standard_normal(s, np.float32) for s in [(batch, 4, 6, 6), (6, 2, 3, 3)])
    row = np.arange(1, 7, dtype=np.float32)

    def by_onnx(op):
        text = f"""<ir_version: 9, opset_import: ["" : 20]>
            main (float[?,?,?,?] x, float[6,2,3,3] w) => (y) {{ y = {op} }}"""
        return oracle(onnx.parser.parse_model(text), [x, w])[0]

    expected = {
        "arithmetic": (x + row) * 2 - 1.5 / row + x,
        "bounds": np.minimum(np.maximum(x, -0.5), row / 6),
        "where": np.where(x < 0, row, 7) + (row == 2),
        "integers": np.trunc(np.trunc(x * 10) / 3).astype(np.int32),
        "powers": abs(x) ** 1.5 + np.sqrt(np.exp(x)) + np.log(row),
        "waves": np.sin(x) + 2 * np.cos(x) + 3 * np.tanh(x),
        "erf": by_onnx("Erf(x)"),
        "relu": np.maximum(x, 0),
        "sigmoid": by_onnx("Sigmoid(x)"),
        "gelu": by_onnx("Gelu(x)"),
        "matmul": x @ x,
        "einsum": np.einsum("bchw,w->hcb", x, row),
        "convolution": by_onnx(
            "Conv<strides=[2,1], pads=[1,2,1,2], dilations=[1,2], group=2>(x, w)"
        ),
        "maxPool": by_onnx("MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0]>(x)"),
        "averagePool": by_onnx("AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(x)"),
        "sum": x.sum((1, 3)),
        "mean": x.mean(0),
        "max": x.max(2),
        "argMax": x.argmax(1),
        "softmax": by_onnx("Softmax<axis=1>(x)"),
        "layerNorm": (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5),
        "reshape": x.reshape(8, batch, -1),
        "reshapeBack": np.concatenate([x, x]),
        "transpose": x.transpose(3, 0, 2, 1),
        "slice": x[-2:, ..., 1:-2],
        "concatenate": np.concatenate([x, np.exp(x)], -2),
        "gather": x[:, :, [5, 0, -2]],
    }
    actual = dict(zip((output.name for output in model.outputs), model(x, w), strict=True))
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, 1e-5, 1e-5, err_msg=name, strict=True)
