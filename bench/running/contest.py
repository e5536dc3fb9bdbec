"""Checks one module on its device, and then times it in turns with its peers and a control."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

from bench.definitions.configs import RunConfig
from bench.definitions.entities import THREADS_FLAG, Model, SourceType
from bench.definitions.flags import fill, value_of
from bench.engines import Call, Engine, Session, c_api
from bench.engines.onnx_runtimes import OnnxRuntime
from bench.engines.registry import ENGINES
from bench.engines.tensmith import Compiled
from bench.isolation import one_line, peak_bytes, reason_for, reset_peak
from bench.models.files import read_arrays
from bench.models.store import Workload, fetch
from bench.results import CONTROL, OURS, Kernel, Latency, RunResult, Timing
from bench.running.devices import Link, connect, device_name
from bench.running.machine import cores
from bench.running.modules import Module
from bench.running.references import Reference
from bench.timing import Contention, Schedule, Turn, settle, take_turns, time_calls

# The same work in every run, by code that is not ours: it tells the machine's speed just then.
CONTROL_MODEL = Model(
    CONTROL, CONTROL, SourceType.EXPORTED_ONNX, "graph:equal-layers/4", input_types=("64x128xf32",)
)
PROFILED_CALLS = 3
# With any other flag, only the tool itself runs the module as the definitions say.
FLAGS_IN_PROCESS = ("--function", "--device", "--parameters", THREADS_FLAG)


@dataclass(frozen=True)
class Contest:
    run: RunConfig
    module: Module
    workload: Workload
    reference: Reference
    gpu_id: str
    peers: Sequence[str]
    schedule: Schedule

    @property
    def threads(self) -> int:
        return self.run.execution.threads or cores()

    @property
    def flags(self) -> list[str]:
        flags = fill(self.run.run_flags, GPU_ID=self.gpu_id, MODULE_DIR=str(self.module.folder))
        # Left alone, Vulkan takes its best GPU, which need not be the one that was found.
        return [flag + f"://{self.gpu_id}" * (flag == "--device=vulkan") for flag in flags]

    @property
    def archives(self) -> list[tuple[str, Path]]:
        values = (f.partition("=")[2] for f in self.flags if f.startswith("--parameters="))
        pairs = (value.rpartition("=") for value in values)
        return [*self.workload.archives, *((scope, Path(path)) for scope, _, path in pairs)]

    def hold(self, result: RunResult) -> RunResult:
        """Fills in `result`. Call it in a fresh process."""
        with connect(self.run.device) as link:
            flags = self._tool_flags(link)
            error = self.reference.error_of(link.outputs(flags, self.module.output_count))
            self.reference.check(error)
            if (verify := self.workload.model.verify_params) and not self.run.device.runner:
                expected = (f"--expected_output=@{link.send(p)}" for p in self.reference.outputs)
                link.run([*flags, *expected, *verify])
            result.error = error
            if not self.run.device.emulated:
                self._time(result, partial(link.turn, flags))
        return result

    def _tool_flags(self, link: Link) -> list[str]:
        return [
            f"--module={link.send(self.module.file)}",
            *(flag for flag in self.flags if not flag.startswith("--parameters=")),
            *(f"--parameters={s}{'=' * bool(s)}{link.send(path)}" for s, path in self.archives),
            *(f"--input=@{link.send(path)}" for path in self.reference.inputs),
        ]

    def _time(self, result: RunResult, by_tool: Turn) -> None:
        ours = result.timings[OURS] = Timing(Compiled.name, error=result.error)
        turns, own = {OURS: by_tool}, None
        if not self.run.device.runner and all(
            flag.partition("=")[0] in FLAGS_IN_PROCESS for flag in self.flags
        ):
            device = device_name(value_of(self.flags, "--device") or "local-task")
            function = value_of(self.flags, "--function")
            own = self._enter(Compiled(self.module.file, device, function, self.archives), ours)
            turns[OURS] = partial(time_calls, own[1])
        if not self.run.device.runner and not self.run.execution.is_on_gpu:
            control, oracle = fetch(CONTROL_MODEL), OnnxRuntime()
            call = oracle.load(control, min(self.threads, cores()))(control.load_inputs())
            result.timings[CONTROL], turns[CONTROL] = Timing("control"), partial(time_calls, call)
        contention = Contention()
        turns = {key: partial(contention.watch, turn) for key, turn in turns.items()}
        for key in self.peers:
            engine = ENGINES[key]()
            timing = result.timings[key] = Timing(engine.name, engine.is_peer)
            try:
                turns[key] = partial(time_calls, self._enter(engine, timing)[1])
            except Exception as failure:
                timing.failure = reason_for(failure)

        for key, times in take_turns(turns, self.schedule).items():
            result.timings[key].latency = Latency.of(times)
        result.waiting = contention.waiting / min(self.threads, cores())
        settle()
        if own and isinstance(own[0], c_api.Context):
            result.kernels = _profile(own[0], own[1])

    def _enter(self, engine: Engine, timing: Timing) -> tuple[Session, Call]:
        """Starts an engine and checks it. Loading its library and the inputs is not counted."""
        timing.compile_seconds = engine.prepare(self.workload)
        engine.library()
        inputs = [read_arrays(path, "input")[0] for path in self.reference.inputs]
        settle()
        idle, start = reset_peak(), perf_counter()
        session = engine.load(self.workload, self.threads)
        timing.load_seconds = perf_counter() - start
        call = session(inputs)
        outputs = call()
        timing.first_result_seconds = perf_counter() - start
        timing.peak_bytes = None if idle is None else peak_bytes() - idle
        error = self.reference.error_of(outputs)
        timing.error = error if math.isfinite(error) else None
        # A peer whose integer sums saturate is still timed.
        is_excused = engine.is_peer and self.reference.is_quantized
        limit = math.inf if is_excused else max(self.reference.limit, engine.tolerance)
        replace(self.reference, limit=limit).check(error)
        return session, call


def _profile(context: c_api.Context, call: Call) -> list[Kernel]:
    kernels: dict[bytes, Kernel] = {}
    # A model with state or loops may not launch the same kernels each time.
    for first, *repeats in zip(
        *(context.launches(call) for _ in range(PROFILED_CALLS)), strict=False
    ):
        names = (
            one_line(text.decode(errors="replace")) for text in (first.kernel_name, first.label)
        )
        kernel = kernels.setdefault(first.kernel_name, Kernel(next(names), next(names)[:120]))
        alike = [first, *(each for each in repeats if each.kernel == first.kernel)]
        kernel.seconds += median(each.end_ns - each.start_ns for each in alike) / 1e9
        kernel.launches += 1
        kernel.flops += first.flops
        kernel.bytes += first.bytes
    return list(kernels.values())
