"""Single kernels, by the GPU's own clock, so that no transfer counts."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import onnx
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench.engines import c_api
from bench.engines.tensmith import Tensmith
from bench.results import Row
from bench.studies.study import Study

TYPES = {
    "f32": (torch.float32, "float", 1e-4),
    "f16": (torch.float16, "float16", 4e-3),
    "bf16": (torch.bfloat16, "bfloat16", 1e-2),
}
ROWS, COLUMNS = 65536, 1024
# Tokens, and the sizes of a layer's input and output: in BERT-base, GPT-2 XL and Llama 7B.
TRANSFORMER_SHAPES = [
    (tokens, inputs, outputs)
    for tokens, width, inner in [(8192, 768, 3072), (4096, 1600, 6400), (2048, 4096, 11008)]
    for inputs, outputs in [(width, 3 * width), (width, width), (width, inner), (inner, width)]
]
REPEATS = 21
Reference = Callable[..., Tensor]

AXIS = "a = Constant<value_ints=[1]>()"
# Of `x`, a matrix, and `w`, a row.
STREAMS: dict[str, tuple[str, Reference]] = {
    "relu": ("y = Relu(x)", lambda x, w: x.relu()),
    "scale and shift": ("p = Mul(x, w) y = Add(p, w)", lambda x, w: x * w + w),
    "swish": ("s = Sigmoid(x) y = Mul(x, s)", lambda x, w: functional.silu(x)),
    "transpose": ("y = Transpose(x)", lambda x, w: x.T),
    "row maximum": (f"{AXIS} y = ReduceMax(x, a)", lambda x, w: x.amax(1, keepdim=True)),
    "row mean": (f"{AXIS} y = ReduceMean(x, a)", lambda x, w: x.mean(1, keepdim=True)),
    "softmax": ("y = Softmax(x)", lambda x, w: x.softmax(1)),
    "layer norm": (
        "y = LayerNormalization(x, w, w)",
        lambda x, w: functional.layer_norm(x, w.shape, w, w),
    ),
}


def _their_seconds(call: Callable[[], object]) -> float:
    """As our launches are timed: alone, after a wait that lets the host queue the work."""
    times = []
    for _ in range(REPEATS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(200_000)
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(float(start.elapsed_time(end)) / 1e3)
    return median(times)


def _measure(
    engine: Tensmith, kind: str, statements: str, inputs: list[Tensor], reference: Reference
) -> tuple[float, int]:
    """Checks a graph of `x`, `w` and `v`, and gives its kernels' seconds and its result's bytes."""
    dtype, element, tolerance = TYPES[kind]
    names = zip("xwv", inputs, strict=False)
    signature = ", ".join(f"{element}{list(value.shape)} {name}" for name, value in names)
    text = f'<ir_version: 10, opset_import: ["" : 23]> main ({signature}) => (y) {{ {statements} }}'
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "model.onnx")
        onnx.save(onnx.parser.parse_model(text), source)
        engine.compile(source)
    context = c_api.Context(engine.file, engine.device, 0)
    expected = reference(*(value.double() for value in inputs))
    if engine.device == "cuda":
        ours = torch.full(expected.shape, torch.nan, dtype=dtype, device="cuda")
        call = context.on_device(inputs, [ours])
        call()
    else:
        call = context([value.cpu().numpy() for value in inputs])
        ours = torch.from_numpy(call()[0]).cuda()
    error = float((ours - expected).abs().max() / expected.abs().max())
    if not error <= tolerance:
        raise ValueError(f"its result differs from PyTorch's by {error:.2g} of the largest")
    # Each call through Vulkan moves its tensors.
    times = [
        sum(launch.end_ns - launch.start_ns for launch in context.launches(call))
        for _ in range(REPEATS if engine.device == "cuda" else 5)
    ]
    return float(median(times)) / 1e9, ours.nbytes


def _bandwidth(study: Study, engine: Tensmith) -> None:
    rows = study.table(f"GB/s on {ROWS} x {COLUMNS} elements")
    for kind in ("f32", "f16"):
        x, w = (
            torch.randn(shape, dtype=TYPES[kind][0], device="cuda")
            for shape in [(ROWS, COLUMNS), (COLUMNS,)]
        )
        copy = 2e-9 * x.nbytes / _their_seconds(partial(torch.empty_like(x).copy_, x))
        for name, (statements, reference) in STREAMS.items():
            with study.attempt(f"{name} in {kind}"):
                seconds, written = _measure(engine, kind, statements, [x, w], reference)
                rate = 1e-9 * (x.nbytes + written) / seconds
                rows.append(
                    {
                        "kernel": name,
                        "type": kind,
                        "Tensmith": rate,
                        "copy": copy,
                        "%": 100 * rate / copy,
                    }
                )


def _multiply(
    study: Study, engine: Tensmith, title: str, products: list[tuple[str, int, int, int]]
) -> list[Row]:
    rows = study.table(f"TFLOP/s of {title}, with f32 sums")
    torch.backends.cuda.matmul.allow_tf32 = False
    for kind, m, k, n in products:
        x, w = (torch.randn(size, dtype=TYPES[kind][0], device="cuda") for size in [(m, k), (k, n)])
        with study.attempt(f"{m}x{k}x{n} in {kind}"):
            work = 2e-12 * m * k * n
            ours = work / _measure(engine, kind, "y = MatMul(x, w)", [x, w], torch.matmul)[0]
            theirs = work / _their_seconds(partial(torch.matmul, x, w))
            row: Row = {"type": kind, "MxKxN": f"{m}x{k}x{n}", "Tensmith": ours, "cuBLAS": theirs}
            rows.append(row | {"% of cuBLAS": 100 * ours / theirs})
    return rows


def _matmul(study: Study, engine: Tensmith) -> None:
    squares = [("f32", 4096), ("f16", 4096)]
    if engine.device == "cuda":
        squares += [("bf16", 4096), ("bf16", 8192)]
    _multiply(study, engine, "square products", [(kind, n, n, n) for kind, n in squares])
    if engine.device == "cuda":
        products = [("bf16", *shape) for shape in TRANSFORMER_SHAPES]
        rows = _multiply(study, engine, "transformers' products", products)
        shares = [share for row in rows if isinstance(share := row["% of cuBLAS"], float)]
        rows.append({"MxKxN": "geometric mean", "% of cuBLAS": geometric_mean(shares)})


def _attend(q: Tensor, k: Tensor, v: Tensor, *, causal: bool) -> Tensor:
    """A head at a time, as doubles have no fused kernel."""
    heads = zip(*(each.flatten(0, 1) for each in (q, k, v)), strict=True)
    attend = partial(functional.scaled_dot_product_attention, is_causal=causal)
    results = [attend(query, key, value) for query, key, value in heads]
    return torch.stack(results).view_as(q)


def _attention(study: Study, engine: Tensmith) -> None:
    batch, heads, length, depth = shape = 4, 32, 4096, 128
    rows = study.table(f"TFLOP/s of bf16 attention on {shape}")
    q, k, v = torch.randn(3, *shape, dtype=torch.bfloat16, device="cuda")
    peers = {"FlashAttention-2": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}
    for causal in (False, True):
        work = (2e-12 if causal else 4e-12) * batch * heads * length**2 * depth
        with study.attempt("attention"):
            statement = f"y = Attention<is_causal={causal:d}>(x, w, v)"
            reference = partial(_attend, causal=causal)
            rates = {
                "Tensmith": work / _measure(engine, "bf16", statement, [q, k, v], reference)[0]
            }
            theirs = partial(functional.scaled_dot_product_attention, q, k, v, is_causal=causal)
            for name, backend in peers.items():
                with sdpa_kernel(backend):
                    rates[name] = work / _their_seconds(theirs)
            speedup = rates["Tensmith"] / rates["FlashAttention-2"]
            rows.append(
                {"mask": "causal" if causal else "none", **rates, "over FlashAttention-2": speedup}
            )


def on_cuda(study: Study) -> None:
    for part in (_bandwidth, _matmul, _attention):
        part(study, Tensmith("--target=cuda", device="cuda"))


def on_vulkan(study: Study) -> None:
    for part in (_bandwidth, _matmul):
        part(study, Tensmith("--target=vulkan:local", device="vulkan"))
