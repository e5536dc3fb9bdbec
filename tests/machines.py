"""Other machines, under QEMU. Each one's runtime is cross-built when a test first needs it.

`pytest tests/kernels --target=cpu:aarch64` runs tests on one. For those with Linux, QEMU_CPU in the
environment chooses another processor, such as cortex-a53.
"""

import fcntl
import functools
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import SkipTest

from bench.paths import BUILD, ROOT

STRICT = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"


def call(*command, **options):
    """Gives the standard output of a command that must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
    if "decode_save_opc: Assertion" in result.stderr:
        raise SkipTest("QEMU 7.2 aborts on RISC-V's vfcvt.rtz")
    assert result.returncode == 0, f"{' '.join(words)}\n{result.stdout}{result.stderr}"
    return result.stdout


def build_runtime(name, *definitions, then=lambda folder: None):
    """Builds the runtime alone, with no warning, and gives the folder. Workers take turns."""
    folder = BUILD / "runtimes" / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = "cmake", "-S", ROOT, "-B", folder, "-GNinja", STRICT, *definitions
        if not (configured := folder / "command").exists() or configured.read_text() != str(
            command
        ):
            call(*command, "--fresh")
            configured.write_text(str(command))
        call("cmake", "--build", folder, "--parallel", os.cpu_count())
        then(folder)
    return folder


def link_static(folder):
    """Makes of a folder's test.o the library that tensmith-mini-static takes."""
    call("ld.lld-22", "-shared", "--no-undefined", folder / "test.o", "-o", folder / "test.so")
    return folder / "test.so"


def toolchain(name):
    return f"--toolchain={ROOT}/cmake/toolchains/{name}.cmake"


@dataclass(frozen=True)
class Linux:
    architecture: str
    processor: str
    has_os = True

    @functools.cached_property
    def folder(self):
        name = f"{self.architecture}-linux"
        flags = "-DTENSMITH_CUDA=OFF", "-DTENSMITH_VULKAN=OFF", "-DCMAKE_BUILD_TYPE=MinSizeRel"
        # QEMU is slow to load the C++ library.
        flags += ("-DCMAKE_EXE_LINKER_FLAGS=-static-libstdc++ -static-libgcc",)
        return build_runtime(name, toolchain(name), *flags)

    def run(self, *words):
        """Runs tensmith-mini, which must succeed."""
        self.call(self.folder / "bin/tensmith-mini", *words)

    def call(self, *command):
        emulator = f"qemu-{self.architecture}", "-L", f"/usr/{self.architecture}-linux-gnu"
        environment = {"QEMU_CPU": self.processor, "MALLOC_PERTURB_": "1"} | os.environ
        return call(*emulator, *command, env=environment)


@dataclass(frozen=True)
class Board:
    name: str
    emulator: str
    link: str
    arena_megabytes: int
    is_portable: bool = False
    has_os = False

    @functools.cached_property
    def folder(self):
        def link(folder):
            inputs = [ROOT / "tests/devices/semihosted.c", *folder.glob("tools/mini/**/*.obj")]
            inputs += folder / "lib/libtensmith-runtime.a", f"-I{ROOT}/include", "-lm", "-std=c2x"
            flags = "-Wl,--wrap=main,--wrap=tensmith_module_load_file"
            arena = f"-DARENA_BYTES={self.arena_megabytes << 20}"
            call(*self.link.split(), *inputs, flags, arena, "-o", folder / "draft.elf")
            (folder / "draft.elf").replace(folder / "mini.elf")

        name = f"{self.name}-portable" if self.is_portable else self.name
        parts = f"-DTENSMITH_PORTABLE_LOADER={self.is_portable}"
        return build_runtime(name, toolchain(self.name), parts, then=link)

    def run(self, *words):
        image = self.folder / "mini.elf"
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "arguments").write_text("".join(f"{w}\0" for w in ("mini", *words)))
            flags = "-display", "none", "-nic", "none", "-semihosting", "-kernel", image
            call(*self.emulator.split(), *flags, cwd=folder, stdin=subprocess.DEVNULL)


@dataclass(frozen=True)
class ThisMachine:
    program: str
    has_os = True

    def run(self, *words):
        call(BUILD / self.program, *words, env={"MALLOC_PERTURB_": "1"} | os.environ)


ARM = "arm-none-eabi-gcc -mthumb --specs=rdimon.specs -Wl,--section-start=.vectors=0"
MACHINES = {
    "cpu:aarch64": Linux("aarch64", "max,sve=off"),
    "cpu:riscv64": Linux("riscv64", "rv64,v=true,vlen=512,vext_spec=v1.0"),
    "cpu:riscv32": Board(
        "riscv32",
        "qemu-system-riscv32 -M virt -m 256M -bios none -cpu rv32,d=false,Zve32f=true,vlen=512",
        "riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 --specs=picolibc.specs "
        "--oslib=semihost --crt0=semihost -Wl,--defsym=__flash=0x80000000,--defsym=__flash_size=4M,"
        "--defsym=__ram=0x80400000,--defsym=__ram_size=200M,--defsym=__stack_size=1M",
        64,
    ),
    "cpu:cortex-m4": Board(
        "cortex-m4", "qemu-system-arm -M mps2-an386", f"{ARM} -mcpu=cortex-m4 -Tdata=0x21000000", 9
    ),
    "cpu:cortex-m55": Board(
        "cortex-m55",
        "qemu-system-arm -M mps3-an547",
        f"{ARM} -mcpu=cortex-m55 -Tdata=0x60000000",
        64,
    ),
}


def _iree(**values):
    return [f"--iree-llvmcpu-{key.replace('_', '-')}={value}" for key, value in values.items()]


# How IREE's users ask for each target and loader.
IREE_FLAGS = {
    "--loader=system": _iree(link_embedded="false"),
    "--loader=static": _iree(
        link_embedded="false", link_static="true", static_library_output_path="test.o"
    ),
    "portable": ["--iree-hal-target-backends=vmvx"],
    "cpu:aarch64": _iree(target_triple="aarch64-none-linux-gnu", target_cpu_features="+dotprod"),
    "cpu:riscv64": _iree(
        target_triple="riscv64-pc-linux-gnu",
        target_cpu="generic-rv64",
        target_abi="lp64d",
        target_cpu_features="+m,+a,+f,+d,+zvl512b,+v",
    ),
    "cpu:riscv32": _iree(
        target_triple="riscv32-pc-linux-elf",
        target_cpu="generic-rv32",
        target_abi="ilp32",
        target_cpu_features="+m,+a,+f,+zvl512b,+zve32f",
    ),
    "cpu:cortex-m4": _iree(target_triple="armv7em-none-eabi", target_cpu="cortex-m4"),
    "cpu:cortex-m55": _iree(target_triple="thumbv8.1m.main-none-eabi", target_cpu="cortex-m55"),
}


def machine_for(target):
    """The emulated machine that runs a target's code, or None for this one."""
    return next((MACHINES[name] for name in MACHINES if str(target).startswith(name)), None)
