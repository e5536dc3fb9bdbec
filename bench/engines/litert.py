"""LiteRT, with the XNNPACK delegate that it applies by default, or with its reference kernels."""

from bench.definitions.entities import SourceType
from bench.engines import Call, Engine, Session
from bench.models.inputs import Array
from bench.models.store import Workload


class LiteRt(Engine):
    name, module, reads = "LiteRT", "ai_edge_litert.interpreter", SourceType.EXPORTED_TFLITE

    def __init__(self, *, optimized: bool = True) -> None:
        self._optimized = optimized

    def load(self, workload: Workload, threads: int) -> Session:
        kinds = self.library().OpResolverType
        interpreter = self.library().Interpreter(
            str(workload.file),
            num_threads=threads,
            experimental_op_resolver_type=kinds.AUTO if self._optimized else kinds.BUILTIN_REF,
        )
        interpreter.allocate_tensors()
        places = [detail["index"] for detail in interpreter.get_input_details()]

        def bind(inputs: list[Array]) -> Call:
            results: list[Array] = []

            # Only the first call copies its inputs and results, so the others time `invoke` alone.
            def call() -> list[Array]:
                if results:
                    interpreter.invoke()
                    return results
                for place, value in zip(places, inputs, strict=True):
                    interpreter.set_tensor(place, value)
                interpreter.invoke()
                details = interpreter.get_output_details()
                results.extend(interpreter.get_tensor(detail["index"]) for detail in details)
                return results

            return call

        return bind
