"""Programs that JAX exports, in each of their forms, against XLA's results."""

import io

import numpy as np
import pytest

pytestmark = pytest.mark.full
pytest.importorskip("jaxlib")

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from bench.models.jax_programs import PROGRAMS, Exported, data, export


def as_bytecode(exported):
    file = io.BytesIO()
    with make_ir_context():
        ir.Module.parse(exported.mlir_module()).operation.write_bytecode(file)
    return file.getvalue()


FORMS = {
    "text": lambda exported: exported.mlir_module().encode(),
    "serialized": lambda exported: exported.serialize(),
    "bytecode": as_bytecode,
}


@pytest.fixture(params=FORMS)
def agree(request, tensmith, tmp_path):
    def run(program):
        path = tmp_path / "program"
        path.write_bytes(FORMS[request.param](program.export))
        expected = program.expected()
        actual = tensmith.run(path, program.inputs, outputs=len(expected))
        for got, wanted in zip(actual, expected, strict=True):
            if wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)
            else:
                np.testing.assert_array_equal(got, wanted)

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_benchmark_program(agree, name):
    agree(export(name))


def random_bits(x):
    state = jnp.arange(4, dtype=np.uint32) + x.argmax().astype(np.uint32)
    return [
        lax.rng_bit_generator(state, shape, dtype, algorithm)
        for algorithm in [lax.RandomAlgorithm.RNG_THREE_FRY, lax.RandomAlgorithm.RNG_PHILOX]
        for shape, dtype in [((3, 5), np.uint32), ((3, 4, 2), np.uint16), ((7,), np.uint8)]
    ]


def control_flow(x):
    halved = lax.while_loop(lambda y: y.max() > 0.01, lambda y: y / 2, x)
    branches = [jnp.sin, jax.scipy.special.erf, lambda y: y * jnp.cumsum(x, 0)]
    return halved, lax.switch(x.argmax() % 3, branches, x)


def orderings(x):
    return jnp.argsort(x), lax.top_k(x, 3), lax.approx_max_k(x, 2), jnp.median(x, 1)


def running_totals(x):
    z = 1 + (x + 1j * x[::-1]) / 4
    return lax.cumlogsumexp(x, 1), lax.cumsum(z, 1, reverse=True).imag, lax.cumprod(z, 0).real


def special_functions(x):
    return lax.lgamma(x), lax.digamma(abs(x)), lax.zeta(2 + abs(x), 1 + abs(x))


def scatter_and_fft(x):
    return x.at[jnp.array([1, 1, 9]), 2:4].add(1.0), abs(jnp.fft.rfft2(x))


def linear_algebra(x):
    square, batch = x[:, :6], x.reshape(2, 6, 5)[:, :5]
    positive, z = square @ square.T + jnp.eye(6), square + 1j * x[:, 4:]
    factors = jnp.linalg.cholesky(positive), jnp.linalg.cholesky(square), jax.scipy.linalg.lu(x)
    solved = jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(positive), x)
    return factors, solved, jnp.linalg.det(batch), jnp.linalg.inv(z).imag


def scalar_loops(x):
    def step(i, s):
        return lax.cond(s > 1, lambda: s / 2, lambda: s + x[i % 6, 0] ** 2)

    decayed, _ = lax.scan(lambda total, a: (0.9 * total + a, None), 0.0, x.ravel(), reverse=True)
    return (
        lax.fori_loop(0, 100, step, 0.0),
        decayed,
        jax.random.gamma(jax.random.key(1), abs(x) + 1),
    )


def loops_over_elements(x):
    flat = x.ravel()

    def bubble(i, a):
        j = i % 59
        return lax.cond(
            a[j] > a[j + 1], lambda: a.at[j].set(a[j + 1]).at[j + 1].set(a[j]), lambda: a
        )

    def count(i, bins):
        return bins.at[(flat[i] * 4).astype(np.int32)].add(1)

    def climb(state):
        i, a = state
        return i + 1, a.at[i + 1].add(a[i])

    return (
        lax.scan(lambda total, a: (0.5 * total + a, total * a), 0.0, flat),
        lax.fori_loop(0, 200, bubble, flat),
        lax.fori_loop(0, 60, count, jnp.zeros(5, np.int32)),
        lax.while_loop(lambda state: state[1][state[0]] < 9, climb, (0, abs(flat))),
        lax.fori_loop(0, 40, lambda i, total: total ^ (i * 123456789 * i) // 7, 0),
    )


def loops_over_tensors(x):
    steps, square = x.argmax() % 7 + 20, x[:, :6] / 4

    def diffuse(i, a):
        return (jnp.roll(a, 1, 0) + jnp.roll(a, -1, 1)) / 2 + i

    def nested(i, a):
        return lax.fori_loop(0, i % 4, lambda j, b: jnp.tanh(square @ b) + j, a[::-1])

    def sometimes(i, pair):
        a, b = pair
        c = lax.cond(a[0, 0] > 0, lambda: a.at[i % 6].set(-b[0]), lambda: a)
        return b + a.sum() / 99, c

    return [
        [lax.fori_loop(0, n, step, start) for n in (steps, steps + 1, 21)]
        for step, start in [(diffuse, x), (nested, x), (sometimes, (x, -x))]
    ]


def narrow_types(x):
    dtypes = [jnp.bfloat16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float4_e2m1fn, jnp.int4]
    masks = [np.ones(10, bool), np.arange(10) == 0, np.arange(6)[:, None] == 0]
    return [x.astype(dtype).astype(np.float32) for dtype in dtypes], [x * mask for mask in masks]


def grouped_products(x):
    image, kernel = x.reshape(1, 3, 5, 4), x[:, :6].reshape(3, 3, 4, 1)
    spread = lax.conv_transpose(image, kernel, (2, 2), "SAME")
    return spread, lax.ragged_dot(x, jnp.stack([x.T, -x.T]), jnp.array([2, 4]))


FUNCTIONS = [random_bits, control_flow, orderings, special_functions, scatter_and_fft]
FUNCTIONS += [linear_algebra, scalar_loops, narrow_types, grouped_products]
FUNCTIONS += [loops_over_elements, loops_over_tensors, running_totals]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_library_functions(agree, function):
    agree(Exported((function, data(6, 10))))
