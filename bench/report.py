"""Collects a run's tables, and writes them as Markdown and JSON."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean

Cell = str | int | float | None
Row = dict[str, Cell]

PEERS = ("onnxruntime", "openvino", "ai-edge-litert", "iree-base-compiler", "jaxlib")


def ratio(numerator: float | None, denominator: float | None, scale: float = 1) -> float | None:
    return scale * numerator / denominator if numerator and denominator else None


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 999.5 else f"{cell:#.3g}".rstrip(".")
    return "-" if cell is None else str(cell).replace("|", r"\|")


@dataclass
class Table:
    title: str
    rows: list[Row] = field(default_factory=list)

    def add(self, row: Row) -> None:
        """Also shows the row at once, as a long run's progress."""
        self.rows.append(row)
        print("; ".join(f"{key}: {_text(cell)}" for key, cell in row.items()), file=sys.stderr)

    def markdown(self) -> str:
        columns = list(dict.fromkeys(key for row in self.rows for key in row))
        lines = [columns, *([_text(row.get(key)) for key in columns] for row in self.rows)]
        widths = [max(3, *map(len, cells)) for cells in zip(*lines, strict=True)]
        for index, (key, width) in enumerate(zip(columns, widths, strict=True)):
            words = any(isinstance(row.get(key), str) for row in self.rows)
            for line in lines:
                line[index] = line[index].ljust(width) if words else line[index].rjust(width)
        rule = ["-" * width for width in widths]
        lines.insert(1, rule)
        return "\n".join([f"## {self.title}", "", *(f"| {' | '.join(line)} |" for line in lines)])


@dataclass
class Failure:
    engine: str
    subject: str
    reason: str


def _describe_machine() -> dict[str, Cell]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    facts = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    vectors = [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()]
    return {
        "CPU": facts.get("model name", os.uname().machine),
        "vectors": " ".join(vectors) or None,
        "cores": len(os.sched_getaffinity(0)),
        **{name: found.version for name in PEERS for found in distributions(name=name)},
    }


@dataclass
class Report:
    machine: dict[str, Cell] = field(default_factory=_describe_machine)
    tables: list[Table] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def table(self, title: str) -> Table:
        self.tables.append(Table(title))
        return self.tables[-1]

    def summarize(self, source: Table, column: str, by: str = "threads") -> None:
        """Adds a table with the geometric mean and range of `column`, for each value of `by`."""
        summary = self.table(f"Summary of {column}")
        groups: dict[Cell, list[Row]] = {}
        for row in source.rows:
            groups.setdefault(row[by], []).append(row)
        if len(groups) > 1:
            groups["all"] = source.rows
        statistics: dict[str, Callable[[Iterable[float]], float]] = {
            "geometric mean": geometric_mean,
            "lowest": min,
            "highest": max,
        }
        for key, rows in groups.items():
            values = [cell for row in rows if isinstance(cell := row[column], float)]
            figures = {name: of(values) if values else None for name, of in statistics.items()}
            summary.rows.append({by: key, "measured": f"{len(values)} of {len(rows)}", **figures})

    def fail(self, engine: str, subject: str, reason: str) -> None:
        print(f"{engine} failed on {subject}: {reason[:2000]}", file=sys.stderr)
        failure = Failure(engine, subject, reason.partition("\n")[0][:300])
        if failure not in self.failures:
            self.failures.append(failure)

    def markdown(self) -> str:
        failures = Table("Failures", [asdict(failure) for failure in self.failures])
        tables = [*self.tables, failures, Table("Machine", [self.machine])]
        return "\n\n".join(table.markdown() for table in tables if table.rows)

    def json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"
