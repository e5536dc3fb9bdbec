"""LiteRT, with the XNNPACK delegate that it applies by default."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.engines import Call, Session
from bench.models.inputs import Array
from bench.models.store import Workload


class LiteRt:
    name = "LiteRT"

    def library(self) -> ModuleType:
        return import_module("ai_edge_litert.interpreter")

    def prepare(self, workload: Workload) -> Path:
        return workload.model

    def interpreter(self, file: Path, threads: int = 1, *, reference: bool = False) -> Any:
        kinds = self.library().OpResolverType
        interpreter = self.library().Interpreter(
            str(file),
            num_threads=threads,
            experimental_op_resolver_type=kinds.BUILTIN_REF if reference else kinds.AUTO,
        )
        interpreter.allocate_tensors()
        return interpreter

    def load(self, file: Path, threads: int, *, reference: bool = False) -> Session:
        interpreter = self.interpreter(file, threads, reference=reference)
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


LITERT = LiteRt()
