"""Fixtures shared by every Python test: the built tool, an oracle and outside test data."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.graphs import Graph
from tests.machines import link_static, machine_for
from tests.mlir_programs import Programs

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TENSMITH_BUILD_DIR", ROOT / "build"))
sys.path.insert(0, str(BUILD / "python"))
# glibc then fills new memory with huge numbers, so a kernel that reads what nothing wrote shows it.
CHECKS = {"MALLOC_PERTURB_": "1"}
# Vulkan's layer, where it is installed, checks each call and shader, and finds missing barriers.
CHECKS["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
CHECKS["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
RUN_FLAGS = "--input=", "--function=", "--device=", "--threads=", "--parameters=", "--import="


def pytest_addoption(parser):
    parser.addoption("--target", help="compile test models for this target, such as cpu:x86-64-v3")


class Tool:
    """Drives `tensmith` as a user would. A model is a path or an `onnx.ModelProto`."""

    def __init__(self, scratch, target=None):
        self._scratch = scratch
        self.target = target
        # For compiling, and for running.
        self.flags, self.run_flags = (), ()
        # A machine to run on, whatever the target, and the devices to try on any machine.
        self.chosen_machine, self.drivers = None, ("cpu",)
        self._serial = itertools.count()

    def __call__(self, *args, status=0):
        """Runs a command line and checks its exit status, unless `status` is None."""
        command = [str(word) for word in (BUILD / "bin/tensmith", *args)]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=900, env=CHECKS | os.environ
        )
        assert "Validation" not in result.stdout + result.stderr, result.stdout + result.stderr
        if status is not None:
            assert result.returncode == status, f"{' '.join(command)}\n{result.stderr}"
        return result

    @property
    def device(self):
        return "cpu" if self.kind == "portable" else self.kind

    @property
    def kind(self):
        """Of the target."""
        return str(self.target or "cpu").partition(":")[0]

    @property
    def machine(self):
        """None if `tensmith` itself runs the modules."""
        return self.chosen_machine or machine_for(self.target)

    def compile(self, model, *flags):
        """Returns the path of the compiled module, or of a library made of a static object."""
        if "--loader=static" in self.flags:
            folder = self._fresh("")
            folder.mkdir()
            self("compile", self.path(model), "-o", folder / "test.o", *self._with_target(flags))
            return link_static(folder)
        module = self._fresh(".tsm")
        self("compile", self.path(model), "-o", module, *self._with_target(flags))
        return module

    def run(self, model, inputs, *flags, outputs=1):
        """Returns the `outputs` results for a list of arrays, or a dict of them by name.

        A `ModelProto` knows its own number of outputs.
        """
        if isinstance(model, onnx.ModelProto):
            outputs, flags = len(model.graph.output), self._with_target(flags)
        if isinstance(inputs, dict):
            given = [f"--input={name}=@{self._save(value)}" for name, value in inputs.items()]
        else:
            given = [f"--input=@{self._save(value)}" for value in inputs]
        results = [self._fresh(".npy") for _ in range(outputs)]
        flags = (*flags, *self.run_flags)
        if self.machine:
            return self._run_on_machine(model, (*given, *flags), results)
        self("run", self.path(model), *given, *(f"--output=@{path}" for path in results), *flags)
        return [np.load(path) for path in results]

    def inspect(self, model, *flags):
        """What `inspect --json` says of the best target in the compiled model."""
        report = self("inspect", self.path(model), "--json", *self._with_target(flags)).stdout
        return json.loads(report)["targets"][0]

    def path(self, model):
        """Saves a model that is not a file yet."""
        if not isinstance(model, onnx.ModelProto):
            return model
        path = self._fresh(".onnx")
        onnx.save(model, path)
        return path

    def _run_on_machine(self, model, flags, results):
        """Each driver must give the same bits."""
        running = [flag for flag in flags if str(flag).startswith(RUN_FLAGS)]
        if isinstance(model, onnx.ModelProto) or Path(model).suffix not in (".tsm", ".vmfb", ".so"):
            compiling = [flag for flag in flags if flag not in (*running, *self.flags)]
            model = self.compile(model, *compiling)
        running += [f"--output=@{path}" for path in results]
        contents = set()
        for driver in self.drivers:
            for path in results:
                path.unlink(missing_ok=True)
            self.machine.run(model, f"--device={driver}", *running)
            contents.add(tuple(path.read_bytes() for path in results))
        assert len(contents) == 1
        return [np.load(path) for path in results]

    def _with_target(self, flags):
        if not self.target or any(str(flag).startswith("--target") for flag in flags):
            return (*flags, *self.flags)
        return (*flags, *self.flags, f"--target={self.target}")

    def _fresh(self, suffix):
        return self._scratch / f"{next(self._serial)}{suffix}"

    def _save(self, array):
        path = self._fresh(".npy")
        np.save(path, np.asarray(array, order="C") if self.machine else array)
        return path


@pytest.fixture
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tensmith(tmp_path, pytestconfig):
    scratch = tmp_path / "tensmith"
    scratch.mkdir()
    return Tool(scratch, pytestconfig.getoption("target"))


@pytest.fixture(scope="session")
def levels():
    """The x86-64 targets whose code this machine can run."""
    flags = Path("/proc/cpuinfo").read_text().split()
    newest = {"v2": "sse4_2", "v3": "avx2", "v4": "avx512vl"}
    return [f"cpu:x86-64-{level}" for level, flag in newest.items() if flag in flags]


@pytest.fixture(params=["cpu:x86-64-v2", "cpu:x86-64-v3", "cpu:x86-64-v4"])
def level(request, levels, tensmith):
    """Runs a test once for each level of the instruction set."""
    if tensmith.kind != "cpu" or tensmith.machine:
        if request.param_index > 0:
            pytest.skip(f"{tensmith.target} has no levels")
        return
    if request.param not in levels:
        pytest.skip(f"this machine cannot run {request.param}")
    tensmith.target = request.param


@pytest.fixture(scope="session")
def devices():
    """The target that suits each device, by its name."""
    listing = subprocess.check_output([BUILD / "bin/tensmith", "devices", "--targets"], text=True)
    return dict(line.split(maxsplit=1) for line in listing.splitlines())


@pytest.fixture(scope="session")
def needs(devices):
    """`needs(target)` skips the test if that is for a GPU that this machine lacks."""

    def check(target):
        kind = target.partition(":")[0]
        if kind in ("vulkan", "cuda") and f"{kind}:0" not in devices:
            pytest.skip(f"this machine has no {kind} device")

    return check


@pytest.fixture
def vulkan(needs):
    needs("vulkan")


@pytest.fixture
def cuda(devices, needs):
    """The GPU's capability, such as 90."""
    needs("cuda")
    return int(devices["cuda:0"].partition("_")[2])


@pytest.fixture(scope="session")
def oracle():
    """`oracle(model, inputs)` gives ONNX Runtime's results, with its graph rewrites off."""

    def run(model, inputs):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
        session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        if not isinstance(inputs, dict):
            names = [argument.name for argument in session.get_inputs()]
            inputs = dict(zip(names, inputs, strict=True))
        return session.run(None, inputs)

    return run


@pytest.fixture
def g(tensmith, oracle):
    """An empty model to build and check."""
    return Graph(tensmith, oracle)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data, beside the checkout."""
    path = ROOT.parent / "shared"
    if not path.is_dir():
        pytest.skip(f"no outside test data at {path}")
    return path


@pytest.fixture
def mlir(tensmith, tmp_path):
    return Programs(tensmith, tmp_path)
