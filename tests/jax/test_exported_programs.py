"""Programs that JAX exports, as text and serialized, against XLA's results."""

import numpy as np
import pytest

pytestmark = pytest.mark.full
pytest.importorskip("jaxlib")

import jax
import jax.numpy as jnp
from jax import lax

from bench.models.jax_programs import PROGRAMS, Exported, data, export


@pytest.fixture(params=["text", "serialized"])
def agree(request, tensmith, tmp_path):
    def run(program):
        path, exported = tmp_path / "program", program.export
        is_text = request.param == "text"
        path.write_bytes(exported.mlir_module().encode() if is_text else exported.serialize())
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


def special_functions(x):
    return lax.lgamma(x), lax.digamma(abs(x)), lax.zeta(2 + abs(x), 1 + abs(x))


def scatter_and_fft(x):
    return x.at[jnp.array([1, 1, 9]), 2:4].add(1.0), abs(jnp.fft.rfft2(x))


@pytest.mark.parametrize(
    "function", [random_bits, control_flow, orderings, special_functions, scatter_and_fft]
)
def test_library_functions(agree, function):
    agree(Exported((function, data(6, 10))))
