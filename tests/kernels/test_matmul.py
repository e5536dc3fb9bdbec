"""Contractions of every awkward shape, with what the optimizer fuses before and after them."""

import numpy as np
import pytest

from tests.graphs import END, code

# Rows, depth, columns: around the register tiles and cache blocks, prime, and skinny.
SHAPES = [
    (1, 1, 1),
    (1, 257, 131),
    (2, 64, 1000),
    (5, 3, 7),
    (6, 16, 16),
    (7, 33, 17),
    (67, 1, 71),
    (131, 67, 1),
    (97, 1031, 101),
    (257, 129, 263),
    (1009, 5, 3),
    (3, 4099, 2),
]


@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_shapes(g, m, k, n):
    a, b = g.input(m, k), g.input(k, n)
    g.check_fenced(a @ g.weight(k, n), a @ b, g.weight(m, k) @ b)


@pytest.mark.full
@pytest.mark.parametrize("m", [1, 2, 3, 4, 5, 8, 12, 13, 29, 128, 197])
@pytest.mark.parametrize("k", [2, 31, 769])
def test_sweep(g, m, k):
    a = g.input(m, k)
    g.check(*(a @ g.weight(k, n) + g.weight(n) for n in (2, 8, 15, 24, 33, 48, 65, 200)))


@pytest.mark.parametrize("left", [0, 1])
@pytest.mark.parametrize("right", [0, 1])
def test_transposed(g, left, right):
    a = g.input(*[(37, 53), (53, 37)][left])
    shape = [(53, 41), (41, 53)][right]
    flags = {"transA": left, "transB": right}
    g.check(
        g.Gemm(a, g.weight(*shape), g.weight(41), **flags),
        g.Transpose(g.Gemm(a, g.input(*shape), g.input(37, 1), alpha=0.5, beta=-2.0, **flags)),
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((3, 17, 9), (3, 9, 19)),
        ((2, 3, 7, 20), (20, 33)),
        ((7, 20), (2, 3, 20, 33)),
        ((2, 1, 13, 8), (1, 3, 8, 18)),
        ((50, 1, 6), (50, 6, 1)),
        ((40, 2, 2), (40, 2, 2)),
        ((35,), (4, 35, 18)),
        ((4, 18, 35), (35,)),
        ((1001,), (1001,)),
    ],
    ids=str,
)
def test_batched_and_broadcast(g, left, right):
    a = g.input(*left)
    g.check(a @ g.input(*right), a @ g.array(*right))


EPILOGUES = {
    "gelu": lambda g, y: g.Gelu(y + g.weight(50)),
    "erf gelu": lambda g, y: y * (g.Erf(y / 1.4142135) + 1.0) * 0.5,
    "residual": lambda g, y: g.Relu(y + g.weight(50) + g.input(2, 21, 50)),
    "row and column scales": lambda g, y: y * g.input(2, 21, 1) * g.input(50) - g.input(21, 1),
    "transposed residual": lambda g, y: y + g.Transpose(g.input(2, 50, 21), perm=[0, 2, 1]),
    "split heads": lambda g, y: g.Transpose(g.Reshape(y, [2, 21, 5, 10]), perm=[0, 2, 1, 3]),
    "transposed write": lambda g, y: g.Transpose(g.Tanh(y), perm=[2, 0, 1]),
    "slice": lambda g, y: g.Slice(y, [3, 40], [20, 2], [1, 2], [2, -3]),
    "padding": lambda g, y: g.Pad(y + 1.0, [0, 1, 2, 0, 3, 4]),
    "broadcast": lambda g, y: g.Unsqueeze(y, [0]) + g.input(3, 1, 1, 1),
    "gate": lambda g, y: g.Mul(*g.Split(y, axis=-1, num_outputs=2, outputs=2)),
    "mask": lambda g, y: g.Where(g.input(21, 50, dtype=bool), y, -1.0),
    "narrowing": lambda g, y: g.Cast(y, to=code(np.float16)),
    "widening": lambda g, y: g.Cast(g.Greater(y, 0.0), to=code(np.int64)),
    "layer norm": lambda g, y: g.LayerNormalization(y + g.input(2, 21, 50), g.array(50)),
    "column sums": lambda g, y: g.ReduceSum(y, [1]),
    "gather": lambda g, y: y + g.Gather(g.array(9, 50), g.indices(2, 21, high=9)),
}


@pytest.mark.parametrize("name", EPILOGUES)
def test_epilogue(g, name):
    g.check(EPILOGUES[name](g, g.input(2, 21, 35) @ g.weight(35, 50)))


PROLOGUES = {
    "activation": lambda g: g.Sigmoid(g.input(23, 36)),
    "strided slice": lambda g: g.Slice(g.input(50, 80), [1, 3], [47, 75], [0, 1], [2, 2]),
    "reversal": lambda g: g.Slice(g.input(23, 36), [-1, -1], [-END, -END], [0, 1], [-1, -1]),
    "merged heads": lambda g: g.Reshape(g.Transpose(g.input(4, 23, 9), perm=[1, 0, 2]), [23, 36]),
    "zero padding": lambda g: g.Pad(g.input(20, 30), [1, 2, 2, 4]),
    "other padding": lambda g: g.Pad(g.input(20, 30), [1, 2, 2, 4], 3.0),
    "activation of padding": lambda g: g.Exp(g.Pad(g.input(20, 30), [1, 2, 2, 4])),
    "padding of an activation": lambda g: g.Pad(g.Exp(g.input(20, 30)), [1, 2, 2, 4]),
    "concatenation": lambda g: g.Concat(g.input(23, 17), g.input(23, 19), axis=1),
    "broadcast": lambda g: g.Expand(g.input(23, 1), [23, 36]),
    "gather": lambda g: g.Gather(g.input(10, 36), g.indices(23, high=10)),
    "f16": lambda g: g.Cast(g.input(23, 36, dtype=np.float16), to=code(np.float32)),
}


@pytest.mark.parametrize("name", PROLOGUES)
def test_prologue(g, name):
    x = PROLOGUES[name](g)
    g.check(x @ g.weight(36, 19), g.input(18, 23) @ x)


def test_a_product_that_is_used_twice(g):
    y = g.input(19, 30) @ g.weight(30, 19)
    g.check(y, g.Relu(y), y + g.Transpose(y), y @ y)


def test_products_that_share_an_operand(g):
    x, weights = g.input(13, 40), g.weight(40, 40)
    query, key, value = (x @ g.weight(40, n) + g.weight(n) for n in (24, 24, 7))
    g.check(g.Sigmoid(query) * key, value, g.Relu(x @ weights) @ g.Transpose(weights) + x)


def test_weights_that_are_computed(g):
    quantized = g.array(48, 21, dtype=np.int8)
    weights = g.DequantizeLinear(quantized, g.weight(21), axis=1)
    g.check(g.input(9, 48) @ weights, g.input(9, 30) @ g.MatMul(g.weight(30, 48), weights))


def test_a_weight_that_is_also_gathered(g):
    table = g.weight(101, 24)
    g.check(g.Gather(table, g.indices(2, 7, high=101)) @ g.Transpose(table))


def test_dynamic_rows(g):
    x = g.input("batch", "length", 40)
    y = g.Relu(x @ g.weight(40, 70) + g.weight(70)) @ g.weight(70, 40) + x
    g.check_fenced(y, batch=[1, 1, 3, 2, 0, 5], length=[1, 2, 5, 6, 4, 131])


def test_every_size_dynamic(g):
    y = g.input("b", "m", "k") @ g.input("b", "k", "n") + 1.0
    g.check(y, b=[1, 2, 3, 1, 2], m=[1, 7, 33, 70, 3], k=[1, 5, 64, 1100, 0], n=[1, 17, 32, 75, 3])


def test_dynamic_batches_broadcast(g):
    g.check(g.input("a", 9, 5) @ g.input("b", 5, 18), a=[1, 3, 3], b=[3, 1, 3])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 9, 8), (2, 3, 17, 8)]),
        ("bqhd,hdo->bqo", [(2, 9, 3, 8), (3, 8, 20)]),
        ("bchw,bcq->qwbh", [(2, 7, 5, 6), (2, 7, 18)]),
        ("ij,jk,kl->li", [(9, 20), (20, 17), (17, 5)]),
        ("iij,jk->ik", [(7, 7, 9), (9, 18)]),
        ("ij,kl->il", [(7, 3), (4, 18)]),
    ],
)
def test_einsum(g, equation, shapes):
    g.check(g.Einsum(*(g.input(*shape) for shape in shapes), equation=equation), reference=True)


def test_nan_and_infinity_stay_in_their_rows(g):
    x = g.array(13, 21)
    x[2, 20], x[12, 0] = np.nan, np.inf
    g.check(g.given(x) @ g.weight(21, 19), g.input(7, 13) @ g.given(x))
