"""IREE. Its imports and modules are cached, with the time they took, since they are slow."""

import sys
from importlib import import_module, metadata
from pathlib import Path

from bench.engines import Call, Engine, Session
from bench.isolation import run_tool
from bench.models.inputs import Array
from bench.models.store import Workload, files_of, type_of
from bench.paths import CACHE, cached, digest
from bench.timing import elapsed

TOOLS = Path(sys.executable).parent
OLDEST_OPSET = 17  # That IREE supports well.
FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    # Under the default limit it refuses some attention layers.
    "--iree-llvmcpu-stack-allocation-limit=262144",
]
# Which is the fastest depends on the model, so the benchmark tries them all.
VARIANTS = {
    "plain": [],
    "tiled": ["--iree-opt-data-tiling"],
    "early-tiled": [
        "--iree-opt-experimental-early-data-tiling",
        "--iree-dispatch-creation-experimental-set-data-tiling-ops=matmul",
        "--iree-dispatch-creation-experimental-set-data-tiling-ops=convolution",
    ],
}
VMVX = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
COMMANDS = {
    **{variant: [*FLAGS, *flags] for variant, flags in VARIANTS.items()},
    "vmvx": VMVX,
    "vmvx-microkernels": [*VMVX, "--iree-vmvx-enable-microkernels", "--iree-opt-data-tiling"],
}


def import_onnx(workload: Workload, folder: Path, *flags: str, half: bool = False) -> None:
    """Fixes the inputs' shapes first: IREE is faster with them, and refuses some models without."""
    import onnx

    model = onnx.load(workload.file)
    for declared, value in zip(model.graph.input, workload.load_inputs(), strict=True):
        for dim, size in zip(declared.type.tensor_type.shape.dim, value.shape, strict=True):
            dim.dim_value = size
    if any(not opset.domain and opset.version < OLDEST_OPSET for opset in model.opset_import):
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    if half:
        model = import_module("onnxruntime.transformers.float16").convert_float_to_float16(
            model, keep_io_types=True
        )
        # The converter leaves its casts at the end.
        import_module("onnxruntime.transformers.onnx_model").OnnxModel(model).topological_sort()
    fixed = folder / "model.onnx"
    onnx.save(model, fixed)
    run_tool(TOOLS / "iree-import-onnx", fixed, *flags, "-o", folder / "model.mlir")
    fixed.unlink()


class Iree(Engine):
    module = "iree.runtime"

    def __init__(self, variant: str) -> None:
        self.name, self._variant = f"IREE {variant}", variant

    def prepare(self, workload: Workload) -> float:
        """The time is `iree-compile`'s, without the import that comes before it."""
        types = list(map(type_of, workload.load_inputs()))
        key = digest(types, COMMANDS, files=files_of(workload.file))
        home = CACHE / "iree" / metadata.version("iree-base-compiler") / key

        def build(folder: Path) -> None:
            source = cached(home / "imported", lambda at: import_onnx(workload, at)) / "model.mlir"
            words = *COMMANDS[self._variant], "-o", str(folder / "model.vmfb")
            seconds = elapsed(lambda: run_tool(TOOLS / "iree-compile", source, *words))
            (folder / "seconds").write_text(str(seconds))

        self._file = cached(home / self._variant, build) / "model.vmfb"
        return float(self._file.with_name("seconds").read_text())

    def load(self, workload: Workload, threads: int) -> Session:
        runtime = self.library()
        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}", "--task_worker_stack_size=1048576"
        )
        # A driver reads the thread count once, when it is made.
        runtime._binding.clear_hal_driver_cache()
        driver = runtime.get_driver("local-sync" if threads == 1 else "local-task")
        device = driver.create_default_device(allocators=["caching"])
        config = runtime.Config(device=device)
        module = runtime.VmModule.mmap(config.vm_instance, str(self._file))
        [name] = (name for name in module.function_names if "$" not in name and name != "__init")
        function = runtime.load_vm_module(module, config)[name]

        def bind(inputs: list[Array]) -> Call:
            arguments = [runtime.asdevicearray(device, value) for value in inputs]

            def call() -> list[Array]:
                results = function(*arguments)
                several = isinstance(results, tuple)
                return [result.to_host() for result in (results if several else [results])]

            return call

        return bind
