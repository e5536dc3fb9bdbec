"""Whole models on AArch64 and RV64 Linux, with a cross-built runtime under QEMU."""

import numpy as np
import pytest

from bench.paths import ROOT
from tests.devices.small_models import from_corpus, int8_classifier
from tests.graphs import assert_close

DIGITS = ROOT / "examples/digits"


@pytest.fixture(autouse=True, params=["cpu:aarch64", "cpu:riscv64"])
def target(request, tensmith):
    tensmith.target, tensmith.drivers = request.param, ("cpu-sync", "cpu")


@pytest.mark.parametrize("flag", ["--loader=embedded", "--loader=system", "--target=portable"])
def test_a_float_model(tensmith, oracle, flag):
    model, inputs = DIGITS / "digits.onnx", [np.load(DIGITS / "sample.npy")]
    ours = tensmith.run(model, inputs, flag, outputs=2)
    assert_close(ours, oracle(model, inputs))


def test_an_int8_model(tensmith, tmp_path):
    model, x, expected = int8_classifier(tensmith, tmp_path)
    assert_close(tensmith.run(model, [x], "--exact-integers"), [expected])
    np.testing.assert_allclose(np.int32(tensmith.run(model, [x])), [expected], atol=1)


def test_trained_models(tensmith, shared):
    model, x, expected = from_corpus(shared, "pretrainedResnet", "cat")
    np.testing.assert_allclose(tensmith.run(model, [x]), [expected], atol=1e-6)
    model, x, expected = from_corpus(shared, "kws_ref_model", "noise")
    assert_close(tensmith.run(model, [x], "--exact-integers"), [expected])


def test_a_module_for_two_architectures_runs_on_both(tensmith, oracle):
    model, inputs = DIGITS / "digits.onnx", [np.load(DIGITS / "sample.npy")]
    module = tensmith.compile(model, "--target=cpu:x86-64-v2", f"--target={tensmith.target}")
    assert_close(tensmith.run(module, inputs, outputs=2), oracle(model, inputs))
    tensmith.target = None
    assert_close(tensmith.run(module, inputs, outputs=2), oracle(model, inputs))
