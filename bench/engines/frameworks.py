"""XLA and PyTorch, which run the programs that the suite's models were exported from."""

import os
from typing import Any

import numpy as np

from bench.definitions.configs import RunConfig
from bench.definitions.entities import SourceType
from bench.engines import Call, Engine, Session
from bench.models.inputs import Array
from bench.models.store import Workload


class Xla(Engine):
    """It gets the weights as arguments, as Tensmith does, and compiles for the exact shapes."""

    name, module, reads = "XLA", "jax", SourceType.EXPORTED_STABLEHLO_MLIR

    def suits(self, run: RunConfig) -> bool:
        return super().suits(run) and run.module.model.scheme == "jax"

    def load(self, workload: Workload, threads: int) -> Session:
        from bench.models.jax_programs import PROGRAMS

        # It sizes its pool from the cores that it may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
        jax = self.library()
        jax.config.update("jax_platforms", "cpu")
        function, *examples = PROGRAMS[workload.model.source_url.removeprefix("jax:")]()
        compiled = jax.jit(function).lower(*examples).compile()

        def bind(inputs: list[Array]) -> Call:
            arguments = jax.device_put(jax.tree.unflatten(jax.tree.structure(examples), inputs))
            results: list[Array] = []

            def call() -> list[Array]:
                tree = jax.block_until_ready(compiled(*arguments))
                if not results:
                    results.extend(map(np.asarray, jax.tree.leaves(tree)))
                return results

            return call

        return bind


class PyTorchHalf(Engine):
    """Eager mode on an NVIDIA GPU. Its tensors stay there, while Tensmith's time has the copies."""

    name, module, tolerance = "PyTorch f16", "torch", 0.1

    def suits(self, run: RunConfig) -> bool:
        is_half = "f16" in run.module.compile_config.tags
        return run.module.model.scheme == "torch" and run.execution.is_on_gpu and is_half

    def load(self, workload: Workload, threads: int) -> Session:
        from bench.models.export import network_of

        torch, network = self.library(), network_of(workload.model).half().cuda()

        def bind(inputs: list[Array]) -> Call:
            tensors: list[Any] = [torch.from_numpy(value).cuda() for value in inputs]
            tensors = [value.half() if value.is_floating_point() else value for value in tensors]
            results: list[Array] = []

            def call() -> list[Array]:
                with torch.inference_mode():
                    outputs = network(*tensors)
                torch.cuda.synchronize()
                if not results:
                    results.extend(output.float().cpu().numpy() for output in outputs)
                return results

            return call

        return bind
