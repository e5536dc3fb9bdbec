"""Writes results into the manual. A page marks each place for them with a view and its subjects:

    <!-- suite: latency x86_64 x86_64-large -->
    ...
    <!-- end -->

A place is rewritten only from results that have all of its presets, so nobody can pick the rows.
"""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from bench.definitions.entities import GPU_STUDIES
from bench.definitions.suite import Suite
from bench.paths import write_whole
from bench.report import charts, tables
from bench.report.markdown import escape, grid
from bench.report.tables import scaled, text_of
from bench.results import OURS, Kernel, Results, Row, RunResult, Status, Table, ratio

PAGES = ("README.md", "docs/performance.md", "docs/scaling.md")
_PLACE = re.compile(r"^(<!-- suite: (\S+) (.+?) -->\n)(.*?)^(<!-- end -->)$", re.M | re.S)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _threads(count: int) -> str:
    return f"{count} thread{'s' * (count != 1)}"


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 104, break_long_words=False, break_on_hyphens=False)


@dataclass(frozen=True)
class Section:
    results: Results
    presets: list[str]
    runs: list[RunResult]
    peers: list[str]
    studies: list[str]

    @property
    def speedups(self) -> dict[str, float]:
        return {run.id: speedup for run in self.runs if (speedup := run.speedup(self.peers))}

    @property
    def peer_names(self) -> list[str]:
        timings = (t for run in self.runs for t in tables.contestants(run, self.peers).values())
        return list(dict.fromkeys(t.name for t in timings if t.is_peer and t.latency))

    @property
    def rival(self) -> str:
        names = self.peer_names
        return {1: "", 2: "the faster of "}.get(len(names), "the fastest of ") + _listed(names)

    @property
    def method(self) -> str:
        gpu = self.results.machine.get("cuda:0") or self.results.machine.get("vulkan:0", "a GPU")
        is_on_gpu = any(not run.threads for run in self.runs) or {*self.studies} & {*GPU_STUDIES}
        gpus = [gpu] if is_on_gpu else []
        used = " ".join(self.peer_names)
        versions = [
            f"{name} {version}" for name, version in self.results.versions.items() if name in used
        ]
        machine = _listed([*gpus, tables.describe_cpu(self.results)])
        command = f"`run --preset={','.join(self.presets)}`"
        return _paragraph(
            f"From {command} on {escape(machine)}{', with ' * bool(versions)}{_listed(versions)}."
        )

    def lead(self) -> str:
        models = {run.model for run in self.runs if run.id in self.speedups}
        mean = geometric_mean(self.speedups.values())
        return f"Over {len(models)} models, Tensmith is **{mean:.2f}×** as fast as {self.rival}"


def _headline(section: Section) -> list[str]:
    lowest = min(section.speedups.values())
    worst = f"the lowest at {lowest:.2f}×" if lowest < 1 else "none slower"
    machine = escape(tables.describe_cpu(section.results))
    modules = (section.results.modules[run.module] for run in section.runs)
    compiling = text_of(median(module.compile_seconds or 0.0 for module in modules))
    loading = text_of(1e3 * median(run.timings[OURS].load_seconds or 0.0 for run in section.runs))
    setting = f"That is in f32 and with no flags, on {machine}. "
    setting += f"The median model compiles in {compiling} s and loads in {loading} ms."
    return [_paragraph(f"{section.lead()}, by the geometric mean, with {worst}. {setting}")]


def _lead_in(section: Section) -> str:
    speedups, runs = section.speedups, [run for run in section.runs if run.id in section.speedups]
    if not runs:
        return "In milliseconds:"
    means = []
    for count in sorted({run.threads for run in runs}):
        mean = geometric_mean(speedups[run.id] for run in runs if run.threads == count)
        means.append(f"{mean:.2f}× on {_threads(count)}")
    lowest = min(runs, key=lambda run: speedups[run.id])
    worst = max(section.runs, key=lambda run: run.error or 0.0)
    error = f"{text_of(worst.error)}, for a limit of {worst.error_limit or 0:.3g}"
    return _paragraph(
        f"{section.lead()}{f': {_listed(means)}' * (len(means) > 1)}. The lowest is "
        f"{speedups[lowest.id]:.2f}×, for {escape(lowest.model)}. The largest "
        f"[error](benchmarking.md#checks) is {error}. In milliseconds:"
    )


def _latency(section: Section) -> list[str]:
    """A row for each model, with each number of threads side by side."""
    rows: dict[str, Row] = {}
    for run, cells in zip(section.runs, tables.identify(section.runs), strict=True):
        cells.pop("Run as", None)
        row = rows.setdefault(str(cells), cells)
        # Spaces, which Markdown drops, keep the repeated headings apart.
        again = " " * run.threads
        for key, timing in tables.contestants(run, section.peers).items():
            heading = timing.name + f", {_threads(run.threads)}" * (key == OURS and run.threads > 0)
            row[heading + again] = scaled(run.seconds(key), 1e3)
        row["Speedup" + again] = section.speedups.get(run.id)
    return [_lead_in(section), grid(Table("", list(rows.values())), aligned=False), section.method]


def _startup(section: Section) -> list[str]:
    table, most = Table(""), max(run.threads for run in section.runs)
    for run in (run for run in section.runs if run.threads == most):
        module, both = (
            section.results.modules[run.module],
            list(tables.contestants(run, section.peers[:1]).values()),
        )
        table.rows.append(
            {
                "Model": run.model,
                "File MB": scaled(module.model_bytes, 1e-6),
                "Compile s": module.compile_seconds,
                "Compile MB": scaled(module.compile_peak_bytes, 1e-6),
                "Load ms": " / ".join(text_of(scaled(t.load_seconds, 1e3)) for t in both),
                "First result ms": " / ".join(
                    text_of(scaled(t.first_result_seconds, 1e3)) for t in both
                ),
                "Running MB": " / ".join(text_of(scaled(t.peak_bytes, 1e-6)) for t in both),
            }
        )
    lead_in = f"On {_threads(most)}, with {section.peer_names[0]}'s figure after the slash:"
    return [lead_in, grid(table, aligned=False), section.method]


def _rates(column: str) -> Callable[[Section], list[str]]:
    """Groups the runs by their models' last tag."""

    def view(section: Section) -> list[str]:
        groups: dict[str, list[RunResult]] = {}
        for run in section.runs:
            groups.setdefault(run.tags[-1].replace("-", " "), []).append(run)
        table = Table("")
        for kind, runs in groups.items():
            shares = [x for run in runs if isinstance(x := tables.rates(run)[column], float)]
            speedups = [section.speedups[run.id] for run in runs if run.id in section.speedups]
            row: Row = {
                "Kind": kind,
                "Runs": len(runs),
                f"Mean {column}": round(geometric_mean(shares)),
                "Lowest": round(min(shares)),
            }
            if speedups:
                row |= {
                    f"Mean speedup over {section.rival}": geometric_mean(speedups),
                    "Lowest ": min(speedups),
                }
            table.rows.append(row)
        return [grid(table, aligned=False), section.method]

    return view


def _variants(section: Section) -> list[str]:
    table = Table("", tables.identify(section.runs))
    for row, run in zip(table.rows, section.runs, strict=True):
        row["Tensmith ms"] = scaled(run.seconds(), 1e3)
        for key, timing in tables.contestants(run, section.peers).items():
            if key != OURS:
                row[timing.name] = ratio(run.seconds(key), run.seconds())
    return [
        "The later columns are times over Tensmith's:",
        grid(table, aligned=False),
        section.method,
    ]


def _studies(section: Section) -> list[str]:
    found = (table for name in section.studies for table in section.results.studies[name].tables)
    return [
        *(text for t in found for text in (f"{escape(t.title)}:", grid(t, aligned=False))),
        section.method,
    ]


VIEWS: dict[str, Callable[[Section], list[str]]] = {
    "headline": _headline,
    "latency": _latency,
    "startup": _startup,
    "arithmetic": _rates("% of peak"),
    "bandwidth": _rates("% of bandwidth"),
    "variants": _variants,
    "studies": _studies,
}


def _section(suite: Suite, results: Results, presets: list[str]) -> Section | None:
    """None unless the results have every study, every peer, and every run that has a device."""
    chosen = suite.select(presets)
    peers = list(dict.fromkeys(peer for preset in chosen.chosen for peer in preset.peers))
    studies = chosen.studies
    runs = [results.runs.get(run.composite_id) for run in chosen.runs]
    here = [run for run in runs if run and run.status is not Status.MISSING]
    outcomes = [*here, *map(results.studies.get, studies)]
    if None in runs or not outcomes or any(not x or x.status is not Status.OK for x in outcomes):
        return None
    here = tables.timed(here)
    if here and not all(any(run.latency(peer) for run in here) for peer in peers):
        return None
    return Section(results, presets, here, peers, studies)


def publish(suite: Suite, results: Results, root: Path) -> Iterator[str]:
    """Rewrites the pages under `root`, and names each place that it filled."""
    filled = []

    def fill(place: re.Match[str]) -> str:
        if not (section := _section(suite, results, place[3].split())):
            return place[0]
        filled.append(f"{place[2]} {place[3]}")
        if place[2] == "headline":
            speedups = {(run.model, run.threads): section.speedups[run.id] for run in section.runs}
            write_whole(
                root / "docs/speed.svg",
                charts.speedup_bars(f"Tensmith's speed over {section.rival}", speedups),
            )
        return place[1] + "\n\n".join(VIEWS[place[2]](section)) + "\n" + place[5]

    for page in PAGES:
        write_whole(root / page, _PLACE.sub(fill, (root / page).read_text(encoding="utf-8")))
        yield from (f"{page}: {place}" for place in filled)
        filled.clear()


def keep(results: Results, file: Path) -> None:
    """For `compare`, and so that a test can hold the pages to them. Kernels are summed."""
    for run in results.runs.values():
        fields = ("launches", "seconds", "flops", "bytes")
        sums = (sum(getattr(kernel, field) for kernel in run.kernels) for field in fields)
        run.kernels = [Kernel("all", "", *sums)] if run.kernels else []
    file.parent.mkdir(exist_ok=True)
    results.save(file)
