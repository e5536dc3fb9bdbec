"""Load time, time to the first result and peak memory, against ONNX Runtime.

Each figure is the median over fresh processes, with the files in the page cache. It leaves out
loading the engine's library and the inputs.
"""

from argparse import ArgumentParser, Namespace
from statistics import median
from time import perf_counter

from bench import options
from bench.contest import attempt
from bench.engines import Engine
from bench.engines.peers import OnnxRuntime
from bench.engines.tensmith import TENSMITH
from bench.isolation import isolated, peak_megabytes
from bench.models.store import Workload, fetch
from bench.report import Report


def _start_up(engine: Engine, workload: Workload, threads: int) -> dict[str, float]:
    engine.library()
    file, inputs = engine.prepare(workload), workload.load_inputs()
    idle = peak_megabytes()
    start = perf_counter()
    session = engine.load(file, threads)
    loaded = perf_counter()
    session(inputs)()
    answered = perf_counter()
    return {
        "load ms": 1e3 * (loaded - start),
        "first result ms": 1e3 * (answered - start),
        "peak MB": peak_megabytes() - idle,
    }


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "core")
    options.add_threads(parser, "2")
    parser.add_argument("--rounds", type=options.positive, default=3, help="processes for each row")


def run(args: Namespace, report: Report) -> None:
    engines: list[Engine] = [TENSMITH, OnnxRuntime()]
    table = report.table("Starting up")
    for workload in map(fetch, args.models):
        for threads in args.threads:
            runs: dict[str, list[dict[str, float]]] = {}
            for engine in engines * args.rounds:
                with attempt(report, engine, workload.name):
                    figures = isolated(_start_up, engine, workload, threads)
                    runs.setdefault(engine.name, []).append(figures)
            for name, rounds in runs.items():
                medians = {key: median(figures[key] for figures in rounds) for key in rounds[0]}
                table.add({"model": workload.name, "threads": threads, "engine": name, **medians})
