"""Reaches a device through its own tools: on this machine, under an emulator, or over adb."""

import json
import platform
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench.definitions.entities import THREADS_FLAG, Device, Driver
from bench.definitions.targets import FAMILIES, Backend
from bench.isolation import run_tool
from bench.models.files import read_arrays
from bench.models.inputs import Array
from bench.paths import IREE_STAND_INS
from bench.records import SuiteError

# The families that run natively on each kind of machine.
NATIVE = {"x86_64": ["x86_64"], "aarch64": ["armv8.2-a", "armv9-a"], "riscv64": ["riscv_64"]}


class MissingError(SuiteError):
    """The device is not here."""


def device_name(address: str) -> str:
    """Tensmith's name for what IREE calls "local-task" or "cuda://0"."""
    driver, _, number = address.partition("://")
    return {"local-sync": "cpu-sync", "local-task": "cpu"}.get(
        driver, driver
    ) + f":{number}" * bool(number)


class Link:
    """To a device of this machine. Flags are those of IREE's tools."""

    def __init__(self, device: Device, scratch: Path) -> None:
        self._device, self._scratch = device, scratch

    def find(self, driver: Driver, gpu_id: int | None) -> str:
        """Gives the GPU's number; a CPU has none. Raises MissingError if it is not here."""
        family, wanted = self._device.architecture.family, self._device.description
        if FAMILIES[family].backend is Backend.LLVM_CPU and family not in NATIVE.get(
            platform.machine(), []
        ):
            raise MissingError(
                f"this machine is {platform.machine()}, and the device has no runner"
            )
        listing = run_tool(IREE_STAND_INS / "iree-run-module", "--dump_devices")
        found = dict(re.findall(rf"--device={driver.value}://(\d*)\n#\s*(.*)", listing))
        for number, text in found.items():
            if wanted.lower() in text.lower() and (not number or gpu_id in (None, int(number))):
                return str(number)
        problem = f"there is no {driver.value} device" + f" like {wanted!r}" * bool(wanted)
        problem += f" with the number {gpu_id}" * (gpu_id is not None)
        raise MissingError(problem + f", only {'; '.join(found.values())}" * bool(found))

    def send(self, path: Path) -> str:
        """Gives the name that a file has on the device."""
        return str(path)

    def _name_for(self, name: str) -> str:
        return str(self._scratch / name)

    def _receive(self, name: str) -> Path:
        return self._scratch / name

    def run(self, flags: Sequence[str]) -> str:
        return run_tool(IREE_STAND_INS / "iree-run-module", *flags)

    def outputs(self, flags: Sequence[str], count: int) -> list[Array]:
        names = [f"actual_{index}.npy" for index in range(count)]
        self.run([*flags, *(f"--output=@{self._name_for(name)}" for name in names)])
        return [read_arrays(self._receive(name), "actual")[0] for name in names]

    def turn(self, flags: Sequence[str], seconds: float) -> float:
        timing = f"--benchmark_min_time={seconds:f}s", "--benchmark_format=json", "--time_unit=ms"
        report = run_tool(IREE_STAND_INS / "iree-benchmark-module", *flags, *timing)
        return float(json.loads(report)["benchmarks"][0]["real_time"]) / 1e3


class _RunnerLink(Link):
    """To another machine, through a command that takes the arguments of tensmith-mini."""

    def find(self, driver: Driver, gpu_id: int | None) -> str:
        return "" if gpu_id is None or driver.value.startswith("local") else str(gpu_id)

    def _call(self, *words: str) -> str:
        return run_tool(*self._device.runner, *words)

    def run(self, flags: Sequence[str]) -> str:
        words = []
        for flag in flags:
            name, _, value = flag.partition("=")
            spellings = {
                "--module": value,
                "--device": f"--device={device_name(value)}",
                THREADS_FLAG: f"--threads={value}",
            }
            words.append(spellings.get(name, flag))
        return self._call(*words)

    def turn(self, flags: Sequence[str], seconds: float) -> float:
        return float(self.run([*flags, f"--min-time={seconds:f}"]).split()[-1])


class _AndroidLink(_RunnerLink):
    """To the phone that adb picks, which ANDROID_SERIAL may name."""

    def __init__(self, device: Device, scratch: Path) -> None:
        super().__init__(device, scratch)
        self._sent: dict[Path, str] = {}

    @staticmethod
    def _shell(*words: str) -> str:
        return run_tool("adb", "shell", shlex.join(words))

    def find(self, driver: Driver, gpu_id: int | None) -> str:
        try:
            facts = [
                self._shell("getprop", f"ro.{key}") for key in ("product.model", "hardware.vulkan")
            ]
        except SuiteError as error:
            raise MissingError(f"adb: {error}") from None
        if (
            self._device.description.lower()
            not in (found := " ".join("".join(facts).split())).lower()
        ):
            raise MissingError(f"there is no phone like {self._device.description!r}, only {found}")
        return super().find(driver, gpu_id)

    def send(self, path: Path) -> str:
        if path not in self._sent:
            self._sent[path] = self._name_for(f"{len(self._sent)}{path.suffix}")
            run_tool("adb", "push", path, self._sent[path])
        return self._sent[path]

    def _name_for(self, name: str) -> str:
        return f"/data/local/tmp/{self._scratch.name}/{name}"

    def _receive(self, name: str) -> Path:
        run_tool("adb", "pull", self._name_for(name), self._scratch / name)
        return self._scratch / name

    def _call(self, *words: str) -> str:
        *before, program = self._device.runner
        return self._shell(*before, self.send(Path(program)), *words)

    def clean_up(self) -> None:
        if self._sent:
            self._shell("rm", "-rf", self._name_for(""))


@contextmanager
def connect(device: Device) -> Iterator[Link]:
    if device.is_android and not device.runner:
        raise MissingError("it has no runner")
    programs = ("adb", device.runner[-1]) if device.is_android else device.runner[:1]
    for program in (*device.needs, *programs):
        if not shutil.which(program):
            raise MissingError(f"{program} is not {'built' if '/' in program else 'installed'}")
    with tempfile.TemporaryDirectory(prefix="tensmith-suite-") as scratch:
        kind = _AndroidLink if device.is_android else _RunnerLink if device.runner else Link
        link = kind(device, Path(scratch))
        try:
            yield link
        finally:
            if isinstance(link, _AndroidLink):
                link.clean_up()
