"""Kernels and models on an NVIDIA GPU, against cuBLAS, PyTorch and IREE. It downloads nothing."""

from argparse import ArgumentParser, Namespace

from bench import options
from bench.engines.iree_vulkan import IreeVulkan
from bench.engines.tensmith import Tensmith
from bench.models.store import fetch
from bench.report import Report

PARTS = ["bandwidth", "matmul", "models"]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--target", default="vulkan:local", help="what to compile for")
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

    from bench.gpu import kernels, models

    engine = Tensmith(flags=(f"--target={args.target}",), device=args.target.partition(":")[0])
    report.machine |= {"GPU": torch.cuda.get_device_name(), "torch": torch.__version__}
    if "bandwidth" in args.parts:
        kernels.bandwidth(report, engine)
    if "matmul" in args.parts:
        kernels.matmul(report, engine)
    if "models" in args.parts:
        models.latency(report, engine, args.models, options.schedule(args))
