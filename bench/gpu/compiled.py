"""Whole models in f16 against `torch.compile` with CUDA graphs. All tensors stay on the GPU.

Each row has a process. They compile side by side, and then take the GPU one at a time.
"""

import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch import Tensor

from bench.contest import attempt
from bench.engines.tensmith import Tensmith
from bench.gpu.models import TOLERANCES
from bench.models.catalog import Exported, Model
from bench.models.networks import NETWORKS
from bench.models.store import fetch
from bench.report import Report, Row
from bench.timing import Schedule, elapsed, take_turns

BATCHES = (1, 64)


@dataclass(frozen=True)
class Contest:
    engine: Tensmith
    schedule: Schedule
    all_compiled: threading.Barrier
    gpu: threading.Semaphore

    def run(self, model: Model, batch: int) -> Row:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                calls, row = self._prepare(model, batch, Path(scratch))
            finally:
                self.all_compiled.wait()
        with self.gpu, torch.inference_mode():
            turns = take_turns(calls, self.schedule)
        ms = {name: 1e3 * median(times) for name, times in turns.items()}
        speedup = min(ms["eager"], ms["compiled"]) / ms["ours"]
        return {"model": model.name, "batch": batch, **ms, "over PyTorch": speedup, **row}

    def _prepare(
        self, model: Model, batch: int, scratch: Path
    ) -> tuple[dict[str, Callable[[], object]], Row]:
        assert isinstance(model.source, Exported)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(scratch)
        torch.set_num_threads(2)
        torch.manual_seed(0)
        network = NETWORKS[model.source.network]().eval().cuda()
        samples = [model.inputs(np.random.default_rng(seed)) for seed in range(batch)]
        inputs = [
            torch.from_numpy(np.concatenate(all_)).cuda() for all_ in zip(*samples, strict=True)
        ]
        torch.backends.cudnn.allow_tf32 = False
        with torch.inference_mode():
            expected = network(*inputs)

        network.half().to(memory_format=torch.channels_last)
        halves = [_as_pytorch_likes(value) for value in inputs]
        torch.backends.cudnn.benchmark = True
        compiled = torch.compile(network, mode="reduce-overhead")

        def theirs(function: Callable[..., object]) -> None:
            function(*halves)
            torch.cuda.synchronize()

        with torch.inference_mode():
            their_seconds = elapsed(lambda: theirs(compiled))
            for function in [compiled, network] * 3:
                theirs(function)

        shapes = (
            f"--shape={name}={'x'.join(map(str, value.shape))}"
            for name, value in zip(network.inputs, inputs, strict=True)
        )
        engine = replace(self.engine, flags=(*self.engine.flags, "--precision=f16", *shapes))
        workload, module = fetch(model), scratch / "model.tsm"
        our_seconds = elapsed(lambda: engine.compile(workload, module))
        context, results = engine.load(module, 0), [torch.empty_like(each) for each in expected]
        call = context.on_device(inputs, results)
        call()
        error = max(
            float((ours - exact).abs().max() / exact.abs().max())
            for ours, exact in zip(results, expected, strict=True)
        )
        if not error <= TOLERANCES["f16"]:
            raise ValueError(f"its results differ from PyTorch's f32 ones by {error:.2g}")
        calls: dict[str, Callable[[], object]] = {
            "eager": lambda: theirs(network),
            "compiled": lambda: theirs(compiled),
            # It keeps the tensors alive.
            "ours": lambda: (call(), inputs, results),
        }
        return calls, {
            "error": error,
            "our compile s": our_seconds,
            "their compile s": their_seconds,
        }


def _as_pytorch_likes(value: Tensor) -> Tensor:
    return value.half().to(memory_format=torch.channels_last) if value.ndim == 4 else value


def latency(report: Report, engine: Tensmith, models: list[Model], schedule: Schedule) -> None:
    table = report.table("Milliseconds for a model in f16")
    rows = [(model, batch) for batch in BATCHES for model in models]
    processes = multiprocessing.get_context("spawn")
    with (
        processes.Manager() as shared,
        ProcessPoolExecutor(len(rows), processes) as pool,
        ThreadPoolExecutor() as exports,
    ):
        exports.map(fetch, models)
        contest = Contest(engine, schedule, shared.Barrier(len(rows)), shared.Semaphore())
        futures = [pool.submit(contest.run, *row) for row in rows]
        for (model, batch), future in zip(rows, futures, strict=True):
            with attempt(report, engine, f"{model.name} at batch {batch}"):
                table.add(future.result())
    report.summarize(table, "over PyTorch", by="batch")
