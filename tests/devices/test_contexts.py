"""One context over many calls, and several at once, on each kind of device."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensmith as package

from tests.conftest import BUILD
from tests.graphs import assert_close

COUNTER = """
ml_program.global private mutable @total(dense<0.0> : tensor<3xf32>) : tensor<3xf32>
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %old = ml_program.global_load @total : tensor<3xf32>
  %new = arith.addf %old, %x : tensor<3xf32>
  ml_program.global_store @total = %new : tensor<3xf32>
  return %new : tensor<3xf32>
}"""


@pytest.fixture(params=["cpu", "vulkan", "cuda"])
def load(request):
    if request.param != "cpu":
        request.getfixturevalue(request.param)
    return lambda model: package.compile(model, target=request.param, cache=None)


@pytest.fixture
def layers(g):
    return g.model(g.Softmax(g.Tanh(g.input("n", 24) @ g.weight(24, 40)) @ g.weight(40, 24)))


def test_new_inputs_and_shapes_reach_the_kernels(load, layers, g, oracle):
    model = load(layers.SerializeToString())
    # More shapes than a device keeps recordings of, and memory that grows.
    for n in [5, 5, 9, 5, *range(1, 40), 30000, 5, 0, 9]:
        feeds = g.feeds(n=n)
        assert_close([model(feeds)], oracle(layers, feeds), context=f"at {n}")


def test_a_refused_call_spoils_nothing(load, g, oracle):
    graph = g.model(g.Reshape(g.input("n") * 2.0, [-1, 3]))
    model = load(graph.SerializeToString())
    with pytest.raises(ValueError, match="reshape"):
        model(g.feeds(n=7))
    feeds = g.feeds(n=6)
    assert_close([model(feeds)], oracle(graph, feeds))


def test_state_belongs_to_a_context(load):
    first = load(COUNTER)
    second = first.new_context()
    totals = [model([1, 2, 3])[2] for model in (first, first, second, first)]
    assert totals == [3, 6, 3, 9]


def test_threads_share_a_device(load, layers, g, oracle):
    model, calls = load(layers.SerializeToString()), [g.feeds(n=n % 7 + 1) for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for feeds, result in zip(calls, pool.map(model, calls), strict=True):
            assert_close([result], oracle(layers, feeds))


def test_a_tensor_larger_than_one_transfer(load, g):
    x = np.arange(17_000_001, dtype=np.int32)
    model = load(g.model(g.input("n", dtype=np.int32) + np.int32(1)).SerializeToString())
    assert np.array_equal(model(x), x + 1)


def test_a_process_can_open_a_device_again_and_again(load):
    for _ in range(40):
        np.testing.assert_array_equal(load(COUNTER)(np.ones(3, "f4")), 1)


FORK = """
import os, sys, tensmith
model = tensmith.compile(sys.argv[1], target="vulkan", cache=None)
model([1, 2, 3])
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) or int(model([1, 2, 3])[2] != 6))
for use in [lambda: model([1, 2, 3]), lambda: tensmith.compile(sys.argv[1], target="vulkan")]:
    try:
        use()
    except LookupError as error:
        print(error)
"""


def test_a_forked_child_is_refused_the_gpu_and_exits(vulkan):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-c", FORK, COUNTER]
    printed = subprocess.check_output(command, env=environment, text=True, timeout=120)
    assert printed.count("forked after its parent had used it") == 2
