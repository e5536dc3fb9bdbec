"""Builds modules with the flags that the suite exports, and keeps them until an input changes."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.definitions.configs import ModuleConfig
from bench.definitions.entities import ImportTool
from bench.definitions.flags import fill
from bench.engines.tensmith import TOOL
from bench.isolation import cost_of_tool, run_tool
from bench.models.store import Workload, files_of
from bench.paths import BUILD, IREE_STAND_INS, cached, digest
from bench.records import SuiteError, unknown
from bench.results import ModuleResult
from bench.running.machine import processor

MODULES = Path(os.environ.get("TENSMITH_SUITE_MODULES") or BUILD / "bench/modules").absolute()


@dataclass(frozen=True)
class Module:
    folder: Path
    output_count: int

    @property
    def file(self) -> Path:
        return self.folder / "module.vmfb"


def files_named_by(flags: Sequence[str]) -> list[Path]:
    values = (flag.rpartition("=")[2] for flag in flags)
    return [Path(value) for value in values if os.path.isfile(value)]  # noqa: PTH113


def fingerprint(config: ModuleConfig, source_files: Sequence[Path]) -> str:
    """Covers the flags and the files that they name, the model, and the compiler."""
    importer = config.imported_model.import_config
    flags = [*importer.import_flags, *config.compile_flags]
    tools = [IREE_STAND_INS / "iree-compile"]
    if importer.tool is ImportTool.TF_IMPORTER:
        tools.append(IREE_STAND_INS / importer.tool.value)
    # Code for "host" is for this very processor, and machines may share a folder.
    facts = flags, importer.tool.value, config.model.entry_function, processor()
    return digest(
        *facts, shutil.which("ptxas"), files=[*source_files, *files_named_by(flags), *tools]
    )


def _make(config: ModuleConfig, source: Path, folder: Path) -> None:
    importer, module = config.imported_model.import_config, Module(folder, 0).file
    if importer.tool is not ImportTool.NONE:
        flags = fill(importer.import_flags, ENTRY_FUNCTION=config.model.entry_function)
        run_tool(IREE_STAND_INS / importer.tool.value, source, *flags, "-o", folder / "imported")
        source = folder / "imported"
    flags = fill(config.compile_flags, MODULE_DIR=str(folder))
    seconds, peak = cost_of_tool(IREE_STAND_INS / "iree-compile", source, *flags, "-o", module)
    described = json.loads(run_tool(TOOL, "inspect", module, "--json", "--bytecode"))
    targets = described["targets"]
    parts = {
        "weights": described["weights"]["bytes"],
        "code": sum(t["code_bytes"] for t in targets),
    }
    facts = {
        "compile_seconds": seconds,
        "compile_peak_bytes": peak,
        "kernels": len(targets[0]["kernels"]),
        "launches": len(re.findall(r"^ *\d+ +launch ", targets[0]["bytecode"], re.M)),
        "size_bytes": parts | {"rest": module.stat().st_size - sum(parts.values())},
        "outputs": {each["name"]: len(each["results"]) for each in described["functions"]},
    }
    (folder / "facts.json").write_text(json.dumps(facts))


def build(config: ModuleConfig, workload: Workload, result: ModuleResult) -> Module:
    """Fills in `result`. A module that is reused keeps the compile time that it had."""
    source_files = files_of(workload.file)
    result.fingerprint = fingerprint(config, source_files)
    result.model_bytes = sum(path.stat().st_size for path in source_files)
    home = MODULES / digest(config.composite_id)
    for stale in home.glob("[!.]*"):
        if stale.name != result.fingerprint:
            shutil.rmtree(stale)
    folder = cached(home / result.fingerprint, lambda at: _make(config, workload.file, at))
    facts = json.loads((folder / "facts.json").read_text())
    outputs: dict[str, int] = facts.pop("outputs")
    vars(result).update(facts)
    if config.model.entry_function not in outputs:
        raise SuiteError(
            f"entry_function: {unknown('function', config.model.entry_function, outputs)}"
        )
    return Module(folder, outputs[config.model.entry_function])
