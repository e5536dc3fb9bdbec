"""A module with dynamic shapes against one compiled for the shape, at batch 1 and 32."""

from argparse import ArgumentParser, Namespace

import numpy as np
import onnx

from bench import options
from bench.contest import contest
from bench.engines.tensmith import Tensmith
from bench.models.catalog import DYNAMIC_RESNET, MINILM
from bench.models.store import fetch
from bench.report import Report, ratio


def configure(parser: ArgumentParser) -> None:
    options.add_threads(parser)
    options.add_schedule(parser, seconds=3)


def run(args: Namespace, report: Report) -> None:
    table = report.table("Dynamic and fixed shapes")
    for workload in map(fetch, (MINILM, DYNAMIC_RESNET)):
        names = [value.name for value in onnx.load(workload.onnx).graph.input]
        for batch in (1, 32):
            inputs = [np.repeat(value, batch, axis=0) for value in workload.load_inputs()]
            shapes = tuple(
                f"--shape={name}={'x'.join(map(str, value.shape))}"
                for name, value in zip(names, inputs, strict=True)
            )
            engines = dynamic, fixed = (
                Tensmith("Tensmith dynamic"),
                Tensmith("Tensmith fixed", shapes),
            )
            for threads in args.threads:
                schedule = options.schedule(args)
                outcome = contest(report, workload, engines, threads, schedule, inputs=inputs)
                table.add(
                    {
                        "model": workload.name,
                        "batch": batch,
                        "threads": threads,
                        **outcome.columns(engines),
                        "dynamic / fixed": ratio(outcome.ms(dynamic.name), outcome.ms(fixed.name)),
                    }
                )
