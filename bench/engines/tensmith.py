"""Tensmith, called in this process: a module of the suite, and other ways to run its model."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.definitions.configs import RunConfig
from bench.engines import Engine, c_api
from bench.isolation import run_tool
from bench.models.store import Workload, fetch, unquantized
from bench.paths import BUILD
from bench.timing import elapsed

TOOL = BUILD / "bin/tensmith"


class Compiled(Engine):
    name, is_peer = "Tensmith", False

    def __init__(
        self,
        file: Path,
        device: str = "cpu",
        function: str | None = None,
        archives: Sequence[tuple[str, Path]] = (),
    ) -> None:
        self.file, self.device, self.function, self.archives = file, device, function, archives

    def library(self) -> object:
        return c_api.library()

    def load(self, workload: Workload, threads: int) -> c_api.Context:
        return c_api.Context(
            self.file, self.device, threads, function=self.function, archives=self.archives
        )


class Tensmith(Compiled):
    """Compiles for itself, with `tensmith compile` and no flags but those given."""

    def __init__(self, *flags: str, device: str = "cpu") -> None:
        self._scratch = TemporaryDirectory()
        super().__init__(Path(self._scratch.name, "model.tsm"), device)
        self._flags = flags

    def compile(self, source: Path, *flags: str) -> float:
        return elapsed(
            lambda: run_tool(TOOL, "compile", source, *self._flags, *flags, "-o", self.file)
        )

    def prepare(self, workload: Workload) -> float:
        return self.compile(workload.file)


class Unquantized(Tensmith):
    name = "Tensmith f32"

    def suits(self, run: RunConfig) -> bool:
        return super().suits(run) and run.module.model.is_quantized_here

    def prepare(self, workload: Workload) -> float:
        return self.compile(fetch(unquantized(workload.model)).file)


class FixedShapes(Tensmith):
    name = "Tensmith, fixed shapes"

    def prepare(self, workload: Workload) -> float:
        import onnx

        graph = onnx.load(workload.file, load_external_data=False).graph
        inputs = zip(graph.input, workload.load_inputs(), strict=False)
        shapes = (f"--shape={port.name}={'x'.join(map(str, x.shape))}" for port, x in inputs)
        return self.compile(workload.file, *shapes)


class ExportedWeights(Tensmith):
    name = "Tensmith, exported weights"

    def prepare(self, workload: Workload) -> float:
        archive = self.file.with_name("weights.irpa")
        self.archives = [("", archive)]
        return self.compile(workload.file, f"--export-parameters={archive}")


class PackedWeights(ExportedWeights):
    name = "Tensmith, packed weights"

    def prepare(self, workload: Workload) -> float:
        seconds, packed = super().prepare(workload), self.file.with_name("packed.irpa")
        exported = f"--parameters={self.archives[0][1]}"
        run_tool(TOOL, "params", "pack", self.file, exported, "-o", packed, "--quiet")
        self.archives = [("", packed)]
        return seconds


class Inline(Tensmith):
    name = "Tensmith, inline"

    def __init__(self) -> None:
        super().__init__(device="cpu-sync")
