"""The same bits for every thread count, and right answers at every level of the instruction set."""

import functools

import numpy as np
import pytest

from tests.graphs import assert_close, code
from tests.workloads import attention, convolutions, movement, products, reductions

# With the kinds of kernel that each must reach.
WORKLOADS = {
    products: {"contract", "reduce"},
    convolutions: {"contract", "winograd", "reduce"},
    attention: {"attention"},
    reductions: {"reduce", "rows", "scan"},
    movement: {"map", "scatter", "sort"},
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_threads_do_not_change_the_bits(g, tensmith, oracle, workload):
    results = workload(g)
    model, feeds = g.model(*results), g.feeds(n=53)
    module = tensmith.compile(model)
    first, *others = (
        tensmith.run(module, feeds, flag, outputs=len(results))
        for flag in ("--device=cpu-sync", "--threads=1", "--threads=2", "--threads=5")
    )
    assert_close(first, oracle(model, feeds), tolerance=2e-4)
    for other in others:
        assert [a.tobytes() for a in other] == [a.tobytes() for a in first]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_level(g, level, workload):
    results = workload(g)
    g.check_fenced(*results, tolerance=2e-4, n=[29, 13])
    # Otherwise a change of a cost model could leave a template untested.
    absent = {"winograd", "attention"} if g.tensmith.kind == "portable" else set()
    assert WORKLOADS[workload] - absent <= set(g.kernels(*results))


def test_one_module_for_every_level(g, tensmith, levels):
    if not levels:
        pytest.skip("runs x86-64 code")
    tensmith.target = "cpu:x86-64"
    g.check(*convolutions(g), tolerance=2e-4, n=[29])


def test_f16_conversions(g, level):
    """Every f16, and the floats at and around each point halfway between two."""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(over="ignore", invalid="ignore"):
        exact = halves.astype(np.float32)
        ties = np.append((exact[:-1] + exact[1:]) / 2, np.float32([65520, 1e30]))
        floats = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        expected = [exact, floats.astype(np.float16)]
    widened = g.Cast(g.given(halves), to=code(np.float32))
    narrowed = g.Cast(g.given(floats), to=code(np.float16))
    assert_close(g.run(widened, narrowed), expected, tolerance=0)


def test_compiling_twice_gives_the_same_module(g, tensmith):
    model = g.model(*convolutions(g), *attention(g))
    assert tensmith.compile(model).read_bytes() == tensmith.compile(model).read_bytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_elementary_functions(g, level, dtype):
    """They rely on fused multiply-adds, which the lowest level has to emulate."""
    wide = np.append(g.array(4000) * 10.0 ** g.random.uniform(-3, 12, 4000), [np.inf, 1e38, 0])
    wide, narrow = wide.astype(dtype), (g.array(4003) * 15).astype(dtype)
    cases = [
        (g.Exp, np.exp, [narrow]),
        (g.Tanh, np.tanh, [narrow]),
        (g.Log, np.log, [np.abs(wide)]),
        (g.Sin, np.sin, [wide]),
        (g.Tan, np.tan, [wide]),
        (g.Asinh, np.arcsinh, [wide]),
        (g.Pow, np.power, [np.abs(wide), narrow]),
        (functools.partial(g.Mod, fmod=1), np.fmod, [wide, narrow]),
    ]
    results = g.run(*(op(*map(g.given, operands)) for op, _, operands in cases))
    for actual, (_, function, operands) in zip(results, cases, strict=True):
        with np.errstate(all="ignore"):
            expected = function(*(x.astype(np.longdouble) for x in operands)).astype(dtype)
        limits = np.finfo(dtype)
        np.testing.assert_allclose(
            actual, expected, 3 * limits.eps, limits.smallest_subnormal, err_msg=function.__name__
        )
