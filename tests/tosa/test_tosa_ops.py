"""Every op of TOSA 1.0, against NumPy and the specification's integer formulas."""

import itertools
import math
import re

import numpy as np
import pytest

from tests.mlir_programs import Defined, documented_ops, type_of

generator = np.random.default_rng(0)
f32, i8, i16, i32, i64 = np.float32, np.int8, np.int16, np.int32, np.int64


def floats(*shape):
    return generator.standard_normal(shape).astype(f32)


def integers(dtype, *shape, low=None, high=None):
    limits = np.iinfo(dtype)
    low, high = limits.min if low is None else low, limits.max if high is None else high
    return generator.integers(low, high, shape, dtype, endpoint=True)


def const(array):
    values = f"dense<{array.tolist()}> : {type_of(array)}"
    return Defined(f'"tosa.const"() {{values = {values}}}', type_of(array))


def shape(*sizes):
    values = f"dense<{list(sizes)}> : tensor<{len(sizes)}xindex>"
    return Defined(f'"tosa.const_shape"() {{values = {values}}}', f"!tosa.shape<{len(sizes)}>")


def lists(**named):
    return ", ".join(f"{key} = array<i64: {str(list(x))[1:-1]}>" for key, x in named.items())


def case(op, attributes, operands, *expected):
    return f"tosa.{op}", attributes, operands, [np.asarray(array) for array in expected]


def elementwise():
    x, y, positive = floats(2, 3, 5), floats(2, 1, 5), abs(floats(2, 3, 5)) + f32(0.1)
    a, b = integers(i32, 3, 7, low=-9999, high=9999), integers(i32, 1, 7, low=1, high=20)
    p, q = floats(3, 7) > 0, floats(3, 1) > 0
    unary = {"abs": np.abs, "ceil": np.ceil, "floor": np.floor, "exp": np.exp, "tanh": np.tanh}
    unary |= {"sin": np.sin, "cos": np.cos, "reciprocal": np.reciprocal, "identity": np.copy}
    unary |= {"erf": np.vectorize(math.erf, [f32]), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    yield from (case(op, "", [x], function(x)) for op, function in unary.items())
    yield case("log", "", [positive], np.log(positive))
    yield case("rsqrt", "", [positive], 1 / np.sqrt(positive))
    yield case("pow", "", [positive, y], positive**y)
    binary = {"add": np.add, "sub": np.subtract, "maximum": np.maximum, "minimum": np.minimum}
    binary |= {"equal": np.equal, "greater": np.greater, "greater_equal": np.greater_equal}
    for (op, function), pair in itertools.product(binary.items(), [(x, y), (a % 20, b)]):
        yield case(op, "", pair, function(*pair))
    for name in ("and", "or", "xor"):
        yield case(f"bitwise_{name}", "", [a, b], getattr(np, f"bitwise_{name}")(a, b))
        yield case(f"logical_{name}", "", [p, q], getattr(np, f"logical_{name}")(p, q))
    yield case("abs", "", [a], abs(a))
    yield case("bitwise_not", "", [a], ~a)
    yield case("logical_not", "", [p], ~p)
    yield case("clz", "", [a], np.vectorize(lambda n: 32 - (n % 2**32).bit_length(), [i32])(a))
    yield case("intdiv", "", [a, b], np.trunc(a / b).astype(i32))
    yield case("logical_left_shift", "", [a, b], a << b)
    yield case("logical_right_shift", "", [a, b], (a.view(np.uint32) >> b).astype(i32))
    yield case("arithmetic_right_shift", "round = false", [a, b], a >> b)
    yield case("arithmetic_right_shift", "round = true", [a, b], (a + (1 << (b - 1))) >> b)
    yield case("select", "", [q, a, b], np.where(q, a, b))
    yield case("clamp", "min_val = -0.5 : f32, max_val = 1.0 : f32", [x], x.clip(-0.5, 1))
    small = integers(i8, 4, 9)
    yield case("clamp", "min_val = -7 : i8, max_val = 99 : i8", [small], small.clip(-7, 99))
    yield case("mul", "", [x, y, const(i8([0]))], x * y)
    yield case("mul", "", [small, small, const(i8([0]))], i32(small) * small)
    yield case("mul", "", [a, a, const(i8([5]))], i32((i64(a) * a + 16) >> 5))
    yield case("negate", "", [x, const(f32([0])), const(f32([0]))], -x)
    negated = i8((3 - i32(small) - 20).clip(-128, 127))
    yield case("negate", "", [small, const(i8([3])), const(i8([-20]))], negated)
    holes, ignore = f32([np.nan, 1, 2]), "nan_mode = #tosa.nan_mode<IGNORE>"
    yield case("maximum", "", [holes, holes[::-1]], np.maximum(holes, holes[::-1]))
    yield case("maximum", ignore, [holes, holes[::-1]], np.fmax(holes, holes[::-1]))
    yield case("reduce_min", f"axis = 0 : i32, {ignore}", [holes], f32([1]))


def conversions():
    x = f32([-300.2, -2.5, -0.5, 0, 1.5, 2.5, 126.7, 3e9])
    yield case("cast", "", [x], i8(np.rint(x).clip(-128, 127)))
    yield case("cast", "", [x], i32(np.rint(np.float64(x)).clip(None, 2**31 - 1)))
    yield case("cast", "", [x[:-1]], np.float16(x[:-1]))
    wide = integers(i32, 9)
    for source, dtype in [(wide, f32), (wide, i8), (i8(wide), i16), (wide % 2, bool), (x > 0, i8)]:
        yield case("cast", "", [source], source.astype(dtype))

    def rescale(x, multiplier, shift, rounding, zeros, dtype, unsigned_input=False):
        value = i64(x) - zeros[0]
        half = 1 << (i64(shift) - 1)
        if rounding == "DOUBLE_ROUND":
            half = half + np.where(shift > 31, np.where(value >= 0, 2**30, -(2**30)), 0)
        limits = np.iinfo(dtype)
        result = (((value * multiplier + half) >> shift) + zeros[1]).clip(limits.min, limits.max)
        flags = {"scale32": multiplier.dtype == i32, "per_channel": len(shift) > 1}
        flags |= {"input_unsigned": unsigned_input, "output_unsigned": False}
        attributes = [f"{key} = {str(flag).lower()}" for key, flag in flags.items()]
        attributes.append(f"rounding_mode = #tosa.rounding_mode<{rounding}>")
        points = const(np.array(zeros[:1], x.dtype)), const(np.array(zeros[1:], dtype))
        operands = [x, const(multiplier), const(shift), *points]
        return case("rescale", ", ".join(attributes), operands, result.astype(dtype))

    sums, scales = integers(i32, 50, 3, low=-9000, high=9000), integers(i32, 3, low=2**30)
    yield rescale(sums, scales, i8([35, 36, 30]), "DOUBLE_ROUND", (0, -5), i8)
    yield rescale(sums, scales[:1], i8([37]), "SINGLE_ROUND", (0, 7), i8)
    yield rescale(integers(i8, 40), i16([20000]), i8([9]), "SINGLE_ROUND", (-3, 0), i16)
    yield rescale(integers(np.uint8, 40), scales[:1], i8([31]), "SINGLE_ROUND", (128, 0), i8, True)
    scaled = i32((i64(sums[0]) * scales + 2**32) >> 33)
    single = "rounding_mode = #tosa.rounding_mode<SINGLE_ROUND>"
    yield case("apply_scale", single, [sums[0], scales, i8([33] * 3)], scaled)

    table, x = integers(i8, 256), integers(i8, 30)
    yield case("table", "", [x, table], table[i32(x) + 128])
    table, x = integers(i16, 513, low=-9999, high=9999), integers(i16, 30)
    step, fraction = divmod(i32(x) + 32768, 128)
    base = i32(table[step])
    yield case("table", "", [x, table], base * 128 + (table[step + 1] - base) * fraction)


def reductions():
    x, a = floats(3, 4, 5), integers(i32, 3, 4, low=-9, high=9)
    functions = {"sum": np.sum, "product": np.prod, "max": np.max, "min": np.min}
    for (name, function), data in itertools.product(functions.items(), [x, a]):
        expected = function(data, 1, keepdims=True).astype(data.dtype)
        yield case(f"reduce_{name}", "axis = 1 : i32", [data], expected)
    yield case("reduce_all", "axis = 0 : i32", [x > -1], (x > -1).all(0, keepdims=True))
    yield case("reduce_any", "axis = 2 : i32", [x > 1], (x > 1).any(2, keepdims=True))
    yield case("argmax", "axis = 1 : i32", [x], i32(x.argmax(1)))
    yield case("argmax", "axis = 0 : i32", [i8(a % 2)], i32((a % 2).argmax(0)))


def movement():
    x, y = floats(2, 5, 3), floats(2, 2, 3)
    yield case("concat", "axis = 1 : i32", [x, y], np.concatenate([x, y], 1))
    padded = np.pad(x, [(0, 1), (2, 0), (1, 1)], constant_values=7)
    yield case("pad", "", [x, shape(0, 1, 2, 0, 1, 1), const(f32([7]))], padded)
    yield case("reshape", "", [x, shape(6, 5)], x.reshape(6, 5))
    unsigned = np.uint8([[0, 127, 128], [200, 254, 255]])
    yield case("reshape", "", [unsigned, shape(3, 2)], unsigned.reshape(3, 2))
    yield case("reverse", "axis = 1 : i32", [x], x[:, ::-1])
    yield case("slice", "", [x, shape(1, 2, 0), shape(1, 3, 2)], x[1:, 2:, :2])
    yield case("tile", "", [x, shape(2, 1, 3)], np.tile(x, (2, 1, 3)))
    yield case("transpose", "perms = array<i32: 2, 0, 1>", [x], x.transpose(2, 0, 1))
    rows, batches, scattered = i32([[4, 0], [1, 3]]), np.arange(2)[:, None], x.copy()
    yield case("gather", "", [x, rows], x[batches, rows])
    scattered[batches, rows] = y
    yield case("scatter", "", [x, rows, y], scattered)


def windows(x, taps, pad, stride, dilation=None, filler=0):
    """The taps of each window of a channels-last array, along new last axes."""
    axes, dilation = range(1, x.ndim - 1), dilation or [1] * len(taps)
    x = np.pad(x, [(0, 0), *np.reshape(pad, (-1, 2)), (0, 0)], constant_values=filler)
    spans = [(size - 1) * step + 1 for size, step in zip(taps, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(x, spans, axes)
    return view[tuple(slice(None, None, step) for step in (1, *stride, 1, *dilation))]


def products(constant_weights=True):
    for dtype, total, zeros in [(f32, f32, (0, 0)), (i8, i32, (-7, 0)), (i8, i32, (5, 3))]:

        def data(*sizes, dtype=dtype):
            return floats(*sizes) if dtype == f32 else integers(dtype, *sizes)

        def product(op, attributes, x, w, bias, function, total=total, zeros=zeros):
            points = [const(np.array([zero], x.dtype)) for zero in zeros]
            expected = function(total(x) - zeros[0], total(w) - zeros[1])
            if bias is None:
                return case(op, attributes, [x, w, *points], total(expected))
            attributes += f", acc_type = {'f32' if total == f32 else 'i32'}"
            weights = [const(w), const(total(bias))] if constant_weights else [w, total(bias)]
            return case(op, attributes, [x, *weights, *points], total(expected + bias))

        yield product("matmul", "", data(2, 5, 7), data(2, 7, 3), None, np.matmul)
        flat = {"pad": (1, 2, 0, 1), "stride": (2, 1), "dilation": (1, 2)}
        deep = {"pad": (1, 0, 0, 0, 1, 1), "stride": (1, 1, 2), "dilation": (1, 1, 1)}
        x = data(2, 6, 7, 3)
        yield product(
            "conv2d", lists(**flat), x, data(4, 3, 2, 3), data(4),
            lambda x, w, how=flat: np.einsum("nhwcij,oijc->nhwo", windows(x, (3, 2), **how), w),
        )  # fmt: skip
        yield product(
            "depthwise_conv2d", lists(**flat), x, data(3, 2, 3, 2), data(6),
            lambda x, w, how=flat: np.einsum(
                "nhwcij,ijcm->nhwcm", windows(x, (3, 2), **how), w
            ).reshape(2, 4, 6, 6),
        )  # fmt: skip
        yield product(
            "conv3d", lists(**deep), data(1, 3, 4, 5, 2), data(3, 2, 2, 3, 2), data(3),
            lambda x, w, how=deep: np.einsum(
                "ndhwcijk,oijkc->ndhwo", windows(x, (2, 2, 3), **how), w
            ),
        )  # fmt: skip
        spread = lists(out_pad=(-1, 1, 0, -1), stride=(2, 3))
        yield product("transpose_conv2d", spread, x, data(4, 3, 2, 3), data(1), transposed)


def transposed(x, w):
    """With strides of 2 and 3. It adds a last row, and drops the first row and the last column."""
    result = np.zeros((2, 14, 20, len(w)), x.dtype)
    for i, j in np.ndindex(w.shape[1:3]):
        result[:, i : i + 11 : 2, j : j + 19 : 3] += x @ w[:, i, j].T
    return result[:, 1:, :-1]


def pools():
    how = {"pad": (1, 1, 1, 0), "stride": (2, 1)}
    attributes = lists(kernel=(3, 2), **how)
    x, small = floats(2, 7, 4, 3), integers(i8, 2, 7, 4, 3)
    for data in (x, small):
        greatest = windows(data, (3, 2), **how, filler=-128).max((-2, -1))
        yield case("max_pool2d", attributes, [data], greatest)
    count = windows(np.ones_like(small), (3, 2), **how).sum((-2, -1))
    zero, mean = const(f32([0])), windows(x, (3, 2), **how).sum((-2, -1)) / count
    yield case("avg_pool2d", f"{attributes}, acc_type = f32", [x, zero, zero], f32(mean))
    bits = i64(np.ceil(np.log2(count)))
    total = windows(i64(small) - 4, (3, 2), **how).sum((-2, -1))
    mean = (total * (((2**30 + 1) << bits) // count) + (1 << (29 + bits))) >> (30 + bits)
    points = [const(i8([4])), const(i8([-2]))]
    expected = i8((mean - 2).clip(-128, 127))
    yield case("avg_pool2d", f"{attributes}, acc_type = i32", [small, *points], expected)


def images():
    def along(x, axis, mode):
        """Scales by 4/2 with an offset and a border of -1 and 1, in units of a quarter."""
        low, fraction = divmod(np.arange(2 * x.shape[axis]) * 2 - 1, 4)
        below, above = (x.take(low + step, axis, mode="clip") for step in (0, 1))
        fraction = fraction.reshape(-1, *[1] * (3 - axis))
        if mode == "NEAREST_NEIGHBOR":
            return np.where(fraction >= 2, above, below)
        return below * (4 - fraction) + above * fraction

    for mode, x in itertools.product(
        ["NEAREST_NEIGHBOR", "BILINEAR"], [floats(1, 3, 4, 2), integers(i8, 1, 3, 4, 2)]
    ):
        expected = along(along(x, 1, mode), 2, mode)
        if mode == "BILINEAR":
            expected = f32(expected / 16) if x.dtype == f32 else i32(expected)
        operands = [x, shape(4, 2, 4, 2), shape(-1, -1), shape(1, 1)]
        yield case("resize", f"mode = #tosa.resize_mode<{mode}>", operands, expected)

    real, imaginary = floats(2, 4, 8), floats(2, 4, 8)
    z = np.fft.fft2(real + 1j * imaginary)
    yield case("fft2d", "inverse = false", [real, imaginary], f32(z.real), f32(z.imag))
    z = np.fft.ifft2(real + 1j * imaginary, norm="forward")
    yield case("fft2d", "inverse = true", [real, imaginary], f32(z.real), f32(z.imag))
    z = np.fft.rfft2(real)
    yield case("rfft2d", "", [real], f32(z.real), f32(z.imag))


FAMILIES = [elementwise, conversions, reductions, movement, products, pools, images]
CASES = [each for family in FAMILIES for each in family()]


# How many leading sizes can be dynamic, where not all can.
MOST_DYNAMIC = {"apply_scale": 0, "avg_pool2d": 1, "depthwise_conv2d": 1, "fft2d": 1}
MOST_DYNAMIC |= {"rescale": 1, "rfft2d": 1}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("op", sorted({op for op, *_ in CASES}))
def test_op(mlir, op, dynamic):
    count = MOST_DYNAMIC.get(op.removeprefix("tosa."), 99) if dynamic else 0
    mlir.check_ops([each for each in CASES if each[0] == op], dynamic=count, rtol=1e-5, atol=2e-5)


def test_weights_given_at_the_call(mlir):
    mlir.check_ops(list(products(constant_weights=False)), rtol=1e-5, atol=2e-5)


def test_a_quantized_type_is_its_stored_integers(tensmith, mlir):
    path = mlir.write("""!Q = tensor<4x!quant.uniform<i8:f32, 0.5:3>>
    func.func @main(%x: !Q) -> !Q {
      %y = tosa.clamp %x {min_val = -2 : i8, max_val = 9 : i8} : (!Q) -> !Q
      return %y : !Q
    }""")
    assert tensmith.run(path, [i8([-128, 0, 9, 10])])[0].tolist() == [-2, 0, 9, 9]


def test_a_result_is_declared_less_static_than_it_is(tensmith, mlir):
    path = mlir.write("""func.func @main(%x: tensor<3x4xf32>) -> tensor<?x1xf32> {
      %y = tosa.reduce_max %x {axis = 1 : i32} : (tensor<3x4xf32>) -> tensor<?x1xf32>
      return %y : tensor<?x1xf32>
    }""")
    x = floats(3, 4)
    np.testing.assert_array_equal(tensmith.run(path, [x])[0], x.max(1, keepdims=True))


STATEFUL = """
tosa.variable @total = dense<10> : tensor<i32>

func.func @loops_and_branches() {
  %zero = "tosa.const"() {values = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tosa.const"() {values = dense<1> : tensor<i32>} : () -> tensor<i32>
  %four = "tosa.const"() {values = dense<4> : tensor<i32>} : () -> tensor<i32>
  %count = "tosa.while_loop"(%zero) ({
  ^bb0(%i: tensor<i32>):
    %more = tosa.greater %four, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  }, {
  ^bb0(%i: tensor<i32>):
    %large = tosa.greater %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %old = tosa.variable_read @total : tensor<i32>
    %new = "tosa.cond_if"(%large, %old, %i) ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %sum = tosa.add %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i32>
      tosa.yield %sum : tensor<i32>
    }, {
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %difference = tosa.sub %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i32>
      tosa.yield %difference : tensor<i32>
    }) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @total, %new : tensor<i32>
    %next = tosa.add %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %next : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  check.expect_eq(%count, %four) : tensor<i32>
  %total = tosa.variable_read @total : tensor<i32>
  check.expect_eq_const(%total, dense<14> : tensor<i32>) : tensor<i32>
  return
}

func.func @sums_of_48_bits() {
  %x = "tosa.const"() {values = dense<-32768> : tensor<1x1x8xi16>} : () -> tensor<1x1x8xi16>
  %y = "tosa.const"() {values = dense<32767> : tensor<1x8x1xi16>} : () -> tensor<1x8x1xi16>
  %zero = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
  %z = tosa.matmul %x, %y, %zero, %zero
      : (tensor<1x1x8xi16>, tensor<1x8x1xi16>, tensor<1xi16>, tensor<1xi16>) -> tensor<1x1x1xi48>
  check.expect_eq_const(%z, dense<-8589672448> : tensor<1x1x1xi48>) : tensor<1x1x1xi48>
  return
}
"""


def test_control_flow_and_variables(tensmith, mlir):
    assert "3 checks" in tensmith("check", mlir.write(STATEFUL)).stdout


def test_every_op_is_tested():
    tested = {op for op, *_ in CASES} | set(re.findall(r"tosa\.\w+", STATEFUL))
    assert documented_ops("tosa") - tested == {"tosa.const_shape"}, "`shape` gives this one"
