"""The results as tables, whatever they are then written in."""

from collections.abc import Collection, Iterable, Sequence
from statistics import geometric_mean

from bench.results import CONTROL, OURS, Cell, Results, Row, RunResult, Status, Table, Timing, ratio


def text_of(cell: Cell) -> str:
    """Floats get three digits."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    if cell == 0 or abs(cell) >= 999.5:
        return f"{cell:.0f}"
    if abs(cell) < 1e-3:
        return f"{cell:.1e}".replace("e-0", "e-")
    return f"{cell:#.3g}".rstrip(".")


def scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else float(value * factor)


def timed(runs: Iterable[RunResult]) -> list[RunResult]:
    return [run for run in runs if run.status is Status.OK and run.latency()]


def contestants(run: RunResult, peers: Collection[str] | None = None) -> dict[str, Timing]:
    keys = (key for key in run.timings if key == OURS or key in (peers or [key]))
    return {key: run.timings[key] for key in keys if key != CONTROL}


def identify(runs: Sequence[RunResult]) -> list[Row]:
    """The cells that tell these runs apart."""
    fields = {
        "Compiled for": "config",
        "Run as": "execution",
        "Inputs": "inputs",
        "Device": "device",
    }
    varied = {title: f for title, f in fields.items() if len({getattr(r, f) for r in runs}) > 1}
    return [{"Model": run.model} | {t: getattr(run, f) for t, f in varied.items()} for run in runs]


def by_preset(runs: Iterable[RunResult]) -> dict[str, list[RunResult]]:
    """Each run stands once, under the first preset that it was measured for."""
    groups: dict[str, list[RunResult]] = {}
    for run in runs:
        groups.setdefault(next(iter(run.presets), "other"), []).append(run)
    return groups


def rates(run: RunResult) -> Row:
    if not run.kernels:
        return {}
    flops = ratio(sum(kernel.flops for kernel in run.kernels), run.seconds())
    traffic = ratio(sum(kernel.bytes for kernel in run.kernels), run.seconds())
    return {
        "Launches": sum(kernel.launches for kernel in run.kernels),
        "GFLOP/s": scaled(flops, 1e-9),
        "% of peak": ratio(flops, run.peak_flops, 100),
        "GB/s": scaled(traffic, 1e-9),
        "% of bandwidth": ratio(traffic, run.peak_bandwidth, 100),
    }


def summary(results: Results) -> Table:
    table = Table("Speedup", note="Tensmith's speed over that of the fastest peer in each run.")
    for preset, runs in by_preset(timed(results.runs.values())).items():
        if speedups := list(filter(None, (run.speedup() for run in runs))):
            figures = {
                "Geometric mean": geometric_mean(speedups),
                "Lowest": min(speedups),
                "Highest": max(speedups),
            }
            table.rows.append({"Preset": preset, "Runs": len(speedups), **figures})
    return table


def problems(results: Results) -> Table:
    rows: list[Row] = [
        {"Benchmark": each.title, "Status": each.status.value, "Reason": each.reason}
        for each in results.outcomes
        if each.status is not Status.OK
    ]
    rows.sort(key=lambda row: row["Status"] != Status.FAILED.value)
    for run in results.runs.values():
        failed = (timing for timing in run.timings.values() if timing.failure)
        rows += [
            {"Benchmark": run.title, "Status": f"no {t.name}", "Reason": t.failure} for t in failed
        ]
    for study in results.studies.values():
        rows += [
            {"Benchmark": study.title, "Status": "in part", "Reason": x} for x in study.failures
        ]
    return Table("Not measured", rows)


def latency(runs: Sequence[RunResult], preset: str) -> Table:
    note = "Medians, in milliseconds. The spread is that of the middle half of Tensmith's turns. "
    note += "Waiting for a core shows a busy machine."
    table = Table(f"Latency: {preset}", identify(runs), note)
    names = list(dict.fromkeys(t.name for run in runs for t in contestants(run).values()))
    for row, run in zip(table.rows, runs, strict=True):
        ours = run.latency()
        row |= {"Speedup": run.speedup(), **dict.fromkeys(names)}
        row |= {t.name: scaled(run.seconds(key), 1e3) for key, t in contestants(run).items()}
        row |= {
            "Spread %": 100.0 * ours.spread if ours else None,
            "Waiting %": round(100 * run.waiting),
            "Calls/s": ours.calls_per_second if ours else None,
            "Error": run.error,
            "Limit": run.error_limit,
        }
    return table


def _per_run(title: str, note: str, runs: Sequence[RunResult], cells: Iterable[Row]) -> Table:
    return Table(title, [a | b for a, b in zip(identify(runs), cells, strict=True) if b], note)


def engines(runs: Sequence[RunResult]) -> Table:
    note = "From one start, with the files cached. Memory is the peak above the idle process."
    table = Table("Starting, memory and error", note=note)
    for cells, run in zip(identify(runs), runs, strict=True):
        table.rows += [
            {
                **cells,
                "Engine": timing.name,
                "Compile s": timing.compile_seconds,
                "Load ms": scaled(timing.load_seconds, 1e3),
                "First result ms": scaled(timing.first_result_seconds, 1e3),
                "Peak MB": scaled(timing.peak_bytes, 1e-6),
                "Error": timing.error,
            }
            for timing in contestants(run).values()
            if timing.latency
        ]
    return table


def modules(results: Results) -> Table:
    rows: list[Row] = [
        {
            "Model": module.model,
            "Compiled for": module.config,
            "Compile s": module.compile_seconds,
            "Compile MB": scaled(module.compile_peak_bytes, 1e-6),
            "Kernels": module.kernels,
            "Launches": module.launches,
            "Total kB": sum(module.size_bytes.values()) / 1e3,
            **{f"{part.capitalize()} kB": size / 1e3 for part, size in module.size_bytes.items()},
        }
        for module in results.modules.values()
        if module.status is Status.OK
    ]
    return Table("Modules", rows, "The rest is bytecode, signatures and padding.")


def details(results: Results) -> list[Table]:
    runs = timed(results.runs.values())
    emulated = [r for r in results.runs.values() if r.status is Status.OK and r.emulated]
    errors: list[Row] = [{"Error": run.error, "Limit": run.error_limit} for run in emulated]
    against = (
        "Against f32 multiply-adds and reads from memory, measured within a minute of each run."
    )
    tables = [
        *(latency(own, preset) for preset, own in by_preset(runs).items()),
        _per_run("Checked under emulation", "An emulator's time means nothing.", emulated, errors),
        _per_run("Rates", against, runs, map(rates, runs)),
        engines(runs),
        modules(results),
        *(table for study in results.studies.values() for table in study.tables),
    ]
    return [table for table in tables if table.rows]


def setting(results: Results) -> Table:
    facts = {"date": results.date} | results.machine | results.versions
    return Table("Machine and versions", [{"Item": k, "Value": v} for k, v in facts.items() if v])


def describe_cpu(results: Results) -> str:
    cores, cpu, *facts = (
        results.machine.get(key, "") for key in ("cores", "CPU", "CPU model", "features")
    )
    return f"{cores} cores of {cpu} ({'; '.join(filter(None, facts))})"
