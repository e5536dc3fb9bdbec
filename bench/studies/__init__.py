"""Measurements that are not a model's latency. A preset names them, and each gives tables."""

from collections.abc import Callable
from importlib import import_module

from bench.results import StudyResult
from bench.studies.study import Study
from bench.timing import Schedule

SECONDS = 2.0

# Each one's module, which may import large packages, and its function there.
PLACES = {
    "stream": ("stream", "run"),
    "idle": ("idle", "run"),
    "archive": ("archive", "run"),
    "embedding": ("embedding", "run"),
    "growth": ("growth", "run"),
    "ranks": ("ranks", "on_cpu"),
    "cuda-ranks": ("ranks", "on_cuda"),
    "inductor": ("inductor", "run"),
    "generation": ("generation", "on_cpu"),
    "cuda-generation": ("generation", "on_cuda"),
    "cuda-kernels": ("gpu_kernels", "on_cuda"),
    "vulkan-kernels": ("gpu_kernels", "on_vulkan"),
    "torch-compile": ("torch_compile", "run"),
    "iree-vulkan": ("iree_vulkan", "run"),
}


def prepare(name: str) -> None:
    """Does what `build` can do ahead, on a machine without the device."""
    if name == "iree-vulkan":
        import_module("bench.studies.iree_vulkan").prepare()


def carry_out(name: str, schedule: Schedule) -> StudyResult:
    module, function = PLACES[name]
    run: Callable[[Study], None] = getattr(import_module(f"bench.studies.{module}"), function)
    study = Study(StudyResult(name), schedule)
    run(study)
    return study.result
