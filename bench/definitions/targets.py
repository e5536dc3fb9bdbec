"""What code is compiled for, and the compiler's flags for each."""

import re
from dataclasses import dataclass
from enum import Enum

from bench.records import FieldError, unknown


class Backend(Enum):
    LLVM_CPU = "llvm-cpu"
    VMVX = "vmvx"
    CUDA = "cuda"
    ROCM = "rocm"
    VULKAN_SPIRV = "vulkan-spirv"
    METAL_SPIRV = "metal-spirv"


class Abi(Enum):
    VMVX = "vmvx"
    LINUX_GNU = "linux-gnu"
    LINUX_ANDROID29 = "linux-android29"
    VULKAN_ANDROID30 = "android30"
    VULKAN_ANDROID31 = "android31"
    VULKAN_LINUX = "linux"
    MACOS = "macos"

    @property
    def is_android(self) -> bool:
        return "android" in self.value


@dataclass(frozen=True)
class Family:
    backend: Backend
    # The first is the default.
    abis: tuple[Abi, ...]
    # Templates, of `chip` and `abi`.
    flags: tuple[str, ...] = ()
    chips: str = r"\w+"
    # How IREE's JSON spells the family, if not as its name.
    member: str = ""


def _riscv(bits: int, abi: str, features: str) -> Family:
    flags = (
        f"--iree-llvmcpu-target-triple=riscv{bits}-pc-{{abi}}",
        f"--iree-llvmcpu-target-cpu=generic-rv{bits}",
        f"--iree-llvmcpu-target-abi={abi}",
        f"--iree-llvmcpu-target-cpu-features={features}",
        "--riscv-v-fixed-length-vector-lmul-max=8",
    )
    return Family(Backend.LLVM_CPU, (Abi.LINUX_GNU,), flags, "generic", f"RV{bits}")


_LINUX = (Abi.LINUX_GNU,)
_LINUX_OR_ANDROID = (Abi.LINUX_GNU, Abi.LINUX_ANDROID29)
_X86 = ("--iree-llvmcpu-target-triple=x86_64-unknown-{abi}", "--iree-llvmcpu-target-cpu={chip}")
_ARM = ("--iree-llvmcpu-target-triple=aarch64-none-{abi}",)
_VULKAN = Family(
    Backend.VULKAN_SPIRV,
    (Abi.VULKAN_LINUX, Abi.VULKAN_ANDROID30, Abi.VULKAN_ANDROID31),
    ("--iree-vulkan-target-triple={chip}-unknown-{abi}",),
)

FAMILIES = {
    "x86_64": Family(Backend.LLVM_CPU, _LINUX_OR_ANDROID, _X86),
    "armv8.2-a": Family(Backend.LLVM_CPU, _LINUX_OR_ANDROID, _ARM, "generic", "ARMV8_2_A"),
    "armv9-a": Family(Backend.LLVM_CPU, _LINUX_OR_ANDROID, _ARM, "generic", "ARMV9_A"),
    "riscv_64": _riscv(64, "lp64d", "+m,+a,+f,+d,+zvl512b,+v"),
    "riscv_32": _riscv(32, "ilp32", "+m,+a,+f,+zvl512b,+zve32f"),
    "vmvx": Family(Backend.VMVX, (Abi.VMVX,), chips="generic"),
    "cuda": Family(Backend.CUDA, _LINUX, ("--iree-hal-cuda-llvm-target-arch={chip}",), r"sm_\d+"),
    "rocm": Family(Backend.ROCM, _LINUX, ("--iree-rocm-target={chip}",), r"gfx\w+"),
    "apple": Family(Backend.METAL_SPIRV, (Abi.MACOS,)),
    **dict.fromkeys(("nvidia", "amd", "intel", "arm", "qualcomm", "vulkan"), _VULKAN),
}


@dataclass(frozen=True)
class Architecture:
    family: str
    chip: str

    def __str__(self) -> str:
        return f"{self.family}-{self.chip}"

    @property
    def member(self) -> str:
        """Its name in IREE's JSON."""
        return f"{_prefix(self.family)}{self.chip.replace('sm_', 'sm')}".upper()

    @staticmethod
    def parse(text: str) -> "Architecture":
        """Takes either spelling: "cuda-sm_80" or "CUDA_SM80"."""
        lower = text.lower()
        for name, family in FAMILIES.items():
            for prefix in (f"{name}-", _prefix(name).lower()):
                if lower.startswith(prefix):
                    chip = re.sub(r"^sm(?=\d)", "sm_", lower[len(prefix) :].replace("-", "_"))
                    if not re.fullmatch(family.chips, chip, re.ASCII):
                        raise ValueError(f"{name} has no chip {chip!r}")
                    return Architecture(name, chip)
        problem = unknown("family", lower.rpartition("-")[0] or lower, FAMILIES)
        raise ValueError(f"expected FAMILY-CHIP, such as x86_64-host; {problem}")

    def runs(self, code: "Architecture") -> bool:
        """Whether a device of this kind may run that code. The runtime checks its features."""
        if "vmvx" in (code.family, self.family):
            backends = Backend.LLVM_CPU, Backend.VMVX
            return code.family == "vmvx" and FAMILIES[self.family].backend in backends
        if code.family == self.family == "cuda":
            return int(code.chip[3:]) <= int(self.chip[3:])
        return code.family == self.family or (self.family, code.family) == ("armv9-a", "armv8.2-a")


def _prefix(family: str) -> str:
    return f"{FAMILIES[family].member or family}_"


@dataclass(frozen=True)
class CompileTarget:
    target_backend: Backend
    target_architecture: Architecture
    target_abi: Abi

    def __post_init__(self) -> None:
        family, backend = FAMILIES[self.target_architecture.family], self.target_backend
        if family.backend is not backend:
            problem = f"{self.target_architecture} needs {family.backend.value}"
            raise FieldError("backend", f"{problem}, not {backend.value}")
        if self.target_abi not in family.abis:
            choices = " or ".join(abi.value for abi in family.abis)
            problem = f"{self.target_architecture} needs {choices}, not {self.target_abi.value}"
            raise FieldError("abi", problem)

    def __str__(self) -> str:
        names = self.target_architecture, self.target_abi.name, self.target_backend.name
        return "-".join(map(str, names)).lower()

    @property
    def flags(self) -> list[str]:
        family, chip = self.target_architecture.family, self.target_architecture.chip
        if family == "x86_64":
            chip = chip.replace("_", "-")
        return [
            flag.format(chip=chip, abi=self.target_abi.value) for flag in FAMILIES[family].flags
        ]
