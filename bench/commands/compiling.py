"""Compile time and peak memory, and how they grow with ten times the layers."""

import resource
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from bench import options
from bench.contest import attempt
from bench.engines.tensmith import TENSMITH
from bench.isolation import isolated
from bench.models.store import Workload, fetch
from bench.models.synthetic import feed_forward_stack
from bench.report import Report
from bench.timing import elapsed


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _compile(workload: Workload) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        seconds = elapsed(lambda: TENSMITH.compile(workload, Path(scratch, "model.tsm")))
    return Cost(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)


def measure_compile(workload: Workload) -> Cost:
    # A child's peak memory starts at its parent's, so the parent must be small.
    return isolated(_compile, workload)


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "core")
    parser.add_argument("--layers", type=options.positive, default=24, help="of the smaller graph")


def run(args: Namespace, report: Report) -> None:
    table = report.table("Compiling")
    for workload in map(fetch, args.models):
        with attempt(report, TENSMITH, workload.name):
            seconds, peak = measure_compile(workload)
            size = workload.size_bytes / 1e6
            table.add({"model": workload.name, "model MB": size, "s": seconds, "peak MB": peak})

    table = report.table("Growth")
    for distinct in (False, True):
        base = None
        for layers in (args.layers, 10 * args.layers):
            graph = feed_forward_stack(layers, distinct=distinct)
            with graph.saved() as workload, attempt(report, TENSMITH, graph.name):
                seconds, peak = measure_compile(workload)
                base = base or seconds
                table.add({"graph": graph.name, "s": seconds, "peak MB": peak, "x": seconds / base})
