"""Kernels and models on an NVIDIA GPU, against cuBLAS, PyTorch and IREE. It downloads nothing."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from bench import options
from bench.engines.iree_vulkan import IreeVulkan
from bench.engines.tensmith import Tensmith
from bench.models.catalog import BATCHED
from bench.models.store import fetch
from bench.report import Report

PARTS = ["bandwidth", "matmul", "attention", "models", "compiled"]
# These keep their tensors on the GPU.
CUDA_ONLY = {"attention", "compiled"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target", default="cuda", help="what to compile for, such as vulkan:local"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
    parser.add_argument(
        "--prepare-iree",
        action="store_true",
        help="only compile IREE's modules, which needs no GPU",
    )
    options.add_models(parser, "offline")
    options.add_schedule(parser, seconds=1.5)


def run(args: Namespace, report: Report) -> None:
    if args.prepare_iree:
        for model in args.models:
            for precision in ("f32", "f16"):
                print(IreeVulkan(precision).prepare(fetch(model)))
        return

    import torch

    from bench.gpu import compiled, kernels, models

    engine = Tensmith(flags=(f"--target={args.target}",), device=args.target.partition(":")[0])
    report.machine |= {"GPU": torch.cuda.get_device_name(), "torch": torch.__version__}
    schedule = options.schedule(args)
    parts: dict[str, Callable[[], None]] = {
        "bandwidth": lambda: kernels.bandwidth(report, engine),
        "matmul": lambda: kernels.matmul(report, engine),
        "attention": lambda: kernels.attention(report, engine),
        "models": lambda: models.latency(report, engine, args.models, schedule),
        "compiled": lambda: compiled.latency(report, engine, BATCHED, schedule),
    }
    for part in args.parts:
        if engine.device == "cuda" or part not in CUDA_ONLY:
            parts[part]()
