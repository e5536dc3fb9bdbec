"""Charts as SVG."""

import math
from html import escape

from bench.report.tables import text_of
from bench.results import Kernel, RunResult

# As many as page.css has.
COLORS = 7


def _label(x: float, y: float, text: str, anchor: str = "start", extra: str = "") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" dominant-baseline="central"'
    return f"<text {place}{extra}>{escape(text)}</text>"


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def speedup_bars(title: str, speedups: dict[tuple[str, int], float]) -> str:
    """A file of its own, for the manual. `speedups` is keyed by model and thread count."""
    width, left, right, top, bottom, bar, gap = 720, 160, 50, 60, 30, 11, 8
    colors = ["#1f6fb2", "#e08a1e", "#3c9a5f", "#9356b3"]
    models = list(dict.fromkeys(model for model, _ in speedups))
    counts = sorted({threads for _, threads in speedups})
    pitch = len(counts) * bar + gap
    plot_height = len(models) * pitch
    height = top + plot_height + bottom
    halves = max(3, math.ceil(2 * max(speedups.values())))
    unit = 2 * (width - left - right) / halves

    shapes = [_box(0, 0, width, height, "white"), _label(left, 16, title, extra=' font-size="14"')]
    for half in range(halves + 1):
        x = left + unit * half / 2
        shapes.append(_box(x, top - gap, 1, plot_height + gap, "#333" if half == 2 else "#ddd"))
        shapes.append(_label(x, height - bottom / 2, f"{half / 2:g}x", "middle"))
    for row, model in enumerate(models):
        shapes.append(_label(left - gap, top + row * pitch + (pitch - gap) / 2, model, "end"))
    for series, threads in enumerate(counts):
        color, x = colors[series % len(colors)], left + 100 * series
        shapes.append(_box(x, 32, bar, bar, color))
        shapes.append(_label(x + bar + 4, 38, f"{threads} thread{'s' * (threads > 1)}"))
        for row, model in enumerate(models):
            if speedup := speedups.get((model, threads)):
                y, end = top + row * pitch + series * bar, left + unit * speedup
                shapes.append(_box(left, y, unit * speedup, bar - 1, color))
                shapes.append(_label(end + 4, y + 5, f"{speedup:.2f}", extra=' font-size="10"'))

    frame = (
        f'viewBox="0 0 {width} {height}" width="{width}" font-family="sans-serif" font-size="12"'
    )
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} role="img">'
    return "\n".join([f"{opening}<title>{escape(title)}</title>", *shapes, "</svg>\n"])


def kind_of(kernel: Kernel) -> str:
    """ "contract_12" is a "contract"."""
    return kernel.name.rstrip("0123456789").removesuffix("_")


def plotted(run: RunResult) -> list[Kernel]:
    """A kernel that only moves data has no place on a roofline."""
    return [k for k in run.kernels if min(k.flops, k.bytes, k.seconds) > 0]


class _Axis:
    """Logarithmic, over some values and a margin."""

    def __init__(self, values: list[float], start: float, end: float) -> None:
        self.least, most = min(values) / 2, max(values) * 2
        decades = math.log10(most / self.least)
        steps = (1, 2, 5) if decades < 1.7 else (1, 3) if decades < 3 else (1,)
        powers = range(math.floor(math.log10(self.least)), math.ceil(math.log10(most)))
        ticks = (step * 10.0**power for power in powers for step in steps)
        self.ticks = [tick for tick in ticks if self.least <= tick <= most]
        self._start, self._scale = start, (end - start) / decades

    def __call__(self, value: float) -> float:
        return self._start + self._scale * math.log10(value / self.least)


def _short(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"


def roofline(run: RunResult, kinds: list[str]) -> str:
    """For the page, whose styles it takes. A dot's area is its kernel's share of the time."""
    left, right, top, bottom = 44, 332, 10, 186
    kernels = sorted(plotted(run), key=lambda kernel: -kernel.seconds)
    points = [(k.flops / k.bytes, k.flops / k.seconds / 1e9) for k in kernels]
    peak, bandwidth = (run.peak_flops or 0) / 1e9, (run.peak_bandwidth or 0) / 1e9
    ridge = [(peak / bandwidth, peak)] if peak and bandwidth else []
    x = _Axis([intensity for intensity, _ in points + ridge], left, right)
    y = _Axis([rate for _, rate in points + ridge], bottom, top)

    lines = [f"M{x(tick):.0f} {top}V{bottom}" for tick in x.ticks]
    lines += [f"M{left} {y(tick):.0f}H{right}" for tick in y.ticks]
    lines.append(f"M{left} {top}V{bottom}H{right}")
    shapes = [f'<path class="grid" d="{"".join(lines)}"/>']
    shapes += [_label(x(tick), bottom + 11, _short(tick), "middle") for tick in x.ticks]
    shapes += [_label(left - 5, y(tick), _short(tick), "end") for tick in y.ticks]
    shapes.append(_label((left + right) / 2, bottom + 27, "operations for each byte", "middle"))
    shapes.append(_label(-(top + bottom) / 2, 7, "GFLOP/s", "middle", ' transform="rotate(-90)"'))
    if ridge:
        foot = max(x.least, y.least / bandwidth)
        path = (
            f"M{x(foot):.1f} {y(foot * bandwidth):.1f}L{x(ridge[0][0]):.1f} {y(peak):.1f}H{right}"
        )
        shapes.append(f'<path class="roof" d="{path}"/>')
    total = sum(kernel.seconds for kernel in run.kernels)
    for kernel, (intensity, rate) in zip(kernels, points, strict=True):
        share = kernel.seconds / total
        tip = f"{kernel.name}: {share:.1%} of the time, {text_of(rate)} GFLOP/s\n{kernel.nodes}"
        place = f'cx="{x(intensity):.1f}" cy="{y(rate):.1f}" r="{max(2.5, 18 * share**0.5):.1f}"'
        color = kinds.index(kind_of(kernel))
        shapes.append(
            f'<circle class="c{color % COLORS}" {place}><title>{escape(tip)}</title></circle>'
        )
    about = f'role="img" aria-label="Roofline of {escape(run.title)}"'
    return f'<svg viewBox="0 0 346 222" {about}>{"".join(shapes)}</svg>'
