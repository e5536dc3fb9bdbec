"""IREE. Its imports and modules are cached, with the time they took, since they are slow."""

import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

import onnx

from bench.engines import Call, Session
from bench.models.inputs import Array
from bench.models.store import Workload
from bench.paths import CACHE, cached

TOOLS = Path(sys.executable).parent
TIME_LIMIT_SECONDS = 1800
OLDEST_OPSET = 17  # That IREE supports well.
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    # Under the default limit it refuses some attention layers.
    "--iree-llvmcpu-stack-allocation-limit=262144",
]
# Which is the fastest depends on the model, so the benchmark tries them all.
VARIANTS = {
    "plain": [],
    "tiled": ["--iree-opt-data-tiling"],
    "early-tiled": [
        "--iree-opt-experimental-early-data-tiling",
        "--iree-dispatch-creation-experimental-set-data-tiling-ops=matmul",
        "--iree-dispatch-creation-experimental-set-data-tiling-ops=convolution",
    ],
}


def run_tool(name: str, *args: str | Path) -> None:
    command = [TOOLS / name, *args]
    subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)


def import_onnx(workload: Workload, folder: Path, *flags: str, half: bool = False) -> None:
    """Fixes the inputs' shapes first: IREE is faster with them, and refuses some models without."""
    model = onnx.load(workload.onnx)
    for declared, value in zip(model.graph.input, workload.load_inputs(), strict=True):
        for dim, size in zip(declared.type.tensor_type.shape.dim, value.shape, strict=True):
            dim.dim_value = size
    if any(not opset.domain and opset.version < OLDEST_OPSET for opset in model.opset_import):
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    if half:
        model = import_module("onnxruntime.transformers.float16").convert_float_to_float16(
            model, keep_io_types=True
        )
        # The converter leaves its casts at the end.
        import_module("onnxruntime.transformers.onnx_model").OnnxModel(model).topological_sort()
    fixed = folder / "model.onnx"
    onnx.save(model, fixed)
    run_tool("iree-import-onnx", fixed, *flags, "-o", folder / "model.mlir")
    fixed.unlink()


@dataclass(frozen=True)
class Iree:
    variant: str

    @property
    def name(self) -> str:
        return f"IREE {self.variant}"

    def library(self) -> ModuleType:
        return import_module("iree.runtime")

    def prepare(self, workload: Workload) -> Path:
        home = CACHE / "iree" / metadata.version("iree-base-compiler") / workload.name

        def build(folder: Path) -> None:
            source = cached(home / "imported", lambda at: import_onnx(workload, at)) / "model.mlir"
            flags = [*FLAGS, *VARIANTS[self.variant]]
            start = time.perf_counter()
            run_tool("iree-compile", source, *flags, "-o", folder / "model.vmfb")
            (folder / "seconds").write_text(str(time.perf_counter() - start))

        return cached(home / self.variant, build) / "model.vmfb"

    def compile_seconds(self, workload: Workload) -> float:
        """What `iree-compile` took, without the import that comes before it."""
        return float(self.prepare(workload).with_name("seconds").read_text())

    def load(self, file: Path, threads: int) -> Session:
        runtime = self.library()
        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}", "--task_worker_stack_size=1048576"
        )
        # A driver reads the thread count once, when it is made.
        runtime._binding.clear_hal_driver_cache()
        driver = runtime.get_driver("local-sync" if threads == 1 else "local-task")
        device = driver.create_default_device(allocators=["caching"])
        config = runtime.Config(device=device)
        module = runtime.VmModule.mmap(config.vm_instance, str(file))
        [name] = (name for name in module.function_names if "$" not in name and name != "__init")
        function = runtime.load_vm_module(module, config)[name]

        def bind(inputs: list[Array]) -> Call:
            arguments = [runtime.asdevicearray(device, value) for value in inputs]

            def call() -> list[Array]:
                results = function(*arguments)
                several = isinstance(results, tuple)
                return [result.to_host() for result in (results if several else [results])]

            return call

        return bind
