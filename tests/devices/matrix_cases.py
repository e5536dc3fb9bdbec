"""f16 graphs that reach each path of the templates that use matrix instructions."""

import numpy as np

# The sizes for symbols.
SIZES = {"n": [150, 1, 300], "m": [200, 77, 8]}


def weights_and_residual(g):
    y = g.input(3, 1100, 136) @ g.weight(136, 544) + g.array(544)
    return [g.Relu(y + g.input(3, 1100, 544))]


def every_order_of_operands(g):
    a, b = g.input(264, 200), g.input(200, 328)
    c, d = g.Transpose(g.input(200, 264)), g.Transpose(g.input(328, 200))
    return [a @ b, a @ d, c @ b, c @ d]


def batches_and_ragged_columns(g):
    return [g.input(5, 70, 64) @ g.input(5, 64, 40), g.input("n", 72) @ g.weight(72, 131)]


def a_long_sum_of_few_tiles(g):
    return [g.input(40, 4096) @ g.weight(4096, 48), g.Transpose(x := g.input("m", 64)) @ x]


def heads_merged_by_the_read(g):
    def merged(x):
        return g.Reshape(g.Transpose(x, perm=[0, 2, 1, 3]), [2, -1, 192]) @ g.weight(192, 64)

    return [merged(g.input(2, 3, 256, 64)), merged(g.input(2, 3, 50, 64))]


def convolutions(g):
    x = g.Relu(g.Conv(g.input(9, 3, 45, 39), g.weight(24, 3, 3, 3), g.array(24)))
    x = g.Relu(g.Conv(x, g.weight(128, 24, 3, 3), g.array(128), pads=[1] * 4))
    x = g.Conv(x, g.weight(64, 128, 1, 1), strides=[2, 2])
    return [g.Conv(x, g.weight(40, 64, 3, 2), pads=[2, 0, 1, 1], dilations=[2, 1])]


def attention(g):
    return [
        g.Attention(g.input(2, 40, 330, 64), g.input(2, 8, 330, 64), g.input(2, 8, 330, 64)),
        g.Attention(g.input(1, 2, "n", 40), g.input(1, 2, "m", 40), g.input(1, 2, "m", 24)),
        g.Attention(*(g.input(1, 2, 130, 256) for _ in "qkv")),
    ]


def masked_attention(g):
    long, short = ([g.input(1, 24, size, 128) for _ in "qkv"] for size in (700, "n"))
    mask = g.input(700, 700, fill=lambda shape: np.where(g.random.random(shape) < 0.3, -6e4, 0))
    return [
        g.Attention(*long, is_causal=1),
        g.Attention(*short, is_causal=1),
        g.Attention(*long, mask),
    ]


def attention_of_computed_operands(g):
    q, k, v = (g.input(2, 3, 160, 64) for _ in "qkv")
    turned = g.Concat(g.Neg(g.Slice(k, [32], [64], [3])), g.Slice(k, [0], [32], [3]), axis=3)
    return [
        g.Softmax((q * 0.35) @ (g.Transpose(k, perm=[0, 1, 3, 2]) * -0.35)) @ v,
        g.Attention(q * g.array(160, 64), turned, v + g.array(64)),
    ]


def attention_masked_by_position_and_padding(g):
    results = []
    for length in (100, 300):
        positions = g.Range(0, g.Gather(g.Shape(q := g.input(2, 3, length, 64)), 2), 1)
        is_token = g.given(np.arange(length) < np.reshape([length, 37], (2, 1, 1, 1)))
        seen = g.And(g.LessOrEqual(positions, g.Unsqueeze(positions, [1])), is_token)
        mask = g.Where(seen, np.float16(0), np.float16(-np.inf))
        results.append(g.Softmax(q @ g.Transpose(q * 0.125, perm=[0, 1, 3, 2]) + mask) @ q)
    return results


def gates_after_a_product(g):
    y = g.input(200, 64) @ g.given(g.array(64, 136) * np.logspace(-3, 2, 136).astype(np.float16))
    return [g.Gelu(y), g.Gelu(y, approximate="tanh"), y * g.Sigmoid(y)]


CASES = [
    weights_and_residual,
    every_order_of_operands,
    batches_and_ragged_columns,
    a_long_sum_of_few_tiles,
    heads_merged_by_the_read,
    convolutions,
    attention,
    masked_attention,
    attention_of_computed_operands,
    attention_masked_by_position_and_padding,
    gates_after_a_product,
]
