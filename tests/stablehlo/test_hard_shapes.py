"""Shapes and numbers that other compilers have got wrong. programs/ has the small ones."""

import numpy as np
import pytest

generator = np.random.default_rng(0)
f32 = np.float32
ZERO = "%zero = stablehlo.constant dense<0.0> : tensor<f32>"


def floats(*shape):
    return generator.standard_normal(shape).astype(f32)


def test_half_precision_powers(mlir):
    base, exponent = np.full(32, 10000, np.float16), np.arange(32, dtype=np.float16) / 32
    expected = np.float16(f32(base) ** f32(exponent))
    mlir.check_ops([("stablehlo.power", "", [base, exponent], [expected])], rtol=2**-10)


def test_grouped_long_filters(mlir):
    x, w = floats(1, 1024, 39), floats(1024, 64, 128)
    taps = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], [(0, 0), (64, 64)]), 128, 1)
    columns = taps.reshape(16, 64, 40, 128).transpose(0, 1, 3, 2).reshape(16, -1, 40)
    expected = (w.reshape(16, 64, -1) @ columns).reshape(1, 1024, 40)
    body = """%r0 = stablehlo.convolution(%x0, %x1) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
        window = {pad = [[64, 64]]} {feature_group_count = 16 : i64, batch_group_count = 1 : i64}
        : (!X0, !X1) -> !R0"""
    mlir.check_body(body, [x, w], [expected], atol=1e-3)


@pytest.mark.parametrize("shape", [(1600, 625), (1, 10**7)])
def test_row_sums_with_a_following_map(mlir, shape):
    body = f"""{ZERO}
      %sums = stablehlo.reduce(%x0 init: %zero) applies stablehlo.add across dimensions = [1]
          : (!X0, tensor<f32>) -> !R0
      %r0 = stablehlo.abs %sums : !R0"""
    mlir.check_body(body, [np.ones(shape, f32)], [np.full(shape[0], shape[1], f32)], rtol=0)


def test_transpose_of_nibbles(tensmith, mlir):
    x = generator.integers(-8, 8, (42, 13), np.int8)
    path = mlir.write(f"""func.func @main() {{
      %x = stablehlo.constant dense<{x.tolist()}> : tensor<42x13xi4>
      %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<42x13xi4>) -> tensor<13x42xi4>
      check.expect_eq_const %y, dense<{x.T.tolist()}> : tensor<13x42xi4>
      return
    }}""")
    assert "[PASSED]" in tensmith("check", path).stdout


def test_a_fully_masked_row_spoils_no_other(mlir):
    q, k, v, mask = floats(16, 8), floats(16, 8), floats(16, 8), np.tri(16, k=-1, dtype=bool)
    with np.errstate(invalid="ignore"):
        weights = np.exp(q @ k.T) * mask
        expected = weights / weights.sum(1, keepdims=True) @ v
    assert np.isnan(expected).any(1).tolist() == [True] + [False] * 15
    scores, rows = "tensor<16x16xf32>", "tensor<16xf32>"
    body = f"""{ZERO}
      %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %products = stablehlo.dot_general %x0, %x1, contracting_dims = [1] x [1] : {scores}
      %hidden = stablehlo.broadcast_in_dim %lowest, dims = [] : {scores}
      %scores = stablehlo.select %x3, %products, %hidden : {scores}
      %peak = stablehlo.reduce(%scores init: %lowest) applies stablehlo.maximum
          across dimensions = [1] : {rows}
      %peaks = stablehlo.broadcast_in_dim %peak, dims = [0] : {scores}
      %shifted = stablehlo.subtract %scores, %peaks : {scores}
      %terms = stablehlo.exponential %shifted : {scores}
      %sum = stablehlo.reduce(%terms init: %zero) applies stablehlo.add
          across dimensions = [1] : {rows}
      %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : {scores}
      %weights = stablehlo.divide %terms, %sums : {scores}
      %r0 = stablehlo.dot %weights, %x2 : !R0"""
    mlir.check_body(body, [q, k, v, mask], [expected], atol=1e-5)


def test_unsigned_product_with_a_zero_point(mlir):
    a, b = "tensor<1x2x!quant.uniform<u8:f32, 1.0:128>>", "tensor<2x1x!quant.uniform<u8:f32, 1.0>>"
    body = f"""
      %a = stablehlo.bitcast_convert %x0 : (!X0) -> {a}
      %b = stablehlo.bitcast_convert %x1 : (!X1) -> {b}
      %c = stablehlo.dot %a, %b : ({a}, {b}) -> tensor<1x1x!quant.uniform<i32:f32, 1.0>>
      %r0 = stablehlo.bitcast_convert %c : !R0"""
    mlir.check_body(body, [np.uint8([[200, 10]]), np.uint8([[255], [1]])], [np.int32([[18242]])])


def test_rounding_in_quantization(mlir):
    body = """
      %q = stablehlo.uniform_quantize %x0 : (!X0) -> tensor<2x!quant.uniform<i8:f16, 0.09998>>
      %r0 = stablehlo.bitcast_convert %q : !R0"""
    mlir.check_body(body, [np.float16([0.05002, -0.05002])], [np.int8([1, -1])])


def test_a_branch_on_the_greatest_integer(mlir):
    body = """
      %most = stablehlo.constant dense<9223372036854775807> : tensor<i64>
      %zero = stablehlo.constant dense<0> : tensor<i64>
      %holds = stablehlo.compare GE, %most, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %r0 = "stablehlo.if"(%holds) ({
        %negated = stablehlo.negate %x0 : !X0
        stablehlo.return %negated : !X0
      }, {
        stablehlo.return %x0 : !X0
      }) : (tensor<i1>) -> !R0"""
    mlir.check_body(body, [np.arange(3)], [-np.arange(3)])


def test_a_negative_step(mlir):
    body = """
      %back = stablehlo.reverse %x0, dims = [0] : !X0
      %r0 = stablehlo.slice %back [0:9:3] : (!X0) -> !R0"""
    mlir.check_body(body, [np.arange(10)], [np.array([9, 6, 3])])


@pytest.mark.parametrize("suffixes", [False, True])
@pytest.mark.parametrize(
    ("op", "function", "initial"),
    [
        ("add", np.add, np.complex64(0)),
        ("add", np.add, np.complex64(1 - 2j)),
        ("add", np.add, np.int32(3)),
        ("maximum", np.maximum, np.float16(1)),
        ("xor", np.bitwise_xor, np.int32(5)),
    ],
)
def test_long_running_totals(mlir, op, function, initial, suffixes):
    """Window by window, these would take 10¹² steps."""
    length, way = 10**6, -1 if suffixes else 1
    re, im = generator.integers(-9, 10, (2, 2, length))
    x = (re + 1j * im if np.iscomplexobj(initial) else re).astype(initial.dtype)
    paddings = function.accumulate(np.full(length, initial), dtype=x.dtype)[::-1]
    expected = function(paddings, function.accumulate(x[:, ::way], 1, x.dtype))[:, ::way]
    body = f"""%r0 = "stablehlo.reduce_window"(%x0, %x1) ({{
      ^bb0(%a: !X1, %b: !X1):
        %c = stablehlo.{op} %a, %b : !X1
        stablehlo.return %c : !X1
      }}) {{window_dimensions = array<i64: 1, {length}>,
           padding = dense<[[0, 0], {[length - 1, 0][::way]}]> : tensor<2x2xi64>}}
          : (!X0, !X1) -> !R0"""
    mlir.check_body(body, [x, initial], [expected], rtol=0)


def test_prime_sizes_and_rank_ten(mlir):
    a, b, x = floats(127, 251), floats(251, 61), floats(2, 3, 2, 2, 3, 2, 2, 3, 2, 5)
    order = [9, 0, 7, 2, 5, 4, 3, 6, 1, 8]
    transpose = "stablehlo.transpose", f"permutation = {order}", [x], [x.transpose(order)]
    mlir.check_ops([("stablehlo.dot", "", [a, b], [a @ b]), transpose], atol=1e-4)


def test_a_concatenation_of_two_thousand(mlir):
    x = floats(2000, 3)
    lines = [
        f"%p{n} = stablehlo.slice %x0 [{n}:{n + 1}, 0:3] : tensor<1x3xf32>" for n in range(2000)
    ]
    pieces = ", ".join(f"%p{n}" for n in reversed(range(2000)))
    lines.append(f"%r0 = stablehlo.concatenate {pieces}, dim = 0 : !R0")
    mlir.check_body("\n".join(lines), [x], [x[::-1]], rtol=0)


def test_a_size_that_is_set_by_data(mlir):
    body = """
      %part = stablehlo.set_dimension_size %x0, %x1, dim = 0
          : (!X0, !X1) -> tensor<?xi32, #stablehlo.bounds<4>>
      %r0 = stablehlo.reverse %part, dims = [0] : tensor<?xi32>"""
    mlir.check_body(body, [np.int32([1, 2, 3, 4]), np.int32(3)], [np.int32([3, 2, 1])])
