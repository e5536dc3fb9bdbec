"""Latency of TFLite files against LiteRT with XNNPACK, on seeded noise.

An error is the root mean square of the difference from LiteRT's reference kernels, over their
results'.
"""

import shutil
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from bench import options
from bench.accuracy import rms_error
from bench.contest import Outcome, attempt
from bench.engines import Call, Engine
from bench.engines.litert import LITERT
from bench.engines.tensmith import TENSMITH
from bench.models.inputs import Array, Random
from bench.models.store import Workload
from bench.report import Report, Table
from bench.timing import take_turns

TITLE = "Latency of TFLite models"
MOST_ERROR_OVER_PEER = 2
# A step or two in a few of a quantized model's results.
LEAST_NOTABLE_ERROR = 0.02


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a .tflite model")
    options.add_threads(parser)
    options.add_schedule(parser, seconds=2)


def _noise(random: Random, shape: list[int], dtype: type[np.generic]) -> Array:
    if np.issubdtype(dtype, np.floating):
        return random.random(shape).astype(dtype)
    return random.integers(0, 128, shape).astype(dtype)


def _measure(file: Path, folder: Path, args: Namespace, report: Report, table: Table) -> None:
    workload = Workload(folder / file.stem)
    workload.folder.mkdir(exist_ok=True)
    shutil.copyfile(file, workload.folder / "model.tflite")
    random = np.random.default_rng(0)
    details = LITERT.interpreter(file).get_input_details()
    inputs = [_noise(random, detail["shape"], detail["dtype"]) for detail in details]
    expected = LITERT.load(file, 1, reference=True)(inputs)()
    engines: list[Engine] = [TENSMITH, LITERT]
    for threads in args.threads:
        outcome = Outcome()
        calls: dict[str, Call] = {}
        for engine in engines:
            with attempt(report, engine, file.stem):
                call = engine.load(engine.prepare(workload), threads)(inputs)
                outcome.errors[engine.name] = rms_error(call(), expected)
                calls[engine.name] = call
        with attempt(report, TENSMITH, file.stem):
            ours, theirs = (outcome.errors.get(engine.name, 0) for engine in engines)
            if ours > max(MOST_ERROR_OVER_PEER * theirs, LEAST_NOTABLE_ERROR):
                del calls[TENSMITH.name]
                raise ValueError(f"its error is {ours:.2g}, and LiteRT's {theirs:.2g}")
        outcome.turns = take_turns(calls, options.schedule(args))
        table.add(
            {
                "model": file.stem,
                "threads": threads,
                **outcome.columns(engines),
                "speedup": outcome.speedup(TENSMITH.name, [LITERT]),
                **{f"{name} error": error for name, error in outcome.errors.items()},
            }
        )


def run(args: Namespace, report: Report) -> None:
    table = report.table(TITLE)
    with tempfile.TemporaryDirectory() as folder:
        for file in args.files:
            with attempt(report, LITERT, file.stem):
                _measure(file, Path(folder), args, report, table)
    report.summarize(table, "speedup")
