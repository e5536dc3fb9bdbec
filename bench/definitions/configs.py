"""What the parts compose into: a model to import, a module to make, and a run of it."""

import hashlib
from dataclasses import dataclass
from enum import Enum

from bench.definitions.entities import (
    CompileConfig,
    Device,
    Driver,
    ExecutionConfig,
    ImportConfig,
    InputData,
    Loader,
    Model,
    Words,
)
from bench.definitions.flags import check_flags
from bench.definitions.targets import Backend
from bench.records import FieldError

# A part with this id leaves the ids of what it joins unchanged.
TRANSPARENT_ID = "00000000-0000-0000-0000-000000000000"
DEFAULT_INPUT = InputData(TRANSPARENT_ID, "default")


def composite_id(*ids: str) -> str:
    parts = (f"{index}-{each}" for index, each in enumerate(ids) if each != TRANSPARENT_ID)
    return hashlib.sha256(":".join(parts).encode()).hexdigest()


@dataclass(frozen=True)
class ImportedModel:
    composite_id: str
    name: str
    model: Model
    import_config: ImportConfig

    @staticmethod
    def of(model: Model, config: ImportConfig) -> "ImportedModel":
        name = f"{model.name}({config.name})"
        return ImportedModel(composite_id(model.id, config.id), name, model, config)


@dataclass(frozen=True)
class ModuleConfig:
    """IREE's module-generation config."""

    composite_id: str
    name: str
    imported_model: ImportedModel
    compile_config: CompileConfig
    compile_flags: Words
    tags: Words = ()
    presets: Words = ()

    def __post_init__(self) -> None:
        check_flags("compile_flags", self.compile_flags, "MODULE_DIR")

    @staticmethod
    def of(imported: ImportedModel, config: CompileConfig) -> "ModuleConfig":
        targets = config.compile_targets
        flags = (
            f"--iree-hal-target-backends={','.join(t.target_backend.value for t in targets)}",
            f"--iree-input-type={imported.import_config.dialect_type.value}",
            *(flag for target in targets for flag in target.flags),
            *config.extra_flags,
        )
        identity = composite_id(imported.composite_id, config.id)
        return ModuleConfig(identity, f"{imported.name} {config.name}", imported, config, flags)

    @property
    def model(self) -> Model:
        return self.imported_model.model


class RunTool(Enum):
    IREE_BENCHMARK_MODULE = "iree-benchmark-module"


@dataclass(frozen=True)
class RunConfig:
    composite_id: str
    name: str
    module_generation_config: ModuleConfig
    module_execution_config: ExecutionConfig
    target_device_spec: Device
    input_data: InputData
    run_flags: Words
    tags: Words = ()
    presets: Words = ()
    tool: RunTool = RunTool.IREE_BENCHMARK_MODULE

    def __post_init__(self) -> None:
        check_flags("run_flags", self.run_flags, "GPU_ID", "MODULE_DIR")
        config, execution, device = self.module.compile_config, self.execution, self.device
        target = next(
            (t for t in config.compile_targets if t.target_backend is execution.backend), None
        )
        if target is None:
            problem = f"{execution.name} runs {execution.backend.value} code"
            raise FieldError("executions", f"{problem}, and {config.name} makes none")
        wants_library = execution.loader is Loader.SYSTEM_LIBRARY
        if execution.backend is Backend.LLVM_CPU and wants_library != config.links_system_library:
            problem = (
                "system-library goes with --iree-llvmcpu-link-embedded=false, and only it does"
            )
            raise FieldError("executions", f"{execution.name} cannot load {config.name}: {problem}")
        is_portable = execution.backend is Backend.VMVX or device.emulated
        if not device.architecture.runs(target.target_architecture) or not (
            is_portable or target.target_abi.is_android == device.is_android
        ):
            about = f"{device.architecture}, {device.host_environment.value}"
            raise FieldError("devices", f"{device.name} ({about}) cannot run {target}")

    @staticmethod
    def of(
        module: ModuleConfig, execution: ExecutionConfig, device: Device, data: InputData
    ) -> "RunConfig":
        numbered = execution.driver in (Driver.CUDA, Driver.HIP)
        flags = (
            f"--function={module.model.entry_function}",
            *execution.extra_flags,
            f"--device={execution.driver.value}{'://${GPU_ID}' * numbered}",
        )
        identity = composite_id(module.composite_id, execution.id, device.id, data.id)
        name = f"{module.name} {execution.name} with {data.name} @ {device.name}"
        return RunConfig(identity, name, module, execution, device, data, flags)

    @property
    def module(self) -> ModuleConfig:
        return self.module_generation_config

    @property
    def execution(self) -> ExecutionConfig:
        return self.module_execution_config

    @property
    def device(self) -> Device:
        return self.target_device_spec
