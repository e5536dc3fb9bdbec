"""ONNX Runtime's attention ops, against ONNX Runtime."""

import numpy as np
import pytest

from tests.graphs import assert_close

HEADS, DEPTH = 4, 16
WIDTH = HEADS * DEPTH


def bits(g, *shape):
    """A mask that always keeps the first key."""

    def fill(sizes):
        mask = g.random.random(sizes) < 0.6
        mask[..., 0] = True
        return mask

    return g.input(*shape, dtype=np.int32, fill=fill)


def masks(g, keys):
    """Each form of padding mask, for 2 sequences of 5 queries."""
    ends, bounds = ([keys, 2], [keys - 1, 4, 0, 2])
    return [g.given(v, dtype=np.int32) for v in (ends, bounds)] + [
        bits(g, 2, keys),
        bits(g, 2, 5, keys),
    ]


def angles(g, positions, pairs):
    turns = g.random.uniform(0, 7, (positions, pairs))
    return np.cos(turns).astype(g.dtype), np.sin(turns).astype(g.dtype)


def test_attention_with_each_mask(g):
    operands = [g.input(2, 5, 24), g.weight(24, 3 * WIDTH), g.array(3 * WIDTH)]
    results = [g.ms("Attention", *operands, mask, num_heads=HEADS) for mask in masks(g, 5)]
    mild = g.ms("Attention", *operands, bits(g, 2, 5), num_heads=HEADS, mask_filter_value=-1.5)
    g.check(*results, mild)


def test_attention_with_narrower_values_and_a_bias(g):
    operands = [g.input("batch", "n", 24), g.weight(24, 72), g.array(72), None, None]
    bias = g.input(1, HEADS, "n", "n")
    sizes = [32, 32, 8]
    result = g.ms("Attention", *operands, bias, num_heads=HEADS, qkv_hidden_sizes=sizes, scale=0.2)
    g.check(result, batch=[1, 3], n=[7, 1])


def test_causal_attention_with_a_past(g):
    operands = [g.input(2, "n", 24), g.weight(24, 3 * WIDTH), g.array(3 * WIDTH)]
    operands += [bits(g, 2, "total"), g.input(2, 2, HEADS, "past", DEPTH)]
    results = g.ms("Attention", *operands, num_heads=HEADS, unidirectional=1, outputs=2)
    g.check(*results, n=[5, 1, 3], past=[0, 5, 6], total=[5, 6, 9])


@pytest.mark.parametrize("columns", [(), (3 * WIDTH,)], ids=["one_scale", "per_column"])
def test_q_attention(g, columns):
    weights = g.random.integers(-60, 60, (24, 3 * WIDTH), np.int8)
    scale = g.random.uniform(0.002, 0.004, columns).astype(np.float32)
    operands = [g.input(2, 5, 24, dtype=np.uint8), weights, g.array(3 * WIDTH), 0.02, scale]
    operands += [bits(g, 2, 8), np.uint8(120), np.zeros(columns, np.int8)]
    past = g.input(2, 2, HEADS, 3, DEPTH)
    g.check(*g.ms("QAttention", *operands, past, num_heads=HEADS, unidirectional=1, outputs=2))


def test_cross_attention_with_each_mask(g):
    operands = [g.input(2, 5, WIDTH), g.input(2, 7, WIDTH), g.input(2, 7, 32)]
    operands.append(g.array(2 * WIDTH + 32))
    ends, _, *raw = masks(g, 7)
    g.check(*(g.ms("MultiHeadAttention", *operands, m, num_heads=HEADS) for m in [ends, *raw]))


def test_causal_cross_attention(g):
    operands = [g.input(2, "n", WIDTH), g.input(2, "m", WIDTH), g.input(2, "m", WIDTH)]
    result = g.ms("MultiHeadAttention", *operands, num_heads=HEADS, unidirectional=1)
    g.check(result, n=[5, 1], m=[5, 4])
    inputs = [f"--input=2x{count}x{WIDTH}xf32" for count in (3, 7, 7)]
    error = g.tensmith("run", g.model_file(result), *inputs, status=1).stderr
    assert "cannot align 3 queries with 7 new keys" in error


def test_keys_that_come_split_get_no_bias(g):
    keys, values = (g.input(2, HEADS, 7, DEPTH) for _ in range(2))
    operands = [g.input(2, 3, WIDTH), keys, values, g.array(3 * WIDTH)]
    g.check(g.ms("MultiHeadAttention", *operands, num_heads=HEADS))


def test_multi_head_attention_with_a_past(g):
    operands = [*(g.input(2, "n", WIDTH) for _ in range(3)), g.array(3 * WIDTH), None]
    operands += [g.input(2, 1, "n", "total")]
    operands += [g.input(2, HEADS, "past", DEPTH) for _ in range(2)]
    results = g.ms("MultiHeadAttention", *operands, num_heads=HEADS, unidirectional=1, outputs=3)
    g.check(*results, n=[5, 1, 3], past=[0, 5, 6], total=[5, 6, 9])


def test_packed_operands_equal_separate_ones(g):
    """ONNX Runtime has these forms only on GPUs."""
    packed, bias = g.input(2, 5, HEADS, 3, DEPTH), g.array(3 * WIDTH)
    q, k, v = (g.Reshape(g.Gather(packed, n, axis=3), [2, 5, WIDTH]) for n in range(3))
    feeds = g.feeds()
    separate = g.ms("MultiHeadAttention", q, k, v, bias, num_heads=HEADS)
    expected = g.oracle(g.model(separate), feeds)
    results = [
        g.ms("MultiHeadAttention", *operands, bias, num_heads=HEADS)
        for operands in ([packed, None, None], [q, g.Gather(packed, [1, 2], axis=3), None])
    ]
    assert_close(g.tensmith.run(g.model(*results), feeds), expected * 2)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(g, interleaved):
    flat, split = g.input(2, "n", WIDTH), g.input(2, HEADS, "n", DEPTH)
    positions, whole, part = g.indices(2, "n", high=20), angles(g, 20, 8), angles(g, 20, 3)

    def rotate(*operands, **attributes):
        return g.ms("RotaryEmbedding", *operands, interleaved=interleaved, **attributes)

    results = [
        rotate(flat, positions, *whole),
        rotate(split, g.indices(1, high=10), *whole),
        rotate(flat, positions, *part, num_heads=HEADS, rotary_embedding_dim=6),
    ]
    g.check(*results, n=[1, 7])


def grouped(g, lengths, totals, *more, packed=False, past=True, **attributes):
    """GroupQueryAttention on "n" tokens, with each sequence's length for each call in turn."""
    batch = len(lengths[0])
    widths = [2 * WIDTH, None, None] if packed else [WIDTH, WIDTH // 2, WIDTH // 2]
    operands = [width and g.input(batch, "n", width) for width in widths]
    operands += [g.input(batch, 2, "past", DEPTH) if past else None for _ in range(2)]
    operands += [g.given(*(np.array(lengths) - 1), dtype=np.int32)]
    operands += [g.given(*totals, dtype=np.int32), *more]
    attributes |= {"num_heads": HEADS, "kv_num_heads": 2, "outputs": 3}
    return g.ms("GroupQueryAttention", *operands, **attributes)


def check_generation(g, *more, **attributes):
    """A prompt, a token, several more, and a token in a cache that was made at its full size."""
    results = grouped(g, [[6], [7], [10], [5]], [6, 7, 10, 5], *more, **attributes)
    g.check(*results, n=[6, 1, 3, 1], past=[0, 6, 7, 12], total=[6, 7, 10, 5])


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"packed": True, "scale": 0.4, "softcap": 1.5},
        {"local_window_size": 3},
        {"smooth_softmax": 1},
        {"causal": 0},
    ],
    ids=lambda attributes: "-".join(attributes),
)
def test_group_query_attention(g, attributes):
    check_generation(g, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_group_query_attention_rotates(g, dtype):
    g.dtype = dtype
    check_generation(g, *angles(g, 16, 8), do_rotary=1, rotary_interleaved=int(dtype == np.float16))


def test_group_query_attention_with_positions_bias_and_sinks(g):
    more = [*angles(g, 16, 8), g.indices(1, "n", high=16), g.input(1, HEADS, "n", "total")]
    check_generation(g, *more, g.array(HEADS), do_rotary=1, softcap=2.0)


def test_sequences_of_different_lengths(g):
    results = grouped(g, [[9, 3, 6]], [9], *angles(g, 16, 8), do_rotary=1, local_window_size=4)
    g.check(*results, n=[1], past=[8])


def test_positions_of_a_batch_of_prompts(g):
    more = [*angles(g, 16, 8), g.indices(2, "n", high=10)]
    g.check(*grouped(g, [[4, 4]], [4], *more, past=False, do_rotary=1), n=[4])


def test_padded_prompt(g):
    results = grouped(g, [[8, 2]], [8], past=False, local_window_size=2)
    model, feeds = g.model(results[0]), g.feeds(n=8)
    (actual,), (expected,) = g.tensmith.run(model, feeds), g.oracle(model, feeds)
    assert_close([actual[0], actual[1, :2]], [expected[0], expected[1, :2]])
    assert np.isfinite(actual).all()


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"sliding_window_cache": 1}, "sliding_window_cache is not supported"),
        ({"k_quant_type": "PER_TENSOR"}, 'k_quant_type "PER_TENSOR" is not supported'),
    ],
)
def test_other_caches_are_refused(g, attributes, message):
    assert message in g.refusal(*grouped(g, [[3]], [3], **attributes))
