"""Seeded random graphs of the ops that fuse with each other.

Every op is continuous and keeps values near 1, so rounding cannot grow into a mismatch.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from tests.graphs import END, Value

SIZES = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 17, 24, 33, 67]
MAX_ELEMENTS = 100_000


@dataclass
class Tensor:
    value: Value
    shape: list[int]


class Generator:
    """Each `grow_` method makes a value from `x`, and returns it with its shape, or None."""

    def __init__(self, g, seed, dynamic):
        self.g, self.dynamic = g, dynamic
        self.random = g.random = np.random.default_rng(seed)
        self.symbols = {}
        shape = [MAX_ELEMENTS]
        while math.prod(shape) >= MAX_ELEMENTS:
            shape = [self.pick(SIZES) for _ in range(self.pick([2, 3, 4, 4]))]
        self.tensors = [self.input(shape)]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def axis(self, x):
        return self.pick(range(len(x.shape)))

    def input(self, shape):
        """When dynamic, the compiler learns some of the sizes only at the call."""
        declared = [
            f"n{size}" if self.dynamic and self.random.random() < 0.4 else size for size in shape
        ]
        self.symbols |= {name: [int(name[1:])] for name in declared if isinstance(name, str)}
        return Tensor(self.g.input(*declared), shape)

    def partner(self, shape):
        """An earlier value of this shape, a new input, or a constant."""
        earlier = [t.value for t in self.tensors if t.shape == shape]
        if earlier and self.random.random() < 0.7:
            return self.pick(earlier)
        return self.input(shape).value if self.pick([0, 1]) else self.g.array(*shape)

    def generate(self, steps):
        rules = [getattr(self, name) for name in dir(self) if name.startswith("grow_")]
        # A few rules at a time make longer chains of any one kind.
        rules = [self.grow_unary, self.grow_binary, *(self.pick(rules) for _ in range(8))]
        unused = {}
        while len(self.tensors) <= steps:
            x = self.tensors[-1] if self.random.random() < 0.75 else self.pick(self.tensors)
            if (grown := self.pick(rules)(x)) and math.prod(grown[1]) <= MAX_ELEMENTS:
                self.tensors.append(Tensor(*grown))
                if self.random.random() < 0.9:
                    unused.pop(x.value.name, None)
                unused[grown[0].name] = grown[0]
        return list(unused.values())

    def grow_unary(self, x):
        op = self.pick(["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Erf", "Cos", "HardSwish"])
        return getattr(self.g, op)(x.value), x.shape

    def grow_binary(self, x):
        shape = x.shape
        if self.pick([0, 1]):
            shape = [self.pick([1, size]) for size in shape][self.axis(x) :]
        op = getattr(self.g, self.pick(["Add", "Sub", "Mul", "Max"]))
        return op(*[x.value, self.partner(shape)][:: self.pick([1, -1])]), x.shape

    def grow_select(self, x):
        mask = self.g.input(*(self.pick([1, size]) for size in x.shape), dtype=bool)
        return self.g.Where(mask, x.value, self.partner(x.shape)), x.shape

    def grow_expand(self, x):
        axis, size = self.axis(x), self.pick([1, 2, 3, 17])
        shape = [*x.shape[:axis], size, *x.shape[axis:]]
        target = [size if n == axis else 1 for n in range(len(shape))]
        y = self.g.Expand(self.g.Unsqueeze(x.value, [axis]), target)
        return (y, shape) if len(shape) <= 5 else None

    def grow_transpose(self, x):
        order = self.random.permutation(len(x.shape)).tolist()
        return self.g.Transpose(x.value, perm=order), [x.shape[axis] for axis in order]

    def grow_reshape(self, x):
        start = self.axis(x)
        end = self.pick(range(start, len(x.shape))) + 1
        count = math.prod(x.shape[start:end])
        factor = self.pick([n for n in range(1, 40) if count % n == 0])
        middle = self.pick([[count], [factor, count // factor], [count // factor, factor]])
        shape = x.shape[:start] + middle + x.shape[end:]
        target = [0] * start + middle[:-1] + [-1] + x.shape[end:]
        return (self.g.Reshape(x.value, target), shape) if len(shape) <= 5 else None

    def grow_slice(self, x):
        axis, step = self.axis(x), self.pick([1, 1, 2, 3, -1, -2])
        size = x.shape[axis]
        start = self.pick(range((size + 1) // 2)) if step > 0 else -1
        end = END if step > 0 else -END
        count = len(range(size)[start::step])
        return self.g.Slice(x.value, [start], [end], [axis], [step]), resized(x, axis, count)

    def grow_split(self, x):
        axis = self.axis(x)
        if x.shape[axis] % 2:
            return None
        first, second = self.g.Split(x.value, axis=axis, num_outputs=2, outputs=2)
        if self.pick([0, 1]):
            return self.g.Concat(self.g.Neg(second), first, axis=axis), x.shape
        return first * self.g.Sigmoid(second), resized(x, axis, x.shape[axis] // 2)

    def grow_pad(self, x):
        axis, amounts = self.axis(x), [self.pick([0, 1, 3]) for _ in range(2)]
        mode = self.pick(["constant", "constant", "edge", *["reflect"] * (x.shape[axis] > 3)])
        y = self.g.Pad(x.value, amounts, self.pick([0.0, 0.5]), [axis], mode=mode)
        return y, resized(x, axis, x.shape[axis] + sum(amounts))

    def grow_concatenate(self, x):
        axis = self.axis(x)
        size = self.pick([x.shape[axis], self.pick(SIZES)])
        pieces = [x.value, self.partner(resized(x, axis, size))][:: self.pick([1, -1])]
        return self.g.Concat(*pieces, axis=axis), resized(x, axis, x.shape[axis] + size)

    def grow_tile(self, x):
        axis = self.axis(x)
        repeats = [1 + (n == axis) for n in range(len(x.shape))]
        return self.g.Tile(x.value, repeats), resized(x, axis, 2 * x.shape[axis])

    def grow_gather(self, x):
        axis, count = self.axis(x), self.pick(SIZES)
        indices = self.g.indices(count, high=x.shape[axis])
        return self.g.Gather(x.value, indices, axis=axis), resized(x, axis, count)

    def grow_reduce(self, x):
        axis = self.axis(x)
        y = self.pick([self.g.ReduceMean, self.g.ReduceMax])(x.value, [axis])
        return (x.value + y, x.shape) if self.pick([0, 1]) else (y, resized(x, axis, 1))

    def grow_reduce_away(self, x):
        axes = sorted({self.axis(x), self.axis(x)})
        shape = [size for n, size in enumerate(x.shape) if n not in axes]
        op = self.pick([self.g.ReduceMean, self.g.ReduceMin])
        return (op(x.value, axes, keepdims=0), shape) if shape else None

    def grow_running_sum(self, x):
        axis = self.axis(x)
        return self.g.CumSum(x.value, axis, reverse=self.pick([0, 1])) / float(
            x.shape[axis]
        ), x.shape

    def grow_scatter(self, x):
        rows = self.random.permutation(x.shape[0])[: self.pick([1, 3, 17]), None]
        updates = self.partner(resized(x, 0, len(rows)))
        return self.g.ScatterND(x.value, self.g.given(rows), updates), x.shape

    def grow_branch(self, x):
        other = self.partner(x.shape)
        then_branch, else_branch = (
            self.g.subgraph(lambda: [self.g.Tanh(x.value) - other]),
            self.g.subgraph(lambda: [self.pick([x.value, other])]),
        )
        condition = self.g.input(dtype=bool)
        return self.g.If(condition, then_branch=then_branch, else_branch=else_branch), x.shape

    def grow_loop(self, x):
        other, axis = self.partner(x.shape), self.axis(x)

        def step(_, go, state):
            moved = self.pick([state, self.g.Slice(state, [-1], [-END], [axis], [-1])])
            moved = self.pick([moved, self.g.Softmax(moved), moved - self.g.ReduceMax(moved, [-1])])
            return [go, (self.g.Tanh(moved) + other) * 0.5]

        body = self.g.subgraph(
            step, (np.int64, []), (bool, []), (np.float32, [None] * len(x.shape))
        )
        return self.g.Loop(self.g.given(self.pick([0, 1, 3])), None, x.value, body=body), x.shape

    def grow_softmax(self, x):
        return self.g.Softmax(x.value, axis=self.pick([-1, self.axis(x)])), x.shape

    def grow_layer_norm(self, x):
        scale, bias = (self.g.array(x.shape[-1]) for _ in range(2))
        return self.g.LayerNormalization(x.value, scale, bias, epsilon=0.1), x.shape

    def grow_matmul(self, x):
        if len(x.shape) < 2:
            return None
        depth, columns = x.shape[-1], self.pick(SIZES)
        other = self.partner([*self.pick([[], x.shape[:-2]]), depth, columns])
        return x.value @ other * depth**-0.5, [*x.shape[:-1], columns]

    def grow_attention(self, x):
        rank = len(x.shape)
        if rank < 2:
            return None
        *batch, queries, depth = x.shape
        keys, width = self.pick([queries, self.pick(SIZES)]), self.pick([depth, self.pick(SIZES)])
        k = self.g.Transpose(
            self.partner([*batch, keys, depth]), perm=[*range(rank - 2), rank - 1, rank - 2]
        )
        scores = self.g.Tanh(x.value) @ k * depth**-0.5
        scores = self.pick(
            [
                scores,
                scores + self.partner([keys]),
                self.g.Where(np.tri(queries, keys, dtype=bool), scores, -np.inf),
            ]
        )
        return self.g.Softmax(scores) @ self.partner([*batch, keys, width]), [
            *batch,
            queries,
            width,
        ]

    def grow_resize(self, x):
        if len(x.shape) != 4:
            return None
        y = self.g.Resize(
            x.value, None, [1.0, 1.0, 2.0, 2.0], mode=self.pick(["nearest", "linear"])
        )
        return y, [*x.shape[:2], *(2 * size for size in x.shape[2:])]

    def window(self, x):
        """Attributes that keep a window inside the padded image, and the image's new size."""
        kernel = [self.pick([1, 3, 3, 5]) for _ in x.shape[2:]]
        strides = [self.pick([1, 1, 2]) for _ in kernel]
        sizes = [-(-size // stride) for size, stride in zip(x.shape[2:], strides, strict=True)]
        pads = [size // 2 for size in kernel] * 2
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}, sizes

    def grow_convolution(self, x):
        if len(x.shape) < 3:
            return None
        window, sizes = self.window(x)
        groups = self.pick([1, 1, x.shape[1], 2 - x.shape[1] % 2])
        channels = groups if groups == x.shape[1] > 1 else groups * self.pick(SIZES)
        weights = self.g.weight(channels, x.shape[1] // groups, *window["kernel_shape"])
        y = self.g.Conv(x.value, weights, self.g.array(channels), group=groups, **window)
        return y, [x.shape[0], channels, *sizes]

    def grow_3x3_convolution(self, x):
        """Wide enough for Winograd's."""
        if len(x.shape) != 4:
            return None
        channels, dilation = self.pick([24, 33, 64]), self.pick([1, 1, 2, 3])
        weights = self.g.weight(channels, x.shape[1], 3, 3)
        y = self.g.Conv(x.value, weights, dilations=[dilation] * 2, pads=[dilation] * 4)
        return y, resized(x, 1, channels)

    def grow_transposed_convolution(self, x):
        if len(x.shape) < 3:
            return None
        taps, channels = [self.pick([2, 3]) for _ in x.shape[2:]], self.pick(SIZES)
        weights = self.g.array(x.shape[1], channels, *taps) * x.shape[1] ** -0.5
        y = self.g.ConvTranspose(x.value, weights, strides=[2] * len(taps))
        sizes = [2 * size - 2 + count for size, count in zip(x.shape[2:], taps, strict=True)]
        return y, [x.shape[0], channels, *sizes]

    def grow_pool(self, x):
        if len(x.shape) < 3:
            return None
        window, sizes = self.window(x)
        y = self.pick([self.g.MaxPool, self.g.AveragePool])(x.value, **window)
        return y, x.shape[:2] + sizes


def resized(x, axis, size):
    return [size if n == axis else old for n, old in enumerate(x.shape)]


SEEDS = [*range(40), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(40, 1000))]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(g, tensmith, levels, seed):
    generator = Generator(g, seed, dynamic=seed % 2 == 0)
    if levels and not tensmith.target:
        tensmith.target = levels[seed % len(levels)]
    # The offset keeps a result that cancels to nothing from being judged on its rounding alone.
    results = [value + 0.25 for value in generator.generate(steps=14)]
    g.check_fenced(*results, tolerance=2e-4, **generator.symbols)
