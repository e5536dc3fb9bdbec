"""Programs that JAX exports, against XLA's own CPU back end.

Both get the weights as arguments. XLA compiles for the exact shapes, also where Tensmith has a
symbolic batch. It sizes its pool from the cores that it may use, so each thread count runs in a
process that is confined to that many.
"""

import os
import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bench import options
from bench.accuracy import TOLERANCE, relative_error
from bench.contest import Outcome, attempt
from bench.engines.tensmith import TENSMITH, TOOL
from bench.isolation import isolated
from bench.report import Report, ratio
from bench.timing import Schedule, take_turns

XLA = "XLA"


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser)
    options.add_schedule(parser, seconds=2)


def _measure(threads: int, schedule: Schedule) -> tuple[dict[str, Outcome], Report]:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ["JAX_PLATFORMS"] = "cpu"
    from bench.models import jax_programs

    outcomes, report = {}, Report()
    for name in jax_programs.PROGRAMS:
        program = jax_programs.export(name)
        outcome = outcomes[name] = Outcome()
        calls = {XLA: program.run_xla}
        with tempfile.TemporaryDirectory() as folder, attempt(report, TENSMITH, name):
            source, module = Path(folder, name), Path(folder, "module.tsm")
            source.write_bytes(program.export.serialize())
            command = [TOOL, "compile", source, "-o", module]
            subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True)
            call = TENSMITH.load(module, threads)(program.inputs)
            if (error := relative_error(call(), program.expected())) >= TOLERANCE:
                raise ValueError(f"its results differ from XLA's by {error:.2g} of the largest")
            outcome.errors[TENSMITH.name], calls[TENSMITH.name] = error, call
        outcome.turns = take_turns(calls, schedule)
    return outcomes, report


def run(args: Namespace, report: Report) -> None:
    table = report.table("JAX programs")
    for threads in args.threads:
        outcomes, own = isolated(_measure, threads, options.schedule(args))
        report.failures += own.failures
        for name, outcome in outcomes.items():
            ours, theirs = outcome.ms(TENSMITH.name), outcome.ms(XLA)
            table.add(
                {
                    "program": name,
                    "threads": threads,
                    f"{TENSMITH.name} ms": ours,
                    f"{XLA} ms": theirs,
                    "speedup": ratio(theirs, ours),
                    "error": outcome.errors.get(TENSMITH.name),
                }
            )
    report.summarize(table, "speedup")
