"""IREE's Vulkan back end on the models of the preset vulkan-nvidia, for timing only.

Its modules keep their weights outside, as zeros, so that the cache is small enough to take from a
machine with IREE's compiler to one with only `iree-benchmark-module`.
"""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.definitions.entities import Model
from bench.engines.iree import TOOLS, import_onnx
from bench.isolation import run_tool
from bench.models.catalog import select
from bench.models.files import write_arrays
from bench.models.inputs import generate
from bench.models.store import fetch
from bench.paths import CACHE, cached
from bench.records import SuiteError
from bench.studies.study import Study

PRECISIONS = ("f32", "f16")
FLAGS = ("--iree-hal-target-device=vulkan", "--iree-vulkan-target=ampere", "--iree-opt-level=O3")


def _compiled(model: Model, precision: str) -> Path:
    """Gives a folder with the module, or with the compiler's refusal."""

    def build(folder: Path) -> None:
        whole, source = folder / "whole.irpa", folder / "model.mlir"
        outside = "--externalize-params", "--params-scope=model", f"--save-params-to={whole}"
        import_onnx(fetch(model), folder, *outside, half=precision == "f16")
        stripping = f"--parameters={whole}", "--strip", f"--output={folder / 'zeros.irpa'}"
        run_tool(TOOLS / "iree-convert-parameters", *stripping)
        whole.unlink()
        try:
            run_tool(TOOLS / "iree-compile", source, *FLAGS, "-o", folder / "model.vmfb")
        except SuiteError as error:
            (folder / "refusal").write_text(str(error)[:1000])
        source.unlink()

    return cached(CACHE / "iree-vulkan" / f"{model.name}-{precision}", build)


def _milliseconds(model: Model, precision: str) -> float:
    folder = _compiled(model, precision)
    if (folder / "refusal").exists():
        raise SuiteError((folder / "refusal").read_text())
    with TemporaryDirectory() as scratch:
        report = run_tool(
            shutil.which("iree-benchmark-module") or TOOLS / "iree-benchmark-module",
            f"--module={folder / 'model.vmfb'}",
            f"--parameters=model={folder / 'zeros.irpa'}",
            "--device=vulkan",
            "--function=main_graph",
            *(f"--input=@{path}" for path in write_arrays(Path(scratch), "input", generate(model))),
            "--benchmark_min_warmup_time=0.2",
            "--benchmark_format=json",
            "--time_unit=ms",
        )
    return float(json.loads(report)["benchmarks"][0]["real_time"])


def prepare() -> None:
    for model in select("offline"):
        for precision in PRECISIONS:
            _compiled(model, precision)


def run(study: Study) -> None:
    rows = study.table("Milliseconds for IREE on Vulkan")
    for model in select("offline"):
        rows.append({"Model": model.name})
        for precision in PRECISIONS:
            with study.attempt(f"IREE on {model.name} in {precision}", by_peer=True):
                rows[-1][precision] = _milliseconds(model, precision)
