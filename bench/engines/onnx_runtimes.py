"""ONNX Runtime and OpenVINO, set up as their manuals advise for the lowest latency in f32."""

from pathlib import Path

from bench.engines import Call, Engine, Session
from bench.models.inputs import Array
from bench.models.store import Workload


class OnnxRuntime(Engine):
    name, module = "ONNX Runtime", "onnxruntime"

    def __init__(self, *, optimized: bool = True) -> None:
        self._optimized = optimized

    def load(self, workload: Workload, threads: int) -> Session:
        onnxruntime = self.library()
        options = onnxruntime.SessionOptions()
        levels = onnxruntime.GraphOptimizationLevel
        options.graph_optimization_level = (
            levels.ORT_ENABLE_ALL if self._optimized else levels.ORT_DISABLE_ALL
        )
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(workload.file, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]

        def bind(inputs: list[Array]) -> Call:
            if len(inputs) != len(names):
                raise RuntimeError(
                    f"it takes {', '.join(names)}, and is given {len(inputs)} inputs"
                )
            feed = dict(zip(names, inputs, strict=True))
            return lambda: session.run(None, feed)

        return bind


class OpenVino(Engine):
    name, module = "OpenVINO", "openvino"

    def load(self, workload: Workload, threads: int) -> Session:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            # Left alone, it computes in bf16 where the CPU can.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            # Left alone, it uses fewer threads than asked for when they would share a core.
            "ENABLE_HYPER_THREADING": threads > _physical_cores(),
        }
        model = self.library().Core().compile_model(workload.file, "CPU", settings)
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
