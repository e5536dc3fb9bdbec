"""The parts that a benchmark is made of. Fields have IREE's names, and ours come after them."""

import re
from dataclasses import dataclass
from enum import Enum
from urllib.parse import urlsplit

from bench.definitions.flags import check_flags, value_of
from bench.definitions.targets import Architecture, Backend, CompileTarget
from bench.records import FieldError, unknown

Words = tuple[str, ...]

# The types that NumPy has, with its names for them.
ELEMENTS = {
    "i1": "bool",
    **{f"{ours}{bits}": f"int{bits}" for ours in ("i", "si") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
SCHEMES = ("", "file", "http", "https", "hf", "torch", "jax", "graph")
PEERS = (
    *("onnxruntime", "openvino", "litert", "xla", "pytorch-f16"),
    *("iree-plain", "iree-tiled", "iree-early-tiled", "iree-vmvx", "iree-vmvx-microkernels"),
    *("unquantized", "fixed-shapes", "exported-weights", "packed-weights", "inline"),
)
GPU_STUDIES = (
    *("cuda-kernels", "vulkan-kernels", "torch-compile", "iree-vulkan"),
    *("cuda-generation", "cuda-ranks"),
)
STUDIES = (
    *("stream", "idle", "archive", "embedding", "growth", "ranks", "inductor", "generation"),
    *GPU_STUDIES,
)


def parse_type(text: str) -> tuple[tuple[int, ...], str]:
    """Gives the shape of "2x3xf32", and NumPy's name for its elements."""
    *sizes, element = text.lower().split("x")
    if element not in ELEMENTS or not all(re.fullmatch(r"[0-9]{1,9}", size) for size in sizes):
        raise FieldError("input_types", f"expected a type such as 1x128xf32, got {text!r}")
    return tuple(map(int, sizes)), ELEMENTS[element]


class SourceType(Enum):
    EXPORTED_ONNX = "onnx"
    EXPORTED_TFLITE = "tflite"
    EXPORTED_STABLEHLO_MLIR = "stablehlo"
    EXPORTED_LINALG_MLIR = "linalg"
    EXPORTED_TF_V1 = "tf_v1"
    EXPORTED_TF_V2 = "tf_v2"


class Generator(Enum):
    NOISE = "noise"
    IMAGE = "image"
    SENTENCES = "sentences"


class Quantization(Enum):
    NONE = "none"
    # The file is quantized already.
    GIVEN = "given"
    # By the suite: calibrated and in QDQ form, or with its ranges found at each call.
    STATIC = "static"
    DYNAMIC = "dynamic"


@dataclass(frozen=True)
class Model:
    id: str
    name: str
    source_type: SourceType
    source_url: str
    tags: Words = ()
    entry_function: str = "main"
    input_types: Words = ()
    input_url: str | None = None
    expected_output_url: str | None = None
    verify_params: Words = ()
    external_param_urls: Words = ()
    sha256: str | None = None
    generator: Generator = Generator.NOISE
    quantization: Quantization = Quantization.NONE
    tolerance: float | None = None

    def __post_init__(self) -> None:
        shapes = [shape for shape, _ in map(parse_type, self.input_types)]
        check_flags("verify_params", self.verify_params)
        if self.scheme not in SCHEMES:
            raise FieldError("source", unknown("kind of source", self.scheme, SCHEMES[1:]))
        if self.sha256 is not None and not re.fullmatch("[0-9a-f]{64}", self.sha256):
            raise FieldError("sha256", "expected 64 hexadecimal digits")
        if self.tolerance is not None and self.tolerance < 0:
            raise FieldError("tolerance", "it must not be negative")
        if self.is_quantized_here and self.source_type is not SourceType.EXPORTED_ONNX:
            raise FieldError("quantization", "only an ONNX model can be quantized here")
        if self.expected_output_url and self.input_types and not self.input_url:
            raise FieldError("expected_outputs", "they need the inputs that they are for")
        if self.generator is Generator.IMAGE and not (
            [len(shape) for shape in shapes] == [4]
            and shapes[0][1:] == (3, *[shapes[0][-1] // 16 * 16] * 2)
        ):
            raise FieldError("generator", "image needs one input Nx3xSxS, with S a multiple of 16")
        if self.generator is Generator.SENTENCES and not (
            1 <= len(shapes) <= 3 and all(len(shape) == 2 for shape in shapes)
        ):
            raise FieldError("generator", "sentences needs one to three inputs, of rank 2")

    @property
    def scheme(self) -> str:
        return urlsplit(self.source_url).scheme

    @property
    def is_quantized_here(self) -> bool:
        return self.quantization in (Quantization.STATIC, Quantization.DYNAMIC)


class ImportTool(Enum):
    NONE = "none"
    TF_IMPORTER = "iree-import-tf"
    TFLITE_IMPORTER = "iree-import-tflite"


class Dialect(Enum):
    NONE = "none"
    TOSA = "tosa"
    STABLEHLO = "stablehlo"


@dataclass(frozen=True)
class ImportConfig:
    id: str
    name: str
    tool: ImportTool = ImportTool.NONE
    dialect_type: Dialect = Dialect.NONE
    import_flags: Words = ()

    def __post_init__(self) -> None:
        check_flags("import_flags", self.import_flags, "ENTRY_FUNCTION")


@dataclass(frozen=True)
class CompileConfig:
    id: str
    name: str
    compile_targets: tuple[CompileTarget, ...]
    tags: Words = ()
    extra_flags: Words = ()
    label: str = ""
    # For flags that trade accuracy away.
    tolerance: float | None = None

    def __post_init__(self) -> None:
        check_flags("extra_flags", self.extra_flags, "MODULE_DIR")
        backends = [target.target_backend for target in self.compile_targets]
        if not backends:
            raise FieldError("targets", "there must be at least one")
        if len(set(backends)) < len(backends):
            raise FieldError("targets", "IREE's flags can name only one target for each back end")

    @property
    def links_system_library(self) -> bool:
        return value_of(self.extra_flags, "--iree-llvmcpu-link-embedded") in ("false", "0")


class Loader(Enum):
    NONE = "none"
    EMBEDDED_ELF = "embedded-elf"
    SYSTEM_LIBRARY = "system-library"
    VMVX_MODULE = "vmvx-module"


class Driver(Enum):
    LOCAL_SYNC = "local-sync"
    LOCAL_TASK = "local-task"
    CUDA = "cuda"
    HIP = "hip"
    VULKAN = "vulkan"


_GPU_BACKENDS = {
    Driver.CUDA: Backend.CUDA,
    Driver.HIP: Backend.ROCM,
    Driver.VULKAN: Backend.VULKAN_SPIRV,
}
THREADS_FLAG = "--task_topology_group_count"


@dataclass(frozen=True)
class ExecutionConfig:
    id: str
    name: str
    driver: Driver
    loader: Loader = Loader.NONE
    tags: Words = ()
    extra_flags: Words = ()
    label: str = ""

    def __post_init__(self) -> None:
        check_flags("extra_flags", self.extra_flags, "GPU_ID", "MODULE_DIR")
        if self.is_on_gpu != (self.loader is Loader.NONE):
            need = "takes no" if self.is_on_gpu else "needs a"
            raise FieldError("loader", f"the driver {self.driver.value} {need} loader")
        if (count := value_of(self.extra_flags, THREADS_FLAG)) is not None:
            if not re.fullmatch("[0-9]{1,4}", count) or not 1 <= int(count) <= 1024:
                raise FieldError("threads", f"expected 1 to 1024, got {count}")
            if self.driver is not Driver.LOCAL_TASK:
                raise FieldError("threads", f"the driver {self.driver.value} has no threads")

    @property
    def is_on_gpu(self) -> bool:
        return self.driver in _GPU_BACKENDS

    @property
    def backend(self) -> Backend:
        """Whose code it runs."""
        on_cpu = Backend.VMVX if self.loader is Loader.VMVX_MODULE else Backend.LLVM_CPU
        return _GPU_BACKENDS.get(self.driver, on_cpu)

    @property
    def threads(self) -> int:
        """0 stands for one on each core."""
        inline = self.driver is Driver.LOCAL_SYNC
        return int(value_of(self.extra_flags, THREADS_FLAG) or inline)


class Host(Enum):
    LINUX_X86_64 = "linux-x86_64"
    LINUX_AARCH64 = "linux-aarch64"
    LINUX_RISCV64 = "linux-riscv64"
    ANDROID_ARMV8_2_A = "android-armv8.2-a"


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    device_name: str
    architecture: Architecture
    host_environment: Host = Host.LINUX_X86_64
    tags: Words = ()
    device_parameters: Words = ()
    # A part of what the driver calls it, which tells it from other GPUs.
    description: str = ""
    # For another machine: a command that runs tensmith-mini there, and the programs it needs.
    runner: Words = ()
    needs: Words = ()
    emulated: bool = False

    @property
    def is_android(self) -> bool:
        return self.host_environment is Host.ANDROID_ARMV8_2_A


@dataclass(frozen=True)
class InputData:
    """By default, a model's own inputs if it has any, and otherwise seeded ones."""

    id: str
    name: str
    seed: int | None = None
    zeros: bool = False
    # They replace the first sizes of each input.
    leading_sizes: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.seed is not None and (self.seed < 0 or self.zeros):
            raise FieldError("seed", "zeros have none" if self.zeros else "it must not be negative")
        if any(size < 1 for size in self.leading_sizes):
            raise FieldError("leading_sizes", "each must be at least 1")

    @property
    def is_models_own(self) -> bool:
        return self.seed is None and not self.zeros and not self.leading_sizes


@dataclass(frozen=True)
class Preset:
    """Benchmarks join a preset by its name. It needs an entry only to change these."""

    id: str
    name: str
    description: str = ""
    peers: Words = ("onnxruntime", "openvino", "litert", "xla")
    # For each row, shared by all that take turns in it.
    seconds: float = 4.5
    studies: Words = ()

    def __post_init__(self) -> None:
        for field, noun, known in ("peers", "peer", PEERS), ("studies", "study", STUDIES):
            for name in getattr(self, field):
                if name not in known:
                    raise FieldError(field, unknown(noun, name, known))
        if self.seconds < 0:
            raise FieldError("seconds", "it must not be negative")
