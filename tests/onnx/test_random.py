"""The random ops: their distributions, and which draws may repeat."""

import math

import numpy as np
from tensmith import compile

from tests.graphs import code

COUNT = 20_000


def load(g, *results):
    return compile(g.model(*results).SerializeToString(), cache=None)


def assert_follows(samples, cdf):
    """Kolmogorov and Smirnov's test, at a level of one in a thousand."""
    shares = np.array([cdf(x) for x in np.sort(samples.ravel().astype(float))])
    assert np.abs(shares - np.arange(samples.size) / samples.size).max() < 1.95 / samples.size**0.5


def assert_share(hits, share):
    assert abs(hits.mean() - share) <= 4 * math.sqrt(share * (1 - share) / hits.size)


def test_distributions(g):
    x = g.input("n")
    uniform, normal, flips, classes = load(
        g,
        g.RandomUniform(shape=[2, COUNT], low=-1.0, high=3.0),
        g.RandomNormalLike(x, mean=5.0, scale=2.0, dtype=code(np.float64)),
        g.Bernoulli(x),
        g.Multinomial([[0.0, -np.inf, math.log(3), -np.inf]], sample_size=COUNT),
    )(np.full(COUNT, 0.3, np.float32))
    assert_follows(uniform, lambda u: (u + 1) / 4)
    assert_follows(normal, lambda z: (1 + math.erf((z - 5) / 8**0.5)) / 2)
    assert (normal.dtype, classes.dtype) == (np.float64, np.int32)
    assert (set(flips), set(classes[0])) == ({0, 1}, {0, 2})
    assert_share(flips == 1, 0.3)
    assert_share(classes == 2, 0.75)


def test_dropout_while_training(g):
    model = load(g, *g.Dropout(g.input(COUNT), 0.75, g.input(dtype=bool), seed=3, outputs=2))
    x = g.array(COUNT)
    y, mask = model(x, True)
    assert_share(mask, 0.25)
    np.testing.assert_array_equal(y, x * mask * 4)
    np.testing.assert_array_equal(model(x, False)[0], x)


def test_every_node_step_and_call_draws_anew(g):
    def noise():
        return g.RandomUniform(shape=[8], dtype=code(np.float64))

    def repeat(body):
        graph = g.subgraph(lambda _, go: [go, body()], (np.int64, []), (bool, []))
        return g.Loop(3, None, body=graph)

    model = load(g, noise(), noise(), repeat(lambda: repeat(noise)))
    numbers = np.concatenate([result.ravel() for _ in range(3) for result in model()])
    assert len(set(numbers)) == numbers.size == 3 * 11 * 8


def test_a_seed_fixes_the_numbers_of_each_call(g):
    model = load(g, *(g.RandomNormal(shape=[8], seed=seed) for seed in (1.0, 1.0, 2.0)))
    (first, same, other), (second, *_) = model(), model()
    assert first.tolist() == same.tolist() == model.new_context()()[0].tolist()
    assert not set(first) & {*other, *second}
