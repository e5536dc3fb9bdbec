"""What Python adds to a call, and a network from the C++ builder against the same one from ONNX."""

import json
import subprocess
import timeit
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from bench.engines import c_api
from bench.engines.onnx_runtimes import OnnxRuntime
from bench.engines.tensmith import TOOL, Tensmith
from bench.isolation import run_tool
from bench.models.catalog import select
from bench.models.store import Workload, fetch
from bench.models.synthetic import Graph
from bench.paths import BUILD
from bench.studies.study import Study, check, use_built_package
from bench.timing import median_seconds

WIDTHS = (784, 256, 128, 10)
CALLS = 100_000
ROUNDS = 15


def _calls(study: Study, scratch: Path) -> None:
    use_built_package()
    import tensmith

    engine, x = Tensmith(), np.ones(4, np.float32)
    onnx.save(Graph((4,), (4,), ["y = Neg(x)"]).model(), scratch / "negate.onnx")
    engine.compile(scratch / "negate.onnx")
    model, y = tensmith.load(engine.file), x.copy()
    calls = {
        "model(x)": lambda: model(x),
        "model(x=x)": lambda: model(x=x),
        "model(x, out=y)": lambda: model(x, out=y),
    }
    flags = f"--benchmark_min_time={CALLS}x", "--benchmark_format=json", "--benchmark_time_unit=us"
    times: dict[str, list[float]] = {name: [] for name in ("C", *calls)}
    for _ in range(study.schedule.rounds or ROUNDS):
        printed = run_tool(TOOL, "benchmark", engine.file, *flags)
        times["C"].append(json.loads(printed)["benchmarks"][0]["real_time"])
        for name, call in calls.items():
            times[name].append(1e6 * timeit.timeit(call, number=CALLS) / CALLS)
    study.table("Microseconds for a call of a tiny model").extend(
        {"Call": name, "Time": median(turns), "Over C": median(turns) - median(times["C"])}
        for name, turns in times.items()
    )


def _build(workload: Workload, batch: int, module: Path) -> float:
    """In a new process, so that the time includes setting LLVM up."""
    weights = b"".join(w.raw_data for w in onnx.load(workload.file).graph.initializer)
    command = [str(word) for word in (BUILD / "bench/three-layers", module, batch, *WIDTHS)]
    return float(subprocess.check_output(command, input=weights))


def _builder(study: Study, scratch: Path) -> None:
    rows = study.table("Three layers from the builder and from ONNX")
    for workload in map(fetch, select("classifier")):
        inputs, imported, built = workload.load_inputs(), Tensmith(), scratch / "built.tsm"
        batch = len(inputs[0])
        imported.prepare(workload)
        build_seconds = median(
            _build(workload, batch, built) for _ in range(study.schedule.rounds or 9)
        )
        for threads in (1, 2):
            modules = {"builder": built, "ONNX": imported.file}
            calls = {
                name: c_api.Context(file, "cpu", threads)(inputs) for name, file in modules.items()
            }
            for call in calls.values():
                check(call(), OnnxRuntime().load(workload, 1)(inputs)())
            seconds = median_seconds(calls, study.schedule)
            rows.append(
                {
                    "Batch": batch,
                    "Threads": threads,
                    "Build and compile ms": 1e3 * build_seconds,
                    "Run ms": 1e3 * seconds["builder"],
                    "Builder / ONNX": seconds["builder"] / seconds["ONNX"],
                }
            )


def run(study: Study) -> None:
    with TemporaryDirectory() as scratch:
        _calls(study, Path(scratch))
        _builder(study, Path(scratch))
