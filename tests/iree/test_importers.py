"""iree-import-onnx and iree-import-tflite, used as IREE's scripts use them."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.conftest import BUILD
from tests.graphs import assert_close


@pytest.fixture
def model(g, ours):
    """Has tensors in its graph, in a node and in a branch. All are saved outside its file."""
    x = g.input(2, 30)
    constant = g.Constant(value=onnx.numpy_helper.from_array(g.array(40), "constant"))
    inner = g.subgraph(lambda: [g.Constant(value=onnx.numpy_helper.from_array(g.array(40), "in"))])
    branch = g.If(g.given(True), then_branch=inner, else_branch=g.subgraph(lambda: [constant]))
    model = g.model(x @ g.weight(30, 40) + constant + branch)
    model.graph.name = "torch-jit-export"
    Path("source").mkdir()
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    onnx.save(copy, "source/m.onnx", save_as_external_data=True, **options)
    return model


@pytest.fixture
def check(g, model, ours, tensmith):
    """Compiles m.mlir and calls it by the graph's name."""

    def run(*flags):
        target = "--iree-llvmcpu-target-cpu=host"
        ours("compile", "m.mlir", "--iree-input-type=onnx", target, "-o", "m.vmfb")
        feeds = g.feeds()
        actual = tensmith.run("m.vmfb", feeds, "--function=torch-jit-export", *flags)
        assert_close(actual, g.oracle(model, feeds))

    return run


def test_external_data_goes_inside(ours, model, check):
    ours("import-onnx", "source/m.onnx", "--opset-version", "23", "--no-data-prop", "-o", "m.mlir")
    Path("source/weights").unlink()
    assert onnx.load("m.mlir", "protobuf").graph == model.graph
    check()


def test_data_elsewhere_with_no_lengths_to_standard_output(model, check):
    saved = onnx.load("source/m.onnx", load_external_data=False)
    (tensor,) = saved.graph.initializer
    assert tensor.external_data.pop().key == "length"
    Path("moved.onnx").write_bytes(saved.SerializeToString())
    command = [BUILD / "iree/bin/iree-import-onnx", "moved.onnx", "--data-dir", "source"]
    Path("m.mlir").write_bytes(subprocess.check_output(command))
    check()


def test_externalized_parameters(ours, check):
    ours("import-onnx", "source/m.onnx", "--externalize-params", "--params-scope=s", "-o", "m.mlir")
    check("--parameters=s=m_params.irpa")
    # The module has no weights of its own to fall back on.
    call = ["--module=m.vmfb", "--input=2x30xf32", "--input=i1=01"]
    assert "parameter" in ours("run-module", *call, status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["source/m.onnx", "-o", "source/weights"], "source/weights"),
        (["source/m.onnx", "--data-dir=.", "-o", "m.mlir"], "weights"),
        (["source/weights", "--no-verify", "-o", "m.mlir"], "not an ONNX model"),
        (["-o", "m.mlir"], "no model is given"),
    ],
)
def test_refusals(ours, model, words, message):
    before = Path("source/weights").read_bytes()
    assert message in ours("import-onnx", *words, status=1).stderr
    assert Path("source/weights").read_bytes() == before and not Path("m.mlir").exists()


def test_unsupported_ops_show_at_import(g, ours):
    path = g.model_file(g.Frobnicate(g.input(2)))
    assert "Frobnicate" in ours("import-onnx", path, "-o", "m.mlir", status=1).stderr


def test_tflite(ours, shared, tensmith):
    path = shared / "corpora/tflite/pretrainedResnet.tflite"
    ours("import-tflite", path, "-o", "m.mlirbc")
    target = "--iree-llvmcpu-target-cpu=host"
    ours("compile", "m.mlirbc", "--iree-input-type=tosa", target, "-o", "m.vmfb")
    pixels = [np.random.default_rng(0).uniform(0, 255, (1, 32, 32, 3)).astype(np.float32)]
    assert_close(tensmith.run("m.vmfb", pixels, "--function=main"), tensmith.run(path, pixels))
    assert (
        "not supported"
        in ours("import-tflite", path, "--input-array=a", "-o", "x", status=1).stderr
    )


def test_tflite_importer_takes_no_other_format(ours, model):
    error = ours("import-tflite", "source/m.onnx", "-o", "m.mlirbc", status=1).stderr
    assert "not a TensorFlow Lite model" in error
