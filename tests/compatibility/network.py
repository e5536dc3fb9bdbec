"""A small model that needs much of the runtime: a symbol, a loop, a branch and a size from data."""

import numpy as np


def build_network(g):
    x = g.input("n", 8)
    hidden, mixer = g.Tanh(x @ g.weight(8, 16) + g.array(16)), g.weight(16, 16)
    step = g.subgraph(
        lambda _, going, state: [going, g.Softmax(state @ mixer) + state],
        (np.int64, []),
        (bool, []),
        (np.float32, ["n", 16]),
    )
    state = g.Loop(g.Squeeze(g.dim(x, 0)), np.bool(True), hidden, body=step)
    chosen = g.If(
        g.Greater(g.ReduceSum(x, keepdims=0), 0.0),
        then_branch=g.subgraph(lambda: [g.LayerNormalization(state, g.array(16))]),
        else_branch=g.subgraph(lambda: [g.Neg(state)]),
    )
    is_kept = g.Greater(g.ReduceMax(x, [1], keepdims=0), 0.0)
    return g.model(g.Compress(g.CumSum(chosen, 1), is_kept, axis=0))
