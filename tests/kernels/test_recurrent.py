"""Recurrent layers: small kernels in a loop, over state that is updated in place."""

import numpy as np
import pytest

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(g, op, x, features, hidden, *rest, direction="forward", **attributes):
    count, rows = 1 + (direction == "bidirectional"), GATES[op] * hidden
    weights = [g.array(count, rows, depth) * depth**-0.5 for depth in (features, hidden)]
    return getattr(g, op)(
        *(x, *weights, g.array(count, 2 * rows) * 0.1, *rest),
        outputs=3 if op == "LSTM" else 2,
        hidden_size=hidden,
        direction=direction,
        **attributes,
    )


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
def test_layer(g, op, direction):
    g.check(*layer(g, op, g.input(9, 3, 11), 11, 21, direction=direction))


def test_gru_as_pytorch_has_it(g):
    state = g.input(1, 2, 16)
    g.check(*layer(g, "GRU", g.input(5, 2, 7), 7, 16, None, state, linear_before_reset=1))


def test_ragged_batch_with_peepholes(g):
    lengths, states = g.given([6, 1, 4], dtype=np.int32), [g.input(2, 3, 10) for _ in range(2)]
    rest = lengths, *states, g.array(2, 30)
    g.check(*layer(g, "LSTM", g.input(6, 3, 5), 5, 10, *rest, direction="bidirectional"))


def test_stacked_layers_of_any_length(g):
    first, *_ = layer(g, "LSTM", g.input("time", "batch", 12), 12, 32, direction="bidirectional")
    joined = g.Reshape(g.Transpose(first, perm=[0, 2, 1, 3]), [0, 0, 64])
    second, hidden, cell = layer(g, "LSTM", joined, 64, 17)
    g.check(second @ g.weight(17, 5), hidden, cell, time=[1, 2, 40], batch=[1, 7, 2])
