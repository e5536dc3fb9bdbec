"""The ops that TensorFlow writes beside StableHLO for dynamic sizes. These need no TensorFlow."""

import subprocess
import sys

import numpy as np
import pytest

from tests.conftest import BUILD
from tests.graphs import assert_close

BROADCAST = """
func.func @main(%a: tensor<?x3xf32>, %b: tensor<?x1xf32>) -> tensor<?x1x3xf32> {
  %one = arith.constant 1 : index
  %0 = shape.shape_of %a : tensor<?x3xf32> -> tensor<2xindex>
  %1 = shape.shape_of %b : tensor<?x1xf32> -> tensor<2xindex>
  %2 = shape.cstr_broadcastable %0, %1 : tensor<2xindex>, tensor<2xindex>
  %true = shape.const_witness true
  %both = shape.assuming_all %2, %true
  %3 = shape.assuming %both -> (tensor<?x3xf32>) {
    %s = shape.broadcast %0, %1 : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
    %x = stablehlo.dynamic_broadcast_in_dim %a, %s, dims = [0, 1]
        : (tensor<?x3xf32>, tensor<2xindex>) -> tensor<?x3xf32>
    %y = stablehlo.dynamic_broadcast_in_dim %b, %s, dims = [0, 1]
        : (tensor<?x1xf32>, tensor<2xindex>) -> tensor<?x3xf32>
    %z = stablehlo.subtract %x, %y : tensor<?x3xf32>
    shape.assuming_yield %z : tensor<?x3xf32>
  }
  %4 = shape.shape_of %3 : tensor<?x3xf32> -> tensor<2xindex>
  %head, %tail = "shape.split_at"(%4, %one)
      : (tensor<2xindex>, index) -> (!shape.shape, !shape.shape)
  %5 = shape.const_shape [1, 3] : !shape.shape
  %6 = shape.concat %head, %5 : !shape.shape, !shape.shape -> !shape.shape
  %7 = shape.to_extent_tensor %6 : !shape.shape -> tensor<3xindex>
  %8 = stablehlo.dynamic_reshape %3, %7 : (tensor<?x3xf32>, tensor<3xindex>) -> tensor<?x1x3xf32>
  return %8 : tensor<?x1x3xf32>
}
"""

SIZES = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %one = arith.constant 1 : index
  %0 = shape.shape_of %a : tensor<?x?xf32> -> tensor<2xindex>
  %1 = shape.shape_of %b : tensor<?x?xf32> -> tensor<2xindex>
  %same = shape.cstr_eq %0, %1 : tensor<2xindex>, tensor<2xindex>
  %2 = shape.any %0, %1 : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
  %count = shape.num_elements %2 : tensor<2xindex> -> index
  %width = shape.get_extent %2, %one : tensor<2xindex>, index -> index
  %several = arith.cmpi ne, %count, %one : index
  %witness = shape.cstr_require %several, "more than one"
  %open = arith.constant -1 : index
  %3 = tensor.from_elements %width, %open : tensor<2xindex>
  %4 = stablehlo.add %a, %a : tensor<?x?xf32>
  %5 = "tf.Reshape"(%4, %3) {device = ""} : (tensor<?x?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %5 : tensor<?x?xf32>
}
"""


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.fixture
def build(tensmith, tmp_path):
    def compile_text(text):
        (tmp_path / "program.mlir").write_text(text)
        return tensmith.compile(tmp_path / "program.mlir")

    return compile_text


def test_broadcast(tensmith, build):
    module = build(BROADCAST)
    for a, b in [(ramp(4, 3), ramp(4, 1)), (ramp(1, 3), ramp(5, 1))]:
        assert_close(tensmith.run(module, [a, b]), [(a - b)[:, None]])
    assert (
        "2 and 4" in tensmith("run", module, "--input=2x3xf32", "--input=4x1xf32", status=1).stderr
    )


def test_sizes_and_constraints(tensmith, build):
    module = build(SIZES)
    assert_close(tensmith.run(module, [ramp(2, 3)] * 2), [2 * ramp(3, 2)])
    for a, b, message in [("2x3", "2x4", "must be equal"), ("1x1", "1x1", "does not hold")]:
        inputs = [f"--input={shape}xf32" for shape in (a, b)]
        assert message in tensmith("run", module, *inputs, status=1).stderr


def test_tile(tensmith, build):
    module = build("""func.func @main(%x: tensor<?x2xf32>) -> tensor<?x?xf32> {
      %0 = shape.shape_of %x : tensor<?x2xf32> -> tensor<2xindex>
      %1 = stablehlo.negate %x : tensor<?x2xf32>
      %2 = "tf.Tile"(%1, %0) : (tensor<?x2xf32>, tensor<2xindex>) -> tensor<?x?xf32>
      return %2 : tensor<?x?xf32>
    }""")
    assert_close(tensmith.run(module, [ramp(3, 2)]), [np.tile(-ramp(3, 2), (3, 2))])


def strided_slice(name, items, rank):
    masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
    rows = []
    for n, item in enumerate(items):
        if isinstance(item, slice):
            masks["begin"] |= (item.start is None) << n
            masks["end"] |= (item.stop is None) << n
            rows.append((item.start or 0, item.stop or 0, item.step or 1))
        else:
            masks[{None: "new_axis", ...: "ellipsis"}.get(item, "shrink_axis")] |= 1 << n
            rows.append((item, item + 1, 1) if isinstance(item, int) else (0, 0, 1))
    vector, result = f"tensor<{len(items)}xi32>", f"tensor<{'?x' * rank}f32>"
    constants = (
        f"%{n} = stablehlo.constant dense<{list(column)}> : {vector}"
        for n, column in enumerate(zip(*rows, strict=True))
    )
    attributes = ", ".join(f"{kind}_mask = {bits} : i64" for kind, bits in masks.items())
    return f"""func.func @{name}(%x: tensor<?x?x5xf32>) -> {result} {{
      {" ".join(constants)}
      %y = "tf.StridedSlice"(%x, %0, %1, %2) <{{{attributes}}}>
          : (tensor<?x?x5xf32>, {vector}, {vector}, {vector}) -> {result}
      return %y : {result}
    }}
    """


def test_strided_slice(tensmith, build):
    cases = [
        np.s_[:, 0],
        np.s_[..., None, -1],
        np.s_[-2:, ::-1, 3:0:-2],
        np.s_[None, 1:99:2, ..., -99:-1],
        np.s_[-1, 99:-99:-3, 4:2],
    ]
    ranks = [ramp(1, 1, 5)[case].ndim for case in cases]
    module = build("".join(map(strided_slice, [f"f{n}" for n in range(len(cases))], cases, ranks)))
    for n, case in enumerate(cases):
        for x in (ramp(1, 1, 5), ramp(4, 7, 5)):
            assert_close(tensmith.run(module, [x], f"--function=f{n}"), [x[case]])


def test_importer_says_that_tensorflow_is_missing(tmp_path):
    command = [sys.executable, "-S", BUILD / "iree/bin/iree-import-tf", tmp_path, "-o", "-"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "has no tensorflow; install" in result.stderr
