"""IREE's Vulkan back end, for timing only.

Its modules keep their weights outside, as zeros, so that the cache is small enough to take from a
machine with IREE's compiler to one with only `iree-benchmark-module`.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.engines.iree import TOOLS, import_onnx, run_tool
from bench.models.store import Workload
from bench.paths import CACHE, cached


@dataclass(frozen=True)
class IreeVulkan:
    precision: str

    @property
    def name(self) -> str:
        return f"IREE {self.precision}"

    def prepare(self, workload: Workload) -> Path:
        """Gives a folder with the module, or with the compiler's refusal."""

        def import_stripped(folder: Path) -> None:
            whole = folder / "whole.irpa"
            import_onnx(
                workload,
                folder,
                "--externalize-params",
                "--params-scope=model",
                f"--save-params-to={whole}",
                half=self.precision == "f16",
            )
            run_tool(
                "iree-convert-parameters",
                f"--parameters={whole}",
                "--strip",
                f"--output={folder / 'zeros.irpa'}",
            )
            whole.unlink()

        def build(folder: Path) -> None:
            import_stripped(folder)
            flags = (
                "--iree-hal-target-device=vulkan",
                "--iree-vulkan-target=ampere",
                "--iree-opt-level=O3",
            )
            try:
                run_tool("iree-compile", folder / "model.mlir", *flags, "-o", folder / "model.vmfb")
            except subprocess.CalledProcessError as error:
                (folder / "refusal").write_text(error.stderr[:1000])
            (folder / "model.mlir").unlink()

        return cached(CACHE / "iree-vulkan" / f"{workload.name}-{self.precision}", build)

    def milliseconds(self, workload: Workload) -> float:
        folder = self.prepare(workload)
        if (folder / "refusal").exists():
            raise ValueError((folder / "refusal").read_text())
        command = [
            shutil.which("iree-benchmark-module") or str(TOOLS / "iree-benchmark-module"),
            f"--module={folder / 'model.vmfb'}",
            f"--parameters=model={folder / 'zeros.irpa'}",
            "--device=vulkan",
            "--function=main_graph",
            *(f"--input=@{path}" for path in sorted(workload.folder.glob("input*.npy"))),
            "--benchmark_min_warmup_time=0.2",
            "--benchmark_format=json",
            "--time_unit=ms",
        ]
        result = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120)
        return float(json.loads(result.stdout)["benchmarks"][0]["real_time"])
