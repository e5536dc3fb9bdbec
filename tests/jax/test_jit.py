"""`tensmith.jax.jit` against `jax.jit`."""

import numpy as np
import pytest

pytestmark = pytest.mark.full
pytest.importorskip("jaxlib")

import jax
import jax.numpy as jnp
import tensmith.jax

from tests.tutorials import follow


def jit(function, **options):
    return tensmith.jax.jit(function, cache=None, **options)


def assert_agree(actual, expected):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got.astype(complex), np.asarray(wanted).astype(complex), 1e-5)


def test_pytrees_and_static_arguments():
    traces = []

    def function(layer, unused, power, *, x):
        traces.append(power)
        return {"y": (x @ layer["w"] + layer["b"][0]) ** power, "rest": (None, x.argmax() * power)}

    ours = jit(function, static_argnames="power")
    layer = {"w": jnp.arange(6.0).reshape(3, 2), "b": [0.5]}
    for rows, power in (2, 2), (2, 2.0), (4, 2), (2, 2):
        x = np.arange(3.0 * rows).reshape(3, rows).T
        actual = ours(layer, 7, power, x=x)
        assert_agree(actual, jax.jit(function, static_argnums=2)(layer, 7, power, x=x))
    traces.clear()
    ours(layer, 8, 2, x=x + 1)
    assert traces == []


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.complex64, jnp.float8_e4m3fn, jnp.int4])
def test_types(dtype):
    x = jnp.array([1, -2, 3]).astype(dtype)
    assert_agree(jit(lambda x, y: (x + x, y))(x, x[0]), (x + x, x[0]))


def test_random_keys():
    def function(key):
        key, other = jax.random.split(key)
        return key, jax.random.uniform(other, (4,))

    (ours, actual), (theirs, expected) = (f(jax.random.key(3)) for f in (jit(function), function))
    assert ours == theirs
    assert_agree(actual, expected)


def test_donation():
    step = jit(lambda state, x: (x.sum(), state[1] + x, state[0] * 2), donate_argnums=0)
    x, given = np.ones(3, np.float32), (jnp.arange(3.0), jnp.ones(3))
    _, *first = step(given, x)
    _, *second = step(tuple(first), x)
    assert all(map(np.shares_memory, first, second))
    np.testing.assert_array_equal(second, [[1, 3, 5], [4, 4, 4]])
    np.testing.assert_array_equal([*given, x], [[0, 1, 2], [1, 1, 1], [1, 1, 1]])
    np.testing.assert_array_equal(step((x, x), x)[1:], [[2, 2, 2]] * 2)


def test_the_page_prints_what_it_shows(tmp_path):
    follow("jax.md", tmp_path)
