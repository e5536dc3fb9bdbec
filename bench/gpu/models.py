"""Whole models at batch 1. Our time includes the copies to and from the GPU; the peers' do not."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch

from bench.accuracy import TOLERANCE, relative_error
from bench.contest import attempt
from bench.engines import Call
from bench.engines.iree_vulkan import IreeVulkan
from bench.engines.tensmith import TENSMITH, Tensmith
from bench.models.catalog import Exported, Model
from bench.models.inputs import Array, sentences
from bench.models.networks import NETWORKS
from bench.models.store import Workload, fetch
from bench.report import Report, Row, ratio
from bench.timing import Schedule, take_turns

TOLERANCES = {"f32": TOLERANCE, "f16": 3e-2}


def _eager(model: Model, inputs: list[Array]) -> Call:
    assert isinstance(model.source, Exported)
    network = NETWORKS[model.source.network]().eval().half().cuda()
    tensors = [torch.from_numpy(value).cuda() for value in inputs]
    tensors = [value.half() if value.is_floating_point() else value for value in tensors]

    def call() -> list[Array]:
        with torch.inference_mode():
            network(*tensors)
        torch.cuda.synchronize()
        return []

    return call


def _checked(
    engine: Tensmith, model: Model, workload: Workload, precision: str
) -> tuple[Call, float]:
    """Compares with the CPU's results, at several shapes if the model takes them."""
    cases = [workload.load_inputs()]
    if isinstance(model.source, Exported) and "length" in model.source.dynamic:
        random = np.random.default_rng(1)
        cases += [sentences(random, *shape, ragged=True) for shape in [(1, 1), (3, 37), (16, 256)]]
    cpu, gpu = (each.load(each.prepare(workload), 0) for each in (TENSMITH, engine))
    error = max(relative_error(gpu(inputs)(), cpu(inputs)()) for inputs in cases)
    if error > TOLERANCES[precision]:
        raise ValueError(f"its results differ from the CPU's by {error:.2g} of the largest")
    return gpu(cases[0]), error


def latency(report: Report, engine: Tensmith, models: list[Model], schedule: Schedule) -> None:
    engines = {p: replace(engine, flags=(*engine.flags, f"--precision={p}")) for p in TOLERANCES}
    with ThreadPoolExecutor() as pool:
        workloads = list(pool.map(fetch, models))
        # A failure shows again below.
        for workload in workloads:
            for each in (TENSMITH, *engines.values()):
                pool.submit(each.prepare, workload)
    table = report.table("Milliseconds for a model at batch 1")
    for model, workload in zip(models, workloads, strict=True):
        calls, errors = {"PyTorch f16": _eager(model, workload.load_inputs())}, Row()
        for precision, each in engines.items():
            with attempt(report, each, f"{model.name} in {precision}"):
                calls[precision], errors[f"{precision} error"] = _checked(
                    each, model, workload, precision
                )
        ms = {
            name: 1e3 * float(np.median(times))
            for name, times in take_turns(calls, schedule).items()
        }
        for peer in map(IreeVulkan, TOLERANCES if engine.device == "vulkan" else ()):
            with attempt(report, peer, model.name):
                ms[peer.name] = peer.milliseconds(workload)
        speedup = ratio(ms["PyTorch f16"], ms.get("f16"))
        table.add(
            {
                "model": model.name,
                "target": engine.flags[0],
                **ms,
                "over PyTorch": speedup,
                **errors,
            }
        )
    report.summarize(table, "over PyTorch", by="target")
