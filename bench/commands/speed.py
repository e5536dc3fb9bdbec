"""Latency of whole models against ONNX Runtime and OpenVINO, in f32 at batch 1.

The speedup is Tensmith's speed over that of the faster peer.
"""

from argparse import ArgumentParser, Namespace

from bench import options
from bench.contest import contest
from bench.engines.peers import PEERS
from bench.engines.tensmith import TENSMITH
from bench.models.store import fetch
from bench.report import Report

TITLE = "Latency"


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "core")
    options.add_threads(parser)
    options.add_schedule(parser, seconds=4.5)


def run(args: Namespace, report: Report) -> None:
    engines = [TENSMITH, *PEERS]
    table = report.table(TITLE)
    for workload in [fetch(model) for model in args.models]:
        for threads in args.threads:
            outcome = contest(report, workload, engines, threads, options.schedule(args))
            table.add(
                {
                    "model": workload.name,
                    "threads": threads,
                    **outcome.columns(engines),
                    "speedup": outcome.speedup(TENSMITH.name, PEERS),
                    "spread %": outcome.spread(TENSMITH.name),
                    "error": outcome.errors.get(TENSMITH.name),
                }
            )
    report.summarize(table, "speedup")
