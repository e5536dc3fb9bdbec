"""Single kernels, by the GPU's own clock, so that no transfer counts."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn import functional

from bench.accuracy import relative_error
from bench.contest import attempt
from bench.engines.tensmith import Tensmith
from bench.models.store import Workload
from bench.report import Report

TYPES = {"f32": (torch.float32, "float", 1e-4), "f16": (torch.float16, "float16", 4e-3)}
ROWS, COLUMNS, SIDE = 65536, 1024, 4096
Reference = Callable[..., Tensor]

# Of `x`, a matrix, and `w`, a row.
STREAMS: dict[str, tuple[str, Reference]] = {
    "relu": ("y = Relu(x)", lambda x, w: x.relu()),
    "scale and shift": ("p = Mul(x, w) y = Add(p, w)", lambda x, w: x * w + w),
    "swish": ("s = Sigmoid(x) y = Mul(x, s)", lambda x, w: functional.silu(x)),
    "transpose": ("y = Transpose(x)", lambda x, w: x.T),
    "row maximum": ("y = ReduceMax<axes=[1]>(x)", lambda x, w: x.amax(1, keepdim=True)),
    "row mean": ("y = ReduceMean<axes=[1]>(x)", lambda x, w: x.mean(1, keepdim=True)),
    "softmax": ("y = Softmax(x)", lambda x, w: x.softmax(1)),
    "layer norm": (
        "y = LayerNormalization(x, w, w)",
        lambda x, w: functional.layer_norm(x, w.shape, w, w),
    ),
}


def _their_seconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(20):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The first call keeps the GPU busy while the host launches the second.
        call()
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)) / 1e3)
    return median(times)


def _measure(
    engine: Tensmith, kind: str, statements: str, inputs: list[Tensor], reference: Reference
) -> tuple[float, int]:
    """Checks a graph of `x` and `w`, and gives its kernels' seconds and its result's bytes."""
    _, element, tolerance = TYPES[kind]
    x, w = (f"{element}{list(value.shape)}" for value in inputs)
    text = f'<ir_version: 8, opset_import: ["" : 17]> main ({x} x, {w} w) => (y) {{ {statements} }}'
    with tempfile.TemporaryDirectory() as scratch:
        workload, module = Workload(Path(scratch)), Path(scratch, "model.tsm")
        onnx.save(onnx.parser.parse_model(text), workload.onnx)
        engine.compile(workload, module)
        context = engine.load(module, 0)
    call = context([value.cpu().numpy() for value in inputs])
    [ours], expected = call(), reference(*(value.double() for value in inputs))
    sample = slice(None, None, max(len(ours) // 512 + 1, 1))
    error = relative_error([ours[sample].astype(np.float64)], [expected[sample].cpu().numpy()])
    if error > tolerance:
        raise ValueError(f"its result differs from PyTorch's by {error:.2g} of the largest")
    times = [
        sum(launch.end_ns - launch.start_ns for launch in context.launches(call)) for _ in range(5)
    ]
    return float(median(times)) / 1e9, ours.nbytes


def bandwidth(report: Report, engine: Tensmith) -> None:
    table = report.table(f"GB/s on {ROWS} x {COLUMNS} elements")
    for kind, (dtype, _, _) in TYPES.items():
        x, w = (
            torch.randn(shape, dtype=dtype, device="cuda")
            for shape in [(ROWS, COLUMNS), (COLUMNS,)]
        )
        copy = 2e-9 * x.nbytes / _their_seconds(partial(torch.empty_like(x).copy_, x))
        for name, (statements, reference) in STREAMS.items():
            with attempt(report, engine, f"{name} in {kind}"):
                seconds, written = _measure(engine, kind, statements, [x, w], reference)
                rate = 1e-9 * (x.nbytes + written) / seconds
                table.add(
                    {
                        "kernel": name,
                        "type": kind,
                        "ours": rate,
                        "copy": copy,
                        "%": 100 * rate / copy,
                    }
                )


def matmul(report: Report, engine: Tensmith) -> None:
    table = report.table(f"TFLOP/s of a {SIDE} cubed matmul, with f32 sums")
    torch.backends.cuda.matmul.allow_tf32 = False
    for kind, (dtype, _, _) in TYPES.items():
        x, w = torch.randn(2, SIDE, SIDE, dtype=dtype, device="cuda")
        with attempt(report, engine, f"matmul in {kind}"):
            ours = (
                2e-12
                * SIDE**3
                / _measure(engine, kind, "y = MatMul(x, w)", [x, w], torch.matmul)[0]
            )
            theirs = 2e-12 * SIDE**3 / _their_seconds(partial(torch.matmul, x, w))
            table.add({"type": kind, "ours": ours, "cuBLAS": theirs, "%": 100 * ours / theirs})
