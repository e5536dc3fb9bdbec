"""Tensmith: compiled by the command-line tool, then called in this process."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from bench.engines import c_api
from bench.models.store import Workload
from bench.paths import BUILD

TOOL = BUILD / "bin/tensmith"


@dataclass(frozen=True)
class Tensmith:
    name: str = "Tensmith"
    flags: tuple[str, ...] = ()
    device: str = "cpu"

    def library(self) -> object:
        return c_api.library()

    def compile(self, workload: Workload, module: Path) -> None:
        command = [TOOL, "compile", workload.model, "-o", module, *self.flags]
        subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)

    def prepare(self, workload: Workload) -> Path:
        """Compiles, unless the module is newer than both the model and the compiler."""
        module = BUILD / "bench/modules" / quote(f"{workload.name}{''.join(self.flags)}.tsm", "=")
        module.parent.mkdir(parents=True, exist_ok=True)
        changed = max(TOOL.stat().st_mtime, workload.model.stat().st_mtime)
        if not module.exists() or module.stat().st_mtime <= changed:
            self.compile(workload, module)
        return module

    def load(self, file: Path, threads: int) -> c_api.Context:
        return c_api.Context(file, self.device, threads)


TENSMITH = Tensmith()
