"""Weights of a few bits with a scale for each block, against ONNX Runtime."""

import math
import platform

import ml_dtypes
import numpy as np
import pytest


def packed(g, *shape):
    return g.array(*shape, dtype=np.uint8)


def scales(g, *shape):
    return g.random.uniform(-0.1, 0.1, shape).astype(g.dtype)


def mat_mul_n_bits(g, x, depth, columns, bits, block, zero_points=None, bias=False, **attributes):
    blocks = math.ceil(depth / block)
    zero_points = {
        None: None,
        "packed": packed(g, columns, math.ceil(blocks * bits / 8)),
        "float": g.random.uniform(0, 2**bits, (columns, blocks)).astype(g.dtype),
    }[zero_points]
    weights = packed(g, columns, blocks, block * bits // 8)
    operands = [x, weights, scales(g, columns, blocks), zero_points, None]
    attributes |= {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return g.ms("MatMulNBits", *operands, g.array(columns) if bias else None, **attributes)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_mat_mul_n_bits(g, bits):
    # An odd number of blocks, the last of them cut short.
    x = g.input("batch", 3, 75)
    results = [
        mat_mul_n_bits(g, x, 75, 19, bits, 16),
        mat_mul_n_bits(g, x, 75, 33, bits, 32, "packed", bias=True),
        mat_mul_n_bits(g, g.input(256), 256, 8, bits, 128, "packed"),
    ]
    g.check_fenced(*results, batch=[1, 6])


@pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-v2", "cpu:x86-64"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_one_row_in_16_bits(g, bits, target):
    g.tensmith.flags = ("--precision=i16",)
    if g.tensmith.kind == "cpu" and not g.tensmith.machine:
        g.tensmith.target = target
    row = g.array(1, 1600)
    row[0, 16:32], row[0, 32:48] = 0, 1e-40
    results = [
        mat_mul_n_bits(g, g.given(row * scale), 1600, 75, bits, 32) for scale in (1, 1e-25, 1e25)
    ]
    # These stay in floats: several rows, a ragged sum, and zero points.
    results += [
        mat_mul_n_bits(g, g.input("rows", 96), 96, 33, bits, 16),
        mat_mul_n_bits(g, g.input(1, 75), 75, 19, bits, 16),
        mat_mul_n_bits(g, g.input(1, 256), 256, 40, bits, 128, "packed"),
    ]
    g.check_fenced(*results, tolerance=1e-4, rows=[1, 23])


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 rounds the row")
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_row_is_rounded_only_on_request(g, bits):
    """An element that is too small beside its neighbour vanishes, and a NaN does not."""
    row = np.zeros((1, 64), np.float32)
    row[0, :2] = 1, 1e-6
    zeros = sum(2 ** (bits - 1) << first for first in range(0, 8, bits))
    codes = np.full((16, 2, 4 * bits), zeros, np.uint8)
    codes[..., bits // 8] += 1 << bits % 8
    x = g.given(row, np.where(row == 0, np.nan, row))
    y = g.ms(
        "MatMulNBits", x, codes, np.float32([[1, 2]] * 16), K=64, N=16, bits=bits, block_size=32
    )
    g.tensmith.target = "cpu"
    for flags, expected in ((), row[0, 1]), (("--precision=i16",), 0):
        g.tensmith.flags = flags
        assert (g.run(y)[0] == expected).all()
        assert np.isnan(g.run(y)[0]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_float_zero_points(g, dtype):
    g.dtype = dtype
    g.check(mat_mul_n_bits(g, g.input(5, 96), 96, 17, 4, 32, "float", bias=True))


def test_flat_scales_and_shuffled_blocks(g):
    groups = g.random.permutation(np.arange(64, dtype=np.int32) // 16)
    operands = [g.input(3, 64), packed(g, 5, 4, 8), scales(g, 20)]
    # ONNX Runtime misreads packed zero points when the blocks are shuffled.
    rests = [[packed(g, 10)], [g.array(20), groups]]
    sizes = {"K": 64, "N": 5, "bits": 4, "block_size": 16}
    g.check(*(g.ms("MatMulNBits", *operands, *rest, **sizes) for rest in rests))


@pytest.mark.parametrize("quant_type", [0, 1], ids=["fp4", "nf4"])
def test_mat_mul_bnb4(g, quant_type):
    operands = [g.input(2, 3, 37), packed(g, 167), scales(g, 21)]
    g.check(g.ms("MatMulBnb4", *operands, K=37, N=9, block_size=16, quant_type=quant_type))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_block_quantized(g, bits):
    rows = g.given([[0, 10, -1], [-11, 4, 4]], [[11, -12, 3], [2, 1, 1000]])
    table = [packed(g, 11, 48 * bits // 8), rows, scales(g, 11, 3)]
    zero_points = packed(g, 11, math.ceil(3 * bits / 8))
    results = [
        g.ms("GatherBlockQuantized", *table, *extra, bits=bits, block_size=16)
        for extra in ([], [zero_points])
    ]
    g.check(*results, calls=2)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_gather_from_4_bit_types(g, dtype):
    def codes(*shape):
        return g.array(*shape, dtype=np.int8).astype(dtype)

    rows = g.indices(2, 3, low=-5, high=5)
    by_row = [codes(5, 35), rows, scales(g, 5, 3)]
    by_column = [codes(33, 5), rows, scales(g, 3, 5), codes(3, 5)]
    g.check(
        g.ms("GatherBlockQuantized", *by_row, block_size=16),
        g.ms("GatherBlockQuantized", *by_column, block_size=16, gather_axis=1, quantize_axis=0),
    )


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"bits": 3}, "bits must be 2, 4 or 8, got 3"),
        ({"block_size": 24}, "block_size must be a power of 2"),
        ({"N": 6}, "the weights must have 192 elements, got 160"),
        ({"weight_prepacked": 1}, "weight_prepacked is not supported"),
    ],
)
def test_refusals(g, attributes, message):
    attributes = {"K": 64, "N": 5, "bits": 4, "block_size": 16} | attributes
    operands = [g.input(3, 64), packed(g, 5, 4, 8), scales(g, 5, 4)]
    assert message in g.refusal(g.ms("MatMulNBits", *operands, **attributes))
