"""JAX programs with seeded inputs. Each function in `PROGRAMS` gives one, then its arguments."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.models.inputs import Array

# An array as JAX traces it, or a list or tuple of such.
Tree = Any
Program = tuple[Callable[..., Tree], *tuple[Tree, ...]]


def weights(*shapes: tuple[int, ...]) -> list[Array]:
    generator = np.random.default_rng(0)
    return [
        (generator.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)
        for shape in shapes
    ]


def data(*shape: int) -> Array:
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


def classify(parameters: Tree, x: Tree) -> Tree:
    *filters, head = parameters
    for number, kernel in enumerate(filters):
        strides = (2, 2) if number == 1 else (1, 1)
        layout = ("NHWC", "HWIO", "NHWC")
        x = jax.nn.relu(lax.conv_general_dilated(x, kernel, strides, "SAME", None, None, layout))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return jax.nn.log_softmax(x.mean((1, 2)) @ head)


def classifier() -> list[Array]:
    return weights((3, 3, 3, 32), (3, 3, 32, 64), (3, 3, 64, 128), (128, 10))


def cnn() -> Program:
    return classify, classifier(), data(8, 64, 64, 3)


def block(parameters: Tree, x: Tree) -> Tree:
    def normalize(x: Tree) -> Tree:
        return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    query, key, value, out, up, down = parameters
    q, k, v = [(normalize(x) @ w).reshape(*x.shape[:2], 8, 32) for w in (query, key, value)]
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(32)
    scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -jnp.inf)
    x += jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape) @ out
    return x + jax.nn.gelu(normalize(x) @ up) @ down


def transformer() -> Program:
    return block, weights(*[(256, 256)] * 4, (256, 1024), (1024, 256)), data(4, 128, 256)


def training_step() -> Program:
    def loss(parameters: Tree, x: Tree, labels: Tree) -> Tree:
        return -jnp.take_along_axis(classify(parameters, x), labels[:, None], 1).mean()

    def adam(parameters: Tree, means: Tree, squares: Tree, step: Tree, *batch: Tree) -> Tree:
        value, gradients = jax.value_and_grad(loss)(parameters, *batch)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, gradients, strict=True)]
        rate = 1e-3 * jnp.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        moved = zip(parameters, means, squares, strict=True)
        return value, [p - rate * m / (jnp.sqrt(s) + 1e-8) for p, m, s in moved], means, squares

    start = classifier()
    moments = [p / 10 for p in start], [p * p + 1e-3 for p in start]
    return adam, start, *moments, np.float32(3), data(8, 32, 32, 3), np.arange(8, dtype=np.int32)


def sampling() -> Program:
    def sample(parameters: Tree, seed: Tree) -> Tree:
        embedding, recurrent, head = parameters

        def step(carry: Tree, key: Tree) -> Tree:
            state, tokens = carry
            state = jnp.tanh(embedding[tokens] + state @ recurrent)
            tokens = jax.random.categorical(key, 8 * state @ head)
            return (state, tokens), tokens

        first, rest = jax.random.split(jax.random.key(seed))
        start = jax.random.normal(first, (4, 256)), jnp.zeros(4, jnp.int32)
        return lax.scan(step, start, jax.random.split(rest, 32))

    return sample, weights((1000, 256), (256, 256), (256, 1000)), np.uint32(7)


PROGRAMS = {
    "cnn": cnn,
    "transformer": transformer,
    "training-step": training_step,
    "sampling": sampling,
    "symbolic-batch": transformer,
}


class Exported:
    """A program as `jax.export` gives it, with its inputs and XLA's results."""

    def __init__(self, program: Program, symbolic_batch: bool = False) -> None:
        function, *arguments = program
        self.inputs: list[Array] = [np.asarray(leaf) for leaf in jax.tree.leaves(arguments)]
        self._function, self._arguments = function, arguments
        if symbolic_batch:
            arguments = jax.export.symbolic_args_specs(arguments, ["...", "batch, ..."])
        self.export = jax.export.export(jax.jit(function))(*arguments)

    def expected(self) -> list[Array]:
        results = jax.jit(self._function)(*self._arguments)
        return [np.asarray(result) for result in jax.tree.leaves(results)]


def export(name: str) -> Exported:
    return Exported(PROGRAMS[name](), symbolic_batch=name == "symbolic-batch")
