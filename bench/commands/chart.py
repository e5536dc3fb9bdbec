"""Draws the speedups in the JSON from `speed` as an SVG bar chart."""

import json
import math
import sys
from argparse import ArgumentParser, Namespace
from html import escape
from pathlib import Path

from bench.commands import speed
from bench.report import Report

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 720, 160, 50, 60, 30
BAR, GAP = 11, 8
COLORS = ["#1f6fb2", "#e08a1e", "#3c9a5f", "#9356b3"]
TITLE = "Tensmith's speed over the faster of ONNX Runtime and OpenVINO"


def _label(x: float, y: float, text: str, anchor: str = "start", size: int = 12) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}"'
    return f'<text {place} dominant-baseline="central">{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def draw(speedups: dict[tuple[str, int], float]) -> str:
    """`speedups` is keyed by model and thread count."""
    models = list(dict.fromkeys(model for model, _ in speedups))
    counts = sorted({threads for _, threads in speedups})
    pitch = len(counts) * BAR + GAP
    plot_height = len(models) * pitch
    height = TOP + plot_height + BOTTOM
    halves = max(3, math.ceil(2 * max(speedups.values())))
    unit = 2 * (WIDTH - LEFT - RIGHT) / halves

    shapes = [_box(0, 0, WIDTH, height, "white"), _label(LEFT, 16, TITLE, size=14)]
    for half in range(halves + 1):
        x = LEFT + unit * half / 2
        shapes.append(_box(x, TOP - GAP, 1, plot_height + GAP, "#333" if half == 2 else "#ddd"))
        shapes.append(_label(x, height - BOTTOM / 2, f"{half / 2:g}x", "middle"))
    for row, model in enumerate(models):
        shapes.append(_label(LEFT - GAP, TOP + row * pitch + (pitch - GAP) / 2, model, "end"))
    for series, threads in enumerate(counts):
        color, x = COLORS[series % len(COLORS)], LEFT + 100 * series
        shapes.append(_box(x, 32, BAR, BAR, color))
        shapes.append(_label(x + BAR + 4, 38, f"{threads} thread{'s' * (threads > 1)}"))
        for row, model in enumerate(models):
            if speedup := speedups.get((model, threads)):
                y = TOP + row * pitch + series * BAR
                shapes.append(_box(LEFT, y, unit * speedup, BAR - 1, color))
                shapes.append(_label(LEFT + unit * speedup + 4, y + 5, f"{speedup:.2f}", size=10))

    frame = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" role="img"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame}><title>{TITLE}</title>'
    return "\n".join([opening, *shapes, "</svg>\n"])


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="the file that `speed --json` wrote")
    parser.add_argument("svg", type=Path, help="the file to write")


def run(args: Namespace, _: Report) -> None:
    try:
        tables = {
            table["title"]: table for table in json.loads(args.results.read_bytes())["tables"]
        }
        rows = [row for row in tables[speed.TITLE]["rows"] if row["speedup"]]
    except (ValueError, LookupError, TypeError):
        sys.exit(f"{args.results}: this is not what `speed --json` writes")
    if not rows:
        sys.exit(f"{args.results}: no model has a speedup")
    args.svg.write_text(draw({(row["model"], row["threads"]): row["speedup"] for row in rows}))
