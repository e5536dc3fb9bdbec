"""The thread pool: the cost of a launch, CPU use when idle, and more threads than cores.

Launches are timed on a long chain of small matrix products. The smallest does next to no work, so
its time is the launch itself. For one that is split into tasks, the pool's overhead is its time
less an equal share of the inline time.
"""

import os
from argparse import ArgumentParser, Namespace

from bench import options
from bench.contest import attempt, contest
from bench.engines.peers import PEERS
from bench.engines.tensmith import TENSMITH, Tensmith
from bench.models.store import Workload, fetch
from bench.models.synthetic import matmul_chain
from bench.report import Report, ratio
from bench.timing import Schedule, busy_cores, settle

CORES = len(os.sched_getaffinity(0))
CHAIN_LENGTH = 500
INLINE = Tensmith("Tensmith inline", device="cpu-sync")


def _launches(report: Report, schedule: Schedule) -> None:
    table = report.table("Microseconds for each launch")
    for size in (4, 32, 64, 128):
        graph = matmul_chain(size, CHAIN_LENGTH)
        with graph.saved() as workload, attempt(report, TENSMITH, graph.name):
            context = TENSMITH.load(TENSMITH.prepare(workload), CORES)
            tasks = [event.tasks for event in context.launches(context(workload.load_inputs()))]
            outcome = contest(report, workload, [INLINE, TENSMITH], CORES, schedule)
            inline, pool = (ratio(outcome.ms(e.name), len(tasks), 1e3) for e in (INLINE, TENSMITH))
            sharers = min(max(tasks), CORES)
            table.add(
                {
                    "matrix size": size,
                    "launches": len(tasks),
                    "tasks": max(tasks),
                    "inline": inline,
                    "pool": pool,
                    "pool overhead": pool - inline / sharers if pool and inline else None,
                }
            )


def _idle(report: Report, workloads: list[Workload]) -> None:
    table = report.table("CPU use in the second after a call")
    for workload in workloads:
        for engine in [TENSMITH, *PEERS]:
            with attempt(report, engine, workload.name):
                call = engine.load(engine.prepare(workload), CORES)(workload.load_inputs())
                settle()
                call()
                table.add(
                    {
                        "model": workload.name,
                        "engine": engine.name,
                        "% of a core, first 0.1 s": 100 * busy_cores(0.1),
                        "% of a core, afterwards": 100 * busy_cores(0.9),
                    }
                )


def _oversubscription(report: Report, workloads: list[Workload], schedule: Schedule) -> None:
    engines = [TENSMITH, *PEERS]
    table = report.table("More threads than cores")
    for workload in workloads:
        for threads in (CORES, 2 * CORES, 8 * CORES):
            outcome = contest(report, workload, engines, threads, schedule)
            table.add({"model": workload.name, "threads": threads, **outcome.columns(engines)})


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "mobilenet-v2,minilm")
    options.add_schedule(parser, seconds=2)


def run(args: Namespace, report: Report) -> None:
    workloads = [fetch(model) for model in args.models]
    _launches(report, options.schedule(args))
    _idle(report, workloads)
    _oversubscription(report, workloads, options.schedule(args))
