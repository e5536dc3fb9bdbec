"""What ONNX Runtime's quantizer writes, against ONNX Runtime."""

import numpy as np
import pytest

both_signs = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def grid(scale, offset, dtype):
    """A scale, and a zero point `offset` above the type's least value."""
    return np.float32(scale), dtype(np.iinfo(dtype).min + offset)


def small(g, *shape):
    """Weights with which ONNX Runtime's products do not saturate on AVX2."""
    return g.random.integers(-63, 64, shape, np.int8)


def check_steps(g, *results, misses=0.005):
    """A value at the edge between two steps may fall on either."""
    model, feeds = g.model(*results), g.feeds()
    pairs = zip(g.tensmith.run(model, feeds), g.oracle(model, feeds), strict=True)
    for n, (ours, theirs) in enumerate(pairs):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert len(np.unique(theirs)) > 8, f"result {n} shows too little"
        steps = np.abs(ours.astype(int) - theirs)
        assert steps.max() <= 1 and steps.mean() <= misses, f"result {n}"


@both_signs
def test_elementwise(g, dtype):
    a = [g.input(9, 130, dtype=dtype), *grid(0.0213, 120, dtype)]
    b = [g.input(130, dtype=dtype), *grid(0.0171, 90, dtype)]
    result = grid(0.0307, 110, dtype)
    check_steps(
        g,
        g.ms("QLinearAdd", *a, *b, *result),
        g.ms("QLinearMul", *a, *b, *result),
        g.ms("QLinearSigmoid", *a, *grid(1 / 256, 0, dtype)),
        g.ms("QLinearLeakyRelu", *a, *result, alpha=0.2),
        g.ms("QLinearWhere", g.input(9, 1, dtype=bool), *a, *b, *result),
        g.ms("QLinearConcat", *result, *a, g.input(9, 3, dtype=dtype), *result, axis=-1),
    )


@both_signs
def test_softmax(g, dtype):
    operands = [g.input(20, 4, 5, dtype=dtype), *grid(0.03, 120, dtype), *grid(1 / 256, 0, dtype)]
    check_steps(g, *(g.ms("QLinearSoftmax", *operands, axis=1, opset=n) for n in (11, 13)))


@both_signs
@pytest.mark.parametrize("channels_last", [0, 1])
def test_pools(g, dtype, channels_last):
    x = g.input(30, 7, 9, 11, dtype=dtype)
    operands = [x, *grid(0.0213, 120, dtype), *grid(0.00737, 110, dtype)]
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    results = [
        g.ms(
            "QLinearAveragePool",
            *operands,
            **window,
            count_include_pad=n,
            channels_last=channels_last,
        )
        for n in (0, 1)
    ]
    results.append(g.ms("QLinearGlobalAveragePool", *operands, channels_last=channels_last))
    check_steps(g, *results, g.ms("NhwcMaxPool", x, **window))


def test_channels_last_convolution(g):
    x = [g.input(2, 6, 7, 4, dtype=np.uint8), *grid(0.02, 120, np.uint8)]
    weights = [small(g, 5, 4, 3, 3), g.random.uniform(0.005, 0.01, 5).astype(np.float32)]
    rest = [np.zeros(5, np.int8), *grid(0.07, 100, np.uint8), np.arange(5, dtype=np.int32) * 999]
    check_steps(g, g.ms("QLinearConv", *x, *weights, *rest, pads=[1, 0, 1, 0], channels_last=1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16])
def test_quantize_and_dequantize(g, dtype):
    parameters = [np.float32([0.01, 0.02, 0.003]), np.array([3, 100, 7], dtype)]
    steps = g.ms("QuantizeLinear", g.input(3, 50), *parameters, axis=0)
    g.check(steps, g.ms("DequantizeLinear", steps, *parameters, axis=0))


def test_q_gemm(g):
    a = [g.input(40, 30, dtype=np.uint8), *grid(0.02, 120, np.uint8)]
    b = [
        small(g, 17, 40),
        g.random.uniform(0.005, 0.01, 17).astype(np.float32),
        np.zeros(17, np.int8),
    ]
    operands = [*a, *b, g.random.integers(-9999, 9999, 17, np.int32)]
    attributes = {"transA": 1, "transB": 1, "alpha": 0.7}
    g.check(g.ms("QGemm", *operands, **attributes))
    check_steps(g, g.ms("QGemm", *operands, *grid(0.05, 100, np.uint8), **attributes))


def test_products_that_give_floats(g):
    per_column = g.random.uniform(0.005, 0.01, 17).astype(np.float32)
    unsigned, bias = g.array(40, 17, dtype=np.uint8), g.array(17)
    x, steps = g.input(2, "n", 40), g.input(2, "n", 40, dtype=np.uint8)
    zero_points = g.array(17, dtype=np.uint8)
    results = [
        g.ms("DynamicQuantizeMatMul", x, small(g, 40, 17), 0.01),
        g.ms("DynamicQuantizeMatMul", x, unsigned, per_column, zero_points, bias),
        g.ms("MatMulIntegerToFloat", steps, small(g, 2, 40, 17), [0.02], [0.01]),
        g.ms(
            "MatMulIntegerToFloat",
            steps,
            unsigned,
            0.02,
            per_column,
            np.uint8(9),
            zero_points,
            bias,
        ),
    ]
    g.check(*results, n=[1, 9])


@pytest.mark.parametrize("columns", [(), (32,)], ids=["one_scale", "per_column"])
def test_dynamic_quantize_lstm(g, columns):
    def parameters():
        scales = g.random.uniform(0.005, 0.01, (2, *columns)).astype(np.float32)
        return [scales, np.zeros((2, *columns), np.int8)]

    operands = [g.input("steps", 3, 10), small(g, 2, 10, 32), small(g, 2, 8, 32), g.array(2, 64)]
    operands += [None, g.input(2, 3, 8), g.input(2, 3, 8), g.array(2, 24)]
    operands += parameters() + parameters()
    results = g.ms(
        "DynamicQuantizeLSTM", *operands, direction="bidirectional", hidden_size=8, outputs=3
    )
    g.check(*results, steps=[1, 6])
