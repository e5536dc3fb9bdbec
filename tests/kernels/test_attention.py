"""Attention as exporters spell it, and look-alikes that must not be taken for it."""

import numpy as np
import pytest

from tests.graphs import code
from tests.kernels.position_masks import HIDDEN, attend_but_to_hidden

LOWEST = float(np.finfo(np.float32).min)


def operands(g, queries=19, keys=37, depth=16, width=None, heads=3, batch=2):
    shapes = (queries, depth), (keys, depth), (keys, width or depth)
    return [g.input(batch, heads, *shape) for shape in shapes]


def scores(g, q, k):
    return q @ g.Transpose(k, perm=[0, 1, 3, 2])


def padding_mask(g, *shape):
    """True for a prefix of each row, of at least one key."""

    def fill(sizes):
        return np.arange(sizes[-1]) < g.random.integers(1, sizes[-1] + 1, (*sizes[:-1], 1))

    return g.input(*shape, dtype=bool, fill=fill)


def additive(g, mask, value):
    return g.Where(mask, 0.0, value)


def to_float(g, x):
    return g.Cast(x, to=code(np.float32))


CAUSAL = np.tril(np.ones((19, 37), bool), 18)

# From the queries and keys to what the softmax takes.
SCORES = {
    "plain": scores,
    "divided": lambda g, q, k: scores(g, q, k) / 4.0,
    "scaled queries": lambda g, q, k: scores(g, q * 0.25, k),
    "split scale": lambda g, q, k: (q * 0.5) @ (g.Transpose(k, perm=[0, 1, 3, 2]) * 0.5),
    "negative scale": lambda g, q, k: scores(g, q, k) * -0.5,
    "scale for each head": lambda g, q, k: scores(g, q, k) * g.input(3, 1, 1),
    "large scores": lambda g, q, k: scores(g, q, k) * 8.0 + 100.0,
    "einsum": lambda g, q, k: g.Einsum(q, k, equation="bhqd,bhkd->bhqk"),
    "keys first": lambda g, q, k: g.Transpose(scores(g, k, q), perm=[0, 1, 3, 2]),
    "soft cap": lambda g, q, k: g.Tanh(scores(g, q, k) / 5.0) * 5.0,
    "position bias": lambda g, q, k: scores(g, q, k) + g.array(3, 19, 37),
    "gathered bias": lambda g, q, k: (
        scores(g, q, k) + g.Gather(g.input(3, 11), g.indices(19, 37, high=11), axis=1)
    ),
    "bert mask": lambda g, q, k: (
        scores(g, q, k) + (1.0 - to_float(g, padding_mask(g, 2, 1, 1, 37))) * LOWEST
    ),
    "infinite mask": lambda g, q, k: (
        scores(g, q, k) + additive(g, padding_mask(g, 2, 1, 19, 37), -np.inf)
    ),
    "causal select": lambda g, q, k: g.Where(CAUSAL, scores(g, q, k) / 4.0, LOWEST),
    "causal sum": lambda g, q, k: scores(g, q, k) + additive(g, CAUSAL, -np.inf),
    "causal product": lambda g, q, k: (
        scores(g, q, k) * to_float(g, CAUSAL) - 1e4 * (1.0 - to_float(g, CAUSAL))
    ),
    "first keys masked": lambda g, q, k: g.Where(CAUSAL[:, ::-1], scores(g, q, k), -np.inf),
    "mild mask": lambda g, q, k: g.Where(CAUSAL, scores(g, q, k), -3.0),
}


@pytest.mark.parametrize("name", SCORES)
def test_spelling(g, name):
    q, k, v = operands(g)
    y = g.Softmax(SCORES[name](g, q, k)) @ v
    g.check_fenced(y)
    assert "attention" in g.kernels(y) or g.tensmith.kind == "portable"


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width"),
    [(1, 1, 1, 1), (1, 301, 64, 64), (67, 1, 8, 8), (49, 49, 32, 32), (131, 1031, 13, 7)],
)
def test_sizes(g, queries, keys, depth, width):
    q, k, v = operands(g, queries, keys, depth, width, heads=2, batch=1)
    g.check(g.Softmax(scores(g, q, k) * depth**-0.5) @ v)


@pytest.mark.parametrize("value", [-np.inf, LOWEST])
@pytest.mark.parametrize("guarded", [False, True])
def test_fully_masked_rows(g, value, guarded):
    """They give NaN, zero after PyTorch's guard, or the mean of the values if finite."""
    q, k, v = operands(g, keys=150)
    mask = g.array(2, 1, 19, 150, dtype=bool)
    mask[0, :, 3] = mask[1] = mask[0, :, 5, :140] = False
    weights = g.Softmax(scores(g, q, k) + additive(g, g.given(mask), value))
    g.check((g.Where(g.IsNaN(weights), 0.0, weights) if guarded else weights) @ v)


def test_the_op_gives_zero_for_a_fully_masked_row(g):
    mask = g.array(19, 37, dtype=bool)
    mask[7] = False
    g.check(g.Attention(*operands(g), g.given(mask)), reference=True)


def test_nan_in_a_query_stays_in_its_row(g):
    queries = g.array(1, 1, 19, 16)
    queries[0, 0, 4, 2] = np.nan
    _, k, v = operands(g, heads=1, batch=1)
    g.check(g.Softmax(scores(g, g.given(queries), k)) @ v, reference=True)


@pytest.mark.parametrize("length", [70, 300])
def test_long_causal_and_banded_masks(g, length):
    q, k, v = operands(g, length, length, heads=2, batch=1)
    distance = np.arange(length)[:, None] - np.arange(length)
    banded = g.Where(np.abs(distance) < 20, scores(g, q, k), -np.inf)
    g.check(g.Attention(q, k, v, is_causal=1), g.Softmax(banded) @ v)


@pytest.mark.parametrize("name", HIDDEN)
def test_keys_hidden_by_position(g, name):
    results = attend_but_to_hidden(g, name, depth=16)
    g.check_fenced(*results, queries=[1, 33, 300, 90, 5], keys=[1, 600, 300, 20, 0])


def test_dynamic_lengths(g):
    q, k, v = operands(g, "queries", "keys", batch="batch")
    bias = additive(g, padding_mask(g, "batch", 1, 1, "keys"), LOWEST)
    y = g.Softmax(scores(g, q, k) / 4.0 + bias) @ v
    g.check(y, batch=[1, 2, 1, 3, 2], queries=[1, 7, 1, 65, 0], keys=[1, 7, 200, 129, 3])


def test_every_size_dynamic(g):
    q, k, v = operands(g, "q", "k", "d", "w")
    sizes = {"q": [1, 40, 7, 0, 9], "k": [5, 1, 300, 2, 0], "d": [1, 9, 17, 3, 8]}
    g.check_fenced(g.Softmax(scores(g, q, k)) @ v + 1.0, w=[1, 33, 5, 2, 8], **sizes)


def test_causal_mask_made_from_the_length(g):
    q, k, v = operands(g, "n", "n")
    positions = g.Range(0, g.Squeeze(g.dim(q, 2), [0]), 1)
    visible = g.LessOrEqual(positions, g.Unsqueeze(positions, [1]))
    future = g.Trilu(g.Expand(-np.inf, g.shape(g.dim(q, 2), g.dim(q, 2))), 1)
    first, second = g.Where(visible, scores(g, q, k), LOWEST), scores(g, k, q) + future
    g.check(g.Softmax(first) @ v, g.Softmax(second) @ v, n=[1, 2, 33, 140])


@pytest.mark.parametrize("key_heads", [1, 2])
def test_grouped_heads_with_a_cache(g, key_heads):
    q = g.input(2, 6, "new", 16)
    cached = [
        g.Concat(g.input(2, key_heads, "past", 16), g.input(2, key_heads, "new", 16), axis=2)
        for _ in "kv"
    ]
    k, v = (
        g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, 6 // key_heads, 1, 1]), [2, 6, -1, 16])
        for x in cached
    )
    g.check(g.Softmax(scores(g, q, k)) @ v, *cached, past=[0, 5, 70], new=[5, 1, 3])


@pytest.mark.parametrize("shape", [(2, 21), ("batch", "length")], ids=str)
@pytest.mark.parametrize("heads_in_batch", [False, True])
def test_transformer_layer(g, shape, heads_in_batch):
    x = g.input(*shape, 48)
    projected = g.LayerNormalization(x, g.array(48), g.array(48)) @ g.weight(48, 144)
    q, k, v = (
        g.Transpose(g.Reshape(part, [0, 0, 4, 12]), perm=[0, 2, 1, 3])
        for part in g.Split(projected + g.weight(144), axis=2, num_outputs=3, outputs=3)
    )
    if heads_in_batch:
        q3, k3, v3 = (g.Reshape(t, g.shape(-1, g.dim(x, 1), 12)) for t in (q, k, v))
        y = g.Reshape(g.Softmax(q3 @ g.Transpose(k3, perm=[0, 2, 1]) * 0.3) @ v3, g.Shape(q))
    else:
        y = g.Softmax(scores(g, q, k) * 0.3) @ v
    y = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 48]) @ g.weight(48, 48) + x
    g.check(y, **({"batch": [1, 3], "length": [1, 35]} if "batch" in shape else {}))


def test_shifted_windows(g):
    x = g.input(1, 8, 8, 24)
    rolled = g.Concat(g.Slice(x, [2], [8], [1]), g.Slice(x, [0], [2], [1]), axis=1)
    windows = g.Transpose(g.Reshape(rolled, [1, 2, 4, 2, 4, 24]), perm=[0, 1, 3, 2, 4, 5])
    packed = g.Reshape(g.Reshape(windows, [4, 16, 24]) @ g.weight(24, 72), [4, 16, 3, 2, 12])
    q, k, v = (g.Gather(g.Transpose(packed, perm=[2, 0, 3, 1, 4]), n) for n in range(3))
    biased = g.Reshape(scores(g, q, k) + g.array(2, 16, 16), [1, 4, 2, 16, 16])
    g.check(g.Softmax(g.Reshape(biased + g.array(1, 4, 1, 16, 16), [4, 2, 16, 16])) @ v)


def test_f16_with_an_f32_softmax(g):
    g.dtype = np.float16
    q, k, v = operands(g)
    g.check(g.Cast(g.Softmax(to_float(g, scores(g, q, k) * 0.25)), to=code(np.float16)) @ v)


# From the scores and values to the results.
LOOK_ALIKES = {
    "weights are a result": lambda g, s, v: [w := g.Softmax(s), w @ v],
    "scores are a result": lambda g, s, v: [s, g.Softmax(s) @ v],
    "softmax over queries": lambda g, s, v: [g.Softmax(s, axis=2) @ v],
    "softmax over heads": lambda g, s, v: [g.Softmax(s, axis=1) @ v],
    "transposed weights": lambda g, s, v: [g.Transpose(g.Softmax(s), perm=[0, 1, 3, 2]) @ v],
    "masked after the softmax": lambda g, s, v: [(g.Softmax(s) * g.input(19, 19)) @ v],
    "another guard value": lambda g, s, v: [
        g.Where(g.IsNaN(w := g.Softmax(g.Where(np.tri(19, k=-1) > 0, s, -np.inf))), 1.0, w) @ v
    ],
    "a sink": lambda g, s, v: [
        g.Slice(g.Softmax(g.Concat(s, g.input(2, 3, 19, 1), axis=3)), [0], [19], [3]) @ v
    ],
    "one more in the sum": lambda g, s, v: [
        (e := g.Exp(s - g.ReduceMax(s, [3]))) / (g.ReduceSum(e, [3]) + 1.0) @ v
    ],
    "scores meet their transpose": lambda g, s, v: [
        g.Softmax(s + g.Transpose(s, perm=[0, 1, 3, 2])) @ v
    ],
    "values are weights": lambda g, s, v: [g.Softmax(s) @ g.weight(19, 5)],
    "values have more batches": lambda g, s, v: [g.Softmax(s) @ g.input(2, 1, 1, 19, 5)],
    "two sets of values": lambda g, s, v: [(w := g.Softmax(s)) @ v, w @ g.Tanh(v)],
}


@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_look_alike(g, name):
    q, k, v = operands(g, 19, 19)
    g.check(*LOOK_ALIKES[name](g, scores(g, q, k), v))


def all_padding(g, rows, columns):
    return g.Pad(g.input(rows, 0), [0, 3, 0, columns - 3], np.float32(0.5))


def copies_of_one(g, rows, columns):
    return g.Exp(g.Expand(g.input(1, 1), [rows, columns]))


@pytest.mark.parametrize("uniform", [all_padding, copies_of_one])
@pytest.mark.parametrize("which", ["q", "k", "v", "qv"])
def test_operands_that_turn_out_to_be_uniform(g, uniform, which):
    shapes = {"q": (64, 8), "k": (8, 21), "v": (21, 80)}
    q, k, v = (uniform(g, *s) if name in which else g.input(*s) for name, s in shapes.items())
    g.check(g.Softmax(q @ k + g.input(64, 21)) @ v)
