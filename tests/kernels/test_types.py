"""Every element type through every kind of kernel."""

import numpy as np
import pytest

from tests.graphs import BF16, assert_close, code

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", BF16, "float32", "float64"]
ALL = ["bool", *INTEGERS, *FLOATS]


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_movement(g, dtype):
    g.dtype = dtype
    x = g.input(19, 37)
    g.check(
        g.Transpose(g.Concat(x, g.array(3, 37), axis=0)),
        g.Pad(g.Slice(x, [1], [30], [1], [2]), [1, 2, 0, 3], mode="edge"),
        g.Where(g.input(19, 37, dtype=bool), x, g.input(19, 1)),
        g.Gather(x, g.indices(21, high=37), axis=1),
        reference=True,
        tolerance=0,
    )


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap(g, dtype):
    a, b = (g.array(13, 37, dtype=dtype) for _ in range(2))
    divisors = np.where(b % 100 == 0, 1, b % 100).astype(dtype)
    x, y, z = g.given(a), g.given(b), g.given(divisors)
    cases = [
        (x * y + x - y, a * b + a - b),
        (x / z, (a - np.fmod(a, divisors)) // divisors),
        (g.Mod(x, z), a % divisors),
        (g.Less(x, y), a < b),
        (g.Max(x, y), np.maximum(a, b)),
        (g.ReduceMin(x, [0], keepdims=0), a.min(0)),
        (g.ReduceMax(x, [1], keepdims=0), a.max(1)),
        (g.ReduceSum(x, [1], keepdims=0), a.sum(1, dtype=dtype)),
        (g.ArgMax(x, axis=1, keepdims=0), a.argmax(1)),
        (x @ g.Transpose(y), a @ b.T),
    ]
    results, expected = zip(*cases, strict=True)
    assert_close(g.run(*results), expected)


def test_integer_division_never_traps(g):
    lowest = np.iinfo(np.int32).min
    x, y = g.given([7, lowest], dtype=np.int32), g.given([0, -1], dtype=np.int32)
    assert [r.tolist() for r in g.run(x / y, g.Mod(x, y, fmod=1))] == [[-1, lowest], [7, 0]]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_floats(g, dtype):
    """Against the same operands in f64."""
    a, b = g.array(21, 300, dtype=dtype), g.array(300, 19, dtype=dtype)
    taps = b[:20, :3].reshape(4, 5, 3)
    x = g.given(a)
    wide, terms = a.astype(np.float64), np.exp(a.astype(np.float64))
    windows = np.lib.stride_tricks.sliding_window_view(wide[:5], 3, axis=1)
    cases = [
        (g.Tanh(x) * x, np.tanh(wide) * wide),
        (x @ b, wide @ b.astype(np.float64)),
        (g.ReduceSum(x, [1], keepdims=0), wide.sum(1)),
        (g.Softmax(x), terms / terms.sum(1, keepdims=True)),
        (
            g.Conv(g.Unsqueeze(g.Slice(x, [0], [5]), [0]), taps),
            np.einsum("cwk,ock->ow", windows, taps.astype(np.float64))[None],
        ),
    ]
    results, expected = zip(*cases, strict=True)
    assert_close(g.run(*results), [array.astype(dtype) for array in expected])


@pytest.mark.parametrize("dtype", ["float16", BF16], ids=str)
def test_a_cpu_rounds_halves_only_where_the_model_casts(g, dtype):
    if g.tensmith.device != "cpu":
        pytest.skip("other devices round after each op")
    g.dtype = dtype
    a, b, c = g.array(9, 40), g.array(40, 40), g.array(9, 40, dtype=np.float32)
    x, f32 = g.given(a), code(np.float32)
    scores = g.Where(g.Less(x, 0.0), -1.0, g.Transpose(g.Transpose(x @ b)) * x)
    kept = g.Cast(g.Softmax(scores / 8.0) @ b, to=f32)
    cast = g.Cast(g.Cast(g.given(c), to=code(dtype)) + x, to=f32)
    a, b = a.astype(np.float32), b.astype(np.float32)
    terms = np.exp(np.where(a < 0, -1, a @ b * a).astype(float) / 8)
    expected = np.float32(terms / terms.sum(1, keepdims=True) @ b)
    assert_close(g.run(kept, cast), [expected, c.astype(dtype).astype(np.float32) + a], 1e-5)


def test_computed_halves_reach_every_kind_of_op(g):
    """Doubling is exact, so keeping its result in f32 must change nothing."""
    g.dtype = np.float16
    x = g.input(1, 2, 9, 8) * 2.0
    step = g.subgraph(
        lambda _, go, y: [go, y + x], (np.int64, []), (bool, []), (g.dtype, [1, 2, 9, 8])
    )
    branches = {"then_branch": g.subgraph(lambda: [g.Neg(x)])}
    branches["else_branch"] = g.subgraph(lambda: [g.Abs(x)])
    g.check(
        g.Loop(2, True, x * 0.5, body=step),
        g.If(g.input(dtype=bool), **branches),
        *g.TopK(x, [3], outputs=2),
        g.ArgMax(x, axis=2),
        g.CumSum(x, 3),
        g.MaxPool(x, kernel_shape=[2, 2]),
        g.Concat(x * 0.5, g.Pad(x, [0, 0, 0, 1] * 2), axis=3),
        g.ScatterElements(x * 0.5, g.indices(1, 2, 9, 8, high=8), x, axis=3, reduction="max"),
        g.Attention(x * 0.125, x, x),
        g.Cast(x, to=code(np.int32)),
        g.Cast(x, to=code(np.float64)),
        reference=True,
    )


@pytest.mark.parametrize("source", ALL, ids=str)
def test_casts(g, source):
    array = g.array(67, dtype=source)
    if source in FLOATS:
        array = np.abs(array.astype(np.float64) * 20).astype(source)
    with np.errstate(over="ignore"):
        expected = [array.astype(target) for target in ALL]
    x = g.given(array)
    assert_close(g.run(*(g.Cast(x, to=code(target)) for target in ALL)), expected, tolerance=0)


def test_booleans(g):
    x, y = (g.input(9, 35, dtype=bool) for _ in range(2))
    mixed = g.Xor(g.And(x, g.Not(y)), g.Or(y, g.input(9, 1, dtype=bool)))
    g.check(mixed, g.Equal(x, y), g.ReduceMax(mixed, [0]), g.ReduceMin(mixed, [1]), reference=True)


def test_f64_is_not_narrowed(g):
    (y,) = g.run(g.Abs(g.given([-1.0000000000000002, -1e300])))
    assert y.tolist() == [1.0000000000000002, 1e300]


def test_f16_powers(g):
    exponents = (np.arange(32) / 32).astype(np.float16)
    (y,) = g.run(g.Pow(np.float16(10000), g.given(exponents)))
    np.testing.assert_array_max_ulp(y, (10000 ** exponents.astype(np.float32)).astype(np.float16))


def test_special_values_survive_simplification(g):
    x = g.given([np.nan, np.inf, -np.inf, 0.0, -2.0], dtype=np.float32)
    results = x * 0.0, x - x, x / x, g.Relu(x), g.Max(x, 1.0), g.Clip(x, -1.0, 1.0), g.Equal(x, x)
    with np.errstate(invalid="ignore"):
        g.check(*results, reference=True)


def test_unsigned_zero_points(g):
    x, y = g.given([[200, 10]], dtype=np.uint8), g.given([[255], [1]], dtype=np.uint8)
    assert g.run(g.MatMulInteger(x, y, np.uint8(128)))[0].tolist() == [[18242]]


def test_quantized_products_do_not_saturate(g):
    x, image = g.input(13, 300, dtype=np.uint8), g.input(1, 9, 8, 8, dtype=np.uint8)
    product = g.MatMulInteger(x, g.array(300, 21, dtype=np.int8), np.uint8(3), np.int8(-5))
    taps = g.array(17, 9, 3, 3, dtype=np.uint8)
    g.check(product, g.ConvInteger(image, taps, np.uint8(77), pads=[1] * 4), reference=True)


def test_f16_quantization_rounds_in_f16(g):
    x = g.given([0.05002, -0.05002], dtype=np.float16)
    assert g.run(g.QuantizeLinear(x, np.float16(0.09998), np.int8(0)))[0].tolist() == [1, -1]
