"""The same bits for every thread count, and right answers at every level of the instruction set."""

import platform

import pytest

from tests.graphs import assert_close


def products(g):
    x = g.input("n", 1500)
    return x @ g.weight(1500, 301), g.input(2, 40000) @ g.input(40000, 3), g.Transpose(x) @ x


def convolutions(g):
    x = g.Conv(g.input(1, 64, 41, "n"), g.weight(72, 64, 3, 3), pads=[1] * 4)
    y = g.Conv(g.Relu(x), g.weight(72, 1, 5, 5), group=72, strides=[2, 2], pads=[2] * 4)
    return g.Conv(y, g.weight(50, 72, 1, 1)), g.GlobalAveragePool(x)


def attention(g):
    k, v = g.input(1, 3, 700, 40), g.input(1, 3, 700, 40)
    return [g.Attention(g.input(1, 3, queries, 40), k, v) for queries in (1, "n")]


def reductions(g):
    x = g.input("n", 20011)
    return g.ReduceSum(x), g.ReduceSum(x, [0]), g.Softmax(x), g.CumSum(x, 1), g.ArgMax(x, axis=1)


WORKLOADS = [products, convolutions, attention, reductions]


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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="runs x86-64 code")
@pytest.mark.parametrize("workload", WORKLOADS)
def test_avx2(g, tensmith, oracle, workload):
    model, feeds = g.model(*workload(g)), g.feeds(n=29)
    actual = tensmith.run(model, feeds, "--target=cpu:x86-64-v3")
    assert_close(actual, oracle(model, feeds), tolerance=2e-4)


def test_compiling_twice_gives_the_same_module(g, tensmith):
    model = g.model(*convolutions(g), *attention(g))
    assert tensmith.compile(model).read_bytes() == tensmith.compile(model).read_bytes()
