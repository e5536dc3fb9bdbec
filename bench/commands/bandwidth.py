"""Maps and row reductions against the memory's bandwidth and ONNX Runtime.

A rate counts each byte read and each byte written. The ceiling is that of reading alone, measured
again after each kernel.
"""

import math
from argparse import ArgumentParser, Namespace

from bench import options
from bench.contest import contest
from bench.engines import Engine, c_api
from bench.engines.peers import OnnxRuntime
from bench.engines.tensmith import TENSMITH
from bench.models.synthetic import Graph
from bench.report import Report, ratio

COLUMNS = 1024
ELEMENT_BYTES = 4


def _graphs(rows: int) -> list[Graph]:
    full, column = (rows, COLUMNS), (rows, 1)
    row: dict[str, tuple[int, ...]] = {"w": (COLUMNS,)}
    return [
        Graph("relu", full, full, ["y = Relu(x)"]),
        Graph("scale-and-shift", full, full, ["p = Mul(x, w)", "y = Add(p, w)"], row),
        Graph("swish", full, full, ["s = Sigmoid(x)", "y = Mul(x, s)"]),
        Graph("softmax", full, full, ["y = Softmax(x)"]),
        Graph("layer-norm", full, full, ["y = LayerNormalization(x, w, w)"], row),
        Graph("row-mean", full, column, ["y = ReduceMean<axes = [1]>(x)"]),
        Graph("row-max", full, column, ["y = ReduceMax<axes = [1]>(x)"]),
    ]


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser)
    options.add_schedule(parser, seconds=1.5)
    parser.add_argument("--rows", type=options.positive, default=32768, help="of 4 KiB each")


def run(args: Namespace, report: Report) -> None:
    engines: list[Engine] = [TENSMITH, OnnxRuntime()]
    table = report.table("Maps and row reductions, GB/s")
    for graph in _graphs(args.rows):
        moved = ELEMENT_BYTES * (math.prod(graph.x) + math.prod(graph.y))
        with graph.saved() as workload:
            for threads in args.threads:
                outcome = contest(report, workload, engines, threads, options.schedule(args))
                rates = outcome.rates(engines, moved)
                ceiling = c_api.measure_ceilings(threads).gigabytes
                table.add(
                    {
                        "kernel": graph.name,
                        "threads": threads,
                        **rates,
                        "ceiling": ceiling,
                        "% of ceiling": ratio(rates[TENSMITH.name], ceiling, 100),
                    }
                )
    report.summarize(table, "% of ceiling")
