"""The benchmark's ctypes binding, which must keep step with the C API's header."""

import numpy as np
import pytest

from bench.engines.tensmith import TENSMITH
from bench.models import synthetic


@pytest.fixture
def workload():
    with synthetic.matmul_chain(5, 3).saved() as workload:
        yield workload


@pytest.fixture
def context(tensmith, workload):
    return TENSMITH.load(tensmith.compile(workload.onnx), 2)


def test_later_calls_write_fresh_results(context, workload, oracle):
    inputs = workload.load_inputs()
    call = context(inputs)
    for _ in range(3):
        np.testing.assert_allclose(call(), oracle(workload.onnx, inputs), atol=1e-5, strict=True)
        inputs[0] += 1


def test_launches_are_counted(context, workload):
    tasks = [launch.tasks for launch in context.launches(context(workload.load_inputs()))]
    assert len(tasks) >= 3
    assert all(1 <= count <= 25 for count in tasks)


def test_a_refused_call_raises(context):
    with pytest.raises(RuntimeError, match='input "x"'):
        context([np.zeros((4, 5), np.float32)])()
