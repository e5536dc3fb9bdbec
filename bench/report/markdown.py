"""Tables as Markdown."""

import re

from bench.report import tables
from bench.results import Results, Table


def escape(text: str) -> str:
    # An underscore within a word means nothing.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def grid(table: Table, *, aligned: bool = True) -> str:
    """If `aligned`, it also reads well as plain text."""
    columns = []
    for key in table.columns:
        cells = [escape(key.strip()), *(escape(tables.text_of(row.get(key))) for row in table.rows)]
        width = max(4, *map(len, cells)) if aligned else 0
        if table.has_words(key):
            cells = [cell.ljust(width) for cell in cells]
            cells.insert(1, "---".ljust(width, "-"))
        else:
            cells = [cell.rjust(width) for cell in cells]
            cells.insert(1, "---:".rjust(width, "-"))
        columns.append(cells)
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def sections(all_tables: list[Table]) -> str:
    parts = ((f"## {escape(t.title)}", escape(t.note), grid(t)) for t in all_tables if t.rows)
    return "\n\n".join(text for part in parts for text in part if text) + "\n"


def report(results: Results) -> str:
    first = [tables.summary(results), tables.problems(results)]
    return "# Tensmith's benchmarks\n\n" + sections(
        [*first, *tables.details(results), tables.setting(results)]
    )
