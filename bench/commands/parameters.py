"""Exported weights against embedded ones, and converting a large archive against `cp`."""

import re
import subprocess
import tempfile
import time
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import options
from bench.contest import contest
from bench.engines import c_api
from bench.engines.tensmith import TENSMITH, TOOL, Tensmith
from bench.models.store import Workload, fetch
from bench.paths import BUILD
from bench.report import Report, ratio

ENTRY_MEGABYTES = 250


def _params(*args: str | Path) -> None:
    command: list[str | Path] = [TOOL, "params", *args, "--quiet"]
    subprocess.run(command, check=True, capture_output=True, text=True)


@dataclass(frozen=True)
class Exported:
    name: str
    folder: Path
    is_packed: bool

    def library(self) -> object:
        return c_api.library()

    def prepare(self, workload: Workload) -> Path:
        module, archive = (self.folder / f"{workload.name}.{kind}" for kind in ("tsm", "irpa"))
        if not module.exists():
            Tensmith(flags=(f"--export-parameters={archive}",)).compile(workload, module)
            _params("pack", module, f"--parameters={archive}", "-o", module.with_suffix(".packed"))
        return module

    def load(self, file: Path, threads: int) -> c_api.Context:
        archive = file.with_suffix(".packed" if self.is_packed else ".irpa")
        return c_api.Context(file, "cpu", threads, archive)


def _watch(*command: str | Path) -> tuple[float, float]:
    """Its seconds, and the most private memory that it was seen with, in MB."""
    subprocess.run("sync", check=True)
    start, kilobytes = time.perf_counter(), [0]
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            kilobytes += map(int, re.findall(r"RssAnon:\s*(\d+)", status))
            time.sleep(0.01)
    if process.returncode:
        raise OSError(f"{command[0]} failed")
    return time.perf_counter() - start, max(kilobytes) * 1024 / 1e6


def _convert(args: Namespace, report: Report, folder: Path) -> None:
    source, copy = folder / "large.irpa", folder / "copy.irpa"
    count = args.gigabytes * 1000 // ENTRY_MEGABYTES
    _params(
        "create", *(f"--data=w{n}={ENTRY_MEGABYTES}000000xi8=1" for n in range(count)), "-o", source
    )
    commands: dict[str, list[str | Path]] = {
        "convert": [TOOL, "params", "convert", source, "--quiet", "-o", copy],
        "cp": ["cp", "--reflink=never", source, copy],
    }
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for name in [*commands] * args.rounds:
        runs[name].append(_watch(*commands[name]))
        copy.unlink()
    seconds = {name: median(run[0] for run in runs[name]) for name in commands}
    report.table("Converting an archive").add(
        {
            "GB": args.gigabytes,
            **{f"{name} s": value for name, value in seconds.items()},
            "convert / cp": seconds["convert"] / seconds["cp"],
            "private MB": max(run[1] for run in runs["convert"]),
        }
    )


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "gpt-2")
    options.add_threads(parser)
    options.add_schedule(parser, seconds=15)
    parser.add_argument("--gigabytes", type=options.positive, default=6, help="to convert")


def run(args: Namespace, report: Report) -> None:
    table = report.table("Exported and embedded weights")
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        outside = [
            Exported("Tensmith exported", folder, False),
            Exported("Tensmith packed", folder, True),
        ]
        for workload in map(fetch, args.models):
            for threads in args.threads:
                outcome = contest(
                    report, workload, [TENSMITH, *outside], threads, options.schedule(args)
                )
                times = {
                    f"{engine.name.split()[-1]} / embedded": ratio(
                        outcome.ms(engine.name), outcome.ms(TENSMITH.name)
                    )
                    for engine in outside
                }
                table.add(
                    {
                        "model": workload.name,
                        "threads": threads,
                        **outcome.columns([TENSMITH]),
                        **times,
                    }
                )
        _convert(args, report, folder)
