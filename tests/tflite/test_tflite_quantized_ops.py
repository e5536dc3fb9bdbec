"""Quantized ops against LiteRT: equal with --exact-integers, and close without."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from tests.tflite.models import RELU, RELU6, SAME, VALID, Q, invoke, litert, type_number

f32, i8, u8, i16, i32, i64 = np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64
each_type = pytest.mark.parametrize("dtype", [i8, pytest.param(u8, marks=pytest.mark.full), i16])


def spanning(dtype, width, zero=0):
    """A type whose reals span `width`. `zero` moves the zero point, except in 16 bits."""
    if dtype == i16:
        return Q(i16, width / 65535)
    return Q(dtype, width / 255, zero + (128 if dtype == u8 else 0))


def sweep(m, kind, least=None):
    """An input with every 8-bit value, or a sample of the 16-bit ones."""
    info = np.iinfo(kind.dtype)
    values = np.linspace(
        info.min if least is None else least, info.max, 256 + 3000 * (info.bits > 8)
    )
    return m.input(values.round().astype(kind.dtype), kind)


def layer(m, x, shape, axis=0, per_channel=True, narrow=None, bias_type=None):
    """Weights and a bias for `x`."""
    dtype, count = x.kind.dtype, shape[axis]
    scale = m.random.uniform(0.002, 0.004, count if per_channel and dtype != u8 else 1)
    scale *= 16 if narrow else 1
    weights = Q(u8, scale, 117) if dtype == u8 else Q(narrow or i8, scale, 0, axis)
    values = m.array(shape, weights)
    bias = Q(bias_type or (i64 if dtype == i16 else i32), f32(scale) * f32(x.kind.scale))
    return (
        m.constant(values if dtype == u8 else np.maximum(values, -127), weights),
        m.constant(m.random.integers(-3000, 3000, count, bias.dtype), bias),
    )


@each_type
def test_convolutions(m, dtype):
    x, y = m.input((2, 9, 8, 4), spanning(dtype, 5.3, -20)), spanning(dtype, 13.7, 9)
    window = {"padding": SAME, "strideH": 2, "strideW": 1, "out": y}
    dilated = {"padding": VALID, "strideH": 1, "strideW": 1, "dilationWFactor": 2, "out": y}
    m.op("CONV_2D", x, *layer(m, x, (16, 3, 2, 4)), **window, activation=RELU6)
    m.op("CONV_2D", x, *layer(m, x, (6, 2, 3, 2), per_channel=False), **dilated)
    m.op("DEPTHWISE_CONV_2D", x, *layer(m, x, (1, 3, 3, 8), 3), **window)
    m.op("DEPTHWISE_CONV_2D", x, *layer(m, x, (1, 2, 3, 4), 3), **dilated, activation=RELU)
    weights, bias = layer(m, x, (3, 3, 2, 4))
    m.op("TRANSPOSE_CONV", [2, 18, 8, 3], weights, x, bias, **window)
    if dtype == i16:
        narrow = layer(m, x, (4, 3, 2, 4), bias_type=i32)
        m.op("CONV_2D", x, *narrow, **window, quantizedBiasType=type_number(i32))
    m.check()


@pytest.mark.parametrize("dtype", [i8, i16])
def test_batch_matmul(m, dtype):
    x = m.input((2, 50, 24), spanning(dtype, 5.3, -20))
    y = m.input((1, 30, 24), spanning(dtype, 1.1, 3))
    m.op("BATCH_MATMUL", x, y, out=spanning(dtype, 13.7, 9), adjY=True)
    m.check()


@pytest.mark.parametrize(("dtype", "narrow"), [(i8, None), (i8, "INT4"), (u8, None), (i16, None)])
@pytest.mark.parametrize("per_channel", [False, True])
def test_fully_connected_is_exact_with_the_same_convolution(m, dtype, narrow, per_channel):
    """As in TensorFlow Lite 2.19. LiteRT's own reference has since come to scale by a double."""
    kind = Q(i16, 2**-14) if dtype == i16 else Q(dtype, 2**-6, 20)
    x, y = m.input((1, 2, 50, 24), kind), spanning(dtype, 13.7, 9)
    weights, bias = layer(m, x, (40, 24), per_channel=per_channel, narrow=narrow)
    filters = m.tensor(weights.kind, (40, 1, 1, 24))
    filters.info.buffer = weights.info.buffer
    m.op("FULLY_CONNECTED", x, weights, bias, out=y, keepNumDims=True, activation=RELU)
    m.op("CONV_2D", x, filters, bias, out=y, strideH=1, strideW=1, activation=RELU)
    _, expected = invoke(litert(m.content()), m.feeds)
    np.testing.assert_array_equal(m.load("--exact-integers")(*m.feeds)[0], expected)
    m.check(exact=False)


def test_int4_weights(m):
    x, y = m.input((1, 5, 5, 3), spanning(i8, 5.3, -20)), spanning(i8, 13.7, 9)
    window = {"padding": SAME, "strideH": 1, "strideW": 1, "out": y}
    m.op("CONV_2D", x, *layer(m, x, (5, 3, 3, 3), narrow="INT4"), **window)
    m.op("DEPTHWISE_CONV_2D", x, *layer(m, x, (1, 3, 3, 3), 3, narrow="INT4"), **window)
    table = m.constant((5, 6), Q("INT4", [0.1, 0.2, 0.3, 0.4, 0.5]))
    m.op("EMBEDDING_LOOKUP", m.input(i32([4, 1])), table, out=f32)
    m.op("DEQUANTIZE", table, out=f32)
    m.check()


def test_dynamic_range(m):
    def weights(shape, axis=None):
        scale = m.random.uniform(0.002, 0.004, 1 if axis is None else shape[axis])
        return m.constant(np.maximum(m.array(shape, Q(i8, 1)), -127), Q(i8, scale, 0, axis or 0))

    x = m.input(m.array((3, 5, 4, 6)) * f32([1, 0, 5])[:, None, None, None])
    window = {"padding": SAME, "strideH": 2, "strideW": 1}
    m.op("CONV_2D", x, weights((4, 3, 3, 6), 0), m.constant((4,)), **window, activation=RELU)
    m.op("CONV_2D", x, weights((4, 3, 3, 6)), m.constant((4,)), **window)
    m.op("DEPTHWISE_CONV_2D", x, weights((1, 3, 3, 6), 3), m.constant((6,)), **window)
    for asymmetric in [False, True]:
        flag = {"asymmetricQuantizeInputs": asymmetric}
        m.op("FULLY_CONNECTED", x, weights((7, 24)), m.constant((7,)), **flag)
        m.op("BATCH_MATMUL", m.input((2, 4, 6)), weights((6, 5)), **flag)
    m.op("FULLY_CONNECTED", x, weights((7, 6), 0), None, asymmetricQuantizeInputs=True)
    m.op("EMBEDDING_LOOKUP", m.input(i32([4, 1])), weights((5, 3)), out=f32)
    m.check()


def in_blocks(m, tensor, scales):
    blocks = schema.BlockwiseQuantizationT()
    blocks.scales, blocks.zeroPoints, blocks.blockSize = m.constant(scales).index, -1, 32
    tensor.info.quantization.detailsType = schema.QuantizationDetails.BlockwiseQuantization
    tensor.info.quantization.details = blocks
    return tensor


def test_weights_in_blocks_are_decoded(m):
    x, values = m.input((3, 64)), m.array((4, 64), Q("INT4", 1))
    scales = m.random.uniform(0.1, 0.2, (4, 2)).astype(np.float16)
    weights = in_blocks(m, m.constant(values, Q("INT4", [])), scales)
    m.op("FULLY_CONNECTED", x, weights, None, activation=0)
    expected = m.feeds[0] @ (values * f32(scales).repeat(32, axis=1)).T
    np.testing.assert_allclose(m.load()(*m.feeds), expected, atol=1e-5)


def test_recurrent_layers_can_share_weights_in_blocks(m):
    x, weights, bias = m.input((3, 1, 5)), m.constant((32, 5)), m.constant((32,))
    scales = m.random.uniform(0.01, 0.02, (32, 1)).astype(np.float16)
    shared = in_blocks(m, m.constant((32, 32), Q("INT4", [])), scales)
    for state in [m.variable((1, 32)), m.variable((1, 32))]:
        m.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, weights, shared, bias, state, timeMajor=True)
    np.testing.assert_allclose(*m.load()(*m.feeds), atol=1e-5)


def test_a_scalar_has_no_blocks(m):
    declared = in_blocks(m, m.tensor(Q(np.int8, []), [32]), f32([1]))
    m.op("DEQUANTIZE", *m.op("DENSIFY", m.parameter(np.int8), out=[declared]), out=f32)
    assert "the quantized tensor must have rank 1 or more" in m.refusal()


@each_type
def test_binary_ops(m, dtype):
    a = m.input((50, 1), spanning(dtype, 5.3, -20))
    b = m.input((60,), spanning(dtype, 9.1, 31))
    y = spanning(dtype, 11.9, 5)
    for op in ["ADD", "MUL", "SUB"]:
        m.op(op, a, b, out=y, activation=0)
        m.op(op, b, a, out=y, activation=RELU6)
    m.op("MAXIMUM", a, m.input((7,), a.kind))
    m.op("MINIMUM", a, m.input((7,), a.kind))
    divisors = m.array((60,), b.kind)
    m.op("DIV", a, m.input(divisors[divisors != b.kind.zero], b.kind), out=y, activation=0)
    if dtype == i8:
        m.op("SQUARED_DIFFERENCE", a, b, out=spanning(i8, 40, -128))
    if dtype != i16:
        m.op("PRELU", m.input((30, 60), a.kind), b, out=y)
    else:
        powers = m.input((99,), Q(i16, 2**-12)), m.input((99,), Q(i16, 2**-15))
        for op in ["ADD", "SUB"]:
            m.op(op, *powers, potScaleInt16=True)
            m.op(op, *powers, potScaleInt16=False)
    m.check()


@pytest.mark.parametrize("dtype", [i8, u8])
def test_comparisons(m, dtype):
    a, b = m.input((40, 1), spanning(dtype, 127.5, -20)), m.input((50,), spanning(dtype, 63.75, 7))
    for op in ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]:
        m.op(op, a, b, out=np.bool_)
    m.check()


@each_type
def test_activations(m, dtype):
    x, y = sweep(m, spanning(dtype, 17.3, -11)), spanning(dtype, 13.1, -70)
    lowest = np.iinfo(dtype).min
    fraction = Q(i16, 2**-15) if dtype == i16 else Q(dtype, 2**-8, lowest)
    signed = Q(i16, 2**-15) if dtype == i16 else Q(dtype, 2**-7, lowest + 128)
    m.op("LOGISTIC", x, out=fraction)
    m.op("TANH", x, out=signed)
    m.op("LEAKY_RELU", x, out=y, alpha=0.23)
    ops = ["RELU", "RELU6"]
    ops += ["HARD_SWISH", "RELU_0_TO_1", "RELU_N1_TO_1"] * (dtype != i16)
    ops += ["ABS"] * (dtype != u8) + ["ELU"] * (dtype == i8)
    for op in ops:
        m.op(op, x, out=y)
    if dtype == i16:
        for scale in [2**-12, 2**-11]:
            m.op("LOGISTIC", sweep(m, Q(i16, scale)), out=fraction)
            m.op("TANH", sweep(m, Q(i16, scale)), out=signed)
    else:
        m.op("HARD_SWISH", sweep(m, spanning(dtype, 1.3, 5)), out=spanning(dtype, 0.7, -30))
    # The reference's 16-bit functions are interpolated.
    m.check(steps=8 if dtype == i16 else 1)


@pytest.mark.parametrize("dtype", [i8, i16])
def test_tabulated_functions(m, dtype):
    x, y = sweep(m, spanning(dtype, 4.3, 11)), spanning(dtype, 23.1, -70)
    positive = sweep(m, spanning(dtype, 9.7, -128), -128 if dtype == i8 else 3000)
    m.op("EXP", x, out=y)
    m.op("GELU", x, out=y, approximate=False)
    m.op("GELU", x, out=y, approximate=True)
    m.op("LOG", positive, out=y)
    m.op("RSQRT", positive, out=y)
    if dtype == i8:
        m.op("SQRT", positive, out=spanning(i8, 3.3, -128))
    m.check(steps=8 if dtype == i16 else 1)


@each_type
def test_normalizations(m, dtype):
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    for width, shape in [(7.9, (40, 11)), (61.3, (9, 300))]:
        x = m.input(shape, spanning(dtype, width, 13))
        if dtype == i16:
            if shape[1] < 100:
                m.op("SOFTMAX", x, out=Q(i16, 2**-15), beta=0.7)
            continue
        m.op("SOFTMAX", x, out=Q(dtype, 2**-8, lowest), beta=0.7)
        m.op("SOFTMAX", x, out=Q(i16, 2**-16, -32768), beta=1.0)
        m.op("LOG_SOFTMAX", x, out=Q(dtype, 2**-4, highest))
        m.op("L2_NORMALIZATION", x, out=Q(dtype, 2**-7, lowest + 128), activation=0)
    m.check(steps=8 if dtype == i16 else 1)


@each_type
def test_pools_and_resizing(m, dtype):
    x = m.input((2, 7, 6, 5), spanning(dtype, 15.3, -20))
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]:
        for padding, activation in [(SAME, 0), (VALID, RELU6)]:
            window = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
            m.op(op, x, padding=padding, activation=activation, **window)
    for corners, halves in [(False, False), (True, False), (False, True)]:
        for op in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]:
            m.op(op, x, [14, 11], alignCorners=corners, halfPixelCenters=halves)
    m.check(steps=0)


@each_type
def test_reductions(m, dtype):
    x = m.input((9, 7, 3, 20), spanning(dtype, 5.3, -20))
    for axes, keep in [([1, 2], True), ([-1], False)]:
        m.op("MEAN", x, axes, keepDims=keep)
        m.op("MEAN", x, axes, out=spanning(dtype, 3.1, 7), keepDims=keep)
        m.op("SUM", x, axes, out=spanning(dtype, 53.1, 7), keepDims=keep)
    m.op("REDUCE_MAX", x, [1], keepDims=False)
    if dtype != i16:
        m.op("ARG_MAX", x, 3, out=i32, outputType=type_number(i32))
    m.check()


@each_type
def test_conversions(m, dtype):
    kind = spanning(dtype, 5.3, -20)
    x = sweep(m, kind)
    m.op("QUANTIZE", m.input(m.array((500,)) * 2), out=kind)
    m.op("QUANTIZE", m.input(np.arange(-9, 9, dtype=f32) / 4), out=Q(dtype, 0.5, kind.zero))
    m.op("DEQUANTIZE", x, out=f32)
    for other in [i8, i16] if dtype == i16 else [i8, u8]:
        m.op("QUANTIZE", x, out=spanning(other, 4.1, 33))
        m.op("QUANTIZE", x, out=spanning(other, 5.3, -20))
    if dtype == i16:
        m.op("QUANTIZE", x, out=Q(i32, 1e-6))
    if dtype == i8:
        m.op("DEQUANTIZE", m.constant((2, 3, 4), Q(i8, [0.5, 0.1, 3], [1, -2, 3], 1)), out=f32)
    m.check()


@each_type
def test_movement(m, dtype):
    x = m.input((2, 4, 4, 3), spanning(dtype, 5.3, -20))
    m.op("PAD", x, [[0, 0], [1, 2], [0, 1], [0, 0]])
    m.op("SPACE_TO_BATCH_ND", x, [2, 2], [[1, 1], [0, 2]])
    other = spanning(u8, 7.7, 40) if dtype == u8 else x.kind
    m.op("CONCATENATION", x, m.input((2, 4, 4, 9), other), axis=3)
    m.check()


def test_an_op_with_no_exact_form_is_refused_by_name(m):
    m.op("REDUCE_PROD", m.input((4, 2), spanning(i8, 3)), [1], out=spanning(i8, 5), keepDims=False)
    assert "(REDUCE_PROD): the op has no exact form for INT8" in m.refusal("--exact-integers")
    m.check(exact=False)
