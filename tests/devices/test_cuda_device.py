"""What the CUDA device asks of a driver, and makes of its failures. The driver is a fake."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import BUILD
from tests.graphs import assert_close

CALLS = """
import sys, numpy, tensmith
model = tensmith.load(sys.argv[1])
for n in [9, 9, 9, 3, 9]:
    print("call", file=sys.stderr, flush=True)
    model(numpy.ones((n, 64), "f2"))
"""


@pytest.fixture(scope="session")
def fake_folder(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).with_name("fake_cuda.c")
    flags = "-std=c23", "-shared", "-fPIC", "-o", folder / "libcuda.so.1"
    subprocess.run(["clang-22", source, *flags], check=True)
    return folder


@pytest.fixture
def fake(fake_folder, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(fake_folder))
    return lambda name, value: monkeypatch.setenv(f"FAKE_CUDA_{name}", str(value))


@pytest.fixture
def layers(g):
    g.dtype = np.float16
    return g.model(g.Softmax(g.Tanh(g.input("n", 64) @ g.weight(64, 128)) @ g.weight(128, 64)))


@pytest.mark.parametrize(
    ("setting", "value", "error"),
    [
        ("START", 100, "this machine has no GPU"),
        (
            "VERSION",
            11080,
            "the NVIDIA driver is for CUDA 11.8, and 12.0 (driver 525) is the oldest",
        ),
        ("CAPABILITY", 86, "cuda:sm_90 needs exactly sm_90, and Fake GPU is sm_86"),
        ("BYTES", 1000, "the device has no room for 1152 bytes"),
        ("FINISH", 700, "CUDA cannot finish its work: a fake failure"),
    ],
)
def test_a_failure_has_its_cause(tensmith, fake, layers, setting, value, error):
    module = tensmith.compile(layers, "--target=cuda:sm_90")
    fake(setting, value)
    assert error in tensmith("run", module, "--input=9x64xf16=1", status=1).stderr


def test_a_module_takes_the_best_code_that_can_run(tensmith, fake, layers, g, oracle):
    module = tensmith.compile(layers, "--target=cuda:sm_80", "--target=cpu")
    assert "cuda:0" in tensmith("devices").stdout
    assert "no CUDA device 1" in tensmith("run", module, "--device=cuda:1", status=1).stderr
    fake("CAPABILITY", 120)
    assert "cuLaunchKernel" in tensmith("run", module, "--input=9x64xf16=1").stderr
    fake("CAPABILITY", 75)
    feeds = g.feeds(n=9)
    assert_close(tensmith.run(module, feeds), oracle(layers, feeds))


def test_code_for_a_later_chip_is_passed_over(tensmith, fake, layers):
    module = tensmith.compile(layers, "--target=cuda:sm_120")
    error = tensmith("run", module, "--input=9x64xf16=1", status=1).stderr
    assert "needs at least sm_120, and Fake GPU is sm_90" in error


def test_no_driver_comes_from_the_current_directory(tensmith, fake_folder, monkeypatch):
    monkeypatch.chdir(fake_folder)
    assert "Fake GPU" not in tensmith("devices").stdout


def test_one_graph_serves_every_shape(tensmith, fake, layers):
    command = [sys.executable, "-c", CALLS, tensmith.compile(layers, "--target=cuda")]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    log = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    # The first call stops between launches, to send each one's weights.
    first, same, *others = (set(calls.split()) for calls in log.split("call\n")[2:])
    assert first == {"cuGraphAddDependencies_v2", "cuGraphInstantiateWithFlags", "cuGraphLaunch"}
    assert same == {"cuGraphLaunch"}
    assert others == [{"cuGraphExecKernelNodeSetParams_v2", "cuGraphLaunch"}] * 2


def test_compile_uses_the_tiles_that_tune_wrote(tensmith, fake, layers, tmp_path):
    path, tuning = tensmith.path(layers), tmp_path / "tiles.json"
    tensmith("tune", path, "--target=cuda", "--input=9x64xf16=1", "--candidates=2", "-o", tuning)
    flags = "--target=cuda", f"--tuning={tuning}"
    usual, found = tensmith.compile(path, flags[0]).read_bytes(), json.loads(tuning.read_text())
    # With a clock that stands still, the cost model's choice wins.
    assert tensmith.compile(path, *flags).read_bytes() == usual
    for product in found["products"].values():
        product["best"] = list(product["microseconds"])[1]
    tuning.write_text(json.dumps(found))
    assert tensmith.compile(path, *flags).read_bytes() != usual
    tuning.write_text("{}")
    assert "not a file that `tensmith tune`" in tensmith("inspect", path, *flags, status=1).stderr
    result = tensmith("tune", path, "--input=9x64xf16=1", "-o", tuning, status=1)
    assert "nothing to tune" in result.stderr and tuning.read_text() == "{}"
