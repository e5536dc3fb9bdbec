"""The models of examples/ranks: on two local ranks, and by a cost model on many GPUs."""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

from bench.engines import c_api
from bench.engines.tensmith import TOOL
from bench.isolation import run_tool
from bench.paths import BUILD, ROOT
from bench.studies.study import Study

ROUNDS, CALLS = 5, 6

# The links, in each direction: NVLink 4 among a machine's GPUs, and a 400 Gb/s card for each.
GPUS_IN_A_MACHINE = 8
NEAR_BYTES_PER_SECOND, FAR_BYTES_PER_SECOND = 450e9, 50e9
NEAR_STEP_SECONDS, FAR_STEP_SECONDS = 2e-6, 10e-6
WIDTH, TOKENS, LAYERS, BF16_BYTES = 8192, 8192, 4, 2


def _build(model: str, *flags: str, target: str = "cpu") -> str:
    """In the current folder."""
    run_tool(sys.executable, ROOT / "examples/ranks/split_models.py", model, *flags)
    run_tool(TOOL, "compile", f"{model}.jax", f"--target={target}", "-o", f"{model}.tsm")
    return f"{model}.tsm"


def _job(model: str, ranks: int) -> tuple[float, float]:
    """The slowest rank's milliseconds for a call, and the largest rank's peak in MB."""
    with chdir(str(ranks)):
        run_tool(
            *("mpirun", "--allow-run-as-root", "--bind-to", "core", "-n", str(ranks)),
            *("time", "--format=%M", "--append", "--output=peaks"),
            *(BUILD / "bin/tensmith-runtime", "benchmark", f"{model}.tsm", "--threads=1"),
            *(f"--parameters={model}{{rank}}.safetensors", f"--benchmark_min_time={CALLS}x"),
            *("--benchmark_out=times{rank}.json", "--benchmark_time_unit=ms"),
        )
        reports = (json.loads(Path(f"times{n}.json").read_text()) for n in range(ranks))
        kilobytes = map(int, Path("peaks").read_text().split()[-ranks:])
        return max(r["benchmarks"][0]["real_time"] for r in reports), max(kilobytes) * 1024 / 1e6


def on_cpu(study: Study) -> None:
    rows = study.table("The same whole problem, on one rank and on two, each with one thread")
    sizes = {"training": [], "transformer": ["--width=2048", "--rows=32"]}
    for model, flags in sizes.items():
        with study.attempt(model), tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            for ranks in "12":
                Path(ranks).mkdir()
                with chdir(ranks):
                    _build(model, f"--ranks={ranks}", *flags)
            turns = [
                (_job(model, 1), _job(model, 2)) for _ in range(study.schedule.rounds or ROUNDS)
            ]
            rows.append(
                {
                    "Model": model,
                    "1 rank ms": median(one[0] for one, _ in turns),
                    "2 ranks ms": median(two[0] for _, two in turns),
                    "Speedup": median(one[0] / two[0] for one, two in turns),
                    "1 rank MB": median(one[1] for one, _ in turns),
                    "Each of 2 MB": median(two[1] for _, two in turns),
                }
            )


def ring_seconds(size: float, members: int, bytes_per_second: float, step: float) -> float:
    """To sum `size` bytes among the members of a ring."""
    return 2 * (members - 1) * (step + size / members / bytes_per_second)


def sum_seconds(size: float, gpus: int) -> float:
    """A ring in each machine, and between the machines one for each GPU's piece."""
    near = ring_seconds(size, GPUS_IN_A_MACHINE, NEAR_BYTES_PER_SECOND, NEAR_STEP_SECONDS)
    piece, machines = size / GPUS_IN_A_MACHINE, gpus // GPUS_IN_A_MACHINE
    return near + ring_seconds(piece, machines, FAR_BYTES_PER_SECOND, FAR_STEP_SECONDS)


def _kernel_seconds(model: str, *flags: str) -> float:
    import torch

    sizes = f"--width={WIDTH}", f"--rows={TOKENS}", f"--layers={LAYERS}", "--dtype=bfloat16"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        module = _build(model, "--ranks=1", "--no-inputs", *sizes, *flags, target="cuda")
        [main] = json.loads(run_tool(TOOL, "inspect", module, "--json"))["functions"]
        context = c_api.Context(Path(module), "cuda", 0)

    def noise(port: dict[str, Any]) -> object:
        return torch.randn(port["shape"], dtype=torch.bfloat16, device="cuda") / WIDTH**0.5

    call = context.on_device(*([*map(noise, main[ports])] for ports in ("inputs", "results")))
    times = (sum(x.end_ns - x.start_ns for x in context.launches(call)) for _ in range(ROUNDS))
    return float(median(times)) / 1e9


def on_cuda(study: Study) -> None:
    step = _kernel_seconds("training")
    rows = study.table(f"A model of data-parallel training, with {TOKENS} rows for each GPU")
    for gpus in 8, 32, 128, 512:
        sums = sum_seconds(LAYERS * (WIDTH + 1) * WIDTH * BF16_BYTES, gpus)
        # The first layer's gradient is the last to be ready, so no kernel can hide its sum.
        exposed = max(sums / LAYERS, sums - step * 2 / 3 * (LAYERS - 1) / LAYERS)
        rows.append(
            {
                "GPUs": gpus,
                "Kernels ms, measured": 1e3 * step,
                "Sums ms": 1e3 * sums,
                "Speedup with no overlap": gpus * step / (step + sums),
                "With full overlap": gpus * step / (step + exposed),
            }
        )
    whole = _kernel_seconds("transformer")
    rows = study.table(f"A model of the tensor-parallel transformer, on {TOKENS} tokens")
    for gpus in 8, 16, 64:
        own = _kernel_seconds("transformer", f"--share={gpus}")
        sums = 2 * LAYERS * sum_seconds(TOKENS * WIDTH * BF16_BYTES, gpus)
        rows.append(
            {
                "GPUs": gpus,
                "Kernels ms, measured": 1e3 * own,
                "Sums ms": 1e3 * sums,
                "Speedup": whole / (own + sums),
            }
        )
