"""Shapes and files that are easy to get wrong, on each kind of target that this machine runs."""

import json
import resource
import struct
import subprocess

import numpy as np
import pytest

from bench.paths import BUILD
from tests.graphs import assert_close


@pytest.fixture(params=["cpu", "portable", "vulkan", "cuda"])
def target(request, tensmith, needs):
    needs(request.param)
    tensmith.target = request.param
    return request.param


def seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def test_gather_wraps_once_and_then_clamps(g, target):
    indices = g.given([-3, -2, -1, -4, -(2**62), 3, 100, 2**32, 2**62])
    [picked] = g.run(g.Gather(g.given([1, 2, 3], dtype=np.float32), indices))
    assert picked.tolist() == [1, 2, 3, 1, 1, 3, 3, 3, 3]


def test_the_reverse_of_a_slice_of_an_input(mlir, target):
    body = """
      %part = stablehlo.slice %x0 [2:7] : (!X0) -> !R0
      %r0 = stablehlo.reverse %part, dims = [0] : !R0"""
    mlir.check_body(body, [np.arange(10, dtype=np.int32)], [np.int32([6, 5, 4, 3, 2])])


def test_rows_of_nibbles_need_not_start_on_a_byte(mlir, target):
    x = np.random.default_rng(0).integers(-8, 8, (42, 13), np.int8)
    body = """
      %x = stablehlo.convert %x0 : (!X0) -> tensor<42x13xi4>
      %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<42x13xi4>) -> tensor<13x42xi4>
      %r0 = stablehlo.convert %y : (tensor<13x42xi4>) -> !R0"""
    mlir.check_body(body, [x], [x.T])


def test_grouped_long_filters_compile_quickly(g, tensmith, oracle, target):
    model = g.model(g.Conv(g.input(1, 1024, 39), g.weight(1024, 64, 128), group=16, pads=[64, 64]))
    before = seconds_of_children()
    module = tensmith.compile(model)
    # It should take about a second, and this leaves room for a slow machine.
    assert seconds_of_children() - before < 10
    feeds = g.feeds()
    ours = tensmith.run(module, feeds)
    assert ours[0].shape == (1, 1024, 40)
    assert_close(ours, oracle(model, feeds))


def test_prime_sizes_and_rank_ten(g, target):
    x = g.input(2, 3, 2, 2, 3, 2, 2, 3, 2, 5)
    transposed = g.Transpose(x, perm=[9, 0, 7, 2, 5, 4, 3, 6, 1, 8])
    g.check(g.input(127, 251) @ g.input(251, 61), transposed)


def test_a_sum_of_ten_million(g, target):
    [total] = g.run(g.ReduceSum(g.input(10**7, fill=np.ones)))
    assert total.tolist() == [10**7]


@pytest.mark.full
def test_a_concatenation_of_two_thousand_inputs(g, target):
    g.check(g.Concat(*(g.input(1, 3) for _ in range(2000)), axis=0), tolerance=0)


def test_bytes_at_an_odd_offset_are_not_copied(tensmith, mlir, tmp_path):
    count, weights = 2**31, tmp_path / "w.safetensors"
    path = mlir.write(f"""!W = tensor<{count}xi8>
      util.global private @w = #flow.parameter.named<"w"> : !W
      func.func @main(%at: tensor<i64>) -> tensor<2xi8> {{
        %w = util.global.load @w : !W
        %y = stablehlo.dynamic_slice %w, %at, sizes = [2] : (!W, tensor<i64>) -> tensor<2xi8>
        return %y : tensor<2xi8>
      }}""")
    entry = {"dtype": "I8", "shape": [count], "data_offsets": [0, count]}
    header = json.dumps({"w": entry}).encode().ljust(121)
    with weights.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.seek(count - 2, 1)
        file.write(bytes([7, 9]))
    command = BUILD / "bin/tensmith-runtime", "run", tensmith.compile(path, "--target=cpu")
    printed = subprocess.check_output(
        [*command, "--device=cpu-sync", f"--parameters={weights}", f"--input={count - 2}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert printed.endswith(b"=7 9\n")
