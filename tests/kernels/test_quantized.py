"""Products of quantized tensors. The oracle is the onnx package, whose sums cannot saturate."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from bench.engines.c_api import Context
from tests.fenced import call_fenced
from tests.graphs import BF16, code

U8, I8 = np.uint8, np.int8


@pytest.fixture(params=["cpu", "cpu:x86-64-v2", "cpu:x86-64"])
def form(request, tensmith):
    """Products take pairs of 16 bits, or with every level in one module, quads of bytes."""
    if tensmith.kind == "cpu" and not tensmith.machine:
        tensmith.target = request.param
    elif request.param_index > 0:
        pytest.skip(f"{tensmith.target} has one form")


def zero_point(g, dtype, *shape):
    return np.asarray(g.array(*shape, dtype=dtype))


@pytest.mark.parametrize(("left", "right"), [(U8, I8), (I8, I8), (U8, U8)])
def test_integer_products_are_exact(g, form, left, right):
    results = []
    for rows, depth, columns in [(1, 67, 130), (13, 6, 5), (50, 3301, 40), ("n", 131, 72)]:
        x, w = g.input(rows, depth, dtype=left), g.array(depth, columns, dtype=right)
        offsets = zero_point(g, right, columns) if right == U8 else None
        results.append(g.MatMulInteger(x, w, zero_point(g, left), offsets))
    g.check(*results, reference=True, n=[1, 29])


def test_extreme_bytes_do_not_saturate(g, form):
    x = g.given(np.full((9, 64), 255, U8))
    w = np.tile(np.array([127, -128], I8), (64, 20))
    (sums,) = g.run(g.MatMulInteger(x, w))
    np.testing.assert_array_equal(sums, np.tile([255 * 127 * 64, -255 * 128 * 64], (9, 20)))


def test_both_operands_and_their_zero_points_come_at_the_call(g, form):
    a, b = g.input(2, "m", "k", dtype=U8), g.input(2, "k", 19, dtype=I8)
    sums = g.MatMulInteger(a, b, g.input(dtype=U8), g.input(dtype=I8))
    g.check(sums, reference=True, m=[7, 30, 4], k=[5, 3075, 0])


@pytest.mark.parametrize("left", [U8, I8])
def test_padding_holds_the_zero_point(g, form, left):
    results = []
    for channels, filters, taps, options in [
        (3, 20, 3, {"pads": [1, 1, 1, 1], "strides": [2, 2]}),
        (18, 70, 3, {"pads": [2, 0, 1, 3], "dilations": [2, 1]}),
        (5, 16, 2, {}),
        (24, 24, 3, {"pads": [1, 1, 1, 1], "group": 24}),
        (12, 32, 3, {"pads": [1, 1, 1, 1], "group": 2}),
    ]:
        x = g.input(2, channels, 9, 11, dtype=left)
        w = g.array(filters, channels // options.get("group", 1), taps, taps, dtype=left)
        offset = zero_point(g, U8) if left == U8 else None
        results.append(g.ConvInteger(x, w, zero_point(g, left), offset, **options))
    g.check(*results, reference=True)


def test_a_zero_point_that_is_no_byte(g, form):
    codes = g.Clip(g.input(9, 37, dtype=I8), I8(0), I8(100))
    x = g.Pad(g.Cast(codes, to=code(np.int32)) - np.int32(200), [0, 1, 0, 2])
    g.check(x @ g.array(40, 20, dtype=I8).astype(np.int32), reference=True)


@pytest.mark.parametrize("extreme", [False, True])
def test_winograd_is_exact_on_integers(g, level, extreme):
    fill = (lambda shape: np.full(shape, 255)) if extreme else None
    x = g.input(1, 64, 27, 30, dtype=U8, fill=fill)
    w = g.array(72, 64, 3, 3, dtype=U8) // (128 if extreme else 1)
    sums = g.ConvInteger(x, w, U8(3), U8(255), pads=[1, 1, 1, 1])
    g.check(sums, reference=True)
    assert "winograd" in g.kernels(sums) or g.tensmith.kind != "cpu" or g.tensmith.machine


def test_a_piece_of_a_concatenation_is_convolved_in_place(g, form):
    x = requantized(g, g.input(1, 4, 9, 9), 1 / 32, U8(128))
    pieces = [g.QuantizeLinear(quantized_convolution(g, x, 4, n, 1), 1 / 64) for n in (5, 7)]
    whole = g.Concat(*pieces, axis=1)
    products = [
        g.ConvInteger(y, g.array(8, n, 2, 2, dtype=I8)) for y, n in [(pieces[0], 5), (whole, 12)]
    ]
    g.check(*products, reference=True)


def test_a_short_group_reads_nothing_past_its_row(g, form):
    if g.tensmith.machine:
        pytest.skip("fences memory in this process")
    x = g.input(6, 7, dtype=U8)
    model = g.model(g.MatMulInteger(x, g.array(7, 16, dtype=I8)))
    context, feeds = Context(g.tensmith.compile(model), g.tensmith.device, 1), g.feeds()
    expected = ReferenceEvaluator(model).run(None, feeds)
    np.testing.assert_array_equal(call_fenced(context, feeds.values(), expected, True), expected)


def requantized(g, x, scale, offset):
    return g.DequantizeLinear(g.QuantizeLinear(x, scale, offset), scale, offset)


def quantized_convolution(g, x, channels, filters, taps, group=1):
    codes = g.array(filters, channels // group, taps, taps, dtype=I8)
    # With powers of two, the floats of the reference are exact too.
    scales = np.exp2(-g.random.integers(9, 11, filters)).astype(np.float32)
    bias = np.round(64 * g.array(filters)) / 64
    w = g.DequantizeLinear(codes, scales, axis=0)
    return g.Conv(x, w, bias, pads=[taps // 2] * 4, group=group)


@pytest.mark.parametrize("offset", [U8(101), I8(-37)])
def test_a_residual_block_in_qdq_form(g, form, offset):
    x = requantized(g, g.input("n", 8, 10, 10), 1 / 32, offset)
    x = requantized(g, quantized_convolution(g, x, 8, 24, 3), 1 / 32, offset)
    wide = g.Clip(quantized_convolution(g, x, 24, 48, 1), 0.0, 1.7)
    wide = requantized(g, wide, 1 / 64, offset)
    wide = requantized(g, g.Relu(quantized_convolution(g, wide, 48, 48, 3, 48)), 1 / 128, offset)
    narrow = requantized(g, quantized_convolution(g, wide, 48, 24, 1), 1 / 256, offset)
    g.check(g.QuantizeLinear(narrow + x, 1 / 16, offset), reference=True, n=[1, 3])


def test_a_qdq_model_stores_no_float_weights(g):
    x = requantized(g, g.input(1, 256, 4, 4), 1 / 32, U8(128))
    module = g.tensmith.compile(g.model(quantized_convolution(g, x, 256, 256, 3)))
    assert module.stat().st_size < 1.3 * 256 * 256 * 9


def test_float_weights_that_the_model_quantizes_are_stored_as_codes(g):
    x = requantized(g, g.input(9, 600), 1 / 32, U8(128))
    y = x @ requantized(g, g.array(600, 500), 1 / 32, I8(0))
    g.check(y, reference=True)
    assert g.tensmith.compile(g.model(y)).stat().st_size < 1.3 * 600 * 500


def test_scales_along_the_sum_stay_inside_it(g, form):
    x = g.DequantizeLinear(g.input(9, 40, dtype=I8), np.abs(g.array(40)), axis=1)
    g.check(x @ g.DequantizeLinear(g.array(40, 33, dtype=I8), 0.01), reference=True)


def test_a_sum_too_long_for_32_bits_is_taken_in_floats(g):
    depth = 70_000
    x = g.DequantizeLinear(g.given(np.full((4, depth), 255, U8)), 1.0)
    (sums,) = g.run(x @ g.DequantizeLinear(np.tile(I8([127, -128]), (depth, 8)), 1.0))
    np.testing.assert_allclose(sums[0, :2], [255 * 127 * depth, -255 * 128 * depth], rtol=1e-3)


@pytest.mark.parametrize("offset", [U8(0), U8(77), I8(-128), I8(5), np.int16(-300), np.uint16(9)])
def test_quantizing_saturates_and_rounds_halves_to_even(g, level, offset):
    values = np.float32(
        [0.25, 0.75, -0.25, -0.75, 63.75, 3e4, -3e4, 2e9, -2e9, 1e30, np.inf, -np.inf]
    )
    values = np.tile(np.append(values, np.float32("nan")), 3)
    limits = np.iinfo(offset.dtype)
    expected = np.nan_to_num(np.clip(np.rint(values * 2) + offset, limits.min, limits.max))
    codes = g.QuantizeLinear(g.given(values), 0.5, offset)
    actual = g.run(codes, g.DequantizeLinear(codes, 0.5, offset))
    np.testing.assert_array_equal(actual, [expected, (expected - offset) / 2])


def test_a_rounded_number_that_is_doubled_many_times(g):
    y = g.Round(g.given(np.float32([0.2, -0.4, 0.5])))
    for _ in range(40):
        y = y + y
    np.testing.assert_array_equal(g.run(g.Cast(y, to=code(I8))), [[0, 0, 0]])


@pytest.mark.parametrize("rows", [1, 3, 40, "n"])
@pytest.mark.parametrize("stored", ["float16", "bfloat16", "int8", "blocks"])
def test_narrow_weights_are_decoded_in_the_product(g, stored, rows):
    depth, columns = 1000, 410
    codes = g.array(depth, columns, dtype=I8)
    if stored == "int8":
        w = g.DequantizeLinear(codes, g.array(columns), zero_point(g, I8, columns))
    elif stored == "blocks":
        shape = (-(-depth // 64), columns)
        w = g.DequantizeLinear(
            codes, g.array(*shape), zero_point(g, I8, *shape), axis=0, block_size=64
        )
    else:
        w = g.Cast(g.array(depth, columns, dtype=BF16 if stored == "bfloat16" else stored), to=1)
    product = g.input(rows, depth) @ w
    g.check(product, reference=True, n=[1, 23])
    size = g.tensmith.compile(g.model(product)).stat().st_size
    assert size < (2.3 if "float" in stored else 1.4) * depth * columns


def test_bf16_pairs(g):
    """Every level in one module takes the form of AVX-512's bf16 instruction."""
    g.tensmith.flags = ("--precision=bf16",)
    if g.tensmith.kind == "cpu":
        g.tensmith.target = "cpu:x86-64"
    hidden = g.Relu(g.Conv(g.input(1, 7, 6, 6), g.weight(33, 7, 3, 3), pads=[1, 1, 1, 1]))
    g.check(g.Conv(hidden, g.weight(20, 33, 1, 1)), tolerance=2e-2)


@pytest.mark.parametrize(
    ("flags", "dtype", "extensions"),
    [
        ((), np.float32, set()),
        ((), U8, {"avxvnni", "avx512vnni"}),
        (("--precision=bf16",), np.float32, {"avx512bf16"}),
    ],
)
def test_a_module_asks_only_for_the_extensions_that_it_uses(g, flags, dtype, extensions):
    x = g.input(8, 64, dtype=dtype)
    y = g.MatMulInteger(x, g.array(64, 32, dtype=I8)) if dtype == U8 else x @ g.weight(64, 32)
    module = g.tensmith.compile(g.model(y), "--target=cpu:x86-64", *flags)
    text = g.tensmith("inspect", module).stdout
    assert {name for name in ("avxvnni", "avx512vnni", "avx512bf16") if name in text} == extensions
