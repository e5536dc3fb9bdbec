"""8-bit floats, types under a byte, and weights in blocks."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from tests.graphs import assert_close, code

FLOATS = """float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float4_e2m1fn float6_e2m3fn
    float6_e3m2fn"""
BLOCK_FORMATS = """q1_0 q2_0 q4_0 q4_1 q5_0 q5_1 q8_0 q8_1 q2_k q3_k q4_k q5_k q6_k q8_k iq4_nl
    iq4_xs tq1_0 tq2_0 mxfp4 nvfp4"""


def test_every_code_and_every_tie(g):
    """Each constant is stored packed, in rows that do and do not end on a byte."""
    results, expected = [], []
    for dtype in (getattr(ml_dtypes, name) for name in FLOATS.split()):
        every = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
        steps = np.unique(every.astype(np.float32)[np.isfinite(every.astype(np.float32))])
        ties = (steps[1:] + steps[:-1]) / 2
        near = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        rounded = g.Cast(g.given(np.append(near, [1e9, -np.inf]), dtype=np.float32), to=code(dtype))
        for x in (every.reshape(2, -1), every[1:].reshape(-1, 1), rounded):
            results.append(g.Cast(x, to=code(np.float32)))
        expected += [every.reshape(2, -1), every[1:].reshape(-1, 1)]
        expected.append(np.append(near.astype(dtype).astype(np.float32), steps[[-1, 0]]))
    assert_close(g.run(*results), [x.astype(np.float32) for x in expected], tolerance=0)


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "uint2"])
def test_packed_weights(g, name):
    dtype = getattr(ml_dtypes, name)
    limits = ml_dtypes.iinfo(dtype)

    def integers(*shape):
        return g.random.integers(limits.min, limits.max + 1, shape).astype(dtype)

    g.opset = 25
    weights = g.DequantizeLinear(
        integers(32, 13), g.array(2, 13), integers(2, 13), axis=0, block_size=16
    )
    moved = g.Pad(g.Transpose(integers(42, 12)), [1, 0, 0, 2], integers())
    g.check(g.input(3, 32) @ weights, g.Cast(moved, to=code(np.int32)), reference=True)


def test_weights_in_a_list_of_integers(g, tensmith):
    model = g.model(g.Cast(np.zeros(3, ml_dtypes.int4), to=code(np.int32)))
    name = model.graph.initializer.pop().name
    model.graph.initializer.append(helper.make_tensor(name, code(ml_dtypes.int4), [3], [-8, 7, -1]))
    assert tensmith.run(model, [])[0].tolist() == [-8, 7, -1]


def test_a_product_of_eight_bit_floats(g):
    f8 = ml_dtypes.float8_e4m3fn
    a, b = (g.random.integers(-8, 8, shape) / 2 for shape in [(3, 5), (5, 4)])
    zero, columns = np.zeros((), f8), np.float32([1, 2, 4, 64])
    operands = [a.astype(f8), 0.5, zero, b.astype(f8), columns, np.zeros(4, f8), 0.25, zero]
    y = g.Cast(g.QLinearMatMul(*operands), to=code(np.float32))
    expected = np.clip(a @ b * columns * 2, -448, 448).astype(f8).astype(np.float32)
    assert_close(g.run(y), [expected], tolerance=0)


def test_codes_are_never_taken_for_numbers(g, tensmith):
    y = g.Relu(g.Cast(g.input(2), to=code(ml_dtypes.float8_e5m2)))
    assert "float8e5m2 are not supported" in tensmith("inspect", g.model_file(y), status=1).stderr


def test_block_formats(g):
    g.opset, results = 29, []
    for name in (f"gguf:{name}" for name in BLOCK_FORMATS.split()):
        elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
        blocks = g.array(6 * size, dtype=np.uint8)
        results.append(g.DequantizePacked(blocks, format=name, shape=[3, 2 * elements]))
    with np.errstate(all="ignore"):
        g.check(*results, reference=True, tolerance=1e-7)
