"""Latency and compile time against IREE, at -O3 with each kind of data tiling.

Each speedup is over the best of them. IREE's modules and their compile times are cached, so
make them on a quiet machine.
"""

from argparse import ArgumentParser, Namespace

from bench import options
from bench.commands.compiling import measure_compile
from bench.contest import attempt, contest
from bench.engines import Engine
from bench.engines.iree import VARIANTS, Iree
from bench.engines.tensmith import TENSMITH
from bench.models.store import fetch
from bench.report import Report, ratio

RIVALS = [Iree(variant) for variant in VARIANTS]


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "core")
    options.add_threads(parser)
    options.add_schedule(parser, seconds=4.5)


def run(args: Namespace, report: Report) -> None:
    latency, compiling = report.table("Latency against IREE"), report.table("Compile time")
    for workload in map(fetch, args.models):
        ours, theirs = None, dict[Engine, float]()
        with attempt(report, TENSMITH, workload.name):
            ours = measure_compile(workload).seconds
        for rival in RIVALS:
            with attempt(report, rival, workload.name):
                theirs[rival] = rival.compile_seconds(workload)
        compiling.add(
            {
                "model": workload.name,
                f"{TENSMITH.name} s": ours,
                **{f"{rival.name} s": theirs.get(rival) for rival in RIVALS},
                "speedup": ratio(min(theirs.values(), default=None), ours),
            }
        )

        for threads in args.threads:
            engines = [TENSMITH, *theirs]
            outcome = contest(report, workload, engines, threads, options.schedule(args))
            latency.add(
                {
                    "model": workload.name,
                    "threads": threads,
                    **outcome.columns([TENSMITH, *RIVALS]),
                    "speedup": outcome.speedup(TENSMITH.name, RIVALS),
                }
            )
    report.summarize(latency, "speedup")
