"""The results as one web page that needs no other file."""

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from bench.report import charts, tables
from bench.report.charts import COLORS
from bench.report.tables import text_of
from bench.results import OURS, Cell, Latency, Results, RunResult, Status, Table

HERE = Path(__file__).parent
# Longer tables start folded.
MOST_OPEN_ROWS = 40


def _cell(value: Cell, is_words: bool) -> str:
    key = f' data-value="{value}"' if isinstance(value, int | float) else ""
    return f"<td{key}{_alignment(is_words)}>{escape(text_of(value))}</td>"


def _alignment(is_words: bool) -> str:
    return "" if is_words else ' class="number"'


def _table(table: Table) -> str:
    words = {key: table.has_words(key) for key in table.columns}
    head = "".join(
        f"<th{_alignment(w)}><button>{escape(key)}</button></th>" for key, w in words.items()
    )
    rows = ("".join(_cell(row.get(key), w) for key, w in words.items()) for row in table.rows)
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    markup = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll" tabindex="0">{markup}</div>'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def _fold(title: str, count: int, body: str, is_open: bool = True) -> str:
    heading = f"<h3>{escape(title)}</h3> <small>{count}</small>"
    return f"<details{' open' * is_open}><summary>{heading}</summary>{body}</details>\n"


def _legend(names: Sequence[str], shown: Iterable[str]) -> str:
    items = (
        f'<li><i class="c{names.index(n) % COLORS}"></i>{escape(n)}</li>'
        for n in dict.fromkeys(shown)
    )
    return f'<ul class="legend">{"".join(items)}</ul>'


def _caption(model: str, markup: str = "") -> str:
    return f"<figcaption><b>{escape(model)}</b> <small>{markup}</small></figcaption>"


def _cards(results: Results) -> str:
    cards = []
    for row in tables.summary(results).rows:
        mean, low, high = (f"{row[k]:.2f}&times;" for k in ("Geometric mean", "Lowest", "Highest"))
        cards.append((escape(str(row["Preset"])), mean, f"{low} to {high}"))
    note = "Geometric means of Tensmith's speed over that of the fastest peer." * bool(cards)
    counts = Counter(each.status for each in results.outcomes)
    others = (
        f'<a href="#problems" class="{status.value}">{counts[status]} {status.value}</a>'
        for status in (Status.FAILED, Status.MISSING)
        if counts[status]
    )
    cards.append(("passed", f"{counts[Status.OK]} of {counts.total()}", ", ".join(others)))
    items = (
        f"<li><small>{a}</small><strong>{b}</strong><small>{c}</small></li>" for a, b, c in cards
    )
    return f'<ul class="cards">{"".join(items)}</ul>{_note(note)}'


def _duration(seconds: float) -> str:
    return (
        f"{text_of(1e6 * seconds)} &micro;s" if seconds < 1e-3 else f"{text_of(1e3 * seconds)} ms"
    )


def _badge(speedup: float | None) -> str:
    if not speedup:
        return "<b></b>"
    return f'<b class="{"worse" if speedup < 1 else "better"}">{speedup:.2f}&times;</b>'


def _by_model(runs: list[RunResult]) -> dict[str, list[tuple[RunResult, str]]]:
    """Each run comes with the words that tell it from the model's others."""
    groups: dict[str, list[tuple[RunResult, str]]] = {}
    for run, cells in zip(runs, tables.identify(runs), strict=True):
        words = ", ".join(dict.fromkeys(str(cell) for cell in list(cells.values())[1:]))
        groups.setdefault(run.model, []).append((run, escape(words)))
    return groups


def _overview(runs: list[RunResult]) -> str:
    """A bar for each run's speedup, from the line where Tensmith and the best peer are equal."""
    octaves = {run.id: math.log2(speedup) for run in runs if (speedup := run.speedup())}
    if len({run.model for run in runs if run.id in octaves}) < 2:
        return ""
    least, most = min(-0.1, *octaves.values()), max(1, *octaves.values())
    even = 100 * -least / (most - least)
    rows = []
    for model, own in _by_model([run for run in runs if run.id in octaves]).items():
        for index, (run, words) in enumerate(own):
            length = 100 * octaves[run.id] / (most - least)
            bar = (
                f'class="{"c0" if length > 0 else "c4"}" style="left:{even + min(length, 0):.1f}%;'
            )
            bar = f'<i {bar}width:{abs(length):.1f}%"></i><s style="left:{even:.1f}%"></s>'
            name = f"<small><b>{escape(model)}</b></small>" if index == 0 else "<small></small>"
            rows.append(f"{name}<small>{words}</small><span>{bar}</span>{_badge(run.speedup())}")
    caption = "<figcaption>Speed over the fastest peer, on a logarithmic scale</figcaption>"
    return (
        f'<figure class="wide">{caption}<div class="bars overview">{"".join(rows)}</div></figure>'
    )


def _times(model: str, own: list[tuple[RunResult, str]], names: list[str]) -> str:
    def latencies(run: RunResult) -> list[tuple[str, Latency]]:
        return [(t.name, t.latency) for t in tables.contestants(run).values() if t.latency]

    rows = []
    for run, words in own:
        alike = (
            each for other, _ in own if other.inputs == run.inputs for each in latencies(other)
        )
        longest = max(latency.quartiles[1] for _, latency in alike)
        rows.append(f'<small class="heading">{words}</small>{_badge(run.speedup())}')
        for name, latency in latencies(run):
            low, high, middle = (100 * x / longest for x in (*latency.quartiles, latency.median))
            bar = f'<i class="c{names.index(name) % COLORS}" style="width:{middle:.1f}%"></i>'
            whisker = f'<u style="left:{low:.1f}%;width:{high - low:.1f}%"></u>'
            rows.append(f"<small>{escape(name)}</small><span>{bar}{whisker}</span>")
            rows.append(f"<small>{_duration(latency.median)}</small>")
    return f'<figure>{_caption(model)}<div class="bars">{"".join(rows)}</div></figure>'


def _against_peers(results: Results) -> str:
    runs = [
        run
        for run in tables.timed(results.runs.values())
        if any(t.latency for key, t in tables.contestants(run).items() if key != OURS)
    ]
    names = list(dict.fromkeys(t.name for run in runs for t in tables.contestants(run).values()))
    folds = []
    for preset, own in tables.by_preset(runs).items():
        figures = (_times(model, group, names) for model, group in _by_model(own).items())
        body = f'<div class="figures">{_overview(own)}{"".join(figures)}</div>'
        folds.append(_fold(preset, len(own), body))
    note = "A model's bars are the times of a call. A line spans the middle half of the turns."
    return _note(note) + "".join(folds) if folds else ""


def _roofline(run: RunResult, words: str, kinds: list[str]) -> str:
    chart, roof = charts.roofline(run, kinds), ""
    if run.peak_flops and run.peak_bandwidth:
        roof = f"Roof: {run.peak_flops / 1e9:.0f} GFLOP/s, {run.peak_bandwidth / 1e9:.0f} GB/s"
    return f"<figure>{_caption(run.model, words)}{chart}<small>{roof}</small></figure>"


def _rooflines(results: Results) -> str:
    runs = [run for run in tables.timed(results.runs.values()) if charts.plotted(run)]
    counts = Counter(charts.kind_of(kernel) for run in runs for kernel in charts.plotted(run))
    kinds = [kind for kind, _ in counts.most_common()]
    folds: list[str] = []
    for preset, own in tables.by_preset(runs).items():
        figures = (_roofline(*pair, kinds) for group in _by_model(own).values() for pair in group)
        legend = _legend(kinds, (charts.kind_of(k) for run in own for k in charts.plotted(run)))
        body = f'{legend}<div class="figures">{"".join(figures)}</div>'
        folds.append(_fold(preset, len(own), body, is_open=not folds))
    note = (
        "Each dot is a kernel, and its area is its share of the time. The roof is the CPU's rate "
        "of f32 multiply-adds and of reads from memory. Data in cache, integers and Winograd's "
        "saving can pass it. Kernels that only move data are left out."
    )
    return _note(note) + "".join(folds) if folds else ""


def _folded(table: Table) -> str:
    count = len(table.rows)
    return _fold(table.title, count, _note(table.note) + _table(table), count <= MOST_OPEN_ROWS)


def page(results: Results) -> str:
    problems = tables.problems(results)
    sections = {
        ("peers", "Against the peers"): _against_peers(results),
        ("rooflines", "Rooflines"): _rooflines(results),
        ("tables", "Tables"): "".join(map(_folded, tables.details(results))),
        ("problems", "Not measured"): _table(problems) if problems.rows else "",
        ("machine", "Machine"): _table(tables.setting(results)),
    }
    shown = [(anchor, title, body) for (anchor, title), body in sections.items() if body]
    style, script = ((HERE / name).read_text() for name in ("page.css", "page.js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'"
    main = "\n".join(
        f'<section id="{a}"><h2>{title}</h2>{body}</section>' for a, title, body in shown
    )
    about = f"{tables.describe_cpu(results)}, {results.date[:10]}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>Tensmith's benchmarks</title>
<style>{style}</style>
<header><h1>Tensmith's benchmarks</h1>{_note(about)}{_cards(results)}</header>
<nav>{"".join(f'<a href="#{anchor}">{anchor.capitalize()}</a>' for anchor, _, _ in shown)}</nav>
<main>
{main}
</main>
<script>{script}</script>
</html>
"""
