"""What ten times the nodes, the weights or the input costs, to compile and to run."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from bench.engines import c_api
from bench.engines.tensmith import TOOL
from bench.isolation import cost_of_tool, isolated, peak_bytes
from bench.models import synthetic
from bench.models.synthetic import Graph
from bench.results import Row
from bench.studies.study import Study
from bench.timing import time_calls

FACTOR = 10


def _elementwise_chain(count: int) -> Graph:
    ops = "Sin", "Abs", "Neg", "Tanh"
    steps = [f"v{n + 1} = {ops[n % len(ops)]}(v{n})" for n in range(count)]
    return Graph((64, 64), (64, 64), ["v0 = Relu(x)", *steps, f"y = Relu(v{count})"])


def _branches(count: int) -> Graph:
    """All their results are alive at once."""
    steps = [f"v{n} = MatMul(x, w{n})" for n in range(count)]
    total = f"y = Sum({', '.join(f'v{n}' for n in range(count))})"
    return Graph((32, 32), (32, 32), [*steps, total], {f"w{n}": (32, 32) for n in range(count)})


def _concatenation(count: int) -> Graph:
    steps = [f"v{n} = Mul(x, w{n})" for n in range(count)]
    whole = f"y = Concat<axis = 0>({', '.join(f'v{n}' for n in range(count))})"
    return Graph((8, 64), (8 * count, 64), [*steps, whole], {f"w{n}": (64,) for n in range(count)})


# Each graph, and its smaller size.
CASES: dict[str, tuple[Callable[[int], Graph], int]] = {
    "Layers, all alike": (partial(synthetic.feed_forward_stack, distinct=False), 40),
    "Layers, all different": (partial(synthetic.feed_forward_stack, distinct=True), 12),
    "Elementwise ops in a chain": (_elementwise_chain, 1000),
    "Parallel branches": (_branches, 200),
    "Pieces of a concatenation": (_concatenation, 200),
    "Columns of one weight": (lambda columns: synthetic.matmul(16, columns, 4096), 4096),
    "Rows of the input": (lambda rows: synthetic.classifier(rows, 256, 256, 10), 20_000),
}


def _run(module: Path, shape: list[int], seconds: float) -> tuple[float, float]:
    c_api.library()
    before = peak_bytes()
    call = c_api.Context(module, "cpu", 1)([np.ones(shape, np.float32)])
    call()
    return 1e3 * time_calls(call, seconds), (peak_bytes() - before) / 1e6


def _costs(graph: Graph, folder: Path, seconds: float) -> tuple[float, ...]:
    model, module = folder / "model.onnx", folder / "model.tsm"
    onnx.save(graph.model(), model)
    shape = [int(size) for size in graph.x]
    compiling, peak = cost_of_tool(TOOL, "compile", model, "-o", module)
    return compiling, peak / 1e6, *isolated(_run, module, shape, seconds)


def run(study: Study) -> None:
    rows = study.table(f"The costs at {FACTOR} times the size, and in brackets how they grew")
    for name, (build, size) in CASES.items():
        with study.attempt(name), tempfile.TemporaryDirectory() as scratch:
            small, large = (
                _costs(build(n), Path(scratch), study.schedule.seconds / 4)
                for n in (size, FACTOR * size)
            )
            row: Row = {"What grows": name, "To": FACTOR * size}
            for column, before, after in zip(
                ("Compile s", "Compile MB", "Call ms", "Running MB"), small, large, strict=True
            ):
                row[column] = f"{after:.3g} ({after / before:.1f}x)"
            rows.append(row)
