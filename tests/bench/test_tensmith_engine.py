"""The benchmark's ctypes binding, which must keep step with the C API's header."""

import numpy as np
import pytest

from bench.engines.c_api import Context
from bench.models.synthetic import matmul_chain

MODEL = matmul_chain(5, 3).model()


@pytest.fixture
def inputs():
    return [np.random.default_rng(0).standard_normal((5, 5), np.float32)]


@pytest.fixture
def context(tensmith):
    return Context(tensmith.compile(MODEL), "cpu", 2)


def test_later_calls_write_fresh_results(context, inputs, oracle):
    call = context(inputs)
    for _ in range(3):
        np.testing.assert_allclose(call(), oracle(MODEL, inputs), atol=1e-5, strict=True)
        inputs[0] += 1


def test_launches_are_counted(context, inputs):
    tasks = [launch.tasks for launch in context.launches(context(inputs))]
    assert len(tasks) >= 3
    assert all(1 <= count <= 25 for count in tasks)


def test_a_refused_call_raises(context):
    with pytest.raises(RuntimeError, match='input "x"'):
        context([np.zeros((4, 5), np.float32)])()
