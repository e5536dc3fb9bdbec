"""Real models against ONNX Runtime. The first run exports them, which takes some minutes."""

import numpy as np
import pytest

from bench.accuracy import TOLERANCE, relative_error, rms_error
from bench.models.catalog import select
from bench.models.inputs import image, sentences
from bench.models.store import fetch, unquantized

pytestmark = pytest.mark.full


@pytest.fixture
def assert_agrees(tensmith, oracle):
    """Compiles a workload once, and checks the module on each list of inputs."""

    def check(workload, *calls):
        module = tensmith.compile(workload.file)
        for inputs in calls:
            expected = oracle(workload.file, inputs)
            actual = tensmith.run(module, inputs, outputs=len(expected))
            assert relative_error(actual, expected) < TOLERANCE, f"at shape {inputs[0].shape}"
        # pytest keeps the scratch folders of its last runs, and these would add up to gigabytes.
        module.unlink()

    return check


@pytest.mark.parametrize(
    "model",
    select("core", "wide", "torchscript", "resnet-50-dynamic"),
    ids=lambda model: model.name,
)
def test_agrees_with_onnx_runtime(assert_agrees, model):
    workload = fetch(model)
    assert_agrees(workload, workload.load_inputs())


@pytest.mark.parametrize("name", ["bert-base", "gpt-2"])
@pytest.mark.parametrize("suffix", ["", "-torchscript"])
def test_padding_is_masked(assert_agrees, name, suffix):
    workload = fetch(*select(name + suffix))
    inputs = workload.load_inputs()
    inputs[1][:, 77:] = 0
    assert_agrees(workload, inputs)


def test_one_minilm_module_serves_every_shape(assert_agrees):
    random = np.random.default_rng(0)
    shapes = [(1, 1), (16, 1), (1, 2), (2, 7), (3, 17), (5, 64), (7, 129), (1, 512), (16, 512)]
    calls = [sentences(random, *shape, ragged=True) for shape in shapes]
    assert_agrees(fetch(*select("minilm")), *calls)


def test_one_resnet_module_serves_every_batch(assert_agrees):
    random = np.random.default_rng(0)
    assert_agrees(fetch(*select("resnet-50-dynamic")), *(image(random, batch=n) for n in (2, 5)))


@pytest.mark.parametrize("model", select("int8"), ids=lambda model: model.name)
def test_int8_models_are_as_near_their_floats_as_the_reference_is(tensmith, oracle, model):
    workload = fetch(model)
    inputs = workload.load_inputs()
    exact = oracle(fetch(unquantized(model)).file, inputs)
    actual = tensmith.run(workload.file, inputs, outputs=len(exact))
    assert rms_error(actual, exact) < 1.25 * rms_error(oracle(workload.file, inputs), exact)
