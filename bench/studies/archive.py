"""Converting a large archive of parameters, against `cp`."""

import re
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.engines.tensmith import TOOL
from bench.isolation import run_tool
from bench.paths import BUILD
from bench.studies.study import Study

GIGABYTES, ENTRY_MEGABYTES = 6, 250
ROUNDS = 5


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


def _convert(study: Study, folder: Path) -> None:
    source, copy = folder / "large.irpa", folder / "copy.irpa"
    count = GIGABYTES * 1000 // ENTRY_MEGABYTES
    entries = (f"--data=w{n}={ENTRY_MEGABYTES}000000xi8=1" for n in range(count))
    run_tool(TOOL, "params", "create", *entries, "-o", source)
    commands: dict[str, list[str | Path]] = {
        "convert": [TOOL, "params", "convert", source, "--quiet", "-o", copy],
        "cp": ["cp", "--reflink=never", source, copy],
    }
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    for name in [*commands] * (study.schedule.rounds or ROUNDS):
        runs[name].append(_watch(*commands[name]))
        copy.unlink()
    seconds = {name: median(run[0] for run in runs[name]) for name in commands}
    study.table("Converting an archive").append(
        {
            "GB": GIGABYTES,
            **{f"{name} s": value for name, value in seconds.items()},
            "convert / cp": seconds["convert"] / seconds["cp"],
            "Private MB": max(run[1] for run in runs["convert"]),
        }
    )


def run(study: Study) -> None:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        _convert(study, Path(folder))
