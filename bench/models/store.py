"""Keeps each model, with its inputs, in a folder of the cache."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.models.catalog import Downloaded, Model, Quantized
from bench.models.inputs import Array
from bench.paths import CACHE, ROOT, cached


@dataclass(frozen=True)
class Workload:
    """A folder with `model.onnx` and, in signature order, `input0.npy`, `input1.npy`, ..."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def model(self) -> Path:
        """A TFLite file may stand in place of the ONNX one."""
        return next(self.folder.glob("model.tflite"), self.onnx)

    @property
    def size_bytes(self) -> int:
        """The size of the model, with its external weights."""
        return sum(path.stat().st_size for path in self.folder.glob("model.onnx*"))

    def load_inputs(self) -> list[Array]:
        count = len(list(self.folder.glob("input*.npy")))
        return [np.load(self.folder / f"input{index}.npy") for index in range(count)]

    def save_inputs(self, inputs: list[Array]) -> None:
        for index, value in enumerate(inputs):
            np.save(self.folder / f"input{index}.npy", value)


def fetch(model: Model) -> Workload:
    """Exports or downloads the model, unless the cache has it."""
    return Workload(cached(CACHE / "models" / model.name, lambda at: _make(model, Workload(at))))


def _make(model: Model, workload: Workload) -> None:
    print(f"Preparing {model.name}", file=sys.stderr)
    if isinstance(model.source, Downloaded):
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(model.source.repository, model.source.file), workload.onnx)
    else:
        tool = "quantize" if isinstance(model.source, Quantized) else "export"
        command = [sys.executable, "-m", f"bench.models.{tool}", model.name, str(workload.onnx)]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True)
    workload.save_inputs(model.inputs(np.random.default_rng(0)))
