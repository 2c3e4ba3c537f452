"""The table of columns that a command prints, so that people can check how their input was read."""

import sys
from collections.abc import Iterator
from itertools import groupby
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from peermeans.kmeans.inputs.summary import ColumnSummary, Summary

_MOST_LINES = 40  # with more columns, neighbors of one kind share a line
_WIDTH = 200  # the table takes what it needs, and is never wrapped to a narrow pipe's 80 characters


def print_summary(summary: Summary, file: TextIO | None = None) -> None:
    """To standard output, unless another file is given."""
    if (file := file or sys.stdout) is None:
        return
    encoding = file.encoding or "utf-8"

    def shown(text: str) -> Text:
        """The input's own words must not steer the terminal."""
        printable = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
        return Text(printable.encode(encoding, "backslashreplace").decode(encoding))

    console = Console(file=file, width=_WIDTH, highlight=False)
    used = sum(column.used for column in summary.columns)
    notes = f" ({'; '.join(summary.notes)})" if summary.notes else ""
    title = f"{summary.name}: {summary.rows:,} rows, {used:,} of {len(summary.columns):,} columns used{notes}"
    console.print(shown(title), soft_wrap=True)
    table = Table(box=None, padding=(0, 0, 0, 2))
    for heading in ("column", "type", "from", "to", "missing", ""):
        numeric = heading in ("from", "to", "missing")
        table.add_column(heading, justify="right" if numeric else "left", no_wrap=True, max_width=60)
    for column in _lines(summary.columns):
        table.add_row(*map(shown, _cells(column)))
    with console.capture() as captured:
        console.print(table)
    file.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())
    if summary.filled:
        print(f"Missing cells filled with their column's mean: {summary.filled:,}", file=file)
    if summary.dropped:
        print(f"Rows dropped, with label -1: {summary.dropped:,}", file=file)
    file.flush()


def _lines(columns: tuple[ColumnSummary, ...]) -> Iterator[ColumnSummary]:
    if len(columns) <= _MOST_LINES:
        yield from columns
        return
    for _, alike in groupby(columns, key=lambda column: (column.kind, column.used, column.note, column.levels)):
        run = list(alike)
        if len(run) <= 3:
            yield from run
            continue
        line = run[0]._replace(name=f"{run[0].name} ... {run[-1].name} ({len(run):,})")
        if line.used:
            line = line._replace(missing=sum(column.missing or 0 for column in run))
        if line.least is not None:
            line = line._replace(least=min(c.least or 0 for c in run), greatest=max(c.greatest or 0 for c in run))
        yield line


def _cells(column: ColumnSummary) -> list[str]:
    if not column.used:
        return [column.name, column.kind, "", "", "", f"left out: {column.note}"]
    note = column.note if column.levels is None else f"{column.levels:,} levels"
    bounded = column.least is not None and column.greatest is not None and column.least <= column.greatest
    span = [f"{value:.7g}" if bounded else "" for value in (column.least, column.greatest)]
    return [column.name, column.kind, *span, f"{column.missing:,}", note]
