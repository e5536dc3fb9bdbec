"""`torch.compile` with our back end against Inductor, on all the CPU's cores.

Each model has a process. Neither compiler has a cache of models, and both have compiled a small
graph first, so that no time is that of starting up. Inductor freezes the weights, which lets it
pack them.
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean
from typing import Any

import torch

from bench.definitions.entities import Model
from bench.models.catalog import select
from bench.models.export import network_of
from bench.models.inputs import generate
from bench.results import Row
from bench.studies.study import Study, check, use_built_package
from bench.timing import Schedule, elapsed, median_seconds

MODELS = (
    *("resnet-18", "resnet-50", "mobilenet-v2", "mobilenet-v3", "efficientnet-b0", "shufflenet-v2"),
    *("squeezenet-v1", "regnet-y", "vgg-16", "densenet-121", "convnext-t", "deeplab-v3", "swin-t"),
    *("vit-b-16", "bert-base", "seeded-minilm", "t5-small-encoder", "gpt-2"),
    *("whisper-tiny-encoder", "wav2vec2-base"),
)


@torch.no_grad()
def _contest(model: Model, schedule: Schedule, scratch: str) -> Row:
    use_built_package()
    os.environ |= {"TORCHINDUCTOR_CACHE_DIR": scratch, "TORCHINDUCTOR_FREEZING": "1"}
    settings: dict[str, dict[str, Any]] = {
        "Tensmith": {"backend": "tensmith", "options": {"cache": None}},
        "Inductor": {"backend": "inductor"},
    }
    network: Any = network_of(model)
    inputs = list(map(torch.from_numpy, generate(model)))
    expected = [result.numpy() for result in network(*inputs)]
    calls, compiling = {"Eager": partial(network, *inputs)}, {}
    for name, options in settings.items():
        torch.compile(lambda x: x.relu() + 1, **options)(torch.ones(64))
        calls[name] = partial(torch.compile(network, dynamic=False, **options), *inputs)
        compiling[f"{name} compile s"] = elapsed(calls[name])
    error = check([result.numpy() for result in calls["Tensmith"]()], expected, "eager PyTorch")
    seconds = median_seconds(calls, schedule)
    return {
        "Model": model.name,
        **{f"{name} ms": 1e3 * seconds[name] for name in (*settings, "Eager")},
        "Speedup": seconds["Inductor"] / seconds["Tensmith"],
        **compiling,
        "Error": error,
    }


def run(study: Study) -> None:
    rows = study.table("Through torch.compile, with the speedup over Inductor")
    processes = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch:
        for model in select(*MODELS):
            with study.attempt(model.name), ProcessPoolExecutor(1, processes) as process:
                rows.append(process.submit(_contest, model, study.schedule, scratch).result())
    means: Row = {
        column: geometric_mean(float(row[column] or 0) for row in rows)
        for column in ("Speedup", "Tensmith compile s", "Inductor compile s")
    }
    rows.append({"Model": "Mean", **means})
