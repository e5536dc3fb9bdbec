"""Matrix products of 40 shapes against the FMA peak and ONNX Runtime.

A shape is rows x columns x depth, and the right operand is a weight. The peak is measured again
after each product, as a machine's speed drifts.
"""

import math
from argparse import ArgumentParser, Namespace

from bench import options
from bench.contest import contest
from bench.engines import Engine, c_api
from bench.engines.peers import OnnxRuntime
from bench.engines.tensmith import TENSMITH, Tensmith
from bench.models.synthetic import matmul
from bench.report import Report, ratio

SHAPES = {
    "large": [(n, n, n) for n in (768, 1024, 1536, 2048)] + [(512, 4096, 1024), (4096, 512, 1024)],
    "square": [(n, n, n) for n in (128, 192, 256, 384, 512)],
    "layer": [
        (128, 768, 768),
        (128, 3072, 768),
        (128, 768, 3072),
        (197, 2304, 768),
        (1500, 384, 1536),
        (3136, 256, 64),
        (196, 1024, 256),
        (49, 512, 2048),
    ],
    "prime": [(n, n, n) for n in (127, 257, 509, 1021)]
    + [(61, 1009, 2003), (2003, 61, 1009), (1009, 2003, 61), (131, 769, 3079)],
    "few rows": [(rows, 3072, 768) for rows in (1, 2, 4, 7, 16, 33)],
    "few columns": [(4096, columns, 1024) for columns in (1, 3, 10, 24)],
    "shallow": [(2048, 1024, 3), (12544, 96, 16)],
    "deep": [(16, 16, 65536)],
}


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser, "1")
    options.add_schedule(parser, seconds=1)
    parser.add_argument("--avx2", action="store_true", help="hold Tensmith and the peak to AVX2")
    parser.add_argument("--kind", choices=SHAPES, help="time only the shapes of this kind")


def run(args: Namespace, report: Report) -> None:
    ours, lanes = (Tensmith(flags=("--target=cpu:x86-64-v3",)), 8) if args.avx2 else (TENSMITH, 16)
    engines: list[Engine] = [ours, OnnxRuntime()]
    kinds = [args.kind] if args.kind else SHAPES
    table = report.table("Matrix products, GFLOP/s")
    for kind, shape in [(name, shape) for name in kinds for shape in SHAPES[name]]:
        with matmul(*shape).saved() as workload:
            for threads in args.threads:
                outcome = contest(report, workload, engines, threads, options.schedule(args))
                rates = outcome.rates(engines, 2 * math.prod(shape))
                peak = c_api.measure_ceilings(threads, lanes).gigaflops
                table.add(
                    {
                        "kind": kind,
                        "shape": "x".join(map(str, shape)),
                        "threads": threads,
                        **rates,
                        "peak": peak,
                        "% of peak": ratio(rates[TENSMITH.name], peak, 100),
                        "speedup": outcome.speedup(TENSMITH.name, engines[1:]),
                    }
                )
    report.summarize(table, "% of peak", by="kind")
    report.summarize(table, "speedup", by="kind")
