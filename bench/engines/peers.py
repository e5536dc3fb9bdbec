"""ONNX Runtime and OpenVINO, set up as their manuals advise for the lowest latency in f32."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from bench.engines import Call, Engine, Session
from bench.models.inputs import Array
from bench.models.store import Workload


@dataclass(frozen=True)
class OnnxRuntime:
    name = "ONNX Runtime"
    optimized: bool = True

    def library(self) -> ModuleType:
        return import_module("onnxruntime")

    def prepare(self, workload: Workload) -> Path:
        return workload.onnx

    def load(self, file: Path, threads: int) -> Session:
        onnxruntime = self.library()
        options = onnxruntime.SessionOptions()
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if self.optimized else levels.ORT_DISABLE_ALL
        )
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]

        def bind(inputs: list[Array]) -> Call:
            feed = dict(zip(names, inputs, strict=True))
            return lambda: session.run(None, feed)

        return bind


class OpenVino:
    name = "OpenVINO"

    def library(self) -> ModuleType:
        return import_module("openvino")

    def prepare(self, workload: Workload) -> Path:
        return workload.onnx

    def load(self, file: Path, threads: int) -> Session:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            # Left alone, it computes in bf16 where the CPU can.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # Left alone, it uses fewer threads than asked for when they would share a core.
            "ENABLE_HYPER_THREADING": threads > _physical_cores(),
        }
        model = self.library().Core().compile_model(file, "CPU", settings)
        request = model.create_infer_request()

        def bind(inputs: list[Array]) -> Call:
            def call() -> list[Array]:
                results = request.infer(inputs, share_inputs=True, share_outputs=True)
                return list(results.to_tuple())

            return call

        return bind


def _physical_cores() -> int:
    siblings = Path("/sys/devices/system/cpu").glob("cpu*/topology/thread_siblings_list")
    return len({path.read_text() for path in siblings})


PEERS: list[Engine] = [OnnxRuntime(), OpenVino()]
