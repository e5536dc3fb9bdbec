"""Reductions, and the rows of reductions and maps that fuse into one kernel."""

import numpy as np
import pytest

from tests.graphs import code


@pytest.mark.parametrize("axes", [[0], [1], [3], [0, 2], [1, 3], [2, 3], [0, 1, 2, 3]], ids=str)
def test_axes(g, axes):
    x = g.input(3, 17, 5, 37)
    g.check(
        g.ReduceSum(x, axes),
        g.ReduceMax(x - 10.0, axes, keepdims=0),
        g.ReduceMin(x + 10.0, axes),
        g.ReduceProd(x * 0.01 + 1.0, axes),
        g.ArgMax(x, axis=axes[0]),
    )


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1_000_003, 3), [0]),
        ((3, 300_007, 16), [0, 1]),
        ((200_003, 2, 5), [0, 2]),
        ((9_000_001,), [0]),
    ],
    ids=str,
)
def test_long_sums_do_not_drift(g, tensmith, shape, axes, is_dynamic):
    x = g.input(*([f"n{axis}" for axis in range(len(shape))] if is_dynamic else shape))
    terms = np.full(shape, 0.1, np.float32)
    terms[-1] = 7
    model = g.model(g.ReduceSum(x, axes, keepdims=0), g.ArgMax(x, axis=0))
    sums, places = tensmith.run(model, [terms])
    np.testing.assert_allclose(sums, terms.sum(tuple(axes), np.float64), rtol=1e-4)
    assert (places == shape[0] - 1).all()


def rows(g, x, length):
    scale, bias = (g.input(length) for _ in range(2))
    return g.Softmax(x), g.LogSoftmax(x - 50.0), g.LayerNormalization(x, scale, bias)


@pytest.mark.parametrize("length", [1, 3, 8, 17, 64, 197, 5003])
def test_rows(g, length):
    g.check(*rows(g, g.input(7, length), length))


def test_rows_of_any_length(g):
    x = g.input("rows", "length")
    g.check(*rows(g, x, "length"), rows=[1, 9, 2, 40, 1], length=[1, 7, 16, 33, 70001])


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_across_rows(g, axis):
    g.check(g.Softmax(g.input(5, 21, 19) * 30.0, axis=axis))


def test_layer_norm_spelled_out(g):
    x = g.input(2, "n", 50) + g.input(50)
    centered = x - g.ReduceMean(x, [-1])
    deviation = g.Sqrt(g.ReduceMean(g.Pow(centered, 2.0), [-1]) + 1e-5)
    g.check(centered / deviation * g.array(50) + g.array(50), x, deviation, n=[1, 13])


def test_layer_norm_of_a_large_mean(g):
    """The mean of the squares less the square of the mean would leave nothing."""
    y = g.LayerNormalization(g.input(4, 768) + 1000.0, g.array(768))
    g.check(y, tolerance=1e-3, reference=True)


def test_reductions_that_share_no_rows(g):
    x = g.input(23, 23)
    across, down = g.ReduceSum(x, [1], keepdims=0), g.ReduceMax(x, [0], keepdims=0)
    g.check(x - across, x - g.Unsqueeze(down, [1]), across * down, x / g.ReduceL2(x))


def test_row_results_that_other_rows_read(g):
    y = g.Softmax(g.input(18, 18))
    g.check(y + g.Transpose(y), y - g.Slice(y, [0], [1], [0]), y * g.Slice(y, [-1], [18], [1]))


def test_masked_mean_pooling(g):
    mask = g.Unsqueeze(g.Cast(g.indices("b", "n", high=2), to=code(np.float32)), [2])
    mean = g.ReduceSum(g.input("b", "n", 40) * mask, [1]) / g.Max(g.ReduceSum(mask, [1]), 1e-9)
    g.check(mean / g.Max(g.ReduceL2(mean, [2]), 1e-12), b=[1, 4], n=[1, 19])


def test_ragged_tails(g):
    (sums,) = g.run(g.Relu(g.ReduceSum(g.given(np.ones((1600, 625), np.float32)), [1])))
    assert (sums == 625).all()


def test_ten_million_elements(g):
    x = g.Cast(g.Range(0, g.given(10**7), 1), to=code(np.float32))
    mean, peak, where = g.run(g.ReduceMean(x), g.ReduceMax(x), g.ArgMax(x))
    assert mean == pytest.approx(5e6, rel=1e-3)
    assert peak == where == 10**7 - 1


@pytest.mark.parametrize("axis", [0, 1])
def test_nan_and_infinity(g, axis):
    array = g.array(35, 35)
    array[0, 34], array[1, 1], array[2, 2], array[3, 5] = np.nan, np.inf, -np.inf, np.nan
    x = g.given(array)
    results = [op(x, [axis]) for op in (g.ReduceSum, g.ReduceMax, g.ReduceMin)]
    with np.errstate(invalid="ignore"):
        g.check(*results, g.Softmax(x, axis=axis), g.ArgMax(x, axis=axis), reference=True)


def test_ties_go_to_the_first_or_last(g):
    x = g.Cast(g.indices(19, 131, high=3), to=code(np.float32))
    results = [g.ArgMax(x, axis=axis, select_last_index=last) for axis in (0, 1) for last in (0, 1)]
    g.check(*results, g.ArgMin(x, axis=1), *g.TopK(x, [50], outputs=2))


@pytest.mark.parametrize("axis", [0, 1])
def test_running_totals_and_sorts(g, axis):
    x = g.input("m", "n")
    totals = g.CumSum(g.Tanh(x), axis) + g.CumSum(x, axis, exclusive=1, reverse=1)
    g.check(totals, *g.TopK(x, [1], axis=axis, largest=0, outputs=2), m=[1, 37], n=[1, 1025])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_of_a_sum_keeps_small_terms(g, dtype):
    """With a term of 1, with several, with none, and with terms that are not finite."""
    rows = [[0, -40, -41], [0, -3, 0], [-40, -50, -45], [2, 1, 0], [-np.inf] * 3, [0, np.inf, 1]]
    array = np.array([*rows, [0, np.nan, 1]], dtype)
    sums = g.ReduceSum(g.Exp(g.given(array)), [1], keepdims=0)
    logs, totals = g.run(g.Log(sums), sums)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(array.astype(np.float64), axis=1)
    np.testing.assert_allclose(logs, expected, rtol=1e-6)
    np.testing.assert_allclose(totals, np.exp(expected), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_positions_of_short_integers(g, dtype):
    """Up to the longest axis whose positions fit beside the values, and beyond it."""
    limits, cases = np.iinfo(dtype), []
    for length in (21, 2**15, 2**15 + 1):
        array = g.array(4, length, dtype=dtype)
        array[0], array[1], array[2] = limits.min, limits.max, 7
        array[0, -1], array[1, -1] = limits.max, limits.min
        x = g.given(array)
        cases += [(g.ArgMax(x, axis=1, keepdims=0), array.argmax(1))]
        cases += [(g.ArgMin(x, axis=1, keepdims=0), array.argmin(1))]
    results, expected = zip(*cases, strict=True)
    np.testing.assert_array_equal(g.run(*results), expected)


def test_a_mean_of_integers_rounds_its_halves_to_even(g):
    if g.tensmith.kind == "cuda":
        pytest.skip("CUDA's quotient by a constant may be a unit off")
    counts = np.arange(100)[:, None] + (np.arange(14) < 7)
    sums = g.ReduceSum(g.given(counts, dtype=np.int32), [1], keepdims=0)
    means = g.Round(g.Cast(sums, to=code(np.float32)) / 14.0)
    (codes,) = g.run(g.Cast(means, to=code(np.uint8)))
    np.testing.assert_array_equal(codes, np.rint(np.arange(100) + 0.5))


def test_a_sum_of_costly_terms_is_not_unrolled(g, tensmith):
    x = g.input(16, 16, 21, dtype=np.int64)
    # The addend keeps the last two axes apart, so that the sums are neighbouring windows.
    total = g.ReduceSum(g.Mod(x, np.int64(3)), [0]) + g.input(21, dtype=np.int64)
    for target in ("cpu:x86-64-v4", "cpu:riscv32"):
        assert tensmith.compile(g.model(total), f"--target={target}").stat().st_size < 30_000
    g.check(total)
