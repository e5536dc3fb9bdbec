"""The portable target, and the limits on a module. test_conformance.py checks its results too."""

import numpy as np
import pytest
import tensmith as ts

from tests.devices.test_networks import mobilenet, transformer
from tests.graphs import assert_close, code

FOREVER = """
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.while(%n = %x) : tensor<i32> cond {
    %goes = stablehlo.compare GT, %n, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %stays = stablehlo.compare LE, %n, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %either = stablehlo.or %goes, %stays : tensor<i1>
    stablehlo.return %either : tensor<i1>
  } do {
    %next = stablehlo.add %n, %x : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %y : tensor<i32>
}
"""


@pytest.fixture(autouse=True)
def portable(tensmith):
    tensmith.target = "portable"


@pytest.mark.parametrize("network", [mobilenet, transformer])
def test_network(tensmith, g, oracle, network):
    model, feeds = g.model(network(g)), g.feeds(batch=2, length=45)
    module = tensmith.compile(model)
    pooled, inline = (
        tensmith.run(module, feeds, "--portable-only", f"--device={device}")
        for device in ("cpu", "cpu-sync")
    )
    assert_close(pooled, oracle(model, feeds), 1e-4)
    np.testing.assert_array_equal(pooled, inline)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_that_has_no_instruction(g, dtype):
    last = 2.0 ** np.finfo(dtype).nmant
    sizes = [0, 0.3, 0.5, 1, 1.5, 2.5, last - 0.5, last + 1, 1e30, np.inf, np.nan]
    x = np.array([*sizes, *np.negative(sizes)], dtype)
    a, b = np.meshgrid(x, x)
    given = g.given(x)
    ours = g.run(g.Floor(given), g.Ceil(given), g.Round(given), g.Min(g.given(a), g.given(b)))
    least = np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))
    for actual, expected in zip(ours, [np.floor(x), np.ceil(x), np.rint(x), least], strict=True):
        np.testing.assert_array_equal(actual, expected)
        np.testing.assert_array_equal(
            np.signbit(actual[actual == 0]), np.signbit(expected[expected == 0])
        )


def test_sines_of_huge_angles_beside_small_ones(g):
    x = np.array([1, 3e5, -7e11, 0.25, 2e22, 3e38, 100])
    ours = g.run(g.Sin(g.given(x.astype(np.float32))), g.Sin(g.given(x * 1e200)))
    assert_close(
        ours, [np.sin(np.float32(x), dtype=np.float64).astype(np.float32), np.sin(x * 1e200)], 2e-7
    )


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_long_integers_round_once(g, dtype):
    """Just above a tie of f32, by less than f64 can hold."""
    x = np.array([2**62 + 2**38 + 1, 2**62 + 2**38, 2**53 + 2**29 + 1, 5], dtype)
    [ours] = g.run(g.Cast(g.given(x), to=code(np.float32)))
    assert ours.tolist() == [2**62 + 2**39, 2**62, 2**53 + 2**30, 5]


def test_native_code_is_refused_on_request(tensmith, g):
    model = g.model(g.Relu(g.input(3)))
    native = tensmith.compile(model, "--target=cpu")
    error = tensmith("run", native, "--portable-only", "--input=3xf32=1", status=1).stderr
    assert "is native code" in error and "--target=portable" in error
    with pytest.raises(ts.Error, match="is native code"):
        ts.load(native, limits=ts.Limits())

    both = tensmith.compile(model, "--target=portable", "--target=cpu")
    assert ts.load(both).target.startswith("cpu:")
    assert ts.load(both, limits=ts.Limits()).target == "portable"


def test_steps_are_capped(tensmith, tmp_path):
    (tmp_path / "forever.mlir").write_text(FOREVER)
    module = tensmith.compile(tmp_path / "forever.mlir")
    error = tensmith("run", module, "--max-steps=50000", "--input=i32=1", status=1).stderr
    assert "limit of 50000 steps" in error
    with pytest.raises(ts.Error, match="limit of 50000 steps"):
        ts.load(module, limits=ts.Limits(max_steps=50000))(np.int32(1))


def test_each_call_has_the_whole_of_the_limits(tensmith, g):
    module = tensmith.compile(g.model(g.Relu(g.input("n"))))
    small, large = np.ones(10_000, np.float32), np.ones(100_000, np.float32)
    for limits in ts.Limits(max_bytes=60_000), ts.Limits(max_steps=50_000):
        model = ts.load(module, limits=limits)
        for _ in range(3):
            np.testing.assert_array_equal(model(small), small)
            with pytest.raises(ts.Error, match="limit of"):
                model(large)
    error = tensmith("run", module, "--max-bytes=60000", "--input=100000xf32", status=1).stderr
    assert "limit of 60000" in error


def test_packing_weights_is_limited_too(tensmith, g, oracle, tmp_path):
    model, feeds = g.model(g.Conv(g.input(1, 64, 6, 6), g.weight(64, 64, 3, 3))), g.feeds()
    weights = tmp_path / "w.irpa"
    module = tensmith.compile(model, f"--export-parameters={weights}")
    for limits in ts.Limits(max_bytes=100_000), ts.Limits(max_steps=10_000):
        with pytest.raises(ts.Error, match="limit of"):
            ts.load(module, parameters=weights, limits=limits)
    ours = ts.load(module, parameters=weights, limits=ts.Limits(max_bytes=10**6))(feeds)
    assert_close([ours], oracle(model, feeds))


@pytest.mark.parametrize("value", [0, -1, 2**63])
def test_a_limit_must_be_positive(tensmith, value):
    with pytest.raises(ValueError, match="max_steps"):
        ts.Limits(max_steps=value)
    assert "--max-steps" in tensmith("run", "m.tsm", f"--max-steps={value}", status=2).stderr
