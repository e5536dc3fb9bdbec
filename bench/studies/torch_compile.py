"""Whole models in f16 against `torch.compile` with CUDA graphs. All tensors stay on the GPU.

Each row has a process. They compile side by side, and then take the GPU one at a time.
"""

import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.definitions.entities import Model
from bench.engines.tensmith import Tensmith
from bench.models.catalog import select
from bench.models.export import network_of
from bench.models.inputs import generate
from bench.models.store import fetch
from bench.results import Row
from bench.studies.study import Study
from bench.timing import Schedule, elapsed, median_seconds

BATCHES = (1, 64)
TOLERANCE = 3e-2


@dataclass(frozen=True)
class Contest:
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
            seconds = median_seconds(calls, self.schedule)
        ms = {f"{name} ms": 1e3 * value for name, value in seconds.items()}
        speedup = min(seconds["Eager"], seconds["torch.compile"]) / seconds["Tensmith"]
        return {"Model": model.name, "Batch": batch, **ms, "Speedup": speedup, **row}

    def _prepare(
        self, model: Model, batch: int, scratch: Path
    ) -> tuple[dict[str, Callable[[], object]], Row]:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(scratch)
        torch.set_num_threads(2)
        network = network_of(model).cuda()
        samples = [generate(model, seed) for seed in range(batch)]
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
        engine = Tensmith("--target=cuda", "--precision=f16", *shapes, device="cuda")
        workload = fetch(model)
        our_seconds = engine.prepare(workload)
        context, results = engine.load(workload, 0), [torch.empty_like(each) for each in expected]
        call = context.on_device(inputs, results)
        call()
        error = max(
            float((ours - exact).abs().max() / exact.abs().max())
            for ours, exact in zip(results, expected, strict=True)
        )
        if not error <= TOLERANCE:
            raise ValueError(f"its results differ from PyTorch's f32 ones by {error:.2g}")
        calls: dict[str, Callable[[], object]] = {
            "Eager": lambda: theirs(network),
            "torch.compile": lambda: theirs(compiled),
            "Tensmith": call,
        }
        return calls, {
            "Error": error,
            "Compile s": our_seconds,
            "torch.compile s": their_seconds,
        }


def _as_pytorch_likes(value: Tensor) -> Tensor:
    return value.half().to(memory_format=torch.channels_last) if value.ndim == 4 else value


def run(study: Study) -> None:
    models, table = select("batched"), study.table("Models in f16, with their tensors on the GPU")
    rows = [(model, batch) for batch in BATCHES for model in models]
    processes = multiprocessing.get_context("spawn")
    with (
        processes.Manager() as shared,
        ProcessPoolExecutor(len(rows), processes) as pool,
        ThreadPoolExecutor() as exports,
    ):
        exports.map(fetch, models)
        contest = Contest(study.schedule, shared.Barrier(len(rows)), shared.Semaphore())
        futures = [pool.submit(contest.run, *row) for row in rows]
        for (model, batch), future in zip(rows, futures, strict=True):
            with study.attempt(f"{model.name} at batch {batch}"):
                table.append(future.result())
