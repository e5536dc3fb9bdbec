"""What Python adds to a call, and a network from the C++ builder against the same one from ONNX."""

import json
import subprocess
import sys
import timeit
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import onnx

from bench import options
from bench.contest import contest
from bench.engines.tensmith import TENSMITH, TOOL, Tensmith
from bench.models.store import Workload
from bench.models.synthetic import Graph, classifier
from bench.paths import BUILD
from bench.report import Report, ratio

WIDTHS = (784, 256, 128, 10)
CALLS = 100_000


@dataclass(frozen=True)
class Built(Tensmith):
    name: str = "Tensmith builder"
    seconds: list[float] = field(default_factory=list)

    def prepare(self, workload: Workload) -> Path:
        """Each run is a new process, so its time includes setting LLVM up."""
        module = workload.folder / "built.tsm"
        weights = b"".join(w.raw_data for w in onnx.load(workload.onnx).graph.initializer)
        sizes = map(str, (len(workload.load_inputs()[0]), *WIDTHS))
        command = [str(BUILD / "bench/three-layers"), str(module), *sizes]
        self.seconds.extend(
            float(subprocess.check_output(command, input=weights)) for _ in range(9)
        )
        return module


def _calls(report: Report, rounds: int) -> None:
    sys.path.insert(0, str(BUILD / "python"))
    import tensmith

    with Graph("negate", (4,), (4,), ["y = Neg(x)"]).saved() as workload:
        module, [x] = TENSMITH.prepare(workload), workload.load_inputs()
    model, y = tensmith.load(module), x.copy()
    calls = {
        "model(x)": lambda: model(x),
        "model(x=x)": lambda: model(x=x),
        "model(x, out=y)": lambda: model(x, out=y),
    }
    flags = f"--benchmark_min_time={CALLS}x", "--benchmark_format=json", "--benchmark_time_unit=us"
    times: dict[str, list[float]] = {name: [] for name in ("C", *calls)}
    for _ in range(rounds):
        command = [str(TOOL), "benchmark", str(module), *flags]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        times["C"].append(json.loads(printed)["benchmarks"][0]["real_time"])
        for name, call in calls.items():
            times[name].append(1e6 * timeit.timeit(call, number=CALLS) / CALLS)
    table = report.table("Microseconds for a call of a tiny model")
    for name, turns in times.items():
        table.add(
            {"call": name, "time": median(turns), "over C": median(turns) - median(times["C"])}
        )


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser)
    options.add_schedule(parser, seconds=2)


def run(args: Namespace, report: Report) -> None:
    _calls(report, args.rounds)
    table = report.table("Three layers from the builder and from ONNX")
    for batch in (1, 64):
        with classifier(batch, WIDTHS).saved() as workload:
            for threads in args.threads:
                engines = built, imported = Built(), TENSMITH
                outcome = contest(report, workload, engines, threads, options.schedule(args))
                table.add(
                    {
                        "batch": batch,
                        "threads": threads,
                        "build and compile ms": 1e3 * median(built.seconds),
                        **outcome.columns(engines),
                        "builder / ONNX": ratio(outcome.ms(built.name), outcome.ms(imported.name)),
                    }
                )
