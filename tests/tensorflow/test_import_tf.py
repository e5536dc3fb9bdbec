"""iree-import-tf, and then our iree-compile, against TensorFlow's own results."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import BUILD, ROOT
from tests.graphs import assert_close
from tests.iree.conftest import tools_in

pytestmark = pytest.mark.full

ENVIRONMENT = ROOT / ".venv-tensorflow/bin"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    if not ENVIRONMENT.exists():
        pytest.skip("TensorFlow is not installed")
    folder = tmp_path_factory.mktemp("saved_models")
    script = Path(__file__).with_name("saved_models.py")
    subprocess.run([ENVIRONMENT / "python", script, folder], check=True, capture_output=True)
    return folder


@pytest.fixture
def ours(in_scratch_directory, monkeypatch):
    monkeypatch.setenv("PATH", f"{ENVIRONMENT}:{os.environ['PATH']}")
    # JAX sets it in this process, when other tests import that.
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)
    return tools_in(BUILD / "iree/bin")


@pytest.fixture
def build(ours, models):
    """Makes model.vmfb, and gives the importer's warnings."""

    def run(name, *flags):
        warnings = ours("import-tf", models / name, "-o", "model.mlirbc", *flags).stderr
        flags = ["--iree-input-type=stablehlo_xla", "--iree-llvmcpu-target-cpu=host"]
        ours("compile", "model.mlirbc", *flags, "-o", "model.vmfb")
        return warnings

    return run


@pytest.fixture
def check(tensmith, models):
    """Repeats a recorded call. `names` are those of its inputs, in TensorFlow's order."""

    def run(name, call, function, names, outputs=None):
        arrays = np.load(models / f"{name}.npz")
        inputs = {name: arrays[f"{call}.input{n}"] for n, name in enumerate(names)}
        outputs = outputs or range(sum(key.startswith(f"{call}.output") for key in arrays))
        expected = [arrays[f"{call}.output{n}"] for n in outputs]
        actual = tensmith.run("model.vmfb", inputs, f"--function={function}", outputs=len(expected))
        assert_close(actual, expected, 2e-4)

    return run


@pytest.mark.parametrize(("name", "argument"), [("mobilenet", "image"), ("transformer", "tokens")])
def test_keras_model_keeps_its_batch_open(build, check, name, argument):
    flags = ["--tf-import-type=savedmodel_v2", "--tf-savedmodel-exported-names=serve"]
    assert build(name, *flags) == ""
    for call in (0, 1):
        check(name, call, "serve", [argument])


@pytest.mark.parametrize(
    ("name", "function", "argument"),
    [("recurrent", "serve", "steps"), ("unstacked", "columns", "x")],
)
def test_what_needs_fixed_sizes_gets_a_batch_of_one(build, check, name, function, argument):
    assert f"the batch of {argument} is fixed at 1" in build(name)
    check(name, 0, function, [argument])


def test_signature_with_a_given_shape(build, check):
    flags = ["--tf-import-type=savedmodel_v1", "--tf-savedmodel-exported-names=serving_default"]
    assert build("recurrent", *flags, "--shape=steps=3x7x4") == ""
    check("recurrent", 1, "serving_default", ["steps"])


def test_version_1(build, check):
    build("version_1", "--tf-import-type=savedmodel_v1", "--tf-savedmodel-tags=predict")
    check("version_1", 0, "scores", ["a", "b"])


def test_variables_are_state(build, check):
    import tensmith

    build("counter")
    check("counter", 0, "project", ["x"])
    add = tensmith.load("model.vmfb")["add"]
    step = np.float32([10, 20])
    assert [add(step).tolist() for _ in range(2)] == [[11, 22], [21, 42]]


@pytest.mark.parametrize("flags", [[], ["--shape=a=1"]], ids=["mlir", "xla"])
def test_order_of_a_signature(build, tensmith, flags):
    build("three_ways", "--tf-savedmodel-exported-names=serving_default", *flags)
    assert "are ['y', 'x', 'z']" in Path("model.mlirbc").read_text().splitlines()[0]
    a, b, c = np.float32([[1], [10], [100]])
    actual = tensmith.run("model.vmfb", [c, b, a], outputs=3)
    assert_close(actual, [b + 3 * c, a + 2 * b, c + 5 * a])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["counter", "--tf-savedmodel-exported-names=sub"], "cannot find sub; the functions"),
        (["counter", "--shape=x=1x2"], "with fixed shapes, AssignAddVariableOp is not supported"),
        (["version_1"], "no graph has the tags serve; there are: predict"),
        (["counter.npz"], "not a folder with a readable saved_model.pb"),
    ],
)
def test_refusals(ours, models, words, message):
    error = ours("import-tf", models / words[0], *words[1:], "-o", "out", status=1).stderr
    assert message in error and len(error.splitlines()) == 1
    assert not Path("out").exists()
