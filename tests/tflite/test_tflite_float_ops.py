"""Each op on floats and plain integers, against LiteRT."""

import numpy as np
import pytest

from tests.tflite.models import OPTIMIZED, RELU, RELU6, RELU_N1_TO_1, SAME, VALID, type_number

f32, i32, i64 = np.float32, np.int32, np.int64


def test_unary_functions(m):
    x = m.input(f32([*m.array((40,)) * 3, 0, 0.5, -0.5, 1.5, 2.5, 7, -7]))
    positive = m.input(np.abs(m.array((9,))) + f32(0.01))
    for op in ["ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG"]:
        m.op(op, x)
    for op in ["RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE"]:
        m.op(op, x)
    for op in ["LOG", "RSQRT", "SQRT"]:
        m.op(op, positive)
    m.op("TANH", x)
    m.op("ZEROS_LIKE", x)
    m.op("LEAKY_RELU", x, alpha=0.3)
    m.op("GELU", x, approximate=False)
    m.op("GELU", x, approximate=True)
    m.op("FAKE_QUANT", x, min=-2.1, max=3.7, numBits=5)
    for op in ["ABS", "NEG", "SIGN"]:
        m.op(op, m.input((7,), i32))
    m.op("LOGICAL_NOT", m.input((7,), np.bool_))
    m.check(kernels=OPTIMIZED)


@pytest.mark.parametrize("dtype", [f32, i32])
def test_binary_functions(m, dtype):
    a, b = m.input((3, 1, 5), dtype), m.array((4, 1), dtype)
    b = m.input(np.where(b == 0, 1, b))
    for op in ["ADD", "DIV", "MUL", "SUB"]:
        for activation in [0, RELU, RELU_N1_TO_1, RELU6]:
            m.op(op, a, b, activation=activation)
    for op in ["FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"]:
        m.op(op, a, b)
    for op in ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"]:
        m.op(op, m.input(dtype([[1], [2], [3]])), dtype([1, 2, 3]), out=np.bool_)
    m.op("ADD_N", a, a, m.input((3, 1, 5), dtype))
    m.op("POW", a, dtype(3))
    m.op("POW", m.input(dtype([1, 2, 3])), m.input(dtype([[0], [4]])))
    m.check()


def test_float_only_binary_functions(m):
    a, b = m.input((2, 3, 4, 5)), m.input((2, 3, 4, 5))
    m.op("ATAN2", a, b)
    m.op("PRELU", a, m.constant((1, 4, 5)))
    m.op("FLOOR_DIV", m.input(f32([1, -1, 6, 0])), m.input(f32([0.1, 0.1, 2, -3])))
    for op in ["STABLEHLO_ADD", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", "STABLEHLO_MULTIPLY"]:
        m.op(op, a, b)
    m.check(kernels=OPTIMIZED)


def test_bits_and_booleans(m):
    a, b, amounts = m.input((8,), i32), m.input((8,), i32), m.input(i32([0, 1, 2, 5, 9, 3, 20, 7]))
    m.op("BITWISE_XOR", a, b)
    m.op("STABLEHLO_AND", a, b)
    m.op("STABLEHLO_SHIFT_LEFT", a, amounts)
    m.op("RIGHT_SHIFT", a, i32([-1, 0, 1, 2, 31, 32, 40, 3]))
    p, q = m.input((4, 1), np.bool_), m.input((5,), np.bool_)
    m.op("LOGICAL_AND", p, q)
    m.op("LOGICAL_OR", p, q)
    m.op("SELECT", q, m.input((5, 5)), m.input((5, 5)), out=f32)
    m.op("SELECT_V2", q, m.input((5, 5)), m.input((5, 1)), out=f32)
    m.check(kernels=OPTIMIZED)


def test_conversions(m):
    x = m.input(f32([[0, 0.9, 1.5, 100.25], [3, 7.75, 0.1, 64]]))
    for dtype in [np.bool_, np.uint8, np.int16, i32, i64, np.float16, np.float64]:
        m.op("CAST", m.op("CAST", x, out=dtype), out=f32)
    m.op("CAST", m.input(i32([-200, 300])), out=np.int8)
    m.op("BITCAST", m.input((3,), i32), out=np.uint32)
    m.op("BITCAST", m.input((3,), np.uint32), out=np.int16)
    m.op("BITCAST", m.input((3, 2), np.int16), out=np.uint32)
    m.op("DEQUANTIZE", m.constant((6,), np.float16), out=f32)
    m.check(kernels=OPTIMIZED)


def test_complex_numbers(m):
    z = m.input(np.complex64(m.array((2, 3)) + 1j * m.array((2, 3))))
    flat = m.op("RESHAPE", z, [6])
    for op in ["COMPLEX_ABS", "IMAG", "REAL", "CAST"]:
        m.op(op, flat, out=f32)
    m.op("CAST", m.input((3,)), out=np.complex64)
    m.check()


@pytest.mark.parametrize("padding", [SAME, VALID])
def test_convolutions(m, padding):
    x = m.input((2, 9, 8, 4))
    window = {"padding": padding, "strideH": 2, "strideW": 1}
    dilated = {"padding": padding, "strideH": 1, "strideW": 1, "dilationWFactor": 2}
    m.op("CONV_2D", x, m.constant((5, 3, 2, 4)), m.constant((5,)), **window, activation=RELU6)
    m.op("CONV_2D", x, m.constant((6, 2, 3, 2)), m.constant((6,)), **dilated)
    m.op("DEPTHWISE_CONV_2D", x, m.constant((1, 3, 2, 8)), m.constant((8,)), **window)
    m.op("DEPTHWISE_CONV_2D", x, m.constant((1, 2, 3, 4)), **dilated, activation=RELU)
    shape = [2, 18, 8, 3] if padding == SAME else [2, 19, 9, 3]
    m.op("TRANSPOSE_CONV", shape, m.constant((3, 3, 2, 4)), x, m.constant((3,)), **window)

    volume = m.input((1, 5, 6, 4, 2))
    window |= {"strideD": 1, "dilationDFactor": 2}
    m.op("CONV_3D", volume, m.constant((2, 3, 2, 2, 3)), m.constant((3,)), **window)
    shape = [1, 5, 12, 4, 3] if padding == SAME else [1, 7, 13, 5, 3]
    m.op(
        "CONV_3D_TRANSPOSE", shape, m.constant((2, 3, 2, 3, 2)), volume, m.constant((3,)), **window
    )
    m.check()


def test_matrix_products(m):
    x, weights = m.input((2, 3, 8)), m.constant((5, 8))
    m.op("FULLY_CONNECTED", x, weights, m.constant((5,)), activation=RELU)
    m.op("FULLY_CONNECTED", x, weights, None, keepNumDims=True)
    m.op("FULLY_CONNECTED", x, m.input((4, 24)), None, activation=0)
    halves = m.op("DEQUANTIZE", m.constant((5, 8), np.float16), out=f32)
    m.op("FULLY_CONNECTED", x, halves, None, activation=0)
    m.op("BATCH_MATMUL", x, m.input((4, 1, 8, 2)), adjX=False)
    m.op("BATCH_MATMUL", x, m.input((5, 3)), adjX=True, adjY=True)
    m.check()


def test_pools(m):
    x = m.input((2, 7, 6, 3))
    for op in ["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"]:
        for padding, activation in [(SAME, 0), (VALID, RELU_N1_TO_1)]:
            window = {"strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 2}
            m.op(op, x, padding=padding, activation=activation, **window)
    m.check()


@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_resizing(m, op):
    x = m.input((2, 5, 6, 2))
    for size in [[10, 4], [1, 13]]:
        for corners, halves in [(False, False), (True, False), (False, True)]:
            m.op(op, x, size, alignCorners=corners, halfPixelCenters=halves)
    m.check()


def test_normalizations(m):
    x = m.input((2, 3, 2, 7))
    m.op("SOFTMAX", x, beta=1.0)
    m.op("SOFTMAX", x, beta=0.3)
    m.op("LOG_SOFTMAX", x)
    m.op("L2_NORMALIZATION", x, activation=0)
    m.op("L2_NORMALIZATION", m.input(np.zeros((1, 4), f32)), activation=0)
    m.op("LOCAL_RESPONSE_NORMALIZATION", x, radius=2, bias=1.5, alpha=0.4, beta=0.75)
    m.op("LOCAL_RESPONSE_NORMALIZATION", x, radius=20, bias=1.0, alpha=0.1, beta=0.5)
    # The reference kernel leaves out a local window's last channel, unlike TensorFlow.
    m.check(kernels=OPTIMIZED)


@pytest.mark.parametrize("dtype", [f32, i32])
def test_reductions(m, dtype):
    x = m.input((2, 3, 4), dtype)
    for op in ["MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"]:
        m.op(op, x, [-1, 2], keepDims=False)
        m.op(op, x, [1], keepDims=True)
    for op in ["REDUCE_ALL", "REDUCE_ANY"]:
        m.op(op, m.input((6, 2), np.bool_), 1, keepDims=False)
    ties = m.input(dtype([[1, 3, 3, 1], [2, 2, 0, 5]]))
    m.op("ARG_MAX", ties, -1, out=i64, outputType=type_number(i64))
    m.op("ARG_MIN", ties, [1], out=i32, outputType=type_number(i32))
    m.op("TOPK_V2", ties, 3, out=[dtype, i32])
    for exclusive, reverse in [(False, False), (True, False), (True, True)]:
        m.op("CUMSUM", x, 1, exclusive=exclusive, reverse=reverse)
    m.check()


@pytest.mark.parametrize("dtype", [f32, i32])
def test_segments(m, dtype):
    x = m.input((5, 3), dtype)
    m.op("SEGMENT_SUM", x, m.input(i32([0, 0, 1, 2, 2])))
    ids = m.input(i32([3, 0, -1, 3, 1]))
    for op in ["UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD"]:
        m.op(op, x, ids, 5)
    m.op("UNSORTED_SEGMENT_SUM", x, ids, 5)
    m.check(kernels=OPTIMIZED)


def test_rearrangements(m):
    x = m.input((2, 4, 6, 4))
    m.op("RESHAPE", x, [3, -1, 2])
    m.op("RESHAPE", x, newShape=[-1, 8])
    m.op("RESHAPE", x, m.input(i32([4, -1])))
    m.op("TRANSPOSE", x, [2, 0, 3, 1])
    m.op("REVERSE_V2", x, [2])
    m.op("TILE", x, [2, 1, 1, 3])
    m.op("BROADCAST_TO", m.input((3, 1)), [2, 3, 4])
    m.op("SQUEEZE", m.op("EXPAND_DIMS", m.input((3, 1, 2)), -1), squeezeDims=[-3])
    m.op("SQUEEZE", m.input((1, 3, 1)), squeezeDims=[])
    m.op("SPACE_TO_DEPTH", x, blockSize=2)
    m.op("DEPTH_TO_SPACE", m.input((2, 2, 3, 8)), blockSize=2)
    m.op("SPACE_TO_BATCH_ND", x, [2, 3], [[1, 1], [2, 1]])
    m.op("BATCH_TO_SPACE_ND", m.input((12, 2, 3, 2)), [2, 3], [[1, 0], [2, 1]])
    m.op("MATRIX_DIAG", m.input((2, 3)))
    m.op("MATRIX_SET_DIAG", m.input((2, 4, 3)), m.input((2, 3)))
    m.check()


def test_joining_and_splitting(m):
    a, b = m.input((2, 6, 3)), m.input((2, 6, 3))
    m.op("CONCATENATION", a, m.input((2, 1, 3)), b, axis=-2)
    m.op("PACK", a, b, valuesCount=2, axis=-1)
    m.op("UNPACK", a, out=[f32] * 3, num=3, axis=2)
    m.op("SPLIT", 1, a, out=[f32] * 2, numSplits=2)
    m.op("SPLIT_V", a, [1, -1, 2], -2, out=[f32] * 3, numSplits=3)
    m.check()


def test_slices(m):
    x = m.input((5, 6, 7))
    m.op("SLICE", x, [1, 0, 2], [2, -1, 3])
    m.op("SLICE", x, m.input(i32([1, 2, 0])), m.input(i32([-1, 3, 7])))
    for begin, end, step, masks in [
        ([1, -5, 6], [4, 100, 0], [2, 1, -2], {"beginMask": 0}),
        ([0, 100, -100], [0, -100, 3], [1, -3, 1], {"beginMask": 1, "endMask": 1}),
        ([0, 2], [0, 0], [-1, -1], {"beginMask": 1, "endMask": 3}),
        ([-1, 1], [0, 4], [1, 1], {"shrinkAxisMask": 1}),
        ([0, 0, 3], [0, 0, 4], [1, 1, 1], {"newAxisMask": 1, "ellipsisMask": 2}),
        ([2, 0, 1], [3, 0, 3], [1, 1, 1], {"shrinkAxisMask": 1, "newAxisMask": 2}),
        ([1, 2, 3], [2, 2, 2], [1, 1, 1], {"offset": True}),
        ([3], [1], [1], {"beginMask": 0}),
    ]:
        m.op("STRIDED_SLICE", x, begin, end, step, **masks)
    m.op(
        "STRIDED_SLICE", x, m.input(i32([-2, 1])), m.input(i32([-1, -1])), [1, 2], shrinkAxisMask=1
    )
    m.check()


def test_padding(m):
    x, amounts = m.input((3, 4)), [[1, 2], [3, 0]]
    m.op("PAD", x, amounts)
    m.op("PADV2", x, m.input(i32(amounts)), 2.5)
    m.op("MIRROR_PAD", x, amounts, mode=0)
    m.op("MIRROR_PAD", x, [[3, 2], [0, 4]], mode=1)
    m.op("DILATE", x, [2, 3], 1.5)
    edges = {"edgePaddingLow": [1, -2], "edgePaddingHigh": [0, 2], "interiorPadding": [0, 1]}
    m.op("STABLEHLO_PAD", x, f32([7]), **edges)
    m.check(kernels=OPTIMIZED)


def test_indexing(m):
    x = m.input((3, 4, 5))
    m.op("GATHER", x, m.input(i64([[3, 0], [1, 1]])), axis=1)
    m.op("GATHER", x, m.input(i32([[4, 0], [1, 1], [2, 3]])), axis=-1, batchDims=1)
    m.op("GATHER_ND", x, m.input(i32([[2, 3], [0, 1]])))
    m.op("EMBEDDING_LOOKUP", m.input(i32([2, 0, 2])), x, out=f32)
    m.op("SCATTER_ND", m.input(i32([[1], [3], [1]])), x, [5, 4, 5], out=f32)
    places = m.input(i32([[0, 1], [2, 0]]))
    m.op("SPARSE_TO_DENSE", places, [3, 2], m.input((2,)), 9.0, out=f32, validateIndices=False)
    m.op("SPARSE_TO_DENSE", m.input(i32([1, 3])), [5], 2.0, 0.0, out=f32, validateIndices=False)
    m.op("DYNAMIC_UPDATE_SLICE", x, m.input((2, 1, 5)), m.input(i32([2, 1, -1])))
    m.op("ONE_HOT", m.input(i32([[0, 3], [-1, 2]])), 3, 5.0, -1.0, out=f32, axis=1)
    m.op("REVERSE_SEQUENCE", x, m.input(i32([0, 5, 3])), seqDim=2, batchDim=0)
    m.op("WHERE", m.input((3, 2, 4), np.bool_), out=i64)
    m.op("BUCKETIZE", m.input(f32([-9, 0, 0.5, 1, 7])), out=i32, boundaries=[0, 1, 2])
    m.check(kernels=OPTIMIZED)


def test_sources(m):
    x = m.input((3, 1, 5))
    m.op("SHAPE", x, out=i64, outType=type_number(i64))
    m.op("RANK", x, out=i32)
    m.op("BROADCAST_ARGS", m.input(i32([3, 1, 5])), [4, 1])
    m.op("FILL", [2, 3], m.input(f32(1.5)))
    m.op("FILL", m.input(i32([1, 4])), 7)
    m.op("RANGE", 10, 1, -4, out=i32)
    m.op("RANGE", 0.5, 2.0, 0.25, out=f32)
    m.op("RANGE", 2, m.input(i32(100)), 1)
    m.op("RANGE", m.input(i32(9)), -1, m.input(i32(-3)))
    m.op("RANGE", m.input(f32(1)), 3.0, 0.5)
    m.check()


def test_unique(m):
    m.op("UNIQUE", m.input(f32([3, 1, 3, 2, 1, 7])), out=[f32, i32], idxOutType=type_number(i32))
    m.check()


def test_real_fourier_transform(m):
    m.op("RFFT2D", m.input((2, 3, 20)), [4, 16], out=np.complex64)
    m.op("COMPLEX_ABS", m.op("RFFT2D", m.input((3, 1, 50)), [1, 64], out=np.complex64), out=f32)
    m.check(kernels=OPTIMIZED)


def test_seeded_random_numbers(m):
    m.op("RANDOM_UNIFORM", [3, 5], out=f32, seed=7, seed2=9)
    m.op("RANDOM_STANDARD_NORMAL", m.input(i32([2, 5])), out=f32, seed=-5, seed2=0)
    m.op("MULTINOMIAL", m.input((3, 6)), 7, out=i64, seed=1, seed2=2)
    m.check([m.feeds] * 3, kernels=OPTIMIZED)


def test_random_ops_with_no_seed_differ_from_each_other_and_from_call_to_call(m):
    for _ in range(2):
        m.op("RANDOM_UNIFORM", [500], out=f32, seed=0)
    model = m.load()
    draws = np.concatenate([*model(), *model()])
    assert len(set(draws)) > 1990
    assert abs(draws.mean() - 0.5) < 0.03
