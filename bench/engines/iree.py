"""IREE. Its imports and modules are cached, with the time they took, since they are slow."""

import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType

from bench.engines import Call, Session
from bench.models.inputs import Array
from bench.models.store import Workload
from bench.paths import CACHE, cached

TOOLS = Path(sys.executable).parent
TIME_LIMIT_SECONDS = 1800
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
]


def _run_tool(name: str, *args: str | Path) -> None:
    command = [TOOLS / name, *args]
    subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)


@dataclass(frozen=True)
class Iree:
    # Which is faster depends on the model, so the benchmark tries both.
    data_tiling: bool

    @property
    def name(self) -> str:
        return "IREE data-tiled" if self.data_tiling else "IREE"

    def library(self) -> ModuleType:
        return import_module("iree.runtime")

    def prepare(self, workload: Workload) -> Path:
        home = CACHE / "iree" / metadata.version("iree-base-compiler") / workload.name

        def translate(folder: Path) -> None:
            _run_tool("iree-import-onnx", workload.onnx, "-o", folder / "model.mlir")

        def build(folder: Path) -> None:
            source = cached(home / "imported", translate) / "model.mlir"
            tiling = f"--iree-opt-data-tiling={str(self.data_tiling).lower()}"
            start = time.perf_counter()
            _run_tool("iree-compile", source, *FLAGS, tiling, "-o", folder / "model.vmfb")
            (folder / "seconds").write_text(str(time.perf_counter() - start))

        return cached(home / ("data-tiled" if self.data_tiling else "plain"), build) / "model.vmfb"

    def compile_seconds(self, workload: Workload) -> float:
        """What `iree-compile` took, without the import that comes before it."""
        return float(self.prepare(workload).with_name("seconds").read_text())

    def load(self, file: Path, threads: int) -> Session:
        runtime = self.library()
        runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
        driver = runtime.create_hal_driver("local-sync" if threads == 1 else "local-task")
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
