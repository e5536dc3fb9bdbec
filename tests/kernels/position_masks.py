"""Attention whose mask is computed from positions, and may let a kernel skip keys."""

import numpy as np

# Of a query's position less a key's.
HIDDEN = {
    "future": lambda g, distance: g.Less(distance, 0),
    "past": lambda g, distance: g.Not(g.LessOrEqual(distance, 3)),
    "window": lambda g, distance: g.Or(g.Less(distance, 0), g.GreaterOrEqual(distance, 70)),
    "stripe": lambda g, distance: g.And(g.Greater(distance, 5), g.Less(distance, 90)),
    "diagonal": lambda g, distance: g.Equal(distance, 0),
}


def attend_but_to_hidden(g, name, depth):
    """The queries are the last of the keys. With too many of them, the first see nothing."""
    q, k, v = (g.input(1, 2, length, depth) for length in ("queries", "keys", "keys"))
    queries, keys = (g.Squeeze(g.dim(x, 2), [0]) for x in (q, k))
    distance = g.Unsqueeze(g.Range(0, queries, 1) + (keys - queries), [1]) - g.Range(0, keys, 1)
    hidden = HIDDEN[name](g, distance)
    # Two readers keep fusion from moving the mask.
    products = (q @ g.Transpose(x, perm=[0, 1, 3, 2]) * (1 / depth) for x in (k, v))
    return [g.Softmax(g.Where(hidden, -np.inf, scores)) @ v for scores in products]
