"""JAX programs with seeded inputs. Each function gives a program and its arguments."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def weights(*shapes):
    generator = np.random.default_rng(0)
    return [
        (generator.standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32)
        for shape in shapes
    ]


def data(*shape):
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


def classify(parameters, x):
    *filters, head = parameters
    for number, kernel in enumerate(filters):
        strides = (2, 2) if number == 1 else (1, 1)
        layout = ("NHWC", "HWIO", "NHWC")
        x = jax.nn.relu(lax.conv_general_dilated(x, kernel, strides, "SAME", None, None, layout))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return jax.nn.log_softmax(x.mean((1, 2)) @ head)


def classifier():
    return weights((3, 3, 3, 32), (3, 3, 32, 64), (3, 3, 64, 128), (128, 10))


def cnn():
    return classify, classifier(), data(8, 64, 64, 3)


def block(parameters, x):
    def normalize(x):
        return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)

    query, key, value, out, up, down = parameters
    q, k, v = [(normalize(x) @ w).reshape(*x.shape[:2], 8, 32) for w in (query, key, value)]
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / np.sqrt(32)
    scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, -jnp.inf)
    x += jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape) @ out
    return x + jax.nn.gelu(normalize(x) @ up) @ down


def transformer():
    return block, weights(*[(256, 256)] * 4, (256, 1024), (1024, 256)), data(4, 128, 256)


symbolic_batch = transformer


def training_step():
    def loss(parameters, x, labels):
        return -jnp.take_along_axis(classify(parameters, x), labels[:, None], 1).mean()

    def adam(parameters, means, squares, step, x, labels):
        value, gradients = jax.value_and_grad(loss)(parameters, x, labels)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
        squares = [0.999 * s + 0.001 * g * g for s, g in zip(squares, gradients, strict=True)]
        rate = 1e-3 * jnp.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        moved = zip(parameters, means, squares, strict=True)
        return value, [p - rate * m / (jnp.sqrt(s) + 1e-8) for p, m, s in moved], means, squares

    start = classifier()
    moments = [p / 10 for p in start], [p * p + 1e-3 for p in start]
    return adam, start, *moments, np.float32(3), data(8, 32, 32, 3), np.arange(8, dtype=np.int32)


def sampling():
    def sample(parameters, seed):
        embedding, recurrent, head = parameters

        def step(carry, key):
            state, tokens = carry
            state = jnp.tanh(embedding[tokens] + state @ recurrent)
            tokens = jax.random.categorical(key, 8 * state @ head)
            return (state, tokens), tokens

        first, rest = jax.random.split(jax.random.key(seed))
        start = jax.random.normal(first, (4, 256)), jnp.zeros(4, jnp.int32)
        return lax.scan(step, start, jax.random.split(rest, 32))

    return sample, weights((1000, 256), (256, 256), (256, 1000)), np.uint32(7)


def odds_and_ends():
    def compute(x, state):
        algorithms = [lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX]
        bits = [
            lax.rng_bit_generator(state, shape, dtype, algorithm)
            for algorithm in algorithms
            for shape, dtype in [((3, 5), np.uint32), ((3, 4, 2), np.uint16), ((7,), np.uint8)]
        ]
        halved = lax.while_loop(lambda y: y.max() > 0.01, lambda y: y / 2, x)
        chosen = lax.switch(x.argmax() % 3, [jnp.sin, jax.scipy.special.erf, jnp.cumsum(x, 0).__mul__], x)
        sorts = jnp.argsort(x), lax.top_k(x, 3), lax.approx_max_k(x, 2)
        special = lax.lgamma(x), lax.digamma(abs(x)), lax.zeta(2 + abs(x), 1 + abs(x))
        scattered = x.at[jnp.array([1, 1, 9]), 2:4].add(1.0)
        return bits, halved, chosen, sorts, special, scattered, abs(jnp.fft.rfft2(x))

    return compute, data(6, 10), np.uint32([1, 2, 3, 4])


def export(name):
    """Returns the exported program, its inputs in order, and XLA's results."""
    function, *arguments = globals()[name]()
    compiled = jax.jit(function)
    shapes = arguments
    if name == "symbolic_batch":
        shapes = jax.export.symbolic_args_specs(arguments, ["...", "batch, ..."])
    expected = [np.asarray(result) for result in jax.tree.leaves(compiled(*arguments))]
    return jax.export.export(compiled)(*shapes), jax.tree.leaves(arguments), expected
