"""`verify` and `--check-memory`. tests/generated/CMakeLists.txt plants the bugs they must find."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.conftest import BUILD, ROOT
from tests.graphs import assert_close

DIGITS = ROOT / "examples/digits/digits.onnx"


def planted(*words, status=1):
    command = BUILD / "unit/tensmith-planted", *words, "--target=cpu:x86-64-v1"
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def save(g, *results, **sizes):
    """Names each node for its result. Returns the words that give the model and its inputs."""
    model = g.model(*results)
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, "m.onnx")
    np.savez("inputs.npz", **g.feeds(**sizes))
    return "m.onnx", "--input=@inputs.npz"


@pytest.mark.parametrize("target", ["cpu", "portable", "vulkan"])
def test_a_sound_model_passes(tensmith, needs, target):
    needs(target)
    image = f"--input=@{DIGITS.with_name('sample.npy')}"
    assert tensmith("verify", DIGITS, image, f"--target={target}").stdout.startswith("[SUCCESS] 2 ")
    assert not Path("reproducer").exists()


def test_the_wrong_node_is_named_and_reproduced(g, tensmith):
    x = g.input("n", 8)
    # Sizes that are expressions, or known only in mid-run, have to reach the reproducer.
    rows = g.Compress(g.Concat(x, g.Tanh(x), axis=0), g.given([True, False] * 5), axis=0)
    wide = g.Pad(g.Relu(rows @ g.weight(8, 21)), [1, 0, 2, 0])
    wrong = g.ReduceSum(wide * g.array(21), [1])
    words = save(g, g.Sigmoid(wrong) + g.Neg(wrong), g.Neg(x), n=5)
    report = planted("verify", *words)
    assert f'go wrong is m.onnx: node "{wrong.name}" (ReduceSum)' in report
    assert Path("reproducer/graph.mlir").read_text().count("= graph.") < 6
    again = "verify", "reproducer/graph.mlir", "--input=*reproducer/inputs.npy"
    assert f'node "{wrong.name}"' in planted(*again, "--reproducer=second")
    assert "[SUCCESS]" in tensmith(*again).stdout


def test_a_write_out_of_bounds_fails_the_call(g):
    image = g.Transpose(g.input(1, 3, 11, 8), perm=[0, 3, 1, 2])
    pooled = g.MaxPool(image, kernel_shape=[3, 3], pads=[1] * 4)
    words = save(g, g.Transpose(pooled, perm=[0, 2, 3, 1]))
    assert "wrote past the end of its result" in planted("run", *words, "--check-memory")
    assert f'go wrong is m.onnx: node "{pooled.name}"' in planted("verify", *words)


def test_a_read_out_of_bounds_gives_nan(tensmith):
    Path("g.mlir").write_text("""// Tensmith graph
      !T = !graph.tensor<[3], f32>
      func.func @main(%x: !T) -> !T {
        %y = graph.map [3] {
          %next = graph.read %x at [i0 + 1] : !T
          graph.yield %next : f32
        } : !T
        return %y : !T
      }""")
    assert "=2 3 nan" in tensmith("run", "g.mlir", "--input=3xf32=1 2 3", "--check-memory").stdout


def test_the_first_nan_is_named(g, tensmith):
    root = g.Sqrt(g.Neg(g.Exp(g.input(4, 8))) @ abs(g.weight(8, 3)))
    words = save(g, g.Softmax(g.Relu(root) + 1.0))
    report = tensmith("verify", *words, status=1).stdout
    assert f'yield NaN is m.onnx: node "{root.name}" (Sqrt)' in report
    assert "12 of 12 elements are NaN, in the reference too" in report


def test_a_nan_that_the_model_drops_is_not_blamed(g, tensmith):
    x = g.input(4, 8)
    weights = g.Softmax(x + np.array([[0], [0], [0], [-np.inf]], np.float32))
    logarithm = g.Log(g.Where(g.IsNaN(weights), g.Sigmoid(x), weights) - 2.0)
    report = tensmith("verify", *save(g, g.Neg(logarithm)), status=1).stdout
    assert f'yield NaN is m.onnx: node "{logarithm.name}" (Log)' in report


@pytest.mark.parametrize("masked", [1, 6])
@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_a_mask_hides_no_error(g, tensmith, mask, masked):
    wrong = g.ReduceSum(g.Sigmoid(g.input(8, 37)), [1])
    words = save(g, wrong + np.array([[0]] * (8 - masked) + [[mask]] * masked, np.float32))
    assert f'go wrong is m.onnx: node "{wrong.name}"' in planted("verify", *words)
    tensmith("verify", *words)


def test_precision_is_judged_by_the_tolerance(g, tensmith):
    product = g.Tanh(g.input(8, 64)) @ g.weight(64, 32)
    words = *save(g, g.Relu(product) @ g.weight(32, 16)), "--precision=bf16"
    tensmith("verify", *words)
    strict = "--tolerance=1e-5", "--reproducer=it's here", "--dump=stages"
    report = tensmith("verify", *words, *strict, status=1).stdout
    assert product.name in report
    assert Path("stages/00-import.mlir").read_text().count("graph.contract") == 2
    command = report.partition("to see it again: ")[2]
    path = {"PATH": f"{BUILD / 'bin'}:{os.defpath}"}
    again = subprocess.run(command, shell=True, env=path, capture_output=True, text=True)
    assert again.returncode == 1 and product.name in again.stdout
    assert len([*Path("it's here").iterdir()]) == 3


def test_state_and_a_choice_of_functions(tensmith, mlir):
    path = mlir.write("""!T = tensor<2xf32>
      util.global private mutable @total : !T
      func.func @other(%x: !T) -> !T { return %x : !T }
      func.func @step(%x: !T) -> !T {
        %y = stablehlo.negate %x : !T
        %old = util.global.load @total : !T
        %new = stablehlo.add %old, %y : !T
        util.global.store %new, @total : !T
        %root = stablehlo.rsqrt %new : !T
        return %root : !T
      }""")
    assert '"other", "step"' in tensmith("verify", path, status=1).stderr
    tensmith("verify", path, "--function=step", "--input=2xf32=-4")
    report = tensmith("verify", path, "--function=step", "--input=2xf32=4", status=1).stdout
    assert ":9" in report and "stablehlo.rsqrt" in report


def test_weights_outside_the_module_are_checked_too(g, tensmith, oracle):
    model = g.model(g.Relu(g.input(9, 20) @ g.weight(20, 33)))
    module = tensmith.compile(model, "--check-memory", "--export-parameters=w.irpa")
    feeds = g.feeds()
    assert_close(tensmith.run(module, feeds, "--parameters=w.irpa"), oracle(model, feeds))


def test_bad_input_is_refused(tensmith, add_sub):
    assert "missing 2 inputs" in tensmith("verify", add_sub, status=1).stderr
    assert "compiled already" in tensmith("verify", tensmith.compile(add_sub), status=2).stderr
    both = "--target=cpu", "--target=portable"
    assert "one --target" in tensmith("verify", DIGITS, *both, status=2).stderr
    Path("g.mlir").write_text("// Tensmith graph\nfunc.func @f(")
    assert "g.mlir:2: " in tensmith("verify", "g.mlir", status=1).stderr
