"""Graphs that together reach every kind of kernel. Each has a symbolic size, `n`."""


def products(g):
    x = g.input("n", 1500)
    return x @ g.weight(1500, 301), g.input(2, 40000) @ g.input(40000, 3), g.Transpose(x) @ x


def convolutions(g):
    x = g.Conv(g.input(1, 64, 41, "n"), g.weight(72, 64, 3, 3), pads=[1] * 4)
    y = g.Conv(g.Relu(x), g.weight(72, 1, 5, 5), group=72, strides=[2, 2], pads=[2] * 4)
    pooled = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    return g.Conv(y + pooled, g.weight(50, 72, 3, 2)), g.GlobalAveragePool(x)


def attention(g):
    k, v = g.input(1, 3, 700, 40), g.input(1, 3, 700, 40)
    causal = g.Attention(*(g.input(2, 1, 301, 13) for _ in "qkv"), is_causal=1)
    return [causal, *(g.Attention(g.input(1, 3, queries, 40), k, v) for queries in (1, 19, "n"))]


def reductions(g):
    x = g.input("n", 20011)
    return g.ReduceSum(x), g.ReduceSum(x, [0]), g.Softmax(x), g.CumSum(x, 1), g.ArgMax(x, axis=1)


def movement(g):
    x = g.input("n", 3001)
    rows = g.ScatterND(x, g.given([[7], [0], [-4]]), g.input(3, 3001))
    return (
        g.Tanh(g.Transpose(rows)),
        g.Gather(x, g.indices(999, high=3001), axis=1),
        *g.TopK(x, [9], outputs=2),
    )
